//! The mistakes that a design can make. None of this is the protocol.
//!
//! Each row of the table names a safeguard, which `--set` can turn off, and then the mistake that a
//! member makes without it. A transition asks for the mistake by name, in a branch of its own. If
//! that branch needs more than a line or two, its body is one of the functions below.
//!
//! The last rows are no mistakes of a member. Two are other protocols, and the rest are the assumptions
//! of spec/intents.md.

use super::{Attempt, Envelope, Event, Gap, Intent, Intents, Kind, Log, Member, Position, Status};
use crate::define::Story;
use crate::switches;

switches! {
    /// Save an intent when it is queued, so that it outlives a crash (INT-2)
    save_queue => loses_queue_in_crash,
    /// Keep an attempt after an unknown reply, and send it again (INT-21)
    keep_attempt => forgets_attempt,
    /// Save an attempt's bytes, so that they outlive a crash (INT-21)
    save_bytes => loses_bytes_in_crash,
    /// Believe a refusal only of the first send of one envelope (INT-22)
    doubt_refusals => trusts_every_refusal,
    /// Take no query as proof that an attempt will never be stored (INT-22)
    doubt_queries => settles_by_query,
    /// Build nothing while a commit is Published (INT-23)
    one_commit_in_flight => builds_behind_commit,
    /// Build no message while one of an earlier epoch is Published (INT-33)
    keep_message_order => lets_messages_overtake,
    /// Never build an intent that is Published (INT-18)
    single_publisher => publishes_twice,
    /// Move the cursor over a malformed envelope (INT-12)
    skip_garbage => stalls_at_garbage,
    /// Apply an own commit only if its epoch is still current (INT-6)
    check_echo_epoch => ignores_echo_epoch,
    /// Hold own proposals like a peer's (INT-24)
    keep_own_proposals => drops_own_proposals,
    /// Count a write that a peer swept as Committed (INT-25)
    credit_swept_write => overlooks_swept_write,
    /// Reference no proposal in an unguarded commit (INT-26)
    leave_peer_proposals => sweeps_peer_proposals,
    /// Send a message again if its echo is too old to read (INT-9)
    check_message_window => trusts_stale_echo,
    /// Accept an echo that is exactly as old as the window (INT-27)
    exact_message_window => resends_at_window_edge,
    /// Show a message once, however many attempts are readable (INT-10)
    dedupe_messages => shows_every_attempt,
    /// Show nothing when a stream brings another attempt of a message that was shown (INT-10)
    dedupe_stream => shows_every_streamed_attempt,
    /// Leave the cursor alone for a streamed envelope (INT-13)
    stream_keeps_cursor => moves_cursor_on_stream,
    /// Show no message ahead of its turn (INT-28)
    stream_only_wakes_sync => shows_streamed_message,
    /// Guard a write with the value that its caller expects (GRD-1)
    guard_writes => drops_every_guard,
    /// Check the guard on every build (GRD-3)
    guard_on_publish => checks_guard_only_on_call,
    /// Let a caller expect that the field is absent (GRD-12)
    expect_absent => drops_guard_on_absent_field,
    /// Show a caller that the field is absent, and not that it is empty (GRD-12)
    show_absent => guards_on_empty_string,
    /// Build no guarded write while the field is unreadable (GRD-13)
    unreadable_fails => passes_unreadable_field,
    /// Do not take an unreadable field for a mismatch (GRD-13)
    unreadable_is_no_mismatch => takes_unreadable_for_mismatch,
    /// Carry a guarded write in its commit only, and reference nothing there (GRD-14)
    guarded_write_alone => mixes_guarded_write_with_proposals,
    /// End a write at its first mismatch, without counting a failure (GRD-6)
    mismatch_is_final => counts_mismatch_as_failure,
    /// Leave a Superseded intent as it is (GRD-5)
    keep_superseded => overwrites_superseded,
    /// Publish what is queued behind a Superseded intent (GRD-7)
    skip_superseded => stops_at_superseded,

    /// After a send error, resend the same bytes; off, build anew and still recognise the old echo (INT-21)
    resend_same_bytes => rebuilds_after_error,
    /// Let the node store a part of a request; off, it stores all or nothing, as XMTP's backend does
    split_requests => stores_requests_whole,
    /// Assume that a member's reads leave no envelope out
    gapless_reads => misses_envelopes,
    /// Assume that a step's effects are saved together with its cursor
    atomic_steps => saves_cursor_first,
    /// Assume that the node stores a request's envelopes in order
    stores_in_order => stores_last_first,
    /// Assume that the node does not refuse a request that it has stored whole
    refusal_is_true => refuses_after_storing,
    /// Assume that the node drops a resent envelope that it has already; off, it stores a copy
    drops_resent_copy => stores_copies,
    /// Assume that the node stores a resent envelope that it lacks; off, it says ok and drops it
    stores_resend => drops_resends,
    /// Assume that faults stop; off, a resend may fail for ever
    faults_stop => refuses_for_ever,
}

