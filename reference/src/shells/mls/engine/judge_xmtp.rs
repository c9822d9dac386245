//! The checks of proposals and staged commits in an XMTP group.

use openmls::prelude::*;
use openmls::treesync::errors::LeafNodeValidationError;

use super::judge::{UNAUTHENTIC, UNSUPPORTED};
use super::transaction::{GroupTransaction, Halt};
use super::{context, identity_logs, lookup};
use crate::cores::components::{self, Proposed};
use crate::shells::mls::xmtp::{Commit, Leaf, Legacy, Move, Settings, bootstrap};
use crate::shells::mls::{Error, Obstacle};

/// A commit's proposals, by kind.
#[derive(Default)]
struct Body<'a> {
    updates: Vec<Proposed<'a>>,
    adds: Vec<Move>,
    removes: Vec<Move>,
    replaces_extensions: bool,
}

impl GroupTransaction<'_> {
    /// Whether to hold a standalone proposal that is no AppDataUpdate. A commit that references one
    /// which is not held is skipped, so this holds whatever libxmtp might.
    pub(super) fn admit_xmtp(&self, queued: &QueuedProposal) -> Result<(), Halt> {
        let settings = context::settings(self.mls.extensions())?;
        let proposer = self.member(queued.sender())?.inbox;
        match (queued.proposal(), &settings) {
            // These are not judged, and so a commit that references one stops the member.
            (Proposal::GroupContextExtensions(_), _) => Ok(()),
            (_, Settings::Legacy(_)) => Err(components::Error::ProposalsNotEnabled.into()),
            (Proposal::Update(_), _) => Ok(()),
            (Proposal::Add(add), _) => Ok(settings.check_add(proposer, self.added(add)?.inbox)?),
            (Proposal::Remove(remove), _) => {
                Ok(settings.check_remove(proposer, self.removed(remove)?.inbox)?)
            }
            _ => Err(UNSUPPORTED),
        }
    }

    pub(super) fn validate_xmtp(&self, staged: &StagedCommit, committer: Leaf) -> Result<(), Halt> {
        let body = self.sort(staged)?;
        let before = context::settings(self.mls.extensions())?;
        let extensions = staged.group_context().extensions();
        match &before {
            Settings::Legacy(legacy) if bootstrap::drops_legacy(extensions) => {
                self.validate_bootstrap(legacy, committer, &body, extensions)?;
                return self.check_path(staged, committer);
            }
            Settings::Legacy(_) if !body.updates.is_empty() => {
                return Err(Obstacle::Proposal.into());
            }
            Settings::Legacy(_) if context::is_migrated(extensions) => {
                return Err(Obstacle::GroupContextExtensions.into());
            }
            Settings::Legacy(_) => {}
            // XIP-81 forbids it, and libxmtp sends it all the same.
            Settings::Migrated { .. } if body.replaces_extensions => {
                return Err(Obstacle::GroupContextExtensions.into());
            }
            Settings::Migrated { .. } => {
                let moves = body.adds.iter().chain(&body.removes);
                self.check_components(
                    &body.updates,
                    &Vec::from_iter(moves.map(|it| it.leaf.inbox)),
                )?;
            }
        }
        self.check_xmtp(&Commit {
            before: &before,
            after: &context::settings(extensions)?,
            tree: lookup::tree(&self.mls),
            committer,
            adds: body.adds,
            removes: body.removes,
        })?;
        self.check_path(staged, committer)
    }

    pub(super) fn check_xmtp(&self, commit: &Commit) -> Result<(), Halt> {
        Ok(commit.check(&identity_logs::load_all(self.provider.db, commit.inboxes())?)?)
    }

    fn validate_bootstrap(
        &self,
        legacy: &Legacy,
        committer: Leaf,
        body: &Body,
        after: &Extensions<GroupContext>,
    ) -> Result<(), Halt> {
        if !body.adds.is_empty() || !body.removes.is_empty() {
            return Err(UNSUPPORTED);
        }
        let updates: Vec<_> = body.updates.iter().map(|proposed| proposed.proposal).collect();
        bootstrap::check(legacy, committer.inbox, &updates, after)?;

        // The new extensions could bring components of their own, which no check has seen.
        let mut seeded = components::Dictionary::default();
        seeded.merge(bootstrap::fold(updates)?);
        if seeded != context::dictionary(after) {
            return Err(Obstacle::GroupContextExtensions.into());
        }
        Ok(())
    }

    /// A committer's new leaf must be the same installation of the same inbox.
    fn check_path(&self, staged: &StagedCommit, committer: Leaf) -> Result<(), Halt> {
        let Some(node) = staged.update_path_leaf_node() else { return Ok(()) };
        match self.identity.scheme.leaf_of_node(node) {
            Some(leaf) if leaf == committer => Ok(()),
            other => Err(Obstacle::UnprovenLeaf(other.unwrap_or(committer).inbox).into()),
        }
    }

    fn sort<'a>(&self, staged: &'a StagedCommit) -> Result<Body<'a>, Halt> {
        if staged.psk_proposals().next().is_some() {
            return Err(UNSUPPORTED);
        }
        let mut body = Body::default();
        for queued in staged.queued_proposals() {
            let proposer = self.member(queued.sender())?.inbox;
            let is_inline = queued.proposal_or_ref_type() == ProposalOrRefType::Proposal;
            match queued.proposal() {
                Proposal::AppDataUpdate(_) => body.updates.extend(self.app_data(queued)?),
                Proposal::Add(add) => {
                    // The key package is valid MLS, so others may have taken whatever it claims.
                    let leaf = self.added(add).map_err(|_| Obstacle::UnprovenLeaf(proposer))?;
                    body.adds.push(Move { leaf, proposer });
                }
                Proposal::Remove(remove) => {
                    body.removes.push(Move { leaf: self.removed(remove)?, proposer });
                }
                Proposal::GroupContextExtensions(_) if is_inline => body.replaces_extensions = true,
                Proposal::GroupContextExtensions(_) => {
                    return Err(Obstacle::GroupContextExtensions.into());
                }
                _ => return Err(Obstacle::Proposal.into()),
            }
        }
        Ok(body)
    }

    fn added(&self, add: &AddProposal) -> Result<Leaf, Halt> {
        self.identity.scheme.leaf_of_package(add.key_package()).ok_or(UNAUTHENTIC)
    }

    fn removed(&self, remove: &RemoveProposal) -> Result<Leaf, Halt> {
        self.leaf_at(remove.removed()).ok_or(UNAUTHENTIC)
    }
}

