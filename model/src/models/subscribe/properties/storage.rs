//! What the node keeps: for one stream, and in its store.

use crate::define::Property;
use crate::models::subscribe::observer::Observer;
use crate::models::subscribe::{Action, Envelope, Seam, State, Topic};

pub(super) fn nothing_left_behind() -> Property<Seam> {
    let about = "A topic is watched only while it is registered, and held back only by its wave";
    Property::<Seam>::always("nothing-left-behind", about, |_, state| {
        let State { session, observer, .. } = state;
        if session.ended.is_some() {
            return true;
        }
        let mut watched = Topic::all().filter(|&topic| session.watches(topic));
        watched.all(|topic| observer.follows(topic))
            && session.held.iter().all(|held| is_in_a_wave(observer, held.topic))
    })
    .compares(&["held", "waves", "topic"])
    .requirements(&["SUB-4", "SUB-19"])
    .witness("a topic was removed while an envelope was on its way", |_, state| {
        state.queue.iter().any(|envelope| !state.observer.follows(envelope.topic))
    })
}

fn is_in_a_wave(client: &Observer, topic: Topic) -> bool {
    client.topic(topic).is_some_and(|topic| !topic.is_live()) || client.lingers(topic)
}

pub(super) fn ids_in_order() -> Property<Seam> {
    let about = "Each write appears once, above every visible id of its sequence, and stays";
    Property::<Seam>::every_step("ids-in-order", about, |_, before, action, after| {
        let keeps_rows = before.stored.iter().all(|row| after.stored.contains(row));
        let (Action::Publish(write) | Action::Commit(write)) = action else { return keeps_rows };
        let copies = after.stored.iter().chain(&after.uncommitted).filter(|&&row| row == write);
        keeps_rows && copies.count() == 1 && is_above_all(write, &before.stored)
    })
    .compares(&["visible", "uncommitted"])
    .requirements(&["SUB-32"])
    .witness("two writes of one sequence are in progress", |_, state| {
        state.uncommitted.iter().any(|&write| {
            let mut others = state.uncommitted.iter().filter(|&&other| other != write);
            others.any(|other| other.sequence == write.sequence)
        })
    })
}

fn is_above_all(write: Envelope, rows: &[Envelope]) -> bool {
    rows.iter().all(|row| row.sequence != write.sequence || row.id < write.id)
}
