//! How states and events are shown.

use super::observer::{Expected, Watermark};
use super::terms::LIVE;
use super::{Event, Seam, State};
use crate::define::{Place, View};

pub(super) const PARTIES: &[&str] = &[CLIENT, STREAM, STORE];
const CLIENT: &str = "Client";
const STREAM: &str = "Stream";
const STORE: &str = "Store and feed";

pub(super) fn view(model: &Seam, state: &State, view: &mut View) {
    let State { session, stored, observer, .. } = state;
    view.list("Store", "visible", stored);
    view.list("Store", "uncommitted", state.uncommitted);
    view.list(
        "Store",
        "unreadable",
        stored.iter().filter(|it| !model.readable(state).contains(it)),
    );
    view.text("Feed", "position", state.dispatched);

    view.text(STREAM, "status", session.ended.map_or("open".into(), |ending| ending.to_string()));
    view.list(STREAM, "queue", state.queue);
    view.list(STREAM, "held", session.held);
    let waves = session.waves.iter().map(|wave| match wave.ceiling {
        Some(ceiling) => format!("{} (up to {ceiling})", wave.id),
        None => wave.id.to_string(),
    });
    view.list(STREAM, "waves", waves);

    view.list(CLIENT, "unacknowledged Mutates", observer.open.iter().map(|lane| lane.tag));
    for (topic, expected) in model.topics().zip(observer.topics) {
        let lane = match expected {
            None => "not followed".into(),
            Some(Expected { tag: LIVE, floor: Watermark(floor), .. }) => format!("live at {floor}"),
            Some(Expected { tag, floor: Watermark(floor), .. }) => {
                format!("in wave {tag} at {floor}")
            }
        };
        view.text(CLIENT, format_args!("topic {topic}"), lane);
    }
    let owed = stored.iter().filter(|&&envelope| observer.awaiting(envelope).is_some());
    view.list(CLIENT, "still owed", owed);
}

pub(super) fn place(event: &Event) -> Place {
    use Event::*;
    match event {
        Numbered { .. }
        | Stored { .. }
        | PassedBy { .. }
        | NotFollowed { .. }
        | Replicated { .. } => Place::at(STORE),
        Overflowed { .. } | ReadFails { .. } => Place::lost(STORE, STREAM),
        Queued { .. } | NotCached { .. } | Pinned { .. } | Scans { .. } | ScansLast { .. } => {
            Place::between(STORE, STREAM)
        }
        Mutates { .. } | HalfCloses {} | HalfClosesMidWave {} => Place::between(CLIENT, STREAM),
        SentLive { .. } | SentInWave { .. } | Opens { .. } | Completes { .. } | Ends { .. } => {
            Place::between(STREAM, CLIENT)
        }
        _ => Place::at(STREAM),
    }
}
