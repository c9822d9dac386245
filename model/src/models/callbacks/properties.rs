//! The claims of spec/callbacks.md.

use super::{Action, Callbacks, Caller, Host, Replica, Stage, State};
use crate::define::{Predicate, Property, Protocol, Rule};

pub(super) fn all() -> Vec<Property<Callbacks>> {
    vec![
        Property {
            name: "no-deadlock",
            about: "While a round or a callback is unfinished and none is slow, one of them can move",
            requirements: &["CBK-3", "CBK-7"],
            rule: Rule::Always(|model, state: &State| {
                let mut actions = Vec::new();
                model.actions(state, &mut actions);
                every(state, is_idle)
                    || any(state, |replica| replica.callback == Some(Stage::Slow))
                    || actions.into_iter().any(Action::is_fair)
            }),
            witness: ("one group's callback waits for the reports of another", |_, state| {
                any(state, |replica| matches!(replica.waiter, Some(Caller::Callback(_))))
            }),
        },
        Property {
            name: "every-change-reported",
            about: "Once a member is idle, it has reported every change that no timeout, crash or failed read excuses",
            requirements: &["CBK-1", "CBK-11", "CBK-12"],
            rule: Rule::Always(|_, state: &State| {
                every(state, |replica| !is_idle(replica) || replica.observer.owed.is_empty())
            }),
            witness: ("two changes are waiting", |_, state| {
                any(state, |replica| replica.reporter.waiting.len() > 1)
            }),
        },
        Property {
            name: "only-real-changes",
            about: "A report is a committed change that was not reported before, or the present value",
            requirements: &["CBK-2", "CBK-8"],
            rule: Rule::Always(|_, state: &State| every(state, |replica| !replica.observer.unreal)),
            witness: ("a report runs after every fault was spent", |model, state| {
                state.faults == model.bounds.faults
                    && any(state, |replica| replica.callback.is_some())
            }),
        },
        Property {
            name: "reports-in-order",
            about: "Changes are reported in the order of their messages",
            requirements: &["CBK-5"],
            rule: Rule::Always(|_, state: &State| {
                every(state, |replica| !replica.observer.out_of_order)
            }),
            witness: (
                "a callback's own sync has recorded a change while another waits",
                |_, state| {
                    any(state, |Replica { reporter, callback, .. }| {
                        *callback == Some(Stage::Writing)
                            && !reporter.waiting.is_empty()
                            && !reporter.recorded.is_empty()
                    })
                },
            ),
        },
        Property {
            name: "no-lost-update",
            about: "No write of a host takes away what another has added",
            requirements: &["CBK-14", "GRD-4"],
            rule: Rule::Always(|_, state: &State| !state.lost_update),
            witness: ("an abandoned callback holds a value that is out of date", |_, state| {
                any(state, |replica| replica.abandoned.iter().any(|&value| value != replica.value))
            }),
        },
        eventually(
            (
                "sync-ends",
                "Every round returns, also behind a callback that never does",
                &["CBK-6"],
            ),
            |_, state| every(state, is_idle),
            ("a callback is slow", |_, state| {
                any(state, |replica| replica.callback == Some(Stage::Slow))
            }),
        ),
        eventually(
            (
                "latest-value-reported",
                "In the end each host has had the present value, also after a timeout or a crash",
                &["CBK-13"],
            ),
            |_, state| {
                every(state, |replica| {
                    is_settled(replica) && replica.observer.latest == Some(replica.value)
                })
            },
            ("a member is idle, and its host lacks the present value", |_, state| {
                any(state, |replica| {
                    is_settled(replica) && replica.observer.latest != Some(replica.value)
                })
            }),
        ),
        eventually(
            (
                "comes-to-rest",
                "Hosts that merge stop writing, on one value that holds what each of them wants",
                &["CBK-13", "CBK-14"],
            ),
            |model, state| {
                let merged = |Replica { value, seat, .. }: &Replica| {
                    value.0.is_empty() || value.0.contains(seat.letter())
                };
                every(state, is_settled)
                    && (model.bounds.host != Host::Merge || every(state, merged))
            },
            ("two hosts are writing at once", |_, state| {
                state
                    .replicas
                    .iter()
                    .filter(|replica| replica.callback == Some(Stage::Writing))
                    .count()
                    > 1
            }),
        ),
    ]
}

fn eventually(
    (name, about, requirements): (&'static str, &'static str, &'static [&'static str]),
    goal: Predicate<Callbacks>,
    witness: (&'static str, Predicate<Callbacks>),
) -> Property<Callbacks> {
    let fairness = "members keep syncing, timers fire, and a callback that is not slow goes on";
    let rule = Rule::Eventually { goal, fair: |action: &Action| action.is_fair(), fairness };
    Property { name, about, requirements, rule, witness }
}

fn every(state: &State, holds: impl Fn(&Replica) -> bool) -> bool {
    state.replicas.iter().all(holds)
}

fn any(state: &State, holds: impl Fn(&Replica) -> bool) -> bool {
    state.replicas.iter().any(holds)
}

fn is_idle(replica: &Replica) -> bool {
    replica.sync.is_none() && replica.stream.is_none() && replica.callback.is_none()
}

/// Idle, and at the end of its group's log.
fn is_settled(replica: &Replica) -> bool {
    replica.joined && is_idle(replica) && replica.inbox.is_empty()
}
