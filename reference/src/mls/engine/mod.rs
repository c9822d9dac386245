//! A member without a network. Each method is one SQLite transaction, in which MLS state, intents,
//! cursor and messages change together or not at all.

mod build;
mod database;
mod epoch;
mod identity;
mod judge;
mod messages;
pub(super) mod offline;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use openmls::prelude::{MlsGroup, OpenMlsProvider, OpenMlsRand};
use openmls_rust_crypto::RustCrypto;
use rusqlite::{Connection, OptionalExtension, Transaction, params};
use serde::{Deserialize, Serialize};

use super::request::{Change, Hex};
use super::{Error, GroupId, Message, Outcome, Ticket};
use crate::callbacks::{Callbacks, Mark, Reporter};
use crate::components::{self, ComponentId, Dictionary, InboxId, Version};
use crate::intents::{Config, Intent, Queue};
use database::{Provider, from_json, to_json};
use epoch::{Epoch, Extras};
use identity::Identity;
use messages::KEY_BYTES;

/// This client's version, and the floor of the hardened rules. XMTP has assigned none, so it is far
/// above any version of libxmtp, whose clients would pause under it.
const HARDENED_FLOOR: Version = Version::new(100, 0, 0);

pub(super) struct Engine {
    db: Connection,
    crypto: RustCrypto,
    identity: Identity,
    client: components::Client,
    callbacks: Callbacks<()>,
    /// Equal to what is stored, but for a request in flight and the reports that wait.
    groups: BTreeMap<GroupId, (Record, Reporter)>,
    /// The group that was used last, while it is known to equal what is stored. Loading one costs
    /// more than the cryptography of a commit.
    loaded: Option<(GroupId, MlsGroup)>,
    /// The groups that a sync has found paused. Only an upgrade ends that.
    paused: BTreeSet<GroupId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Record {
    queue: Queue<Change, Hex>,
    extras: Extras,
}

impl Engine {
    pub(super) fn open(path: Option<&Path>, callbacks: Callbacks<()>) -> Result<Self, Error> {
        let (mut db, crypto) = (database::open(path)?, RustCrypto::default());
        let transaction = db.transaction()?;
        let identity = Identity::load(&Provider::new(&transaction, &crypto))?;
        transaction.commit()?;

        let mut groups = BTreeMap::new();
        let mut query = db.prepare("SELECT id, record, mark FROM groups")?;
        for row in query.query_map([], |row| <([u8; 16], String, String)>::try_from(row))? {
            let (id, record, mark) = row?;
            groups.insert(
                GroupId(id),
                (from_json(&record)?, Reporter::new(&callbacks, from_json(&mark)?)),
            );
        }
        drop(query);
        let client =
            components::Client { version: HARDENED_FLOOR, hardened_floor: Some(HARDENED_FLOOR) };
        Ok(Self {
            db,
            crypto,
            identity,
            client,
            callbacks,
            groups,
            loaded: None,
            paused: BTreeSet::new(),
        })
    }

    pub(super) fn inbox(&self) -> InboxId {
        self.identity.inbox
    }

    pub(super) fn groups(&self) -> Vec<GroupId> {
        self.groups.keys().copied().collect()
    }

    pub(super) fn key_package(&mut self) -> Result<Vec<u8>, Error> {
        let transaction = self.db.transaction()?;
        let package = self.identity.key_package(&Provider::new(&transaction, &self.crypto))?;
        transaction.commit()?;
        Ok(package)
    }

    /// Whether `bytes` are a valid key package of `inbox`.
    pub(super) fn is_key_package_of(&self, inbox: InboxId, bytes: &[u8]) -> bool {
        let package = identity::read_key_package(&Provider::new(&self.db, &self.crypto), bytes);
        package.is_some_and(|(owner, _)| owner == inbox)
    }

    pub(super) fn message(&self, body: &[u8]) -> Result<Change, Error> {
        let key: [u8; KEY_BYTES] = self.crypto.random_array().map_err(Error::mls)?;
        Ok(Change::Message(Hex([&key, body].concat())))
    }

    pub(super) fn create_group(&mut self, hardened: bool) -> Result<GroupId, Error> {
        let inbox = self.inbox();
        let mut dictionary = Dictionary::default_preset(inbox, [(inbox, 1)]).map_err(Error::mls)?;
        if hardened {
            dictionary
                .merge([(ComponentId::FLOOR, Some(HARDENED_FLOOR.to_string().into()))].into());
        }
        let created = self
            .enter(|provider, identity| identity.create_group(provider, &dictionary).map(Some))?;
        created.ok_or(Error::UnknownGroup)
    }

    pub(super) fn welcome_cursor(&self) -> Result<u64, Error> {
        Ok(self
            .db
            .query_row("SELECT welcome_cursor FROM client", [], |row| row.get::<_, i64>(0))?
            .cast_unsigned())
    }

    pub(super) fn note_paused(&mut self, id: GroupId) {
        self.paused.insert(id);
    }

    /// Processes a welcome, raises the welcome cursor to `cursor`, and returns the group that it
    /// joined, if any. After [`Error::Paused`] the welcome must be tried again in a later sync.
    pub(super) fn join(&mut self, cursor: u64, welcome: &[u8]) -> Result<Option<GroupId>, Error> {
        let (cursor, paused) = (cursor.max(self.welcome_cursor()?), self.paused.clone());
        let joined = self.enter(|provider, _| {
            provider.db.execute("UPDATE client SET welcome_cursor = ?", [cursor.cast_signed()])?;
            identity::join(provider, welcome, &paused)
        })?;
        if let Some(id) = joined {
            let first = self.state(id)?.dictionary.get(ComponentId::APP_DATA).map(Vec::from);
            self.reporter(id)?.joined(|| Ok(first));
        }
        Ok(joined)
    }

