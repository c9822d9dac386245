//! What an adder tells a newcomer beside the welcome, so that the group can be recognised (MEM-17).
//!
//! Anyone can make a group with any id, and MLS does not link a welcome to an earlier stay. So each
//! adder signs whom it adds, and passes on the signatures that led to its own place in the group.

use std::collections::BTreeSet;

use openmls::prelude::*;
use openmls_traits::signatures::Signer;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::database::{from_json, to_json};
use super::identity::{CIPHERSUITE, Identity};
use crate::cores::components::InboxId;
use crate::cores::intents::Landmark;
use crate::shells::mls::request::Blob;
use crate::shells::mls::{Error, GroupId, GroupState};

/// The label under which the key is exported from the epoch that the newcomer joins.
pub(super) const KEY_LABEL: &str = "lockstep welcome metadata";
pub(super) const KEY_BYTES: usize = 32;

/// An epoch begins with one commit, so its key seals one text.
const NONCE: [u8; 12] = [0; 12];

/// The newest introductions that a member passes on, and the most newcomers that they may name.
const LINEAGE: usize = 32;
const LINEAGE_NEWCOMERS: usize = 10_000;

/// It travels sealed, as the welcome's metadata, because it would tell the node who is in the group.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Provenance {
    /// The commit that added the newcomer. An adder with a database of version 1 does not say.
    pub(super) anchor: Option<Landmark>,
    /// Oldest first. The last is the newcomer's own.
    lineage: Vec<Introduction>,
}

/// How this member last came into a group. The default is for its creator.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Admission {
    invited_by: Option<[u8; 32]>,
    /// The position of the commit that added it.
    pub(super) position: u64,
    lineage: Vec<Introduction>,
}

/// A sponsor's word that it added these newcomers, who joined in this epoch.
#[derive(Debug, Serialize, Deserialize)]
struct Introduction {
    sponsor: [u8; 32],
    epoch: u64,
    newcomers: Vec<[u8; 32]>,
    signature: Blob,
}

impl Provenance {
    /// What `sponsor` tells the `newcomers` that its commit at `anchor` has added.
    pub(super) fn new(
        sponsor: &Identity,
        admission: Admission,
        group: GroupId,
        epoch: u64,
        newcomers: &[[u8; 32]],
        anchor: Landmark,
    ) -> Result<Self, Error> {
        let signature = sponsor.signer.sign(&signed_text(group, epoch, newcomers));
        let mut lineage = admission.lineage;
        lineage.push(Introduction {
            sponsor: sponsor.inbox.0,
            epoch,
            newcomers: newcomers.into(),
            signature: Blob(signature.map_err(|error| Error::mls(format!("{error:?}")))?),
        });
        Ok(Self { anchor: Some(anchor), lineage })
    }

    pub(super) fn seal(&self, crypto: &impl OpenMlsCrypto, key: &[u8]) -> Result<Blob, Error> {
        let text = to_json(self)?;
        let sealed =
            crypto.aead_encrypt(CIPHERSUITE.aead_algorithm(), key, text.as_bytes(), &NONCE, &[]);
        sealed.map(Blob).map_err(Error::mls)
    }

    /// Metadata that cannot be opened says nothing. Of the rest, only true signatures are kept.
    pub(super) fn open(
        crypto: &impl OpenMlsCrypto,
        key: &[u8],
        group: GroupId,
        sealed: &[u8],
    ) -> Self {
        let text = crypto.aead_decrypt(CIPHERSUITE.aead_algorithm(), key, sealed, &NONCE, &[]);
        let said: Self =
            text.ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
        let mut lineage = Vec::new();
        let mut newcomers = 0;
        for introduction in said.lineage.into_iter().rev().take(LINEAGE) {
            newcomers += introduction.newcomers.len();
            if newcomers > LINEAGE_NEWCOMERS || !introduction.is_signed(crypto, group) {
                break;
            }
            lineage.push(introduction);
        }
        lineage.reverse();
        Self { anchor: said.anchor, lineage }
    }

    /// Whether `inviter` is one of the members in `known`, or was brought in by them since.
    ///
    /// An earlier introduction does not count, since its newcomer may have been removed again.
    pub(super) fn vouches_for(&self, inviter: InboxId, known: &GroupState) -> bool {
        let mut trusted: BTreeSet<_> = known.members.iter().map(|inbox| inbox.0).collect();
        for introduction in &self.lineage {
            if introduction.epoch > known.epoch && trusted.contains(&introduction.sponsor) {
                trusted.extend(&introduction.newcomers);
            }
        }
        trusted.contains(&inviter.0)
    }
}

impl Admission {
    pub(super) fn new(inviter: InboxId, position: u64, provenance: Provenance) -> Self {
        Self { invited_by: Some(inviter.0), position, lineage: provenance.lineage }
    }

    pub(super) fn load(db: &Connection, group: GroupId) -> Result<Self, Error> {
        let query = "SELECT admission FROM groups WHERE id = ?";
        from_json(&db.query_row(query, [group.0], |row| row.get::<_, String>(0))?)
    }

    pub(super) fn save(&self, db: &Connection, group: GroupId) -> Result<(), Error> {
        db.execute(
            "UPDATE groups SET admission = ? WHERE id = ?",
            params![to_json(self)?, group.0],
        )?;
        Ok(())
    }

    pub(super) fn invited_by(&self) -> Option<InboxId> {
        self.invited_by.map(InboxId)
    }
}

impl Introduction {
    fn is_signed(&self, crypto: &impl OpenMlsCrypto, group: GroupId) -> bool {
        let text = signed_text(group, self.epoch, &self.newcomers);
        let scheme = CIPHERSUITE.signature_algorithm();
        crypto.verify_signature(scheme, &text, &self.sponsor, &self.signature.0).is_ok()
    }
}

/// Its start is that of nothing that MLS signs with the same key.
fn signed_text(group: GroupId, epoch: u64, newcomers: &[[u8; 32]]) -> Vec<u8> {
    [b"lockstep introduction", &group.0[..], &epoch.to_be_bytes(), newcomers.as_flattened()]
        .concat()
}
