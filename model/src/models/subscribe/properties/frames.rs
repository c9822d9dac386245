//! What the node may send.
//!
//! Each claim forbids a kind of frame. The function below it says which: it looks at one part of a
//! frame, and at what the client knew just before it. Frames are not kept in the state, so
//! `Violations` remembers whether that function has ever said yes.

use super::{is_reading, owes_a_live_topic};
use crate::define::Property;
use crate::models::subscribe::observer::{Expected, Lane, Observation, Observer, Watermark};
use crate::models::subscribe::terms::LIVE;
use crate::models::subscribe::{Ending, Envelope, Seam, State};

/// For each function of the same name below, whether it has been true of any frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Violations {
    repeats_or_invents: bool,
    leaves_gap: bool,
    breaks_live_order: bool,
    breaks_wave_order: bool,
    is_live_too_early: bool,
    is_mistagged: bool,
    breaks_marker_order: bool,
}

impl Violations {
    /// Adds those of one part of a frame, which the observer of `state` has yet to record.
    pub(super) fn judge(mut self, state: &State, seen: Observation) -> Self {
        let client = &state.observer;
        self.repeats_or_invents |= repeats_or_invents(state, seen);
        self.leaves_gap |= leaves_gap(state, seen);
        self.breaks_live_order |= breaks_live_order(client, seen);
        self.breaks_wave_order |= breaks_wave_order(client, seen);
        self.is_live_too_early |= is_live_too_early(client, seen);
        self.is_mistagged |= is_mistagged(client, seen);
        self.breaks_marker_order |= breaks_marker_order(client, seen);
        self
    }
}

pub(super) fn exactly_once() -> Property<Seam> {
    let about = "Nothing is sent that is at or below its topic's floor, or was not stored";
    Property::<Seam>::always("exactly-once", about, |_, state| {
        !state.violations.frames.repeats_or_invents
    })
    .compares(&["visible", "topic"])
    .requirements(&["SUB-10"])
    .witness("the live queue holds an envelope that the scan has sent", |_, state| {
        // A floor can include id 1 without any scan, because `Move::Resume` starts there.
        let mut queued = state.queue.iter().filter(|envelope| envelope.id > 1);
        queued.any(|&envelope| floor_includes(&state.observer, LIVE, envelope))
    })
}

/// An envelope comes that its topic's floor includes already, or that the store does not show.
fn repeats_or_invents(state: &State, seen: Observation) -> bool {
    let Observation::Envelope(tag, envelope) = seen else { return false };
    floor_includes(&state.observer, tag, envelope) || !state.stored.contains(&envelope)
}

fn floor_includes(client: &Observer, tag: u8, envelope: Envelope) -> bool {
    client.addressee(tag, envelope.topic).is_some_and(|topic| topic.floor.includes(envelope))
}

pub(super) fn no_gap() -> Property<Seam> {
    let about =
        "No envelope is passed over, missing at CatchupComplete, or missing once all is quiet";
    Property::<Seam>::always("no-gap", about, |_, state| {
        let lost_for_good = (is_quiet(state) && owes_a_live_topic(state)) || closes_short(state);
        !state.violations.frames.leaves_gap && !lost_for_good
    })
    .compares(&["visible", "unreadable", "topic", "still owed"])
    .requirements(&["SUB-9"])
    .witness("a wave is scanning, and an envelope is stored above its ceiling", |_, state| {
        let mut ceilings = state.session.waves.iter().filter_map(|wave| wave.ceiling);
        ceilings.any(|ceiling| state.stored.iter().any(|&row| !Watermark(ceiling).includes(row)))
    })
}

/// An envelope passes over an earlier one of its topic and sequence, even one that is not visible
/// yet. Or a wave ends before it has delivered all that was stored before its Mutate.
fn leaves_gap(state: &State, seen: Observation) -> bool {
    let client = &state.observer;
    match seen {
        Observation::Envelope(tag, envelope) => {
            let Some(topic) = client.addressee(tag, envelope.topic) else { return false };
            state.stored.iter().chain(&state.uncommitted).any(|&other| {
                other.topic == envelope.topic
                    && other.sequence == envelope.sequence
                    && other.id < envelope.id
                    && !topic.floor.includes(other)
            })
        }
        Observation::CatchupComplete(wave) => {
            client.owned_by(wave).any(|topic| topic.floor.is_below(topic.due))
        }
        Observation::EmptyFrame | Observation::TopicLive(..) => false,
    }
}

/// The stream is open, and nothing is on its way to the client.
fn is_quiet(state: &State) -> bool {
    state.session.ended.is_none()
        && state.session.waves.is_empty()
        && state.queue.is_empty()
        && state.stored.iter().all(|&row| Watermark(state.dispatched).includes(row))
}

