//! The steps of spec/intents.md, each as one transaction.

use super::database::Provider;
use super::epoch::{Epoch, Invitation, dictionary};
use super::identity::inbox_of;
use super::{Engine, load, messages};
use crate::components::{self, ComponentId};
use crate::intents::{CallError, Guard, Intent, Reply, State};
use crate::mls::request::{Change, Hex};
use crate::mls::{Error, GroupId, GroupState, Outcome, Ticket};

impl Engine {
    pub(in crate::mls) fn call(
        &mut self,
        group: GroupId,
        change: Change,
        guard: Option<Guard>,
    ) -> Result<Outcome, Error> {
        self.transact(group, |queue, epoch, _| {
            check_usable(epoch)?;
            Ok(match queue.call(epoch, change, guard.clone()) {
                Ok(intent) => Outcome::Unknown(Ticket { group, intent }),
                Err(CallError::Superseded { found }) => {
                    Outcome::superseded(group, None, guard.as_ref(), found)
                }
                Err(other) => Outcome::Refused { code: other.code().into() },
            })
        })
    }

    /// Whether an intent waits to be built.
    pub(in crate::mls) fn has_unbuilt(&self, id: GroupId) -> Result<bool, Error> {
        Ok(self.record(id)?.queue.intents().iter().any(|intent| intent.state() == State::ToPublish))
    }

    /// Returns the request to send. It is on the disk by then (INT-4).
    pub(in crate::mls) fn publish(&mut self, id: GroupId) -> Result<Option<Vec<Hex>>, Error> {
        if self.record(id)?.queue.intents().is_empty() {
            return Ok(None);
        }
        self.transact(id, |queue, epoch, _| {
            check_usable(epoch)?;
            // The round that made an earlier request was cancelled, or could not save its reply.
            queue.reply(Reply::Unknown);
            Ok(queue.publish(epoch))
        })
    }

    pub(in crate::mls) fn reply(&mut self, id: GroupId, reply: Reply) -> Result<(), Error> {
        // Forgetting an acknowledgement only causes a resend. A refusal may reach the caller.
        if reply == Reply::Ok {
            return self.amend(id, |record| record.queue.reply(reply));
        }
        self.transact(id, |queue, _, _| {
            queue.reply(reply);
            Ok(())
        })
    }

    pub(in crate::mls) fn cursor(&self, id: GroupId) -> Result<u64, Error> {
        Ok(self.record(id)?.queue.cursor())
    }

    /// Processes the next envelope of the log.
    pub(in crate::mls) fn receive(
        &mut self,
        id: GroupId,
        position: u64,
        envelope: &Hex,
    ) -> Result<(), Error> {
        let ((), change) = self.transact(id, |queue, epoch, reporter| {
            check_usable(epoch)?;
            let read = |epoch: &Epoch| Ok(epoch.value(ComponentId::APP_DATA));
            let watched =
                reporter.watch(epoch, read, |epoch| queue.receive(epoch, position, envelope))?;
            // An own message takes its place among the others at its echo.
            for intent in queue.intents().iter().filter(|intent| intent.state() == State::Committed)
            {
                if let Change::Message(Hex(content)) = intent.change() {
                    messages::insert(epoch.provider.db, &id.0, epoch.identity.inbox, content)?;
                }
            }
            Ok(watched)
        })?;
        self.reporter(id)?.record(change);
        Ok(())
    }

    /// The welcomes that Committed intents have yet to send.
    pub(in crate::mls) fn outbox(&self, id: GroupId) -> Result<Vec<Invitation>, Error> {
        Ok(self.record(id)?.extras.outbox.clone())
    }

    /// Finishes the Committed intents, once the [`outbox`](Self::outbox) has been sent (INT-15).
    pub(in crate::mls) fn follow_up(&mut self, id: GroupId) -> Result<(), Error> {
        let intents = self.record(id)?.queue.intents().iter();
        let committed: Vec<_> =
            intents.filter(|intent| intent.state() == State::Committed).map(Intent::id).collect();
        if committed.is_empty() {
            return Ok(());
        }
        self.amend(id, |record| {
            record.extras.outbox.clear();
            committed.into_iter().for_each(|intent| record.queue.finish(intent));
        })
    }

    /// The intents that another round could move on.
    pub(in crate::mls) fn unfinished(&self, id: GroupId) -> Result<Vec<Ticket>, Error> {
        let known = self
            .record(id)?
            .queue
            .intents()
            .iter()
            .filter(|intent| !matches!(intent.change(), Change::Unknown(_)));
        Ok(known.map(|intent| Ticket { group: id, intent: intent.id() }).collect())
    }

    pub(in crate::mls) fn state(&self, id: GroupId) -> Result<GroupState, Error> {
        self.record(id)?;
        let mls = load(&Provider::new(&self.db, &self.crypto), id)?;
        Ok(GroupState {
            epoch: mls.epoch().as_u64(),
            epoch_authenticator: mls.epoch_authenticator().as_slice().into(),
            members: mls.members().filter_map(|member| inbox_of(&member.signature_key)).collect(),
            dictionary: dictionary(mls.extensions()),
        })
    }
}

/// A removed member cannot tell what later envelopes mean, and a paused one must not guess (REG-19).
fn check_usable(epoch: &Epoch) -> Result<(), Error> {
    if !epoch.mls.is_active() {
        return Err(Error::Removed);
    }
    components::Group::open(&epoch.dictionary(), epoch.client).map(drop).map_err(|_| Error::Paused)
}
