//! The claims of spec/subscribe.md.

use super::{Action, Ending, Envelope, Seam, Sequence, State};
use crate::define::{Property, Rule};

pub(super) fn all() -> Vec<Property<Seam>> {
    vec![
        Property {
            name: "exactly-once",
            about: "Nothing at or below a topic's floor is sent",
            requirements: &["SUB-10"],
            rule: Rule::Always(|_, state: &State| !state.observer.seen.repeat),
            witness: ("the live queue holds an envelope that the scan has sent", |_, state| {
                state.queue.iter().any(|&envelope| {
                    let topic = state.observer.topics[envelope.topic.index()];
                    topic.is_some_and(|topic| topic.floor.covers(envelope) && envelope.id > 1)
                })
            }),
        },
        Property {
            name: "no-gap",
            about: "No envelope is passed over, missing at CatchupComplete, or missing once all is quiet",
            requirements: &["SUB-9"],
            rule: Rule::Always(|_, state: &State| {
                !state.observer.seen.gap
                    && (!is_quiet(state) || state.observer.is_up_to_date(&state.stored))
            }),
            witness: (
                "a wave is scanning, and an envelope is stored above its ceiling",
                |_, state| {
                    let mut ceilings = state.session.waves.iter().filter_map(|wave| wave.ceiling);
                    ceilings.any(|ceiling| state.stored.iter().any(|&e| !ceiling.covers(e)))
                },
            ),
        },
        Property {
            name: "live-order",
            about: "Live ids ascend per sequence, across topics",
            requirements: &["SUB-11"],
            rule: Rule::Always(|_, state: &State| !state.observer.seen.live_disorder),
            witness: ("two live topics of one sequence wait in the queue", |_, state| {
                state.observer.open.is_empty() && interleaves(&state.queue)
            }),
        },
        Property {
            name: "wave-order",
            about: "A wave's ids ascend per sequence, across its topics and its fold",
            requirements: &["SUB-12", "SUB-13"],
            rule: Rule::Always(|_, state: &State| !state.observer.seen.wave_disorder),
            witness: ("two topics of one sequence are held", |_, state| {
                interleaves(&state.session.held)
            }),
        },
        Property {
            name: "seam",
            about: "A topic gets no live frame before the CatchupComplete of its wave",
            requirements: &["SUB-15"],
            rule: Rule::Always(|_, state: &State| !state.observer.seen.early_live),
            witness: ("an envelope is held", |_, state| !state.session.held.is_empty()),
        },
        Property {
            name: "tags",
            about: "A frame is not empty, and its one tag is that of each of its topics, all registered",
            requirements: &["SUB-14", "SUB-4"],
            rule: Rule::Always(|_, state: &State| !state.observer.seen.wrong_tag),
            witness: ("two open waves began with the same topic", |_, state| {
                let [old, new, ..] = state.session.waves.as_slice() else { return false };
                old.plan.iter().zip(new.plan).any(|(old, new)| old.is_some() && new.is_some())
            }),
        },
        Property {
            name: "markers",
            about: "Each Mutate gets one CatchupComplete: at once, or after its wave's TopicsLive",
            requirements: &["SUB-5", "SUB-16", "SUB-21"],
            rule: Rule::Always(|_, State { observer, session, .. }: &State| {
                let has_topic =
                    |tag| observer.topics.iter().flatten().any(|topic| topic.tag == tag);
                !observer.seen.wrong_marker
                    && match session.ended {
                        None => observer.open.iter().all(|lane| has_topic(lane.tag)),
                        Some(Ending::Ok) => observer.open.is_empty(),
                        Some(_) => true,
                    }
            }),
            witness: ("a later Mutate is acknowledged before an earlier one", |_, state| {
                let open = &state.observer.open;
                open.last().is_some_and(|lane| lane.tag < state.moves) && !state.session.half_closed
            }),
        },
        Property {
            name: "other-topics-flow",
            about: "A live topic gets its envelopes even if no wave ever moves",
            requirements: &["SUB-17"],
            rule: Rule::Eventually {
                goal: |_, state: &State| {
                    state.session.ended.is_some() || state.observer.is_up_to_date(&state.stored)
                },
                fair: |action| matches!(action, Action::Dispatch(_) | Action::Deliver),
                fairness: "the feed and the stream's queue keep moving; reads need not be answered",
            },
            witness: ("a live topic is owed an envelope while a wave is open", |_, state| {
                !state.session.waves.is_empty() && !state.observer.is_up_to_date(&state.stored)
            }),
        },
        Property {
            name: "every-wave-ends",
            about: "Every wave is acknowledged, unless the stream fails",
            requirements: &["SUB-18"],
            rule: Rule::Eventually {
                goal: |_, state: &State| {
                    state.session.ended.is_some() || state.observer.open.is_empty()
                },
                fair: |action| matches!(action, Action::Answer(_)),
                fairness: "the store answers every read",
            },
            witness: ("two waves are open", |_, state| state.session.waves.len() > 1),
        },
    ]
}

/// Whether the stream is open and nothing is on its way to the client.
fn is_quiet(state: &State) -> bool {
    state.session.ended.is_none()
        && state.session.waves.is_empty()
        && state.queue.is_empty()
        && Sequence::all().all(|sequence| state.undispatched(sequence).is_none())
}

/// Whether sorting these by topic would break the order of a sequence.
fn interleaves(envelopes: &[Envelope]) -> bool {
    envelopes
        .windows(2)
        .any(|pair| pair[0].sequence == pair[1].sequence && pair[0].topic > pair[1].topic)
}