/// The refusals of openmls that libxmtp's fork of it does not share, or may not.
pub(super) fn obstacle_in(error: &ProcessMessageError<rusqlite::Error>) -> Option<Obstacle> {
    match error {
        ProcessMessageError::ValidationError(ValidationError::KeyPackageVerifyError(
            KeyPackageVerifyError::LifetimeError(_),
        )) => Some(Obstacle::KeyPackageLifetime),
        ProcessMessageError::InvalidCommit(error) => match error {
            StageCommitError::LeafNodeValidation(LeafNodeValidationError::Lifetime(_))
            | StageCommitError::ProposalValidationError(
                ProposalValidationError::LeafNodeValidation(LeafNodeValidationError::Lifetime(_)),
            ) => Some(Obstacle::KeyPackageLifetime),
            StageCommitError::GroupContextExtensionsProposalValidationError(_)
            | StageCommitError::AppDataUpdateValidationError(
                AppDataUpdateValidationError::CannotUpdateDictionaryDirectly
                | AppDataUpdateValidationError::IncorrectOrder,
            ) => Some(Obstacle::GroupContextExtensions),
            _ => None,
        },
        _ => None,
    }
}

impl From<Obstacle> for Halt {
    fn from(obstacle: Obstacle) -> Self {
        Self::Passing(Error::CannotFollow(obstacle))
    }
}
