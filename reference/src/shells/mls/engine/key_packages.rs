//! The key packages by which others add this member, and when their private keys go (INT-40).
//!
//! The node keeps only the latest, and any number of adders may use it. Its keys open every welcome
//! that was made for it, so it is replaced once it has been used, and deleted some time after that.

use std::time::{Duration, SystemTime};

use openmls::prelude::tls_codec::Serialize as _;
use openmls::prelude::*;
use openmls_traits::storage::StorageProvider;
use rusqlite::{Connection, OptionalExtension, params};

use super::database::{Durability, Provider, begin, from_json, seconds, to_json};
use super::{Engine, identity};
use crate::cores::components::InboxId;
use crate::shells::mls::Error;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// How long an adder may take to deliver its welcome, and an invitation may wait for an answer.
pub(super) const GRACE: Duration = DAY.saturating_mul(30);

struct Newest {
    package: Vec<u8>,
    is_old: bool,
    used: bool,
    uploaded: bool,
}

impl Engine {
    /// The key package to upload. A client that registers at every start would otherwise pile up keys.
    pub(in crate::shells::mls) fn key_package(
        &mut self,
        now: SystemTime,
    ) -> Result<Vec<u8>, Error> {
        if let Some(Newest { package, is_old: false, used: false, .. }) = newest(&self.db, now)? {
            return Ok(package);
        }
        let transaction = begin(&self.db, Durability::Now)?;
        let package = self.identity.key_package(&Provider::new(&transaction, &self.crypto))?;
        let bytes = package.tls_serialize_detached().map_err(Error::mls)?;
        transaction.execute(
            "INSERT INTO key_packages (reference, package, created, used, uploaded)
             VALUES (?, ?, ?, false, false)",
            params![reference(&self.crypto, &package)?, bytes, seconds(now)],
        )?;
        transaction.commit()?;
        Ok(bytes)
    }

    /// Notes that the node has taken `package`, and so hands out no older one.
    pub(in crate::shells::mls) fn uploaded(
        &mut self,
        package: &[u8],
        now: SystemTime,
    ) -> Result<(), Error> {
        let transaction = begin(&self.db, Durability::Later)?;
        transaction
            .execute("UPDATE key_packages SET uploaded = true WHERE package = ?", [package])?;
        transaction.execute(
            "UPDATE key_packages SET replaced = ?2 WHERE replaced IS NULL
             AND serial < (SELECT serial FROM key_packages WHERE package = ?1)",
            params![package, seconds(now)],
        )?;
        Ok(transaction.commit()?)
    }

    /// Whether a member that has registered should do so again.
    pub(in crate::shells::mls) fn needs_registering(&self, now: SystemTime) -> Result<bool, Error> {
        let newest = newest(&self.db, now)?;
        Ok(newest.is_some_and(|newest| !newest.uploaded || (newest.used && newest.is_old)))
    }

    /// Fails unless `bytes` are a valid key package of `inbox`.
    pub(in crate::shells::mls) fn check_key_package(
        &self,
        inbox: InboxId,
        bytes: &[u8],
    ) -> Result<(), Error> {
        match identity::read_key_package(&Provider::new(&self.db, &self.crypto), bytes) {
            Some((owner, _)) if owner == inbox => Ok(()),
            _ => Err(Error::NoKeyPackage(inbox)),
        }
    }
}

/// The name by which the tables know a key package.
pub(super) fn reference(
    crypto: &impl OpenMlsCrypto,
    package: &KeyPackage,
) -> Result<String, Error> {
    to_json(&package.hash_ref(crypto).map_err(Error::mls)?)
}

/// Deletes the keys of the packages that were replaced long enough before `now`, and that no
/// invitation needs. Every welcome that the node held at `now` must have been read.
pub(super) fn delete_spent(provider: &Provider, now: SystemTime) -> Result<(), Error> {
    let spent: Vec<String> = provider
        .db
        .prepare_cached(
            "DELETE FROM key_packages WHERE replaced + ?1 <= ?2
             AND reference NOT IN (SELECT key_package FROM invitations) RETURNING reference",
        )?
        .query_map([GRACE.as_secs(), seconds(now)], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for reference in spent {
        let reference: KeyPackageRef = from_json(&reference)?;
        provider.storage().delete_key_package(&reference)?;
    }
    Ok(())
}

fn newest(db: &Connection, now: SystemTime) -> Result<Option<Newest>, Error> {
    let query = "SELECT package, created + ?1 <= ?2, used, uploaded FROM key_packages
                 ORDER BY serial DESC LIMIT 1";
    let row =
        db.query_row(query, [DAY.as_secs(), seconds(now)], |row| row.try_into()).optional()?;
    Ok(row.map(|(package, is_old, used, uploaded)| Newest { package, is_old, used, uploaded }))
}
