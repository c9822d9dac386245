//! The inboxes that a group lists, and the leaves that must match their identity logs.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;

use super::objection::require;
use super::{Installation, Logs, Objection, proto};
use crate::cores::components::{Error, InboxId, Key, Shape};

const MISMATCH: Objection = Objection::Invalid("InvalidGroupMembership");

/// An installation in a group, with the inbox that its credential claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::shells::mls) struct Leaf {
    pub(in crate::shells::mls) inbox: InboxId,
    pub(in crate::shells::mls) key: Installation,
}

/// Who is in a group, in one epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::shells::mls) struct Listing {
    /// For each inbox, the entry of its identity log whose installations the group has.
    pub(in crate::shells::mls) sequence_ids: BTreeMap<InboxId, u64>,
    /// The installations that are excused from having a leaf, because no key package could be had.
    pub(in crate::shells::mls) failed: BTreeSet<Vec<u8>>,
}

impl Listing {
    /// Reads the membership component of a migrated group.
    pub(super) fn decode(component: &[u8]) -> Result<Self, Error> {
        let mut listing = Self::default();
        for (key, value) in Shape::InboxMap.decode(component)? {
            let (Key::Inbox(inbox), Ok(proto::MembershipEntry { v1: Some(entry) })) =
                (key, proto::MembershipEntry::decode(value))
            else {
                return Err(Error::Malformed);
            };
            listing.sequence_ids.insert(inbox, entry.sequence_id);
            listing.failed.extend(entry.failed_installations);
        }
        Ok(listing)
    }

    /// Checks the tree of a welcome. Every leaf must be an installation of its inbox, and every such
    /// installation a leaf or listed as failed.
    pub(in crate::shells::mls) fn check_leaves(
        &self,
        leaves: &[Leaf],
        logs: &Logs,
    ) -> Result<(), Objection> {
        require(self.sequence_ids.values().all(|&sequence_id| sequence_id > 0), MISMATCH)?;
        logs.check_reach(self.sequence_ids.clone())?;
        let mut expected = BTreeSet::new();
        for (&inbox, &sequence_id) in &self.sequence_ids {
            expected.extend(logs.at(inbox, sequence_id)?.into_iter().map(|key| (inbox, key)));
        }
        for leaf in leaves {
            require(expected.remove(&(leaf.inbox, leaf.key)), MISMATCH)?;
        }
        require(expected.iter().all(|(_, key)| self.failed.contains(&key[..])), MISMATCH)
    }
}

/// An inbox's value in the membership component.
pub(in crate::shells::mls) fn encode_entry(
    sequence_id: u64,
    failed_installations: Vec<Vec<u8>>,
) -> Vec<u8> {
    let v1 = Some(proto::MembershipEntryV1 { sequence_id, failed_installations });
    proto::MembershipEntry { v1 }.encode_to_vec()
}

/// The content of the basic credential of each installation of `inbox`.
pub(in crate::shells::mls) fn credential_of(inbox: InboxId) -> Vec<u8> {
    proto::Credential { inbox_id: hex::encode(inbox.0) }.encode_to_vec()
}

pub(in crate::shells::mls) fn inbox_of_credential(content: &[u8]) -> Option<InboxId> {
    parse_inbox(&proto::Credential::decode(content).ok()?.inbox_id)
}

/// libxmtp compares inbox ids as text, so each has only one spelling.
pub(super) fn parse_inbox(text: &str) -> Option<InboxId> {
    let inbox = InboxId(hex::decode_to_array(text).ok()?);
    Some(inbox).filter(|inbox| hex::encode(inbox.0) == text)
}
