//! A member that is removed, and one that comes back (spec/intents.md, "A whole client").

use super::{Case, PAIR, Setup, expect, send, write};
use crate::areas::client_protocol::Action;
use crate::harness::{Judged, require};
use crate::live::client::group::{ALICE, BOB, CAROL};
use crate::live::client::history::Who;
use crate::live::client::monitor::left_out;
use crate::live::client::stage::{Stage, provoked};

const QUEUES: Setup = Setup { uses: &["queue"], ..PAIR };

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-removal-ends-the-requests",
        requirements: &["MEM-19"],
        setup: QUEUES,
        play: |s| {
            let late = s.hold(BOB, send("late"))?;
            let queued = s.begin(BOB, Action::queue("queued"))?;
            remove_bob(s)?;
            let late = s.acknowledge(late)?;
            s.finish(late)?;
            s.finish(queued)?;
            s.sync(BOB)?;
            have_ended(s, &[late, queued])
        },
    },
    Case {
        id: "client-rejoin-keeps-the-outcomes",
        requirements: &["MEM-19"],
        setup: QUEUES,
        play: |s| {
            let queued = s.begin(BOB, Action::queue("queued"))?;
            s.finish(queued)?;
            let held = s.hold(BOB, write("b"))?;
            remove_bob(s)?;
            let written = s.acknowledge(held)?;
            s.finish(written)?;
            add_back(s, ALICE, "MEM-19")?;
            s.sync(BOB)?;
            have_ended(s, &[queued, written])
        },
    },
    Case {
        id: "client-owed-welcome-outlasts-a-rejoin",
        requirements: &["MEM-8"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.step("bob's requests to send welcomes fail");
            s.gate(BOB).state().plan.failing_welcomes = usize::MAX;
            s.run(BOB, Action::Add { inboxes: s.inboxes(&[CAROL]) })?;
            provoked(s.gate(BOB).state().faults > 0, "a welcome that fails")?;
            s.sync(ALICE)?;
            remove_bob(s)?;
            s.sync(BOB)?;
            add_back(s, ALICE, "MEM-8")?;
            s.step("bob's welcomes go through again");
            s.gate(BOB).state().plan.failing_welcomes = 0;
            s.sync(BOB)?;
            s.run(CAROL, Action::Join)?;
            require!(s.is_in_group(CAROL)?, "MEM-8", "carol is listed, and has had no welcome");
            s.expect_in_group(CAROL, true);
            Ok(())
        },
    },
    Case {
        id: "client-newer-member-adds-one-back",
        requirements: &["MEM-17"],
        setup: PAIR,
        play: |s| {
            remove_bob(s)?;
            s.sync(BOB)?;
            s.open(CAROL, None)?;
            s.apply(ALICE, Action::Add { inboxes: s.inboxes(&[CAROL]) })?;
            s.join(CAROL)?;
            add_back(s, CAROL, "MEM-17")?;
            match s.read(BOB)?.invited_by {
                Some(inviter) => {
                    expect("MEM-17", "bob's inviter", &s.members[CAROL].inbox, inviter)
                }
                None => Err(left_out("invited_by")),
            }
        },
    },
];

fn remove_bob(s: &mut Stage) -> Judged {
    s.apply(ALICE, Action::Remove { inboxes: s.inboxes(&[BOB]) })?;
    s.expect_in_group(BOB, false);
    Ok(())
}

fn add_back(s: &mut Stage, adder: Who, requirement: &'static str) -> Judged {
    s.apply(adder, Action::Add { inboxes: s.inboxes(&[BOB]) })?;
    s.run(BOB, Action::Join)?;
    s.sync(BOB)?;
    s.sync(adder)?;
    expect(
        requirement,
        "bob's epoch after he was added back",
        s.read(adder)?.epoch,
        s.read(BOB)?.epoch,
    )?;
    s.expect_in_group(BOB, true);
    Ok(())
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
