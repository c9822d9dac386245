//! How intents end, and what their callers are told.

use super::{Moved, all_intents, first_in, intents_in, is_final, moved, successor, takes_step};
use crate::define::Property;
use crate::models::intents::history::History;
use crate::models::intents::{
    Action, Change, Fault, Intent, Intents, Member, Outcome, State, Status,
};

pub(super) fn at_most_once() -> Property<Intents> {
    let about = "A change is applied at most once, and a member shows a message at most once";
    Property::always("at-most-once", about, nothing_happens_twice)
        .order_free()
        .concerns(|model, state, id| {
            !does_nothing_twice(&state.members[id.index()], &model.history(state))
        })
        .compares(&["effects", "messages shown"])
        .requirements(&["INT-10"])
        .witness("a later build of an intent took effect", a_later_build_took_effect)
}

fn nothing_happens_twice(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    state.members.iter().all(|member| does_nothing_twice(member, &history))
}

/// The log may hold several readable attempts of a message, so messages are counted where they are
/// shown. Any other change is counted in the log.
fn does_nothing_twice(member: &Member, history: &History) -> bool {
    let changes_apply_once = member
        .intents
        .iter()
        .filter(|intent| intent.operation.change != Change::Message)
        .all(|intent| history.effect(intent.operation.intent).times <= 1);
    changes_apply_once && shows_each_message_once(member)
}

fn shows_each_message_once(member: &Member) -> bool {
    let shown = &member.shown;
    shown.iter().enumerate().all(|(index, message)| !shown[..index].contains(message))
}

fn a_later_build_took_effect(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    let mut effective = history.commits.iter().chain(history.messages.iter());
    effective.any(|at| state.log[at].build > 1)
}

pub(super) fn truthful_result() -> Property<Intents> {
    let about = "What is reported as applied took effect; what is reported as failed never does";
    Property::always("truthful-result", about, results_are_true)
        .order_free()
        .concerns(|model, state, id| {
            !has_true_results(&state.members[id.index()], &model.history(state), state)
        })
        .compares(&["effects", "messages shown", "intent"])
        .requirements(&["INT-11"])
        .witness(
            "an intent took effect unacknowledged, and is still unknown",
            an_intent_took_effect_unacknowledged,
        )
}

fn results_are_true(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    state.members.iter().all(|member| has_true_results(member, &history, state))
}

/// An intent's state is what its caller is told, and it must fit what happened.
fn has_true_results(member: &Member, history: &History, state: &State) -> bool {
    member.intents.iter().all(|intent| {
        let took_effect = history.took_effect(intent.operation.intent);
        let was_shown =
            state.members.iter().any(|reader| reader.shown.contains(&intent.operation.intent));
        match intent.status {
            // The caller is told "unknown", which is always true.
            Status::ToPublish | Status::Published => true,
            Status::Committed | Status::Processed => {
                took_effect || intent.operation.change == Change::Nothing
            }
            Status::Superseded | Status::Error => !took_effect && !was_shown,
        }
    })
}

fn an_intent_took_effect_unacknowledged(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    state
        .members
        .iter()
        .filter(|member| member.sending.is_none())
        .flat_map(|member| &member.intents)
        .any(|intent| intent.is_due() && history.took_effect(intent.operation.intent))
}

pub(super) fn effect_reported() -> Property<Intents> {
    let about = "A member that has read where its intent took effect reports it as applied";
    Property::always("effect-reported", about, effects_are_reported)
        .order_free()
        .concerns(|model, state, id| {
            !reports_effects(&state.members[id.index()], &model.history(state))
        })
        .compares(&["effects", "cursor", "intent"])
        .requirements(&["INT-6", "INT-9", "INT-25", "INT-27"])
        .witness(
            "another member's commit carried a write, and its author knows",
            a_sweep_is_credited,
        )
}

/// "Unknown" is always true, so `truthful-result` alone would let a member say it for too long.
fn effects_are_reported(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    state.members.iter().all(|member| reports_effects(member, &history))
}

fn reports_effects(member: &Member, history: &History) -> bool {
    member.intents.iter().all(|intent| {
        let has_read_it =
            history.effect(intent.operation.intent).first.is_some_and(|at| at <= member.cursor);
        !has_read_it || matches!(intent.status, Status::Committed | Status::Processed)
    })
}

fn a_sweep_is_credited(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    intents_in(state, Status::Committed).any(|intent| {
        history
            .effect(intent.operation.intent)
            .first
            .is_some_and(|at| state.log[at].intent != intent.operation.intent)
    })
}

pub(super) fn legal_transitions() -> Property<Intents> {
    let about = "An intent moves only along the arrows of the state diagram";
    Property::every_step("legal-transitions", about, moves_follow_arrows)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["intent"])
        .requirements(&["INT-1", "GRD-5"])
        .witness("an intent went back to ToPublish", |_, state| {
            intents_in(state, Status::ToPublish).any(|intent| intent.builds > 0)
        })
}

fn moves_follow_arrows(_: &Intents, before: &State, _: Action, after: &State) -> bool {
    use Status::{Committed, Error, Processed, Published, Superseded, ToPublish};
    moved(before, after).all(|Moved { was, is, .. }| match (was.status, is.status) {
        (ToPublish, ToPublish | Published | Superseded | Error) => true,
        (ToPublish, Processed) => was.operation.change == Change::Nothing,
        // No arrow leads from Published to itself, so it must not be built again (INT-18).
        (Published, Published) => is.builds == was.builds,
        (Published, ToPublish | Committed | Error) => true,
        (Committed, Processed) => true,
        _ => false,
    })
}

