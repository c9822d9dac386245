//! The steps of spec/intents.md, each as one transaction.

use openmls::prelude::{OpenMlsRand, PastEpochDeletion};

use super::database::Durability;
use super::messages::{self, KEY_BYTES};
use super::outcomes::{self, StoredOutcome};
use super::transaction::{GroupTransaction, OwedWelcome};
use super::{Engine, record};
use crate::cores::components::{self, ComponentId};
use crate::cores::intents::{Group, Guard, Header, IntentId, Kind, Landmark, Queue, Reply, State};
use crate::shells::mls::api::Entry;
use crate::shells::mls::request::{Blob, Change, IdempotencyKey};
use crate::shells::mls::{Error, GroupId, Outcome};

impl Engine {
    /// The change that sends `body`.
    pub(in crate::shells::mls) fn message(&self, body: &[u8]) -> Result<Change, Error> {
        let key: [u8; KEY_BYTES] = self.crypto.random_array().map_err(Error::mls)?;
        Ok(Change::Message(Blob([&key, body].concat())))
    }

    pub(in crate::shells::mls) fn call(
        &mut self,
        id: GroupId,
        change: Change,
        guard: Option<Guard>,
        key: Option<IdempotencyKey>,
    ) -> Result<Outcome, Error> {
        if let Some(key) = &key
            && let Some(first) = self.first_outcome(id, key)?
        {
            return Ok(first);
        }
        self.transact(id, Durability::Now, |queue, group, _| {
            check_usable(group)?;
            let called = queue.call(group, change, guard.clone());
            let outcome = StoredOutcome::of_call(called, guard.as_ref());
            if let Some(key) = &key {
                outcomes::insert_key(group.provider.db, id, key, &outcome)?;
            }
            Ok(outcome.in_group(id))
        })
    }

    /// Returns the request to send for `head`, the intent whose turn it is. The request is on the disk
    /// by then (INT-4).
    pub(in crate::shells::mls) fn publish(
        &mut self,
        id: GroupId,
        head: IntentId,
    ) -> Result<Option<Vec<Blob>>, Error> {
        self.transact(id, Durability::Now, |queue, group, _| {
            check_usable(group)?;
            // The round that made an earlier request was cancelled, or could not save its reply.
            queue.reply(Reply::Unknown);
            let is_unbuilt = record::take_from_backlog(group.provider.db, id, head, queue)?;
            if is_unbuilt && group.pending.spent_keys.needs_renewal() {
                queue.renew(Change::RotateKeys);
            }
            Ok(queue.publish(group))
        })
    }

    pub(in crate::shells::mls) fn reply(
        &mut self,
        id: GroupId,
        head: IntentId,
        reply: Reply,
    ) -> Result<(), Error> {
        // Forgetting an acknowledgement only causes a resend. A refusal may reach the caller.
        let is_refusal = matches!(reply, Reply::Refused(_));
        let durability = if is_refusal { Durability::Now } else { Durability::Later };
        self.transact(id, durability, |queue, group, _| {
            if is_refusal {
                // If it was a renewal that was refused, this is the intent that waits for it.
                record::take_from_backlog(group.provider.db, id, head, queue)?;
            }
            queue.reply(reply);
            Ok(())
        })
    }

    /// Has an attempt sent again if the log, which has just been read to its end, lacks it. Nothing is
    /// written, since the next sync would do the same.
    pub(in crate::shells::mls) fn doubt_replies(&mut self, id: GroupId) -> Result<(), Error> {
        self.held(id)?.record.queue.doubt_replies();
        Ok(())
    }

    /// Where to go on reading. A removed member reads no further.
    pub(in crate::shells::mls) fn landmark(&self, id: GroupId) -> Result<Landmark, Error> {
        if self.snapshot.borrow().group(id)?.is_removed {
            return Err(Error::Removed);
        }
        Ok(self.record(id)?.landmark)
    }

    /// Processes the envelopes that follow the landmark.
    pub(in crate::shells::mls) fn receive_page(
        &mut self,
        id: GroupId,
        page: Vec<Option<Entry>>,
    ) -> Result<(), Error> {
        for entry in page {
            // An envelope of an unknown version may be a commit, so a member that skipped it could fork.
            let Entry { landmark, data, .. } = entry.ok_or(Error::Paused)?;
            self.receive(id, landmark, &Blob(data.into()))?;
        }
        Ok(())
    }

    /// Processes the next envelope of the log. If a power loss undoes that, reading it again gives the
    /// same result.
    pub(super) fn receive(
        &mut self,
        id: GroupId,
        landmark: Landmark,
        envelope: &Blob,
    ) -> Result<(), Error> {
        if landmark.position() <= self.record(id)?.queue.cursor() {
            return Ok(());
        }
        let ((), change) = self.transact(id, Durability::Later, |queue, group, reporter| {
            check_usable(group)?;
            group.landmark = landmark;
            let watched = reporter.watch(
                group,
                |group| Ok(group.value(ComponentId::APP_DATA)),
                |group| queue.receive(group, landmark.position(), envelope),
            )?;
            show_own_message(queue, group, envelope)?;
            if !group.mls.is_active() {
                record::leave(group.provider.db, id, queue)?;
                let deleted = group
                    .mls
                    .delete_past_epoch_secrets(&group.provider, PastEpochDeletion::delete_all());
                deleted.map_err(Error::storage)?;
            }
            Ok(watched)
        })?;
        self.held(id)?.reporter.record(change);
        Ok(())
    }

    /// The welcomes that Committed intents have yet to send.
    pub(in crate::shells::mls) fn outbox(&self, id: GroupId) -> Result<Vec<OwedWelcome>, Error> {
        Ok(self.record(id)?.pending.outbox.clone())
    }

    /// Notes that the node has `welcome` for these newcomers. An Add finishes with the last (INT-15).
    pub(in crate::shells::mls) fn welcomed(
        &mut self,
        id: GroupId,
        welcome: &Blob,
        sent: &[[u8; 32]],
    ) -> Result<(), Error> {
        self.transact(id, Durability::Later, |_, group, _| {
            let outbox = &mut group.pending.outbox;
            if let Some(owed) = outbox.iter_mut().find(|owed| owed.welcome == *welcome) {
                owed.to.retain(|newcomer| !sent.contains(newcomer));
            }
            outbox.retain(|owed| !owed.to.is_empty());
            Ok(())
        })
    }
}

/// An own message takes its place among the others at its echo, which is `envelope`.
fn show_own_message(
    queue: &Queue<Change, Blob>,
    group: &mut GroupTransaction,
    envelope: &Blob,
) -> Result<(), Error> {
    for intent in queue.intents() {
        if let (State::Committed, Change::Message(Blob(content))) =
            (intent.state(), intent.change())
        {
            messages::insert(group.provider.db, group.id, group.identity.inbox, content)?;
            // The keys of a past epoch say nothing about this one's.
            if group.header(envelope) == Some(Header { kind: Kind::Message, epoch: group.epoch() })
            {
                group.pending.spent_keys.message_was_read();
            }
        }
    }
    Ok(())
}

/// A removed member cannot tell what later envelopes mean, and a paused one must not guess (REG-19).
fn check_usable(group: &GroupTransaction) -> Result<(), Error> {
    if !group.mls.is_active() {
        return Err(Error::Removed);
    }
    match components::Group::open(&group.dictionary(), group.client) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::Paused),
    }
}
