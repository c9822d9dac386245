//! Reading a group's log.

use std::collections::VecDeque;
use std::time::SystemTime;

use openmls::prelude::PastEpochDeletion;

use super::database::Durability;
use super::key_packages::step_mailbox;
use super::reports::START;
use super::steps::check_usable;
use super::transaction::{GroupTransaction, Input};
use super::{Cores, Engine, delete_old_tree_keys, record};
use crate::cores::callbacks;
use crate::cores::components::ComponentId;
use crate::cores::intents::{Group, Kind, Landmark};
use crate::cores::membership::{MailboxInput, Output, Standing};
use crate::shells::mls::api::Entry;
use crate::shells::mls::request::Blob;
use crate::shells::mls::{Error, GroupId};

/// An envelope as the node has given it.
struct Arrival {
    landmark: Landmark,
    envelope: Blob,
    has_own_mark: bool,
}

impl Engine {
    /// Processes the envelopes that follow the landmark.
    pub(in crate::shells::mls) fn receive_page(
        &mut self,
        id: GroupId,
        page: Vec<Option<Entry>>,
    ) -> Result<(), Error> {
        let length = page.len();
        let mut unread = VecDeque::new();
        for Entry { landmark, data, metadata, .. } in page.into_iter().map_while(|entry| entry) {
            unread.push_back(self.arrival(id, landmark, Blob(data.into()), &metadata)?);
        }
        let is_all_known = unread.len() == length;
        while !unread.is_empty() {
            self.receive_some(id, &mut unread)?;
        }
        // An envelope of an unknown version may be a commit, so a member that skipped it could fork.
        if is_all_known { Ok(()) } else { Err(Error::Paused) }
    }

    /// Processes the next envelope of the log, which came with `mark`.
    pub(super) fn receive(
        &mut self,
        id: GroupId,
        landmark: Landmark,
        envelope: &Blob,
        mark: &[u8],
    ) -> Result<(), Error> {
        let arrival = self.arrival(id, landmark, envelope.clone(), mark)?;
        self.receive_some(id, &mut VecDeque::from([arrival]))
    }

    fn arrival(
        &self,
        id: GroupId,
        landmark: Landmark,
        envelope: Blob,
        mark: &[u8],
    ) -> Result<Arrival, Error> {
        let has_own_mark = !mark.is_empty() && self.mark(id, &envelope)?.0 == mark;
        Ok(Arrival { landmark, envelope, has_own_mark })
    }

    /// Processes the first of `unread` in a transaction. If a power loss undoes that, reading it again
    /// gives the same result.
    ///
    /// A message changes neither the epoch nor the app data, and to commit costs more than to open it. So
    /// messages that follow each other share their transaction.
    fn receive_some(&mut self, id: GroupId, unread: &mut VecDeque<Arrival>) -> Result<(), Error> {
        let Some(mut next) = unread.pop_front() else { return Ok(()) };
        if next.landmark.position() <= self.record(id)?.queue.cursor() {
            return Ok(());
        }
        let result = self.transact(id, Durability::Later, |cores, group, reporter| {
            check_usable(cores, group)?;
            reporter.step(
                START,
                callbacks::Input::BeforeMessage(&|| Ok(group.value(ComponentId::APP_DATA))),
            );
            let mut output = next.process(cores, group)?;
            // After a halt, openmls's state must be loaded again.
            while output.is_none()
                && !group.halted
                && next.is_message(group)
                && unread.front().is_some_and(|it| it.is_message(group) && it.follows(&next))
                && let Some(following) = unread.pop_front()
            {
                next = following;
                output = next.process(cores, group)?;
            }
            reporter.step(
                START,
                callbacks::Input::AfterMessage(&|| Ok(group.value(ComponentId::APP_DATA))),
            );
            if let Some(Output::Stopped(Standing::Forked) | Output::MessageLost) = output {
                tracing::warn!(group = ?id, "this member has lost state, as by an old backup");
                step_mailbox(group.provider.db, SystemTime::now(), MailboxInput::StateLost)?;
            }
            if let Some(Output::Stopped(_)) = output {
                stop(cores, group)?;
            }
            Ok(())
        });
        let ending =
            if result.is_ok() { callbacks::Input::Committed } else { callbacks::Input::Failed };
        self.held(id)?.reporter.step(START, ending);
        result
    }
}

impl Arrival {
    fn is_message(&self, group: &GroupTransaction) -> bool {
        group.header(&self.envelope).is_some_and(|header| header.kind == Kind::Message)
    }

    fn follows(&self, earlier: &Self) -> bool {
        self.landmark.position() > earlier.landmark.position()
    }

    fn process(
        &self,
        cores: &mut Cores,
        group: &mut GroupTransaction,
    ) -> Result<Option<Output<Blob>>, Error> {
        let &Self { landmark, ref envelope, has_own_mark } = self;
        group.landmark = landmark;
        cores.step(Input::Receive { group, position: landmark.position(), envelope, has_own_mark })
    }
}

/// Ends the intents in the backlog, and erases the keys of past epochs, which a member that has
/// stopped reading has no use for (INT-40).
fn stop(cores: &mut Cores, group: &mut GroupTransaction) -> Result<(), Error> {
    record::take_backlog(group.provider.db, group.id, &mut cores.queue)?;
    cores.step(Input::Settle)?;
    let all = PastEpochDeletion::delete_all();
    group.mls.delete_past_epoch_secrets(&group.provider, all).map_err(Error::storage)?;
    delete_old_tree_keys(group.provider.db, group.id, &group.mls)
}
