//! Works out the Adds, the Removes and the new listing of an own commit.

use std::collections::{BTreeMap, BTreeSet};

use super::listing::encode_entry;
use super::{Installation, Leaf, Listing, Logs, Objection};
use crate::cores::components::{Error, InboxId, Key, Mutation, Shape};
use crate::shells::mls::refusal;

/// What a plan rests on.
pub(in crate::shells::mls) struct Planner<'a> {
    pub(in crate::shells::mls) own: Leaf,
    pub(in crate::shells::mls) listing: &'a Listing,
    /// The keys of the group's leaves.
    pub(in crate::shells::mls) tree: &'a BTreeSet<Installation>,
    pub(in crate::shells::mls) logs: &'a Logs,
    /// The entries to move on to. Key packages have been fetched for these, and for no later ones.
    pub(in crate::shells::mls) latest: &'a BTreeMap<InboxId, u64>,
}

#[derive(Debug, Default)]
pub(in crate::shells::mls) struct Plan {
    pub(in crate::shells::mls) adds: Vec<Leaf>,
    pub(in crate::shells::mls) removes: BTreeSet<Installation>,
    pub(in crate::shells::mls) sequence_ids: BTreeMap<InboxId, u64>,
    /// The installations without a leaf, under the inbox whose entry lists them.
    failed: BTreeMap<InboxId, Vec<Vec<u8>>>,
}

impl Planner<'_> {
    /// The installations that the latest entries bring, and that need a key package.
    pub(in crate::shells::mls) fn newcomers(&self) -> Result<Vec<Installation>, Objection> {
        let mut newcomers = Vec::new();
        for (&inbox, &latest) in self.latest {
            let listed = self.listing.sequence_ids.get(&inbox).copied().unwrap_or(0);
            if latest > listed {
                let had = self.logs.at(inbox, listed)?;
                newcomers.extend(self.gained(&had, &self.logs.at(inbox, latest)?));
            }
        }
        Ok(newcomers)
    }

    /// Adds and removes these inboxes, and brings the others up to date. Only a leaf that `can_be_added`
    /// gets an Add, and the rest are listed as failed.
    pub(in crate::shells::mls) fn plan(
        &self,
        entering: &BTreeSet<InboxId>,
        leaving: &BTreeSet<InboxId>,
        can_be_added: impl Fn(Leaf) -> bool,
    ) -> Result<Plan, Objection> {
        let mut plan = Plan::default();
        let listed = &self.listing.sequence_ids;
        for &inbox in listed.keys().chain(entering).collect::<BTreeSet<_>>() {
            let old = listed.get(&inbox).copied().unwrap_or(0);
            let had = self.logs.at(inbox, old)?;
            if leaving.contains(&inbox) {
                self.lose(&mut plan, had);
                continue;
            }

            let new = self.latest.get(&inbox).copied().unwrap_or(0).max(old);
            let has = self.logs.at(inbox, new)?;
            let lost = &had - &has;
            let gained = self.gained(&had, &has).into_iter().map(|key| Leaf { inbox, key });
            let adds: Vec<_> = gained.filter(|&leaf| can_be_added(leaf)).collect();
            if !listed.contains_key(&inbox) && adds.is_empty() {
                return Err(Objection::Invalid(refusal::INVALID_KEY_PACKAGE));
            }
            // A failed installation gets no second chance, so one without a key package waits for as
            // long as nothing else moves. And no member can commit its own removal.
            let has_news = old == 0 || !adds.is_empty() || !lost.is_empty();
            if !has_news || lost.contains(&self.own.key) {
                self.list(&mut plan, inbox, old, had);
                continue;
            }
            let added = adds.iter().map(|leaf| leaf.key).collect();
            self.list(&mut plan, inbox, new, &has - &added);
            self.lose(&mut plan, lost);
            plan.adds.extend(adds);
        }
        Ok(plan)
    }

    fn gained(
        &self,
        had: &BTreeSet<Installation>,
        has: &BTreeSet<Installation>,
    ) -> Vec<Installation> {
        has.difference(had).filter(|&key| !self.tree.contains(key)).copied().collect()
    }

    /// Lists an inbox, and as failed those of the installations `not_added` that have no leaf. A
    /// newcomer refuses a welcome in which one is missing without that excuse.
    fn list(
        &self,
        plan: &mut Plan,
        inbox: InboxId,
        sequence_id: u64,
        not_added: BTreeSet<Installation>,
    ) {
        plan.sequence_ids.insert(inbox, sequence_id);
        plan.failed
            .entry(inbox)
            .or_default()
            .extend(not_added.difference(self.tree).map(Vec::from));
    }

    /// Readers want a Remove for each lost installation, unless it is still listed as failed. Its own
    /// inbox may be leaving, so the committer's entry lists it.
    fn lose(&self, plan: &mut Plan, lost: BTreeSet<Installation>) {
        for key in lost {
            if self.tree.contains(&key) {
                plan.removes.insert(key);
            } else {
                plan.failed.entry(self.own.inbox).or_default().push(key.into());
            }
        }
    }
}

impl Plan {
    pub(in crate::shells::mls) fn listing(&self) -> Listing {
        let failed = self.failed.values().flatten().cloned().collect();
        Listing { sequence_ids: self.sequence_ids.clone(), failed }
    }

    /// The delta that takes the membership component from `stored` to this plan.
    pub(in crate::shells::mls) fn delta(&self, stored: &[u8]) -> Result<Vec<u8>, Error> {
        let mut entries = BTreeMap::new();
        for (inbox, &sequence_id) in &self.sequence_ids {
            let failed = self.failed.get(inbox).cloned().unwrap_or_default();
            entries.insert(Key::Inbox(*inbox), encode_entry(sequence_id, failed));
        }
        let stored: BTreeMap<_, _> = Shape::InboxMap.decode(stored)?.into_iter().collect();

        let mut mutations = Vec::new();
        for (&key, entry) in &entries {
            match stored.get(&key) {
                None => mutations.push(Mutation::Insert(key, entry)),
                Some(old) if old != entry => mutations.push(Mutation::Update(key, entry)),
                Some(_) => {}
            }
        }
        let leaving = stored.keys().filter(|key| !entries.contains_key(key));
        mutations.extend(leaving.map(|&key| Mutation::Delete(key)));
        Shape::InboxMap.encode_delta(&mutations)
    }
}
