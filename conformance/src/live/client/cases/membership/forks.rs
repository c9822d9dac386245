//! Bob's files are replaced by an older copy.

use super::{MOMENT, REOPENS, REPLACEMENT, catches_up, evict, owe_a_welcome};
use super::{replaces_key_package, shows, uploads};
use crate::areas::client_protocol::{Action, Outcome, Standing};
use crate::harness::{Judged, Stop};
use crate::live::client::cases::{Case, PAIR, Setup, expect, invite, send, write};
use crate::live::client::group::{ALICE, BOB, CAROL};
use crate::live::client::network::{Lag, WelcomeFate};
use crate::live::client::stage::{Stage, broken, provoked};
use crate::live::client::welcomes::ALWAYS;

pub(in crate::live::client) const CASES: &[Case] = &[
    Case {
        id: "client-forked-member-says-so",
        requirements: &["MEM-19", "MEM-23", "MEM-24"],
        setup: REOPENS,
        play: |s| {
            if s.read(BOB)?.standing.is_none() {
                return Err(Stop::skipped("the answers to `read` give no `standing`"));
            }
            lose(s, &[write("b")], "MEM-24")?;
            s.sync(BOB)?;
            expect("MEM-23", "bob's standing", Standing::Forked, s.read(BOB)?.standing)?;
            s.crash()?;
            let sent = s.gate(BOB).state().sent.len();
            expect("MEM-19", "what bob is told", Outcome::Failed, s.run(BOB, send("m"))?.outcome)?;
            s.sync(BOB)?;
            expect("MEM-24", "the number of bob's requests", sent, s.gate(BOB).state().sent.len())
        },
    },
    Case {
        id: "client-forked-member-comes-back",
        requirements: &["MEM-25"],
        setup: REOPENS,
        play: |s| {
            lose(s, &[write("b")], "MEM-25")?;
            s.sync(BOB)?;
            heal_bob(s)
        },
    },
    Case {
        id: "client-forked-member-is-added-before-it-syncs",
        requirements: &["MEM-15", "MEM-25"],
        setup: REOPENS,
        play: |s| {
            lose(s, &[write("b")], "MEM-25")?;
            heal_bob(s)
        },
    },
    Case {
        id: "client-forked-member-lacks-its-key-package",
        requirements: &["MEM-25"],
        setup: REOPENS,
        play: |s| {
            let copied = uploads(s, BOB);
            let backup = s.back_up(BOB)?;
            let horizon = s.network.end_of_welcomes(s.key_of(BOB)?).map_err(broken)?;
            invite(s, ALICE, BOB)?;
            s.run(BOB, Action::Join)?;
            replaces_key_package(s, BOB, copied)?;
            s.apply(BOB, write("b"))?;
            let lost = s.gate(BOB).state().uploads.clone();
            // An upload that comes with a welcome or with the start would hide whether a fork brings
            // one about.
            s.gate(BOB).state().plan.welcome_lag = Some(Lag { horizon, queries: ALWAYS });
            s.restore(backup, "MEM-25")?;
            s.within(REPLACEMENT, |s| Ok(uploads(s, BOB) > lost.len()))?;
            provoked(s.read(BOB)?.standing != Some(Standing::Forked), "a start without a sync")?;
            s.step("bob's last upload from before the crash reaches the node again");
            s.network.upload(lost[lost.len() - 1].clone()).map_err(broken)?;
            let before = uploads(s, BOB);
            s.sync(BOB)?;
            s.run(BOB, Action::Join)?;
            s.within(MOMENT, |s| Ok(uploads(s, BOB) > before))?;
            s.gate(BOB).state().plan.welcome_lag = None;
            heal_bob(s)
        },
    },
    Case {
        id: "client-forked-member-abandons-a-queued-message",
        requirements: &["MEM-24"],
        setup: Setup { uses: &["reopen", "queue", "idempotency-key"], ..PAIR },
        play: |s| {
            let message = Action::Queue { text: "m".into(), key: Some("k".into()) };
            s.run(BOB, message.clone())?;
            lose(s, &[write("b"), Action::Sync], "MEM-24")?;
            s.sync(BOB)?;
            // Only the repeat of a key tells how a call from before a crash has ended.
            match s.run(BOB, message)?.outcome {
                Outcome::Unknown => Err(Stop::skipped("`poll` does not give `abandoned`")),
                told => expect("MEM-24", "what bob is told", Outcome::Abandoned, told),
            }
        },
    },
    Case {
        id: "client-owed-welcome-outlasts-a-fork",
        requirements: &["MEM-8"],
        setup: REOPENS,
        play: |s| {
            s.open(CAROL, None)?;
            owe_a_welcome(s, BOB, CAROL, WelcomeFate::Refused)?;
            lose(s, &[write("b")], "MEM-8")?;
            s.sync(BOB)?;
            s.release_welcomes(BOB);
            s.sync(BOB)?;
            catches_up(s, CAROL, ALICE, "MEM-8")?;
            heal_bob(s)
        },
    },
    Case {
        id: "client-lost-message-is-no-fork",
        requirements: &["MEM-26", "MEM-27"],
        setup: REOPENS,
        play: |s| {
            lose(s, &[send("lost")], "MEM-26")?;
            s.apply(ALICE, send("for bob"))?;
            s.sync(BOB)?;
            shows(s, BOB, &["for bob"], "MEM-26")?;
            s.apply(BOB, send("after"))?;
            s.sync(ALICE)?;
            shows(s, ALICE, &["lost", "after"], "MEM-27")
        },
    },
];

/// Bob does something that Alice reads, and is then restored from a copy that was taken before.
fn lose(s: &mut Stage, actions: &[Action], requirement: &'static str) -> Judged {
    lose_steps(s, requirement, |s| {
        for action in actions {
            s.apply(BOB, action.clone())?;
        }
        Ok(())
    })
}

/// Like [`lose`], for steps in which others act too.
pub(super) fn lose_steps(
    s: &mut Stage,
    requirement: &'static str,
    steps: impl FnOnce(&mut Stage) -> Judged,
) -> Judged {
    let copied = uploads(s, BOB);
    let backup = s.back_up(BOB)?;
    steps(s)?;
    s.sync(ALICE)?;
    let lost = uploads(s, BOB);
    s.restore(backup, requirement)?;
    // Nobody can add him while the node hands out a package whose keys the copy lacks.
    let has_keys = lost == copied || s.within(REPLACEMENT, |s| Ok(uploads(s, BOB) > lost))?;
    provoked(has_keys, "a key package whose keys the copy holds")
}

/// Alice removes Bob, and adds him again.
fn heal_bob(s: &mut Stage) -> Judged {
    s.sync(ALICE)?;
    evict(s, BOB)?;
    s.add(ALICE, BOB)?;
    s.apply(ALICE, send("welcome back"))?;
    catches_up(s, BOB, ALICE, "MEM-25")
}
