//! Each group's [`Reporter`](crate::callbacks::Reporter), with its mark on the disk.

use std::time::Duration;

use rusqlite::params;
use tokio::sync::OwnedMutexGuard;

use super::Engine;
use super::database::{Durability, begin, to_json};
use crate::cores::callbacks::{CallId, Change, Input, Mark, Output};
use crate::cores::components::ComponentId;
use crate::cores::intents::Unreadable;
use crate::shells::mls::{Error, GroupId};

/// Each report is timed by its own timer, so the reporter is told that all of them start at zero.
pub(super) const START: Duration = Duration::ZERO;

/// The round that starts a run of reports is the one that drives it, so rounds need no numbers.
const ROUND: u64 = 0;

impl Engine {
    /// Hands a round's changes to the reporter, and returns the report to start, if any.
    pub(in crate::shells::mls) fn end_round(
        &mut self,
        id: GroupId,
        lock: OwnedMutexGuard<()>,
        has_failed: bool,
    ) -> Result<Option<(CallId, Change)>, Error> {
        let value = match &self.snapshot.borrow().group(id)?.state {
            Ok(state) => Ok(state.dictionary.get(ComponentId::APP_DATA).map(Vec::from)),
            Err(_) => Err(Unreadable),
        };
        let reporter = &mut self.held(id)?.reporter;
        if has_failed {
            reporter.step(START, Input::Failed);
        }
        let outputs =
            reporter.step(START, Input::EndRound { round: ROUND, read: &|| value.clone() });
        Ok(self.carry_out(id, outputs, Some(lock)))
    }

    /// Notes that a callback has returned, or has run out of time. It returns the next report, if any.
    pub(in crate::shells::mls) fn end_report(
        &mut self,
        id: GroupId,
        call: CallId,
        returned: bool,
    ) -> Result<Option<(CallId, Change)>, Error> {
        let timeout = self.callbacks.app_data_timeout;
        let reporter = &mut self.held(id)?.reporter;
        let outputs = if returned {
            reporter.step(START, Input::Returned(call))
        } else {
            reporter.step(timeout, Input::Tick)
        };
        Ok(self.carry_out(id, outputs, None))
    }

    fn carry_out(
        &self,
        id: GroupId,
        outputs: Vec<Output>,
        mut lock: Option<OwnedMutexGuard<()>>,
    ) -> Option<(CallId, Change)> {
        let mut next = None;
        for output in outputs {
            match output {
                Output::Unlock => drop(lock.take()),
                Output::Save(mark) => {
                    // The report must go ahead. With the old mark, a restart at worst catches up again.
                    if let Err(error) = self.save_mark(id, &mark) {
                        tracing::warn!(%error, "what the callback has seen could not be saved");
                    }
                }
                Output::Call(call, change) => next = Some((call, change)),
                Output::Expired { dropped, .. } => {
                    tracing::warn!(group = ?id, dropped, "the app data callback has timed out");
                }
                Output::Done(_) => {}
            }
        }
        next
    }

    fn save_mark(&self, id: GroupId, mark: &Mark) -> Result<(), Error> {
        let transaction = begin(&self.db, Durability::Now)?;
        transaction
            .execute("UPDATE groups SET mark = ? WHERE id = ?", params![to_json(mark)?, id.0])?;
        Ok(transaction.commit()?)
    }
}
