//! The client's steps without a network, and the same work on bare openmls, for the benchmarks. They
//! are here so that the two share the client's database settings and its kind of group.

use std::path::Path;
use std::time::SystemTime;

use openmls::component::ComponentData;
use openmls::prelude::tls_codec::{Deserialize as _, Serialize as _};
use openmls::prelude::*;

use super::database::{Durability, Provider, begin};
use super::transaction::parse;
use super::{Engine, Lookup, load};
use crate::cores::callbacks::Callbacks;
use crate::cores::components::{ComponentId, Rules};
use crate::cores::intents::{Guard, Landmark, Reply};
use crate::shells::mls::request::{Blob, Change};
use crate::shells::mls::{Error, GroupId, Outcome, Update};

/// A member that is alone in its group, and is its own node.
pub struct Offline {
    engine: Engine,
    group: GroupId,
    guard: Guard,
}

/// The same, with openmls alone and its group in memory.
pub struct Bare(Engine, MlsGroup);

impl Offline {
    /// Creates the file.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut engine = Engine::open(Some(path), None, Callbacks::default())?;
        Ok(Self { group: engine.create_group(Rules::Hardened)?, engine, guard: Guard::Absent })
    }

    /// The key package of a new member.
    pub fn new_key_package() -> Result<Vec<u8>, Error> {
        Engine::open(None, None, Callbacks::default())?.key_package(SystemTime::now())
    }

    /// Takes every step that a sync round takes for one write.
    pub fn guarded_write(&mut self, value: &str) -> Result<(), Error> {
        let guard = std::mem::replace(&mut self.guard, Guard::Equals(value.into()));
        self.commit(Change::Write(Update::set(ComponentId::APP_DATA, value)), Some(guard))
    }

    /// Takes every step of an Add, from checking the key packages to noting that the welcome was sent.
    pub fn add(&mut self, packages: &[Vec<u8>]) -> Result<(), Error> {
        let provider = Provider::new(&self.engine.db, &self.engine.crypto);
        let Engine { checked_packages, identity, .. } = &self.engine;
        if packages.iter().any(|it| checked_packages.read(identity.scheme, &provider, it).is_none())
        {
            return Err(Error::mls("a key package is invalid"));
        }
        self.commit(Change::Add(packages.iter().cloned().map(Blob).collect()), None)
    }

    fn commit(&mut self, change: Change, guard: Option<Guard>) -> Result<(), Error> {
        let engine = &mut self.engine;
        let id = self.group;
        let Outcome::Unknown(ticket) = engine.call(id, change, guard, None)? else {
            return Err(Error::mls("the change was not queued"));
        };
        let request = engine.publish(id, ticket.intent, &Lookup::default())?.unwrap_or_default();
        engine.reply(id, ticket.intent, Reply::Ok)?;
        for envelope in request {
            let mark = engine.mark(id, &envelope)?;
            let position = engine.landmark(id)?.position() + 1;
            engine.receive(id, Landmark::of(position, 0, &envelope.0), &envelope, &mark.0)?;
        }
        for owed in engine.outbox(id)? {
            engine.welcomed(id, owed.intent, &owed.to)?;
        }
        engine.scrub()?;
        match engine.outcome(ticket)? {
            Outcome::Applied => Ok(()),
            _ => Err(Error::mls("the change was not applied")),
        }
    }
}

