//! What a removal and a rejoin must leave alone, and how long a removal must be remembered.

use super::{catches_up, evict};
use crate::areas::client_protocol::{Action, Outcome};
use crate::harness::Judged;
use crate::live::client::cases::losses::{keyed, repeat};
use crate::live::client::cases::{Case, PAIR, Setup, WINDOW, advance, expect, invite, send};
use crate::live::client::group::{ALICE, BOB};
use crate::live::client::stage::Stage;

pub(in crate::live::client) const CASES: &[Case] = &[
    Case {
        id: "client-removal-lasts-to-the-end-of-the-window",
        requirements: &["MEM-20"],
        setup: PAIR,
        play: |s| late_message_at_the_window(s, 0),
    },
    Case {
        id: "client-removal-counts-at-the-end-of-the-window",
        requirements: &["MEM-20"],
        setup: PAIR,
        play: |s| late_message_at_the_window(s, WINDOW - 1),
    },
    Case {
        id: "client-key-outlasts-a-rejoin",
        requirements: &["INT-34", "MEM-14"],
        setup: Setup { uses: &["idempotency-key"], ..PAIR },
        play: |s| {
            s.apply(BOB, keyed("m"))?;
            rejoin(s)?;
            repeat(s, Outcome::Applied, 1)
        },
    },
    Case {
        id: "client-rejoin-leaves-other-groups-alone",
        requirements: &["INT-16", "MEM-14"],
        setup: Setup { uses: &["queue"], ..PAIR },
        play: |s| {
            let other = invite(s, ALICE, BOB)?;
            s.run(BOB, Action::Join)?;
            // A call to read welcomes may sync every group, and so would leave nothing waiting.
            s.run(BOB, Action::queue("before the removal"))?;
            s.in_group(&other, |s| {
                evict(s, BOB)?;
                s.sync(BOB)?;
                s.add(ALICE, BOB)
            })?;
            s.run(BOB, Action::queue("before the rejoin"))?;
            s.in_group(&other, |s| catches_up(s, BOB, ALICE, "MEM-14"))?;
            s.sync(BOB)?;
            s.sync(ALICE)?;
            let mut shown = s.read(ALICE)?.messages;
            shown.retain(|text| text.starts_with("before"));
            shown.sort();
            expect("INT-16", "what alice shows", ["before the rejoin", "before the removal"], shown)
        },
    },
];

/// Bob's message is stored when readers have its keys for the last epoch. His removal is among the
/// commits in between, after so many others.
fn late_message_at_the_window(s: &mut Stage, commits_before: usize) -> Judged {
    let bob = s.hold(BOB, send("late"))?;
    advance(s, ALICE, commits_before)?;
    evict(s, BOB)?;
    advance(s, ALICE, WINDOW - 1 - commits_before)?;
    s.release(bob).map(drop)
}

fn rejoin(s: &mut Stage) -> Judged {
    evict(s, BOB)?;
    s.sync(BOB)?;
    s.add(ALICE, BOB)?;
    catches_up(s, BOB, ALICE, "MEM-14")
}
