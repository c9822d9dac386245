//! The claims of spec/subscribe.md.
//!
//! Most of them forbid a kind of frame. The function below each such claim says which: it looks at
//! one part of a frame, and at what the client knew just before it. A property sees only states, so
//! `Violations` remembers whether that function has ever said yes.

use super::observer::{Observation, Observer};
use super::terms::LIVE;
use super::{Action, Ending, Envelope, Seam, Sequence, State};
use crate::define::Property;

pub(super) fn all() -> Vec<Property<Seam>> {
    vec![
        exactly_once(),
        no_gap(),
        live_order(),
        wave_order(),
        seam(),
        tags(),
        markers(),
        other_topics_flow(),
        every_wave_ends(),
    ]
}

/// For each function of the same name below, whether it has been true of any frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Violations {
    repeats: bool,
    leaves_gap: bool,
    breaks_live_order: bool,
    breaks_wave_order: bool,
    is_live_too_early: bool,
    is_mistagged: bool,
    breaks_marker_order: bool,
}

impl Violations {
    /// Judges one part of a frame, before `client` records it.
    pub(super) fn judge(&mut self, client: &Observer, seen: Observation, published: &[Envelope]) {
        self.repeats |= repeats(client, seen);
        self.leaves_gap |= leaves_gap(client, seen, published);
        self.breaks_live_order |= breaks_live_order(client, seen);
        self.breaks_wave_order |= breaks_wave_order(client, seen);
        self.is_live_too_early |= is_live_too_early(client, seen);
        self.is_mistagged |= is_mistagged(client, seen);
        self.breaks_marker_order |= breaks_marker_order(client, seen);
    }
}

fn exactly_once() -> Property<Seam> {
    let about = "Nothing at or below a topic's floor is sent";
    Property::<Seam>::always("exactly-once", about, |_, state| !state.violations.repeats)
        .requirements(&["SUB-10"])
        .witness("the live queue holds an envelope that the scan has sent", |_, state| {
            // A floor can cover id 1 without any scan, because `Move::Resume` starts there.
            let mut queued = state.queue.iter().filter(|envelope| envelope.id > 1);
            queued.any(|&envelope| floor_covers(&state.observer, envelope))
        })
}

/// An envelope comes that its topic's floor covers already.
fn repeats(client: &Observer, seen: Observation) -> bool {
    let Observation::Envelope(_, envelope) = seen else { return false };
    floor_covers(client, envelope)
}

fn floor_covers(client: &Observer, envelope: Envelope) -> bool {
    client.topic(envelope.topic).is_some_and(|topic| topic.floor.covers(envelope))
}

fn no_gap() -> Property<Seam> {
    let about =
        "No envelope is passed over, missing at CatchupComplete, or missing once all is quiet";
    Property::<Seam>::always("no-gap", about, |_, state| {
        let lost_for_good = is_quiet(state) && owes_a_live_topic(state);
        !state.violations.leaves_gap && !lost_for_good
    })
    .requirements(&["SUB-9"])
    .witness("a wave is scanning, and an envelope is stored above its ceiling", |_, state| {
        let mut ceilings = state.session.waves.iter().filter_map(|wave| wave.ceiling);
        ceilings.any(|ceiling| state.stored.iter().any(|&row| !ceiling.covers(row)))
    })
}

/// An envelope passes over an earlier one of its topic and sequence, even one that is not visible
/// yet. Or a wave ends before it has delivered all that was stored before its Mutate.
fn leaves_gap(client: &Observer, seen: Observation, published: &[Envelope]) -> bool {
    match seen {
        Observation::Envelope(_, envelope) => {
            let Some(topic) = client.topic(envelope.topic) else { return false };
            published.iter().any(|&other| {
                other.topic == envelope.topic
                    && other.precedes(envelope)
                    && !topic.floor.covers(other)
            })
        }
        Observation::CatchupComplete(wave) => {
            client.owned_by(wave).any(|topic| topic.floor.is_behind(topic.due))
        }
        Observation::EmptyFrame | Observation::TopicLive(_) => false,
    }
}

/// The stream is open, and nothing is on its way to the client.
fn is_quiet(state: &State) -> bool {
    state.session.ended.is_none()
        && state.session.waves.is_empty()
        && state.queue.is_empty()
        && Sequence::all().all(|sequence| state.undispatched(sequence).is_none())
}

/// The store has an envelope above the floor of a live topic.
fn owes_a_live_topic(state: &State) -> bool {
    state.stored.iter().any(|&envelope| {
        let topic = state.observer.topic(envelope.topic);
        topic.is_some_and(|topic| topic.is_live() && !topic.floor.covers(envelope))
    })
}

fn live_order() -> Property<Seam> {
    let about = "Live ids ascend per sequence, across topics";
    Property::<Seam>::always("live-order", about, |_, state| !state.violations.breaks_live_order)
        .requirements(&["SUB-11"])
        .witness("two live topics of one sequence wait in the queue", |_, state| {
            state.observer.open.is_empty() && interleaves(&state.queue)
        })
}

/// Outside any open wave, a registered topic gets an id that the live lane has reached already.
fn breaks_live_order(client: &Observer, seen: Observation) -> bool {
    let Observation::Envelope(tag, envelope) = seen else { return false };
    client.topic(envelope.topic).is_some()
        && client.wave(tag).is_none()
        && client.live.last.covers(envelope)
}

