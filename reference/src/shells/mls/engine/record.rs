//! What a member stores of a group, beside openmls's state and the messages.
//!
//! The record is rewritten at every step, so it holds only the intents that are under way. Those that
//! wait are rows of the backlog, and a step costs the same however many there are.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::database::{from_json, to_json};
use super::outcomes;
use super::transaction::{FormerLeaf, Membership, PendingState, Queue, QueueInput};
use crate::cores::intents::{Config, Intent, IntentId, Landmark, Output, State};
use crate::shells::mls::request::{Blob, Change};
use crate::shells::mls::{Error, GroupId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) queue: Queue,
    pub(super) membership: Membership,
    /// The envelope at the queue's cursor.
    pub(super) landmark: Landmark,
    pub(super) pending: PendingState,
    /// The leaves of an XMTP group that have been removed within the window, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) former_leaves: Vec<FormerLeaf>,
}

impl Record {
    pub(super) fn new() -> Self {
        Self {
            queue: Queue::new(Config { migrated: true, ..Config::default() }, 0),
            membership: Membership::new(),
            landmark: Landmark::START,
            pending: PendingState::default(),
            former_leaves: Vec::new(),
        }
    }

    /// Writes the record, after moving out the intents that wait or have ended. It returns the
    /// states of all the callers' intents that it held.
    pub(super) fn save(
        &mut self,
        db: &Connection,
        group: GroupId,
    ) -> Result<Vec<(IntentId, State)>, Error> {
        let states = self.queue.intents().iter().filter_map(caller_state).collect();

        // A renewal that has to be built again is not kept: the next step sees whether one is needed.
        for intent in self.take(QueueInput::TakeWaiting)? {
            if intent.id() != IntentId::RENEWAL {
                db.prepare_cached("INSERT INTO backlog VALUES (?, ?, ?)")?.execute(params![
                    group.0,
                    intent.id().0,
                    to_json(&intent)?
                ])?;
            }
        }
        for intent in self.take(QueueInput::TakeFinal)? {
            if intent.id() != IntentId::RENEWAL {
                outcomes::insert(db, group, &intent)?;
            }
        }
        db.prepare_cached("UPDATE groups SET record = ?1 WHERE id = ?2 AND record != ?1")?
            .execute(params![to_json(self)?, group.0])?;
        Ok(states)
    }

    /// The states of the callers' intents in the record and in the backlog.
    pub(super) fn unfinished(
        &self,
        db: &Connection,
        group: GroupId,
    ) -> Result<Vec<(IntentId, State)>, Error> {
        let mut states: Vec<_> = self.queue.intents().iter().filter_map(caller_state).collect();
        let mut query = db.prepare_cached("SELECT intent FROM backlog WHERE group_id = ?")?;
        for intent in query.query_map([group.0], |row| row.get::<_, String>(0))? {
            states.extend(caller_state(&from_json(&intent?)?));
        }
        Ok(states)
    }

    fn take(&mut self, input: QueueInput) -> Result<Vec<Intent<Change, Blob>>, Error> {
        match self.queue.step(input)? {
            Some(Output::Taken(intents)) => Ok(intents),
            _ => Ok(Vec::new()),
        }
    }
}

/// Moves an intent from the backlog into `queue`, and says whether it was there.
pub(super) fn take_from_backlog(
    db: &Connection,
    group: GroupId,
    id: IntentId,
    queue: &mut Queue,
) -> Result<bool, Error> {
    let stored: Option<String> = db
        .prepare_cached("DELETE FROM backlog WHERE group_id = ? AND id = ? RETURNING intent")?
        .query_row(params![group.0, id.0], |row| row.get(0))
        .optional()?;
    let Some(intent) = stored else { return Ok(false) };
    queue.step(QueueInput::PutBack(from_json(&intent)?))?;
    Ok(true)
}

/// What an intent in the backlog asks for.
pub(super) fn waiting_change(
    db: &Connection,
    group: GroupId,
    id: IntentId,
) -> Result<Option<Change>, Error> {
    let stored: Option<String> = db
        .prepare_cached("SELECT intent FROM backlog WHERE group_id = ? AND id = ?")?
        .query_row(params![group.0, id.0], |row| row.get(0))
        .optional()?;
    let Some(intent) = stored else { return Ok(None) };
    Ok(Some(from_json::<Intent<Change, Blob>>(&intent)?.change().clone()))
}

/// Moves every intent from the backlog into `queue`, so that the end of a stay reaches them all.
pub(super) fn take_backlog(
    db: &Connection,
    group: GroupId,
    queue: &mut Queue,
) -> Result<(), Error> {
    let mut query = db.prepare("SELECT intent FROM backlog WHERE group_id = ? ORDER BY id")?;
    for intent in query.query_map([group.0], |row| row.get::<_, String>(0))? {
        queue.step(QueueInput::PutBack(from_json(&intent?)?))?;
    }
    db.execute("DELETE FROM backlog WHERE group_id = ?", [group.0])?;
    Ok(())
}

/// `None` for a renewal, which has no caller, and for a change that only a later version can build.
fn caller_state(intent: &Intent<Change, Blob>) -> Option<(IntentId, State)> {
    if intent.id() == IntentId::RENEWAL || matches!(intent.change(), Change::Unknown(_)) {
        return None;
    }
    Some((intent.id(), intent.state()))
}
