//! Checks the members of an XMTP welcome against their identity logs. Until then the welcome is kept,
//! and the member does not join by it.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::database::{Durability, begin, from_json};
use super::{Engine, identity_logs, join};
use crate::cores::components::InboxId;
use crate::shells::mls::request::Blob;
use crate::shells::mls::xmtp::{Leaf, Listing, Objection};
use crate::shells::mls::{Error, GroupId, Obstacle};

/// What a welcome says of its members, as it is stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    /// Each leaf's inbox and key.
    leaves: Vec<([u8; 32], [u8; 32])>,
    sequence_ids: Vec<([u8; 32], u64)>,
    failed: Vec<Blob>,
}

impl Claims {
    pub(super) fn new(leaves: &[Leaf], listing: &Listing) -> Self {
        Self {
            leaves: leaves.iter().map(|leaf| (leaf.inbox.0, leaf.key)).collect(),
            sequence_ids: listing.sequence_ids.iter().map(|(inbox, &id)| (inbox.0, id)).collect(),
            failed: listing.failed.iter().cloned().map(Blob).collect(),
        }
    }

    fn inboxes(&self) -> impl Iterator<Item = InboxId> {
        self.sequence_ids.iter().map(|&(inbox, _)| InboxId(inbox))
    }

    fn check(self, db: &Connection) -> Result<Result<(), Objection>, Error> {
        let logs = identity_logs::load_all(db, self.inboxes())?;
        let listing = Listing {
            sequence_ids: self
                .sequence_ids
                .iter()
                .map(|&(inbox, id)| (InboxId(inbox), id))
                .collect(),
            failed: self.failed.into_iter().map(|Blob(key)| key).collect(),
        };
        let leaves =
            self.leaves.into_iter().map(|(inbox, key)| Leaf { inbox: InboxId(inbox), key });
        Ok(listing.check_leaves(&Vec::from_iter(leaves), &logs))
    }
}

impl Engine {
    /// The inboxes that the unverified welcomes to a group list.
    pub(in crate::shells::mls) fn claimed_inboxes(
        &self,
        id: GroupId,
    ) -> Result<Vec<InboxId>, Error> {
        let mut inboxes = Vec::new();
        for (_, claims) in unverified(&self.db, id)? {
            inboxes.extend(claims.inboxes());
        }
        Ok(inboxes)
    }

    /// Confirms or drops each unverified welcome to a group. One whose logs the node has not shown far
    /// enough waits, and so does one that this client cannot judge, whose obstacle is returned.
    pub(in crate::shells::mls) fn verify_claims(
        &mut self,
        id: GroupId,
    ) -> Result<Option<Obstacle>, Error> {
        let transaction = begin(&self.db, Durability::Later)?;
        let mut found = None;
        for (digest, claims) in unverified(&transaction, id)? {
            match claims.check(&transaction)? {
                Ok(()) => {
                    let confirm = "UPDATE invitations SET claims = NULL WHERE digest = ?";
                    transaction.execute(confirm, [digest])?;
                }
                Err(Objection::Invalid(code)) => {
                    tracing::warn!(code, "dropping a welcome whose members are not who it says");
                    transaction.execute("DELETE FROM invitations WHERE digest = ?", [digest])?;
                }
                Err(Objection::CannotFollow(obstacle)) => found = Some(obstacle),
                Err(Objection::Missing(_) | Objection::Paused) => {}
            }
        }
        let invitations = join::invitations(&transaction)?;
        transaction.commit()?;
        self.snapshot.send_modify(|snapshot| snapshot.invitations = invitations);
        Ok(found)
    }
}

/// Each with the digest of its welcome.
fn unverified(db: &Connection, id: GroupId) -> Result<Vec<([u8; 32], Claims)>, Error> {
    let mut query = db.prepare_cached(
        "SELECT digest, claims FROM invitations WHERE group_id = ? AND claims IS NOT NULL",
    )?;
    let mut unverified = Vec::new();
    for row in query.query_map([id.0], |row| <([u8; 32], String)>::try_from(row))? {
        let (digest, claims) = row?;
        unverified.push((digest, from_json(&claims)?));
    }
    Ok(unverified)
}
