// The one call that the SDK's bindings offer and the SDK does not pass on.

import { Conversation } from "@xmtp/node-bindings";
import type { Group } from "@xmtp/node-sdk";

/** Moves the group's state into the XIP-81 dictionary, where writes are proposals. */
export async function migrate(group: Group): Promise<void> {
  await binding(group).unstable.enableProposals({});
}

/** A group keeps its binding private, but asks it for its id. */
function binding(group: Group): Conversation {
  const asked: Conversation[] = [];
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is put back as it was
  const { id } = Conversation.prototype;
  Conversation.prototype.id = function (this: Conversation) {
    asked.push(this);
    return id.call(this);
  };
  const wanted = group.id;
  Conversation.prototype.id = id;

  const found = asked.find((conversation) => conversation.id() === wanted);
  if (!found) throw new Error("the SDK's group did not reveal its binding");
  return found;
}
