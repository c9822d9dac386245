//! The claims of spec/intents.md and spec/guard.md.

use super::history::Effect;
use super::{Action, Change, Intent, Intents, Kind, Member, MemberId, State, Status};
use crate::define::{Property, Rule};

const AGREEMENT: Property<Intents> = Property {
    name: "agreement",
    about: "Members have applied the same commits, as far as both have read",
    requirements: &["INT-5"],
    rule: Rule::Always(|_, state: &State| {
        let follows = |one: &Member, other: &Member| {
            let mut both_read = one.applied.iter().filter(|&at| at <= other.cursor);
            both_read.all(|at| other.applied.contains(at))
        };
        state.members.iter().all(|one| state.members.iter().all(|other| follows(one, other)))
    }),
    witness: ("everyone has read a commit that lost its epoch", |model, state| {
        let history = model.history(state);
        state.log.iter().any(|(at, envelope)| {
            envelope.kind == Kind::Commit
                && !history.commits.contains(at)
                && state.members.iter().all(|member| member.cursor >= at)
        })
    }),
};

const AT_MOST_ONCE: Property<Intents> = Property {
    name: "at-most-once",
    about: "A change is applied at most once, and a member shows a message at most once",
    requirements: &["INT-10"],
    rule: Rule::Always(|model, state| {
        let history = model.history(state);
        let once = |intent: &Intent| {
            intent.wish.change == Change::Message || history.effect(intent.wish.intent).times <= 1
        };
        let no_repeat = |Member { shown, .. }: &Member| {
            shown.iter().enumerate().all(|(n, message)| !shown[..n].contains(message))
        };
        all_intents(state).all(once) && state.members.iter().all(no_repeat)
    }),
    witness: ("an intent took effect on a later build", |_, state| {
        all_intents(state).any(|intent| intent.builds > 1 && intent.status == Status::Processed)
    }),
};

const TRUTHFUL_RESULT: Property<Intents> = Property {
    name: "truthful-result",
    about: "What is reported as applied took effect; what is reported as failed never does",
    requirements: &["INT-11"],
    rule: Rule::Always(|model, state| {
        let history = model.history(state);
        all_intents(state).all(|Intent { wish, status, .. }| {
            let took_effect = history.effect(wish.intent).times > 0;
            let shown = state.members.iter().any(|member| member.shown.contains(&wish.intent));
            match status {
                Status::ToPublish | Status::Published => true,
                Status::Committed | Status::Processed => {
                    took_effect || wish.change == Change::Nothing
                }
                Status::Superseded | Status::Error => !took_effect && !shown,
            }
        })
    }),
    witness: ("an intent took effect unacknowledged, and is still unknown", |model, state| {
        let history = model.history(state);
        let idle = state.members.iter().filter(|member| member.sending.is_none());
        idle.flat_map(|member| &member.intents).any(|intent| {
            intent.attempt.is_some_and(|attempt| attempt.due)
                && history.effect(intent.wish.intent).times > 0
        })
    }),
};

const LEGAL_TRANSITIONS: Property<Intents> = Property {
    name: "legal-transitions",
    about: "An intent moves only along the arrows of the state diagram",
    requirements: &["INT-1", "GRD-5"],
    rule: Rule::Always(|_, state: &State| {
        use Status::*;
        all_intents(state).all(|intent| {
            matches!(
                (intent.was, intent.status),
                (None, ToPublish)
                    | (Some(ToPublish), Published | Processed | Superseded | Error)
                    | (Some(Published), ToPublish | Committed | Error)
                    | (Some(Committed), Processed)
            )
        })
    }),
    witness: ("an intent went back to ToPublish", |_, state| {
        all_intents(state).any(|intent| {
            (intent.was, intent.status) == (Some(Status::Published), Status::ToPublish)
        })
    }),
};

const ATTEMPT_LIMIT: Property<Intents> = Property {
    name: "only-faults-cost-attempts",
    about: "A lost race or a mismatch costs no attempt, and Error takes all of them or an invalid commit",
    requirements: &["INT-14", "GRD-6"],
    rule: Rule::Always(|model, state| {
        let earned = |intent: &Intent| {
            intent.failures == model.bounds.attempts || intent.wish.change == Change::Forbidden
        };
        all_intents(state).map(|intent| intent.failures).sum::<u8>() <= state.faults
            && all_intents(state).filter(|intent| intent.status == Status::Error).all(earned)
    }),
    witness: ("an intent used up its attempts", |model, state| {
        all_intents(state).any(|intent| intent.failures == model.bounds.attempts)
    }),
};

