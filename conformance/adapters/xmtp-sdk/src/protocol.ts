// The lines of docs/live-clients.md, as far as the SDK can serve them.

import { z } from "zod";

const action = z.discriminatedUnion("do", [
  z.object({ do: z.enum(["join", "sync", "migrate"]) }),
  z.object({ do: z.enum(["send", "queue"]), text: z.string() }),
  z.object({ do: z.literal("write"), value: z.string(), guard: z.undefined().optional() }),
  z.object({ do: z.literal("rename"), name: z.string() }),
  z.object({ do: z.enum(["add", "remove", "promote", "demote"]), inboxes: z.array(z.string()) }),
]);

const member = z.string();
const group = z.string();
const call = z.number();

export const line = z.discriminatedUnion("op", [
  z.object({ op: z.enum(["hello", "end"]) }),
  z.object({ op: z.literal("start"), kind: z.literal("client") }),
  z.object({
    op: z.literal("open"),
    member,
    node: z.url({ hostname: /^127\.0\.0\.1$/ }),
    directory: z.string(),
  }),
  z.object({ op: z.enum(["create", "stream"]), member }),
  z.object({ op: z.literal("call"), call, member, group, action }),
  z.object({ op: z.literal("poll"), call }),
  z.object({ op: z.literal("read"), member, group }),
]);

export type Line = z.infer<typeof line>;
export type Action = z.infer<typeof action>;

export interface Told {
  outcome: "running" | "applied" | "unknown" | "failed" | "too_long";
  detail?: string;
}

export interface View {
  epoch: number;
  standing: "active" | "removed" | "forked";
  value: string;
  name: string;
  members: string[];
  invited_by: string;
  messages: string[];
  streamed: string[];
  pending: number;
}
