//! How states and events are shown.

use super::{Event, Fault, Frame, Link, State, Timers};
use crate::define::{Place, View};

pub(super) const PARTIES: &[&str] = &[CALLER, CLIENT, LINK, NODE];
const CALLER: &str = "Caller";
const CLIENT: &str = "Client";
const LINK: &str = "Link";
const NODE: &str = "Node";

pub(super) fn view(state: &State, view: &mut View) {
    for (name, had) in [("has had", true), ("has not had", false)] {
        let messages =
            state.messages().filter(|&(id, _)| state.observer.received.contains(id) == had);
        view.list(CALLER, name, messages.map(|(id, topic)| format!("{topic}:{id}")));
    }
    view.text(CLIENT, "reading", if state.client.reads() { "yes" } else { "no" });

    let link = state.link.as_ref();
    let condition = match link.map(|link| link.fault) {
        None => "no call",
        Some(None) => "healthy",
        Some(Some(Fault::Stalled)) => "stalled",
        Some(Some(Fault::Deaf)) => "deaf",
        Some(Some(Fault::Silent)) => "silent",
    };
    view.text(LINK, "condition", condition);
    let frames = link.into_iter().flat_map(|link| &link.frames).map(|frame| match frame {
        Frame::Message { topic, id, .. } => format!("{topic}:{id}"),
        Frame::CatchupComplete(id) => format!("CatchupComplete {id}"),
        Frame::Ping => "Ping".into(),
    });
    view.list(LINK, "frames", frames);

    let timers = match link {
        Some(Link { timers: Timers::Pinged, .. }) => "awaiting a Pong",
        Some(Link { timers: Timers::Reaped, .. }) => "run out",
        _ => "idle",
    };
    view.text(NODE, "timers", timers);
}

pub(super) fn place(event: &Event) -> Place {
    use Event::*;
    match event {
        Adds { .. } | AddsBetweenCalls { .. } | AddsAgain { .. } => Place::between(CALLER, CLIENT),
        SendsMutate { .. } | SendsPing {} | SendsPong {} | PongOvertakes {} => {
            Place::between(CLIENT, LINK)
        }
        RequestLost {} => Place::lost(LINK, NODE),
        DeadlineCleared {} | DeadlineStands {} => Place::between(LINK, NODE),
        Replays { .. } | SendsLive { .. } | Completes { .. } | NodePings {} => {
            Place::between(NODE, LINK)
        }
        FrameLost {} => Place::lost(LINK, CLIENT),
        ReadsComplete { .. }
        | ReadsPing {}
        | ReadsPingWhileFull {}
        | BlocksOnPong {}
        | IgnoresPing {}
        | DropsRepeat { .. } => Place::between(LINK, CLIENT),
        Delivers { .. } => Place::between(LINK, CALLER),
        Opened {} | CaughtUp {} | Disconnected {} | NeverOpened {} => {
            Place::between(CLIENT, CALLER)
        }
        Stored { .. } | Reaps {} => Place::at(NODE),
        TimePasses {} | Stalls {} | Recovers {} | GoesDeaf {} | GoesSilent {} | Breaks {} => {
            Place::at(LINK)
        }
        _ => Place::at(CLIENT),
    }
}
