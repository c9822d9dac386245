//! A member's keys, and what it makes with them.

use std::time::SystemTime;

use openmls::prelude::tls_codec::{Deserialize as _, Serialize as _};
use openmls::prelude::*;
use openmls_basic_credential::SignatureKeyPair;
use rusqlite::{OptionalExtension, params};

use super::database::{Provider, nanoseconds, to_json};
use crate::cores::components::InboxId;
use crate::cores::membership::Mailbox;
use crate::shells::mls::xmtp::{self, Leaf, Legacy};
use crate::shells::mls::{Error, GroupId};

pub(super) const CIPHERSUITE: Ciphersuite =
    Ciphersuite::MLS_128_DHKEMX25519_CHACHA20POLY1305_SHA256_Ed25519;

/// The signature key of a leaf, by which the cores and the file know a member.
pub(in crate::shells::mls) type MemberKey = [u8; 32];

/// How leaves say whose they are. A member's file fixes it, for all its groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::shells::mls) enum Scheme {
    /// A leaf's signature key is its inbox id.
    Plain,
    /// A leaf is an installation of an inbox, whose identity log proves that.
    Xmtp,
}

pub(super) struct Identity {
    pub(super) signer: SignatureKeyPair,
    pub(super) scheme: Scheme,
    pub(super) inbox: InboxId,
    pub(super) key: MemberKey,
}

impl Scheme {
    /// The inbox that a credential claims.
    pub(super) fn inbox_of(self, credential: &Credential) -> Option<InboxId> {
        let content = credential.serialized_content();
        match self {
            Self::Plain => content.try_into().ok().map(InboxId),
            Self::Xmtp if credential.credential_type() != CredentialType::Basic => None,
            Self::Xmtp => xmtp::inbox_of_credential(content),
        }
    }

    /// `None` unless the leaf is of this scheme.
    pub(super) fn leaf(self, key: &[u8], credential: &Credential) -> Option<Leaf> {
        let leaf = Leaf { inbox: self.inbox_of(credential)?, key: key.try_into().ok()? };
        Some(leaf).filter(|leaf| self == Self::Xmtp || leaf.inbox.0 == leaf.key)
    }

    pub(super) fn leaf_of_member(self, member: &Member) -> Option<Leaf> {
        self.leaf(&member.signature_key, &member.credential)
    }

    pub(super) fn leaf_of_node(self, node: &LeafNode) -> Option<Leaf> {
        self.leaf(node.signature_key().as_slice(), node.credential())
    }

    /// Whom a key package adds. A plain group takes only one that every member accepts at any time.
    pub(super) fn leaf_of_package(self, package: &KeyPackage) -> Option<Leaf> {
        let may_be_added = self == Self::Xmtp || *package.life_time() == for_ever();
        self.leaf_of_node(package.leaf_node()).filter(|_| may_be_added)
    }

    /// The key package in `bytes`, and its leaf, if it is valid.
    pub(super) fn read_key_package(
        self,
        provider: &Provider,
        bytes: &[u8],
    ) -> Option<(Leaf, KeyPackage)> {
        let package = KeyPackageIn::tls_deserialize_exact(bytes).ok()?;
        let package = package.validate(provider.crypto(), ProtocolVersion::Mls10).ok()?;
        Some((self.leaf_of_package(&package)?, package))
    }

    pub(super) fn capabilities(self) -> Capabilities {
        let mut extensions = vec![ExtensionType::AppDataDictionary, ExtensionType::LastResort];
        if self == Self::Xmtp {
            extensions.extend(Legacy::TYPES);
        }
        Capabilities::new(
            None,
            Some(&[CIPHERSUITE]),
            Some(&extensions),
            Some(&[ProposalType::AppDataUpdate]),
            None,
        )
    }
}

/// openmls judges an Add by the reader's clock. With any shorter lifetime, a member that syncs late
/// could not follow a commit that the others have applied.
fn for_ever() -> Lifetime {
    Lifetime::init(0, u64::from(u32::MAX) << 4)
}

