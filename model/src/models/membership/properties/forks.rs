//! A restored member says that it has forked exactly if it has, loses no message unnoticed, and comes back.

use super::Facts;
use crate::define::Property;
use crate::models::intents::Kind;
use crate::models::membership::{Ending, Member, Membership, OUTSIDER, Position, Request};
use crate::models::membership::{Standing, State};

pub(super) fn fork_reported() -> Property<Membership> {
    let about =
        "A member that has read an own commit which it cannot apply says that it has forked";
    of_every_member!(always "fork-reported", about, reports_its_fork)
        .compares(&["lost commits", "standing", "cursor"])
        .requirements(&["MEM-23", "MEM-24"])
        .witness("a member has forked", |_, state| {
            state.members.iter().any(|member| member.standing == Standing::Forked)
        })
}

fn reports_its_fork(facts: &Facts, member: &Member) -> bool {
    let has_read_it = fork_of(facts, member).is_some_and(|at| at <= member.queue.cursor);
    !has_read_it || member.standing == Standing::Forked
}

/// The lost commit of the stay that the member is in, or stopped in.
fn fork_of(facts: &Facts, member: &Member) -> Option<Position> {
    facts.history.stay(member.id(), member.anchor)?.fork
}

pub(super) fn no_false_fork() -> Property<Membership> {
    let about = "A member says that it has forked only at such a commit";
    of_every_member!(always "no-false-fork", about, reports_no_other_fork)
        .compares(&["lost commits", "standing"])
        .requirements(&["MEM-23", "MEM-26"])
        .witness("an active member has read the intruder's junk", |_, state| {
            let mut active = state.members.iter().filter(|it| it.standing == Standing::Active);
            active.any(|member| {
                member.queue.cursor.0 > 0 && state.node.log[member.queue.cursor].sender == OUTSIDER
            })
        })
}

fn reports_no_other_fork(facts: &Facts, member: &Member) -> bool {
    member.standing != Standing::Forked || fork_of(facts, member) == Some(member.queue.cursor)
}

pub(super) fn no_key_used_twice() -> Property<Membership> {
    let about =
        "A message that is reported as applied has an attempt whose key no lost message had spent";
    of_every_member!(always "no-key-used-twice", about, trusts_only_fresh_keys)
        .compares(&["log", "messages"])
        .requirements(&["MEM-27", "INT-11"])
        .witness("a message was built with a key that a lost one had spent", |model, state| {
            let facts = Facts::of(model, state);
            facts.history.messages.iter().any(|at| has_spent_key(&facts, at))
        })
}

/// The model's readers count no keys, and show such a message. Real ones cannot open it.
fn trusts_only_fresh_keys(facts: &Facts, member: &Member) -> bool {
    member.told().all(|(intent, ending)| {
        let mut attempts =
            facts.history.messages.iter().filter(|&at| facts.node.log[at].intent == intent);
        ending != Ending::Applied
            || facts.model.call(intent).request != Request::Message
            || attempts.any(|at| !has_spent_key(facts, at))
    })
}

/// Whether a restored member built the message at `at` in an epoch in which it has lost another.
fn has_spent_key(facts: &Facts, at: Position) -> bool {
    let Facts { node, state, .. } = facts;
    let lost = state.lost.unwrap_or_default();
    !lost.contains(at)
        && lost.iter().any(|earlier| {
            earlier < at
                && node.log[earlier].kind == Kind::Message
                && node.log[earlier].sender == node.log[at].sender
                && node.sealed_in(earlier) == node.sealed_in(at)
        })
}

pub(super) fn forked_member_returns() -> Property<Membership> {
    let about = "In the end a forked member that was added again has joined, and one that knows of a \
                 loss has a key package on the node by which it can be added";
    of_every_member!(eventually "forked-member-returns", about, is_back_or_can_be_added)
        .compares(&["members", "standing", "welcomes kept"])
        .requirements(&["MEM-25"])
        .witness("a member is active in the stay after a fork", a_fork_has_healed)
}

fn is_back_or_can_be_added(facts: &Facts, member: &Member) -> bool {
    let mut stays = facts.history.stays_of(member.id());
    let has_way_back = stays.any(|stay| stay.anchor > member.anchor && !facts.is_stranded(stay));
    let is_left_behind = fork_of(facts, member).is_some() && has_way_back;

    let mut later = facts.true_welcomes(member.id()).filter(|(_, it)| it.anchor > member.anchor);
    let knows_of_loss = member.standing == Standing::Forked
        || later.any(|(_, welcome)| facts.keys_were_lost(welcome));
    let can_be_added = member.keys.held.contains(facts.node.packages[member.id().index()]);
    !is_left_behind && (can_be_added || !knows_of_loss)
}

fn a_fork_has_healed(model: &Membership, state: &State) -> bool {
    Facts::of(model, state).history.stays.iter().any(|stay| {
        let member = &state.members[stay.member.index()];
        stay.fork.is_some() && member.standing == Standing::Active && member.anchor > stay.anchor
    })
}
