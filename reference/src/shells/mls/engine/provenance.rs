//! What an adder tells a newcomer beside the welcome: the anchor and the introductions (MEM-10,
//! MEM-17). This signs, seals, opens and verifies them. What they prove is the core's to say.

use openmls::prelude::*;
use openmls_traits::signatures::Signer;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::database::{from_json, to_json};
use super::identity::{CIPHERSUITE, Identity, MemberKey};
use crate::cores::intents::Landmark;
use crate::cores::membership::{Admission, Introduction};
use crate::shells::mls::request::Blob;
use crate::shells::mls::{Error, GroupId};

/// The label under which the key is exported from the epoch that the newcomer joins.
pub(super) const KEY_LABEL: &str = "lockstep welcome metadata";
pub(super) const KEY_BYTES: usize = 32;

/// An epoch begins with one commit, so its key seals one text.
const NONCE: [u8; 12] = [0; 12];

/// The newest introductions that a member verifies, and the most newcomers that they may name.
const LINEAGE: usize = 32;
const LINEAGE_NEWCOMERS: usize = 10_000;

/// It travels sealed, as the welcome's metadata, because it would tell the node who is in the group.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Provenance {
    /// The commit that added the newcomer. An adder with a database of version 1 does not say.
    pub(super) anchor: Option<Landmark>,
    /// Oldest first. The last is the newcomer's own.
    pub(super) lineage: Vec<Introduction<MemberKey>>,
}

impl Provenance {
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
            if newcomers > LINEAGE_NEWCOMERS || !is_signed(&introduction, crypto, group) {
                break;
            }
            lineage.push(introduction);
        }
        lineage.reverse();
        Self { anchor: said.anchor, lineage }
    }
}

/// The word of `sponsor` that its commit, which began `epoch`, has added the `newcomers`.
pub(super) fn sign_introduction(
    sponsor: &Identity,
    group: GroupId,
    epoch: u64,
    newcomers: &[MemberKey],
) -> Result<Introduction<MemberKey>, Error> {
    let signature = sponsor.signer.sign(&signed_text(group, epoch, newcomers));
    Ok(Introduction {
        sponsor: sponsor.key,
        epoch,
        newcomers: newcomers.into(),
        signature: signature.map_err(|error| Error::mls(format!("{error:?}")))?,
    })
}

pub(super) fn load_admission(db: &Connection, id: GroupId) -> Result<Admission<MemberKey>, Error> {
    let query = "SELECT admission FROM groups WHERE id = ?";
    from_json(&db.query_row(query, [id.0], |row| row.get::<_, String>(0))?)
}

pub(super) fn save_admission(
    db: &Connection,
    id: GroupId,
    admission: &Admission<MemberKey>,
) -> Result<(), Error> {
    db.execute("UPDATE groups SET admission = ? WHERE id = ?", params![to_json(admission)?, id.0])?;
    Ok(())
}

fn is_signed(word: &Introduction<MemberKey>, crypto: &impl OpenMlsCrypto, group: GroupId) -> bool {
    let text = signed_text(group, word.epoch, &word.newcomers);
    let scheme = CIPHERSUITE.signature_algorithm();
    crypto.verify_signature(scheme, &text, &word.sponsor, &word.signature).is_ok()
}

/// Its start is that of nothing that MLS signs with the same key.
fn signed_text(group: GroupId, epoch: u64, newcomers: &[MemberKey]) -> Vec<u8> {
    [b"lockstep introduction", &group.0[..], &epoch.to_be_bytes(), newcomers.as_flattened()]
        .concat()
}
