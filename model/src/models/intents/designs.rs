//! The scenarios to search, and the designs to search them with.
//!
//! A design lists the switches that it turns off. `breaks` names a property that it violates, and a
//! scenario that shows the violation.

use super::{Bounds, Call, Intents, PeerMove, Switches, properties};
use crate::define::Definition;

/// What libxmtp lacks at the revision that spec/README.md names.
const SHIPPED: &[&str] = &[
    "keep_attempt",
    "save_bytes",
    "doubt_refusals",
    "one_commit_in_flight",
    "keep_own_proposals",
    "credit_swept_write",
    "leave_peer_proposals",
    "exact_message_window",
    "dedupe_stream",
    "stream_only_wakes_sync",
    "expect_absent",
    "unreadable_fails",
    "guarded_write_alone",
];

/// Two members of a legacy group make these calls, with two faults.
fn pair(calls: &[Call]) -> Bounds {
    Bounds {
        members: 2,
        intents: calls.len() as u8,
        calls: calls.into(),
        faults: 2,
        attempts: 2,
        window: 1,
        migrated: false,
        absent: false,
        peer: Vec::new(),
    }
}

/// As much as the state can hold.
fn crowd(calls: &[Call]) -> Bounds {
    let peer = vec![PeerMove::Propose, PeerMove::Sweep, PeerMove::Message, PeerMove::Sweep];
    Bounds { members: 4, faults: 6, attempts: 3, window: 2, migrated: true, peer, ..pair(calls) }
}

/// The `intents` model.
pub fn intents() -> Definition<Intents> {
    use Call::*;
    Definition::new(
        "intents",
        "Members publish intents to one ordered log, through lost requests and crashes",
        Switches::default(),
    )
    .properties(properties::of_intents())
    .scenario(
        "race",
        "Two commits race for an epoch, with a message queued behind one",
        pair(&[Write, Write, Message]),
    )
    .scenario(
        "proposals",
        "Two writes race as proposal and commit, in batches that can split",
        Bounds { migrated: true, ..pair(&[Write, Write]) },
    )
    .scenario(
        "window",
        "Two commits age a message to the edge of the window and past it",
        Bounds { faults: 1, attempts: 1, ..pair(&[Rotate, Message, Rotate]) },
    )
    .scenario(
        "peer",
        "A shipped member proposes, and sweeps a pending write",
        Bounds {
            faults: 1,
            migrated: true,
            peer: vec![PeerMove::Propose, PeerMove::Sweep],
            ..pair(&[Write, Rotate])
        },
    )
    .scenario(
        "rejects",
        "An empty change, an invalid commit, a malformed envelope and a repeated message",
        Bounds {
            faults: 1,
            peer: vec![PeerMove::Garbage, PeerMove::Message, PeerMove::Repeat],
            ..pair(&[Nothing, Forbidden, Rotate])
        },
    )
    .scenario(
        "three",
        "Three members race",
        Bounds { members: 3, faults: 0, ..pair(&[Write, Rotate, Message]) },
    )
    .deep_scenario(
        "deep-race",
        "Three members, three intents and three faults",
        Bounds { members: 3, faults: 3, ..pair(&[Write, Write, Message]) },
    )
    .deep_scenario(
        "deep-queue",
        "Three members, four intents and three faults",
        Bounds { members: 3, faults: 3, ..pair(&[Write, Write, Message, Rotate]) },
    )
    .deep_scenario(
        "deep-proposals",
        "Two of three members write by proposal, and a shipped member sweeps",
        Bounds { members: 3, migrated: true, peer: vec![PeerMove::Sweep], ..pair(&[Write, Write]) },
    )
    .wide_scenario(
        "wide",
        "Four members, six intents, six faults and a busy peer",
        crowd(&[Write, Message, Rotate, Write, Message, Write]),
    )
    .design(
        "forget-on-send-error",
        "A failed send erases the attempt, although the node may have stored it",
        &["keep_attempt"],
    )
    .breaks("agreement", "race")
    .design(
        "no-resend-after-crash",
        "An intent is saved as Published without its bytes",
        &["save_bytes"],
    )
    .breaks("every-intent-resolves", "proposals")
    .design(
        "drop-own-proposals",
        "An author does not keep its own proposal, and a peer commits it by reference",
        &["keep_own_proposals"],
    )
    .breaks("agreement", "peer")
    .design(
        "no-epoch-check",
        "An own commit is applied at its echo although another took the epoch",
        &["check_echo_epoch"],
    )
    .breaks("agreement", "race")
    .design(
        "double-publish",
        "A second publisher replaces the first attempt",
        &["single_publisher"],
    )
    .breaks("agreement", "race")
    .design(
        "stream-advances-cursor",
        "A streamed message moves the cursor past an unapplied commit",
        &["stream_keeps_cursor"],
    )
    .breaks("agreement", "window")
    .design(
        "trust-refusal",
        "A refusal erases the attempt, although part of it is stored",
        &["doubt_refusals"],
    )
    .breaks("at-most-once", "peer")
    .design(
        "reapply-swept-write",
        "A write that a peer swept is published again",
        &["credit_swept_write"],
    )
    .breaks("at-most-once", "peer")
    .design(
        "sweep-shipped-proposal",
        "A commit references the proposal of a member that did not keep it",
        &["leave_peer_proposals"],
    )
    .breaks("acceptable-to-shipped", "peer")
    .design(
        "trust-stale-echo",
        "A message counts as sent although nobody can read it",
        &["check_message_window"],
    )
    .breaks("truthful-result", "window")
    .design(
        "resend-readable-message",
        "A message at the edge of the window is sent again, and that send fails",
        &["exact_message_window"],
    )
    .breaks("truthful-result", "window")
    .design(
        "no-message-dedup",
        "Two readable attempts of one message are both shown",
        &["exact_message_window", "dedupe_messages"],
    )
    .breaks("at-most-once", "window")
    .design(
        "show-streamed-message",
        "A message is shown ahead of its turn, and its sender later reports a failure",
        &["stream_only_wakes_sync"],
    )
    .breaks("truthful-result", "window")
    .design(
        "stream-repeats-message",
        "A stream shows each attempt of one message",
        &["stream_only_wakes_sync", "dedupe_stream"],
    )
    .breaks("at-most-once", "rejects")
    .design("shipped", "All of libxmtp's choices together", SHIPPED)
    .breaks("agreement", "race")
}

