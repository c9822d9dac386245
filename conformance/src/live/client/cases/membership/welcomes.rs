//! Reading the welcome log, and the key packages that open it.

use bytes::Bytes;

use super::{REOPENS, catches_up, evict, replaces_key_package, uploads};
use crate::areas::client_protocol::Action;
use crate::harness::{Judged, Stop, require};
use crate::live::client::cases::{Case, PAIR, expect, invite, send, write};
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE};
use crate::live::client::history::Who;
use crate::live::client::stage::{Stage, provoked};
use crate::live::client::welcomes::WelcomeId;

pub(in crate::live::client) const CASES: &[Case] = &[
    Case {
        id: "client-garbage-welcome-is-passed",
        requirements: &["MEM-11"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.store_garbage_welcome(CAROL)?;
            s.add(ALICE, CAROL)?;
            catches_up(s, CAROL, ALICE, "MEM-11")
        },
    },
    Case {
        id: "client-welcome-that-fails-for-now-is-not-passed",
        requirements: &["MEM-11"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.open(DAVE, None)?;
            let first = invite(s, DAVE, CAROL)?;
            s.add(ALICE, CAROL)?;
            s.step("carol's queries for dave's group, and for his identity, fail");
            let gate = s.gate(CAROL).clone();
            gate.state().plan.broken_group = Some(first.clone());
            gate.state().plan.broken_inbox = Some(s.members[DAVE].inbox.clone());
            s.run(CAROL, Action::Join)?;
            if s.in_group(&first, |s| s.is_in_group(CAROL))? {
                return Err(Stop::skipped("the client needs no query in order to join"));
            }
            provoked(gate.state().faults > 0, "a query that fails")?;
            s.step("carol's queries go through");
            gate.state().plan = Default::default();
            joins(s, &first, DAVE, "MEM-11")
        },
    },
    Case {
        id: "client-welcome-queries-fail-and-lag",
        requirements: &["MEM-1", "MEM-11"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.lag_welcomes(CAROL, 1)?;
            s.add(ALICE, CAROL)?;
            s.step("carol's next query for welcomes fails");
            s.gate(CAROL).state().plan.failing_welcome_queries = 1;
            s.run(CAROL, Action::Join)?;
            s.run(CAROL, Action::Join)?;
            provoked(s.gate(CAROL).state().faults > 0, "a query that fails")
        },
    },
    Case {
        id: "client-unknown-welcome-is-read-again",
        requirements: &["MEM-12"],
        setup: REOPENS,
        play: |s| {
            let unknown = invite(s, ALICE, BOB)?;
            s.step("bob's welcomes are of an unknown version, until he is upgraded and restarted");
            s.gate(BOB).state().plan.unknown_welcomes = true;
            s.run(BOB, Action::Join)?;
            s.gate(BOB).state().plan.unknown_welcomes = false;
            s.crash()?;
            s.run(BOB, Action::Join)?;
            let has_joined = s.in_group(&unknown, |s| s.is_in_group(BOB))?;
            require!(has_joined, "MEM-12", "bob has passed a welcome for good");
            Ok(())
        },
    },
    Case {
        id: "client-welcome-comes-again",
        requirements: &["MEM-4", "MEM-11", "MEM-13"],
        setup: PAIR,
        play: |s| {
            let welcome = carol_moves_on(s)?;
            comes_again(s, welcome)
        },
    },
    Case {
        id: "client-welcome-comes-again-after-the-removal",
        requirements: &["MEM-1", "MEM-11", "MEM-13"],
        setup: PAIR,
        play: comes_again_after_the_removal,
    },
    Case {
        id: "client-key-package-serves-many-adders",
        requirements: &["MEM-21"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            let bobs = invite(s, BOB, CAROL)?;
            let alices = invite(s, ALICE, CAROL)?;
            let late = s.add_with_delay(ALICE, CAROL)?;
            joins(s, &bobs, BOB, "MEM-21")?;
            joins(s, &alices, ALICE, "MEM-21")?;
            s.deliver(late)?;
            catches_up(s, CAROL, ALICE, "MEM-21")
        },
    },
    Case {
        id: "client-key-package-outlasts-its-replacement",
        requirements: &["MEM-22"],
        setup: REOPENS,
        play: |s| {
            s.open(CAROL, None)?;
            let late = s.add_with_delay(ALICE, CAROL)?;
            let earlier = uploads(s, CAROL);
            let other = invite(s, BOB, CAROL)?;
            joins(s, &other, BOB, "MEM-1")?;
            // A client may replace its package when it starts.
            s.crash()?;
            replaces_key_package(s, CAROL, earlier)?;
            s.run(CAROL, Action::Join)?;
            s.beyond_core = Some("MEM-22");
            // The old keys must have been saved too.
            s.crash()?;
            s.deliver(late)?;
            catches_up(s, CAROL, ALICE, "MEM-22")
        },
    },
];

/// Carol reads her removal, and is then given the welcome of that stay again.
pub(super) fn comes_again_after_the_removal(s: &mut Stage) -> Judged {
    let welcome = carol_moves_on(s)?;
    evict(s, CAROL)?;
    s.sync(CAROL)?;
    comes_again(s, welcome)
}

/// Carol joins another group, to which `adder` has added her.
fn joins(s: &mut Stage, group: &Bytes, adder: Who, requirement: &'static str) -> Judged {
    s.in_group(group, |s| catches_up(s, CAROL, adder, requirement))
}

/// Carol joins, and leaves the epoch of her welcome behind.
fn carol_moves_on(s: &mut Stage) -> Judged<WelcomeId> {
    s.open(CAROL, None)?;
    let welcome = s.add(ALICE, CAROL)?;
    s.apply(ALICE, send("m"))?;
    s.apply(ALICE, write("a"))?;
    catches_up(s, CAROL, ALICE, "MEM-1")?;
    Ok(welcome)
}

/// Carol is given her welcome again, at its old position and then at a new one.
fn comes_again(s: &mut Stage, welcome: WelcomeId) -> Judged {
    s.step("carol's next query gets her welcomes from the start");
    s.gate(CAROL).state().plan.rewind_welcomes = true;
    changes_nothing(s, CAROL, "MEM-11")?;
    s.repeat_welcome(welcome)?;
    changes_nothing(s, CAROL, "MEM-13")
}

/// `who` reads its welcomes, none of which it may join by.
pub(super) fn changes_nothing(s: &mut Stage, who: Who, requirement: &'static str) -> Judged {
    let before = s.read(who)?;
    s.run(who, Action::Join)?;
    let after = s.read(who)?;
    expect(
        requirement,
        &format!("{who}'s epoch and standing after that welcome"),
        (before.epoch, before.standing),
        (after.epoch, after.standing),
    )
}
