//! Compare-and-swap on the app data (spec/guard.md).

use super::{Case, PAIR, Setup, expect, rename, send, swap, write};
use crate::areas::client_protocol::{Action, Guard, Outcome};
use crate::harness::Judged;
use crate::live::client::group::{ALICE, BOB};
use crate::live::client::network::{Fate, Scope};
use crate::live::client::stage::{Stage, provoked};

const GUARDED: Setup = Setup { uses: &["guard"], ..PAIR };

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-write-size-counts-bytes",
        requirements: &["GRD-11"],
        setup: PAIR,
        play: |s| {
            let largest = "é".repeat(4096);
            s.apply(BOB, write(&largest))?;
            s.run(BOB, write(&(largest + "x"))).map(drop)
        },
    },
    Case {
        id: "client-guard-passes-an-equal-value",
        requirements: &["GRD-1"],
        setup: GUARDED,
        play: |s| {
            let next = s.read(BOB)?.epoch.saturating_add(1);
            s.apply(BOB, swap("s", "s"))?;
            expect("GRD-1", "bob's epoch after a write that passes", next, s.read(BOB)?.epoch)
        },
    },
    Case {
        id: "client-guard-passes-an-empty-value",
        requirements: &["GRD-1", "GRD-8"],
        setup: GUARDED,
        play: |s| {
            s.apply(BOB, write(""))?;
            s.apply(BOB, swap("", "b"))?;
            expect("GRD-1", "bob's value after a write that passes", "b", s.read(BOB)?.value)
        },
    },
    Case {
        id: "client-guard-is-stale-at-the-call",
        requirements: &["GRD-2", "GRD-8"],
        setup: GUARDED,
        play: |s| {
            let result = s.run(BOB, swap("t", "b"))?;
            let expected = (Outcome::Superseded, "s");
            expect("GRD-2", "the outcome, with its value", expected, (result.outcome, result.found))
        },
    },
    Case {
        id: "client-guard-loses-a-race",
        requirements: &["GRD-3", "GRD-4", "GRD-8"],
        setup: GUARDED,
        play: |s| race(s, swap("s", "b"), &[swap("s", "a")], Outcome::Superseded),
    },
    Case {
        id: "client-guard-outlives-another-field",
        requirements: &["GRD-3", "GRD-8"],
        setup: GUARDED,
        play: |s| race(s, swap("s", "b"), &[rename("n")], Outcome::Applied),
    },
    Case {
        id: "client-guard-compares-values",
        requirements: &["GRD-10"],
        setup: GUARDED,
        play: |s| race(s, swap("s", "b"), &[write("a"), write("s")], Outcome::Applied),
    },
    Case {
        id: "client-guard-superseded-is-final",
        requirements: &["GRD-5", "GRD-8"],
        setup: GUARDED,
        play: |s| {
            race(s, swap("s", "b"), &[write("a")], Outcome::Superseded)?;
            s.apply(ALICE, write("s"))
        },
    },
    Case {
        id: "client-guard-superseded-blocks-nothing",
        requirements: &["GRD-7", "INT-16"],
        setup: GUARDED,
        play: |s| {
            let bob = s.hold(BOB, swap("s", "b"))?;
            s.begin(BOB, send("behind the write"))?;
            s.apply(ALICE, write("a"))?;
            s.release(bob)?;
            s.lost_races(BOB, 1)
        },
    },
    Case {
        // A client that builds again finds its own value, and must not call that a mismatch.
        id: "client-guard-replies-lost",
        requirements: &["GRD-8", "INT-11"],
        setup: GUARDED,
        play: |s| s.suffer(BOB, swap("s", "b"), Fate::ReplyLost, Scope::NextAttempt),
    },
    Case {
        // The design `sweep-past-guard`.
        id: "client-guard-beside-a-pending-proposal",
        requirements: &["GRD-4", "INT-11"],
        setup: Setup { migrated: true, ..GUARDED },
        play: |s| {
            let mut alice = s.hold(ALICE, write("a"))?;
            s.store_proposal(&mut alice)?;
            s.sync(BOB)?;
            s.apply(BOB, swap("s", "b"))?;
            s.release(alice)?;
            s.lost_races(ALICE, 1)
        },
    },
    Case {
        id: "client-guard-travels-alone",
        requirements: &["GRD-14"],
        setup: Setup { migrated: true, ..GUARDED },
        play: |s| {
            s.apply(BOB, swap("s", "b"))?;
            let envelopes = s.gate(BOB).state().sent.last().map(Vec::len);
            expect("GRD-14", "the number of envelopes in a guarded write", 1, envelopes)
        },
    },
    Case {
        id: "client-guard-outlasts-a-crash",
        requirements: &["GRD-3", "GRD-4"],
        setup: Setup { uses: &["guard", "reopen"], ..PAIR },
        play: |s| is_superseded_after_a_crash(s, Guard::Equals("s".into())),
    },
    Case {
        id: "client-guard-of-absence-outlasts-a-crash",
        requirements: &["GRD-4", "GRD-12"],
        setup: Setup { value: None, uses: &["guard", "expect-absent", "reopen"], ..PAIR },
        play: |s| {
            provoked(s.read(BOB)?.value.is_none(), "a group without app data")?;
            is_superseded_after_a_crash(s, Guard::Absent)
        },
    },
    Case {
        // The design `no-expect-absent`.
        id: "client-guard-expects-absence",
        requirements: &["GRD-4", "GRD-12"],
        setup: Setup { value: None, uses: &["guard", "expect-absent"], ..PAIR },
        play: |s| {
            provoked(s.read(BOB)?.value.is_none(), "a group without app data")?;
            let first = |to: &str| Action::Write { value: to.into(), guard: Some(Guard::Absent) };
            race(s, first("b"), &[first("a")], Outcome::Superseded)
        },
    },
];

/// Bob's write loses its epoch while he is down, so only the guard that he has saved can stop it.
fn is_superseded_after_a_crash(s: &mut Stage, guard: Guard) -> Judged {
    let _never_stored = s.hold(BOB, Action::Write { value: "b".into(), guard: Some(guard) })?;
    s.apply(ALICE, write("a"))?;
    s.crash()?;
    s.sync(BOB)?;
    s.sync(ALICE)?;
    expect("GRD-4", "alice's value after bob's guard has failed", "a", s.read(ALICE)?.value)
}

/// Bob's write of "b" loses its epoch to what Alice does, and is built again.
fn race(s: &mut Stage, write: Action, winners: &[Action], outcome: Outcome) -> Judged {
    let bob = s.hold(BOB, write)?;
    for action in winners {
        s.apply(ALICE, action.clone())?;
    }
    let call = s.acknowledge(bob)?;
    let told = s.pursue(call)?;
    s.lost_races(BOB, 1)?;
    let requirement = if outcome == Outcome::Applied { "GRD-10" } else { "GRD-3" };
    if told == Outcome::Unknown {
        // A client may have no way to tell its caller later. Then the field shows what happened.
        let has_landed = s.read(BOB)?.value.as_deref() == Some("b");
        let should_land = outcome == Outcome::Applied;
        return expect(requirement, "whether bob's write has landed", should_land, has_landed);
    }
    expect(requirement, "the outcome of bob's write", outcome, told)
}
