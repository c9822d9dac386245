//! The safeguards, the designs that lack some, and the scenarios that are searched by default.

use super::{Bounds, Call, Intents, PeerMove, properties};
use crate::define::{Definition, Design, Scenario};
use crate::switches;

switches! {
    /// Keep an attempt after an unknown reply, and send it again (INT-21)
    keep_attempt,
    /// Save an attempt's bytes, so that they outlive a crash (INT-21)
    save_bytes,
    /// Believe a refusal only of the first send of one envelope (INT-22)
    doubt_refusals,
    /// Build nothing while a commit is Published (INT-23)
    one_commit_in_flight,
    /// Never build an intent that is Published (INT-18)
    single_publisher,
    /// Apply an own commit only if its epoch is still current (INT-6)
    check_echo_epoch,
    /// Hold own proposals like a peer's (INT-24)
    keep_own_proposals,
    /// Count a write that a peer swept as Committed (INT-25)
    credit_swept_write,
    /// Reference no proposal in an unguarded commit (INT-26)
    leave_peer_proposals,
    /// Send a message again if its echo is too old to read (INT-9)
    check_message_window,
    /// Accept an echo that is exactly as old as the window (INT-27)
    exact_message_window,
    /// Show a message once, however many attempts are readable (INT-10)
    dedupe_messages,
    /// Show nothing when a stream brings another attempt of a message that was shown (INT-10)
    dedupe_stream,
    /// Leave the cursor alone for a streamed envelope (INT-13)
    stream_keeps_cursor,
    /// Show no message ahead of its turn (INT-28)
    stream_only_wakes_sync,
    /// Guard a write with the value that its caller expects (GRD-1)
    guard_writes,
    /// Check the guard on every build (GRD-3)
    guard_on_publish,
    /// Let a caller expect that the field is absent (GRD-12)
    expect_absent,
    /// Build no guarded write while the field is unreadable (GRD-13)
    unreadable_fails,
    /// Do not take an unreadable field for a mismatch (GRD-13)
    unreadable_is_no_mismatch,
    /// Carry a guarded write in its commit only, and reference nothing there (GRD-14)
    guarded_write_alone,
    /// End a write at its first mismatch, without counting a failure (GRD-6)
    mismatch_is_final,
    /// Leave a Superseded intent as it is (GRD-5)
    keep_superseded,
    /// Publish what is queued behind a Superseded intent (GRD-7)
    skip_superseded,
}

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
    Definition {
        name: "intents",
        about: "Members publish intents to one ordered log, through lost requests and crashes",
        safeguards: Switches::default(),
        properties: properties::of_intents(),
        scenarios: vec![
            Scenario {
                name: "race",
                about: "Two commits race for an epoch, with a message queued behind one",
                bounds: pair(&[Write, Write, Message]),
            },
            Scenario {
                name: "proposals",
                about: "Two writes race as proposal and commit, in batches that can split",
                bounds: Bounds { migrated: true, ..pair(&[Write, Write]) },
            },
            Scenario {
                name: "window",
                about: "Two commits age a message to the edge of the window and past it",
                bounds: Bounds { faults: 1, attempts: 1, ..pair(&[Rotate, Message, Rotate]) },
            },
            Scenario {
                name: "peer",
                about: "A shipped member proposes, and sweeps a pending write",
                bounds: Bounds {
                    faults: 1,
                    migrated: true,
                    peer: vec![PeerMove::Propose, PeerMove::Sweep],
                    ..pair(&[Write, Rotate])
                },
            },
            Scenario {
                name: "rejects",
                about: "An empty change, an invalid commit, a malformed envelope and a repeated message",
                bounds: Bounds {
                    faults: 1,
                    peer: vec![PeerMove::Garbage, PeerMove::Message, PeerMove::Repeat],
                    ..pair(&[Nothing, Forbidden, Rotate])
                },
            },
            Scenario {
                name: "three",
                about: "Three members race",
                bounds: Bounds { members: 3, faults: 0, ..pair(&[Write, Rotate, Message]) },
            },
        ],
        deep: vec![
            Scenario {
                name: "deep-race",
                about: "Three members, three intents and three faults",
                bounds: Bounds { members: 3, faults: 3, ..pair(&[Write, Write, Message]) },
            },
            Scenario {
                name: "deep-queue",
                about: "Three members, four intents and three faults",
                bounds: Bounds { members: 3, faults: 3, ..pair(&[Write, Write, Message, Rotate]) },
            },
            Scenario {
                name: "deep-proposals",
                about: "Two of three members write by proposal, and a shipped member sweeps",
                bounds: Bounds {
                    members: 3,
                    migrated: true,
                    peer: vec![PeerMove::Sweep],
                    ..pair(&[Write, Write])
                },
            },
        ],
        wide: vec![Scenario {
            name: "wide",
            about: "Four members, six intents, six faults and a busy peer",
            bounds: crowd(&[Write, Message, Rotate, Write, Message, Write]),
        }],
        designs: vec![
            Design::REFERENCE,
            Design {
                name: "forget-on-send-error",
                about: "A failed send erases the attempt, although the node may have stored it",
                off: &["keep_attempt"],
                breaks: Some(("agreement", "race")),
            },
            Design {
                name: "no-resend-after-crash",
                about: "An intent is saved as Published without its bytes",
                off: &["save_bytes"],
                breaks: Some(("every-intent-resolves", "proposals")),
            },
            Design {
                name: "drop-own-proposals",
                about: "An author does not keep its own proposal, and a peer commits it by reference",
                off: &["keep_own_proposals"],
                breaks: Some(("agreement", "peer")),
            },
            Design {
                name: "no-epoch-check",
                about: "An own commit is applied at its echo although another took the epoch",
                off: &["check_echo_epoch"],
                breaks: Some(("agreement", "race")),
            },
            Design {
                name: "double-publish",
                about: "A second publisher replaces the first attempt",
                off: &["single_publisher"],
                breaks: Some(("agreement", "race")),
            },
            Design {
                name: "stream-advances-cursor",
                about: "A streamed message moves the cursor past an unapplied commit",
                off: &["stream_keeps_cursor"],
                breaks: Some(("agreement", "window")),
            },
            Design {
                name: "trust-refusal",
                about: "A refusal erases the attempt, although part of it is stored",
                off: &["doubt_refusals"],
                breaks: Some(("at-most-once", "peer")),
            },
            Design {
                name: "reapply-swept-write",
                about: "A write that a peer swept is published again",
                off: &["credit_swept_write"],
                breaks: Some(("at-most-once", "peer")),
            },
            Design {
                name: "sweep-shipped-proposal",
                about: "A commit references the proposal of a member that did not keep it",
                off: &["leave_peer_proposals"],
                breaks: Some(("acceptable-to-shipped", "peer")),
            },
            Design {
                name: "trust-stale-echo",
                about: "A message counts as sent although nobody can read it",
                off: &["check_message_window"],
                breaks: Some(("truthful-result", "window")),
            },
            Design {
                name: "resend-readable-message",
                about: "A message at the edge of the window is sent again, and that send fails",
                off: &["exact_message_window"],
                breaks: Some(("truthful-result", "window")),
            },
            Design {
                name: "no-message-dedup",
                about: "Two readable attempts of one message are both shown",
                off: &["exact_message_window", "dedupe_messages"],
                breaks: Some(("at-most-once", "window")),
            },
            Design {
                name: "show-streamed-message",
                about: "A message is shown ahead of its turn, and its sender later reports a failure",
                off: &["stream_only_wakes_sync"],
                breaks: Some(("truthful-result", "window")),
            },
            Design {
                name: "stream-repeats-message",
                about: "A stream shows each attempt of one message",
                off: &["stream_only_wakes_sync", "dedupe_stream"],
                breaks: Some(("at-most-once", "rejects")),
            },
            Design {
                name: "shipped",
                about: "All of libxmtp's choices together",
                off: SHIPPED,
                breaks: Some(("agreement", "race")),
            },
        ],
    }
}