fn wave_order() -> Property<Seam> {
    let about = "A wave's ids ascend per sequence, across its topics and its fold";
    Property::<Seam>::always("wave-order", about, |_, state| !state.violations.breaks_wave_order)
        .requirements(&["SUB-12", "SUB-13"])
        .witness("two topics of one sequence are held", |_, state| interleaves(&state.session.held))
}

/// In an open wave, a registered topic gets an id that the wave's lane has reached already.
fn breaks_wave_order(client: &Observer, seen: Observation) -> bool {
    let Observation::Envelope(tag, envelope) = seen else { return false };
    client.topic(envelope.topic).is_some()
        && client.wave(tag).is_some_and(|lane| lane.last.covers(envelope))
}

/// Sorting these by topic would break the order of a sequence.
fn interleaves(envelopes: &[Envelope]) -> bool {
    envelopes
        .windows(2)
        .any(|pair| pair[0].sequence == pair[1].sequence && pair[0].topic > pair[1].topic)
}

fn seam() -> Property<Seam> {
    let about = "A topic gets no live frame before the CatchupComplete of its wave";
    Property::<Seam>::always("seam", about, |_, state| !state.violations.is_live_too_early)
        .requirements(&["SUB-15"])
        .witness("an envelope is held", |_, state| !state.session.held.is_empty())
}

/// A live envelope comes for a topic that a wave still owns.
fn is_live_too_early(client: &Observer, seen: Observation) -> bool {
    let Observation::Envelope(LIVE, envelope) = seen else { return false };
    client.topic(envelope.topic).is_some_and(|topic| !topic.is_live())
}

fn tags() -> Property<Seam> {
    let about =
        "A frame is not empty, and its one tag is that of each of its topics, all registered";
    Property::<Seam>::always("tags", about, |_, state| !state.violations.is_mistagged)
        .requirements(&["SUB-14", "SUB-4"])
        .witness("two open waves began with the same topic", |_, state| {
            let [old, new, ..] = state.session.waves.as_slice() else { return false };
            old.plan.iter().zip(new.plan).any(|(old, new)| old.is_some() && new.is_some())
        })
}

/// A frame is empty, its topic is not registered, or its wave does not own that topic. A live tag
/// that comes too early is left to `seam`.
fn is_mistagged(client: &Observer, seen: Observation) -> bool {
    match seen {
        Observation::EmptyFrame => true,
        Observation::Envelope(tag, envelope) => match client.topic(envelope.topic) {
            None => true,
            Some(topic) => tag != LIVE && tag != topic.tag,
        },
        Observation::TopicLive(_) | Observation::CatchupComplete(_) => false,
    }
}

fn markers() -> Property<Seam> {
    let about = "Each Mutate gets one CatchupComplete: at once, or after its wave's TopicsLive";
    Property::<Seam>::always("markers", about, |_, state| {
        !state.violations.breaks_marker_order && !is_acknowledgement_overdue(state)
    })
    .requirements(&["SUB-5", "SUB-16", "SUB-21"])
    .witness("a later Mutate is acknowledged before an earlier one", |_, state| {
        let newest_open = state.observer.open.last();
        newest_open.is_some_and(|lane| lane.tag < state.moves) && !state.session.half_closed
    })
}

/// A wave departs from this order: a topic's envelopes, one TopicsLive for that topic, and at last
/// one CatchupComplete.
fn breaks_marker_order(client: &Observer, seen: Observation) -> bool {
    match seen {
        Observation::Envelope(LIVE, _) | Observation::EmptyFrame => false,
        Observation::Envelope(_, envelope) => {
            client.topic(envelope.topic).is_some_and(|topic| topic.announced)
        }
        Observation::TopicLive(topic) => {
            client.topic(topic).is_none_or(|topic| topic.is_live() || topic.announced)
        }
        Observation::CatchupComplete(wave) => {
            client.wave(wave).is_none() || client.owned_by(wave).any(|topic| !topic.announced)
        }
    }
}

/// A Mutate is unacknowledged although it has no topic to catch up, or the stream has ended with
/// OK. A stream that fails owes nothing.
fn is_acknowledgement_overdue(state: &State) -> bool {
    let client = &state.observer;
    match state.session.ended {
        None => client.open.iter().any(|lane| client.owned_by(lane.tag).next().is_none()),
        Some(Ending::Ok) => !client.open.is_empty(),
        Some(_) => false,
    }
}

fn other_topics_flow() -> Property<Seam> {
    Property::<Seam>::eventually(
        "other-topics-flow",
        "A live topic gets its envelopes even if no wave ever moves",
        |_, state| state.session.ended.is_some() || !owes_a_live_topic(state),
        ("the feed and the stream's queue keep moving; reads need not be answered", |action| {
            matches!(action, Action::Dispatch(_) | Action::Deliver)
        }),
    )
    .requirements(&["SUB-17"])
    .witness("a live topic is owed an envelope while a wave is open", |_, state| {
        !state.session.waves.is_empty() && owes_a_live_topic(state)
    })
}

fn every_wave_ends() -> Property<Seam> {
    Property::<Seam>::eventually(
        "every-wave-ends",
        "Every wave is acknowledged, unless the stream fails",
        |_, state| state.session.ended.is_some() || state.observer.open.is_empty(),
        ("the store answers every read", |action| matches!(action, Action::Answer(_))),
    )
    .requirements(&["SUB-18"])
    .witness("two waves are open", |_, state| state.session.waves.len() > 1)
}
