//! The two models, and their designs.
//!
//! A design lists the switches that it turns off. `breaks` names a property that it violates, and a
//! scenario that shows the violation.

use super::{Intents, Switches, bounds, properties, scenarios};
use crate::define::Definition;
use crate::models::sources::{LIBXMTP, SDK, XMTP_SPECS};

/// What libxmtp lacks at the revision that spec/README.md names.
const SHIPPED: &[&str] = &[
    "keep_attempt",
    "save_bytes",
    "doubt_refusals",
    "one_commit_in_flight",
    "keep_message_order",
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

/// What XMTP's later drafts lack. Their backend stores a request whole.
const CURRENT: &[&str] = &[
    "doubt_refusals",
    "doubt_queries",
    "keep_message_order",
    "credit_swept_write",
    "leave_peer_proposals",
    "exact_message_window",
    "expect_absent",
    "unreadable_fails",
    "guarded_write_alone",
    "split_requests",
];

/// A fork comes first, then lost or repeated data, then a false report, and then a stall.
const GRAVEST: &[&str] = &[
    "agreement",
    "follows-the-log",
    "acceptable-to-shipped",
    "no-lost-update",
    "at-most-once",
    "truthful-result",
    "superseded-means-mismatch",
    "queue-survives",
    "every-intent-resolves",
    "messages-shown",
    "message-order",
];

fn definition(name: &'static str, about: &'static str) -> Definition<Intents> {
    Definition::new(name, about, Switches::default())
        .revision(LIBXMTP)
        .gravest(GRAVEST)
        .dependent_bounds(bounds::fit)
        .added_safeguard("keep_message_order")
}

/// The `intents` model.
pub fn intents() -> Definition<Intents> {
    let about = "Members publish intents to one ordered log, through lost requests and crashes";
    scenarios::of_intents(definition("intents", about))
        .properties(properties::of_intents())
        .also_holds_with(&[("scenario", "invalid"), ("rejection", "evicted")])
        .design(
            "forget-on-send-error",
            "A failed send erases the attempt, although the node may have stored it",
            &["keep_attempt"],
        )
        .breaks("agreement", "race")
        .seen("agreement", SDK, "client-lost-ack-of-a-commit")
        .design(
            "no-resend-after-crash",
            "An intent is saved as Published without its bytes",
            &["save_bytes"],
        )
        .breaks("every-intent-resolves", "proposals")
        .seen("every-intent-resolves", SDK, "client-crash-before-the-request-arrives")
        .design(
            "drop-own-proposals",
            "An author does not keep its own proposal, and a peer commits it by reference",
            &["keep_own_proposals"],
        )
        .breaks("agreement", "peer")
        .seen("agreement", SDK, "client-swept-proposal-by-a-write")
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
        .seen("truthful-result", SDK, "client-swept-proposal-of-a-refused-write")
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
        .seen("truthful-result", SDK, "client-readable-message-is-not-failed")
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
        .seen("truthful-result", SDK, "client-stream-shows-no-failed-message")
        .design(
            "stream-repeats-message",
            "A stream shows each attempt of one message",
            &["stream_only_wakes_sync", "dedupe_stream"],
        )
        .breaks("at-most-once", "rejects")
        .seen("at-most-once", SDK, "client-stream-yields-two-attempts-once")
        .design(
            "message-overtakes",
            "A message is built again after a later one was read",
            &["keep_message_order"],
        )
        .breaks("message-order", "order")
        .seen("message-order", SDK, "replay --client")
        .design(
            "queue-in-memory",
            "A crash drops the intents that were never built",
            &["save_queue"],
        )
        .breaks("queue-survives", "race")
        .design(
            "stuck-on-garbage",
            "A malformed envelope is tried again for ever",
            &["skip_garbage"],
        )
        .breaks("cursor-advances", "rejects")
        .design("shipped", "All of libxmtp's choices together", SHIPPED)
        .breaks("agreement", "race")
        .design("current", "XMTP's client, as its later drafts describe it", CURRENT)
        .breaks("agreement", "late")
        .describes(XMTP_SPECS)
        .without_vector()
        .design(
            "settle-by-query",
            "A query finds nothing while the first send is on its way, and the attempt is erased",
            &["doubt_queries"],
        )
        .breaks("agreement", "late")
        .without_vector()
        .alternative(
            "rebuild-and-remember",
            "A send error leads to a new build, and the echo of an old attempt is still recognised",
            &["resend_same_bytes"],
        )
        .breaks("truthful-result", "race")
        .alternative("gap-in-reads", "A read leaves an envelope out", &["gapless_reads"])
        .breaks("agreement", "race")
        .alternative("torn-step", "A crash separates the cursor from the state", &["atomic_steps"])
        .breaks("agreement", "race")
        .alternative(
            "false-refusal",
            "The node stores a request, and refuses it",
            &["refusal_is_true"],
        )
        .breaks("agreement", "race")
        .alternative(
            "dropped-resend",
            "The node acknowledges a resend, and drops it",
            &["stores_resend"],
        )
        .breaks("every-intent-resolves", "proposals")
        .alternative("endless-refusal", "The node refuses a resend for ever", &["faults_stop"])
        .breaks("every-intent-resolves", "proposals")
}

/// The `guard` model.
pub fn guard() -> Definition<Intents> {
    scenarios::of_guard(definition("guard", "Members race to compare and swap one field"))
        .properties(properties::of_guard())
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
        .design("current", "XMTP's client, as its later drafts describe it", CURRENT)
        .breaks("no-lost-update", "migrated")
        .describes(XMTP_SPECS)
        .without_vector()
        .design(
            "guard-on-empty",
            "A caller is shown an absent field as the empty string, and guards on that",
            &["show_absent"],
        )
        .breaks("refused-for-cause", "absent")
        .without_vector()
}
