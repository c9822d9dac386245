//! The claims of spec/intents.md and spec/guard.md.
//!
//! Each claim is followed by the predicate that states it, and then by its witness: a situation
//! that a search must reach, or the claim might hold only because nothing put it to the test. "Took
//! effect" is judged by the [history](super::history) of the log, and never by a member.

use super::{Action, Change, Intent, Intents, Kind, Member, MemberId, State, Status};
use crate::define::Property;

/// The claims of the `intents` model.
pub(super) fn of_intents() -> Vec<Property<Intents>> {
    vec![
        agreement(),
        at_most_once(),
        truthful_result(),
        legal_transitions(),
        only_faults_cost_attempts(),
        acceptable_to_shipped(),
        every_intent_resolves(),
    ]
}

/// The claims of the `guard` model.
pub(super) fn of_guard() -> Vec<Property<Intents>> {
    vec![
        no_lost_update(),
        superseded_means_mismatch(),
        truthful_result(),
        agreement(),
        legal_transitions(),
        only_faults_cost_attempts(),
        every_intent_resolves(),
        aba(),
    ]
}

fn agreement() -> Property<Intents> {
    let about = "Members have applied the same commits, as far as both have read";
    Property::always("agreement", about, members_agree)
        .requirements(&["INT-5"])
        .witness("everyone has read a commit that lost its epoch", all_have_read_a_losing_commit)
}

/// Whoever has read as far as a commit that another member applied has applied it too. Equal epochs
/// and values would not be enough: two builds of one write give both, and different keys.
fn members_agree(_: &Intents, state: &State) -> bool {
    let mut applied_by_anyone = state.members.iter().flat_map(|member| member.applied.iter());
    applied_by_anyone.all(|at| {
        state.members.iter().all(|member| member.cursor < at || member.applied.contains(at))
    })
}

fn all_have_read_a_losing_commit(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    state.log.iter().any(|(at, envelope)| {
        envelope.kind == Kind::Commit
            && !history.commits.contains(at)
            && state.members.iter().all(|member| member.cursor >= at)
    })
}

fn at_most_once() -> Property<Intents> {
    let about = "A change is applied at most once, and a member shows a message at most once";
    Property::always("at-most-once", about, nothing_happens_twice)
        .requirements(&["INT-10"])
        .witness("an intent took effect on a later build", a_later_build_took_effect)
}

/// The log may hold several readable attempts of a message, so messages are counted where they are
/// shown. Any other change is counted in the log.
fn nothing_happens_twice(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    let changes_apply_once = all_intents(state)
        .filter(|intent| intent.change() != Change::Message)
        .all(|intent| history.effect(intent.id()).times <= 1);
    changes_apply_once && state.members.iter().all(shows_each_message_once)
}

fn shows_each_message_once(member: &Member) -> bool {
    let shown = &member.shown;
    shown.iter().enumerate().all(|(index, message)| !shown[..index].contains(message))
}

fn a_later_build_took_effect(_: &Intents, state: &State) -> bool {
    all_intents(state).any(|intent| intent.builds > 1 && intent.status == Status::Processed)
}

fn truthful_result() -> Property<Intents> {
    let about = "What is reported as applied took effect; what is reported as failed never does";
    Property::always("truthful-result", about, results_are_true).requirements(&["INT-11"]).witness(
        "an intent took effect unacknowledged, and is still unknown",
        an_intent_took_effect_unacknowledged,
    )
}

