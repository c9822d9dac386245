//! The calls and the messages of a member that is removed.

use super::{catches_up, evict};
use crate::areas::client_protocol::{Action, Outcome, Standing};
use crate::harness::{Judged, require};
use crate::live::client::cases::{Case, PAIR, Setup, TRIO, expect, send, write};
use crate::live::client::group::{ALICE, BOB, CAROL};
use crate::live::client::history::Who;
use crate::live::client::stage::Stage;

const QUEUES: Setup = Setup { uses: &["queue"], ..PAIR };

pub(in crate::live::client) const CASES: &[Case] = &[
    Case {
        id: "client-removed-member-stops",
        requirements: &["MEM-1", "MEM-3", "MEM-18"],
        setup: PAIR,
        play: |s| {
            s.apply(ALICE, send("before"))?;
            evict(s, BOB)?;
            s.apply(ALICE, send("after"))?;
            s.sync(BOB)?;
            let is_active = s.read(BOB)?.standing == Some(Standing::Active);
            require!(!is_active, "MEM-18", "bob has read his removal, and is active");
            let sent = s.gate(BOB).state().sent.len();
            let told = s.run(BOB, send("m"))?.outcome;
            require!(told != Outcome::Applied, "MEM-18", "bob was removed, and is told applied");
            s.sync(BOB)?;
            expect("MEM-18", "the number of bob's requests", sent, s.gate(BOB).state().sent.len())
        },
    },
    Case {
        id: "client-removed-member-is-refused",
        requirements: &["MEM-19"],
        setup: PAIR,
        play: |s| {
            evict(s, BOB)?;
            s.sync(BOB)?;
            let written = s.begin(BOB, write("b"))?;
            s.finish(written)?;
            s.add(ALICE, BOB)?;
            catches_up(s, BOB, ALICE, "MEM-14")?;
            s.sync(ALICE)?;
            expect("MEM-19", "alice's value after bob has come back", "s", s.read(ALICE)?.value)?;
            have_ended(s, &[written])
        },
    },
    Case {
        id: "client-removal-ends-the-requests",
        requirements: &["MEM-19", "MEM-20"],
        setup: QUEUES,
        play: |s| {
            let late = s.hold(BOB, send("late"))?;
            let queued = s.begin(BOB, Action::queue("queued"))?;
            evict(s, BOB)?;
            let late = s.acknowledge(late)?;
            s.finish(late)?;
            s.finish(queued)?;
            s.sync(BOB)?;
            have_ended(s, &[late, queued])
        },
    },
    Case {
        id: "client-rejoin-keeps-the-outcomes",
        requirements: &["MEM-14", "MEM-19"],
        setup: QUEUES,
        play: |s| {
            let queued = s.begin(BOB, Action::queue("queued"))?;
            s.finish(queued)?;
            let held = s.hold(BOB, write("b"))?;
            evict(s, BOB)?;
            let written = s.acknowledge(held)?;
            s.finish(written)?;
            s.add(ALICE, BOB)?;
            catches_up(s, BOB, ALICE, "MEM-14")?;
            s.sync(BOB)?;
            have_ended(s, &[queued, written])
        },
    },
    Case {
        id: "client-late-message-of-a-removed-member",
        requirements: &["MEM-20"],
        setup: PAIR,
        play: |s| late_message(s, None),
    },
    Case {
        id: "client-late-message-of-a-member-added-again",
        requirements: &["MEM-20"],
        setup: PAIR,
        play: |s| late_message(s, Some(BOB)),
    },
    Case {
        id: "client-late-message-from-a-reused-leaf",
        requirements: &["MEM-20"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            late_message(s, Some(CAROL))
        },
    },
    Case {
        id: "client-late-message-after-a-second-removal",
        requirements: &["MEM-20"],
        setup: PAIR,
        play: |s| {
            evict(s, BOB)?;
            s.sync(BOB)?;
            s.add(ALICE, BOB)?;
            catches_up(s, BOB, ALICE, "MEM-14")?;
            // A client may send a commit before the first message of a stay.
            s.apply(BOB, send("back"))?;
            s.sync(ALICE)?;
            late_message(s, None)
        },
    },
    Case {
        id: "client-late-messages-of-two-removed-at-once",
        requirements: &["MEM-20"],
        setup: TRIO,
        play: |s| {
            let bob = s.hold(BOB, send("bob's"))?;
            let carol = s.hold(CAROL, send("carol's"))?;
            s.apply(ALICE, Action::Remove { inboxes: s.inboxes(&[BOB, CAROL]) })?;
            s.apply(ALICE, Action::Add { inboxes: s.inboxes(&[BOB, CAROL]) })?;
            s.release(bob)?;
            s.release(carol).map(drop)
        },
    },
];

/// Bob's message is stored after his removal, and after the Add of a `successor` in his leaf.
fn late_message(s: &mut Stage, successor: Option<Who>) -> Judged {
    let bob = s.hold(BOB, send("late"))?;
    evict(s, BOB)?;
    if let Some(who) = successor {
        s.add(ALICE, who)?;
    }
    s.release(bob).map(drop)
}

/// The monitor then judges whether what the callers were told is true.
fn have_ended(s: &mut Stage, calls: &[usize]) -> Judged {
    for &call in calls {
        s.poll(call)?;
        let action = &s.calls[call].call.action;
        let has_ended = s.calls[call].outcome().is_final();
        require!(
            has_ended,
            "MEM-19",
            "bob was removed, and is still told unknown where he {action}"
        );
    }
    Ok(())
}
