// Holds Lockstep's JSON Schemas to the validator that a JavaScript implementer would use.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { URL } from "node:url";

import { Ajv2020 } from "ajv/dist/2020.js";

const conformance = new URL("../../../", import.meta.url);

function read(path) {
  return readFileSync(new URL(path, conformance), "utf8");
}

/** Ajv's default options, except that what it would only log is an error too. */
function load(name) {
  const ajv = new Ajv2020({ strictTypes: true, strictTuples: true });
  const schema = JSON.parse(read(`schema/${name}.schema.json`));
  ajv.addSchema(schema, name);
  return { ajv, schema };
}

for (const name of ["vector", "adapter", "client"]) {
  test(`every definition of the ${name} schema compiles`, () => {
    const { ajv, schema } = load(name);
    assert.ok(ajv.getSchema(name));
    for (const definition of Object.keys(schema.$defs)) {
      assert.ok(ajv.getSchema(`${name}#/$defs/${definition}`), definition);
    }
  });
}

test("every built-in vector fits the schema, and a wrong one does not", () => {
  const fits = load("vector").ajv.getSchema("vector");
  const files = readdirSync(new URL("vectors", conformance), { recursive: true });
  const text = files.filter((file) => file.endsWith(".jsonl")).map((file) => read(`vectors/${file}`));
  const cases = text.join("").trimEnd().split("\n").map((line) => JSON.parse(line));
  assert.ok(cases.length > 5000);
  for (const line of cases) {
    assert.ok(fits(line), `${line.id}: ${JSON.stringify(fits.errors)}`);
  }
  assert.ok(!fits({ ...cases[0], input: {} }));
  assert.ok(!fits({ ...cases[0], stray: 1 }));
});