/// An intent's state is what its caller is told, and it must fit what happened.
fn results_are_true(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    all_intents(state).all(|intent| {
        let took_effect = history.took_effect(intent.id());
        let was_shown = state.members.iter().any(|member| member.shown.contains(&intent.id()));
        match intent.status {
            // The caller is told "unknown", which is always true.
            Status::ToPublish | Status::Published => true,
            Status::Committed | Status::Processed => {
                took_effect || intent.change() == Change::Nothing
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
        .any(|intent| intent.is_due() && history.took_effect(intent.id()))
}

fn legal_transitions() -> Property<Intents> {
    let about = "An intent moves only along the arrows of the state diagram";
    Property::always("legal-transitions", about, last_moves_follow_arrows)
        .requirements(&["INT-1", "GRD-5"])
        .witness("an intent went back to ToPublish", an_intent_went_back)
}

fn last_moves_follow_arrows(_: &Intents, state: &State) -> bool {
    use Status::{Committed, Error, Processed, Published, Superseded, ToPublish};
    all_intents(state).all(|intent| match intent.was {
        None => intent.status == ToPublish,
        Some(ToPublish) => matches!(intent.status, Published | Processed | Superseded | Error),
        Some(Published) => matches!(intent.status, ToPublish | Committed | Error),
        Some(Committed) => intent.status == Processed,
        Some(Processed | Superseded | Error) => false,
    })
}

fn an_intent_went_back(_: &Intents, state: &State) -> bool {
    all_intents(state)
        .any(|intent| intent.was == Some(Status::Published) && intent.status == Status::ToPublish)
}

fn only_faults_cost_attempts() -> Property<Intents> {
    let about = "A lost race or a mismatch costs no attempt, and Error takes all of them or an \
                 invalid commit";
    Property::always("only-faults-cost-attempts", about, failures_have_causes)
        .requirements(&["INT-14", "GRD-6"])
        .witness("an intent used up its attempts", an_intent_used_up_its_attempts)
}

/// No more failures are counted than faults have happened, and no valid intent gives up early.
fn failures_have_causes(model: &Intents, state: &State) -> bool {
    let failures: u8 = all_intents(state).map(|intent| intent.failures).sum();
    let errors_have_causes = intents_in(state, Status::Error).all(|intent| {
        intent.failures == model.bounds.attempts || intent.change() == Change::Forbidden
    });
    failures <= state.faults && errors_have_causes
}

fn an_intent_used_up_its_attempts(model: &Intents, state: &State) -> bool {
    all_intents(state).any(|intent| intent.failures == model.bounds.attempts)
}

fn acceptable_to_shipped() -> Property<Intents> {
    let about = "No commit references a proposal of a shipped member, which could not resolve it";
    Property::always("acceptable-to-shipped", about, peer_is_never_swept)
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

fn a_commit_could_sweep_the_peer(_: &Intents, state: &State) -> bool {
    state.members.iter().any(|member| {
        let request = member.request().unwrap_or_default();
        request.iter().any(|envelope| envelope.kind == Kind::Commit)
            && member.proposals.iter().any(|at| state.log[at].sender == MemberId::PEER)
    })
}

fn every_intent_resolves() -> Property<Intents> {
    let about =
        "Once faults stop, every intent reaches a final state, also behind a Superseded one";
    let fairness = "members keep publishing, receiving and following up, and the node answers";
    Property::eventually("every-intent-resolves", about, all_are_final, (fairness, is_fair))
        .requirements(&["INT-16", "GRD-7"])
        .witness("every call is resolved after every fault was spent", all_resolved_despite_faults)
}

fn all_are_final(_: &Intents, state: &State) -> bool {
    all_intents(state).all(is_final)
}

/// Progress must not depend on a fault, a further call, a stream or the peer.
fn is_fair(action: &Action) -> bool {
    !action.is_fault() && !matches!(action, Action::Call(..) | Action::Stream(_) | Action::Peer)
}

fn all_resolved_despite_faults(model: &Intents, state: &State) -> bool {
    let resolved = all_intents(state).filter(|intent| is_final(intent)).count();
    state.faults == model.bounds.faults && resolved == usize::from(model.bounds.intents)
}

fn no_lost_update() -> Property<Intents> {
    let about = "A write that takes effect replaces the value that its caller meant to replace";
    Property::always("no-lost-update", about, writes_replace_what_was_meant)
        .requirements(&["GRD-4"])
        .witness("a guarded write lost its epoch and was superseded", a_built_write_was_superseded)
}

fn writes_replace_what_was_meant(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    all_intents(state).all(|intent| {
        match (intent.operation.replaces, history.effect(intent.id()).replaced) {
            (Some(meant), Some(replaced)) => meant == replaced,
            // The caller expects nothing, or the write has not taken effect.
            (None, _) | (_, None) => true,
        }
    })
}

fn a_built_write_was_superseded(_: &Intents, state: &State) -> bool {
    intents_in(state, Status::Superseded).any(|intent| intent.builds > 0)
}

fn superseded_means_mismatch() -> Property<Intents> {
    let about = "A Superseded write did not land, and its member read another value";
    Property::always("superseded-means-mismatch", about, superseded_writes_saw_another_value)
        .requirements(&["GRD-8", "GRD-13"])
        .witness(
            "a write is Superseded, yet the field holds the expected value again",
            a_superseded_write_would_now_pass,
        )
}

fn superseded_writes_saw_another_value(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    intents_in(state, Status::Superseded).all(|intent| {
        let saw_another_value = intent.found.is_some() && intent.found != intent.operation.replaces;
        saw_another_value && !history.took_effect(intent.id())
    })
}

fn a_superseded_write_would_now_pass(_: &Intents, state: &State) -> bool {
    state.members.iter().any(|member| {
        member.intents.iter().any(|intent| {
            intent.status == Status::Superseded && intent.operation.replaces == Some(member.value)
        })
    })
}

/// A guard compares values and not versions. This is allowed, and a caller should know of it.
fn aba() -> Property<Intents> {
    let about =
        "A guard passes although the field changed and changed back since its caller read it";
    Property::possible("aba", about).requirements(&["GRD-10"]).witness(
        "another write took effect between a guarded write's builds",
        a_guard_missed_a_change,
    )
}

/// A guarded write replaced the value that it expected, although a commit wrote another value
/// between the write's first stored attempt and the one that took effect.
fn a_guard_missed_a_change(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    all_intents(state).any(|intent| {
        let Some(expected) = intent.guard else { return false };
        let first = state.log.envelopes().find(|envelope| envelope.intent == intent.id());
        let Some(first) = first else { return false };

        let effect = history.effect(intent.id());
        let commits_since = history.commits.iter().skip(first.epoch.into());
        let changed_in_between = commits_since
            .take_while(|&at| at < effect.at)
            .any(|at| matches!(state.log[at].change, Change::Write(value) if value != expected));
        effect.replaced == Some(expected) && changed_in_between
    })
}

fn all_intents(state: &State) -> impl Iterator<Item = &Intent> {
    state.members.iter().flat_map(|member| &member.intents)
}

fn intents_in(state: &State, status: Status) -> impl Iterator<Item = &Intent> {
    all_intents(state).filter(move |intent| intent.status == status)
}

fn is_final(intent: &Intent) -> bool {
    matches!(intent.status, Status::Processed | Status::Superseded | Status::Error)
}
