//! From the log of welcomes to invitations. Reading one changes no group.

use std::time::SystemTime;

use openmls::prelude::tls_codec::Deserialize as _;
use openmls::prelude::*;
use rusqlite::params;
use sha2::{Digest, Sha256};

use super::database::{Durability, Provider, begin, seconds, since_1970, to_json};
use super::identity::{MemberKey, inbox_of_leaf, past_epochs};
use super::key_packages::{load_mailbox, save_mailbox, step_mailbox};
use super::provenance::{KEY_BYTES, KEY_LABEL, Provenance};
use super::{Engine, key_packages};
use crate::cores::components::InboxId;
use crate::cores::intents::Landmark;
use crate::cores::membership::{MailboxInput, MailboxOutput, Reading};
use crate::shells::mls::api::Entry;
use crate::shells::mls::{Error, GroupId};

/// What the bytes of a welcome turn out to be.
pub(super) enum Opened {
    Valid(Box<ValidWelcome>),
    /// It is for a key package that this client lacks.
    KeysMissing,
    /// No version of this client could join by it.
    Invalid,
    /// A later version might.
    Unknown,
}

pub(super) struct ValidWelcome {
    pub(super) staged: StagedWelcome,
    group: GroupId,
    inviter: InboxId,
    members: Vec<MemberKey>,
    key_package: String,
}

impl Engine {
    /// Starts again with a node that has lost the welcomes.
    pub(in crate::shells::mls) fn welcomes_were_lost(
        &mut self,
        now: SystemTime,
    ) -> Result<(), Error> {
        let transaction = begin(&self.db, Durability::Later)?;
        step_mailbox(&transaction, now, MailboxInput::LogLost)?;
        let cursor = load_mailbox(&transaction)?.cursor();
        transaction.commit()?;
        self.snapshot.send_modify(|snapshot| snapshot.welcome_cursor = cursor);
        Ok(())
    }

    /// Keeps the valid welcomes of a page as invitations. `previous` is the entry before the page,
    /// unless that is of an unknown version. A passing failure undoes the whole page (MEM-11).
    pub(in crate::shells::mls) fn store_welcomes(
        &mut self,
        mut previous: Option<Landmark>,
        entries: Vec<Option<Entry>>,
        now: SystemTime,
    ) -> Result<(), Error> {
        let transaction = begin(&self.db, Durability::Later)?;
        let provider = Provider::new(&transaction, &self.crypto);
        let mut mailbox = load_mailbox(&transaction)?;
        for entry in entries {
            let Some(entry) = entry else {
                tracing::warn!("a welcome of an unknown version waits for an upgrade");
                previous = None;
                continue;
            };
            let reading = store_welcome(&provider, &entry, now)?;
            let landmark = entry.landmark;
            mailbox.step(since_1970(now), MailboxInput::Read { previous, landmark, reading });
            previous = Some(landmark);
        }
        save_mailbox(&transaction, &mailbox)?;
        let invitations = super::join::invitations(&transaction)?;
        transaction.commit()?;
        self.snapshot.send_modify(|snapshot| {
            snapshot.invitations = invitations;
            snapshot.welcome_cursor = mailbox.cursor();
        });
        Ok(())
    }

    /// Deletes the invitations and key packages whose time is up. A sync that began at `started` has
    /// found `last` to be the last welcome, unless that is of an unknown version.
    pub(in crate::shells::mls) fn expire(
        &mut self,
        last: Option<Landmark>,
        started: SystemTime,
    ) -> Result<(), Error> {
        self.expire_invitations(started)?;
        if let Some(last) = last {
            let transaction = begin(&self.db, Durability::Later)?;
            let needed = transaction
                .prepare_cached("SELECT DISTINCT key_package FROM invitations")?
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            let end = MailboxInput::EndOfLog { last, needed };
            if let Some(MailboxOutput::Erase(spent)) = step_mailbox(&transaction, started, end)? {
                for name in spent {
                    key_packages::erase(&Provider::new(&transaction, &self.crypto), &name)?;
                }
            }
            transaction.commit()?;
        }
        self.scrub()
    }
}

