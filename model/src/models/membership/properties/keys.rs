//! A member has the keys of a key package for as long as they can be needed, and no longer.

use super::Facts;
use crate::define::Property;
use crate::models::membership::{Member, Membership, Package};

pub(super) fn keys_kept() -> Property<Membership> {
    let about = "A member has the keys of the package that the node hands out, and of every welcome for \
                 a later stay";
    of_every_member!(always "keys-kept", about, holds_the_keys_that_it_needs)
        .compares(&["welcomes", "keys"])
        .requirements(&["MEM-21", "MEM-22"])
        .witness("a kept welcome needs a package whose time is up", |_, state| {
            state.members.iter().any(|member| {
                member.kept.iter().any(|id| member.keys.spent.contains(state.node[id].package))
            })
        })
}

fn holds_the_keys_that_it_needs(facts: &Facts, member: &Member) -> bool {
    if facts.state.was_restored(member.id()) {
        // The copy lacks the keys that were made after it.
        return true;
    }
    let held = member.keys.held;
    let mut later = facts.true_welcomes(member.id()).filter(|(_, it)| it.anchor > member.anchor);
    held.contains(facts.node.packages[member.id().index()])
        && later.all(|(_, welcome)| held.contains(welcome.package))
}

pub(super) fn spent_keys_erased() -> Property<Membership> {
    let about = "In the end the node hands out each member's newest package, and a package whose time \
                 is up has keys only if a kept welcome needs them";
    of_every_member!(eventually "spent-keys-erased", about, is_rid_of_old_packages)
        .compares(&["keys"])
        .requirements(&["INT-40", "MEM-22"])
        .witness("the keys of a first package are gone", |_, state| {
            state.members.iter().any(|member| !member.keys.held.contains(Package::default()))
        })
}

fn is_rid_of_old_packages(facts: &Facts, member: &Member) -> bool {
    let is_replaced = facts.node.packages[member.id().index()] == member.keys.newest;
    let mut spent = member.keys.spent.iter();
    (is_replaced || facts.state.was_restored(member.id()))
        && spent.all(|package| member.kept.iter().any(|id| facts.node[id].package == package))
}
