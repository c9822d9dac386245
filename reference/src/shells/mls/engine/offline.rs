//! A guarded write without a network, and the same commit on bare openmls, for the benchmarks. They
//! are here so that the two share the client's database settings and its kind of group.

use std::path::Path;

use openmls::component::ComponentData;
use openmls::prelude::tls_codec::Serialize as _;
use openmls::prelude::*;

use super::database::Provider;
use super::{Engine, Lookup, load};
use crate::cores::callbacks::Callbacks;
use crate::cores::components::{ComponentId, Rules};
use crate::cores::intents::{Guard, Landmark, Reply};
use crate::shells::mls::request::Change;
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

    /// Takes every step that a sync round takes for one write.
    pub fn guarded_write(&mut self, value: &str) -> Result<(), Error> {
        let Self { engine, group, guard } = self;
        let id = *group;
        let guard = std::mem::replace(guard, Guard::Equals(value.into()));
        let write = Change::Write(Update::set(ComponentId::APP_DATA, value));
        let Outcome::Unknown(ticket) = engine.call(id, write, Some(guard), None)? else {
            return Err(Error::mls("the write was not queued"));
        };
        let request = engine.publish(id, ticket.intent, &Lookup::default())?.unwrap_or_default();
        engine.reply(id, ticket.intent, Reply::Ok)?;
        for envelope in request {
            let mark = engine.mark(id, &envelope)?;
            let position = engine.landmark(id)?.position() + 1;
            engine.receive(id, Landmark::of(position, 0, &envelope.0), &envelope, &mark.0)?;
        }
        engine.scrub()?;
        match engine.outcome(ticket)? {
            Outcome::Applied => Ok(()),
            _ => Err(Error::mls("the write was not applied")),
        }
    }
}

impl Bare {
    /// Creates the file.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let Offline { engine, group, .. } = Offline::open(path)?;
        let mls = load(&Provider::new(&engine.db, &engine.crypto), group)?;
        Ok(Self(engine, mls))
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
