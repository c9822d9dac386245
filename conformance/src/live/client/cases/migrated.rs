//! Writes that travel as a proposal and a commit, in batches that the node splits (INT-20).

use super::{Case, PAIR, Setup, rename, send, write};
use crate::areas::client_protocol::Action;
use crate::harness::Judged;
use crate::live::client::group::{ALICE, BOB};
use crate::live::client::stage::Stage;

const MIGRATED: Setup = Setup { migrated: true, ..PAIR };

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-migrated-race",
        requirements: &["INT-5", "INT-7", "INT-20"],
        setup: MIGRATED,
        play: |s| {
            let bob = s.hold(BOB, write("b"))?;
            s.apply(ALICE, write("a"))?;
            s.release(bob)?;
            s.lost_races(BOB, 1)
        },
    },
    Case {
        id: "client-migrated-proposal-seen-before-its-commit",
        requirements: &["INT-8", "INT-20"],
        setup: MIGRATED,
        play: |s| between_proposal_and_commit(s, Action::Sync),
    },
    Case {
        id: "client-migrated-batches-interleave",
        requirements: &["INT-5", "INT-7", "INT-20"],
        setup: MIGRATED,
        play: |s| {
            let mut alice = s.hold(ALICE, write("a"))?;
            let mut bob = s.hold(BOB, write("b"))?;
            s.store_proposal(&mut alice)?;
            s.store_proposal(&mut bob)?;
            s.release(bob)?;
            s.release(alice)?;
            s.lost_races(ALICE, 1)
        },
    },
    Case {
        // The designs `drop-own-proposals` and `sweep-shipped-proposal`.
        id: "client-swept-proposal-by-a-write",
        requirements: &["INT-5", "INT-8", "INT-20"],
        setup: MIGRATED,
        play: |s| between_proposal_and_commit(s, write("b")).and_then(|()| s.lost_races(ALICE, 1)),
    },
    Case {
        id: "client-swept-proposal-by-a-message",
        requirements: &["INT-5", "INT-8", "INT-20"],
        setup: MIGRATED,
        play: |s| between_proposal_and_commit(s, send("m")),
    },
    Case {
        // The design `trust-refusal`.
        id: "client-swept-proposal-of-a-refused-write",
        requirements: &["INT-5", "INT-11"],
        setup: MIGRATED,
        play: |s| {
            let mut alice = s.hold(ALICE, write("a"))?;
            s.store_proposal(&mut alice)?;
            s.refuse(alice)?;
            s.sync(BOB)?;
            s.apply(BOB, rename("n"))
        },
    },
];

/// Bob sees Alice's proposal, and acts before her commit is stored.
fn between_proposal_and_commit(s: &mut Stage, action: Action) -> Judged {
    let mut alice = s.hold(ALICE, write("a"))?;
    s.store_proposal(&mut alice)?;
    s.sync(BOB)?;
    s.apply(BOB, action)?;
    s.release(alice).map(drop)
}