const ACCEPTABLE_TO_SHIPPED: Property<Intents> = Property {
    name: "acceptable-to-shipped",
    about: "No commit references a proposal of a shipped member, which could not resolve it",
    requirements: &["INT-26"],
    rule: Rule::Always(|_, state: &State| {
        let mut references = state.log.iter().flat_map(|(_, envelope)| envelope.references.iter());
        references.all(|at| state.log[at].sender != MemberId::PEER)
    }),
    witness: ("a member sends a commit while it holds a shipped member's proposal", |_, state| {
        state.members.iter().any(|member| {
            member.request().is_some_and(|request| request.iter().any(|e| e.kind == Kind::Commit))
                && member.proposals.iter().any(|at| state.log[at].sender == MemberId::PEER)
        })
    }),
};

const RESOLUTION: Property<Intents> = Property {
    name: "every-intent-resolves",
    about: "Once faults stop, every intent reaches a final state, also behind a Superseded one",
    requirements: &["INT-16", "GRD-7"],
    rule: Rule::Eventually {
        goal: |_, state| all_intents(state).all(is_final),
        fair: |action| {
            !action.is_fault()
                && !matches!(action, Action::Call(..) | Action::Stream(_) | Action::Peer)
        },
        fairness: "members keep publishing, receiving and following up, and the node answers",
    },
    witness: ("every call is resolved after every fault was spent", |model, state| {
        state.faults == model.bounds.faults
            && all_intents(state).filter(|intent| is_final(intent)).count()
                == usize::from(model.bounds.intents)
    }),
};

const NO_LOST_UPDATE: Property<Intents> = Property {
    name: "no-lost-update",
    about: "A write that takes effect replaces the value that its caller meant to replace",
    requirements: &["GRD-4"],
    rule: Rule::Always(|model, state| {
        let history = model.history(state);
        all_intents(state).all(|Intent { wish, .. }| {
            let both = wish.replaces.zip(history.effect(wish.intent).replaced);
            both.is_none_or(|(meant, replaced)| meant == replaced)
        })
    }),
    witness: ("a guarded write lost its epoch and was superseded", |_, state| {
        all_intents(state).any(|intent| intent.status == Status::Superseded && intent.builds > 0)
    }),
};

const SUPERSEDED_IS_EARNED: Property<Intents> = Property {
    name: "superseded-means-mismatch",
    about: "A Superseded write did not land, and its member read another value",
    requirements: &["GRD-8", "GRD-13"],
    rule: Rule::Always(|model, state| {
        let history = model.history(state);
        all_intents(state).filter(|intent| intent.status == Status::Superseded).all(|intent| {
            history.effect(intent.wish.intent).times == 0
                && intent.found.is_some()
                && intent.found != intent.wish.replaces
        })
    }),
    witness: ("a write is Superseded, yet the field holds the expected value again", |_, state| {
        state.members.iter().any(|member| {
            member.intents.iter().any(|intent| {
                intent.status == Status::Superseded && intent.wish.replaces == Some(member.value)
            })
        })
    }),
};

const ABA: Property<Intents> = Property {
    name: "aba",
    about: "A guard passes although the field changed and changed back since its caller read it",
    requirements: &["GRD-10"],
    rule: Rule::Possible,
    witness: ("another write took effect between a guarded write's builds", |model, state| {
        let history = model.history(state);
        all_intents(state).filter(|intent| intent.guard.is_some()).any(|intent| {
            let Some((_, first)) = state.log.iter().find(|(_, e)| e.intent == intent.wish.intent)
            else {
                return false;
            };
            let Effect { at: landed, replaced, .. } = history.effect(intent.wish.intent);
            let since = history.commits.iter().skip(first.epoch.into());
            let mut between = since.take_while(|&at| at < landed).map(|at| state.log[at].change);
            replaced == intent.guard
                && between
                    .any(|change| matches!(change, Change::Write(to) if Some(to) != intent.guard))
        })
    }),
};

pub(super) fn of_intents() -> Vec<Property<Intents>> {
    vec![
        AGREEMENT,
        AT_MOST_ONCE,
        TRUTHFUL_RESULT,
        LEGAL_TRANSITIONS,
        ATTEMPT_LIMIT,
        ACCEPTABLE_TO_SHIPPED,
        RESOLUTION,
    ]
}

pub(super) fn of_guard() -> Vec<Property<Intents>> {
    vec![
        NO_LOST_UPDATE,
        SUPERSEDED_IS_EARNED,
        TRUTHFUL_RESULT,
        AGREEMENT,
        LEGAL_TRANSITIONS,
        ATTEMPT_LIMIT,
        RESOLUTION,
        ABA,
    ]
}

fn all_intents(state: &State) -> impl Iterator<Item = &Intent> {
    state.members.iter().flat_map(|member| &member.intents)
}

fn is_final(intent: &Intent) -> bool {
    matches!(intent.status, Status::Processed | Status::Superseded | Status::Error)
}
