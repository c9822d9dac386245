//! Topics that can have the same sequences are interchangeable.

use super::terms::PerTopic;
use super::{Envelope, Seam, State, Topic};
use crate::define::List;

/// Sorts the topics by all that the state holds of each, and renames them in that order.
pub(super) fn canonicalize(model: &Seam, state: &mut State) {
    let alike = |topic| model.sequences_of(topic).eq(model.sequences_of(Topic(0)));
    // A fold that goes topic by topic tells the topics apart.
    if !model.switches.sorted_fold || !model.topics().all(alike) {
        return;
    }
    let mut order: List<Topic, 3> = model.topics().collect();
    order.sort_by_key(|&topic| {
        let first = state.published().filter(|envelope| envelope.topic == topic).min();
        let plans: List<_, 4> = state.session.waves.iter().map(|w| w.plan[topic.index()]).collect();
        (first, state.session.topics[topic.index()], state.observer.topics[topic.index()], plans)
    });
    if order.is_sorted() {
        return;
    }

    let State { session, stored, uncommitted, queue, observer, .. } = state;
    let rename = |envelope: &mut Envelope| {
        envelope.topic =
            Topic(order.iter().take_while(|&&old| old != envelope.topic).count() as u8);
    };
    [stored, uncommitted, queue, &mut session.held].into_iter().flatten().for_each(rename);
    for wave in &mut session.waves {
        wave.after.iter_mut().for_each(rename);
        reorder(&mut wave.plan, &order);
    }
    reorder(&mut session.topics, &order);
    reorder(&mut observer.topics, &order);
}

fn reorder<T: Copy>(values: &mut PerTopic<T>, order: &[Topic]) {
    let old = *values;
    values.iter_mut().zip(order).for_each(|(value, topic)| *value = old[topic.index()]);
}
