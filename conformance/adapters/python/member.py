"""One hardened member of a group, as spec/intents.md and spec/guard.md describe it."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

MAX_VALUE_BYTES = 8192  # GRD-11


class State(Enum):
    TO_PUBLISH = "to_publish"
    PUBLISHED = "published"
    COMMITTED = "committed"
    PROCESSED = "processed"
    SUPERSEDED = "superseded"
    ERROR = "error"


@dataclass(frozen=True)
class Write:
    value: str


@dataclass(frozen=True)
class Guard:
    expected: str | None  # None expects the field to be absent (GRD-12).


@dataclass(frozen=True)
class Envelope:
    """Equal envelopes stand for equal bytes."""

    kind: str
    sender: str
    intent: str
    build: int
    epoch: int
    change: str | Write
    references: tuple[int, ...] = ()


@dataclass(frozen=True)
class Parameters:
    attempts: int
    window: int
    migrated: bool


@dataclass
class Attempt:
    envelopes: tuple[Envelope, ...]
    acknowledged: bool = False
    resent: bool = False


@dataclass
class Intent:
    name: str
    change: str | Write
    guard: Guard | None
    state: State = State.TO_PUBLISH
    builds: int = 0
    failures: int = 0
    attempt: Attempt | None = None  # Present exactly while the intent is Published.
    found: str | None = None

    def leave_published(self, state: State) -> None:
        self.state = state
        self.attempt = None


@dataclass
class Member:
    """Every field but `request` stands for saved state."""

    name: str
    parameters: Parameters
    value: str | None
    cursor: int = 0
    applied: list[int] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    proposals: dict[int, Envelope] = field(default_factory=dict)
    intents: list[Intent] = field(default_factory=list)  # Oldest first (INT-3).
    request: tuple[Intent, Attempt] | None = None

    @property
    def epoch(self) -> int:
        return len(self.applied)

    def call(
        self, name: str, change: str | Write, guard: Guard | None, fault: str | None
    ) -> str | None:
        """Queue an intent, or return why the call is refused."""
        if isinstance(change, Write) and len(change.value.encode()) > MAX_VALUE_BYTES:
            return "too_long"
        if guard is not None:
            if fault == "unreadable":  # GRD-13
                return "unreadable"
            if guard.expected != self.value:  # GRD-2
                return "superseded"
        self.intents.append(Intent(name, change, guard))
        return None

    def publish(self, fault: str | None) -> tuple[Envelope, ...]:
        """Take one publishing step, and return the request that it starts, if any."""
        attempts = [(i, i.attempt) for i in self.intents if i.attempt is not None]
        for intent, attempt in attempts:
            if not attempt.acknowledged:  # INT-21
                attempt.resent = True
                return self._send(intent, attempt)
        if any(attempt.envelopes[-1].kind == "commit" for _, attempt in attempts):
            return ()  # INT-23
        has_aged_message = any(attempt.envelopes[-1].epoch < self.epoch for _, attempt in attempts)

        for intent in self.intents:
            if intent.state is not State.TO_PUBLISH:
                continue
            if intent.change == "message" and has_aged_message:  # INT-33
                break
            if intent.guard is not None:
                if fault == "unreadable":  # GRD-13
                    self._count_failure(intent)
                    break
                if intent.guard.expected != self.value:  # GRD-3, GRD-7
                    intent.state = State.SUPERSEDED
                    intent.found = self.value  # GRD-15
                    continue
            if fault == "build":
                self._count_failure(intent)
                break
            if intent.change == "nothing":  # INT-17
                intent.state = State.PROCESSED
                continue
            intent.state = State.PUBLISHED  # INT-4
            intent.attempt = self._build(intent)
            return self._send(intent, intent.attempt)
        return ()

    def reply(self, outcome: str) -> None:
        if self.request is None:
            return
        (intent, attempt), self.request = self.request, None
        if intent.attempt is not attempt:  # The log has already decided this attempt.
            return
        if outcome == "ok":
            attempt.acknowledged = True
        elif outcome == "refused" and not attempt.resent and len(attempt.envelopes) == 1:
            self._count_failure(intent)  # INT-22

    def receive(self, position: int, envelope: Envelope | None, fault: str | None) -> None:
        """Process the envelope at a position. None stands for a malformed one."""
        if position <= self.cursor or fault == "busy":  # INT-12
            return
        self.cursor = position
        if envelope is None:
            return
        if envelope.sender != self.name:
            self._receive_other(position, envelope)
            return
        for intent in self.intents:
            if intent.attempt is not None and envelope in intent.attempt.envelopes:
                self._receive_echo(position, envelope, intent)

    def follow_up(self) -> None:
        for intent in self.intents:
            if intent.state is State.COMMITTED:  # INT-15
                intent.state = State.PROCESSED

    def crash(self) -> None:
        self.request = None

    def _build(self, intent: Intent) -> Attempt:
        kinds = ["message" if intent.change == "message" else "commit"]
        unguarded_write = isinstance(intent.change, Write) and intent.guard is None
        if self.parameters.migrated and unguarded_write:  # INT-20, GRD-14
            kinds.insert(0, "proposal")
        intent.builds += 1
        body = (self.name, intent.name, intent.builds, self.epoch, intent.change)
        return Attempt(tuple(Envelope(kind, *body) for kind in kinds))

    def _send(self, intent: Intent, attempt: Attempt) -> tuple[Envelope, ...]:
        self.request = (intent, attempt)
        return attempt.envelopes

    def _count_failure(self, intent: Intent) -> None:
        intent.failures += 1
        exhausted = intent.failures >= self.parameters.attempts  # INT-14
        intent.leave_published(State.ERROR if exhausted else State.TO_PUBLISH)

    def _receive_other(self, position: int, envelope: Envelope) -> None:
        if envelope.kind == "message":
            if self._readable(envelope) and envelope.intent not in self.shown:  # INT-10
                self.shown.append(envelope.intent)
        elif envelope.kind == "proposal":
            self._hold(position, envelope)
        elif envelope.epoch == self.epoch and self._valid(envelope):  # INT-8
            self._apply(position, envelope)

    def _receive_echo(self, position: int, envelope: Envelope, intent: Intent) -> None:
        if envelope.kind == "message":  # INT-9, INT-27
            readable = self._readable(envelope)
            intent.leave_published(State.COMMITTED if readable else State.TO_PUBLISH)
        elif envelope.kind == "proposal":  # INT-24
            self._hold(position, envelope)
        elif envelope.epoch != self.epoch:  # INT-7
            intent.leave_published(State.TO_PUBLISH)
        elif self._valid(envelope):  # INT-6
            self._apply(position, envelope)
            intent.leave_published(State.COMMITTED)
        else:  # INT-19
            intent.leave_published(State.ERROR)

    def _readable(self, message: Envelope) -> bool:
        return 0 <= self.epoch - message.epoch <= self.parameters.window

    def _valid(self, commit: Envelope) -> bool:
        held = all(position in self.proposals for position in commit.references)
        return held and commit.change != "forbidden"

    def _hold(self, position: int, proposal: Envelope) -> None:
        if proposal.epoch == self.epoch and proposal.change != "forbidden":
            self.proposals[position] = proposal

    def _apply(self, position: int, commit: Envelope) -> None:
        swept = [self.proposals[reference] for reference in commit.references]
        for envelope in (*swept, commit):
            if isinstance(envelope.change, Write):
                self.value = envelope.change.value
        for intent in self.intents:
            attempt = intent.attempt
            if attempt is not None and attempt.envelopes[0] in swept:  # INT-25
                intent.leave_published(State.COMMITTED)
        self.proposals.clear()
        self.applied.append(position)
