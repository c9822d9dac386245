//! Two ways in which a large search meets fewer states. A trace is always made of real states and steps.
//!
//! **Members work off the log in turn.** What a member does by itself commutes with all that the others do.
//! So while one has something of its own to do, only its steps are taken.
//!
//! **Spent envelopes are forgotten.** A commit that lost its epoch stays in the log, and every place where it
//! might have lost gives other states for the rest of the run. But once everyone has read an envelope, it
//! matters only if something still points to it. The others are dropped, and positions and builds are numbered
//! again. A state and its stand-in enable the same actions, which lead to states with the same stand-ins.

use super::history::History;
use super::{Action, Call, Envelope, Intents, Kind, Member, MemberId, PeerMove, Position};
use super::{IntentId, Rejection, State, Status};
use crate::define::Set;

pub(super) fn prioritize(model: &Intents, state: &State, actions: &mut Vec<Action>) {
    // With these bounds, the end of a request also changes what the node may store.
    if model.bounds.late {
        return;
    }
    if let Some(member) = state.members.iter().find(|member| needs_nobody(model, state, member)) {
        actions.retain(|&action| model.member_of(action) == Some(member.id));
    }
}

/// Whether `member` has a step that leads on, and nothing that the others do can give it a new one. Their
/// faults can only take one away.
fn needs_nobody(model: &Intents, state: &State, member: &Member) -> bool {
    let switches = model.switches.of(member.id);
    if let Some(request) = member.request() {
        return usize::from(state.handled[member.id.index()]) == request.len();
    }
    let acts_on_streams = switches.shows_streamed_message() || switches.moves_cursor_on_stream();
    member.cursor < state.log.end()
        && !switches.stalls_at_garbage()
        && !(acts_on_streams && may_be_streamed_more(model, state, member.id))
}

/// Whether a message of another may yet be stored, which a stream could then bring early.
fn may_be_streamed_more(model: &Intents, state: &State, reader: MemberId) -> bool {
    let calls = (0..model.bounds.intents).map(IntentId);
    let mut of_others = calls.filter(|&call| model.caller(call) != reader);
    let mut peer_moves = model.bounds.peer.iter().skip(state.peer_moves.into());
    of_others.any(|call| model.call(call) == Call::Message && may_be_sent(model, state, call))
        || peer_moves.any(|next| matches!(next, PeerMove::Message | PeerMove::Repeat))
}

fn may_be_sent(model: &Intents, state: &State, call: IntentId) -> bool {
    let intents = &state.members[model.caller(call).index()].intents;
    !state.called.contains(call)
        || intents
            .iter()
            .any(|it| it.id() == call && matches!(it.status, Status::ToPublish | Status::Published))
}

pub(super) fn canonicalize(model: &Intents, state: &mut State) {
    let end = state.log.end();
    for member in &mut state.members {
        // A stream brings only the newest envelope, and only while an unread one lies before it.
        if member.streamed != end || member.cursor.next() >= end {
            member.streamed = Position::default();
        }
        // To show a message twice in a row is as wrong as to show it any number of times.
        if member.shown.len() > 2 {
            let runs = member.shown.chunk_by(PartialEq::eq);
            member.shown = runs.flat_map(|run| run.iter().copied().take(2)).collect();
        }
    }
    let spent = spent_envelopes(model, state);
    if !spent.is_empty() {
        drop_envelopes(state, spent);
    }
    number_builds(state);
}

