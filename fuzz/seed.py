"""Fills fuzz/corpus with the repository's own samples, in the form that each target takes."""

import hashlib
import json
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CAPTURE = ROOT / "reference/tests/data/sdk-subscribe-capture.jsonl"


def save(target: str, sample: bytes) -> None:
    path = ROOT / "fuzz/corpus" / target / hashlib.sha1(sample).hexdigest()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(sample)


def field(number: int, value: bytes) -> bytes:
    """A protobuf field of fewer than 128 bytes."""
    return bytes([number << 3 | 2, len(value)]) + value


def vectors() -> None:
    for path in (ROOT / "conformance/vectors").glob("*.jsonl"):
        for line in path.read_bytes().splitlines():
            save("vectors", line)
            given = json.loads(line)["input"]
            payload = next(filter(None, map(given.get, ["delta", "payload", "entry", "bytes"])), "")
            if payload:
                component = bytes.fromhex(given.get("component", "8000"))[1:]
                prior = bytes.fromhex(given.get("prior") or "00")
                length = len(prior).to_bytes(2, "big")
                save("components", component + length + prior + bytes.fromhex(payload))


def traces() -> None:
    lines = [json.loads(line) for line in CAPTURE.read_text().splitlines()]
    for line in lines:
        line.pop("decoded", None)
        save("wire", bytes.fromhex(line["hex"]))
    for stream in {line["stream"] for line in lines}:
        trace = (json.dumps(line) for line in lines if line["stream"] == stream)
        save("traces", "\n".join(trace).encode())
    save("traces", (ROOT / "conformance/examples/lost-ack.jsonl").read_bytes())


def schedules() -> None:
    for path in (ROOT / "model/tests/traces").iterdir():
        trace = json.loads(path.read_text())
        trace["states"] = [
            {"mbt::actionTaken": state["mbt::actionTaken"]} for state in trace["states"]
        ]
        save("schedules", json.dumps(trace).encode())


def publishes() -> None:
    group = bytes(range(16))
    mls = b"\0\1\0\2\x10" + group + bytes(8) + b"\1\0\0\2hi"
    message = field(1, field(1, mls) + field(2, b"hmac"))
    welcome = field(1, field(1, bytes(32)) + field(2, b"data") + field(3, b"key"))
    save("wire", mls)
    save("node", b"\2" + field(1, message))
    save("node", b"\3" + field(1, welcome))
    save("node", b"\4" + field(1, group))
    save("node", b"\x0c" + field(1, field(2, b"\0" + group)) + field(2, message))
    save("node", b"\x0c" + field(1, field(2, b"\1" + bytes(32))) + field(3, welcome))


if __name__ == "__main__":
    vectors()
    traces()
    schedules()
    publishes()
