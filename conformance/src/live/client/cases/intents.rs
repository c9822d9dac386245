//! Races on a node that loses nothing (spec/intents.md).

use lockstep_reference::wire::ContentType;

use super::{Case, PAIR, Setup, TRIO, WINDOW, advance, expect, rename, send, write};
use crate::areas::client_protocol::Action;
use crate::harness::Judged;
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE};
use crate::live::client::stage::{Stage, provoked};

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-messages-cross",
        requirements: &["INT-9", "INT-10"],
        setup: PAIR,
        play: |s| {
            s.apply(ALICE, send("ping"))?;
            s.apply(BOB, send("pong"))
        },
    },
    Case {
        id: "client-writes-in-turn",
        requirements: &["INT-5", "INT-6", "INT-8"],
        setup: PAIR,
        play: |s| {
            s.apply(ALICE, write("a"))?;
            s.sync(BOB)?;
            expect("INT-8", "bob's value", "a", s.read(BOB)?.value)?;
            s.apply(BOB, write("b"))
        },
    },
    Case {
        id: "client-race-two-writes",
        requirements: &["INT-5", "INT-7", "GRD-9"],
        setup: PAIR,
        play: |s| {
            let bob = s.hold(BOB, write("b"))?;
            s.apply(ALICE, write("a"))?;
            s.release(bob)?;
            s.lost_races(BOB, 1)
        },
    },
    Case {
        id: "client-race-write-and-rename",
        requirements: &["INT-5", "INT-7"],
        setup: PAIR,
        play: |s| {
            let alice = s.hold(ALICE, rename("n"))?;
            s.apply(BOB, write("b"))?;
            s.release(alice)?;
            s.lost_races(ALICE, 1)?;
            s.sync(ALICE)?;
            // Her second attempt must not bring back the state that her first was built on.
            expect("INT-3", "alice's value", "b", s.read(ALICE)?.value)
        },
    },
    Case {
        id: "client-race-three-members",
        requirements: &["INT-5", "INT-7", "INT-10"],
        setup: TRIO,
        play: |s| {
            let bob = s.hold(BOB, write("b"))?;
            let carol = s.hold(CAROL, write("c"))?;
            s.apply(ALICE, write("a"))?;
            s.acknowledge(carol)?;
            s.acknowledge(bob)?;
            s.lost_races(BOB, 1).and(s.lost_races(CAROL, 1))
        },
    },
    Case {
        id: "client-race-lost-three-times",
        requirements: &["INT-7", "INT-11", "INT-14"],
        setup: PAIR,
        play: |s| {
            let mut bob = s.hold(BOB, write("b"))?;
            for value in ["a1", "a2"] {
                s.apply(ALICE, write(value))?;
                bob = s.hold_next(bob)?;
            }
            s.apply(ALICE, write("a3"))?;
            s.release(bob)?;
            s.lost_races(BOB, 3)
        },
    },
    Case {
        id: "client-reply-comes-after-later-commits",
        requirements: &["INT-5", "INT-6"],
        setup: PAIR,
        play: |s| {
            let mut bob = s.hold(BOB, write("b"))?;
            s.store(&mut bob)?;
            s.sync(ALICE)?;
            s.apply(ALICE, write("a"))?;
            s.release(bob).map(drop)
        },
    },
    Case {
        id: "client-calls-at-once",
        requirements: &["INT-5", "INT-10", "INT-18"],
        setup: PAIR,
        play: |s| {
            let first = s.hold(BOB, write("b"))?;
            for action in [Action::Sync, rename("n"), send("m"), Action::Sync] {
                s.begin(BOB, action)?;
            }
            s.release(first).map(drop)
        },
    },
    Case {
        id: "client-queue-keeps-its-order",
        requirements: &["INT-2", "INT-3"],
        setup: Setup { uses: &["queue"], ..PAIR },
        play: |s| {
            let texts = ["one", "two", "three"];
            for text in texts {
                s.run(BOB, Action::queue(text))?;
            }
            // A sync may publish only one of them.
            for who in [BOB, BOB, BOB, ALICE] {
                s.sync(who)?;
            }
            let mut shown = s.read(ALICE)?.messages;
            shown.retain(|text| texts.contains(&text.as_str()));
            provoked(shown.len() == texts.len(), "three syncs to publish three messages")?;
            expect("INT-3", "the order of bob's messages", texts, shown)
        },
    },
    Case {
        id: "client-message-one-epoch-late",
        requirements: &["INT-9", "INT-10"],
        setup: PAIR,
        play: |s| late_message(s, 1),
    },
    Case {
        id: "client-message-at-the-window",
        requirements: &["INT-9", "INT-10"],
        setup: PAIR,
        play: |s| late_message(s, WINDOW),
    },
    Case {
        id: "client-message-at-the-window-goes-once",
        requirements: &["INT-27"],
        setup: PAIR,
        play: |s| {
            let before = s.gate(BOB).state().sent.len();
            late_message(s, WINDOW)?;
            s.sync(BOB)?;
            let mut attempts = s.gate(BOB).state().sent[before..].to_vec();
            attempts.dedup();
            expect("INT-27", "the number of bob's attempts", 1, attempts.len())
        },
    },
    Case {
        id: "client-message-past-the-window",
        requirements: &["INT-9", "INT-11"],
        setup: PAIR,
        play: |s| late_message(s, WINDOW + 1),
    },
    Case {
        id: "client-garbage-takes-no-epoch",
        requirements: &["INT-8", "INT-12"],
        setup: PAIR,
        play: |s| {
            let epoch = s.read(BOB)?.epoch;
            let bob = s.hold(BOB, write("b"))?;
            for kind in [ContentType::Proposal, ContentType::Commit, ContentType::Application] {
                s.store_garbage(kind, epoch, 1)?;
            }
            s.release(bob).map(drop)
        },
    },
    Case {
        id: "client-backlog-of-two-pages",
        requirements: &["INT-12"],
        setup: PAIR,
        play: |s| {
            let alice = s.hold(ALICE, send("on the second page"))?;
            s.store_garbage(ContentType::Application, 0, 101)?;
            s.release(alice).map(drop)
        },
    },
    Case {
        id: "client-log-comes-again",
        requirements: &["INT-10", "INT-12"],
        setup: PAIR,
        play: |s| {
            for action in [write("a"), send("m"), write("a2")] {
                s.apply(ALICE, action)?;
            }
            s.sync(BOB)?;
            for who in [ALICE, BOB] {
                s.gate(who).state().plan.rewind = true;
                s.sync(who)?;
                provoked(!s.gate(who).state().plan.rewind, "a sync that queries the log")?;
            }
            Ok(())
        },
    },
    Case {
        id: "client-race-two-adds",
        requirements: &["INT-5", "INT-7", "INT-15"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.open(DAVE, None)?;
            let bob = s.hold(BOB, Action::Add { inboxes: s.inboxes(&[DAVE]) })?;
            s.apply(ALICE, Action::Add { inboxes: s.inboxes(&[CAROL]) })?;
            s.release(bob)?;
            s.lost_races(BOB, 1)?;
            s.sync(BOB)?;
            s.join_once_welcomed(CAROL, &[ALICE], "INT-15")?;
            s.join_once_welcomed(DAVE, &[BOB], "INT-15")
        },
    },
    Case {
        id: "client-race-remove-and-write",
        requirements: &["INT-5", "INT-7"],
        setup: TRIO,
        play: |s| {
            let alice = s.hold(ALICE, Action::Remove { inboxes: s.inboxes(&[CAROL]) })?;
            s.apply(CAROL, write("c"))?;
            s.release(alice)?;
            s.lost_races(ALICE, 1)
        },
    },
];

/// Bob's message is stored so many epochs after he built it.
fn late_message(s: &mut Stage, epochs: usize) -> Judged {
    let bob = s.hold(BOB, send("late"))?;
    advance(s, ALICE, epochs)?;
    s.release(bob).map(drop)
}
