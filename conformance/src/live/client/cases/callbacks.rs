//! Bob has a change callback (spec/callbacks.md).

use super::{Case, PAIR, Setup, expect, rename, send, write};
use crate::areas::client_protocol::{Action, Host};
use crate::harness::Judged;
use crate::live::client::group::{ALICE, BOB};
use crate::live::client::stage::Stage;

const WATCHING: Setup = Setup { host: Some(Host::default), ..PAIR };

/// Answers "a" by writing "b".
const ANSWERING: Setup = Setup {
    host: Some(|| Host { answer: Some(("a".into(), "b".into())), ..Host::default() }),
    ..PAIR
};

/// Never returns from "a". On a busy machine its timeout can end other reports too.
const STALLING: Setup = Setup {
    host: Some(|| Host { stall: Some("a".into()), timeout_ms: Some(500), ..Host::default() }),
    ..PAIR
};

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-callback-runs-before-the-sync-returns",
        requirements: &["CBK-1", "CBK-7"],
        setup: WATCHING,
        play: |s| {
            s.apply(ALICE, write("a"))?;
            s.sync(BOB)?;
            expect("CBK-7", "the last value reported", "a", last_reported(s)?)
        },
    },
    Case {
        id: "client-callback-hears-only-changes",
        requirements: &["CBK-2"],
        setup: WATCHING,
        play: |s| {
            s.apply(ALICE, rename("n"))?;
            s.apply(ALICE, send("m"))?;
            s.apply(ALICE, write("s"))
        },
    },
    Case {
        id: "client-callback-batch-is-in-order",
        requirements: &["CBK-1", "CBK-4", "CBK-5"],
        setup: WATCHING,
        play: |s| {
            s.apply(ALICE, write("a1"))?;
            s.apply(ALICE, write("a2"))?;
            s.apply(ALICE, write("a3"))
        },
    },
    Case {
        id: "client-callback-hears-both-sides-of-a-race",
        requirements: &["CBK-1", "CBK-2"],
        setup: WATCHING,
        play: |s| {
            let bob = s.hold(BOB, write("b"))?;
            s.apply(ALICE, write("a"))?;
            s.release(bob)?;
            s.lost_races(BOB, 1)
        },
    },
    Case {
        id: "client-callback-writes-to-its-group",
        requirements: &["CBK-3", "CBK-5", "CBK-7"],
        setup: ANSWERING,
        play: |s| {
            s.apply(ALICE, write("a"))?;
            s.sync(BOB)?;
            expect("CBK-3", "the value after the callback's write", "b", s.read(BOB)?.value)
        },
    },
    Case {
        // The design `nested-reorder`: the callback's write lands while a change waits.
        id: "client-callback-write-is-reported-last",
        requirements: &["CBK-4", "CBK-5"],
        setup: ANSWERING,
        play: |s| {
            s.apply(ALICE, write("a"))?;
            s.apply(ALICE, write("c"))?;
            s.sync(BOB)
        },
    },
    Case {
        // The design `no-timeout`.
        id: "client-callback-times-out",
        requirements: &["CBK-6"],
        setup: STALLING,
        play: |s| {
            stall(s)?;
            s.apply(ALICE, write("d"))?;
            s.sync(BOB)?;
            let last = last_reported(s)?;
            s.by_the_clock(expect("CBK-6", "the last value reported after a timeout", "d", last))
        },
    },
    Case {
        // The design `dropped-batch`.
        id: "client-callback-catches-up",
        requirements: &["CBK-6", "CBK-13"],
        setup: STALLING,
        play: |s| {
            stall(s)?;
            s.sync(BOB)?;
            let last = last_reported(s)?;
            s.by_the_clock(expect("CBK-13", "the last value reported", "c", last))
        },
    },
    Case {
        id: "client-callback-catches-up-until-it-returns",
        requirements: &["CBK-6", "CBK-13"],
        setup: STALLING,
        play: |s| {
            s.apply(ALICE, write("a"))?;
            for _ in 0..3 {
                let before = s.read(BOB)?.reports.len();
                let sync = s.begin(BOB, Action::Sync)?;
                s.eventually("CBK-6", "the sync to abandon its callback", |s| s.poll(sync))?;
                let has_reported = s.read(BOB)?.reports.len() > before;
                let what = "whether a report follows one that has timed out";
                s.by_the_clock(expect("CBK-13", what, true, has_reported))?;
            }
            s.apply(ALICE, write("d"))
        },
    },
    Case {
        // The design `silent-welcome`.
        id: "client-callback-hears-of-joining",
        requirements: &["CBK-11"],
        setup: WATCHING,
        play: |s| expect("CBK-11", "the value reported on joining", "s", last_reported(s)?),
    },
];

/// Bob syncs a batch of two changes, and his callback never returns from the first.
fn stall(s: &mut Stage) -> Judged {
    s.apply(ALICE, write("a"))?;
    s.apply(ALICE, write("c"))?;
    let sync = s.begin(BOB, Action::Sync)?;
    s.eventually("CBK-6", "the sync to abandon its callback", |s| s.poll(sync))
}

fn last_reported(s: &mut Stage) -> Judged<Option<String>> {
    Ok(s.read(BOB)?.reports.pop().and_then(|report| report.new))
}
