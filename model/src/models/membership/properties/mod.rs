//! The claims of spec/membership.md.
//!
//! Each claim is about every member. It is followed by the predicate that states it of one, and has a
//! witness: a situation that a search must reach, or the claim might hold only because nothing put it
//! to the test. Who has a leaf, and what took effect, is judged by the [history](super::history) of the
//! log, and never by a member.

/// A property that holds if `$claim` does of every member. A violation concerns those of whom it fails,
/// which tells in a mixed group who has been harmed.
macro_rules! of_every_member {
    (always $name:literal, $about:expr, $claim:ident) => {
        Property::always($name, $about, |model, state| Facts::of(model, state).all($claim))
            .concerns(|model, state, id| !Facts::of(model, state).one(id, $claim))
    };
    (eventually $name:literal, $about:expr, $claim:ident) => {
        Property::eventually(
            $name,
            $about,
            |model, state| Facts::of(model, state).all($claim),
            super::FAIRNESS,
        )
        .concerns(|model, state, id| !Facts::of(model, state).one(id, $claim))
    };
    (every_step $name:literal, $about:expr, $claim:ident) => {
        Property::<Membership>::every_step($name, $about, |model, before, action, after| {
            let mut members = before.members.iter();
            members.all(|was| super::admits_step(model, was, action, after, $claim))
        })
        .step_concerns(|model, before, action, after, id| {
            !super::admits_step(model, &before.members[id.index()], action, after, $claim)
        })
    };
}

mod forks;
mod keys;
mod results;
mod stays;
mod welcomes;

use super::history::{History, Stay};
use super::{Action, Member, MemberId, Membership, Node, Origin, State, Welcome, WelcomeId};
use crate::define::Property;

pub(super) fn all() -> Vec<Property<Membership>> {
    vec![
        stays::active_members_agree(),
        stays::active_only_with_leaf(),
        stays::messages_of_its_stays(),
        stays::good_state_kept(),
        stays::stays_in_order(),
        welcomes::no_welcome_without_add(),
        welcomes::no_welcome_lost(),
        results::truthful_result(),
        results::ends_for_cause(),
        results::stopping_ends_intents(),
        keys::keys_kept(),
        forks::fork_reported(),
        forks::no_false_fork(),
        forks::no_key_used_twice(),
        stays::ends_active_with_leaf(),
        welcomes::every_listed_member_joins(),
        results::every_intent_ends(),
        keys::spent_keys_erased(),
        forks::forked_member_returns(),
    ]
}

/// What every liveness claim assumes.
const FAIRNESS: (&str, fn(&Action) -> bool) = (
    "members keep publishing, sending welcomes, reading both logs, joining and uploading",
    is_fair,
);

/// Progress must not depend on a fault, a further call, the clock, a backup or the intruder.
fn is_fair(action: &Action) -> bool {
    let is_work = matches!(
        action,
        Action::Publish(..)
            | Action::Receive(_)
            | Action::SendWelcome(..)
            | Action::ReadWelcomes(..)
            | Action::Join(..)
            | Action::Upload(..)
    );
    is_work && !action.is_fault()
}

/// Judges what a step did to the member that was `was` before it. A restore is none of its doing.
fn admits_step(
    model: &Membership,
    was: &Member,
    action: Action,
    after: &State,
    claim: fn(&Facts, &Member, &Member) -> bool,
) -> bool {
    let is = &after.members[was.id().index()];
    was == is || matches!(action, Action::Restore(_)) || claim(&Facts::of(model, after), was, is)
}

/// One state, with what its log means.
struct Facts<'a> {
    model: &'a Membership,
    state: &'a State,
    node: &'a Node,
    history: History,
}

impl<'a> Facts<'a> {
    fn of(model: &'a Membership, state: &'a State) -> Self {
        Self { model, state, node: &state.node, history: History::of(model, state) }
    }

    fn all(&self, claim: fn(&Self, &Member) -> bool) -> bool {
        self.state.members.iter().all(|member| claim(self, member))
    }

    fn one(&self, id: MemberId, claim: fn(&Self, &Member) -> bool) -> bool {
        claim(self, &self.state.members[id.index()])
    }

    /// The welcomes for this member that its adders made.
    fn true_welcomes(&self, id: MemberId) -> impl Iterator<Item = (WelcomeId, &Welcome)> {
        let welcomes = self.node.welcomes();
        welcomes.filter(move |(_, welcome)| welcome.to == id && welcome.origin == Origin::Add)
    }

    /// The welcome that the node has for a stay.
    fn welcome_for(&self, stay: Stay) -> Option<&Welcome> {
        let mut welcomes = self.true_welcomes(stay.member).map(|(_, welcome)| welcome);
        welcomes.find(|welcome| welcome.anchor == stay.anchor)
    }

    /// Whether a restored file has lost the keys that open this welcome.
    fn keys_were_lost(&self, welcome: &Welcome) -> bool {
        let newcomer = &self.state.members[welcome.to.index()];
        self.state.was_restored(welcome.to) && !newcomer.keys.held.contains(welcome.package)
    }

    /// Whether a restored file has lost the Add that began this stay, and with it the owed welcome.
    fn welcome_was_lost(&self, stay: Stay) -> bool {
        self.state.lost.is_some_and(|lost| lost.contains(stay.anchor))
    }

    /// Whether a restored file has closed the way into this stay. The specification assumes that none does.
    fn is_stranded(&self, stay: Stay) -> bool {
        match self.welcome_for(stay) {
            Some(welcome) => self.keys_were_lost(welcome),
            None => self.welcome_was_lost(stay),
        }
    }
}
