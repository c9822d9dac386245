//! A member's keys, and what it makes with them.

use openmls::prelude::tls_codec::Deserialize as _;
use openmls::prelude::*;
use openmls_basic_credential::SignatureKeyPair;
use rusqlite::{OptionalExtension, params};

use super::database::{Provider, to_json};
use crate::cores::components::{Dictionary, InboxId};
use crate::cores::membership::Mailbox;
use crate::shells::mls::{Error, GroupId};

pub(super) const CIPHERSUITE: Ciphersuite =
    Ciphersuite::MLS_128_DHKEMX25519_CHACHA20POLY1305_SHA256_Ed25519;

/// A member's signature key, which is its inbox id, as the cores and the file hold it.
pub(in crate::shells::mls) type MemberKey = [u8; 32];

pub(super) struct Identity {
    pub(super) signer: SignatureKeyPair,
    pub(super) inbox: InboxId,
}

/// The member that signs with `key`.
pub(super) fn inbox_of(key: &[u8]) -> Option<InboxId> {
    key.try_into().ok().map(InboxId)
}

/// A leaf's inbox, if its credential names its own signature key.
pub(super) fn inbox_of_leaf(key: &[u8], credential: &Credential) -> Option<InboxId> {
    inbox_of(key).filter(|inbox| inbox.0 == credential.serialized_content())
}

/// Whom a key package adds, if it is one that every member accepts at any time.
pub(super) fn inbox_of_package(package: &KeyPackage) -> Option<InboxId> {
    let leaf = package.leaf_node();
    inbox_of_leaf(leaf.signature_key().as_slice(), leaf.credential())
        .filter(|_| *package.life_time() == for_ever())
}

/// openmls judges an Add by the reader's clock. With any shorter lifetime, a member that syncs late
/// would refuse a commit that the others have applied.
fn for_ever() -> Lifetime {
    Lifetime::init(0, u64::from(u32::MAX) << 4)
}

/// The key package in `bytes`, and its member, if it is valid.
pub(super) fn read_key_package(provider: &Provider, bytes: &[u8]) -> Option<(InboxId, KeyPackage)> {
    let package = KeyPackageIn::tls_deserialize_exact(bytes).ok()?;
    let package = package.validate(provider.crypto(), ProtocolVersion::Mls10).ok()?;
    Some((inbox_of_package(&package)?, package))
}

impl Identity {
    /// Reads the keys, or makes them.
    pub(super) fn load(provider: &Provider) -> Result<Self, Error> {
        let scheme = CIPHERSUITE.signature_algorithm();
        let stored =
            provider.db.query_row("SELECT inbox FROM client", [], |row| row.get::<_, Vec<u8>>(0));
        let signer = match stored.optional()? {
            Some(key) => SignatureKeyPair::read(provider.storage(), &key, scheme)
                .ok_or_else(|| Error::storage("the signature key cannot be read"))?,
            None => {
                let signer = SignatureKeyPair::new(scheme).map_err(Error::mls)?;
                signer.store(provider.storage())?;
                provider.db.execute(
                    "INSERT INTO client (inbox, mailbox) VALUES (?, ?)",
                    params![signer.public(), to_json(&Mailbox::<String>::new())?],
                )?;
                signer
            }
        };
        let inbox =
            inbox_of(signer.public()).ok_or_else(|| Error::mls("the key is not 32 bytes"))?;
        Ok(Self { signer, inbox })
    }

    /// A key package that can be used more than once, since the node keeps only the latest (MEM-21).
    pub(super) fn key_package(&self, provider: &Provider) -> Result<KeyPackage, Error> {
        let builder = KeyPackage::builder()
            .leaf_node_capabilities(capabilities())
            .key_package_lifetime(for_ever())
            .mark_as_last_resort();
        let bundle = builder
            .build(CIPHERSUITE, provider, &self.signer, self.credential())
            .map_err(Error::mls)?;
        Ok(bundle.key_package().clone())
    }

    pub(super) fn create_group(
        &self,
        provider: &Provider,
        id: GroupId,
        components: &Dictionary,
    ) -> Result<(), Error> {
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
        MlsGroup::builder()
            .with_group_id(super::mls_group_id(id))
            .ciphersuite(CIPHERSUITE)
            .with_capabilities(capabilities())
            .lifetime(for_ever())
            .with_group_context_extensions(Extensions::from_vec(extensions).map_err(Error::mls)?)
            .use_ratchet_tree_extension(true)
            .max_past_epochs(past_epochs())
            .build(provider, &self.signer, self.credential())
            .map_err(Error::mls)?;
        Ok(())
    }

    pub(super) fn credential(&self) -> CredentialWithKey {
        let credential = BasicCredential::new(self.inbox.0.into()).into();
        CredentialWithKey { credential, signature_key: self.signer.public().into() }
    }
}

/// Readers keep keys for exactly as long as a sender counts on them (INT-27).
pub(super) fn past_epochs() -> usize {
    crate::cores::intents::Config::default().window as usize
}

pub(super) fn capabilities() -> Capabilities {
    let extensions = [ExtensionType::AppDataDictionary, ExtensionType::LastResort];
    Capabilities::new(
        None,
        Some(&[CIPHERSUITE]),
        Some(&extensions),
        Some(&[ProposalType::AppDataUpdate]),
        None,
    )
}
