//! How states and events are shown.

use super::{Action, Envelope, Event, IntentId, Intents, Kind, Member, MemberId, State};
use crate::define::{Place, View};

pub(super) const PARTIES: &[&str] = &["Alice", NODE, "Bob", "Carol", "Dave", PEER];
const NODE: &str = "Node";
const PEER: &str = "Peer";

pub(super) fn view(model: &Intents, state: &State, view: &mut View) {
    let entry = |(at, Envelope { sender, kind, epoch, .. })| match kind {
        Kind::Garbage => format!("{at} garbage"),
        _ => format!("{at} {sender}'s {kind} of epoch {epoch}"),
    };
    view.list(NODE, "log", state.log.iter().map(entry));
    model.history(state).view(view);

    for member @ Member { id, .. } in &state.members {
        view.number(id, "cursor", member.cursor.0);
        view.number(id, "epoch", member.epoch());
        view.list(id, "commits applied", member.applied.iter());
        view.text(id, "value", member.value);
        view.list(id, "proposals held", member.proposals.iter());
        view.list(id, "messages shown", member.shown);
        for intent in (0..model.bounds.intents).map(IntentId).filter(|&i| model.caller(i) == *id) {
            let status = match member.intents.iter().find(|row| row.wish.intent == intent) {
                Some(row) => row.status.to_string(),
                None if state.called.contains(intent) => "refused".into(),
                None => "not called".into(),
            };
            view.text(id, intent, status);
        }
    }
}

pub(super) fn place(model: &Intents, action: Action, event: &Event) -> Place {
    use Action::*;
    let member: MemberId = match action {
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
        | Event::Streamed { .. }
        | Event::StreamedMessage { .. } => Place::between(NODE, member),
        _ => Place::at(member),
    }
}
