//! One MLS group inside one transaction, as the cores see it.

use openmls::ciphersuite::hash_ref::ProposalRef;
use openmls::component::ComponentData;
use openmls::prelude::tls_codec::Deserialize as _;
use openmls::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::database::Provider;
use super::identity::{Identity, MemberKey, inbox_of};
use super::judge::OpenedCommit;
use super::messages::OpenedMessage;
use crate::cores::components::{self, ComponentId, Dictionary, InboxId};
use crate::cores::intents::{
    self, Built, Form, Group, Header, IntentId, Kind, Landmark, Shape, SpentKeys, Staged, State,
    Unreadable,
};
use crate::cores::membership::{self, Roster};
use crate::shells::mls::request::{Blob, Change};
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
    pub(super) mls: MlsGroup,
    pub(super) pending: PendingState,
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

/// The welcome of a commit that may yet lose its epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BuiltWelcome {
    pub(super) to: Vec<MemberKey>,
    pub(super) welcome: Blob,
}

/// A welcome as it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::shells::mls) struct SealedWelcome {
    pub(in crate::shells::mls) data: Blob,
    /// The sealed provenance.
    pub(in crate::shells::mls) metadata: Blob,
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
        dictionary(self.mls.extensions())
    }

    pub(super) fn inbox_at(&self, leaf: LeafNodeIndex) -> Option<InboxId> {
        inbox_of(&self.mls.member_at(leaf)?.signature_key)
    }

    pub(super) fn value(&self, id: ComponentId) -> Option<Vec<u8>> {
        value(&self.mls, id)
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

pub(super) fn value(mls: &MlsGroup, id: ComponentId) -> Option<Vec<u8>> {
    Some(mls.extensions().app_data_dictionary()?.dictionary().get(&id.0)?.into())
}

pub(super) fn dictionary(extensions: &Extensions<GroupContext>) -> Dictionary {
    let entries = extensions
        .app_data_dictionary()
        .into_iter()
        .flat_map(|extension| extension.dictionary().entries());
    entries.map(|entry| (ComponentId(entry.id()), entry.data().into())).collect()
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
        Ok(OpenedMessage::new(self.identity.inbox, content.clone()))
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
        self.identity.inbox.0
    }

    fn roster(&self) -> Roster<MemberKey> {
        let inboxes = self.mls.members().filter_map(|member| inbox_of(&member.signature_key));
        inboxes.map(|inbox| inbox.0).collect()
    }

    fn sender(&self, message: &OpenedMessage) -> MemberKey {
        message.sender.0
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
