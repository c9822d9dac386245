//! From envelopes of the log to messages, proposals and commits that are known to be valid.

use openmls::ciphersuite::hash_ref::ProposalRef;
use openmls::prelude::*;

use super::context;
use super::identity::{Scheme, past_epochs};
use super::judge_xmtp::obstacle_in;
use super::messages::OpenedMessage;
use super::transaction::{FormerLeaf, GroupTransaction, Halt, parse, passing, updates};
use crate::cores::components::{self, Changes, ComponentId, InboxId, Key, Proposed, Shape};
use crate::cores::intents::{IntentId, MISSING_PROPOSAL};
use crate::shells::mls::Error;
use crate::shells::mls::request::Blob;
use crate::shells::mls::xmtp::{Leaf, bootstrap};

/// For everything that MLS itself refuses, and for a sender that is no member.
pub(super) const UNAUTHENTIC: Halt = Halt::Invalid("InvalidMlsMessage");
/// For every other kind of proposal, GroupContextExtensions included (XIP-81, 3.2).
pub(super) const UNSUPPORTED: Halt = Halt::Invalid("UnsupportedProposal");
const MEMBERS_DIFFER: Halt = Halt::Invalid("MembershipMismatch");

/// A commit that has passed every check, and waits to be merged.
pub(super) enum OpenedCommit {
    /// The member's own, which openmls keeps as its pending commit.
    Own,
    Peer(Box<StagedCommit>),
}