    /// Runs `enter`, and keeps a record of the group that it makes. A new member reads the log from
    /// its start, and skips what precedes its epoch, so it need trust nobody for a cursor.
    fn enter(
        &mut self,
        enter: impl FnOnce(&Provider, &Identity) -> Result<Option<GroupId>, Error>,
    ) -> Result<Option<GroupId>, Error> {
        self.loaded = None;
        let transaction = self.db.transaction()?;
        let Some(id) = enter(&Provider::new(&transaction, &self.crypto), &self.identity)? else {
            return Ok(transaction.commit().map(|()| None)?);
        };
        let config = Config { migrated: true, ..Config::default() };
        let old = self.groups.get(&id).map(|(record, _)| record.queue.successor());
        let record = Record {
            queue: old.unwrap_or_else(|| Queue::new(config, 0)),
            extras: Extras::default(),
        };
        let mark = Mark::Seen(None);
        let upsert = "INSERT INTO groups VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET record = ?2";
        transaction.execute(upsert, params![id.0, to_json(&record)?, to_json(&mark)?])?;
        transaction.commit()?;
        let reporter = self
            .groups
            .remove(&id)
            .map_or_else(|| Reporter::new(&self.callbacks, mark), |(_, old)| old);
        self.groups.insert(id, (record, reporter));
        Ok(Some(id))
    }

    /// Runs `step` on a group, and saves everything that it changed, or nothing.
    fn transact<T>(
        &mut self,
        id: GroupId,
        step: impl FnOnce(&mut Queue<Change, Hex>, &mut Epoch, &Reporter) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (record, reporter) = self.groups.get_mut(&id).ok_or(Error::UnknownGroup)?;
        let Record { mut queue, extras } = record.clone();
        let transaction = self.db.transaction()?;
        let provider = Provider::new(&transaction, &self.crypto);
        let mls = match self.loaded.take() {
            Some((loaded, mls)) if loaded == id => mls,
            _ => load(&provider, id)?,
        };
        let (identity, client) = (&self.identity, &self.client);
        let mut epoch =
            Epoch { provider, identity, client, mls, extras, halted: false, interrupted: None };

        let result = step(&mut queue, &mut epoch, reporter)?;
        let Epoch { mls, extras, halted, interrupted, .. } = epoch;
        interrupted.map_or(Ok(()), Err)?;
        *record = save(transaction, id, Record { queue, extras })?;
        self.loaded = (!halted).then_some((id, mls));
        Ok(result)
    }

    /// Changes only the record, and does not wait for the disk. So `change` must be one that a
    /// later round makes again if a power loss undoes it.
    fn amend(&mut self, id: GroupId, change: impl FnOnce(&mut Record)) -> Result<(), Error> {
        let (record, _) = self.groups.get_mut(&id).ok_or(Error::UnknownGroup)?;
        let mut next = record.clone();
        change(&mut next);
        self.db.pragma_update(None, "synchronous", "NORMAL")?;
        let saved = self.db.transaction().map_err(Error::from).and_then(|t| save(t, id, next));
        let restored = self.db.pragma_update(None, "synchronous", "FULL");
        *record = saved?;
        Ok(restored?)
    }

    fn record(&self, id: GroupId) -> Result<&Record, Error> {
        self.groups.get(&id).map(|(record, _)| record).ok_or(Error::UnknownGroup)
    }

    pub(super) fn reporter(&mut self, id: GroupId) -> Result<&mut Reporter, Error> {
        self.groups.get_mut(&id).map(|(_, reporter)| reporter).ok_or(Error::UnknownGroup)
    }

    pub(super) fn save_mark(&self, id: GroupId, mark: &Mark) -> Result<(), Error> {
        self.db
            .execute("UPDATE groups SET mark = ? WHERE id = ?", params![to_json(mark)?, id.0])?;
        Ok(())
    }

    pub(super) fn outcome(&self, Ticket { group, intent }: Ticket) -> Result<Outcome, Error> {
        if let Some(open) =
            self.record(group)?.queue.intents().iter().find(|open| open.id() == intent)
        {
            return Ok(Outcome::of(group, open));
        }
        let query = "SELECT intent FROM intents WHERE group_id = ? AND id = ?";
        let stored = self.db.query_row(query, params![group.0, intent.0.cast_signed()], |row| {
            row.get::<_, String>(0)
        });
        let stored: Intent<Change, Hex> =
            from_json(&stored.optional()?.ok_or(Error::UnknownIntent)?)?;
        Ok(Outcome::of(group, &stored))
    }

    pub(super) fn messages(
        &self,
        group: Option<GroupId>,
        after: i64,
    ) -> Result<Vec<(i64, Message)>, Error> {
        Ok(messages::after(&self.db, group, after)?)
    }

    pub(super) fn last_message(&self) -> Result<i64, Error> {
        Ok(messages::last_serial(&self.db)?)
    }
}

/// Moves the final intents out of `record`, writes it, and commits.
fn save(transaction: Transaction, id: GroupId, mut record: Record) -> Result<Record, Error> {
    for intent in record.queue.take_final() {
        let insert = "INSERT INTO intents VALUES (?, ?, ?)";
        transaction.execute(insert, params![id.0, intent.id().0, to_json(&intent)?])?;
    }
    let update = "UPDATE groups SET record = ?1 WHERE id = ?2 AND record != ?1";
    transaction.execute(update, params![to_json(&record)?, id.0])?;
    transaction.commit()?;
    Ok(record)
}

fn load(provider: &Provider, id: GroupId) -> Result<MlsGroup, Error> {
    let group = MlsGroup::load(provider.storage(), &openmls::group::GroupId::from_slice(&id.0))?;
    group.ok_or_else(|| Error::storage("a group's MLS state is missing"))
}
