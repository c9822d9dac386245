//! The model, and its designs.
//!
//! A design lists the switches that it turns off. `breaks` names a property that it violates, and a
//! scenario that shows the violation.

use super::{Membership, Switches, properties, scenarios};
use crate::define::Definition;
use crate::models::sources::{LIBXMTP, SDK, XMTP_SPECS};

/// What libxmtp lacks at the revision that spec/README.md names, in its handling of true welcomes.
const SHIPPED: &[&str] = &[
    "welcome_when_inactive",
    "rewind_to_anchor",
    "refuse_old_when_stopped",
    "wait_for_removal",
    "earliest_stay_first",
    "end_intents",
    "check_sender_stay",
    "erase_after_reading",
    "detect_fork",
    "upload_after_loss",
    "renew_after_loss",
];

/// What XMTP's later drafts lack, likewise. Their commit log tells a member that it has forked, which
/// stands here as its own proof.
const CURRENT: &[&str] = &[
    "earliest_stay_first",
    "keep_waiting_welcome",
    "check_sender_stay",
    "heal_fork",
    "upload_after_loss",
    "renew_after_loss",
];

/// Lost state comes first, then lost messages, then a member that is shut out, and then a false report.
const GRAVEST: &[&str] = &[
    "good-state-kept",
    "active-members-agree",
    "messages-of-its-stays",
    "active-only-with-leaf",
    "fork-reported",
    "every-listed-member-joins",
    "ends-active-with-leaf",
    "forked-member-returns",
    "truthful-result",
    "every-intent-ends",
];