/// The stream has ended with OK, without an envelope that had reached it. Delivery stops at that
/// point (SUB-21), so what is still with the feed or in the queue is not owed.
fn closes_short(state: &State) -> bool {
    let passed = Watermark(state.dispatched);
    let mut arrived =
        state.stored.iter().filter(|&&row| passed.includes(row) && !state.queue.contains(&row));
    state.session.ended == Some(Ending::Ok)
        && arrived.any(|&row| state.observer.awaiting(row).is_some_and(Expected::is_live))
}

pub(super) fn live_order() -> Property<Seam> {
    let about = "Live ids ascend per sequence, across topics";
    Property::<Seam>::always("live-order", about, |_, state| {
        !state.violations.frames.breaks_live_order
    })
    .compares(&["topic"])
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
        && client.live.includes(envelope)
}

pub(super) fn wave_order() -> Property<Seam> {
    let about = "A wave's ids ascend per sequence, across its topics and its fold";
    Property::<Seam>::always("wave-order", about, |_, state| {
        !state.violations.frames.breaks_wave_order
    })
    .compares(&["topic"])
    .requirements(&["SUB-12", "SUB-13"])
    .witness("two topics of one sequence are held", |_, state| interleaves(&state.session.held))
}

/// In an open wave, a registered topic gets an id that the wave's lane has reached already.
fn breaks_wave_order(client: &Observer, seen: Observation) -> bool {
    let Observation::Envelope(tag, envelope) = seen else { return false };
    client.addressee(tag, envelope.topic).is_some()
        && client.wave(tag).is_some_and(|lane| lane.last.includes(envelope))
}

/// Sorting these by topic would break the order of a sequence.
fn interleaves(envelopes: &[Envelope]) -> bool {
    envelopes
        .windows(2)
        .any(|pair| pair[0].sequence == pair[1].sequence && pair[0].topic > pair[1].topic)
}

pub(super) fn seam() -> Property<Seam> {
    let about = "A topic gets no live frame before the CatchupComplete of its wave";
    Property::<Seam>::always("seam", about, |_, state| !state.violations.frames.is_live_too_early)
        .compares(&["unacknowledged Mutates", "topic"])
        .requirements(&["SUB-15"])
        .witness("an envelope is held", |_, state| !state.session.held.is_empty())
}

/// A live envelope comes for a topic that a wave still owns.
fn is_live_too_early(client: &Observer, seen: Observation) -> bool {
    let Observation::Envelope(LIVE, envelope) = seen else { return false };
    client.topic(envelope.topic).is_some_and(|topic| !topic.is_live())
}

pub(super) fn tags() -> Property<Seam> {
    let about =
        "A frame is not empty, and its one tag is that of each of its topics, all registered";
    Property::<Seam>::always("tags", about, |_, state| !state.violations.frames.is_mistagged)
        .compares(&["waves", "topic"])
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
        Observation::Envelope(tag, envelope) => match client.addressee(tag, envelope.topic) {
            None => true,
            Some(topic) => tag != LIVE && tag != topic.tag,
        },
        Observation::TopicLive(..) | Observation::CatchupComplete(_) => false,
    }
}

pub(super) fn markers() -> Property<Seam> {
    let about = "Each Mutate gets one CatchupComplete: at once, or after its wave's TopicsLive";
    Property::<Seam>::always("markers", about, |_, state| {
        !state.violations.frames.breaks_marker_order && !is_acknowledgement_overdue(state)
    })
    .compares(&["waves", "unacknowledged Mutates"])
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
        Observation::Envelope(tag, envelope) => {
            client.addressee(tag, envelope.topic).is_some_and(|topic| topic.announced)
        }
        Observation::TopicLive(wave, topic) => {
            client.addressee(wave, topic).is_none_or(|topic| topic.is_live() || topic.announced)
        }
        Observation::CatchupComplete(wave) => {
            client.wave(wave).is_none() || client.owned_by(wave).any(|topic| !topic.announced)
        }
    }
}

/// A Mutate is unacknowledged although it has nothing to wait for, or the stream has ended with OK.
/// A stream that fails owes nothing.
fn is_acknowledgement_overdue(state: &State) -> bool {
    let open = &state.observer.open;
    match state.session.ended {
        None => !open.iter().all(|lane| may_wait(state, lane)),
        Some(Ending::Ok) => !open.is_empty(),
        Some(_) => false,
    }
}

/// Only a wave may wait. One that has lost all its topics may still finish its scan.
fn may_wait(state: &State, lane: &Lane) -> bool {
    lane.is_wave && (state.observer.has_topics(lane.tag) || is_reading(state, lane.tag))
}
