//! The protobuf messages inside components. They are private, which keeps prost out of the API.

use prost::{Message, Oneof};

#[derive(Message)]
pub(super) struct Entry {
    #[prost(int32, tag = "1")]
    component_type: i32,
    #[prost(message, optional, tag = "2")]
    permissions: Option<Permissions>,
    #[prost(message, optional, tag = "3")]
    external: Option<Permissions>,
}

#[derive(Message)]
struct Permissions {
    #[prost(message, optional, tag = "1")]
    insert: Option<Policy>,
    #[prost(message, optional, tag = "2")]
    update: Option<Policy>,
    #[prost(message, optional, tag = "3")]
    delete: Option<Policy>,
}

#[derive(Message)]
struct Policy {
    #[prost(oneof = "Kind", tags = "1, 2, 3")]
    kind: Option<Kind>,
}

#[derive(Oneof)]
enum Kind {
    #[prost(int32, tag = "1")]
    Base(i32),
    #[prost(message, tag = "2")]
    And(Condition),
    #[prost(message, tag = "3")]
    Any(Condition),
}

#[derive(Message)]
struct Condition {
    #[prost(message, repeated, tag = "1")]
    policies: Vec<Policy>,
}

#[derive(Message)]
pub(super) struct Member {
    #[prost(message, optional, tag = "1")]
    pub(super) v1: Option<MemberV1>,
}

#[derive(Message)]
pub(super) struct MemberV1 {
    #[prost(uint64, tag = "1")]
    pub(super) sequence_id: u64,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub(super) failed_installations: Vec<Vec<u8>>,
}

#[derive(Message)]
pub(super) struct Oneshot {
    #[prost(message, optional, tag = "1")]
    readd_request: Option<ReaddRequest>,
}

#[derive(Message)]
struct ReaddRequest {
    #[prost(bytes = "vec", tag = "1")]
    group_id: Vec<u8>,
    #[prost(uint64, tag = "2")]
    latest_commit_sequence_id: u64,
}

impl From<Entry> for super::Entry {
    fn from(Entry { component_type, permissions, external }: Entry) -> Self {
        let [permissions, external] = [permissions, external].map(|p| p.map(Into::into));
        Self { component_type, permissions, external }
    }
}

impl From<&super::Entry> for Entry {
    fn from(super::Entry { component_type, permissions, external }: &super::Entry) -> Self {
        let [permissions, external] = [permissions, external].map(|p| p.as_ref().map(Into::into));
        Self { component_type: *component_type, permissions, external }
    }
}

impl From<Permissions> for super::Permissions {
    fn from(Permissions { insert, update, delete }: Permissions) -> Self {
        let [insert, update, delete] = [insert, update, delete].map(|p| p.map(Into::into));
        Self { insert, update, delete }
    }
}

impl From<&super::Permissions> for Permissions {
    fn from(super::Permissions { insert, update, delete }: &super::Permissions) -> Self {
        let [insert, update, delete] = [insert, update, delete].map(|p| p.as_ref().map(Into::into));
        Self { insert, update, delete }
    }
}

impl From<Policy> for super::Policy {
    fn from(policy: Policy) -> Self {
        match policy.kind {
            None => Self::Unknown,
            Some(Kind::Base(base)) => Self::Base(base),
            Some(Kind::And(condition)) => Self::And(condition.into_policies()),
            Some(Kind::Any(condition)) => Self::Any(condition.into_policies()),
        }
    }
}

impl From<&super::Policy> for Policy {
    fn from(policy: &super::Policy) -> Self {
        let kind = match policy {
            super::Policy::Unknown => None,
            super::Policy::Base(base) => Some(Kind::Base(*base)),
            super::Policy::And(policies) => Some(Kind::And(Condition::of(policies))),
            super::Policy::Any(policies) => Some(Kind::Any(Condition::of(policies))),
        };
        Self { kind }
    }
}

impl Condition {
    fn of(policies: &[super::Policy]) -> Self {
        Self { policies: policies.iter().map(Policy::from).collect() }
    }

    fn into_policies(self) -> Vec<super::Policy> {
        self.policies.into_iter().map(Into::into).collect()
    }
}
