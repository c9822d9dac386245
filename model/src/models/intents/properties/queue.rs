//! What a member does with a call, from queueing it to sending it.

use super::{Moved, all_intents, first_in, intents_in, is_final, moved, successor, takes_step};
use crate::define::Property;
use crate::models::intents::{
    Action, Change, Intent, Intents, Kind, Member, MemberId, Outcome, Rejection, State, Status,
};

pub(super) fn refused_for_cause() -> Property<Intents> {
    let about =
        "A call is refused if its guard fails or cannot be checked, and is queued otherwise";
    Property::every_step("refused-for-cause", about, calls_are_queued_or_refused)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["value", "intent"])
        .requirements(&["INT-2", "GRD-2", "GRD-13"])
        .witness("one call was refused, and another queued", |_, state| {
            (1..state.called.len().into()).contains(&all_intents(state).count())
        })
}

fn calls_are_queued_or_refused(
    model: &Intents,
    before: &State,
    action: Action,
    after: &State,
) -> bool {
    let Action::Call(call, fault) = action else { return true };
    let operation = model.operation(before, call);
    let member = model.caller(call).index();
    let value = before.members[member].value;
    let has_cause = operation.replaces.is_some_and(|expected| fault.is_some() || expected != value);

    let mut made =
        after.members[member].intents.iter().filter(|intent| intent.operation.intent == call);
    let is_queued_once = match (made.next(), made.next()) {
        (None, _) => return has_cause,
        (Some(intent), None) => {
            intent.operation == operation
                && intent.status == Status::ToPublish
                && intent.failures == 0
        }
        (Some(_), Some(_)) => false,
    };
    is_queued_once && !has_cause
}

pub(super) fn queue_survives() -> Property<Intents> {
    let about =
        "An intent stays queued until it is final, through any crash, and asks for the same";
    Property::every_step("queue-survives", about, open_intents_are_kept)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["intent"])
        .requirements(&["INT-2"])
        .witness("an intent waits behind another, and a fault can still happen", |model, state| {
            state.faults < model.bounds.faults
                && state.members.iter().any(|member| {
                    first_in(member, Status::Published).is_some()
                        && first_in(member, Status::ToPublish).is_some()
                })
        })
}

fn open_intents_are_kept(_: &Intents, before: &State, _: Action, after: &State) -> bool {
    before.members.iter().zip(&after.members).all(|(earlier, member)| {
        earlier.intents.iter().all(|was| match successor(member, was) {
            Some(is) => is.operation == was.operation && is.guard == was.guard,
            None => is_final(was),
        })
    })
}

pub(super) fn publishes_in_order() -> Property<Intents> {
    let about =
        "A publishing step takes intents oldest first, and goes on until it has one to send";
    Property::every_step("publishes-in-order", about, publishing_follows_the_queue)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["intent"])
        .requirements(&["INT-3", "INT-17", "GRD-7"])
        .witness("an intent waits behind one that is Superseded", |_, state| {
            state.members.iter().any(|member| {
                first_in(member, Status::Superseded).is_some()
                    && first_in(member, Status::ToPublish).is_some()
            })
        })
}

/// Each member's calls are numbered in the order in which they are made.
fn publishing_follows_the_queue(
    _: &Intents,
    before: &State,
    action: Action,
    after: &State,
) -> bool {
    let Action::Publish(id, fault) = action else { return true };
    let member = &after.members[id.index()];
    let mut waiting = member.intents.iter().filter(|intent| intent.status == Status::ToPublish);

    let mut taken_up = moved(before, after).filter(|moved| moved.was.status == Status::ToPublish);
    if taken_up.any(|Moved { was, .. }| {
        waiting.clone().any(|other| other.operation.intent < was.operation.intent)
    }) {
        return false;
    }
    // A fault ends the step, and an intent that is Published may have to be waited for.
    let has_excuse = fault.is_some() || first_in(member, Status::Published).is_some();
    has_excuse || waiting.next().is_none()
}

pub(super) fn sends_what_was_asked() -> Property<Intents> {
    let about = "A request carries its intent's change in a legal form, newly built for the member's \
                 epoch or else as it was first sent";
    Property::every_step("sends-what-was-asked", about, attempts_are_faithful)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["epoch", "request"])
        .requirements(&["INT-2", "INT-3", "INT-4", "INT-20", "INT-21", "GRD-14"])
        .witness("a write travels as a proposal and a commit", |_, state| {
            state.members.iter().any(|member| member.request().is_some_and(|sent| sent.len() == 2))
        })
}

fn attempts_are_faithful(model: &Intents, before: &State, action: Action, after: &State) -> bool {
    let are_saved_whole =
        moved(before, after).all(|Moved { member, was, is }| match (was.status, is.status) {
            (Status::Published, Status::Published) => {
                is.envelopes(member.id) == was.envelopes(member.id)
            }
            (_, Status::Published) => is_new_attempt(model, member, was, is),
            _ => true,
        });
    let Action::Publish(id, _) = action else { return are_saved_whole };

    // What is sent has been saved, and what was built is sent.
    let member = &after.members[id.index()];
    let is_sent_as_saved = match member.request() {
        Some(request) => member
            .intents
            .iter()
            .any(|intent| intent.status == Status::Published && intent.envelopes(id) == request),
        None => moved(before, after).all(|Moved { is, .. }| is.status != Status::Published),
    };
    are_saved_whole && is_sent_as_saved
}

