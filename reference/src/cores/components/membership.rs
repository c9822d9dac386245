//! The membership component (REG-24).

use std::collections::BTreeMap;

use prost::Message;

use super::state::Roles;
use super::{Error, InboxId, Key, Role, Shape, proto};

/// The value of a member with no failed installations.
pub(super) fn encode(sequence_id: u64) -> Vec<u8> {
    let v1 = proto::MemberV1 { sequence_id, failed_installations: Vec::new() };
    proto::Member { v1: Some(v1) }.encode_to_vec()
}

/// Checks a change of the membership. `moves` tells whether an MLS Add or Remove names an inbox.
pub(super) fn check_change(
    before: Option<&[u8]>,
    after: Option<&[u8]>,
    moves: impl Fn(InboxId) -> bool,
    roles: &Roles,
) -> Result<(), Error> {
    let before = sequence_ids(before)?;
    let after = sequence_ids(after)?;
    for (inbox, old) in &before {
        if after.get(inbox).is_some_and(|new| new < old) {
            return Err(Error::SequenceIdDecreased);
        }
    }

    let entering = after.keys().filter(|inbox| !before.contains_key(inbox));
    let mut leaving = before.keys().filter(|inbox| !after.contains_key(inbox));
    Error::ProposerNotFound.unless(entering.chain(leaving.clone()).all(|&inbox| moves(inbox)))?;
    Error::InsufficientPermissions.unless(leaving.all(|&inbox| roles.of(inbox) != Role::SuperAdmin))
}

fn sequence_ids(membership: Option<&[u8]>) -> Result<BTreeMap<InboxId, u64>, Error> {
    let members = Shape::InboxMap.decode(membership.ok_or(Error::MissingGroupMembership)?)?;
    members.into_iter().map(sequence_id).collect()
}

fn sequence_id((key, value): (Key, &[u8])) -> Result<(InboxId, u64), Error> {
    match (key, proto::Member::decode(value)) {
        (Key::Inbox(inbox), Ok(proto::Member { v1: Some(v1) })) => Ok((inbox, v1.sequence_id)),
        _ => Err(Error::Malformed),
    }
}