/// The `guard` model.
pub fn guard() -> Definition<Intents> {
    use Call::*;
    Definition {
        name: "guard",
        about: "Members race to compare and swap one field",
        safeguards: Switches::default(),
        properties: properties::of_guard(),
        scenarios: vec![
            Scenario {
                name: "swap",
                about: "Two guarded writes race, with an unguarded one queued behind one",
                bounds: pair(&[Swap, Update, Write]),
            },
            Scenario {
                name: "absent",
                about: "Two first writes race",
                bounds: Bounds { absent: true, ..pair(&[Update, Update]) },
            },
            Scenario {
                name: "aba",
                about: "One member changes the field and changes it back while another writes",
                bounds: Bounds { faults: 0, ..pair(&[Swap, Swap, Restore]) },
            },
            Scenario {
                name: "migrated",
                about: "Two guarded writes race in a group where writes can be proposals",
                bounds: Bounds { faults: 1, migrated: true, ..pair(&[Swap, Swap]) },
            },
        ],
        deep: vec![Scenario {
            name: "deep-swap",
            about: "Three members, three writes and three faults",
            bounds: Bounds { members: 3, faults: 3, migrated: true, ..pair(&[Swap, Swap, Update]) },
        }],
        wide: vec![Scenario {
            name: "wide",
            about: "Four members, six writes, six faults and a busy peer",
            bounds: crowd(&[Swap, Update, Write, Swap, Restore, Swap]),
        }],
        designs: vec![
            Design::REFERENCE,
            Design {
                name: "unguarded",
                about: "The loser of a race publishes its frozen value again",
                off: &["guard_writes"],
                breaks: Some(("no-lost-update", "aba")),
            },
            Design {
                name: "preflight-only",
                about: "The guard is checked on queueing, and not on each build",
                off: &["guard_on_publish"],
                breaks: Some(("no-lost-update", "aba")),
            },
            Design {
                name: "superseded-as-processed",
                about: "The path for nothing to publish overwrites Superseded",
                off: &["keep_superseded"],
                breaks: Some(("truthful-result", "aba")),
            },
            Design {
                name: "no-expect-absent",
                about: "A first write cannot be guarded",
                off: &["expect_absent"],
                breaks: Some(("no-lost-update", "absent")),
            },
            Design {
                name: "unreadable-passes",
                about: "An unreadable field skips the guard",
                off: &["unreadable_fails"],
                breaks: Some(("no-lost-update", "migrated")),
            },
            Design {
                name: "sweep-past-guard",
                about: "A guarded write's proposal is swept into a rival's commit",
                off: &["guarded_write_alone", "credit_swept_write"],
                breaks: Some(("no-lost-update", "migrated")),
            },
            Design {
                name: "unreadable-as-mismatch",
                about: "An unreadable field supersedes the write",
                off: &["unreadable_is_no_mismatch"],
                breaks: Some(("superseded-means-mismatch", "migrated")),
            },
            Design {
                name: "mismatch-costs-attempt",
                about: "A mismatch counts as a failed build",
                off: &["mismatch_is_final"],
                breaks: Some(("only-faults-cost-attempts", "aba")),
            },
            Design {
                name: "superseded-blocks-queue",
                about: "Publishing stops at a Superseded intent",
                off: &["skip_superseded"],
                breaks: Some(("every-intent-resolves", "aba")),
            },
            Design {
                name: "shipped",
                about: "All of libxmtp's choices together",
                off: SHIPPED,
                breaks: Some(("no-lost-update", "migrated")),
            },
        ],
    }
}
