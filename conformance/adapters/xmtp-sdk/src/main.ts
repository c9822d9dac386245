// Puts XMTP's Node SDK behind the line protocol of docs/live-clients.md.

import { createInterface } from "node:readline";
import manifest from "../package.json" with { type: "json" };
import { Member, type Result } from "./member.js";
import { line, type Line, type Told } from "./protocol.js";

// XIP-83's Subscribe is opt-in. The SDK reads this when it opens a stream.
process.env.XMTP_BIDI_STREAMS_ENABLED = "1";

const members = new Map<string, Member>();
const calls = new Map<number, Extract<Line, { op: "call" }> & Result>();

function member(name: string): Member {
  const found = members.get(name);
  if (!found) throw new Error(`${name} has not been opened`);
  return found;
}

async function answer(line: Line): Promise<object> {
  switch (line.op) {
    case "hello":
      return {
        version: 1,
        name: `@xmtp/node-sdk ${manifest.dependencies["@xmtp/node-sdk"]}`,
        supports: ["client", "migrated", "queue", "reopen", "stream", "super-admins"],
      };
    case "start":
    case "end":
      await Promise.allSettled([...members.values()].map((member) => member.close()));
      members.clear();
      calls.clear();
      return {};
    case "open":
      members.set(line.member, await Member.open(line.node, line.directory));
      return { inbox: member(line.member).inbox };
    case "create":
      return { group: await member(line.member).create() };
    case "stream":
      await member(line.member).stream();
      return {};
    case "call": {
      const call = { ...line, told: { outcome: "running" } as Told };
      calls.set(line.call, call);
      void member(line.member)
        .call(line.group, line.action)
        .then((result) => Object.assign(call, result));
      return {};
    }
    case "poll": {
      const call = calls.get(line.call);
      if (!call) throw new Error("there is no such call");
      // The SDK shows no message while a call of that group waits for the node.
      const isBusy = [...calls.values()].some(
        (other) =>
          other.member === call.member &&
          other.group === call.group &&
          other.told.outcome === "running",
      );
      if (call.message && !isBusy) {
        call.told = await member(call.member).status(call.group, call.message);
      }
      return call.told;
    }
    case "read":
      return member(line.member).read(line.group);
  }
}

for await (const text of createInterface({ input: process.stdin })) {
  try {
    console.log(JSON.stringify(await answer(line.parse(JSON.parse(text)))));
  } catch (error) {
    console.log(JSON.stringify({ failed: String(error) }));
  }
}
// The SDK's workers would keep the process alive.
process.exit(0);
