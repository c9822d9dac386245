//! What callers have been told, by ticket and by idempotency key.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::Engine;
use super::database::{from_json, to_json};
use crate::cores::intents::{self, CallError, Failure, Guard, Intent, IntentId};
use crate::shells::mls::request::{Blob, Change, IdempotencyKey};
use crate::shells::mls::{Error, GroupId, Outcome, Ticket};

/// An [`Outcome`] as it is stored. It holds nothing of a message, or of a value that was to be written.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredOutcome {
    Queued(IntentId),
    Applied,
    Superseded { intent: Option<IntentId>, expected: Option<Blob>, actual: Option<Blob> },
    Refused(String),
    Abandoned,
}

impl StoredOutcome {
    pub(super) fn of_refusal(error: CallError, guard: Option<&Guard>) -> Self {
        match error {
            CallError::Superseded { found } => Self::superseded(None, guard, found),
            other => Self::Refused(other.code().into()),
        }
    }

    fn of_intent(intent: &Intent<Change, Blob>, outcome: intents::Outcome) -> Self {
        match outcome {
            intents::Outcome::Unknown => Self::Queued(intent.id()),
            intents::Outcome::Applied => Self::Applied,
            intents::Outcome::Superseded { found } => {
                Self::superseded(Some(intent.id()), intent.guard(), found)
            }
            intents::Outcome::Failed(Failure::BuildFailed(code) | Failure::Invalid(code)) => {
                Self::Refused(code)
            }
            intents::Outcome::Failed(other) => Self::Refused(other.code().into()),
            intents::Outcome::Abandoned => Self::Abandoned,
        }
    }

    fn superseded(intent: Option<IntentId>, guard: Option<&Guard>, found: Option<Vec<u8>>) -> Self {
        let expected = match guard {
            Some(Guard::Equals(value)) => Some(Blob(value.clone())),
            _ => None,
        };
        Self::Superseded { intent, expected, actual: found.map(Blob) }
    }

    pub(super) fn in_group(self, group: GroupId) -> Outcome {
        match self {
            Self::Queued(intent) => Outcome::Unknown(Ticket { group, intent }),
            Self::Applied => Outcome::Applied,
            Self::Superseded { intent, expected, actual } => Outcome::Superseded {
                group,
                intent,
                expected: expected.map(|Blob(value)| value),
                actual: actual.map(|Blob(value)| value),
            },
            Self::Refused(code) => Outcome::Refused { code },
            Self::Abandoned => Outcome::Abandoned,
        }
    }
}

impl Engine {
    pub(in crate::shells::mls) fn outcome(&self, ticket: Ticket) -> Result<Outcome, Error> {
        let Ticket { group, intent } = ticket;
        let record = self.record(group)?;
        let under_way = record.queue.intents().iter().find(|it| it.id() == intent);
        if let Some(under_way) = under_way.filter(|_| intent != IntentId::RENEWAL) {
            let outcome = record.membership.outcome(under_way);
            return Ok(StoredOutcome::of_intent(under_way, outcome).in_group(group));
        }
        let key = params![group.0, intent.0.cast_signed()];
        if self
            .db
            .prepare_cached("SELECT 1 FROM backlog WHERE group_id = ? AND id = ?")?
            .exists(key)?
        {
            return Ok(Outcome::Unknown(ticket));
        }
        let stored: Option<String> = self
            .db
            .prepare_cached("SELECT outcome FROM outcomes WHERE group_id = ? AND id = ?")?
            .query_row(key, |row| row.get(0))
            .optional()?;
        Ok(from_json::<StoredOutcome>(&stored.ok_or(Error::UnknownIntent)?)?.in_group(group))
    }

    /// What has become of the first call with `key`, if there was one (INT-34).
    pub(in crate::shells::mls) fn first_outcome(
        &self,
        group: GroupId,
        key: &IdempotencyKey,
    ) -> Result<Option<Outcome>, Error> {
        let first: Option<([u8; 32], String)> = self
            .db
            .prepare_cached(
                "SELECT request, outcome FROM idempotency_keys WHERE group_id = ? AND key = ?",
            )?
            .query_row(params![group.0, key.key], |row| row.try_into())
            .optional()?;
        let Some((request, outcome)) = first else { return Ok(None) };
        if request != key.request {
            return Err(Error::KeyReused);
        }
        match from_json::<StoredOutcome>(&outcome)?.in_group(group) {
            Outcome::Unknown(ticket) => self.outcome(ticket).map(Some),
            known => Ok(Some(known)),
        }
    }
}

/// Keeps the outcome of an intent in a final state.
pub(super) fn insert(
    db: &Connection,
    group: GroupId,
    intent: &Intent<Change, Blob>,
) -> Result<(), Error> {
    let outcome = to_json(&StoredOutcome::of_intent(intent, intent.outcome()))?;
    db.prepare_cached("INSERT INTO outcomes VALUES (?, ?, ?)")?.execute(params![
        group.0,
        intent.id().0,
        outcome
    ])?;
    Ok(())
}

/// It must share a transaction with the call, so that no crash keeps one without the other.
pub(super) fn insert_key(
    db: &Connection,
    group: GroupId,
    key: &IdempotencyKey,
    outcome: &StoredOutcome,
) -> Result<(), Error> {
    db.prepare_cached("INSERT INTO idempotency_keys VALUES (?, ?, ?, ?)")?.execute(params![
        group.0,
        key.key,
        key.request,
        to_json(outcome)?
    ])?;
    Ok(())
}
