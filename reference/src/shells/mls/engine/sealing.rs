//! From the welcome of an own commit to what each newcomer is sent.

use std::collections::BTreeMap;

use openmls::prelude::{KeyPackage, OpenMlsProvider};
use serde::{Deserialize, Serialize};

use super::identity::{MemberKey, Scheme};
use super::provenance::{KEY_BYTES, KEY_LABEL, Provenance, load_admission, sign_introduction};
use super::transaction::GroupTransaction;
use crate::shells::mls::Error;
use crate::shells::mls::api::OutgoingWelcome;
use crate::shells::mls::request::Blob;
use crate::shells::mls::xmtp::{Leaf, wrapper};

/// The welcome of a commit that may yet lose its epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BuiltWelcome {
    pub(super) to: Vec<MemberKey>,
    /// In an XMTP group, the init key of each newcomer's key package.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) init_keys: Vec<Blob>,
    pub(super) welcome: Blob,
}

/// A welcome as it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::shells::mls) struct SealedWelcome {
    pub(super) data: Blob,
    /// The sealed provenance.
    pub(super) metadata: Blob,
    /// In an XMTP group, what is sent in place of those two, by the newcomer's key in hex. Wrapping is
    /// random, and only a resend of the same bytes is stored once, so each copy is kept.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    wrapped: BTreeMap<String, WrappedWelcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct WrappedWelcome {
    init_key: Blob,
    data: Blob,
    metadata: Blob,
}

impl BuiltWelcome {
    /// One for these newcomers, that still lacks its bytes.
    pub(super) fn to(scheme: Scheme, adds: &[(Leaf, KeyPackage)]) -> Self {
        let mut built = Self { to: Vec::new(), init_keys: Vec::new(), welcome: Blob::default() };
        for (leaf, package) in adds {
            built.to.push(leaf.key);
            if scheme == Scheme::Xmtp {
                built.init_keys.push(Blob(package.hpke_init_key().as_slice().into()));
            }
        }
        built
    }
}

impl SealedWelcome {
    pub(in crate::shells::mls) fn outgoing(&self, to: &MemberKey) -> OutgoingWelcome {
        match self.wrapped.get(&hex::encode(to)).cloned() {
            Some(WrappedWelcome { init_key, data, metadata }) => OutgoingWelcome {
                data: data.0.into(),
                metadata: metadata.0.into(),
                init_key: Some(init_key.0.into()),
            },
            None => OutgoingWelcome {
                data: self.data.0.clone().into(),
                metadata: self.metadata.0.clone().into(),
                init_key: None,
            },
        }
    }
}

impl GroupTransaction<'_> {
    /// For the commit that has just been merged. It gives the newcomers too.
    pub(super) fn seal(
        &self,
        built: BuiltWelcome,
    ) -> Result<(Vec<MemberKey>, SealedWelcome), Error> {
        let BuiltWelcome { to, init_keys, welcome } = built;
        let metadata = self.seal_provenance(&to)?;
        let unwrapped = wrapper::Unwrapped {
            welcome: welcome.0.clone(),
            anchor: self.landmark.position(),
            provenance: metadata.0.clone(),
        };
        let mut wrapped = BTreeMap::new();
        for (newcomer, init_key) in to.iter().zip(init_keys) {
            let (data, metadata) = wrapper::wrap(&init_key.0, &unwrapped).map_err(Error::mls)?;
            let copy = WrappedWelcome { init_key, data: Blob(data), metadata: Blob(metadata) };
            wrapped.insert(hex::encode(newcomer), copy);
        }
        Ok((to, SealedWelcome { data: welcome, metadata, wrapped }))
    }

    fn seal_provenance(&self, newcomers: &[MemberKey]) -> Result<Blob, Error> {
        let crypto = self.provider.crypto();
        let epoch = self.mls.epoch().as_u64();
        let own = sign_introduction(self.identity, self.id, epoch, newcomers)?;
        let lineage = load_admission(self.provider.db, self.id)?.introduce(own);
        let provenance = Provenance { anchor: Some(self.landmark), lineage };
        let key = self.mls.export_secret(crypto, KEY_LABEL, &[], KEY_BYTES).map_err(Error::mls)?;
        provenance.seal(crypto, &key)
    }
}