impl GroupTransaction<'_> {
    pub(super) fn decrypt_message(
        &mut self,
        envelope: &Blob,
    ) -> Result<Option<OpenedMessage>, Halt> {
        let message = self.open(envelope)?;
        let sender = self.author(&message).ok_or(UNAUTHENTIC)?;
        let ProcessedMessageContent::ApplicationMessage(content) = message.into_content() else {
            return Err(UNAUTHENTIC);
        };
        Ok(OpenedMessage::new(self.identity.scheme, self.id, sender, &content.into_bytes()))
    }

    /// The leaf that has sent a message, which may have left the tree since.
    fn author(&self, message: &ProcessedMessage) -> Option<Leaf> {
        let inbox = self.identity.scheme.inbox_of(message.credential())?;
        if self.identity.scheme == Scheme::Plain {
            return Some(Leaf { inbox, key: inbox.0 });
        }
        let &Sender::Member(index) = message.sender() else { return None };
        let epoch = message.epoch().as_u64();
        let mut former = self.former_leaves.iter();
        match former.find(|former| former.index == index.u32() && former.last_epoch >= epoch) {
            Some(former) => Some(Leaf { inbox, key: former.key }),
            None => self.leaf_at(index),
        }
    }

    /// An own proposal meets the same check as on its receivers.
    pub(super) fn admit_proposal(
        &mut self,
        envelope: &Blob,
        own: Option<IntentId>,
    ) -> Result<QueuedProposal, Halt> {
        let queued = match own {
            Some(_) => self.pending.own_proposal.clone().ok_or(UNAUTHENTIC)?,
            None => match self.open(envelope)?.into_content() {
                ProcessedMessageContent::ProposalMessage(queued) => *queued,
                _ => return Err(UNAUTHENTIC),
            },
        };
        match (self.app_data(&queued)?, self.identity.scheme) {
            (Some(proposed), _) => {
                components::Group::open(&self.dictionary(), self.client)?.admit(proposed)?;
            }
            (None, Scheme::Xmtp) => self.admit_xmtp(&queued)?,
            (None, Scheme::Plain) => return Err(UNSUPPORTED),
        }
        Ok(queued)
    }

    /// Stages another member's commit, and gives its references with it.
    pub(super) fn stage<'a>(
        &mut self,
        envelope: &Blob,
        held: impl Iterator<Item = &'a QueuedProposal>,
    ) -> Result<(OpenedCommit, Vec<ProposalRef>), Halt> {
        for queued in held {
            self.mls.store_pending_proposal(self.provider.storage(), queued.clone())?;
        }
        let message = self.open(envelope)?;
        let committer = self.member(message.sender())?;
        let staged = match message.into_content() {
            ProcessedMessageContent::StagedCommitMessage(staged) => *staged,
            ProcessedMessageContent::UnresolvedAppDataCommit(unresolved) => {
                let changes =
                    self.apply_stage(unresolved.app_data_update_proposals().map(to_core))?;
                let updates = updates(self.mls.app_data_dictionary_updater(), &changes);
                self.mls
                    .stage_app_data_commit(&self.provider, *unresolved, updates)
                    .map_err(|error| self.refusal(error.into()))?
            }
            _ => return Err(UNAUTHENTIC),
        };
        self.validate(&staged, committer)?;
        let references = references(&staged);
        Ok((OpenedCommit::Peer(Box::new(staged)), references))
    }

    /// Puts the commit whose echo this is through the checks that its receivers make.
    pub(super) fn stage_own(&self) -> Result<(OpenedCommit, Vec<ProposalRef>), Halt> {
        let staged = self.pending_commit()?;
        self.validate(staged, self.identity.leaf())?;
        Ok((OpenedCommit::Own, references(staged)))
    }

    pub(super) fn merge(&mut self, commit: OpenedCommit) -> Result<(), Error> {
        if self.identity.scheme == Scheme::Xmtp {
            self.note_former_leaves(&commit)?;
        }
        match commit {
            OpenedCommit::Peer(staged) => {
                self.mls.merge_staged_commit(&self.provider, *staged).map_err(Error::storage)?;
            }
            OpenedCommit::Own => {
                self.mls.merge_pending_commit(&self.provider).map_err(Error::storage)?;
                if let Some(built) = self.pending.own_welcome.take() {
                    self.merged_welcome = Some(self.seal(built)?);
                }
            }
        }
        Ok(())
    }

    /// With nothing pending, openmls would report a merge that it has not made.
    fn pending_commit(&self) -> Result<&StagedCommit, Error> {
        self.mls.pending_commit().ok_or_else(|| Error::storage("the pending commit is missing"))
    }

    fn note_former_leaves(&mut self, commit: &OpenedCommit) -> Result<(), Error> {
        let staged = match commit {
            OpenedCommit::Peer(staged) => staged,
            OpenedCommit::Own => self.pending_commit()?,
        };
        let last_epoch = self.mls.epoch().as_u64();
        let mut leaving = Vec::new();
        for queued in staged.remove_proposals() {
            let index = queued.remove_proposal().removed();
            if let Some(Leaf { key, .. }) = self.leaf_at(index) {
                leaving.push(FormerLeaf { index: index.u32(), key, last_epoch });
            }
        }
        self.former_leaves.retain(|former| last_epoch - former.last_epoch <= past_epochs() as u64);
        self.former_leaves.extend(leaving);
        Ok(())
    }

    /// What a commit's AppDataUpdates make of the dictionary, which openmls needs in order to stage it.
    fn apply_stage<'p>(
        &self,
        proposals: impl Iterator<Item = components::Proposal<'p>>,
    ) -> Result<Changes, Halt> {
        if self.identity.scheme == Scheme::Xmtp && !context::is_migrated(self.mls.extensions()) {
            return Ok(bootstrap::fold(proposals)?);
        }
        Ok(components::Group::open(&self.dictionary(), self.client)?.apply(proposals)?)
    }

    fn validate(&self, staged: &StagedCommit, committer: Leaf) -> Result<(), Halt> {
        match self.identity.scheme {
            Scheme::Plain => self.validate_plain(staged, committer),
            Scheme::Xmtp => self.validate_xmtp(staged, committer),
        }
    }

    /// Judges a commit's AppDataUpdates by the registry (REG-22). `moved` has the inboxes that its Adds
    /// and Removes name.
    pub(super) fn check_components(
        &self,
        body: &[Proposed],
        moved: &[InboxId],
    ) -> Result<(), Halt> {
        let stored = self.dictionary();
        let rules = components::Group::open(&stored, self.client)?;
        let changes = rules.apply(body.iter().map(|proposed| proposed.proposal))?;
        Ok(rules.validate(body, moved, &changes)?)
    }

    /// Makes the checks that spec/components.md leaves to an MLS client, beside the registry's.
    fn validate_plain(&self, staged: &StagedCommit, committer: Leaf) -> Result<(), Halt> {
        if let Some(node) = staged.update_path_leaf_node()
            && Scheme::Plain.leaf_of_node(node) != Some(committer)
        {
            return Err(UNAUTHENTIC);
        }
        let mut body = Vec::new();
        // Each moved inbox, and whether it is a member afterwards.
        let mut moves = Vec::new();
        for queued in staged.queued_proposals() {
            match (self.app_data(queued)?, queued.proposal()) {
                (Some(proposed), _) => body.push(proposed),
                (_, Proposal::Add(add)) => {
                    let leaf = Scheme::Plain.leaf_of_package(add.key_package());
                    moves.push((leaf.ok_or(UNAUTHENTIC)?.inbox, true));
                }
                (_, Proposal::Remove(remove)) => {
                    moves.push((self.leaf_at(remove.removed()).ok_or(UNAUTHENTIC)?.inbox, false));
                }
                _ => return Err(UNSUPPORTED),
            }
        }

        self.check_components(&body, &Vec::from_iter(moves.iter().map(|&(inbox, _)| inbox)))?;

        // The membership's policy judges an Add or a Remove, so each needs its mutation there.
        let after = context::dictionary(staged.group_context().extensions());
        let members =
            Shape::InboxMap.decode(after.get(ComponentId::MEMBERSHIP).unwrap_or_default())?;
        for (inbox, stays) in moves {
            let is_listed = members.iter().any(|&(key, _)| key == Key::Inbox(inbox));
            if is_listed != stays {
                return Err(MEMBERS_DIFFER);
            }
        }
        Ok(())
    }

    /// The app-data proposal that `queued` is, if it is one. Its sender must be a member either way.
    pub(super) fn app_data<'q>(
        &self,
        queued: &'q QueuedProposal,
    ) -> Result<Option<Proposed<'q>>, Halt> {
        let proposer = self.member(queued.sender())?.inbox;
        let Proposal::AppDataUpdate(update) = queued.proposal() else { return Ok(None) };
        Ok(Some(to_core(update).by(proposer)))
    }

    pub(super) fn member(&self, sender: &Sender) -> Result<Leaf, Halt> {
        let Sender::Member(index) = sender else { return Err(UNAUTHENTIC) };
        self.leaf_at(*index).ok_or(UNAUTHENTIC)
    }

    fn open(&mut self, envelope: &Blob) -> Result<ProcessedMessage, Halt> {
        let message = parse(envelope).ok_or(UNAUTHENTIC)?;
        self.mls.process_message(&self.provider, message).map_err(|error| self.refusal(error))
    }

    fn refusal(&self, error: ProcessMessageError<rusqlite::Error>) -> Halt {
        if self.identity.scheme == Scheme::Xmtp
            && let Some(obstacle) = obstacle_in(&error)
        {
            return obstacle.into();
        }
        match error {
            ProcessMessageError::StorageError(error) => error.into(),
            // openmls reports a failed read of this member's own keys as their absence.
            ProcessMessageError::InvalidCommit(StageCommitError::MissingDecryptionKey) => {
                passing(error)
            }
            ProcessMessageError::InvalidCommit(StageCommitError::MissingProposal) => {
                Halt::Invalid(MISSING_PROPOSAL)
            }
            _ => UNAUTHENTIC,
        }
    }
}

/// The proposals that a commit references, and does not carry by value.
fn references(staged: &StagedCommit) -> Vec<ProposalRef> {
    staged
        .queued_proposals()
        .filter(|queued| queued.proposal_or_ref_type() == ProposalOrRefType::Reference)
        .map(|queued| queued.proposal_reference_ref().clone())
        .collect()
}

pub(super) fn to_core(update: &AppDataUpdateProposal) -> components::Proposal<'_> {
    let payload = match update.operation() {
        AppDataUpdateOperation::Update(payload) => Some(payload.as_slice()),
        AppDataUpdateOperation::Remove => None,
    };
    components::Proposal { component: ComponentId(update.component_id()), payload }
}