fn store_welcome(
    provider: &Provider,
    entry: &Entry,
    now: SystemTime,
) -> Result<Reading<String>, Error> {
    let db = provider.db;
    let digest: [u8; 32] = Sha256::digest(&entry.data).into();
    if db.prepare_cached("SELECT 1 FROM seen_welcomes WHERE digest = ?")?.exists([digest])? {
        return Ok(Reading::Dropped);
    }
    let valid = match open(provider, &entry.data)? {
        Opened::Valid(valid) => valid,
        Opened::Invalid => return Ok(Reading::Dropped),
        Opened::KeysMissing => {
            tracing::warn!("a welcome is for a key package that this client lacks");
            db.execute("INSERT INTO seen_welcomes VALUES (?)", [digest])?;
            return Ok(Reading::KeysMissing);
        }
        Opened::Unknown => {
            tracing::warn!("a welcome cannot be read, and will be tried again at the next start");
            return Ok(Reading::Unknown);
        }
    };
    let ValidWelcome { staged, group, inviter, members, key_package } = *valid;
    let key =
        staged.export_secret(provider.crypto(), KEY_LABEL, &[], KEY_BYTES).map_err(Error::mls)?;
    let provenance = Provenance::open(provider.crypto(), &key, group, &entry.metadata);
    db.execute("INSERT INTO seen_welcomes VALUES (?)", [digest])?;
    db.execute(
        "INSERT INTO invitations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            digest,
            group.0,
            inviter.0,
            staged.group_context().epoch().as_u64().cast_signed(),
            seconds(now),
            key_package,
            to_json(&provenance)?,
            &entry.data[..],
            to_json(&members)?,
        ],
    )?;
    Ok(Reading::Kept(key_package))
}

/// Opens and validates a welcome. It stores nothing, and spends no key package (MEM-21).
pub(super) fn open(provider: &Provider, bytes: &[u8]) -> Result<Opened, Error> {
    let Ok(MlsMessageBodyIn::Welcome(welcome)) =
        MlsMessageIn::tls_deserialize_exact(bytes).map(MlsMessageIn::extract)
    else {
        return Ok(Opened::Unknown);
    };
    let config = MlsGroupJoinConfig::builder()
        .use_ratchet_tree_extension(true)
        .max_past_epochs(past_epochs())
        .build();
    let builder = match StagedWelcome::build_from_welcome(provider, &config, welcome) {
        Ok(builder) => builder,
        Err(error) => return not_opened(error),
    };
    let Some(package) = builder.processed_welcome().own_key_package() else {
        return Ok(Opened::Invalid);
    };
    let key_package = key_packages::name(provider.crypto(), package)?;
    let staged = match builder.replace_old_group().build() {
        Ok(staged) => staged,
        Err(error) => return not_opened(error),
    };

    let mut inviter = None;
    let mut members = Vec::new();
    for member in staged.members() {
        // Another kind of credential is one that a later version may know.
        let Some(inbox) = inbox_of_leaf(&member.signature_key, &member.credential) else {
            return Ok(Opened::Unknown);
        };
        members.push(inbox.0);
        if member.index == staged.welcome_sender_index() {
            inviter = Some(inbox);
        }
    }
    let id = staged.group_context().group_id().as_slice().try_into();
    Ok(match (id, inviter) {
        (Ok(id), Some(inviter)) => Opened::Valid(Box::new(ValidWelcome {
            staged,
            group: GroupId(id),
            inviter,
            members,
            key_package,
        })),
        _ => Opened::Unknown,
    })
}

fn not_opened(error: WelcomeError<rusqlite::Error>) -> Result<Opened, Error> {
    match error {
        WelcomeError::StorageError(error) => Err(error.into()),
        WelcomeError::NoMatchingKeyPackage => Ok(Opened::KeysMissing),
        WelcomeError::UnsupportedMlsVersion
        | WelcomeError::UnsupportedCapability
        | WelcomeError::UnsupportedCiphersuite(_)
        | WelcomeError::UnsupportedExtensions
        | WelcomeError::MalformedWelcomeMessage => Ok(Opened::Unknown),
        invalid => {
            tracing::warn!(%invalid, "skipping a welcome");
            Ok(Opened::Invalid)
        }
    }
}