/// The `guard` model.
pub fn guard() -> Definition<Intents> {
    use Call::*;
    Definition::new("guard", "Members race to compare and swap one field", Switches::default())
        .properties(properties::of_guard())
        .scenario(
            "swap",
            "Two guarded writes race, with an unguarded one queued behind one",
            pair(&[Swap, Update, Write]),
        )
        .scenario(
            "absent",
            "Two first writes race",
            Bounds { absent: true, ..pair(&[Update, Update]) },
        )
        .scenario(
            "aba",
            "One member changes the field and changes it back while another writes",
            Bounds { faults: 0, ..pair(&[Swap, Swap, Restore]) },
        )
        .scenario(
            "migrated",
            "Two guarded writes race in a group where writes can be proposals",
            Bounds { faults: 1, migrated: true, ..pair(&[Swap, Swap]) },
        )
        .deep_scenario(
            "deep-swap",
            "Three members, three writes and three faults",
            Bounds { members: 3, faults: 3, migrated: true, ..pair(&[Swap, Swap, Update]) },
        )
        .wide_scenario(
            "wide",
            "Four members, six writes, six faults and a busy peer",
            crowd(&[Swap, Update, Write, Swap, Restore, Swap]),
        )
        .design(
            "unguarded",
            "The loser of a race publishes its frozen value again",
            &["guard_writes"],
        )
        .breaks("no-lost-update", "aba")
        .design(
            "preflight-only",
            "The guard is checked on queueing, and not on each build",
            &["guard_on_publish"],
        )
        .breaks("no-lost-update", "aba")
        .design(
            "superseded-as-processed",
            "The path for nothing to publish overwrites Superseded",
            &["keep_superseded"],
        )
        .breaks("truthful-result", "aba")
        .design("no-expect-absent", "A first write cannot be guarded", &["expect_absent"])
        .breaks("no-lost-update", "absent")
        .design("unreadable-passes", "An unreadable field skips the guard", &["unreadable_fails"])
        .breaks("no-lost-update", "migrated")
        .design(
            "sweep-past-guard",
            "A guarded write's proposal is swept into a rival's commit",
            &["guarded_write_alone", "credit_swept_write"],
        )
        .breaks("no-lost-update", "migrated")
        .design(
            "unreadable-as-mismatch",
            "An unreadable field supersedes the write",
            &["unreadable_is_no_mismatch"],
        )
        .breaks("superseded-means-mismatch", "migrated")
        .design(
            "mismatch-costs-attempt",
            "A mismatch counts as a failed build",
            &["mismatch_is_final"],
        )
        .breaks("only-faults-cost-attempts", "aba")
        .design(
            "superseded-blocks-queue",
            "Publishing stops at a Superseded intent",
            &["skip_superseded"],
        )
        .breaks("every-intent-resolves", "aba")
        .design("shipped", "All of libxmtp's choices together", SHIPPED)
        .breaks("no-lost-update", "migrated")
}
