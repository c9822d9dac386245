//! One MLS group inside one transaction, as the cores see it.

use openmls::ciphersuite::hash_ref::ProposalRef;
use openmls::component::ComponentData;
use openmls::prelude::tls_codec::Deserialize as _;
use openmls::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::checked::CheckedPackages;
use super::database::Provider;
use super::identity::{Identity, MemberKey};
use super::judge::OpenedCommit;
use super::messages::OpenedMessage;
use super::sealing::{BuiltWelcome, SealedWelcome};
use super::{Lookup, context, lookup};
use crate::cores::components::{self, ComponentId, Dictionary};
use crate::cores::intents::{
    self, Built, Form, Group, Header, IntentId, Kind, Landmark, Shape, SpentKeys, Staged, State,
    Unreadable,
};
use crate::cores::membership::{self, Roster};
use crate::shells::mls::request::{Blob, Change};
use crate::shells::mls::xmtp::{Leaf, Objection};
use crate::shells::mls::{Error, GroupId};

/// It holds the epoch's proposals itself. openmls refuses to send a message while it holds any, so
/// it has them only while it stages a commit.
pub(super) type Queue = intents::Queue<Change, Blob, QueuedProposal>;

pub(super) type Membership = membership::Membership<MemberKey, SealedWelcome>;
pub(in crate::shells::mls) type OwedWelcome = membership::Owed<MemberKey, SealedWelcome>;

pub(super) type Input<'a, 'db> = membership::Input<'a, GroupTransaction<'db>>;
pub(super) type QueueInput<'a, 'db> = intents::Input<'a, GroupTransaction<'db>>;

/// A rollback does not rewind an `MlsGroup`, so `mls` outlives only a transaction that commits.
pub(super) struct GroupTransaction<'a> {
    pub(super) id: GroupId,
    pub(super) provider: Provider<'a>,
    pub(super) identity: &'a Identity,
    pub(super) client: &'a components::Client,
    pub(super) checked_packages: &'a CheckedPackages,
    pub(super) mls: MlsGroup,
    pub(super) pending: PendingState,
    pub(super) former_leaves: Vec<FormerLeaf>,
    /// What a build knows of new installations.
    pub(super) lookup: Lookup,
    /// The envelope that is being processed, or else the last one that was.
    pub(super) landmark: Landmark,
    /// The newcomers and the welcome of the own commit that has just been merged.
    pub(super) merged_welcome: Option<(Vec<MemberKey>, SealedWelcome)>,
    /// Set if a step stopped half-way, which may leave `mls` ahead of what openmls has stored.
    pub(super) halted: bool,
    /// Set if a build met a passing failure. The transaction then rolls back, and costs no attempt.
    pub(super) interrupted: Option<Error>,
}

/// What a member keeps of the current epoch, beside openmls's state and the cores.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PendingState {
    /// What the latest commit's attempt holds besides its bytes.
    pub(super) own_proposal: Option<QueuedProposal>,
    pub(super) own_welcome: Option<BuiltWelcome>,
    #[serde(default)]
    pub(super) spent_keys: SpentKeys,
}

/// A leaf that has been removed, and whose messages may still arrive. They name only its place in the
/// tree, which another may have taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FormerLeaf {
    pub(super) index: u32,
    pub(super) key: MemberKey,
    /// The last epoch in which it had that place.
    pub(super) last_epoch: u64,
}

/// Why a step went no further.
pub(super) enum Halt {
    /// Every member would say the same. It holds a stable code.
    Invalid(&'static str),
    /// It may work later, so nothing may be concluded (INT-12).
    Passing(Error),
}

pub(super) fn passing(cause: impl ToString) -> Halt {
    Halt::Passing(Error::storage(cause))
}

impl From<components::Error> for Halt {
    fn from(error: components::Error) -> Self {
        match error {
            components::Error::ProtocolVersionTooLow => Self::Passing(Error::Paused),
            other => Self::Invalid(other.code()),
        }
    }
}

impl From<Objection> for Halt {
    fn from(objection: Objection) -> Self {
        match objection {
            Objection::Invalid(code) => Self::Invalid(code),
            Objection::Missing(inboxes) => Self::Passing(Error::IdentityLogsLag(inboxes)),
            Objection::Paused => Self::Passing(Error::Paused),
            Objection::CannotFollow(obstacle) => obstacle.into(),
        }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Passing(error)
    }
}

impl From<rusqlite::Error> for Halt {
    fn from(error: rusqlite::Error) -> Self {
        Self::Passing(error.into())
    }
}

impl GroupTransaction<'_> {
    pub(super) fn dictionary(&self) -> Dictionary {
        context::dictionary(self.mls.extensions())
    }