impl Bare {
    /// Creates the file.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let Offline { engine, group, .. } = Offline::open(path)?;
        Self::load(engine, group)
    }

    /// Takes over a group in the file of a client.
    pub fn of_client(path: &Path, group: GroupId) -> Result<Self, Error> {
        Self::load(Engine::open(Some(path), None, Callbacks::default())?, group)
    }

    /// Turns to another group of the same file.
    pub fn in_group(self, group: GroupId) -> Result<Self, Error> {
        Self::load(self.0, group)
    }

    fn load(engine: Engine, group: GroupId) -> Result<Self, Error> {
        let mls = load(&Provider::new(&engine.db, &engine.crypto), group)?;
        Ok(Self(engine, mls))
    }

    /// Encrypts messages that a client can show, in one transaction.
    pub fn encrypt(&mut self, body: &[u8], count: usize) -> Result<Vec<Vec<u8>>, Error> {
        let Self(engine, mls) = self;
        let transaction = begin(&engine.db, Durability::Later)?;
        let provider = Provider::new(&transaction, &engine.crypto);
        let mut envelopes = Vec::new();
        for _ in 0..count {
            let Change::Message(Blob(plaintext)) = engine.message(body)? else { continue };
            let message = mls.create_message(&provider, &engine.identity.signer, &plaintext);
            envelopes.push(message.map_err(Error::mls)?.to_bytes().map_err(Error::mls)?);
        }
        transaction.commit()?;
        Ok(envelopes)
    }

    /// Decrypts messages in one transaction, which does not wait for the disk. It keeps none of them.
    pub fn decrypt(&mut self, envelopes: &[Vec<u8>]) -> Result<(), Error> {
        let Self(Engine { db, crypto, .. }, mls) = self;
        let transaction = begin(db, Durability::Later)?;
        let provider = Provider::new(&transaction, crypto);
        for envelope in envelopes {
            let message = parse(&Blob(envelope.clone())).ok_or_else(|| Error::mls("malformed"))?;
            mls.process_message(&provider, message).map_err(Error::mls)?;
        }
        Ok(transaction.commit()?)
    }

    /// Checks key packages, adds their owners, encodes the commit and the welcome, and merges. Staging and
    /// merging are a transaction each.
    pub fn add(&mut self, packages: &[Vec<u8>]) -> Result<[Vec<u8>; 2], Error> {
        let Self(Engine { db, crypto, identity, .. }, mls) = self;
        let provider = Provider::new(db, crypto);
        let mut checked = Vec::new();
        for package in packages {
            let package = KeyPackageIn::tls_deserialize_exact(package).map_err(Error::mls)?;
            checked.push(package.validate(crypto, ProtocolVersion::Mls10).map_err(Error::mls)?);
        }
        db.execute_batch("BEGIN")?;
        // As in the client, an Add has no path.
        let added = mls.add_members_without_update(&provider, &identity.signer, &checked);
        let (commit, welcome, _) = added.map_err(Error::mls)?;
        db.execute_batch("COMMIT; BEGIN")?;
        mls.merge_pending_commit(&provider).map_err(Error::mls)?;
        db.execute_batch("COMMIT")?;
        Ok([commit.to_bytes().map_err(Error::mls)?, welcome.to_bytes().map_err(Error::mls)?])
    }

    /// Stages a commit, encodes it and merges it. openmls commits each statement by itself, unless
    /// `transactions` puts one round the staging and one round the merge.
    pub fn write(&mut self, value: &str, transactions: bool) -> Result<Vec<u8>, Error> {
        let Self(Engine { db, crypto, identity, .. }, mls) = self;
        let provider = Provider::new(db, crypto);
        let id = ComponentId::APP_DATA.0;

        if transactions {
            db.execute_batch("BEGIN")?;
        }
        let proposal = Proposal::AppDataUpdate(Box::new(AppDataUpdateProposal::update(
            id,
            value.as_bytes().to_vec(),
        )));
        let builder = mls.commit_builder().add_proposal(proposal).load_psks(provider.storage());
        let mut builder = builder.map_err(Error::mls)?;
        let mut updater = builder.app_data_dictionary_updater();
        updater.set(ComponentData::from_parts(id, value.as_bytes().into()));
        builder.with_app_data_dictionary_updates(updater.changes());
        let built = builder.build(provider.rand(), provider.crypto(), &identity.signer, |_| true);
        let bundle = built.map_err(Error::mls)?.stage_commit(&provider).map_err(Error::mls)?;
        if transactions {
            db.execute_batch("COMMIT; BEGIN")?;
        }
        mls.merge_pending_commit(&provider).map_err(Error::mls)?;
        if transactions {
            db.execute_batch("COMMIT")?;
        }
        bundle.commit().tls_serialize_detached().map_err(Error::mls)
    }
}
