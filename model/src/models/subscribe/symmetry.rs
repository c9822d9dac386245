//! Topics that can have the same sequences are interchangeable.

use super::terms::PerTopic;
use super::{Envelope, Seam, State, Topic};
use crate::define::List;

/// Sorts the topics by all that the state holds of each, and renames them in that order.
pub(super) fn canonicalize(model: &Seam, state: &mut State) {
    if model.switches.folds_topic_by_topic() {
        // This mistake sorts by the topics' names, so they are not interchangeable.
        return;
    }
    if !model.topics().all(|topic| model.sequences_of(topic).eq(model.sequences_of(Topic(0)))) {
        return;
    }
    let mut order: List<Topic, 3> = model.topics().collect();
    order.sort_by_key(|&topic| sort_key(state, topic));
    if !order.is_sorted() {
        rename_topics(state, &order);
    }
}

/// What tells `topic` from the others, apart from its name.
fn sort_key(state: &State, topic: Topic) -> impl Ord + use<> {
    let index = topic.index();
    let first = state.published().filter(|envelope| envelope.topic == topic).min();
    let plans: List<_, 4> = state.session.waves.iter().map(|wave| wave.plan[index]).collect();
    let lingering: List<_, 4> =
        state.observer.open.iter().map(|lane| lane.lingering[index]).collect();
    (first, state.session.topics[index], state.observer.topics[index], plans, lingering)
}

/// Names each topic for its place in `order`.
fn rename_topics(state: &mut State, order: &[Topic]) {
    let State { session, stored, uncommitted, queue, observer, .. } = state;
    for envelope in [stored, uncommitted, queue, &mut session.held].into_iter().flatten() {
        rename(envelope, order);
    }
    for wave in &mut session.waves {
        if let Some(row) = &mut wave.after {
            rename(row, order);
        }
        reorder(&mut wave.plan, order);
    }
    for lane in &mut observer.open {
        reorder(&mut lane.lingering, order);
    }
    reorder(&mut session.topics, order);
    reorder(&mut observer.topics, order);
}

fn rename(envelope: &mut Envelope, order: &[Topic]) {
    let place = order.iter().take_while(|&&topic| topic != envelope.topic).count();
    envelope.topic = Topic(place as u8);
}

fn reorder<T: Copy>(values: &mut PerTopic<T>, order: &[Topic]) {
    let old = *values;
    for (value, topic) in values.iter_mut().zip(order) {
        *value = old[topic.index()];
    }
}
