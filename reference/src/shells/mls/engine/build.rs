//! From a change to envelopes.

use std::collections::BTreeMap;

use openmls::prelude::tls_codec::Serialize as _;
use openmls::prelude::*;

use super::context;
use super::identity::{MemberKey, Scheme};
use super::sealing::BuiltWelcome;
use super::transaction::{GroupTransaction, Halt, passing, updates};
use crate::cores::components::{self, Changes, ComponentId, Key, Mutation, Shape, Travel};
use crate::cores::intents::{Form, Kind};
use crate::cores::membership::Group as _;
use crate::shells::mls::request::{Blob, Change};
use crate::shells::mls::xmtp::{Leaf, bootstrap};
use crate::shells::mls::{Update, refusal};

/// A membership value with sequence id 1 and no failed installations (REG-24).
pub(super) const MEMBER: &[u8] = &[0x0a, 0x02, 0x08, 0x01];

/// Far below the transport's limit, whose error proves nothing and would be retried for ever.
const MAX_ENVELOPE_BYTES: usize = 1 << 20;

/// What one commit does.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) updates: Vec<Update>,
    pub(super) adds: Vec<(Leaf, KeyPackage)>,
    pub(super) removes: Vec<(Leaf, LeafNodeIndex)>,
    /// The whole context of an XMTP group that is not migrated, if it changes.
    pub(super) extensions: Option<Extensions<GroupContext>>,
    pub(super) rotates: bool,
}

/// A draft that its receivers would accept.
pub(super) struct Planned {
    draft: Draft,
    /// What it does to the dictionary.
    changes: Changes,
    travel: Travel,
}

