"""The line protocol of docs/adapters.md, for the kind `intents`."""

from __future__ import annotations

import json
import sys
from typing import Any

from member import Envelope, Guard, Member, Parameters, State, Write

Json = dict[str, Any]

HELLO: Json = {
    "version": 1,
    "name": "lockstep-python",
    "supports": ["intents", "guard", "expect-absent", "migrated", "early-echo"],
}


def decode_change(change: str | Json) -> str | Write:
    return change if isinstance(change, str) else Write(change["write"])


def decode_guard(guard: str | Json | None) -> Guard | None:
    if guard is None:
        return None
    return Guard(None if isinstance(guard, str) else guard["equals"])


def decode_envelope(envelope: Json) -> Envelope | None:
    if envelope["kind"] == "garbage":
        return None
    return Envelope(
        kind=envelope["kind"],
        sender=envelope["sender"],
        intent=envelope["intent"],
        build=envelope["build"],
        epoch=envelope["epoch"],
        change=decode_change(envelope["change"]),
        references=tuple(envelope.get("references", ())),
    )


def encode_envelope(envelope: Envelope) -> Json:
    change = envelope.change
    encoded = {"write": change.value} if isinstance(change, Write) else change
    return {**vars(envelope), "change": encoded}


def describe(member: Member) -> Json:
    intents = member.intents
    return {
        "cursor": member.cursor,
        "applied": member.applied,
        "value": member.value,
        "shown": member.shown,
        "intents": {i.name: i.state.value for i in intents},
        "found": {i.name: i.found for i in intents if i.state is State.SUPERSEDED},
    }


def call(member: Member, line: Json) -> Json:
    change, guard = decode_change(line["change"]), decode_guard(line.get("guard"))
    refused = member.call(line["intent"], change, guard, line.get("fault"))
    answer = describe(member)
    if refused is not None:
        answer["refused"] = refused
    if refused == "superseded":
        answer["found"][line["intent"]] = member.value
    return answer


def act(member: Member, line: Json) -> Json:
    op, fault = line["op"], line.get("fault")
    if op == "call":
        return call(member, line)
    if op == "publish":
        send = [encode_envelope(envelope) for envelope in member.publish(fault)]
        return {**describe(member), "send": send}
    if op == "reply":
        member.reply(line["outcome"])
    elif op == "receive":
        member.receive(line["position"], decode_envelope(line["envelope"]), fault)
    elif op == "follow_up":
        member.follow_up()
    elif op == "crash":
        member.crash()
    elif op != "stream":  # A streamed envelope changes nothing (INT-13, INT-28).
        return {"unsupported": f"op {op}"}
    return describe(member)


def start(setup: Json) -> dict[str, Member]:
    parameters = Parameters(setup["attempts"], setup["window"], setup["migrated"])
    value = setup.get("value")
    return {name: Member(name, parameters, value) for name in setup["members"]}


def main() -> None:
    members: dict[str, Member] = {}
    for raw in sys.stdin.buffer:  # Bytes, because JSON is UTF-8 whatever the locale.
        line = json.loads(raw)
        if line["op"] == "hello":
            answer = HELLO
        elif line["op"] == "start":
            members, answer = start(line["input"]), {}
        else:
            answer = act(members[line["member"]], line)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