fn is_new_attempt(model: &Intents, member: &Member, was: &Intent, is: &Intent) -> bool {
    let asked = was.operation;
    let envelopes = is.envelopes(member.id);
    let kinds: Vec<_> = envelopes.iter().map(|envelope| envelope.kind).collect();
    let has_legal_form = match (asked.change, kinds.as_slice()) {
        (Change::Message, [Kind::Message]) => true,
        (Change::Rotate | Change::Write(_) | Change::Forbidden, [Kind::Commit]) => true,
        (Change::Write(_), [Kind::Proposal, Kind::Commit]) => {
            model.bounds.migrated && asked.replaces.is_none()
        }
        (Change::Forbidden, [Kind::Proposal, Kind::Commit]) => {
            model.bounds.migrated && model.bounds.rejection != Rejection::Whole
        }
        _ => false,
    };
    has_legal_form
        && envelopes.iter().all(|envelope| {
            let is_valid_part =
                asked.change == Change::Forbidden && envelope.kind == Kind::Proposal;
            (envelope.sender, envelope.intent) == (member.id, asked.intent)
                && (envelope.change == asked.change || is_valid_part)
                && envelope.epoch == member.applied.len()
                && envelope.build > was.builds
                && (envelope.kind == Kind::Commit || envelope.references.is_empty())
        })
}

pub(super) fn resent_for_cause() -> Property<Intents> {
    let about = "An attempt is owed to the node until it has had an ok reply and no longer, through any crash";
    Property::every_step("resent-for-cause", about, ok_replies_are_kept)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["unacknowledged", "request"])
        .requirements(&["INT-21"])
        .witness("an attempt has had its ok reply, and a fault can still happen", |model, state| {
            state.faults < model.bounds.faults && all_intents(state).any(is_acknowledged)
        })
}

fn ok_replies_are_kept(_: &Intents, before: &State, action: Action, after: &State) -> bool {
    before.members.iter().zip(&after.members).all(|(earlier, member)| {
        earlier.intents.iter().all(|was| {
            let answers = [Action::Reply(member.id, Outcome::Ok), Action::Settle(member.id)];
            let is_answered = answers.contains(&action) && is_being_sent(earlier, was);
            let same_attempt = successor(member, was)
                .filter(|is| is.status == Status::Published && is.builds == was.builds);
            same_attempt.is_none_or(|is| {
                is_acknowledged(is) == (is_acknowledged(was) || is_answered)
                    && !(is_acknowledged(is) && is_being_sent(member, is))
            })
        })
    })
}

fn is_acknowledged(intent: &Intent) -> bool {
    intent.attempt.is_some_and(|attempt| !attempt.due)
}

fn is_being_sent(member: &Member, intent: &Intent) -> bool {
    let request = member.request().unwrap_or_default();
    request.iter().any(|envelope| envelope.intent == intent.operation.intent)
}

pub(super) fn rebuilt_for_cause() -> Property<Intents> {
    let about = "An intent returns to ToPublish only after a fault, or once its member has read too \
                 far for the attempt to take effect";
    Property::every_step("rebuilt-for-cause", about, attempts_are_given_up_for_cause)
        .order_free()
        .step_concerns(takes_step)
        .compares(&["epoch", "intent"])
        .requirements(&["INT-7", "INT-9", "INT-19"])
        .witness("a message went back to ToPublish without a fault", |_, state| {
            state.faults == 0
                && intents_in(state, Status::ToPublish)
                    .any(|intent| intent.operation.change == Change::Message && intent.builds > 0)
        })
}

/// Without this, a member that builds an intent again and again only fills the log.
fn attempts_are_given_up_for_cause(
    model: &Intents,
    before: &State,
    action: Action,
    after: &State,
) -> bool {
    action.is_fault()
        || moved(before, after).all(|Moved { member, was, is }| {
            let Some(attempt) = was.attempt else { return true };
            let lifetime =
                if was.operation.change == Change::Message { model.bounds.window } else { 0 };
            is.status != Status::ToPublish || member.applied.len() > attempt.epoch + lifetime
        })
}

pub(super) fn acceptable_to_shipped() -> Property<Intents> {
    let about = "No commit references a proposal of a shipped member, which could not resolve it";
    Property::always("acceptable-to-shipped", about, peer_is_never_swept)
        .order_free()
        .concerns(sweeps_the_peer)
        .compares(&["log"])
        .requirements(&["INT-26"])
        .witness(
            "a member sends a commit while it holds a shipped member's proposal",
            a_commit_could_sweep_the_peer,
        )
}

/// The model does not follow the peer's state, so this forbids the commit that would fork it.
fn peer_is_never_swept(_: &Intents, state: &State) -> bool {
    let mut referenced = state.log.envelopes().flat_map(|envelope| envelope.references.iter());
    referenced.all(|at| state.log[at].sender != MemberId::PEER)
}

/// The peer is not among the members, so the violation is put down to the commit's author.
fn sweeps_the_peer(_: &Intents, state: &State, member: MemberId) -> bool {
    let own = state.log.envelopes().filter(|envelope| envelope.sender == member);
    let mut referenced = own.flat_map(|envelope| envelope.references.iter());
    referenced.any(|at| state.log[at].sender == MemberId::PEER)
}

fn a_commit_could_sweep_the_peer(_: &Intents, state: &State) -> bool {
    state.members.iter().any(|member| {
        let request = member.request().unwrap_or_default();
        request.iter().any(|envelope| envelope.kind == Kind::Commit)
            && member.proposals.iter().any(|at| state.log[at].sender == MemberId::PEER)
    })
}
