//! The table of identity logs, and the updates that this member has its owner sign.

use std::time::SystemTime;

use rusqlite::{Connection, OptionalExtension, params};

use super::Engine;
use super::database::{Durability, begin, from_json, nanoseconds, to_json};
use super::identity::MemberKey;
use crate::cores::components::InboxId;
use crate::shells::mls::api::IdentityUpdates;
use crate::shells::mls::xmtp::{IdentityLog, Logs, identity_update};
use crate::shells::mls::{Error, InstallationId, Owner};

impl Engine {
    /// Each inbox with the sequence id after which to read its log.
    pub(in crate::shells::mls) fn identity_cursors(
        &self,
        inboxes: Vec<InboxId>,
    ) -> Result<Vec<(InboxId, u64)>, Error> {
        let logs = load_all(&self.db, inboxes)?.0;
        Ok(logs.into_iter().map(|(inbox, log)| (inbox, log.latest())).collect())
    }

    /// Verifies and keeps what the node has shown.
    pub(in crate::shells::mls) fn store_identity_updates(
        &mut self,
        answers: Vec<IdentityUpdates>,
    ) -> Result<(), Error> {
        let transaction = begin(&self.db, Durability::Later)?;
        for IdentityUpdates { inbox, updates } in answers {
            if updates.is_empty() {
                continue;
            }
            let mut log = load(&transaction, inbox)?;
            log.extend(inbox, updates.iter().map(|(id, update)| (*id, &update[..])));
            transaction
                .prepare_cached("INSERT OR REPLACE INTO identity_logs VALUES (?, ?)")?
                .execute(params![inbox.0, to_json(&log)?])?;
        }
        Ok(transaction.commit()?)
    }

    /// The installations of `inbox`, as far as its log has been read.
    pub(in crate::shells::mls) fn installations(
        &self,
        inbox: InboxId,
    ) -> Result<Vec<InstallationId>, Error> {
        let log = load(&self.db, inbox)?;
        if let Some(obstacle) = log.obstacle(inbox) {
            return Err(Error::CannotFollow(obstacle));
        }
        Ok(log.installations().into_iter().map(InstallationId).collect())
    }

    /// The update that makes this member an installation of its inbox, unless it is one. A repeat has
    /// the same bytes, which the node stores once.
    pub(in crate::shells::mls) fn grant(
        &self,
        owner: Option<&Owner>,
    ) -> Result<Option<Vec<u8>>, Error> {
        let log = load(&self.db, self.identity.inbox)?;
        if log.installations().contains(&self.identity.key) {
            return Ok(None);
        }
        if log.has_ever_had(&self.identity.key) {
            return Err(Error::Revoked);
        }
        let owner = owner.ok_or(Error::NotRegistered)?;
        let time_ns = self.db.query_row("SELECT created_ns FROM client", [], |row| row.get(0))?;
        let key = self.identity.signing_key()?;
        let update = identity_update::grant(owner, &key, log.latest() == 0, time_ns);
        self.checked(&log, update).map(Some)
    }

    /// The update that takes an installation out of this member's inbox, unless it is out.
    pub(in crate::shells::mls) fn revocation(
        &self,
        owner: &Owner,
        installation: MemberKey,
    ) -> Result<Option<Vec<u8>>, Error> {
        let inbox = self.identity.inbox;
        if !self.installations(inbox)?.contains(&InstallationId(installation)) {
            return Ok(None);
        }
        let update =
            identity_update::revoke(owner, inbox, installation, nanoseconds(SystemTime::now()));
        self.checked(&load(&self.db, inbox)?, update).map(Some)
    }

    /// A node that verifies nothing would store any update, and the log would end there for good.
    fn checked(&self, log: &IdentityLog, update: Vec<u8>) -> Result<Vec<u8>, Error> {
        let inbox = self.identity.inbox;
        if let Some(obstacle) = log.obstacle(inbox) {
            return Err(Error::CannotFollow(obstacle));
        }
        if log.would_take(inbox, &update) { Ok(update) } else { Err(Error::NotTheOwner) }
    }
}

pub(super) fn load(db: &Connection, inbox: InboxId) -> Result<IdentityLog, Error> {
    let stored: Option<String> = db
        .prepare_cached("SELECT log FROM identity_logs WHERE inbox = ?")?
        .query_row([inbox.0], |row| row.get(0))
        .optional()?;
    stored.map_or(Ok(IdentityLog::default()), |log| from_json(&log))
}

pub(super) fn load_all(
    db: &Connection,
    inboxes: impl IntoIterator<Item = InboxId>,
) -> Result<Logs, Error> {
    let mut logs = Logs::default();
    for inbox in inboxes {
        logs.0.insert(inbox, load(db, inbox)?);
    }
    Ok(logs)
}
