//! How states and events are shown.

use super::history::History;
use super::{Action, Event, IntentId, Member, Membership, Node, Origin, Position, Request};
use super::{State, Welcome, WelcomeId};
use crate::define::{Place, View};
use crate::models::intents::Event as QueueEvent;

pub(super) const PARTIES: &[&str] = &["Alice", "Bob", NODE, "Carol", "Dave", INTRUDER];
const NODE: &str = "Node";
const INTRUDER: &str = "Intruder";
const HISTORY: &str = "True history";

pub(super) fn view(model: &Membership, state: &State, view: &mut View) {
    let node = &state.node;
    view.table(NODE, "log", node.log.iter(), |&(at, _)| entry_text(model, node, at))
        .text("at", |(at, _)| *at)
        .text("sender", |(_, envelope)| envelope.sender)
        .text("kind", |(_, envelope)| envelope.kind)
        .number("epoch", |(_, envelope)| envelope.epoch);
    view.table(NODE, "welcomes", node.welcomes(), |&(id, welcome)| welcome_text(id, welcome))
        .text("id", |(id, _)| *id)
        .text("author", |(_, welcome)| welcome.author)
        .text("to", |(_, welcome)| welcome.to)
        .text("anchor", |(_, welcome)| welcome.anchor);
    for member in model.everyone() {
        view.text(NODE, format!("{member}'s key package"), node.packages[member.index()]);
    }

    let history = History::of(model, state);
    view.list(HISTORY, "valid commits", history.commits.iter());
    view.list(HISTORY, "messages", history.messages.iter().map(|at| node.log[at].intent));
    view.list(HISTORY, "members", history.members.iter());
    view.list(HISTORY, "lost commits", history.stays.iter().filter_map(|stay| stay.fork));

    for member in &state.members {
        view_member(model, state, member, view);
    }
}

fn view_member(model: &Membership, state: &State, member: &Member, view: &mut View) {
    let id = member.id();
    view.text(id, "standing", member.standing);
    view.number(id, "cursor", member.queue.cursor.0);
    view.number(id, "epoch", member.queue.epoch());
    view.list(id, "commits applied", member.queue.applied.iter());
    view.list(id, "messages shown", member.queue.shown);
    view.number(id, "welcome cursor", member.welcome_cursor.0);
    view.list(id, "welcomes kept", member.kept.iter());
    view.list(id, "welcomes owed to", member.owed.iter().map(|owed| owed.to));
    view.list(id, "keys", member.keys.held.iter());
    for intent in (0..model.bounds.calls.len() as u8).map(IntentId) {
        if model.call(intent).caller == id {
            view.text(id, intent, status_text(state, member, intent));
        }
    }
}

fn entry_text(model: &Membership, node: &Node, at: Position) -> String {
    let what = match model.request_at(node, at) {
        None => return format!("{at} junk"),
        Some(Request::Message) => "message".into(),
        Some(Request::Rotate) => "key update".into(),
        Some(Request::Add(member)) => format!("Add of {member}"),
        Some(Request::Remove(member)) => format!("Remove of {member}"),
    };
    format!("{at} {}'s {what} of epoch {}", node.log[at].sender, node.log[at].epoch)
}

fn welcome_text(id: WelcomeId, welcome: &Welcome) -> String {
    let Welcome { to, author, anchor, .. } = welcome;
    match welcome.origin {
        Origin::Add => format!("{id} from {author} to {to} for {anchor}"),
        Origin::Forged => format!("{id} forged for {to}"),
        Origin::Garbage => format!("{id} garbage"),
    }
}

fn status_text(state: &State, member: &Member, intent: IntentId) -> String {
    if let Some(ending) = member.endings[intent.index()] {
        return ending.to_string();
    }
    match member.queue.intents.iter().find(|queued| queued.id() == intent) {
        Some(queued) => queued.status.to_string(),
        None if intent.0 < state.calls => "no record".into(),
        None => "not called".into(),
    }
}

pub(super) fn place(model: &Membership, action: Action, event: &Event) -> Place {
    let member = match action {
        Action::Call(intent) => model.call(intent).caller,
        Action::Publish(id, _)
        | Action::Receive(id)
        | Action::SendWelcome(id, ..)
        | Action::ReadWelcomes(id, _)
        | Action::Join(id, _)
        | Action::NewPackage(id)
        | Action::Upload(id, _)
        | Action::GracePasses(id)
        | Action::Crash(id)
        | Action::Backup(id)
        | Action::Restore(id) => id,
        Action::Intrude => return Place::between(INTRUDER, NODE),
    };
    match event {
        Event::RequestLost { .. } => Place::lost(member, NODE),
        Event::ReplyLost { .. } => Place::lost(NODE, member),
        Event::Queue { event: QueueEvent::Stored { .. } | QueueEvent::StoredBefore { .. } }
        | Event::WelcomeStored { .. }
        | Event::Uploads { .. } => Place::between(member, NODE),
        Event::Queue { event: QueueEvent::Reads { .. } }
        | Event::Reads { .. }
        | Event::ReadsWelcomes { .. }
        | Event::AnchorMissing { .. } => Place::between(NODE, member),
        _ => Place::at(member),
    }
}
