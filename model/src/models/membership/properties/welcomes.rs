//! Every Add that takes effect has a welcome, no other has one, and none is lost on its way.

use super::Facts;
use crate::define::Property;
use crate::models::membership::{Member, Membership, Request, Standing, State};

pub(super) fn no_welcome_without_add() -> Property<Membership> {
    let about =
        "A member is welcomed only for an Add that won its epoch, and with the state after it";
    of_every_member!(always "no-welcome-without-add", about, has_only_true_welcomes)
        .compares(&["welcomes", "valid commits"])
        .requirements(&["MEM-2", "MEM-5", "MEM-10"])
        .witness("an Add has lost its epoch", an_add_has_lost)
}

fn has_only_true_welcomes(facts: &Facts, member: &Member) -> bool {
    facts.true_welcomes(member.id()).all(|(_, welcome)| {
        facts.history.stay(member.id(), welcome.anchor).is_some()
            && welcome.author == facts.node.log[welcome.anchor].sender
            && welcome.commits == facts.history.commits_up_to(welcome.anchor)
    })
}

fn an_add_has_lost(model: &Membership, state: &State) -> bool {
    let Facts { node, history, .. } = Facts::of(model, state);
    node.log.iter().any(|(at, _)| {
        matches!(model.request_at(node, at), Some(Request::Add(_))) && !history.commits.contains(at)
    })
}

pub(super) fn no_welcome_lost() -> Property<Membership> {
    let about = "A welcome for a later stay is kept from when the welcome cursor passes it";
    of_every_member!(always "no-welcome-lost", about, keeps_passed_welcomes)
        .compares(&["welcomes", "standing", "welcome cursor", "welcomes kept"])
        .requirements(&["MEM-11", "MEM-15", "MEM-17"])
        .witness("a member keeps one welcome, and has another to read", |_, state| {
            let mut members = state.members.iter();
            members.any(|it| !it.kept.is_empty() && !it.unread_welcomes(&state.node).is_empty())
        })
}

fn keeps_passed_welcomes(facts: &Facts, member: &Member) -> bool {
    facts.true_welcomes(member.id()).all(|(id, welcome)| {
        id > member.welcome_cursor
            || member.kept.contains(id)
            || welcome.anchor <= member.anchor
            || facts.keys_were_lost(welcome)
    })
}

pub(super) fn every_listed_member_joins() -> Property<Membership> {
    let about = "In the end the node has a welcome for every Add that took effect, and everyone who has \
                 a leaf has joined";
    of_every_member!(eventually "every-listed-member-joins", about, is_welcomed_and_has_joined)
        .compares(&["members", "standing", "welcomes owed to"])
        .requirements(&["MEM-2", "MEM-6", "MEM-8"])
        .witness("a removed member owes a welcome", |_, state| {
            state.members.iter().any(|it| it.standing == Standing::Removed && !it.owed.is_empty())
        })
}

fn is_welcomed_and_has_joined(facts: &Facts, member: &Member) -> bool {
    facts.history.stays_of(member.id()).filter(|stay| stay.was_added()).all(|stay| {
        let is_sent = facts.welcome_for(stay).is_some() || facts.welcome_was_lost(stay);
        let has_joined = member.stays.contains(stay.anchor);
        is_sent && (has_joined || stay.removal.is_some() || facts.is_stranded(stay))
    })
}
