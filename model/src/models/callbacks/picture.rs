//! How states and events are shown.

use super::{Action, Callbacks, Event, Replica, Stage, State};
use crate::define::{MemberId, Place, View};

pub(super) const PARTIES: &[&str] = &["Alice's host", "Alice", NODE, "Bob", "Bob's host"];
const NODE: &str = "Node";

pub(super) fn view(model: &Callbacks, state: &State, view: &mut View) {
    for (group, field) in (1..=model.bounds.groups).zip(state.fields) {
        view.text(NODE, format_args!("group {group}"), field);
    }
    for replica in &state.replicas {
        view_replica(replica, view);
    }
}

fn view_replica(replica: &Replica, view: &mut View) {
    let id = replica.id;
    if replica.joined {
        view.text(id, "field", replica.value);
    } else {
        view.text(id, "field", "not joined");
    }
    view.list(id, "unread", replica.inbox);
    let locks = [replica.sync.map(|_| "a sync"), replica.stream.map(|_| "a stream")];
    view.list(id, "locked by", locks.into_iter().flatten());
    let callback = match replica.stage() {
        None => "idle",
        Some(Stage::Starting) => "starting",
        Some(Stage::Slow) => "slow",
        Some(Stage::Writing) => "writing",
        Some(Stage::Returning) => "returning",
    };
    match replica.callbacks.len() {
        0 | 1 => view.text(id, "callback", callback),
        count => view.text(id, "callback", format_args!("{callback}, and {count} run at once")),
    }
    match replica.observer.latest {
        Some(value) => view.text(id, "last report", value),
        None => view.text(id, "last report", "cut short"),
    }
    view.list(id, "unreported", replica.observer.owed().map(|change| change.report.new));
}

pub(super) fn place(action: Action, event: &Event) -> Place {
    let Some(member) = action.member() else { return Place::at(NODE) };
    let host = format!("{member}'s host");
    match event {
        Event::Joins { .. } | Event::Processes { .. } => Place::between(NODE, member),
        Event::Writes { .. } => Place::between(member, NODE),
        Event::Reports { .. } | Event::CatchesUp { .. } => Place::between(member, host),
        Event::WritesBack { .. } | Event::WritesLate { .. } | Event::Returns { .. } => {
            Place::between(host, member)
        }
        Event::Stalls { .. } | Event::Resumes { .. } => Place::at(host),
        _ => Place::at(member),
    }
}

impl Action {
    /// The member that takes it, or whose host does. The peer is none.
    pub(super) fn member(self) -> Option<MemberId> {
        use Action::*;
        match self {
            PeerWrites(_) | PeerRepeats(_) | PeerClears(_) => None,
            Crash(member) => Some(member),
            Join(id)
            | Sync(id)
            | Process(id, _)
            | Write(id)
            | EndSync(id)
            | Stream(id)
            | EndStream(id)
            | Run(id)
            | Stall(id)
            | Resume(id)
            | Expire(id)
            | RunLate(id) => Some(id.member),
        }
    }
}
