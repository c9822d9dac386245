//! How states and events are shown.

use std::iter::repeat_n;

use super::history::{Effect, History};
use super::{Action, Change, Envelope, Event, Intent, IntentId, Intents, Kind, Member, MemberId};
use super::{Position, State, Value};
use crate::define::{Place, View};

pub(super) const PARTIES: &[&str] = &["Alice", NODE, "Bob", "Carol", "Dave", PEER];
const NODE: &str = "Node";
const PEER: &str = "Peer";
const HISTORY: &str = "True history";

pub(super) fn view(model: &Intents, state: &State, view: &mut View) {
    view.table(NODE, "log", state.log.iter(), |&(at, &envelope)| entry_text(at, envelope))
        .text("at", |(at, _)| *at)
        .text("sender", |(_, envelope)| envelope.sender)
        .text("kind", |(_, envelope)| envelope.kind)
        .text("intent", |(_, envelope)| envelope.intent)
        .number("build", |(_, envelope)| envelope.build)
        .number("epoch", |(_, envelope)| envelope.epoch);
    view_history(state, &model.history(state), view);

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
        view_attempts(member, view);
    }
}

fn view_attempts(member: &Member, view: &mut View) {
    let request = member.request().unwrap_or_default();
    let sent = request.iter().map(|it| format!("a {} of epoch {}", it.kind, it.epoch));
    view.list(member.id, "request", sent);
    let due = member.intents.iter().filter(|intent| intent.is_due());
    view.list(member.id, "unacknowledged", due.map(Intent::id));
    let failures = member.intents.iter().flat_map(|it| repeat_n(it.id(), it.failures.into()));
    view.list(member.id, "failures", failures);
}

/// An intent that took effect, with what its caller asked for and is told.
struct Landed {
    intent: IntentId,
    effect: Effect,
    caller: MemberId,
    change: Change,
    /// The peer has none.
    record: Option<Intent>,
}

fn view_history(state: &State, history: &History, view: &mut View) {
    view.list(HISTORY, "valid commits", history.commits.iter());
    view.text(HISTORY, "value", history.value);

    let mut effects = Vec::new();
    for intent in IntentId::all().filter(|&intent| history.took_effect(intent)) {
        let Some(sent) = state.log.envelopes().find(|it| it.intent == intent) else { continue };
        let mut records = state.members.iter().flat_map(|member| member.intents);
        effects.push(Landed {
            intent,
            effect: history.effect(intent),
            caller: sent.sender,
            change: sent.change,
            record: records.find(|record| record.id() == intent),
        });
    }
    view.table(HISTORY, "effects", effects, effect_text)
        .text("intent", |it| it.intent)
        .text("caller", |it| it.caller)
        .text("status", |it| or_empty(it.record.map(|record| record.status)))
        .number("times", |it| it.effect.times)
        .flag("guarded", |it| it.expected().is_some())
        .text("expected", |it| or_empty(it.expected()))
        .text("replaced", |it| or_empty(it.effect.replaced))
        .text("wrote", |it| or_empty(it.written()));
}

impl Landed {
    fn expected(&self) -> Option<Value> {
        self.record?.operation.replaces
    }

    fn written(&self) -> Option<Value> {
        if let Change::Write(value) = self.change { Some(value) } else { None }
    }
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

fn entry_text(at: Position, envelope: Envelope) -> String {
    let Envelope { sender, kind, epoch, .. } = envelope;
    match kind {
        Kind::Garbage => format!("{at} garbage"),
        _ => format!("{at} {sender}'s {kind} of epoch {epoch}"),
    }
}

fn effect_text(landed @ Landed { intent, effect, .. }: &Landed) -> String {
    match (effect.times, effect.replaced, landed.expected()) {
        (1, Some(value), Some(expected)) if value != expected => {
            format!("{intent} replaced {value} where its caller expected {expected}")
        }
        (1, Some(value), _) => format!("{intent} replaced {value}"),
        (1, None, _) => format!("{intent} took effect"),
        (times, ..) => format!("{intent} took effect {times} times"),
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
        Skip(id, _) | Settle(id) => id,
        Store(id) | StoreLate(id) => return Place::between(id, NODE),
        Peer => return Place::between(PEER, NODE),
    };
    match event {
        Event::RequestLost { .. } | Event::BatchSplit { .. } => Place::lost(member, NODE),
        Event::ReplyLost { .. } | Event::Missed { .. } => Place::lost(NODE, member),
        Event::Acknowledged { .. }
        | Event::Refused { .. }
        | Event::QueryFinds { .. }
        | Event::QueryMisses { .. }
        | Event::Reads { .. }
        | Event::Stalls { .. }
        | Event::Streamed { .. }
        | Event::StreamedMessage { .. } => Place::between(NODE, member),
        _ => Place::at(member),
    }
}
