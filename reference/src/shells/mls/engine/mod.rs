//! A member without a network. Each method is one SQLite transaction, in which MLS state, intents,
//! cursor and messages change together or not at all.

mod build;
mod build_xmtp;
mod checked;
mod claims;
mod context;
mod create;
mod database;
mod identity;
mod identity_logs;
mod join;
mod judge;
mod judge_xmtp;
mod key_packages;
mod lookup;
mod mark;
mod messages;
mod migration;
pub(super) mod offline;
mod outcomes;
mod provenance;
mod receive;
mod record;
mod reports;
mod sealing;
mod steps;
#[cfg(test)]
mod tests;
mod transaction;
mod welcomes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

use openmls::prelude::{MlsGroup, OpenMlsProvider, SecretVLBytes};
use openmls_rust_crypto::RustCrypto;
use rusqlite::Connection;
use tokio::sync::watch;

use super::request::Blob;
use super::snapshot::{GroupSnapshot, Snapshot};
use super::{Error, GroupId, InstallationId, xmtp};
use crate::cores::callbacks::{Callbacks, Reporter};
use crate::cores::components::{self, InboxId, Version};
use crate::cores::membership::{MailboxInput, Output};
use checked::CheckedPackages;
use database::{Durability, Provider, begin, from_json, to_json};
use identity::Identity;
pub(super) use identity::{MemberKey, Scheme};
pub(super) use lookup::Lookup;
use record::Record;
pub(super) use transaction::OwedWelcome;
use transaction::{GroupTransaction, Input, Membership, Queue};

/// The version of a member with a plain identity, and the floor of the hardened rules. XMTP has assigned none, so it is far
/// above any version of libxmtp, whose clients would pause under it.
const HARDENED_FLOOR: Version = Version::new(100, 0, 0);

pub(super) struct Engine {
    db: Connection,
    crypto: RustCrypto,
    identity: Identity,
    mark_key: SecretVLBytes,
    client: components::Client,
    callbacks: Callbacks<()>,
    groups: BTreeMap<GroupId, HeldGroup>,
    /// The group that was used last, while it is known to equal what is stored. Loading one costs
    /// more than the cryptography of a commit.
    loaded: Option<(GroupId, MlsGroup)>,
    checked_packages: CheckedPackages,
    snapshot: watch::Sender<Snapshot>,
    /// SQLite's count of changed rows when the journal was last emptied.
    scrubbed_at: u64,
}

struct HeldGroup {
    /// Equal to what is stored, but for a request in flight.
    record: Record,
    reporter: Reporter,
}

/// A transaction's copy of a group's cores, which replaces the record's if it commits.
struct Cores {
    queue: Queue,
    membership: Membership,
}

impl Cores {
    fn step(&mut self, input: Input) -> Result<Option<Output<Blob>>, Error> {
        self.membership.step(&mut self.queue, input)
    }
}

impl Engine {
    /// A new member is an installation of `xmtp_inbox`, if there is one.
    pub(super) fn open(
        path: Option<&Path>,
        xmtp_inbox: Option<InboxId>,
        callbacks: Callbacks<()>,
    ) -> Result<Self, Error> {
        let db = database::open(path)?;
        let crypto = RustCrypto::default();
        let transaction = begin(&db, Durability::Now)?;
        let provider = Provider::new(&transaction, &crypto);
        let identity = Identity::load(&provider, xmtp_inbox)?;
        key_packages::step_mailbox(&transaction, SystemTime::now(), MailboxInput::Started)?;
        let mut snapshot = Snapshot {
            scheme: identity.scheme,
            inbox: identity.inbox,
            installation: InstallationId(identity.key),
            groups: BTreeMap::new(),
            invitations: join::invitations(&transaction)?,
            forked: BTreeSet::new(),
            joins: 0,
            welcome_cursor: key_packages::load_mailbox(&transaction)?.cursor(),
            last_message: messages::last_serial(&transaction)?,
        };
        let mut groups = BTreeMap::new();
        let mut query = transaction.prepare("SELECT id, record, mark FROM groups")?;
        for row in query.query_map([], |row| <([u8; 16], String, String)>::try_from(row))? {
            let (id, record, mark) = row?;
            let record = from_json(&record)?;
            snapshot.insert(
                GroupId(id),
                group_snapshot(&provider, identity.scheme, GroupId(id), &record)?,
            );
            let reporter = Reporter::new(&callbacks, from_json(&mark)?);
            groups.insert(GroupId(id), HeldGroup { record, reporter });
        }
        drop(query);
        transaction.commit()?;

        let mut engine = Self {
            mark_key: mark::key(&crypto, &identity)?,
            db,
            crypto,
            client: match identity.scheme {
                Scheme::Plain => components::Client {
                    version: HARDENED_FLOOR,
                    hardened_floor: Some(HARDENED_FLOOR),
                },
                Scheme::Xmtp => components::Client::new(xmtp::VERSION),
            },
            identity,
            callbacks,
            groups,
            loaded: None,
            checked_packages: CheckedPackages::default(),
            snapshot: watch::Sender::new(snapshot),
            scrubbed_at: u64::MAX,
        };
        engine.scrub()?;
        Ok(engine)
    }