/// The `membership` model.
pub fn membership() -> Definition<Membership> {
    let about = "Members are added, removed and added again, while welcomes race the group's log";
    scenarios::add_to(Definition::new("membership", about, Switches::default()))
        .revision(LIBXMTP)
        .properties(properties::all())
        .gravest(GRAVEST)
        .design("welcome-before-echo", "A welcome is sent once its commit is stored, and the commit loses its epoch", &["wait_for_echo"])
        .breaks("no-welcome-without-add", "join")
        .design("welcome-lost-in-crash", "An owed welcome is only in memory", &["save_owed_welcomes"])
        .breaks("every-listed-member-joins", "join")
        .design("welcome-sent-once", "A welcome whose request fails is not sent again", &["resend_welcomes"])
        .breaks("every-listed-member-joins", "join")
        .design("add-succeeds-at-echo", "An Add is reported as applied before its welcome is sent", &["succeed_with_welcome"])
        .breaks("truthful-result", "join")
        .design("removed-adder-stops", "A member that is removed does not send the welcomes that it owes", &["welcome_when_inactive"])
        .breaks("every-listed-member-joins", "leaver")
        .seen("every-listed-member-joins", SDK, "client-owed-welcome-outlasts-its-adder")
        .design("repeat-change", "The loser of a race adds or removes the same member again", &["recheck_members"])
        .breaks("ends-for-cause", "removal")
        .design("start-at-log-end", "A joiner reads only what is stored after it has joined", &["start_at_anchor"])
        .breaks("messages-of-its-stays", "join")
        .design("skip-failed-welcome", "A later welcome moves the cursor past one that failed for the moment", &["hold_welcome_cursor"])
        .breaks("no-welcome-lost", "late")
        .seen("no-welcome-lost", SDK, "client-welcome-that-fails-for-now-is-not-passed")
        .design("stuck-on-invalid-welcome", "An invalid welcome is tried again for ever", &["pass_invalid_welcome"])
        .breaks("ends-active-with-leaf", "insider")
        .design("kept-welcome-lost-in-crash", "A welcome that waits is only in memory", &["save_kept_welcomes"])
        .breaks("no-welcome-lost", "join")
        .design("old-welcome-replaces", "A welcome that comes late replaces newer state", &["refuse_old_when_active"])
        .breaks("good-state-kept", "late")
        .design("old-welcome-revives", "A welcome that comes late makes a removed member active", &["refuse_old_when_stopped", "rewind_to_anchor"])
        .breaks("active-only-with-leaf", "late")
        .seen("active-only-with-leaf", SDK, "client-late-welcome-after-a-later-stay")
        .design("ignore-second-welcome", "A welcome for a group that is held is dropped", &["rejoin"])
        .breaks("ends-active-with-leaf", "rejoin")
        .design("rejoin-erases-messages", "Joining again deletes the messages of earlier stays", &["keep_messages"])
        .breaks("messages-of-its-stays", "rejoin")
        .design("join-before-removal", "The new welcome is seen before the removal, and replaces the keys of unread messages", &["wait_for_removal"])
        .breaks("messages-of-its-stays", "rejoin")
        .seen("messages-of-its-stays", SDK, "client-rejoin-welcome-comes-first")
        .design("drop-early-welcome", "The new welcome is seen before the removal, and is dropped", &["keep_early_welcome"])
        .breaks("ends-active-with-leaf", "rejoin")
        .design("join-in-log-order", "Of two welcomes, the one that the node stored first is taken", &["earliest_stay_first"])
        .breaks("stays-in-order", "twice")
        .seen("stays-in-order", SDK, "client-rejoin-by-reversed-welcomes")
        .design("trust-any-author", "A removed or forked member joins by anyone's welcome", &["check_author"])
        .breaks("good-state-kept", "outsider")
        .design("trust-only-old-members", "A welcome from somebody who joined since the removal is not taken", &["follow_introductions"])
        .breaks("ends-active-with-leaf", "newcomer")
        .design("drop-welcome-on-lag", "A welcome is dropped because a replica does not show its anchor yet", &["keep_unconfirmed_welcome"])
        .breaks("no-welcome-lost", "join")
        .design("overlook-removal", "A member stays active after its removal", &["stop_at_removal"])
        .breaks("active-only-with-leaf", "removal")
        .design("intents-outlive-removal", "A removed member's intents stay open", &["end_intents"])
        .breaks("every-intent-ends", "removal")
        .seen("every-intent-ends", SDK, "client-removal-ends-the-requests")
        .design("show-late-message", "A message is shown although its sender was removed before it was stored", &["check_sender_leaf"])
        .breaks("messages-of-its-stays", "removal")
        .design("show-message-of-old-stay", "Such a message is shown if its sender has been added again", &["check_sender_stay"])
        .breaks("truthful-result", "rejoin")
        .seen("messages-of-its-stays", SDK, "client-late-message-of-a-member-added-again")
        .design("single-use-key-package", "Joining deletes the keys of a package that the node still hands out", &["reuse_key_package"])
        .breaks("keys-kept", "packages")
        .design("retire-before-upload", "Old keys go although the node has not taken their successor", &["retire_after_upload"])
        .breaks("keys-kept", "packages")
        .design("erase-keys-by-timer", "Old keys go although a welcome for them is unread", &["erase_after_reading"])
        .breaks("keys-kept", "packages")
        .design("hoard-keys", "The keys of old packages are never erased", &["erase_spent_keys"])
        .breaks("spent-keys-erased", "packages")
        .design("silent-fork", "A restored member skips its own commit, and goes on as if it were active", &["detect_fork"])
        .breaks("fork-reported", "restore")
        .seen("fork-reported", SDK, "client-forked-member-says-so")
        .design("fork-never-heals", "A forked member waits for a removal that it cannot read", &["heal_fork"])
        .breaks("forked-member-returns", "restore")
        .design("heal-past-anchor", "A member that has passed a welcome's anchor without a removal takes that for a fork, and joins", &["detect_fork", "refuse_passed_anchor"])
        .breaks("good-state-kept", "insider")
        .design("fork-on-suspicion", "An envelope that claims a later epoch is taken for proof of a fork", &["prove_fork"])
        .breaks("no-false-fork", "insider")
        .design("fail-doubtful-intents", "A restored member reports a failure for what it did in the time that it has lost", &["abandon_doubtful"])
        .breaks("truthful-result", "lost-message")
        .design("lost-key-package", "A forked member leaves a key package on the node whose keys it has lost", &["upload_after_loss"])
        .breaks("forked-member-returns", "lost-keys")
        .design("reuse-lost-key", "A restored member sends with a key that its readers have spent", &["renew_after_loss"])
        .breaks("no-key-used-twice", "lost-message")
        .seen("no-key-used-twice", SDK, "client-lost-message-is-no-fork")
        .design("shipped", "All of libxmtp's choices about true welcomes together", SHIPPED)
        .breaks("messages-of-its-stays", "rejoin")
        .design("current", "XMTP's client, as its later drafts describe its handling of true welcomes", CURRENT)
        .breaks("forked-member-returns", "restore")
        .describes(XMTP_SPECS)
        .without_vector()
        .alternative("false-first-welcome", "The first welcome for a group's id is from another group", &["first_welcome_is_true"])
        .breaks("active-members-agree", "outsider")
        .alternative("dishonest-insider", "A member forges a welcome for one that it has seen removed", &["insiders_are_honest"])
        .breaks("active-members-agree", "insider")
        .alternative("slow-adder", "A welcome is delivered after the grace of its key package", &["grace_is_enough"])
        .breaks("every-listed-member-joins", "packages")
}