    pub(super) fn read_key_package(&self, bytes: &[u8]) -> Option<(Leaf, KeyPackage)> {
        self.checked_packages.read(self.identity.scheme, &self.provider, bytes)
    }

    pub(super) fn leaf_at(&self, index: LeafNodeIndex) -> Option<Leaf> {
        self.identity.scheme.leaf_of_member(&self.mls.member_at(index)?)
    }

    /// The leaves whose key `is_wanted`, each with its place in the tree.
    pub(super) fn leaves_with(
        &self,
        is_wanted: impl Fn(&MemberKey) -> bool,
    ) -> Vec<(Leaf, LeafNodeIndex)> {
        let mut leaves = Vec::new();
        for member in self.mls.members() {
            if let Some(leaf) = self.identity.scheme.leaf_of_member(&member)
                && is_wanted(&leaf.key)
            {
                leaves.push((leaf, member.index));
            }
        }
        leaves
    }

    pub(super) fn value(&self, id: ComponentId) -> Option<Vec<u8>> {
        context::value(self.mls.extensions(), id)
    }

    /// Erases a commit that no attempt is waiting on any more. It holds what was to be written (INT-40).
    pub(super) fn drop_abandoned_commit(&mut self, queue: &Queue) -> Result<(), Error> {
        let is_awaited = queue.intents().iter().any(|intent| intent.state() == State::Published);
        if !is_awaited && self.mls.pending_commit().is_some() {
            self.mls.clear_pending_commit(self.provider.storage())?;
            self.pending.own_proposal = None;
            self.pending.own_welcome = None;
        }
        Ok(())
    }

    /// An envelope that is invalid is skipped.
    fn skip_invalid<T>(&mut self, opened: Result<T, Halt>) -> Result<Option<T>, Error> {
        self.halted |= opened.is_err();
        match opened {
            Ok(opened) => Ok(Some(opened)),
            Err(Halt::Invalid(code)) => {
                tracing::debug!(code, "skipping an envelope");
                Ok(None)
            }
            Err(Halt::Passing(error)) => Err(error),
        }
    }
}

/// Gives openmls the result of the apply stage.
pub(super) fn updates(
    mut updater: AppDataDictionaryUpdater,
    changes: &components::Changes,
) -> Option<AppDataUpdates> {
    for (id, value) in changes {
        match value {
            Some(value) => updater.set(ComponentData::from_parts(id.0, value.clone().into())),
            None => updater.remove(&id.0),
        }
    }
    updater.changes()
}

pub(super) fn parse(Blob(bytes): &Blob) -> Option<ProtocolMessage> {
    MlsMessageIn::tls_deserialize_exact(bytes).ok()?.try_into_protocol_message().ok()
}