/// Those that everyone has read, and that no step or claim will look at again.
fn spent_envelopes(model: &Intents, state: &State) -> Set<Position> {
    // With these bounds, even a rejected commit or a stale proposal has a later effect.
    if model.bounds.rejection != Rejection::Whole
        || model.bounds.peer.contains(&PeerMove::SweepStale)
    {
        return Set::default();
    }
    let read_by_all = state.members.iter().map(|member| member.cursor).min().unwrap_or_default();
    let mut needed = Set::default();
    for member in &state.members {
        needed = needed.union(member.applied).union(member.proposals);
    }
    let mut spent: Set<_> = (1..=read_by_all.0).map(Position).collect();
    spent = spent.without(needed);
    if spent.is_empty() {
        return spent;
    }

    let history = model.history(state);
    spent = spent.without(history.commits.union(history.proposals));
    let is_needed = |at: Position| {
        speaks_for_its_message(at, &history, state) || may_be_looked_up(state.log[at], state)
    };
    spent = spent.iter().filter(|&at| !is_needed(at)).collect();

    let attempts =
        state.members.iter().flat_map(|member| &member.intents).flat_map(|it| it.attempt);
    for references in attempts.map(|attempt| attempt.references) {
        spent = spent.without(references);
    }
    let kept = state.log.iter().filter(|&(at, _)| !spent.contains(at)).map(|(_, kept)| kept);
    let referenced = kept.chain(&state.strays).map(|envelope| envelope.references);
    spent.without(referenced.fold(Set::default(), Set::union))
}

/// Whether anything searches the log for this envelope.
fn may_be_looked_up(envelope: Envelope, state: &State) -> bool {
    // The peer goes by its last message, and a sweep of its proposal breaks a claim for good.
    if envelope.sender == MemberId::PEER
        || envelope.references.iter().any(|at| state.log[at].sender == MemberId::PEER)
    {
        return true;
    }
    // The node drops bytes that it has, and a copy is told from its original.
    let intents = &state.members[envelope.sender.index()].intents;
    let may_come_again = state.strays.contains(&envelope)
        || intents.iter().any(|it| it.envelopes(envelope.sender).contains(&envelope));
    let has_copy = state.log.envelopes().filter(|&&other| other == envelope).count() > 1;
    may_come_again || has_copy
}

/// One attempt of a message is enough: that at which it took effect. If a member has shown one that took
/// none, the last is kept, since only the log says who has sent it.
fn speaks_for_its_message(at: Position, history: &History, state: &State) -> bool {
    let Envelope { kind, intent, .. } = state.log[at];
    if kind != Kind::Message {
        return false;
    }
    match history.effect(intent).first {
        Some(first) => at == first,
        None => {
            state.members.iter().any(|member| member.shown.contains(&intent))
                && state.log.envelopes().skip(at.index()).all(|later| later.intent != intent)
        }
    }
}

fn drop_envelopes(state: &mut State, spent: Set<Position>) {
    let moved =
        |at: Position| Position(at.0 - spent.iter().filter(|&gone| gone <= at).count() as u8);
    let all_moved = |positions: Set<Position>| positions.iter().map(moved).collect();

    state.log.remove(spent);
    for envelope in state.log.envelopes_mut().chain(&mut state.strays) {
        envelope.references = all_moved(envelope.references);
    }
    for member in &mut state.members {
        member.cursor = moved(member.cursor);
        member.streamed = moved(member.streamed);
        member.applied = all_moved(member.applied);
        member.proposals = all_moved(member.proposals);
        for attempt in member.intents.iter_mut().flat_map(|intent| &mut intent.attempt) {
            attempt.references = all_moved(attempt.references);
        }
    }
}

/// A build's number only tells its bytes from those of the other builds that are still about. The first
/// keeps its number, since some designs treat an intent apart until it has been built twice.
fn number_builds(state: &mut State) {
    let State { log, members, strays, .. } = state;
    for intent in members.iter_mut().flat_map(|member| &mut member.intents) {
        if intent.builds <= 2 {
            continue;
        }
        let id = intent.id();
        let about = log.envelopes().chain(&*strays).filter(|envelope| envelope.intent == id);
        let mut builds: Set<u8> = about.map(|envelope| envelope.build).chain([1]).collect();
        // Without an attempt, it only has to be clear that the next build is a new one.
        if intent.attempt.is_some() {
            builds.insert(intent.builds);
        }
        for envelope in log.envelopes_mut().chain(&mut *strays).filter(|it| it.intent == id) {
            envelope.build = builds.iter().filter(|&build| build <= envelope.build).count() as u8;
        }
        intent.builds = builds.len().max(2);
    }
}
