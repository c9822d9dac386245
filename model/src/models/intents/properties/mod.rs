//! The claims of spec/intents.md and spec/guard.md.
//!
//! Each claim is followed by the predicate that states it, and then by its witness: a situation
//! that a search must reach, or the claim might hold only because nothing put it to the test. "Took
//! effect" is judged by the [history](super::history) of the log, and never by a member.
//!
//! `concerns` says whom a violation is about, which matters when members run different designs. That
//! is the member whose state or whose intent is wrong, whoever caused it.
//!
//! `order_free` lets a large search take one order of steps that commute. Each claim here has it, because it
//! is about one member's own step, or about that member and the log, or else is broken for good once it is
//! broken. Leave it off a claim that compares how far two members have come.

mod guard;
mod queue;
mod reading;
mod results;

use super::{Action, Intent, Intents, Member, MemberId, State, Status};
use crate::define::Property;

/// The claims of the `intents` model. It shares its transitions with `guard`, so neither may let pass
/// what the other forbids. Each begins with its own.
pub(super) fn of_intents() -> Vec<Property<Intents>> {
    let mut properties = about_intents();
    properties.extend(about_guards());
    properties
}

/// The claims of the `guard` model, and a situation that whoever uses a guard should know of.
pub(super) fn of_guard() -> Vec<Property<Intents>> {
    let mut properties = about_guards();
    properties.extend(about_intents());
    properties.push(guard::aba());
    properties
}

fn about_guards() -> Vec<Property<Intents>> {
    vec![guard::no_lost_update(), guard::superseded_means_mismatch()]
}

fn about_intents() -> Vec<Property<Intents>> {
    vec![
        reading::agreement(),
        reading::follows_the_log(),
        reading::cursor_advances(),
        reading::same_value(),
        reading::messages_shown(),
        reading::message_order(),
        results::at_most_once(),
        results::truthful_result(),
        results::effect_reported(),
        results::legal_transitions(),
        results::only_faults_cost_attempts(),
        results::faults_cost_attempts(),
        queue::refused_for_cause(),
        queue::queue_survives(),
        queue::publishes_in_order(),
        queue::sends_what_was_asked(),
        queue::resent_for_cause(),
        queue::rebuilt_for_cause(),
        queue::acceptable_to_shipped(),
        results::every_intent_resolves(),
    ]
}

/// A step changes only the member that takes it, so it is that member whom a wrong step concerns.
fn takes_step(model: &Intents, _: &State, action: Action, _: &State, member: MemberId) -> bool {
    model.member_of(action) == Some(member)
}

/// One intent, on both sides of a step.
struct Moved<'a> {
    /// Its member, after the step.
    member: &'a Member,
    was: &'a Intent,
    is: &'a Intent,
}

/// The intents that a step changed. One that it lost is for `queue-survives` to find.
fn moved<'a>(before: &'a State, after: &'a State) -> impl Iterator<Item = Moved<'a>> {
    before.members.iter().zip(&after.members).flat_map(|(earlier, member)| {
        earlier.intents.iter().filter_map(move |was| {
            let is = successor(member, was).filter(|&is| is != was)?;
            Some(Moved { member, was, is })
        })
    })
}

/// What has become of an intent that `member` had earlier.
fn successor<'a>(member: &'a Member, was: &Intent) -> Option<&'a Intent> {
    member.intents.iter().find(|intent| intent.operation.intent == was.operation.intent)
}

fn all_intents(state: &State) -> impl Iterator<Item = &Intent> {
    state.members.iter().flat_map(|member| &member.intents)
}

fn intents_in(state: &State, status: Status) -> impl Iterator<Item = &Intent> {
    all_intents(state).filter(move |intent| intent.status == status)
}

/// The oldest intent of `member` in this state.
fn first_in(member: &Member, status: Status) -> Option<&Intent> {
    member.intents.iter().find(|intent| intent.status == status)
}

fn is_final(intent: &Intent) -> bool {
    matches!(intent.status, Status::Processed | Status::Superseded | Status::Error)
}