impl Group for GroupTransaction<'_> {
    type Change = Change;
    type Envelope = Blob;
    type Message = OpenedMessage;
    type Proposal = QueuedProposal;
    type Reference = ProposalRef;
    type Commit = OpenedCommit;
    type Error = Error;

    fn epoch(&self) -> u64 {
        self.mls.epoch().as_u64()
    }

    fn shape(&self, change: &Change) -> Shape {
        match change {
            Change::Message(_) => Shape::Message,
            Change::Write(update) => {
                Shape::Write { bytes: update.proposal().payload.map_or(0, <[u8]>::len) }
            }
            Change::Unknown(_) => Shape::Unknown,
            _ => Shape::Commit,
        }
    }

    /// It decodes no other component (CBK-9).
    fn read(&self, change: &Change) -> Result<Option<Vec<u8>>, Unreadable> {
        let Change::Write(update) = change else { return Err(Unreadable) };
        Ok(self.value(update.proposal().component))
    }

    fn build(
        &mut self,
        _: IntentId,
        change: &Change,
        form: Form,
        sweep: &[&QueuedProposal],
    ) -> Built<Blob> {
        let built = self.try_build(change, form, sweep);
        self.halted |= built.is_err();
        match built {
            Ok(envelopes) if envelopes.is_empty() => Built::Nothing,
            Ok(envelopes) => Built::Envelopes(envelopes),
            Err(Halt::Invalid(code)) => Built::Failed(code.into()),
            Err(Halt::Passing(error)) => {
                let reason = error.to_string();
                self.interrupted = Some(error);
                Built::Failed(reason)
            }
        }
    }

    fn header(&self, envelope: &Blob) -> Option<Header> {
        let message = parse(envelope)?;
        let kind = match message.content_type() {
            ContentType::Application => Kind::Message,
            ContentType::Proposal => Kind::Proposal,
            ContentType::Commit => Kind::Commit,
        };
        Some(Header { kind, epoch: message.epoch().as_u64() })
    }

    fn open_message(
        &mut self,
        envelope: &Blob,
        own: Option<&Change>,
    ) -> Result<Option<OpenedMessage>, Error> {
        let Some(Change::Message(Blob(content))) = own else {
            let opened = self.decrypt_message(envelope);
            return Ok(self.skip_invalid(opened)?.flatten());
        };
        // The keys of a past epoch say nothing about this one's.
        if self.header(envelope).is_some_and(|header| header.epoch == self.epoch()) {
            self.pending.spent_keys.message_was_read();
        }
        Ok(OpenedMessage::new(self.identity.scheme, self.id, self.identity.leaf(), content))
    }

    fn has_shown(&self, message: &OpenedMessage) -> Result<bool, Error> {
        Ok(message.is_stored(self.provider.db, self.id)?)
    }

    fn show(&mut self, message: OpenedMessage) -> Result<(), Error> {
        Ok(message.store(self.provider.db, self.id)?)
    }

    fn open_proposal(
        &mut self,
        _: u64,
        envelope: &Blob,
        own: Option<IntentId>,
    ) -> Result<Option<QueuedProposal>, Error> {
        let admitted = self.admit_proposal(envelope, own);
        self.skip_invalid(admitted)
    }

    fn reference(proposal: &QueuedProposal) -> &ProposalRef {
        proposal.proposal_reference_ref()
    }

    fn open_commit<'a>(
        &mut self,
        envelope: &Blob,
        own: Option<IntentId>,
        held: impl Iterator<Item = &'a QueuedProposal>,
    ) -> Result<Staged<OpenedCommit, ProposalRef>, Error> {
        let staged = if own.is_some() { self.stage_own() } else { self.stage(envelope, held) };
        self.halted |= staged.is_err();
        self.mls.clear_pending_proposals(self.provider.storage())?;
        match staged {
            Ok((commit, references)) => Ok(Staged::Valid { commit, references }),
            Err(Halt::Invalid(code)) => {
                tracing::warn!(code, "skipping a commit");
                Ok(Staged::Invalid(code.into()))
            }
            Err(Halt::Passing(error)) => Err(error),
        }
    }

    /// A staged commit has its own copies of the proposals that it references.
    fn apply(&mut self, _: u64, commit: OpenedCommit, _: &[&QueuedProposal]) -> Result<(), Error> {
        self.merge(commit)?;
        self.pending = PendingState::default();
        Ok(())
    }
}

impl membership::Group for GroupTransaction<'_> {
    type Member = MemberKey;
    type Welcome = SealedWelcome;

    fn own_member(&self) -> MemberKey {
        self.identity.key
    }

    fn roster(&self) -> Roster<MemberKey> {
        let mut keys = lookup::tree(&self.mls);
        // A commit that removes this member and adds it again leaves it without that epoch's keys.
        if !self.mls.is_active() {
            keys.remove(&self.identity.key);
        }
        keys.into_iter().collect()
    }

    fn sender(&self, message: &OpenedMessage) -> MemberKey {
        message.sender.key
    }

    fn take_welcome(&mut self) -> Option<(Vec<MemberKey>, SealedWelcome)> {
        self.merged_welcome.take()
    }

    fn renewal(&self) -> Change {
        Change::RotateKeys
    }

    fn note_echo(&mut self, Blob(envelope): &Blob) -> Result<(), Error> {
        let mut insert =
            self.provider.db.prepare_cached("INSERT OR IGNORE INTO echoes VALUES (?)")?;
        insert.execute([&Sha256::digest(envelope)[..]])?;
        Ok(())
    }

    fn has_echoed(&self, Blob(envelope): &Blob) -> Result<bool, Error> {
        let mut query = self.provider.db.prepare_cached("SELECT 1 FROM echoes WHERE digest = ?")?;
        Ok(query.exists([&Sha256::digest(envelope)[..]])?)
    }
}