/// Erases an attempt that the node may have stored. If it did, the others act on an envelope that
/// its author no longer recognises.
pub(super) fn forget_attempt(intent: &mut Intent, model: &Intents, story: &mut Story<Event>) {
    story.tell(Event::AttemptErased {});
    intent.count_failure(model, story);
}

/// Restarts with enough to recognise an echo, but with nothing to resend. If the node never stored
/// the attempt, its intent stays Published for ever.
pub(super) fn lose_unacknowledged_bytes(member: &mut Member, story: &mut Story<Event>) {
    for intent in &mut member.intents {
        if let Some(attempt) = &mut intent.attempt
            && attempt.due
        {
            attempt.due = false;
            story.tell(Event::BytesLost { intent: intent.id() });
        }
    }
}

/// Restarts without the intents that were never built. Their callers were told that they are queued.
pub(super) fn lose_unbuilt_intents(member: &mut Member, story: &mut Story<Event>) {
    for intent in member.intents.iter().filter(|intent| intent.builds == 0) {
        story.tell(Event::IntentLost { intent: intent.id() });
    }
    member.intents.retain(|intent| intent.builds > 0);
}

/// Whether a second publisher could have read this intent while it was still ToPublish. Only the
/// first build is raced, which keeps the search finite.
pub(super) fn is_open_to_second_publisher(intent: &Intent) -> bool {
    intent.status == Status::Published && intent.builds == 1
}

/// Makes a commit reference every proposal of the others that its author holds.
pub(super) fn sweep(attempt: &mut Attempt, author: &Member, log: &Log) {
    attempt.references = log.of_others(author.proposals, author.id);
}

/// Sends a Superseded intent down the path for "nothing to do", so that its caller is told that
/// the write was applied.
pub(super) fn overwrite_superseded(intent: &mut Intent, story: &mut Story<Event>) {
    intent.move_to(Status::Processed);
    story.tell(Event::NothingToDo { intent: intent.id() });
}

/// Shows a readable message without asking whether another attempt of it was shown.
pub(super) fn show_even_if_repeated(
    member: &mut Member,
    model: &Intents,
    message: Envelope,
    story: &mut Story<Event>,
) {
    if model.can_read(message, member.epoch()) {
        member.show(message, story);
    } else {
        story.tell(Event::NoKeys {});
    }
}

/// Shows a streamed message ahead of its turn. At its place in the log it may be too old, and its
/// sender may then report it as failed.
pub(super) fn show_ahead_of_turn(
    member: &mut Member,
    model: &Intents,
    at: Position,
    message: Envelope,
    story: &mut Story<Event>,
) {
    let switches = model.switches.of(member.id);
    let knows_repeats_by_position =
        switches.shows_every_attempt() || switches.shows_every_streamed_attempt();
    if knows_repeats_by_position && member.streamed != at {
        member.streamed = at;
        show_even_if_repeated(member, model, message, story);
    } else {
        member.show_once(model, message, story);
    }
}

/// Treats a streamed message as the next in the log. The commits that the cursor jumps over are
/// never applied.
pub(super) fn jump_to_streamed_message(
    member: &mut Member,
    model: &Intents,
    at: Position,
    message: Envelope,
    story: &mut Story<Event>,
) {
    show_ahead_of_turn(member, model, at, message, story);
    member.cursor = at;
    story.tell(Event::CursorJumps { at });
}

/// The intent that an earlier attempt of the member was built for, if that attempt still takes effect.
/// One that does not is of no interest, since a later attempt has taken its place.
pub(super) fn slot_of_former_attempt(
    member: &Member,
    model: &Intents,
    envelope: Envelope,
) -> Option<usize> {
    let takes_effect = match envelope.kind {
        Kind::Message => model.can_read(envelope, member.epoch()),
        _ => envelope.epoch == member.epoch(),
    };
    member.intents.iter().position(|intent| {
        takes_effect
            && intent.id() == envelope.intent
            && !matches!(intent.status, Status::Committed | Status::Processed)
    })
}

/// Moves the cursor over the next envelope, which has no effect on the member.
pub(super) fn skip_envelope(member: &mut Member, cause: Gap, story: &mut Story<Event>) {
    member.cursor = member.cursor.next();
    let at = member.cursor;
    story.tell(match cause {
        Gap::Read => Event::Missed { member: member.id, at },
        Gap::Crash => Event::TornStep { member: member.id, at },
    });
}
