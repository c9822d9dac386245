//! How states and events are shown.

use super::history::{Effect, History};
use super::{Action, Envelope, Event, IntentId, Intents, Kind, Member, Position, State};
use crate::define::{Place, View};

pub(super) const PARTIES: &[&str] = &["Alice", NODE, "Bob", "Carol", "Dave", PEER];
const NODE: &str = "Node";
const PEER: &str = "Peer";
const HISTORY: &str = "True history";

pub(super) fn view(model: &Intents, state: &State, view: &mut View) {
    view.list(NODE, "log", state.log.iter().map(|(at, envelope)| entry_text(at, envelope)));
    view_history(&model.history(state), view);

    for member in &state.members {
        let id = member.id;
        view.number(id, "cursor", member.cursor.0);
        view.number(id, "epoch", member.epoch());
        view.list(id, "commits applied", member.applied.iter());
        view.text(id, "value", member.value);
        view.list(id, "proposals held", member.proposals.iter());
        view.list(id, "messages shown", member.shown);
        for call in model.calls_of(id) {
            view.text(id, call, status_text(state, member, call));
        }
    }
}

fn view_history(history: &History, view: &mut View) {
    view.list(HISTORY, "valid commits", history.commits.iter());
    view.text(HISTORY, "value", history.value);
    let effects = IntentId::all().filter_map(|intent| effect_text(intent, history.effect(intent)));
    view.list(HISTORY, "effects", effects);
}

fn entry_text(at: Position, envelope: Envelope) -> String {
    let Envelope { sender, kind, epoch, .. } = envelope;
    match kind {
        Kind::Garbage => format!("{at} garbage"),
        _ => format!("{at} {sender}'s {kind} of epoch {epoch}"),
    }
}

fn effect_text(intent: IntentId, effect: Effect) -> Option<String> {
    match (effect.times, effect.replaced) {
        (0, _) => None,
        (1, Some(value)) => Some(format!("{intent} replaced {value}")),
        (1, None) => Some(format!("{intent} took effect")),
        (times, _) => Some(format!("{intent} took effect {times} times")),
    }
}

fn status_text(state: &State, member: &Member, call: IntentId) -> String {
    match member.intents.iter().find(|intent| intent.id() == call) {
        Some(intent) => intent.status.to_string(),
        None if state.called.contains(call) => "no intent".into(),
        None => "not called".into(),
    }
}

pub(super) fn place(model: &Intents, action: Action, event: &Event) -> Place {
    use Action::*;
    let member = match action {
        Call(intent, _) => model.caller(intent),
        Publish(id, _) | Reply(id, _) | Receive(id) | Stream(id) | FollowUp(id) | Crash(id) => id,
        Store(id) => return Place::between(id, NODE),
        Peer => return Place::between(PEER, NODE),
    };
    match event {
        Event::RequestLost { .. } | Event::BatchSplit { .. } => Place::lost(member, NODE),
        Event::ReplyLost { .. } => Place::lost(NODE, member),
        Event::Acknowledged { .. }
        | Event::Refused { .. }
        | Event::Reads { .. }
        | Event::Stalls { .. }
        | Event::Streamed { .. }
        | Event::StreamedMessage { .. } => Place::between(NODE, member),
        _ => Place::at(member),
    }
}