impl Identity {
    /// Reads the keys, or makes them. A new member is an installation of `xmtp_inbox`, if there is one.
    pub(super) fn load(provider: &Provider, xmtp_inbox: Option<InboxId>) -> Result<Self, Error> {
        let algorithm = CIPHERSUITE.signature_algorithm();
        let query = "SELECT inbox, xmtp_inbox FROM client";
        let stored: Option<(Vec<u8>, Option<[u8; 32]>)> =
            provider.db.query_row(query, [], |row| row.try_into()).optional()?;
        let Some((key, stored_inbox)) = stored else {
            let signer = SignatureKeyPair::new(algorithm).map_err(Error::mls)?;
            signer.store(provider.storage())?;
            provider.db.execute(
                "INSERT INTO client (inbox, mailbox, xmtp_inbox, created_ns) VALUES (?, ?, ?, ?)",
                params![
                    signer.public(),
                    to_json(&Mailbox::<String>::new())?,
                    xmtp_inbox.map(|inbox| inbox.0),
                    nanoseconds(SystemTime::now()),
                ],
            )?;
            return Self::new(signer, xmtp_inbox);
        };

        let signer = SignatureKeyPair::read(provider.storage(), &key, algorithm)
            .ok_or_else(|| Error::storage("the signature key cannot be read"))?;
        let identity = Self::new(signer, stored_inbox.map(InboxId))?;
        if xmtp_inbox.is_some_and(|inbox| inbox != identity.inbox) {
            return Err(Error::OtherInbox(identity.inbox));
        }
        Ok(identity)
    }

    fn new(signer: SignatureKeyPair, xmtp_inbox: Option<InboxId>) -> Result<Self, Error> {
        let key = signer.public().try_into().map_err(|_| Error::mls("the key is not 32 bytes"))?;
        let scheme = if xmtp_inbox.is_some() { Scheme::Xmtp } else { Scheme::Plain };
        Ok(Self { signer, scheme, inbox: xmtp_inbox.unwrap_or(InboxId(key)), key })
    }

    pub(super) fn leaf(&self) -> Leaf {
        Leaf { inbox: self.inbox, key: self.key }
    }

    /// For identity updates, whose kind of signature openmls's signer cannot make. That signer gives out
    /// its secret only as the first field of its encoding.
    pub(super) fn signing_key(&self) -> Result<ed25519_dalek::SigningKey, Error> {
        let encoded = self.signer.tls_serialize_detached().map_err(Error::mls)?;
        let secret = SecretVLBytes::tls_deserialize(&mut &encoded[..]).map_err(Error::mls)?;
        secret.as_slice().try_into().map_err(Error::mls)
    }

    /// A key package that can be used more than once, since the node keeps only the latest (MEM-21).
    pub(super) fn key_package(&self, provider: &Provider) -> Result<KeyPackage, Error> {
        let builder = KeyPackage::builder()
            .leaf_node_capabilities(self.scheme.capabilities())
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
        extensions: Extensions<GroupContext>,
    ) -> Result<(), Error> {
        MlsGroup::builder()
            .with_group_id(super::mls_group_id(id))
            .ciphersuite(CIPHERSUITE)
            .with_capabilities(self.scheme.capabilities())
            .lifetime(for_ever())
            .with_group_context_extensions(extensions)
            .use_ratchet_tree_extension(true)
            .max_past_epochs(past_epochs())
            .build(provider, &self.signer, self.credential())
            .map_err(Error::mls)?;
        Ok(())
    }

    pub(super) fn credential(&self) -> CredentialWithKey {
        let content = match self.scheme {
            Scheme::Plain => self.inbox.0.into(),
            Scheme::Xmtp => xmtp::credential_of(self.inbox),
        };
        let credential = BasicCredential::new(content).into();
        CredentialWithKey { credential, signature_key: self.signer.public().into() }
    }
}

/// Readers keep keys for exactly as long as a sender counts on them (INT-27).
pub(super) fn past_epochs() -> usize {
    crate::cores::intents::Config::default().window as usize
}
