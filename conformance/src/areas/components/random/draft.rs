//! A commit in the making.

use fastrand::Rng;
use lockstep_reference::components::{self as reference, Client, Dictionary, InboxId};

use super::collections::Key;
use super::group::Group;
use super::{below, component, shuffle};
use crate::areas::components::commits::{self, Parts};
use crate::areas::components::format::{By, CommitInput, Inbox, Proposed};
use crate::harness::random::pick;

pub(super) struct Draft {
    pub(super) group: Group,
    pub(super) input: CommitInput,
    stored: Dictionary,
    /// A client that keeps to the core rules alone.
    client: Client,
}

impl Draft {
    /// The client is seldom paused, and a gate is mostly at or below the stored floor.
    pub(super) fn new(rng: &mut Rng, group: Group, is_gated: bool) -> Self {
        let values = group.dictionary.iter();
        let mut input = CommitInput {
            client_version: group.floor.step(rng, &[0, 3, 3, 9]).version(),
            hardened_floor: None,
            dictionary: values.map(|(&id, value)| (component(id), value.clone().into())).collect(),
            proposals: Vec::new(),
            adds: Vec::new(),
            removes: Vec::new(),
        };
        let Parts { dictionary: stored, client, .. } = Parts::of(&input);
        if is_gated {
            input.hardened_floor = Some(group.floor.step(rng, &[-2, -1, -1, 0, 0, 0, 1]).version());
        }
        Self { group, input, stored, client }
    }

    pub(super) fn super_admin(&self) -> Key {
        self.group.members[0].clone()
    }

    pub(super) fn add(&mut self, proposer: &[u8], id: u16, payload: Option<Vec<u8>>) {
        self.input.proposals.push(proposal(proposer, id, payload));
    }

    /// Adds a proposal that passes arrival and fits those before it, if a few tries find one.
    pub(super) fn add_sound(&mut self, rng: &mut Rng, focus: &[u16]) {
        let Ok(receiver) = reference::Group::open(&self.stored, &self.client) else { return };
        for _ in 0..3 {
            let id = pick(rng, focus);
            let before = self.group.collections.get(&id).cloned();
            let payload = self.group.payload(rng, id);
            for proposer in [pick(rng, &self.group.members), self.super_admin()] {
                let candidate = proposal(&proposer, id, payload.clone());
                if receiver.admit(commits::proposed(&candidate)).is_ok() {
                    self.input.proposals.push(candidate);
                    return;
                }
            }
            self.group.collections.extend(before.map(|collection| (id, collection)));
        }
    }

    /// Puts in, anywhere, a proposal by any member or with a flaw.
    pub(super) fn add_doubtful(&mut self, rng: &mut Rng, focus: &[u16]) {
        let id = pick(rng, focus);
        let doubtful = if rng.bool() {
            proposal(&self.super_admin(), id, Some(self.group.flawed_payload(rng, id)))
        } else {
            proposal(&pick(rng, &self.group.members[1..]), id, self.group.payload(rng, id))
        };
        let place = below(rng, self.input.proposals.len() + 1);
        self.input.proposals.insert(place, doubtful);
    }

    pub(super) fn shuffle(&mut self, rng: &mut Rng) {
        shuffle(rng, &mut self.input.proposals);
    }

    /// The commit, whose proposals travel in one way or in several.
    pub(super) fn commit(mut self, rng: &mut Rng) -> CommitInput {
        let ways = [None, Some(By::Value), Some(By::Reference)];
        let ways = &ways[pick(rng, &[0..1, 1..2, 1..2, 0..2, 0..3, 1..3])];
        for proposal in &mut self.input.proposals {
            proposal.by = pick(rng, ways);
        }
        self.input
    }

    pub(super) fn all_by(mut self, by: By) -> CommitInput {
        for proposal in &mut self.input.proposals {
            proposal.by = Some(by.clone());
        }
        self.input
    }
}

fn proposal(proposer: &[u8], id: u16, payload: Option<Vec<u8>>) -> Proposed {
    let payload = payload.map(Into::into);
    Proposed { proposer: inbox(proposer), component: component(id), payload, by: None }
}

pub(super) fn inbox(key: &[u8]) -> Inbox {
    Inbox(InboxId(key.try_into().expect("an inbox is drawn with 32 bytes")))
}