pub(super) fn only_faults_cost_attempts() -> Property<Intents> {
    let about = "A lost race or a mismatch costs no attempt, and Error takes all of them or an \
                 invalid commit";
    Property::every_step("only-faults-cost-attempts", about, failures_have_causes)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["failures", "intent"])
        .requirements(&["INT-14", "INT-19", "GRD-6"])
        .witness("an intent used up its attempts", an_intent_used_up_its_attempts)
}

/// A step counts at most one failure, and only if it is a fault of that very intent. No intent gives
/// up early.
fn failures_have_causes(model: &Intents, before: &State, action: Action, after: &State) -> bool {
    let mut counted = 0;
    for Moved { member, was, is } in moved(before, after) {
        let is_hit = match action {
            Action::Publish(_, Some(_)) => was.status == Status::ToPublish,
            // A core implementation may take a request whose fate it does not know for a failure.
            Action::Reply(_, Outcome::Refused | Outcome::Unknown)
            | Action::Crash(_)
            | Action::Settle(_) => {
                let request = before.members[member.id.index()].request().unwrap_or_default();
                request.iter().any(|envelope| envelope.intent == was.operation.intent)
            }
            _ => false,
        };
        if is.failures > was.failures {
            counted += is.failures - was.failures;
            if !is_hit || counted > 1 {
                return false;
            }
        }
        let was_invalid = was.operation.change == Change::Forbidden
            && matches!(action, Action::Receive(_))
            && was.attempt.is_some_and(|attempt| attempt.epoch == member.applied.len());
        if is.status == Status::Error && is.failures < model.bounds.attempts && !was_invalid {
            return false;
        }
    }
    true
}

fn an_intent_used_up_its_attempts(model: &Intents, state: &State) -> bool {
    all_intents(state).any(|intent| intent.failures == model.bounds.attempts)
}

pub(super) fn faults_cost_attempts() -> Property<Intents> {
    let about = "A failed build or a conclusive refusal costs an attempt and ends the step, and the \
                 last one ends the intent";
    Property::every_step("faults-cost-attempts", about, failures_are_counted)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["failures", "intent"])
        .requirements(&["INT-14", "GRD-13"])
        .witness("an intent has failed, and has an attempt left", |_, state| {
            intents_in(state, Status::ToPublish).any(|intent| intent.failures > 0)
        })
}

fn failures_are_counted(model: &Intents, before: &State, action: Action, after: &State) -> bool {
    let count_is_kept = moved(before, after).all(|Moved { was, is, .. }| {
        is.failures >= was.failures
            && (is.failures < model.bounds.attempts || is.status == Status::Error)
    });
    let Some((member, failed)) = certain_failure(before, action) else { return count_is_kept };
    let member = &after.members[member.id.index()];
    let is_counted = successor(member, failed)
        .is_some_and(|is| is.failures == failed.failures + 1 && is.status != Status::Published);
    count_is_kept && is_counted && member.request().is_none() && moved(before, after).count() == 1
}

/// The intent that `action` fails, whichever choices the specification leaves to its member.
fn certain_failure(state: &State, action: Action) -> Option<(&Member, &Intent)> {
    match action {
        Action::Publish(id, Some(fault)) => {
            let member = &state.members[id.index()];
            let next = first_in(member, Status::ToPublish)?;
            let is_reached = match (fault, next.operation.replaces) {
                (Fault::Unreadable, expected) => expected.is_some(),
                (Fault::BuildFails, expected) => expected.is_none_or(|value| value == member.value),
            };
            // With an intent Published, the member may resend or wait instead.
            let is_built = first_in(member, Status::Published).is_none();
            (is_reached && is_built).then_some((member, next))
        }
        Action::Reply(id, Outcome::Refused) => {
            let member = &state.members[id.index()];
            let [envelope] = member.request()?[..] else { return None };
            let refused =
                member.intents.iter().find(|intent| intent.operation.intent == envelope.intent)?;
            // A resend follows a fault that cost no attempt, so without one this is a first send.
            let counted: u8 = all_intents(state).map(|intent| intent.failures).sum();
            (counted == state.faults).then_some((member, refused))
        }
        _ => None,
    }
}

pub(super) fn every_intent_resolves() -> Property<Intents> {
    let about = "Once faults stop, every intent reaches a final state, also behind a Superseded one, \
                 and every member reads all that was sent";
    let fairness = "members keep publishing, receiving and following up, and the node answers";
    Property::eventually("every-intent-resolves", about, all_is_settled, (fairness, is_fair))
        .order_free()
        .concerns(|_, state, id| !is_settled(&state.members[id.index()], state))
        .compares(&["log", "cursor", "intent"])
        .requirements(&["INT-16", "GRD-7"])
        .witness("every call is resolved after every fault was spent", all_resolved_despite_faults)
}

fn all_is_settled(_: &Intents, state: &State) -> bool {
    state.members.iter().all(|member| is_settled(member, state))
}

fn is_settled(member: &Member, state: &State) -> bool {
    member.intents.iter().all(is_final) && member.cursor == state.log.end()
}

/// Progress must not depend on a fault, a further call, a stream, the peer or a late request.
fn is_fair(action: &Action) -> bool {
    !action.is_fault()
        && !matches!(
            action,
            Action::Call(..) | Action::Stream(_) | Action::Peer | Action::StoreLate(_)
        )
}

fn all_resolved_despite_faults(model: &Intents, state: &State) -> bool {
    let resolved = all_intents(state).filter(|intent| is_final(intent)).count();
    state.faults == model.bounds.faults && resolved == usize::from(model.bounds.intents)
}
