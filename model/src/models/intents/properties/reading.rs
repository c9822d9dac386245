//! What members make of the log.

use super::takes_step;
use crate::define::Property;
use crate::models::intents::history::History;
use crate::models::intents::{Action, IntentId, Intents, Kind, Member, MemberId, State};

pub(super) fn agreement() -> Property<Intents> {
    let about = "Members have applied the same commits, as far as both have read";
    Property::always("agreement", about, members_agree)
        .order_free()
        .concerns(has_forked)
        .compares(&["cursor", "commits applied"])
        .requirements(&["INT-5"])
        .witness("everyone has read a commit that lost its epoch", all_have_read_a_losing_commit)
}

/// Whoever has read as far as a commit that another member applied has applied it too. Equal epochs
/// and values would not be enough: two builds of one write give both, and different keys.
fn members_agree(_: &Intents, state: &State) -> bool {
    let mut applied_by_anyone = state.members.iter().flat_map(|member| member.applied.iter());
    applied_by_anyone.all(|at| {
        state.members.iter().all(|member| member.cursor < at || member.applied.contains(at))
    })
}

/// Of two members that disagree, it is the one that has left the true history that has forked.
fn has_forked(model: &Intents, state: &State, member: MemberId) -> bool {
    !has_applied_winners(&state.members[member.index()], &model.history(state), state)
}

fn all_have_read_a_losing_commit(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    state.log.iter().any(|(at, envelope)| {
        envelope.kind == Kind::Commit
            && !history.commits.contains(at)
            && state.members.iter().all(|member| member.cursor >= at)
    })
}

pub(super) fn follows_the_log() -> Property<Intents> {
    let about =
        "A member has applied exactly the commits that won their epochs, as far as it has read";
    Property::always("follows-the-log", about, winners_are_applied)
        .order_free()
        .concerns(has_forked)
        .compares(&["valid commits", "cursor", "commits applied"])
        .requirements(&["INT-6", "INT-8"])
        .witness("everyone has applied two commits", |_, state| {
            state.members.iter().all(|member| member.applied.len() > 1)
        })
}

/// Members that all make the same mistake still agree.
fn winners_are_applied(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    state.members.iter().all(|member| has_applied_winners(member, &history, state))
}

fn has_applied_winners(member: &Member, history: &History, state: &State) -> bool {
    member.cursor <= state.log.end()
        && member.applied == history.commits.iter().filter(|&at| at <= member.cursor).collect()
}

pub(super) fn same_value() -> Property<Intents> {
    let about = "Members at one position hold the same value: that of the last write before it";
    Property::always("same-value", about, values_are_the_logs)
        .order_free()
        .concerns(|model, state, id| !has_true_value(&state.members[id.index()], model, state))
        .compares(&["cursor", "value"])
        .requirements(&["INT-5", "INT-8"])
        .witness("two members at one position have applied a write", two_have_applied_a_write)
}

fn values_are_the_logs(model: &Intents, state: &State) -> bool {
    state.members.iter().all(|member| has_true_value(member, model, state))
}

fn has_true_value(member: &Member, model: &Intents, state: &State) -> bool {
    member.value == History::up_to(model, &state.log, member.cursor).value
}

fn two_have_applied_a_write(model: &Intents, state: &State) -> bool {
    let [alice, bob, ..] = state.members.as_slice() else { return false };
    alice.cursor == bob.cursor && alice.value != model.first_value()
}

pub(super) fn messages_shown() -> Property<Intents> {
    let about =
        "A member shows each message of the others that it can read, and none that it cannot";
    Property::always("messages-shown", about, readable_messages_are_shown)
        .order_free()
        .concerns(|model, state, id| {
            !shows_what_it_can_read(&state.members[id.index()], &model.history(state), state)
        })
        .compares(&["effects", "cursor", "messages shown"])
        .requirements(&["INT-9", "INT-28"])
        .witness("a member has read a message that is too old, and shows another", one_is_too_old)
}

fn readable_messages_are_shown(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    state.members.iter().all(|member| shows_what_it_can_read(member, &history, state))
}

/// A member may show its own messages too, and need not.
fn shows_what_it_can_read(member: &Member, history: &History, state: &State) -> bool {
    let read = history.messages.iter().filter(|&at| at <= member.cursor).map(|at| state.log[at]);
    let mut due = read.clone().filter(|message| message.sender != member.id);
    due.all(|message| member.shown.contains(&message.intent))
        && member.shown.iter().all(|&shown| read.clone().any(|message| message.intent == shown))
}

fn one_is_too_old(model: &Intents, state: &State) -> bool {
    let readable = model.history(state).messages;
    state.log.iter().any(|(at, envelope)| {
        envelope.kind == Kind::Message
            && !readable.contains(at)
            && state.members.iter().any(|member| member.cursor >= at && !member.shown.is_empty())
    })
}

pub(super) fn message_order() -> Property<Intents> {
    let about = "A member's messages are shown in the order of their calls";
    Property::always("message-order", about, messages_keep_their_order)
        .order_free()
        .concerns(sends_or_shows_out_of_order)
        .compares(&["messages shown"])
        .requirements(&["INT-33"])
        .witness(
            "two messages of a member are shown, and the first was built twice",
            one_was_held_up,
        )
}

/// Each member's calls are numbered in the order in which they are made.
fn messages_keep_their_order(_: &Intents, state: &State) -> bool {
    state.members.iter().all(|reader| {
        state.members.iter().all(|sender| shown_of(reader, sender.id, state).is_sorted())
    })
}

fn sends_or_shows_out_of_order(_: &Intents, state: &State, id: MemberId) -> bool {
    let member = &state.members[id.index()];
    state.members.iter().any(|other| {
        !shown_of(member, other.id, state).is_sorted() || !shown_of(other, id, state).is_sorted()
    })
}

fn one_was_held_up(_: &Intents, state: &State) -> bool {
    state.members.iter().any(|sender| {
        sender.intents.first().is_some_and(|first| first.builds > 1)
            && state.members.iter().any(|reader| shown_of(reader, sender.id, state).count() > 1)
    })
}

fn shown_of(reader: &Member, sender: MemberId, state: &State) -> impl Iterator<Item = IntentId> {
    reader.shown.iter().copied().filter(move |&shown| {
        state.log.envelopes().any(|envelope| envelope.intent == shown && envelope.sender == sender)
    })
}

pub(super) fn cursor_advances() -> Property<Intents> {
    let about = "Reading moves a member's cursor over one envelope, whatever that is, and nothing else moves it";
    Property::every_step("cursor-advances", about, only_reading_moves_cursors)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["log", "cursor"])
        .requirements(&["INT-12", "INT-13"])
        .witness(
            "a member has yet to read a malformed envelope, and one behind it",
            garbage_is_ahead,
        )
}

fn only_reading_moves_cursors(_: &Intents, before: &State, action: Action, after: &State) -> bool {
    before.members.iter().zip(&after.members).all(|(earlier, member)| {
        let read = u8::from(action == Action::Receive(member.id));
        member.cursor.0 == earlier.cursor.0 + read
    })
}

fn garbage_is_ahead(_: &Intents, state: &State) -> bool {
    state.log.iter().any(|(at, envelope)| {
        envelope.kind == Kind::Garbage
            && at < state.log.end()
            && state.members.iter().any(|member| member.cursor < at)
    })
}
