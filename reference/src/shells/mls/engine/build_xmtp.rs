//! From a change to the draft of a commit, in an XMTP group.

use std::collections::{BTreeMap, BTreeSet};

use openmls::prelude::*;

use super::build::Draft;
use super::identity::CIPHERSUITE;
use super::transaction::{GroupTransaction, Halt};
use super::{context, identity_logs, lookup};
use crate::cores::components::{self, Changes, ComponentId, InboxId};
use crate::shells::mls::request::Change;
use crate::shells::mls::xmtp::{Commit, Leaf, Legacy, Move, Planner, Settings, bootstrap};
use crate::shells::mls::{Error, Update, refusal};

impl GroupTransaction<'_> {
    pub(super) fn draft_xmtp(&self, change: &Change) -> Result<Draft, Halt> {
        let settings = context::settings(self.mls.extensions())?;
        match (change, settings) {
            (Change::Members { add, remove }, settings) => {
                let entering = add.iter().copied().map(InboxId).collect();
                let leaving = remove.iter().copied().map(InboxId).collect();
                self.draft_members(settings, &entering, &leaving)
            }
            (Change::Write(update), Settings::Legacy(legacy)) => {
                draft_legacy_write(*legacy, std::slice::from_ref(update))
            }
            (Change::Update(updates), Settings::Legacy(legacy)) => {
                draft_legacy_write(*legacy, updates)
            }
            (Change::RaiseFloor, Settings::Legacy(legacy)) if !bootstrap::has_floor(&legacy) => {
                draft_legacy_write(*legacy, &[Update::set(ComponentId::FLOOR, bootstrap::FLOOR)])
            }
            (Change::Migrate, Settings::Legacy(legacy)) => self.draft_bootstrap(&legacy),
            _ => self.draft(change),
        }
    }

    /// Judges a draft as its receivers will judge the commit, apart from the registry's rules.
    pub(super) fn rehearse_xmtp(&self, draft: &Draft, changes: &Changes) -> Result<(), Halt> {
        let before = context::settings(self.mls.extensions())?;
        let after = match (&before, &draft.extensions) {
            (Settings::Legacy(legacy), Some(after)) if bootstrap::drops_legacy(after) => {
                let body: Vec<_> = draft.updates.iter().map(Update::proposal).collect();
                return Ok(bootstrap::check(legacy, self.identity.inbox, &body, after)?);
            }
            (_, Some(extensions)) => context::settings(extensions)?,
            (Settings::Migrated { dictionary, .. }, None) => {
                let mut dictionary = dictionary.clone();
                dictionary.merge(changes.clone());
                Settings::migrated(dictionary)?
            }
            (Settings::Legacy(_), None) => before.clone(),
        };
        let proposer = self.identity.inbox;
        let commit = Commit {
            before: &before,
            after: &after,
            tree: lookup::tree(&self.mls),
            committer: self.identity.leaf(),
            adds: draft.adds.iter().map(|&(leaf, _)| Move { leaf, proposer }).collect(),
            removes: draft.removes.iter().map(|&(leaf, _)| Move { leaf, proposer }).collect(),
        };
        match self.check_xmtp(&commit) {
            // Nothing has been sent, so a request that would stop the member is only refused.
            Err(Halt::Passing(Error::Paused)) => {
                Err(Halt::Invalid(components::Error::ProtocolVersionTooLow.code()))
            }
            Err(Halt::Passing(Error::CannotFollow(_) | Error::IdentityLogsLag(_))) => {
                Err(Halt::Invalid(refusal::INVALID_COMMIT))
            }
            checked => checked,
        }
    }

    /// Whether a commit that only follows the identity logs has anything to do, and may be made.
    pub(super) fn has_installations_to_update(&self) -> Result<bool, Error> {
        match self.plan(&Change::UPDATE_INSTALLATIONS, &[]) {
            Ok(planned) => Ok(planned.is_some()),
            Err(Halt::Invalid(_)) => Ok(false),
            Err(Halt::Passing(error)) => Err(error),
        }
    }

    fn draft_members(
        &self,
        settings: Settings,
        entering: &BTreeSet<InboxId>,
        leaving: &BTreeSet<InboxId>,
    ) -> Result<Draft, Halt> {
        let listing = settings.listing();
        let inboxes = listing.sequence_ids.keys().chain(entering).copied();
        let planner = Planner {
            own: self.identity.leaf(),
            listing,
            tree: &lookup::tree(&self.mls),
            logs: &identity_logs::load_all(self.provider.db, inboxes)?,
            latest: &self.lookup.latest,
        };
        let mut packages = self.usable_key_packages();
        let plan = planner.plan(entering, leaving, |leaf| packages.contains_key(&leaf))?;
        let mut draft = Draft::default();
        if plan.sequence_ids == listing.sequence_ids {
            return Ok(draft);
        }

        draft.adds = plan.adds.iter().filter_map(|leaf| packages.remove_entry(leaf)).collect();
        draft.removes = self.leaves_with(|key| plan.removes.contains(key));
        match settings {
            Settings::Legacy(mut legacy) => {
                legacy.set_listing(plan.listing())?;
                draft.extensions = Some(legacy.extensions().clone());
            }
            Settings::Migrated { dictionary, .. } => {
                let stored = dictionary.get(ComponentId::MEMBERSHIP).unwrap_or_default();
                draft.updates.push(Update::set(ComponentId::MEMBERSHIP, plan.delta(stored)?));
            }
        }
        Ok(draft)
    }

    /// One that MLS would refuse must not keep the commit from adding the others.
    fn usable_key_packages(&self) -> BTreeMap<Leaf, KeyPackage> {
        let mut usable = BTreeMap::new();
        for (key, bytes) in &self.lookup.key_packages {
            if let Some((leaf, package)) = self.read_key_package(bytes)
                && leaf.key == *key
                && self.suits_the_group(&package)
            {
                usable.insert(leaf, package);
            }
        }
        usable
    }

    /// Every leaf supports the first five kinds of extension, and does not list them.
    fn suits_the_group(&self, package: &KeyPackage) -> bool {
        let capabilities = package.leaf_node().capabilities();
        let extensions = self.mls.extensions();
        let required = extensions.required_capabilities().into_iter();
        let required = required.flat_map(|required| required.extension_types()).copied();
        let mut needed = required.chain(extensions.iter().map(Extension::extension_type));
        let reads_proposals = capabilities.proposals().contains(&ProposalType::AppDataUpdate);
        package.ciphersuite() == CIPHERSUITE
            && needed.all(|kind| u16::from(kind) <= 5 || capabilities.extensions().contains(&kind))
            && (reads_proposals || !context::is_migrated(extensions))
    }

    fn draft_bootstrap(&self, legacy: &Legacy) -> Result<Draft, Halt> {
        // The commit that sets it was refused, and so is this one.
        if !bootstrap::has_floor(legacy) {
            return Err(components::Error::InsufficientPermissions.into());
        }
        let seeds = bootstrap::seeds(legacy, self.identity.inbox)?;
        Ok(Draft {
            updates: seeds.into_iter().map(|(id, payload)| Update::set(id, payload)).collect(),
            extensions: Some(bootstrap::extensions(legacy)?),
            ..Draft::default()
        })
    }
}

fn draft_legacy_write(mut legacy: Legacy, updates: &[Update]) -> Result<Draft, Halt> {
    let mut draft = Draft::default();
    for update in updates {
        legacy.write(update.proposal())?;
    }
    if !updates.is_empty() {
        draft.extensions = Some(legacy.extensions().clone());
    }
    Ok(draft)
}