    pub(super) fn watch(&self) -> watch::Receiver<Snapshot> {
        self.snapshot.subscribe()
    }

    /// Puts every transaction on the disk, and empties the journal, whose old pages hold the keys
    /// and texts that those transactions deleted (INT-40).
    pub(super) fn scrub(&mut self) -> Result<(), Error> {
        if self.scrubbed_at != self.db.total_changes() {
            self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
            self.scrubbed_at = self.db.total_changes();
        }
        Ok(())
    }

    /// Runs `step` on a group, and saves everything that it changed, or nothing.
    fn transact<T>(
        &mut self,
        id: GroupId,
        durability: Durability,
        step: impl FnOnce(&mut Cores, &mut GroupTransaction, &mut Reporter) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let held = self.groups.get_mut(&id).ok_or(Error::UnknownGroup)?;
        let Record { queue, membership, landmark, pending, former_leaves } = held.record.clone();
        let mut cores = Cores { queue, membership };
        let transaction = begin(&self.db, durability)?;
        let provider = Provider::new(&transaction, &self.crypto);
        let mls = match self.loaded.take() {
            Some((loaded, mls)) if loaded == id => mls,
            _ => load(&provider, id)?,
        };
        let epoch = mls.epoch();
        let mut group = GroupTransaction {
            id,
            provider,
            identity: &self.identity,
            client: &self.client,
            checked_packages: &self.checked_packages,
            mls,
            pending,
            former_leaves,
            landmark,
            lookup: Lookup::default(),
            merged_welcome: None,
            halted: false,
            interrupted: None,
        };

        let result = step(&mut cores, &mut group, &mut held.reporter)?;
        let Cores { queue, membership } = cores;
        group.drop_abandoned_commit(&queue)?;
        let GroupTransaction { mls, pending, former_leaves, landmark, halted, interrupted, .. } =
            group;
        if let Some(error) = interrupted {
            return Err(error);
        }
        let mut record = Record { queue, membership, landmark, pending, former_leaves };
        let intents = record.save(&transaction, id)?;
        let last_message = messages::last_serial(&transaction)?;
        transaction.commit()?;

        let standing = record.membership.standing();
        held.record = record;
        let state = (mls.epoch() != epoch).then(|| context::state(&mls, self.identity.scheme));
        self.snapshot.send_modify(|snapshot| {
            snapshot.last_message = last_message;
            snapshot.set_standing(id, standing);
            let Some(group) = snapshot.groups.get_mut(&id) else { return };
            group.note(intents);
            group.cursor = landmark.position();
            if let Some(state) = state {
                group.state = Ok(state);
            }
        });
        if !halted {
            self.loaded = Some((id, mls));
        }
        Ok(result)
    }

    fn record(&self, id: GroupId) -> Result<&Record, Error> {
        self.groups.get(&id).map(|held| &held.record).ok_or(Error::UnknownGroup)
    }

    fn held(&mut self, id: GroupId) -> Result<&mut HeldGroup, Error> {
        self.groups.get_mut(&id).ok_or(Error::UnknownGroup)
    }
}

fn mls_group_id(id: GroupId) -> openmls::group::GroupId {
    openmls::group::GroupId::from_slice(&id.0)
}

fn load(provider: &Provider, id: GroupId) -> Result<MlsGroup, Error> {
    let group = MlsGroup::load(provider.storage(), &mls_group_id(id))?;
    group.ok_or_else(|| Error::storage("a group's MLS state is missing"))
}

/// Deletes the private keys of every epoch but the present one. openmls leaves them behind when the
/// member is removed, and has no call that finds them.
fn delete_old_tree_keys(db: &Connection, id: GroupId, mls: &MlsGroup) -> Result<(), Error> {
    db.execute(
        "DELETE FROM openmls_epoch_keys_pairs
         WHERE group_id = CAST(? AS BLOB) AND epoch_id != CAST(? AS BLOB)",
        [to_json(&mls_group_id(id))?, to_json(&mls.epoch())?],
    )?;
    Ok(())
}

fn group_snapshot(
    provider: &Provider,
    scheme: Scheme,
    id: GroupId,
    record: &Record,
) -> Result<GroupSnapshot, Error> {
    let admission = provenance::load_admission(provider.db, id)?;
    let inviter: Option<[u8; 32]> =
        provider
            .db
            .query_row("SELECT inviter FROM groups WHERE id = ?", [id.0], |row| row.get(0))?;
    Ok(GroupSnapshot {
        standing: record.membership.standing(),
        joined_at: 0,
        state: load(provider, id).map(|mls| context::state(&mls, scheme)),
        invited_by: inviter.or(admission.invited_by().copied()).map(InboxId),
        cursor: record.landmark.position(),
        unfinished: record.unfinished(provider.db, id)?.into_iter().collect(),
    })
}
