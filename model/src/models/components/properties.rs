//! The claims of spec/components.md.

use super::{Change, Client, Dictionary, Member, Proposal, Registry, Role, Route, State};
use crate::define::{Property, Rule};

pub(super) fn all() -> Vec<Property<Registry>> {
    vec![
        Property {
            name: "agreement",
            about: "Members that are not paused accept the same commits, with the same result",
            requirements: &["REG-22", "REG-28", "REG-35"],
            rule: Rule::Always(|_, state: &State| {
                let alike = |member: &Member| {
                    member.paused || member.dictionary == state.members[0].dictionary
                };
                !state.seen.fork && (state.route.is_some() || state.members.iter().all(alike))
            }),
            witness: (
                "a later member judges a commit by reference that Alice has accepted",
                |_, state| {
                    (state.route, state.accepted, state.held)
                        == (Some(Route::Separately), Some(true), Some(true))
                },
            ),
        },
        Property {
            name: "one-registry",
            about: "Apply and validate judge each proposal against the same registry",
            requirements: &["REG-26", "REG-33"],
            rule: Rule::Always(|_, state: &State| !state.seen.stages_differ),
            witness: ("a commit writes X and then registers it", |_, state| {
                let changes: Vec<_> = state.batch.iter().map(|proposal| proposal.change).collect();
                state.route.is_some() && matches!(changes[..], [Change::Write, Change::Register(_)])
            }),
        },
        Property {
            name: "no-write-without-authority",
            about: "Each proposal of an accepted commit was its proposer's to make",
            requirements: &["REG-12", "REG-22"],
            rule: Rule::Always(|_, state: &State| !state.seen.unauthorised),
            witness: (
                "a commit with a proposal beyond its proposer's rights is sent",
                |_, state| {
                    state.route.is_some()
                        && !is_authorised(state.members[0].dictionary, &state.batch)
                },
            ),
        },
        Property {
            name: "stays-migrated",
            about: "No member ever loses the registry",
            requirements: &["REG-16"],
            rule: Rule::Always(|_, state: &State| {
                state.members.iter().all(|member| member.dictionary.migrated)
            }),
            witness: ("a super admin's Remove of the registry is sent", |_, state| {
                let removal = Proposal { change: Change::RemoveRegistry, role: Role::SuperAdmin };
                state.route.is_some() && state.batch.contains(&removal)
            }),
        },
        Property {
            name: "old-client-pauses",
            about: "An old client pauses only under a raised floor, and until then keeps up with the group",
            requirements: &["REG-19", "REG-25"],
            rule: Rule::Always(|_, state: &State| {
                let group = state.members[0].dictionary;
                let mut old = state.members.iter().filter(|member| member.client == Client::Old);
                state.route.is_some()
                    || old
                        .all(|old| if old.paused { group.raised } else { old.dictionary == group })
            }),
            witness: ("an old client is paused", |_, state| {
                state.members.iter().any(|member| member.paused)
            }),
        },
    ]
}

/// Whether every proposal has a right behind it: its proposer's rank, the stored entry, or, where
/// there is none, one that a super admin inserts in the same batch.
pub(super) fn is_authorised(stored: Dictionary, batch: &[Proposal]) -> bool {
    let grants = |writer, grant: &Proposal| {
        grant.role == Role::SuperAdmin
            && matches!(grant.change, Change::Register(policy) if policy.allows(writer))
    };
    batch.iter().all(|&Proposal { change, role }| match (change, stored.entry) {
        (Change::Write, Some(policy)) => policy.allows(role),
        (Change::Write, None) => batch.iter().any(|grant| grants(role, grant)),
        _ => role == Role::SuperAdmin,
    })
}
