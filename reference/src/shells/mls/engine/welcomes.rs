//! From the log of welcomes to invitations. Reading one changes no group.

use std::time::SystemTime;

use openmls::prelude::tls_codec::Deserialize as _;
use openmls::prelude::*;
use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

use super::database::{Durability, Provider, begin, from_json, seconds, to_json};
use super::identity::{inbox_of_leaf, past_epochs};
use super::provenance::{KEY_BYTES, KEY_LABEL, Provenance};
use super::{Engine, key_packages};
use crate::cores::components::InboxId;
use crate::cores::intents::Landmark;
use crate::shells::mls::api::Entry;
use crate::shells::mls::{Error, GroupId};

/// How far the welcomes have been read. No welcome that might be understood later is passed for good
/// (MEM-12), yet anyone can send garbage, and that must not make every sync start again.
#[derive(Clone, Copy)]
pub(super) struct WelcomeCursor {
    /// Where the next sync starts. It stays before an entry of an unknown version.
    read: Landmark,
    /// Where the next client to open the file starts. It also stays before unknown content.
    understood: Landmark,
}

/// What the bytes of a welcome turn out to be.
pub(super) enum Reading {
    Valid(Box<ValidWelcome>),
    /// No version of this client could join by it.
    Invalid,
    /// A later version might.
    Unknown,
}

pub(super) struct ValidWelcome {
    pub(super) staged: StagedWelcome,
    group: GroupId,
    inviter: InboxId,
    key_package: String,
}

impl WelcomeCursor {
    pub(super) fn load(db: &Connection) -> Result<Self, Error> {
        let stored: String =
            db.query_row("SELECT welcome_landmark FROM client", [], |row| row.get(0))?;
        let understood = from_json(&stored)?;
        Ok(Self { read: understood, understood })
    }

    fn save(&self, db: &Connection) -> Result<(), Error> {
        db.execute("UPDATE client SET welcome_landmark = ?", [to_json(&self.understood)?])?;
        Ok(())
    }
}

impl Engine {
    pub(in crate::shells::mls) fn welcome_landmark(&self) -> Landmark {
        self.welcomes.read
    }

    /// Starts again with a node that has lost the welcomes, and probably the key package too.
    pub(in crate::shells::mls) fn welcomes_were_lost(&mut self) -> Result<(), Error> {
        let cursor = WelcomeCursor { read: Landmark::START, understood: Landmark::START };
        let transaction = begin(&self.db, Durability::Later)?;
        cursor.save(&transaction)?;
        transaction.execute("UPDATE key_packages SET uploaded = false", [])?;
        transaction.commit()?;
        self.move_welcome_cursor(cursor);
        Ok(())
    }

    /// Keeps the valid welcomes of a page as invitations. `previous` is the entry before the page,
    /// unless that is of an unknown version.
    pub(in crate::shells::mls) fn store_welcomes(
        &mut self,
        mut previous: Option<Landmark>,
        entries: Vec<Option<Entry>>,
        now: SystemTime,
    ) -> Result<(), Error> {
        let mut cursor = self.welcomes;
        let transaction = begin(&self.db, Durability::Later)?;
        let provider = Provider::new(&transaction, &self.crypto);
        for entry in entries {
            let Some(entry) = entry else {
                tracing::warn!("a welcome of an unknown version waits for an upgrade");
                previous = None;
                continue;
            };
            let is_understood = store_welcome(&provider, &entry, now)?;
            if previous == Some(cursor.read) {
                cursor.read = entry.landmark;
            }
            if previous == Some(cursor.understood) && is_understood {
                cursor.understood = entry.landmark;
            }
            previous = Some(entry.landmark);
        }
        cursor.save(&transaction)?;
        let invitations = super::join::invitations(&transaction)?;
        transaction.commit()?;
        self.snapshot.send_modify(|snapshot| snapshot.invitations = invitations);
        self.move_welcome_cursor(cursor);
        Ok(())
    }

    /// Deletes the invitations and key packages whose time is up. A sync that began at `started` has
    /// found `end` to be the last welcome.
    pub(in crate::shells::mls) fn expire(
        &mut self,
        end: Option<Landmark>,
        started: SystemTime,
    ) -> Result<(), Error> {
        self.expire_invitations(started)?;
        // A welcome of an unknown version may need any of the key packages.
        if end == Some(self.welcomes.read) {
            let transaction = begin(&self.db, Durability::Later)?;
            key_packages::delete_spent(&Provider::new(&transaction, &self.crypto), started)?;
            transaction.commit()?;
        }
        self.scrub()
    }

