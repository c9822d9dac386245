// Shares groups between the SDK and the reference client in ways that the client protocol has no words
// for: several installations of one inbox, revocations, DMs and content that is not text.
// LOCKSTEP names the program.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { Client, isText } from "@xmtp/node-sdk";

import { migrate } from "../src/migrate.ts";
import { wallet } from "../src/wallet.ts";

const root = mkdtempSync(join(tmpdir(), "lockstep-interop-"));
const children = [];
after(() => {
  for (const child of children) child.kill();
  rmSync(root, { recursive: true, force: true });
});

function start(...args) {
  const child = spawn(process.env.LOCKSTEP ?? "lockstep", args, { stdio: ["pipe", "pipe", "ignore"] });
  children.push(child);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return { input: child.stdin, next: async () => (await lines.next()).value };
}

const [node] = /http:\/\/127\.0\.0\.1:\d+/.exec(await start("node", "--listen", "127.0.0.1:0").next());
const adapter = start("adapter", "--xmtp");

async function ask(line) {
  adapter.input.write(`${JSON.stringify(line)}\n`);
  const answer = JSON.parse(await adapter.next());
  assert.equal(answer.failed, undefined);
  return answer;
}

await ask({ op: "start", kind: "client" });

/** A directory for a new installation, of the inbox that `sibling` is in if there is one. */
function directory(sibling) {
  const made = mkdtempSync(join(root, "member-"));
  if (sibling) copyFileSync(join(sibling.directory, "wallet.key"), join(made, "wallet.key"));
  return made;
}

let calls = 0;

async function reference(sibling) {
  const member = directory(sibling);
  const { inbox } = await ask({ op: "open", member, node, directory: member });
  return {
    directory: member,
    inbox,
    create: async () => (await ask({ op: "create", member })).group,
    read: (group) => ask({ op: "read", member, group }),
    async run(group, action) {
      const call = calls++;
      await ask({ op: "call", call, member, group, action });
      for (;;) {
        const { outcome, detail } = await ask({ op: "poll", call });
        if (outcome !== "running") return assert.equal(outcome, "applied", detail);
        await setImmediate();
      }
    },
  };
}

/** The SDK's defaults name XMTP's own network. With these options it calls `node` alone. */
async function sdk(sibling) {
  const made = directory(sibling);
  const client = await Client.create(wallet(join(made, "wallet.key")), {
    env: "local",
    apiUrl: node,
    historySyncUrl: null,
    disableDeviceSync: true,
    dbPath: join(made, "xmtp.db3"),
  });
  return { directory: made, inbox: client.inboxId, client };
}

async function joined({ client }, id) {
  await client.conversations.sync();
  return client.conversations.getConversationById(id);
}

async function texts(group) {
  await group.sync();
  return (await group.messages()).filter(isText).map((message) => message.content);
}

for (const isMigrated of [false, true]) {
  const when = isMigrated ? "after migration" : "before migration";

  test(`the SDK follows the installations that the reference adds and removes, ${when}`, async () => {
    const alice = await reference();
    const bob = await sdk();
    const id = await alice.create();
    await alice.run(id, { do: "add", inboxes: [bob.inbox] });
    if (isMigrated) await alice.run(id, { do: "migrate" });
    const phone = await joined(bob, id);

    const laptop = await sdk(bob);
    const tablet = await sdk(alice);
    await alice.run(id, { do: "send", text: "one" });
    assert.deepEqual(await texts(await joined(tablet, id)), ["one"]);
    assert.deepEqual(await texts(phone), ["one"]);

    await laptop.client.revokeInstallations([bob.client.installationIdBytes]);
    await alice.run(id, { do: "send", text: "two" });
    assert.deepEqual(await texts(await joined(laptop, id)), ["one", "two"]);
    await phone.sync().catch(() => undefined);
    assert.equal(phone.isActive, false);
  });

  test(`the reference follows those that the SDK adds and removes, ${when}`, async () => {
    const alice = await sdk();
    const bob = await reference();
    const dave = await sdk();
    const group = await alice.client.conversations.createGroup([bob.inbox, dave.inbox]);
    if (isMigrated) await migrate(group);

    // Each change of members brings every inbox up to date.
    const second = await reference(dave);
    const third = await reference(bob);
    const carol = await reference();
    await group.addMembers([carol.inbox]);
    await group.sendText("one");
    await second.run(group.id, { do: "join" });
    await dave.client.revokeAllOtherInstallations();
    await group.removeMembers([carol.inbox]);
    await group.sendText("two");

    for (const [member, standing, messages] of [
      [bob, "active", ["one", "two"]],
      [third, "active", ["one", "two"]],
      [second, "removed", ["one"]],
      [carol, "removed", ["one"]],
    ]) {
      await member.run(group.id, { do: "join" });
      const view = await member.read(group.id);
      assert.deepEqual([view.standing, view.messages], [standing, messages]);
    }
    await third.run(group.id, { do: "send", text: "three" });
    assert.deepEqual(await texts(group), ["one", "two", "three"]);
  });
}

test("a DM carries texts both ways, past content of another type", async () => {
  const alice = await sdk();
  const bob = await reference();
  const dm = await alice.client.conversations.createDm(bob.inbox);
  await dm.sendMarkdown("# not a text");
  await dm.sendText("hello");
  await bob.run(dm.id, { do: "join" });
  await bob.run(dm.id, { do: "send", text: "hello to you" });
  assert.deepEqual((await bob.read(dm.id)).messages, ["hello", "hello to you"]);
  assert.deepEqual(await texts(dm), ["hello", "hello to you"]);
});
