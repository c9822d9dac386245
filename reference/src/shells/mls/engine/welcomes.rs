//! From the log of welcomes to invitations. Reading one changes no group.

use std::time::SystemTime;

use openmls::prelude::tls_codec::Deserialize as _;
use openmls::prelude::*;
use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

use super::claims::Claims;
use super::database::{Durability, Provider, begin, seconds, since_1970, to_json};
use super::identity::{Scheme, past_epochs};
use super::key_packages::{load_mailbox, save_mailbox, step_mailbox};
use super::provenance::{KEY_BYTES, KEY_LABEL, Provenance};
use super::{Engine, context, key_packages};
use crate::cores::intents::Landmark;
use crate::cores::membership::{MailboxInput, MailboxOutput, Reading};
use crate::shells::mls::api::Entry;
use crate::shells::mls::xmtp::wrapper::{self, Unwrapped};
use crate::shells::mls::xmtp::{Leaf, Objection};
use crate::shells::mls::{Error, GroupId};

/// The outer error is a passing failure.
type Opened<T> = Result<Result<T, Unopened>, Error>;

/// Why the bytes of a welcome give no invitation.
pub(super) enum Unopened {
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
    author: Leaf,
    leaves: Vec<Leaf>,
    /// For an XMTP group.
    claims: Option<Claims>,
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
            let reading = store_welcome(&provider, self.identity.scheme, &entry, now)?;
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
    scheme: Scheme,
    entry: &Entry,
    now: SystemTime,
) -> Result<Reading<String>, Error> {
    let db = provider.db;
    let unwrapped = match unwrap(provider, scheme, entry)? {
        Ok(unwrapped) => unwrapped,
        Err(unopened) => return pass_over(db, unopened, Sha256::digest(&entry.data).into()),
    };
    // An adder may wrap one welcome anew for each try, so it is known by what is inside.
    let digest: [u8; 32] = Sha256::digest(&unwrapped.welcome).into();
    if db.prepare_cached("SELECT 1 FROM seen_welcomes WHERE digest = ?")?.exists([digest])? {
        return Ok(Reading::Dropped);
    }
    let ValidWelcome { staged, group, author, leaves, claims, key_package } =
        match open(provider, scheme, &unwrapped.welcome)? {
            Ok(valid) => valid,
            Err(unopened) => return pass_over(db, unopened, digest),
        };

    let key =
        staged.export_secret(provider.crypto(), KEY_LABEL, &[], KEY_BYTES).map_err(Error::mls)?;
    let mut provenance = Provenance::open(provider.crypto(), &key, group, &unwrapped.provenance);
    // XMTP's SDKs give only the position of their commit.
    if provenance.anchor.is_none() && unwrapped.anchor > 0 {
        provenance.anchor = Some(Landmark::at(unwrapped.anchor));
    }
    db.execute("INSERT INTO seen_welcomes VALUES (?)", [digest])?;
    db.execute(
        "INSERT INTO invitations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            digest,
            group.0,
            author.inbox.0,
            staged.group_context().epoch().as_u64().cast_signed(),
            seconds(now),
            key_package,
            to_json(&provenance)?,
            unwrapped.welcome,
            to_json(&Vec::from_iter(leaves.iter().map(|leaf| leaf.key)))?,
            author.key,
            claims.as_ref().map(to_json).transpose()?,
        ],
    )?;
    Ok(Reading::Kept(key_package))
}

fn pass_over(db: &Connection, why: Unopened, digest: [u8; 32]) -> Result<Reading<String>, Error> {
    Ok(match why {
        Unopened::Invalid => Reading::Dropped,
        Unopened::KeysMissing => {
            tracing::warn!("a welcome is for a key package that this client lacks");
            let inserted =
                db.execute("INSERT OR IGNORE INTO seen_welcomes VALUES (?)", [digest])?;
            if inserted == 0 { Reading::Dropped } else { Reading::KeysMissing }
        }
        Unopened::Unknown => {
            tracing::warn!("a welcome cannot be read, and will be tried again at the next start");
            Reading::Unknown
        }
    })
}

/// The welcomes of a plain group have no wrapper, and their metadata is the provenance.
fn unwrap(provider: &Provider, scheme: Scheme, entry: &Entry) -> Opened<Unwrapped> {
    if scheme == Scheme::Plain {
        let welcome = entry.data.to_vec();
        return Ok(Ok(Unwrapped { welcome, anchor: 0, provenance: entry.metadata.to_vec() }));
    }
    let Some(init_key) = &entry.init_key else { return Ok(Err(Unopened::Unknown)) };
    let Some(bundle) = key_packages::with_init_key(provider, init_key)? else {
        return Ok(Err(Unopened::KeysMissing));
    };
    let unwrapped = wrapper::unwrap(bundle.init_private_key(), &entry.data, &entry.metadata);
    Ok(unwrapped.ok_or(Unopened::Invalid))
}

/// Opens and validates a welcome. It stores nothing, and spends no key package (MEM-21).
pub(super) fn open(provider: &Provider, scheme: Scheme, bytes: &[u8]) -> Opened<ValidWelcome> {
    let Ok(MlsMessageBodyIn::Welcome(welcome)) =
        MlsMessageIn::tls_deserialize_exact(bytes).map(MlsMessageIn::extract)
    else {
        return Ok(Err(Unopened::Unknown));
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
        return Ok(Err(Unopened::Invalid));
    };
    let key_package = key_packages::name(provider.crypto(), package)?;
    // A leaf keeps the lifetime of its key package until it commits, so a true group has expired ones.
    let staged = match builder.replace_old_group().skip_lifetime_validation().build() {
        Ok(staged) => staged,
        Err(error) => return not_opened(error),
    };

    let mut author = None;
    let mut leaves = Vec::new();
    for member in staged.members() {
        // Another kind of credential is one that a later version may know.
        let Some(leaf) = scheme.leaf_of_member(&member) else { return Ok(Err(Unopened::Unknown)) };
        leaves.push(leaf);
        if member.index == staged.welcome_sender_index() {
            author = Some(leaf);
        }
    }
    let mut claims = None;
    if scheme == Scheme::Xmtp {
        match context::settings(staged.group_context().extensions()) {
            Ok(settings) => claims = Some(Claims::new(&leaves, settings.listing())),
            Err(Objection::Invalid(_)) => return Ok(Err(Unopened::Invalid)),
            Err(_) => return Ok(Err(Unopened::Unknown)),
        }
    }
    let id = staged.group_context().group_id().as_slice().try_into();
    let (Ok(id), Some(author)) = (id, author) else { return Ok(Err(Unopened::Unknown)) };
    Ok(Ok(ValidWelcome { staged, group: GroupId(id), author, leaves, claims, key_package }))
}

fn not_opened<T>(error: WelcomeError<rusqlite::Error>) -> Opened<T> {
    match error {
        WelcomeError::StorageError(error) => Err(error.into()),
        WelcomeError::NoMatchingKeyPackage => Ok(Err(Unopened::KeysMissing)),
        WelcomeError::UnsupportedMlsVersion
        | WelcomeError::UnsupportedCapability
        | WelcomeError::UnsupportedCiphersuite(_)
        | WelcomeError::UnsupportedExtensions
        | WelcomeError::MalformedWelcomeMessage => Ok(Err(Unopened::Unknown)),
        invalid => {
            tracing::warn!(%invalid, "skipping a welcome");
            Ok(Err(Unopened::Invalid))
        }
    }
}
