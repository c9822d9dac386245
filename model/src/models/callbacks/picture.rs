//! How states and events are shown.

use super::{Action, Callbacks, Event, Replica, Stage, State};
use crate::define::{Place, View};

pub(super) const PARTIES: &[&str] = &["Alice's host", "Alice", NODE, "Bob", "Bob's host"];
const NODE: &str = "Node";

pub(super) fn view(model: &Callbacks, state: &State, view: &mut View) {
    for (group, field) in (1..=model.bounds.groups).zip(state.fields) {
        view.text(NODE, format_args!("group {group}"), field);
    }
    for replica @ Replica { seat, observer, .. } in &state.replicas {
        view.text(
            seat,
            "field",
            if replica.joined { replica.value.to_string() } else { "not joined".into() },
        );
        view.list(seat, "unread", replica.inbox);
        let locks = [replica.sync.map(|_| "a sync"), replica.stream.map(|_| "a stream")];
        view.list(seat, "locked by", locks.into_iter().flatten());
        let callback = match replica.callback {
            None => "idle",
            Some(Stage::Starting) => "starting",
            Some(Stage::Slow) => "slow",
            Some(Stage::Writing) => "writing",
            Some(Stage::Returning) => "returning",
        };
        view.text(seat, "callback", callback);
        view.text(
            seat,
            "last report",
            observer.latest.map_or("cut short".into(), |value| value.to_string()),
        );
        view.list(seat, "unreported", observer.owed.iter().map(|report| report.new));
    }
}

pub(super) fn place(action: Action, event: &Event) -> Place {
    use Action::*;
    let member = match action {
        PeerWrites(_) => return Place::at(NODE),
        Crash(member) => member,
        Join(seat)
        | Sync(seat)
        | Process(seat, _)
        | Write(seat)
        | EndSync(seat)
        | Stream(seat)
        | EndStream(seat)
        | Run(seat)
        | Stall(seat)
        | Resume(seat)
        | Expire(seat)
        | RunLate(seat) => seat.member,
    };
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
