//! The first dictionary of a group with XMTP's default permissions.

use super::collection::EMPTY;
use super::{
    ComponentId as Id, ComponentType as Type, Dictionary, Entry, Error, InboxId, Key, Mutation,
    Policy, Shape, membership, splice,
};

const MEMBER: Policy = Policy::ALLOW;
const ADMIN: Policy = Policy::ADMIN;
const SUPER: Policy = Policy::SUPER_ADMIN;
const NOBODY: Policy = Policy::DENY;

/// With the policies for insert, update and delete.
const ENTRIES: [(Id, Type, [Policy; 3]); 12] = [
    (Id::ADMINS, Type::InboxSet, [SUPER, SUPER, SUPER]),
    (Id::MEMBERSHIP, Type::InboxMap, [MEMBER, MEMBER, ADMIN]),
    (Id::NAME, Type::String, [MEMBER, MEMBER, SUPER]),
    (Id::DESCRIPTION, Type::String, [MEMBER, MEMBER, SUPER]),
    (Id::IMAGE_URL, Type::String, [MEMBER, MEMBER, SUPER]),
    (Id::DISAPPEAR_FROM, Type::Bytes, [ADMIN, ADMIN, SUPER]),
    (Id::DISAPPEAR_IN, Type::Bytes, [ADMIN, ADMIN, SUPER]),
    (Id::APP_DATA, Type::String, [MEMBER, MEMBER, SUPER]),
    (Id::FLOOR, Type::String, [SUPER, SUPER, SUPER]),
    (Id::COMMIT_LOG_SIGNER, Type::Bytes, [SUPER, SUPER, SUPER]),
    (Id::CREATOR, Type::Bytes, [SUPER, NOBODY, NOBODY]),
    (Id::CONVERSATION_TYPE, Type::Bytes, [SUPER, NOBODY, NOBODY]),
];

/// The first version of libxmtp that reads a dictionary.
const FLOOR: &str = "1.11.0-dev";
const GROUP: i32 = 1;

impl Dictionary {
    /// A new group of these members, each with its sequence id. `creator` is its super admin.
    /// A member that is given twice is [`Error::KeyExists`].
    pub fn default_preset(
        creator: InboxId,
        members: impl IntoIterator<Item = (InboxId, u64)>,
    ) -> Result<Self, Error> {
        let entries = ENTRIES
            .map(|(id, kind, policies)| (Key::Component(id), Entry::new(kind, policies).encode()));
        let members: Vec<_> = members
            .into_iter()
            .map(|(inbox, sequence_id)| (Key::Inbox(inbox), membership::encode(sequence_id)))
            .collect();
        Ok(Self::from_iter([
            (Id::REGISTRY, snapshot(Shape::Registry, &entries)?),
            (Id::SUPER_ADMINS, snapshot(Shape::InboxSet, &[(Key::Inbox(creator), Vec::new())])?),
            (Id::ADMINS, EMPTY.to_vec()),
            (Id::MEMBERSHIP, snapshot(Shape::InboxMap, &members)?),
            (Id::FLOOR, FLOOR.into()),
            (Id::CREATOR, creator.encode()),
            (Id::CONVERSATION_TYPE, GROUP.to_be_bytes().into()),
        ]))
    }
}

fn snapshot(shape: Shape, pairs: &[(Key, Vec<u8>)]) -> Result<Vec<u8>, Error> {
    let inserts: Vec<_> = pairs.iter().map(|(key, value)| Mutation::Insert(*key, value)).collect();
    splice::apply(shape, EMPTY, &inserts)
}
