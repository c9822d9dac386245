//! Each group's [`Reporter`](crate::callbacks::Reporter), with its mark on the disk.

use std::time::Duration;

use rusqlite::params;

use super::Engine;
use super::database::{Durability, begin, to_json};
use crate::cores::callbacks::{CallId, Change, Mark, Output};
use crate::cores::components::ComponentId;
use crate::cores::intents::Unreadable;
use crate::shells::mls::{Error, GroupId};

/// Each report is timed by its own timer, so the reporter is told that all of them start at zero.
const START: Duration = Duration::ZERO;

/// The round that starts a run of reports is the one that drives it, so rounds need no numbers.
const ROUND: u64 = 0;

impl Engine {
    /// Hands a round's changes to the reporter, and returns the report to start, if any.
    pub(in crate::shells::mls) fn end_round(
        &mut self,
        id: GroupId,
    ) -> Result<Option<(CallId, Change)>, Error> {
        let value = match &self.snapshot.borrow().group(id)?.state {
            Ok(state) => Ok(state.dictionary.get(ComponentId::APP_DATA).map(Vec::from)),
            Err(_) => Err(Unreadable),
        };
        let outputs = self.held(id)?.reporter.end_round(START, ROUND, || value);
        Ok(self.carry_out(id, outputs))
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
        let outputs =
            if returned { reporter.returned(START, call) } else { reporter.tick(timeout) };
        Ok(self.carry_out(id, outputs))
    }

    fn carry_out(&self, id: GroupId, outputs: Vec<Output>) -> Option<(CallId, Change)> {
        let mut next = None;
        for output in outputs {
            match output {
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