    fn move_welcome_cursor(&mut self, cursor: WelcomeCursor) {
        self.welcomes = cursor;
        self.snapshot.send_modify(|snapshot| snapshot.welcome_cursor = cursor.read.position());
    }
}

/// Says whether the welcome was understood.
fn store_welcome(provider: &Provider, entry: &Entry, now: SystemTime) -> Result<bool, Error> {
    let db = provider.db;
    let digest: [u8; 32] = Sha256::digest(&entry.data).into();
    if db.prepare_cached("SELECT 1 FROM seen_welcomes WHERE digest = ?")?.exists([digest])? {
        return Ok(true);
    }
    let ValidWelcome { staged, group, inviter, key_package } = match read(provider, &entry.data)? {
        Reading::Valid(valid) => *valid,
        Reading::Invalid => return Ok(true),
        Reading::Unknown => {
            tracing::warn!("a welcome cannot be read, and will be tried again at the next start");
            return Ok(false);
        }
    };
    let key =
        staged.export_secret(provider.crypto(), KEY_LABEL, &[], KEY_BYTES).map_err(Error::mls)?;
    let provenance = Provenance::open(provider.crypto(), &key, group, &entry.metadata);
    db.execute("INSERT INTO seen_welcomes VALUES (?)", [digest])?;
    db.execute("UPDATE key_packages SET used = true WHERE reference = ?", [&key_package])?;
    db.execute(
        "INSERT INTO invitations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            digest,
            group.0,
            inviter.0,
            staged.group_context().epoch().as_u64().cast_signed(),
            seconds(now),
            key_package,
            to_json(&provenance)?,
            &entry.data[..],
        ],
    )?;
    Ok(true)
}

/// Opens and validates a welcome. It stores nothing, as this client's key packages can be used again.
pub(super) fn read(provider: &Provider, bytes: &[u8]) -> Result<Reading, Error> {
    let Ok(MlsMessageBodyIn::Welcome(welcome)) =
        MlsMessageIn::tls_deserialize_exact(bytes).map(MlsMessageIn::extract)
    else {
        return Ok(Reading::Unknown);
    };
    let config = MlsGroupJoinConfig::builder()
        .use_ratchet_tree_extension(true)
        .max_past_epochs(past_epochs())
        .build();
    let builder = match StagedWelcome::build_from_welcome(provider, &config, welcome) {
        Ok(builder) => builder,
        Err(error) => return reading_of(error),
    };
    let Some(package) = builder.processed_welcome().own_key_package() else {
        return Ok(Reading::Invalid);
    };
    let key_package = key_packages::reference(provider.crypto(), package)?;
    let staged = match builder.replace_old_group().build() {
        Ok(staged) => staged,
        Err(error) => return reading_of(error),
    };

    let mut inviter = None;
    for member in staged.members() {
        // Another kind of credential is one that a later version may know.
        let Some(inbox) = inbox_of_leaf(&member.signature_key, &member.credential) else {
            return Ok(Reading::Unknown);
        };
        if member.index == staged.welcome_sender_index() {
            inviter = Some(inbox);
        }
    }
    let id = staged.group_context().group_id().as_slice().try_into();
    Ok(match (id, inviter) {
        (Ok(id), Some(inviter)) => Reading::Valid(Box::new(ValidWelcome {
            staged,
            group: GroupId(id),
            inviter,
            key_package,
        })),
        _ => Reading::Unknown,
    })
}

fn reading_of(error: WelcomeError<rusqlite::Error>) -> Result<Reading, Error> {
    match error {
        WelcomeError::StorageError(error) => Err(error.into()),
        WelcomeError::UnsupportedMlsVersion
        | WelcomeError::UnsupportedCapability
        | WelcomeError::UnsupportedCiphersuite(_)
        | WelcomeError::UnsupportedExtensions
        | WelcomeError::MalformedWelcomeMessage => Ok(Reading::Unknown),
        invalid => {
            tracing::warn!(%invalid, "skipping a welcome");
            Ok(Reading::Invalid)
        }
    }
}
