//! From envelopes of the log to messages, proposals and commits that are known to be valid.

use openmls::ciphersuite::hash_ref::ProposalRef;
use openmls::prelude::*;

use super::identity::{MemberKey, inbox_of, inbox_of_leaf, inbox_of_package};
use super::messages::OpenedMessage;
use super::provenance::{KEY_BYTES, KEY_LABEL, Provenance, load_admission, sign_introduction};
use super::transaction::{
    BuiltWelcome, GroupTransaction, Halt, SealedWelcome, dictionary, parse, passing, updates,
};
use crate::cores::components::{self, Changes, ComponentId, InboxId, Key, Proposed, Shape};
use crate::cores::intents::{IntentId, MISSING_PROPOSAL};
use crate::shells::mls::Error;
use crate::shells::mls::request::Blob;

/// For everything that MLS itself refuses, and for a sender that is no member.
const UNAUTHENTIC: Halt = Halt::Invalid("InvalidMlsMessage");
/// For every other kind of proposal, GroupContextExtensions included (XIP-81, 3.2).
const UNSUPPORTED: Halt = Halt::Invalid("UnsupportedProposal");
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
        // The sender may have left the tree since. Every leaf's credential is its inbox.
        let sender = inbox_of(message.credential().serialized_content()).ok_or(UNAUTHENTIC)?;
        let ProcessedMessageContent::ApplicationMessage(content) = message.into_content() else {
            return Err(UNAUTHENTIC);
        };
        Ok(OpenedMessage::new(sender, content.into_bytes()))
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
        let proposed = self.app_data(&queued)?.ok_or(UNSUPPORTED)?;
        components::Group::open(&self.dictionary(), self.client)?.admit(proposed)?;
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
                let stored = self.dictionary();
                let rules = components::Group::open(&stored, self.client)?;
                let changes = rules.apply(unresolved.app_data_update_proposals().map(to_core))?;
                let updates = updates(self.mls.app_data_dictionary_updater(), &changes);
                self.mls
                    .stage_app_data_commit(&self.provider, *unresolved, updates)
                    .map_err(staging)?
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
        self.validate(staged, self.identity.inbox)?;
        Ok((OpenedCommit::Own, references(staged)))
    }

    pub(super) fn merge(&mut self, commit: OpenedCommit) -> Result<(), Error> {
        match commit {
            OpenedCommit::Peer(staged) => {
                self.mls.merge_staged_commit(&self.provider, *staged).map_err(Error::storage)?;
            }
            OpenedCommit::Own => {
                self.mls.merge_pending_commit(&self.provider).map_err(Error::storage)?;
                if let Some(BuiltWelcome { to, welcome }) = self.pending.own_welcome.take() {
                    let metadata = self.seal_provenance(&to)?;
                    self.merged_welcome = Some((to, SealedWelcome { data: welcome, metadata }));
                }
            }
        }
        Ok(())
    }

    /// With nothing pending, openmls would report a merge that it has not made.
    fn pending_commit(&self) -> Result<&StagedCommit, Error> {
        self.mls.pending_commit().ok_or_else(|| Error::storage("the pending commit is missing"))
    }

    /// For the `newcomers` of the commit that has just been merged.
    fn seal_provenance(&self, newcomers: &[MemberKey]) -> Result<Blob, Error> {
        let crypto = self.provider.crypto();
        let epoch = self.mls.epoch().as_u64();
        let own = sign_introduction(self.identity, self.id, epoch, newcomers)?;
        let lineage = load_admission(self.provider.db, self.id)?.introduce(own);
        let provenance = Provenance { anchor: Some(self.landmark), lineage };
        let key = self.mls.export_secret(crypto, KEY_LABEL, &[], KEY_BYTES).map_err(Error::mls)?;
        provenance.seal(crypto, &key)
    }

    /// Judges a staged commit by the registry (REG-22), and makes the checks that spec/components.md
    /// leaves to an MLS client.
    fn validate(&self, staged: &StagedCommit, committer: InboxId) -> Result<(), Halt> {
        if let Some(leaf) = staged.update_path_leaf_node()
            && inbox_of_leaf(leaf.signature_key().as_slice(), leaf.credential()) != Some(committer)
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
                    moves.push((inbox_of_package(add.key_package()).ok_or(UNAUTHENTIC)?, true))
                }
                (_, Proposal::Remove(remove)) => {
                    moves.push((self.inbox_at(remove.removed()).ok_or(UNAUTHENTIC)?, false))
                }
                _ => return Err(UNSUPPORTED),
            }
        }

        let stored = self.dictionary();
        let rules = components::Group::open(&stored, self.client)?;
        let changes: Changes = rules.apply(body.iter().map(|proposed| proposed.proposal))?;
        rules.validate(&body, &Vec::from_iter(moves.iter().map(|&(inbox, _)| inbox)), &changes)?;

        // The membership's policy judges an Add or a Remove, so each needs its mutation there.
        let after = dictionary(staged.group_context().extensions());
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
        let proposer = self.member(queued.sender())?;
        let Proposal::AppDataUpdate(update) = queued.proposal() else { return Ok(None) };
        Ok(Some(to_core(update).by(proposer)))
    }

    fn member(&self, sender: &Sender) -> Result<InboxId, Halt> {
        let Sender::Member(leaf) = sender else { return Err(UNAUTHENTIC) };
        self.inbox_at(*leaf).ok_or(UNAUTHENTIC)
    }

    fn open(&mut self, envelope: &Blob) -> Result<ProcessedMessage, Halt> {
        let message = parse(envelope).ok_or(UNAUTHENTIC)?;
        self.mls.process_message(&self.provider, message).map_err(|error| match error {
            ProcessMessageError::StorageError(error) => error.into(),
            ProcessMessageError::InvalidCommit(error) => staging(error),
            _ => UNAUTHENTIC,
        })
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

/// openmls reports a failed read of this member's own keys as their absence.
fn staging(error: StageCommitError) -> Halt {
    match error {
        StageCommitError::MissingDecryptionKey => passing(error),
        StageCommitError::MissingProposal => Halt::Invalid(MISSING_PROPOSAL),
        _ => UNAUTHENTIC,
    }
}

pub(super) fn to_core(update: &AppDataUpdateProposal) -> components::Proposal<'_> {
    let payload = match update.operation() {
        AppDataUpdateOperation::Update(payload) => Some(payload.as_slice()),
        AppDataUpdateOperation::Remove => None,
    };
    components::Proposal { component: ComponentId(update.component_id()), payload }
}
