//! How states and events are shown.

use super::tailer::Stage;
use super::{Action, Event, Server, State, Topic};
use crate::define::{Place, View};

pub(super) const PARTIES: &[&str] = &[STORE, TAILER, STREAM, CLIENT];
const STORE: &str = "Store";
const TAILER: &str = "Tailer";
const STREAM: &str = "Stream";
const CLIENT: &str = "Client";

pub(super) fn view(state: &State, view: &mut View) {
    let State { store, tailer, session, client, .. } = state;
    view.table(STORE, "rows", store.rows, |row| {
        format!("{} on {} ({})", row.id, row.topic, row.fate)
    })
    .number("id", |row| row.id)
    .text("topic", |row| row.topic)
    .text("fate", |row| row.fate);
    view.number(STORE, "boundary", store.boundary);
    let waits = store.half_locked.iter().map(|pair| {
        format!("publish {} has {} and wants {}", pair.publish + 1, pair.held, pair.wanted())
    });
    view.list(STORE, "locks", waits);
    for number in 0..store.replicas.len() as u8 {
        let ids = store.read(store.snapshot(Server(number))).map(|entry| entry.id);
        view.list(STORE, format!("replica {}", number + 1), ids);
    }

    view.flag(TAILER, "running", tailer.stage == Stage::Running);
    view.number(TAILER, "mark", tailer.mark);
    view.list(TAILER, "holes", tailer.holes.iter());
    view.list(TAILER, "found", tailer.found);

    view.flag(STREAM, "open", session.is_some());
    for topic in Topic::ALL {
        let registration = session.and_then(|session| session.registrations[topic]);
        let text =
            registration.map(|it| format!("{} at {}, needing {}", it.stage, it.floor, it.needed));
        view.text(STREAM, topic, text.unwrap_or("not registered".into()));
    }

    for topic in Topic::ALL {
        let slots = client.topics[topic].map(|interest| interest.received).unwrap_or_default();
        let ids = slots.iter().map(|&slot| store.rows[usize::from(slot)].id);
        view.list(CLIENT, format!("received on {topic}"), ids);
    }
    view.flag(CLIENT, "had a stray", client.has_had_stray);
}

pub(super) fn place(action: Action, event: &Event) -> Place {
    use Event::*;
    match event {
        Reopens {} | Adds { .. } | Removes { .. } => Place::between(CLIENT, STREAM),
        AppliedAtOnce {}
        | Applied { .. }
        | ToldOfPruning { .. }
        | SentPage { .. }
        | SentLive { .. } => Place::between(STREAM, CLIENT),
        HeadsRead { .. } | PageRead { .. } => Place::between(STORE, STREAM),
        Dispatches { .. } => Place::between(TAILER, STREAM),
        TailerFails {} | Resumes { .. } => Place::at(TAILER),
        Locks { .. } | Draws { .. } | Commits { .. } | Aborts { .. } | BoundaryMoves { .. } => {
            Place::at(STORE)
        }
        Replicates { .. } | Lost { .. } | Pruned { .. } => Place::at(STORE),
        _ if action == Action::Poll => Place::between(STORE, TAILER),
        _ => Place::at(STREAM),
    }
}
