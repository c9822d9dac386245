//! The steps of spec/intents.md and spec/membership.md, each as one transaction. Reading is in `receive`.

use openmls::prelude::OpenMlsRand;

use super::database::Durability;
use super::identity::MemberKey;
use super::messages::plaintext;
use super::outcomes::{self, StoredOutcome};
use super::transaction::{GroupTransaction, Input, OwedWelcome, QueueInput};
use super::{Cores, Engine, Lookup, record};
use crate::cores::components;
use crate::cores::intents::{Guard, IntentId, Landmark, Reply};
use crate::cores::membership::{Output, Standing};
use crate::shells::mls::request::{Blob, Change, IdempotencyKey};
use crate::shells::mls::{Error, GroupId, Outcome};

impl Engine {
    /// The change that sends `body`, which for an XMTP member is an `EncodedContent`.
    pub(in crate::shells::mls) fn message(&self, body: &[u8]) -> Result<Change, Error> {
        let key = self.crypto.random_array().map_err(Error::mls)?;
        Ok(Change::Message(Blob(plaintext(self.identity.scheme, key, body))))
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
        self.transact(id, Durability::Now, |cores, group, _| {
            check_usable(cores, group)?;
            let outcome = match cores.step(Input::Call { group, change, guard: guard.clone() })? {
                Some(Output::Queued(intent)) => StoredOutcome::Queued(intent),
                Some(Output::Refused(error)) => StoredOutcome::of_refusal(error, guard.as_ref()),
                _ => unreachable!("an active member's call is always answered"),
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
        lookup: &Lookup,
    ) -> Result<Option<Vec<Blob>>, Error> {
        // A change of members brings every installation up to date by itself.
        let may_be_stale = lookup.has_news && self.entering(id, head)?.is_none();
        self.transact(id, Durability::Now, |cores, group, _| {
            check_usable(cores, group)?;
            group.lookup = lookup.clone();
            // The round that made an earlier request was cancelled, or could not save its reply.
            cores.step(Input::Reply(Reply::Unknown))?;
            let is_unbuilt =
                record::take_from_backlog(group.provider.db, id, head, &mut cores.queue)?;
            if is_unbuilt && may_be_stale && group.has_installations_to_update()? {
                cores.queue.step(QueueInput::Renew(Change::UPDATE_INSTALLATIONS))?;
            } else if is_unbuilt && group.pending.spent_keys.needs_renewal() {
                cores.queue.step(QueueInput::Renew(Change::RotateKeys))?;
            }
            match cores.step(Input::Publish { group })? {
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
        self.transact(id, durability, |cores, group, _| {
            if is_refusal {
                // If it was a renewal that was refused, this is the intent that waits for it.
                record::take_from_backlog(group.provider.db, id, head, &mut cores.queue)?;
            }
            cores.step(Input::Reply(reply))?;
            Ok(())
        })
    }

    /// Has an attempt sent again if the log, which has just been read to its end, lacks it. Nothing is
    /// written, since the next sync would do the same.
    pub(in crate::shells::mls) fn end_of_log(&mut self, id: GroupId) -> Result<(), Error> {
        self.held(id)?.record.queue.step(QueueInput::EndOfLog)?;
        Ok(())
    }

    /// Where to go on reading. A member that has stopped reads no further.
    pub(in crate::shells::mls) fn landmark(&self, id: GroupId) -> Result<Landmark, Error> {
        let record = self.record(id)?;
        check_active(id, record.membership.standing())?;
        Ok(record.landmark)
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

    /// The welcomes that Committed intents have yet to send.
    pub(in crate::shells::mls) fn outbox(&self, id: GroupId) -> Result<Vec<OwedWelcome>, Error> {
        Ok(self.record(id)?.membership.owed().cloned().collect())
    }

    /// Counts a sync, and gives the welcomes that it should send again. Nothing is written.
    pub(in crate::shells::mls) fn welcomes_to_repeat(
        &mut self,
        id: GroupId,
    ) -> Result<Vec<OwedWelcome>, Error> {
        let record = &mut self.held(id)?.record;
        Ok(match record.membership.step(&mut record.queue, Input::Synced)? {
            Some(Output::RepeatWelcomes) => record.membership.outbox().into(),
            _ => Vec::new(),
        })
    }

    /// Notes that the node has the welcome of the Add `intent` for these newcomers.
    pub(in crate::shells::mls) fn welcomed(
        &mut self,
        id: GroupId,
        intent: IntentId,
        newcomers: &[MemberKey],
    ) -> Result<(), Error> {
        self.transact(id, Durability::Later, |cores, _, _| {
            cores.step(Input::Welcomed { intent, newcomers })?;
            Ok(())
        })
    }
}

/// The error that tells a caller of any standing but an active one.
fn check_active(id: GroupId, standing: Standing) -> Result<(), Error> {
    match standing {
        Standing::Active => Ok(()),
        Standing::Removed => Err(Error::Removed),
        Standing::Forked => Err(Error::Forked(id)),
    }
}

/// The core would do nothing for a member that has stopped, and a paused one must not guess (REG-19).
pub(super) fn check_usable(cores: &Cores, group: &GroupTransaction) -> Result<(), Error> {
    check_active(group.id, cores.membership.standing())?;
    match components::Group::open(&group.dictionary(), group.client) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::Paused),
    }
}
