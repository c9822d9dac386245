//! From a change to envelopes.

use std::collections::BTreeMap;

use openmls::prelude::tls_codec::Serialize as _;
use openmls::prelude::*;

use super::identity::{MemberKey, inbox_of, read_key_package};
use super::transaction::{BuiltWelcome, GroupTransaction, Halt, passing, updates};
use crate::cores::components::{self, Changes, ComponentId, InboxId, Key, Mutation, Shape, Travel};
use crate::cores::intents::{Form, Kind};
use crate::cores::membership::Group as _;
use crate::shells::mls::request::{Blob, Change};
use crate::shells::mls::{Update, refusal};

/// A membership value with sequence id 1 and no failed installations (REG-24).
pub(super) const MEMBER: &[u8] = &[0x0a, 0x02, 0x08, 0x01];

/// Far below the transport's limit, whose error proves nothing and would be retried for ever.
const MAX_ENVELOPE_BYTES: usize = 1 << 20;

/// What one commit does.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) updates: Vec<Update>,
    pub(super) adds: Vec<(InboxId, KeyPackage)>,
    pub(super) removes: Vec<(InboxId, LeafNodeIndex)>,
    pub(super) rotates: bool,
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

        let draft = self.draft(change)?;
        if draft.updates.is_empty() && !draft.rotates {
            return Ok(Vec::new());
        }
        let dictionary = self.dictionary();
        let rules = components::Group::open(&dictionary, self.client)?;
        let body: Vec<_> =
            draft.updates.iter().map(|update| update.proposal().by(self.identity.inbox)).collect();
        let moved: Vec<_> = draft
            .adds
            .iter()
            .map(|add| add.0)
            .chain(draft.removes.iter().map(|remove| remove.0))
            .collect();
        // A floor above this client is a refusal here. Only the group's own floor pauses it.
        let travel = rules.plan(&body, &moved).map_err(|error| Halt::Invalid(error.code()))?;
        let mut swept = Vec::new();
        for queued in sweep {
            swept.extend(self.app_data(queued)?);
        }
        let changes = rules.apply(swept.iter().chain(&body).map(|proposed| proposed.proposal))?;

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

    fn spend_key(&mut self, kind: Kind) -> Result<(), Halt> {
        if self.pending.spent_keys.spend(kind) {
            Ok(())
        } else {
            Err(Halt::Invalid(refusal::KEYS_SPENT))
        }
    }

    /// The members that an Add of `packages` adds now, each with its key package.
    fn adds(&self, packages: &[Blob]) -> Result<Vec<(InboxId, KeyPackage)>, Halt> {
        const INVALID: Halt = Halt::Invalid(refusal::INVALID_KEY_PACKAGE);
        let mut asked = BTreeMap::new();
        for Blob(bytes) in packages {
            if let Some(inbox) = inbox_of(bytes) {
                asked.insert(inbox.0, None);
            } else {
                let (inbox, package) = read_key_package(&self.provider, bytes).ok_or(INVALID)?;
                asked.insert(inbox.0, Some(package));
            }
        }
        let mut adds = Vec::new();
        for newcomer in self.roster().to_add(asked.keys().copied()) {
            adds.push((InboxId(newcomer), asked.remove(&newcomer).flatten().ok_or(INVALID)?));
        }
        Ok(adds)
    }

    /// The members that a Remove of `asked` removes now, each with its leaf.
    fn removes(&self, asked: &[MemberKey]) -> Vec<(InboxId, LeafNodeIndex)> {
        let leaving = self.roster().to_remove(asked.iter().copied());
        let mut removes = Vec::new();
        for member in self.mls.members() {
            if let Some(inbox) = inbox_of(&member.signature_key)
                && leaving.contains(&inbox.0)
            {
                removes.push((inbox, member.index));
            }
        }
        removes
    }

    fn draft(&self, change: &Change) -> Result<Draft, Halt> {
        let mut draft = Draft::default();
        match change {
            Change::Write(update) => draft.updates.push(update.clone()),
            Change::Update(updates) => draft.updates.clone_from(updates),
            Change::RotateKeys => draft.rotates = true,
            Change::Add(packages) => draft.adds = self.adds(packages)?,
            Change::Remove(inboxes) => draft.removes = self.removes(inboxes),
            Change::Message(_) | Change::Unknown(_) => {}
        }

        // openmls carries equal proposals once, so applying both here would fork the sender.
        if (1..draft.updates.len())
            .any(|index| draft.updates[..index].contains(&draft.updates[index]))
        {
            return Err(Halt::Invalid(refusal::DUPLICATE_PROPOSAL));
        }
        let entering =
            draft.adds.iter().map(|&(inbox, _)| Mutation::Insert(Key::Inbox(inbox), MEMBER));
        let leaving = draft.removes.iter().map(|&(inbox, _)| Mutation::Delete(Key::Inbox(inbox)));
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
        let (to, packages): (Vec<_>, Vec<_>) =
            draft.adds.into_iter().map(|(inbox, package)| (inbox.0, package)).unzip();
        let mut builder = self
            .mls
            .commit_builder()
            .consume_proposal_store(!sweep.is_empty())
            .force_self_update(draft.rotates)
            .add_proposals(draft.updates.iter().map(proposal))
            .propose_adds(packages)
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
        self.pending.own_welcome = welcome.map(|welcome| BuiltWelcome { to, welcome });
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
