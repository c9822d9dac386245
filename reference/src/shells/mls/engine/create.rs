//! New groups.

use openmls::prelude::*;

use super::database::{Durability, Provider, begin};
use super::identity::Scheme;
use super::{Engine, HARDENED_FLOOR, identity_logs};
use crate::cores::components::{ComponentId, Dictionary, Rules};
use crate::cores::membership::Admission;
use crate::shells::mls::xmtp::{Legacy, SEEDED};
use crate::shells::mls::{Error, GroupId};

impl Engine {
    /// A group that is migrated from the start.
    pub(in crate::shells::mls) fn create_group(&mut self, rules: Rules) -> Result<GroupId, Error> {
        let inbox = self.identity.inbox;
        let (sequence_id, seeds) = match (self.identity.scheme, rules) {
            (Scheme::Plain, Rules::Core) => (1, Vec::new()),
            (Scheme::Plain, Rules::Hardened) => {
                (1, vec![(ComponentId::FLOOR, Some(HARDENED_FLOOR.to_string().into()))])
            }
            (Scheme::Xmtp, Rules::Core) => {
                (self.first_sequence_id()?, SEEDED.map(|id| (id, Some(Vec::new()))).into())
            }
            (Scheme::Xmtp, Rules::Hardened) => return Err(Error::NeedsPlainIdentity),
        };
        let mut dictionary =
            Dictionary::default_preset(inbox, [(inbox, sequence_id)]).map_err(Error::mls)?;
        dictionary.merge(seeds.into_iter().collect());
        self.create(migrated_extensions(&dictionary)?)
    }

    pub(in crate::shells::mls) fn create_legacy_group(&mut self) -> Result<GroupId, Error> {
        if self.identity.scheme != Scheme::Xmtp {
            return Err(Error::NeedsXmtpIdentity);
        }
        let extensions = Legacy::preset(self.identity.inbox, self.first_sequence_id()?);
        self.create(extensions.map_err(Error::mls)?)
    }

    fn create(&mut self, extensions: Extensions<GroupContext>) -> Result<GroupId, Error> {
        let transaction = begin(&self.db, Durability::Now)?;
        let id = GroupId(self.crypto.random_array().map_err(Error::mls)?);
        self.identity.create_group(&Provider::new(&transaction, &self.crypto), id, extensions)?;
        let record = self.enter(transaction, id, None, None, &Admission::default())?;
        self.hold(id, record);
        Ok(id)
    }

    /// What a new group lists its creator with. A commit can add only the installations that its
    /// listing gains, so a creator that has others starts from 0, and its first commit adds them.
    fn first_sequence_id(&self) -> Result<u64, Error> {
        let log = identity_logs::load(&self.db, self.identity.inbox)?;
        let installations = log.installations();
        if !installations.contains(&self.identity.key) {
            return Err(Error::NotRegistered);
        }
        Ok(if installations.len() == 1 { log.latest() } else { 0 })
    }
}

pub(super) fn migrated_extensions(
    components: &Dictionary,
) -> Result<Extensions<GroupContext>, Error> {
    let mut dictionary = AppDataDictionary::new();
    for (id, value) in components.iter() {
        dictionary.insert(id.0, value.into());
    }
    let required = RequiredCapabilitiesExtension::new(
        &[ExtensionType::AppDataDictionary],
        &[ProposalType::AppDataUpdate],
        &[],
    );
    let extensions = vec![
        Extension::RequiredCapabilities(required),
        Extension::AppDataDictionary(AppDataDictionaryExtension::new(dictionary)),
    ];
    Extensions::from_vec(extensions).map_err(Error::mls)
}