impl GroupTransaction<'_> {
    /// No envelope means that there is nothing to do.
    pub(super) fn try_build(
        &mut self,
        change: &Change,
        form: Form,
        sweep: &[&QueuedProposal],
    ) -> Result<Vec<Blob>, Halt> {
        // No commit is in flight (INT-23), so a pending one is left from a refused attempt.
        self.mls.clear_pending_commit(self.provider.storage())?;
        if let Change::Message(Blob(content)) = change {
            self.spend_key(Kind::Message)?;
            let message = self.mls.create_message(&self.provider, &self.identity.signer, content);
            // openmls reports a failed write of the ratchet as a library error.
            return Ok(vec![encode(&message.map_err(passing)?)?]);
        }

        let Some(Planned { draft, changes, travel }) = self.plan(change, sweep)? else {
            return Ok(Vec::new());
        };
        let mut envelopes = Vec::new();
        self.pending.own_proposal = None;
        if let (Form::ProposalAndCommit, Travel::Standalone, [update]) =
            (form, travel, &draft.updates[..])
        {
            self.spend_key(Kind::Proposal)?;
            envelopes.push(self.propose(update)?);
        }
        self.spend_key(Kind::Commit)?;
        envelopes.push(self.commit(draft, &changes, sweep)?);
        if envelopes.iter().any(|Blob(bytes)| bytes.len() > MAX_ENVELOPE_BYTES) {
            return Err(Halt::Invalid(refusal::TOO_LONG));
        }
        Ok(envelopes)
    }

    /// `None` if there is nothing to do.
    pub(super) fn plan(
        &self,
        change: &Change,
        sweep: &[&QueuedProposal],
    ) -> Result<Option<Planned>, Halt> {
        let is_xmtp = self.identity.scheme == Scheme::Xmtp;
        let draft = if is_xmtp { self.draft_xmtp(change)? } else { self.draft(change)? };
        if draft.updates.is_empty() && draft.extensions.is_none() && !draft.rotates {
            return Ok(None);
        }
        let planned = if is_xmtp && !context::is_migrated(self.mls.extensions()) {
            let changes = bootstrap::fold(draft.updates.iter().map(Update::proposal))?;
            Planned { draft, changes, travel: Travel::ByValue }
        } else {
            self.plan_components(draft, sweep)?
        };
        if is_xmtp {
            self.rehearse_xmtp(&planned.draft, &planned.changes)?;
        }
        Ok(Some(planned))
    }

    fn plan_components(&self, draft: Draft, sweep: &[&QueuedProposal]) -> Result<Planned, Halt> {
        let dictionary = self.dictionary();
        let rules = components::Group::open(&dictionary, self.client)?;
        let body: Vec<_> =
            draft.updates.iter().map(|update| update.proposal().by(self.identity.inbox)).collect();
        let added = draft.adds.iter().map(|(leaf, _)| leaf.inbox);
        let moved: Vec<_> = added.chain(draft.removes.iter().map(|(leaf, _)| leaf.inbox)).collect();
        // A floor above this client is a refusal here. Only the group's own floor pauses it.
        let travel = rules.plan(&body, &moved).map_err(|error| Halt::Invalid(error.code()))?;
        let mut swept = Vec::new();
        for queued in sweep {
            swept.extend(self.app_data(queued)?);
        }
        let changes = rules.apply(swept.iter().chain(&body).map(|proposed| proposed.proposal))?;
        Ok(Planned { draft, changes, travel })
    }

    fn spend_key(&mut self, kind: Kind) -> Result<(), Halt> {
        if self.pending.spent_keys.spend(kind) {
            Ok(())
        } else {
            Err(Halt::Invalid(refusal::KEYS_SPENT))
        }
    }

    /// The members with plain identities that an Add of `packages` adds now.
    fn adds(&self, packages: &[Blob]) -> Result<Vec<(Leaf, KeyPackage)>, Halt> {
        const INVALID: Halt = Halt::Invalid(refusal::INVALID_KEY_PACKAGE);
        let mut asked = BTreeMap::new();
        for Blob(bytes) in packages {
            if let Ok(key) = MemberKey::try_from(&bytes[..]) {
                asked.insert(key, None);
            } else {
                let (leaf, package) = self.read_key_package(bytes).ok_or(INVALID)?;
                asked.insert(leaf.key, Some((leaf, package)));
            }
        }
        let mut adds = Vec::new();
        for newcomer in self.roster().to_add(asked.keys().copied()) {
            adds.push(asked.remove(&newcomer).flatten().ok_or(INVALID)?);
        }
        Ok(adds)
    }

    /// For a group whose state is in the dictionary.
    pub(super) fn draft(&self, change: &Change) -> Result<Draft, Halt> {
        let mut draft = Draft::default();
        match change {
            Change::Write(update) => draft.updates.push(update.clone()),
            Change::Update(updates) => draft.updates.clone_from(updates),
            Change::RotateKeys => draft.rotates = true,
            Change::Add(packages) => draft.adds = self.adds(packages)?,
            Change::Remove(asked) => {
                let leaving = self.roster().to_remove(asked.iter().copied());
                draft.removes = self.leaves_with(|key| leaving.contains(key));
            }
            // Such a group is migrated, and a plain inbox has one installation for good.
            Change::RaiseFloor | Change::Migrate | Change::Members { .. } => {}
            Change::Message(_) | Change::Unknown(_) => {}
        }

        // openmls carries equal proposals once, so applying both here would fork the sender.
        if (1..draft.updates.len())
            .any(|index| draft.updates[..index].contains(&draft.updates[index]))
        {
            return Err(Halt::Invalid(refusal::DUPLICATE_PROPOSAL));
        }
        let entering =
            draft.adds.iter().map(|(leaf, _)| Mutation::Insert(Key::Inbox(leaf.inbox), MEMBER));
        let leaving =
            draft.removes.iter().map(|(leaf, _)| Mutation::Delete(Key::Inbox(leaf.inbox)));
        let moves: Vec<_> = entering.chain(leaving).collect();
        if !moves.is_empty() {
            draft.updates.push(Update::delta(ComponentId::MEMBERSHIP, Shape::InboxMap, &moves)?);
        }
        Ok(draft)
    }

    /// A standalone proposal. The member holds it only from its echo on (INT-24).
    pub(super) fn propose(&mut self, update: &Update) -> Result<Blob, Halt> {
        let components::Proposal { component, payload } = update.proposal();
        let propose = Propose::UpdateAppDataComponent {
            component_id: component.0,
            update: payload.unwrap_or_default().into(),
        };
        let (message, _) = self
            .mls
            .propose(&self.provider, &self.identity.signer, propose, ProposalOrRefType::Reference)
            .map_err(passing)?;
        self.pending.own_proposal = self.mls.pending_proposals().next().cloned();
        self.mls.clear_pending_proposals(self.provider.storage())?;
        encode(&message)
    }

    /// Stages a commit that references `sweep`, and carries `draft` by value.
    pub(super) fn commit(
        &mut self,
        draft: Draft,
        changes: &Changes,
        sweep: &[&QueuedProposal],
    ) -> Result<Blob, Halt> {
        let provider = &self.provider;
        for &queued in sweep {
            self.mls.store_pending_proposal(provider.storage(), queued.clone())?;
        }
        let newcomers = BuiltWelcome::to(self.identity.scheme, &draft.adds);
        let mut builder = self.mls.commit_builder();
        // openmls wants this ahead of every AppDataUpdate.
        if let Some(extensions) = draft.extensions {
            builder = builder
                .propose_group_context_extensions(extensions)
                .map_err(|_| Halt::Invalid(refusal::INVALID_COMMIT))?;
        }
        let mut builder = builder
            .consume_proposal_store(!sweep.is_empty())
            .force_self_update(draft.rotates)
            .add_proposals(draft.updates.iter().map(proposal))
            .propose_adds(draft.adds.into_iter().map(|(_, package)| package))
            .propose_removals(draft.removes.into_iter().map(|(_, leaf)| leaf))
            .load_psks(provider.storage())
            .map_err(passing)?;
        builder.with_app_data_dictionary_updates(updates(
            builder.app_data_dictionary_updater(),
            changes,
        ));
        let built = builder
            .build(provider.rand(), provider.crypto(), &self.identity.signer, |_| true)
            .map_err(|error| {
                tracing::warn!(%error, "a commit cannot be built");
                Halt::Invalid(refusal::INVALID_COMMIT)
            })?;
        let bundle = built.stage_commit(provider).map_err(passing)?;
        self.mls.clear_pending_proposals(provider.storage())?;

        let welcome = bundle.to_welcome_msg().map(|welcome| encode(&welcome)).transpose()?;
        self.pending.own_welcome = welcome.map(|welcome| BuiltWelcome { welcome, ..newcomers });
        encode(bundle.commit())
    }
}

fn proposal(update: &Update) -> Proposal {
    let components::Proposal { component, payload } = update.proposal();
    Proposal::AppDataUpdate(Box::new(match payload {
        Some(payload) => AppDataUpdateProposal::update(component.0, payload.to_vec()),
        None => AppDataUpdateProposal::remove(component.0),
    }))
}

fn encode(message: &MlsMessageOut) -> Result<Blob, Halt> {
    message.tls_serialize_detached().map(Blob).map_err(|_| Halt::Invalid("Malformed"))
}
