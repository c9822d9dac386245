//! The claims of spec/connection.md.

use super::{Action, Connection, Fault, LINK_CAPACITY, State, Timers};
use crate::define::{Property, Rule};

pub(super) fn all() -> Vec<Property<Connection>> {
    vec![
        Property {
            name: "mutate-first",
            about: "The first request of every call is its initial Mutate",
            requirements: &["CON-1"],
            rule: Rule::Always(|_, state: &State| !state.seen.mutate_not_first),
            witness: (
                "the client has read a Ping before the node has had any request",
                |_, state| {
                    state.link.as_ref().is_some_and(|link| {
                        !link.has_request
                            && link.timers == Timers::Pinged
                            && link.fault.is_none()
                            && link.frames.is_empty()
                    })
                },
            ),
        },
        Property {
            name: "truthful-open",
            about: "A call is reported as open only after it has taken a request",
            requirements: &["CON-2"],
            rule: Rule::Always(|_, state: &State| !state.seen.untrue_open),
            witness: ("a call has ended", |_, state| state.link.is_none()),
        },
        Property {
            name: "no-deadlock",
            about: "While frames wait on a link that works, something can move without a timer",
            requirements: &["CON-5"],
            rule: Rule::Always(|_, state: &State| {
                let mut moves = Vec::new();
                state.moves(&mut moves);
                let waiting = state
                    .link
                    .as_ref()
                    .is_some_and(|link| link.fault.is_none() && !link.frames.is_empty());
                !waiting || !moves.is_empty()
            }),
            witness: ("the link is full, and a Pong is owed while a request waits", |_, state| {
                state.client.has_request()
                    && state.link.as_ref().is_some_and(|link| {
                        link.timers == Timers::Pinged && link.frames.len() >= LINK_CAPACITY
                    })
            }),
        },
        Property {
            name: "deaf-peer-reaped",
            about: "The node ends a call one keepalive after a Ping that the client never got",
            requirements: &["SUB-23"],
            rule: Rule::Always(|_, state: &State| !state.seen.deaf_peer_kept),
            witness: ("a client that cannot hear has something to say", |_, state| {
                state.client.has_request()
                    && state
                        .link
                        .as_ref()
                        .is_some_and(|link| link.fault == Some(Fault::Deaf) && link.ping_lost)
            }),
        },
        Property {
            name: "no-gap",
            about: "Neither a delivery nor a new call passes over a message that the caller has not had",
            requirements: &["CON-12"],
            rule: Rule::Always(|_, state: &State| !state.seen.gap),
            witness: (
                "a call has ended after a later message and before an earlier one",
                |_, state| {
                    state.link.is_none()
                        && state.received.contains(2)
                        && !state.received.contains(1)
                },
            ),
        },
        Property {
            name: "no-repeat",
            about: "The caller gets no message twice",
            requirements: &["CON-13"],
            rule: Rule::Always(|_, state: &State| !state.seen.repeat),
            witness: ("a call has ended after a delivery", |_, state| {
                state.link.is_none() && !state.received.is_empty()
            }),
        },
        Property {
            name: "every-message-arrives",
            about: "Once faults stop, the caller gets every message of its topics",
            requirements: &["CON-14", "CON-8"],
            rule: Rule::Eventually {
                goal: |_, state: &State| {
                    state.messages().all(|(id, topic)| {
                        state.received.contains(id) || !state.client.follows(topic)
                    })
                },
                fair: |action| {
                    use Action::*;
                    matches!(action, Dial | Pull | Serve(_) | Complete(_) | Read | Tick)
                },
                fairness: "client, node and clock keep going; a link that has failed need not recover",
            },
            witness: ("every message has arrived after every fault was spent", |model, state| {
                state.faults == model.bounds.faults && state.received.len() == model.bounds.messages
            }),
        },
    ]
}
