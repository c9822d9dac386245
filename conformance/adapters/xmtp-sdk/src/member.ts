// One client of the SDK.

import { join } from "node:path";
import { Client, DeliveryStatus, Group, isText } from "@xmtp/node-sdk";
import { migrate } from "./migrate.js";
import type { Action, Told, View } from "./protocol.js";
import { wallet } from "./wallet.js";

export interface Result {
  told: Told;
  /** The id of the call's message, if only that can tell how the call ends. */
  message?: string;
}

export class Member {
  readonly #client: Client;
  readonly #streamed: string[] = [];
  #stream?: { end(): Promise<unknown> };

  private constructor(client: Client) {
    this.#client = client;
  }

  /** The SDK's defaults name XMTP's own network. With these options it calls `node` alone. */
  static async open(node: string, directory: string): Promise<Member> {
    const options = {
      env: "local",
      apiUrl: node,
      historySyncUrl: null,
      disableDeviceSync: true,
      dbPath: join(directory, "xmtp.db3"),
    } as const;
    return new Member(await Client.create(wallet(join(directory, "wallet.key")), options));
  }

  get inbox(): string {
    return this.#client.inboxId;
  }

  async create(): Promise<string> {
    return (await this.#client.conversations.createGroup([])).id;
  }

  async stream(): Promise<void> {
    this.#stream = await this.#client.conversations.streamAllMessages({
      onValue: (message) => {
        if (isText(message)) this.#streamed.push(message.content ?? "");
      },
    });
  }

  /** Two calls may send equal texts, so a call's message is the one with its text that is new. */
  async call(id: string, action: Action): Promise<Result> {
    if (!("text" in action)) return { told: await this.#tell(id, action) };
    const earlier = await this.#ownMessages(id, action.text);
    const told = await this.#tell(id, action);
    if (told.outcome !== "unknown") return { told };
    const own = await this.#ownMessages(id, action.text);
    return { told, message: own.find((message) => !earlier.includes(message)) };
  }

  async #ownMessages(id: string, text: string): Promise<string[]> {
    // If the member lacks the group, the call itself says so.
    const messages = await this.#group(id).then((group) => group.messages(), () => []);
    return messages
      .filter((message) => message.senderInboxId === this.inbox && message.content === text)
      .map((message) => message.id);
  }

  /** Gives what the caller is told. */
  async #tell(id: string, action: Action): Promise<Told> {
    try {
      await this.#perform(id, action);
      return { outcome: action.do === "queue" ? "unknown" : "applied" };
    } catch (error) {
      const detail = String(error);
      // `Sync` reports an intent in Error, and `GroupInactive` a call that made none. Any other error,
      // `SyncFailedToWait` above all, leaves open whether the intent will still take effect.
      if (/\[GroupError::(Sync|GroupInactive)\]/.test(detail)) return { outcome: "failed", detail };
      if (detail.includes("[GroupError::TooManyCharacters]")) return { outcome: "too_long" };
      return { outcome: "unknown", detail };
    }
  }

  /** What the SDK says later of a message, whose delivery status follows its intent. */
  async status(id: string, message: string): Promise<Told> {
    const messages = await (await this.#group(id)).messages();
    switch (messages.find((other) => other.id === message)?.deliveryStatus) {
      case DeliveryStatus.Published:
        return { outcome: "applied" };
      case DeliveryStatus.Failed:
        return { outcome: "failed", detail: "its delivery status is Failed" };
      default:
        return { outcome: "unknown" };
    }
  }

  async read(id: string): Promise<View> {
    const group = await this.#group(id);
    const texts = (await group.messages()).filter(isText);
    const having = (status: DeliveryStatus) => texts.filter((m) => m.deliveryStatus === status);
    const { epoch, maybeForked, isCommitLogForked } = await group.debugInfo();
    const standing = maybeForked || isCommitLogForked === true ? "forked" : "active";
    return {
      epoch: Number(epoch),
      standing: group.isActive ? standing : "removed",
      value: group.appData,
      name: group.name,
      members: (await group.members()).map((member) => member.inboxId),
      invited_by: group.addedByInboxId,
      messages: having(DeliveryStatus.Published).map((message) => message.content ?? ""),
      streamed: this.#streamed,
      // The SDK shows no other kind of intent.
      pending: having(DeliveryStatus.Unpublished).length,
    };
  }

  async close(): Promise<void> {
    await this.#stream?.end();
    await this.#client.close();
  }

  async #perform(id: string, action: Action): Promise<unknown> {
    if (action.do === "join") return this.#client.conversations.sync();
    const group = await this.#group(id);
    switch (action.do) {
      case "sync":
        return group.sync();
      case "migrate":
        return migrate(group);
      case "send":
        return group.sendText(action.text);
      case "queue":
        return group.sendText(action.text, { optimistic: true });
      case "write":
        return group.updateAppData(action.value);
      case "rename":
        return group.updateName(action.name);
      case "add":
        return group.addMembers(action.inboxes);
      case "remove":
        return group.removeMembers(action.inboxes);
      case "promote":
        for (const inbox of action.inboxes) await group.addSuperAdmin(inbox);
        return;
      case "demote":
        for (const inbox of action.inboxes) await group.removeSuperAdmin(inbox);
        return;
    }
  }

  async #group(id: string): Promise<Group> {
    const group = await this.#client.conversations.getConversationById(id);
    if (!(group instanceof Group)) throw new Error(`this member is not in the group ${id}`);
    return group;
  }
}
