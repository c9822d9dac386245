//! The steps of spec/intents.md, each as one transaction.

use openmls::prelude::{OpenMlsRand, PastEpochDeletion};

use super::database::Durability;
use super::messages::KEY_BYTES;
use super::outcomes::{self, StoredOutcome};
use super::reports::START;
use super::transaction::{GroupTransaction, Input, OwedWelcome};
use super::{Engine, delete_old_tree_keys, record};
use crate::cores::callbacks;
use crate::cores::components::{self, ComponentId};
use crate::cores::intents::{Guard, IntentId, Landmark, Output, Reply};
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
            let outcome = match queue.step(Input::Call { group, change, guard: guard.clone() })? {
                Some(Output::Queued(intent)) => StoredOutcome::Queued(intent),
                Some(Output::Refused(error)) => StoredOutcome::of_refusal(error, guard.as_ref()),
                _ => unreachable!("a queue answers every call"),
            };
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
            queue.step(Input::Reply(Reply::Unknown))?;
            let is_unbuilt = record::take_from_backlog(group.provider.db, id, head, queue)?;
            if is_unbuilt && group.pending.spent_keys.needs_renewal() {
                queue.step(Input::Renew(Change::RotateKeys))?;
            }
            match queue.step(Input::Publish { group })? {
                Some(Output::Send(request)) => Ok(Some(request)),
                _ => Ok(None),
            }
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
            queue.step(Input::Reply(reply))?;
            Ok(())
        })
    }

    /// Has an attempt sent again if the log, which has just been read to its end, lacks it. Nothing is
    /// written, since the next sync would do the same.
    pub(in crate::shells::mls) fn end_of_log(&mut self, id: GroupId) -> Result<(), Error> {
        self.held(id)?.record.queue.step(Input::EndOfLog)?;
        Ok(())
    }

    /// Where to go on reading. A removed member reads no further.
    pub(in crate::shells::mls) fn landmark(&self, id: GroupId) -> Result<Landmark, Error> {
        if self.snapshot.borrow().group(id)?.is_removed {
            return Err(Error::Removed);
        }
        Ok(self.record(id)?.landmark)
    }

    /// Completes a landmark of which a file of version 1 knew only the position.
    pub(in crate::shells::mls) fn learn_landmark(
        &mut self,
        id: GroupId,
        landmark: Landmark,
    ) -> Result<(), Error> {
        self.transact(id, Durability::Later, |_, group, _| {
            if group.landmark == Landmark::at(landmark.position()) {
                group.landmark = landmark;
            }
            Ok(())
        })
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
        let result = self.transact(id, Durability::Later, |queue, group, reporter| {
            check_usable(group)?;
            group.landmark = landmark;
            // A node that has lost these welcomes has now lost the landmark too, which is noticed.
            for owed in &mut group.pending.outbox {
                owed.sent_to.clear();
            }
            group.pending.outbox.retain(|owed| !owed.to.is_empty());
            reporter.step(
                START,
                callbacks::Input::BeforeMessage(&|| Ok(group.value(ComponentId::APP_DATA))),
            );
            queue.step(Input::Receive { group, position: landmark.position(), envelope })?;
            reporter.step(
                START,
                callbacks::Input::AfterMessage(&|| Ok(group.value(ComponentId::APP_DATA))),
            );
            if !group.mls.is_active() {
                record::leave(group.provider.db, id, queue)?;
                let deleted = group
                    .mls
                    .delete_past_epoch_secrets(&group.provider, PastEpochDeletion::delete_all());
                deleted.map_err(Error::storage)?;
                delete_old_tree_keys(group.provider.db, id, &group.mls)?;
            }
            Ok(())
        });
        let ending =
            if result.is_ok() { callbacks::Input::Committed } else { callbacks::Input::Failed };
        self.held(id)?.reporter.step(START, ending);
        result
    }

    /// The welcomes that Committed intents have yet to send.
    pub(in crate::shells::mls) fn outbox(&self, id: GroupId) -> Result<Vec<OwedWelcome>, Error> {
        let outbox = self.record(id)?.pending.outbox.iter();
        Ok(outbox.filter(|owed| !owed.to.is_empty()).cloned().collect())
    }

    /// Counts a sync, and gives the welcomes that it should send again. They are due at ever longer
    /// intervals, so that a quiet group costs next to nothing.
    pub(in crate::shells::mls) fn welcomes_to_repeat(
        &mut self,
        id: GroupId,
    ) -> Result<Vec<OwedWelcome>, Error> {
        let held = self.held(id)?;
        held.syncs += 1;
        if !held.syncs.is_power_of_two() {
            return Ok(Vec::new());
        }
        let outbox = held.record.pending.outbox.iter();
        Ok(outbox.filter(|owed| !owed.sent_to.is_empty()).cloned().collect())
    }

    /// Notes that the node has `welcome` for these newcomers. An Add finishes with the last (INT-15).
    pub(in crate::shells::mls) fn welcomed(
        &mut self,
        id: GroupId,
        welcome: &Blob,
        sent: &[[u8; 32]],
    ) -> Result<(), Error> {
        self.held(id)?.syncs = 0;
        self.transact(id, Durability::Later, |_, group, _| {
            let mut outbox = group.pending.outbox.iter_mut();
            if let Some(owed) = outbox.find(|owed| owed.welcome == *welcome) {
                owed.sent_to.extend(owed.to.extract_if(.., |newcomer| sent.contains(newcomer)));
            }
            Ok(())
        })
    }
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
