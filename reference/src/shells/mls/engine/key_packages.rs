//! Makes, finds and erases the key packages that the [`Mailbox`] asks for.

use std::time::SystemTime;

use openmls::prelude::tls_codec::Serialize as _;
use openmls::prelude::*;
use openmls_traits::storage::StorageProvider;
use rusqlite::Connection;

use super::Engine;
use super::database::{Durability, Provider, begin, from_json, since_1970, to_json};
use super::identity::MemberKey;
use crate::cores::components::InboxId;
use crate::cores::membership::{self, MailboxInput, MailboxOutput};
use crate::shells::mls::Error;
use crate::shells::mls::xmtp::Leaf;

/// It names a key package as openmls's table does, by its reference as JSON.
pub(super) type Mailbox = membership::Mailbox<String>;

impl Engine {
    /// The key package to upload for a caller that registers.
    pub(in crate::shells::mls) fn key_package(
        &mut self,
        now: SystemTime,
    ) -> Result<Vec<u8>, Error> {
        let package = self.package_to_upload(now, MailboxInput::Register)?;
        Ok(package.expect("a mailbox answers every registration"))
    }

    /// The key package to upload although nobody has asked, if any.
    pub(in crate::shells::mls) fn due_key_package(
        &mut self,
        now: SystemTime,
    ) -> Result<Option<Vec<u8>>, Error> {
        self.package_to_upload(now, MailboxInput::Synced)
    }

    /// Notes that the node has taken `package`, and so hands out no older one.
    pub(in crate::shells::mls) fn uploaded(
        &mut self,
        package: &[u8],
        now: SystemTime,
    ) -> Result<(), Error> {
        let transaction = begin(&self.db, Durability::Later)?;
        let provider = Provider::new(&transaction, &self.crypto);
        let (_, package) = self
            .identity
            .scheme
            .read_key_package(&provider, package)
            .ok_or_else(|| Error::mls("an own key package is not valid"))?;
        step_mailbox(&transaction, now, MailboxInput::Uploaded(name(&self.crypto, &package)?))?;
        Ok(transaction.commit()?)
    }

    /// Whether `bytes` are a valid key package of this leaf.
    pub(in crate::shells::mls) fn is_key_package_of(
        &self,
        inbox: InboxId,
        key: MemberKey,
        bytes: &[u8],
    ) -> bool {
        let provider = Provider::new(&self.db, &self.crypto);
        let package = self.checked_packages.read(self.identity.scheme, &provider, bytes);
        package.is_some_and(|(leaf, _)| leaf == Leaf { inbox, key })
    }

    /// Its private keys are on the disk by then.
    fn package_to_upload(
        &mut self,
        now: SystemTime,
        input: MailboxInput<String>,
    ) -> Result<Option<Vec<u8>>, Error> {
        let transaction = begin(&self.db, Durability::Now)?;
        let provider = Provider::new(&transaction, &self.crypto);
        let mut output = step_mailbox(&transaction, now, input)?;
        if output == Some(MailboxOutput::MakeKeyPackage) {
            let made = self.next_key_package(&provider)?;
            output = step_mailbox(&transaction, now, MailboxInput::Made(made))?;
        }
        let Some(MailboxOutput::Upload(name)) = output else { return Ok(None) };
        let bundle: Option<KeyPackageBundle> =
            provider.storage().key_package(&from_json::<KeyPackageRef>(&name)?)?;
        let bundle = bundle.ok_or_else(|| Error::storage("a key package is missing"))?;
        transaction.commit()?;
        Ok(Some(bundle.key_package().tls_serialize_detached().map_err(Error::mls)?))
    }

    /// Each package is made one replacement ahead of its upload. So a backup can still open a welcome
    /// after the member has replaced its package once more.
    fn next_key_package(&self, provider: &Provider) -> Result<String, Error> {
        let query = "SELECT spare_key_package FROM client";
        let next = match provider.db.query_row(query, [], |row| row.get(0))? {
            Some(spare) => spare,
            None => name(&self.crypto, &self.identity.key_package(provider)?)?,
        };
        let spare = name(&self.crypto, &self.identity.key_package(provider)?)?;
        provider.db.execute("UPDATE client SET spare_key_package = ?", [spare])?;
        Ok(next)
    }
}

pub(super) fn name(crypto: &impl OpenMlsCrypto, package: &KeyPackage) -> Result<String, Error> {
    to_json(&package.hash_ref(crypto).map_err(Error::mls)?)
}

/// The own key package with this init key, if its private keys are still held.
pub(super) fn with_init_key(
    provider: &Provider,
    init_key: &[u8],
) -> Result<Option<KeyPackageBundle>, Error> {
    let query = "SELECT CAST(key_package_ref AS TEXT) FROM openmls_key_packages";
    for name in provider.db.prepare_cached(query)?.query_map([], |row| row.get::<_, String>(0))? {
        let bundle: Option<KeyPackageBundle> =
            provider.storage().key_package(&from_json::<KeyPackageRef>(&name?)?)?;
        if bundle.as_ref().is_some_and(|it| it.key_package().hpke_init_key().as_slice() == init_key)
        {
            return Ok(bundle);
        }
    }
    Ok(None)
}

pub(super) fn erase(provider: &Provider, name: &str) -> Result<(), Error> {
    Ok(provider.storage().delete_key_package(&from_json::<KeyPackageRef>(name)?)?)
}

pub(super) fn load_mailbox(db: &Connection) -> Result<Mailbox, Error> {
    let mut query = db.prepare_cached("SELECT mailbox FROM client")?;
    from_json(&query.query_row([], |row| row.get::<_, String>(0))?)
}

pub(super) fn save_mailbox(db: &Connection, mailbox: &Mailbox) -> Result<(), Error> {
    db.prepare_cached("UPDATE client SET mailbox = ?1 WHERE mailbox != ?1")?
        .execute([to_json(mailbox)?])?;
    Ok(())
}

/// Steps the stored mailbox, inside the transaction that `db` is in.
pub(super) fn step_mailbox(
    db: &Connection,
    now: SystemTime,
    input: MailboxInput<String>,
) -> Result<Option<MailboxOutput<String>>, Error> {
    let mut mailbox = load_mailbox(db)?;
    let output = mailbox.step(since_1970(now), input);
    save_mailbox(db, &mailbox)?;
    Ok(output)
}
