//! XMTP's protobuf messages that only members read. A `oneof` of an unknown kind decodes as `None`.

use std::collections::BTreeMap;

use prost::{Message, Oneof};

#[derive(Message)]
pub(super) struct Credential {
    #[prost(string, tag = "1")]
    pub(super) inbox_id: String,
}

#[derive(Message)]
pub(super) struct IdentityUpdate {
    #[prost(message, repeated, tag = "1")]
    pub(super) actions: Vec<IdentityAction>,
    #[prost(uint64, tag = "2")]
    pub(super) client_timestamp_ns: u64,
    #[prost(string, tag = "3")]
    pub(super) inbox_id: String,
}

#[derive(Message)]
pub(super) struct IdentityAction {
    #[prost(oneof = "ActionKind", tags = "1, 2, 3, 4")]
    pub(super) kind: Option<ActionKind>,
}

#[derive(Oneof)]
pub(super) enum ActionKind {
    #[prost(message, tag = "1")]
    CreateInbox(CreateInbox),
    #[prost(message, tag = "2")]
    Add(AddAssociation),
    #[prost(message, tag = "3")]
    Revoke(RevokeAssociation),
    #[prost(message, tag = "4")]
    ChangeRecovery(ChangeRecovery),
}

#[derive(Message)]
pub(super) struct CreateInbox {
    #[prost(string, tag = "1")]
    pub(super) identifier: String,
    #[prost(uint64, tag = "2")]
    pub(super) nonce: u64,
    #[prost(message, optional, tag = "3")]
    pub(super) signature: Option<Signature>,
    #[prost(int32, tag = "4")]
    pub(super) identifier_kind: i32,
}

#[derive(Message)]
pub(super) struct AddAssociation {
    #[prost(message, optional, tag = "1")]
    pub(super) new_member: Option<MemberIdentifier>,
    #[prost(message, optional, tag = "2")]
    pub(super) existing_member_signature: Option<Signature>,
    #[prost(message, optional, tag = "3")]
    pub(super) new_member_signature: Option<Signature>,
}

#[derive(Message)]
pub(super) struct RevokeAssociation {
    #[prost(message, optional, tag = "1")]
    pub(super) member: Option<MemberIdentifier>,
    #[prost(message, optional, tag = "2")]
    pub(super) recovery_signature: Option<Signature>,
}

#[derive(Message)]
pub(super) struct ChangeRecovery {
    #[prost(string, tag = "1")]
    pub(super) identifier: String,
    #[prost(message, optional, tag = "2")]
    pub(super) recovery_signature: Option<Signature>,
    #[prost(int32, tag = "3")]
    pub(super) identifier_kind: i32,
}

#[derive(Message)]
pub(super) struct MemberIdentifier {
    #[prost(oneof = "MemberKind", tags = "1, 2")]
    pub(super) kind: Option<MemberKind>,
}

#[derive(Oneof)]
pub(super) enum MemberKind {
    #[prost(string, tag = "1")]
    Address(String),
    #[prost(bytes, tag = "2")]
    Installation(Vec<u8>),
}

#[derive(Message)]
pub(super) struct Signature {
    #[prost(oneof = "SignatureKind", tags = "1, 3")]
    pub(super) kind: Option<SignatureKind>,
}

#[derive(Oneof)]
pub(super) enum SignatureKind {
    #[prost(message, tag = "1")]
    Erc191(EcdsaSignature),
    #[prost(message, tag = "3")]
    Installation(Ed25519Signature),
}

#[derive(Message)]
pub(super) struct EcdsaSignature {
    #[prost(bytes, tag = "1")]
    pub(super) bytes: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Ed25519Signature {
    #[prost(bytes, tag = "1")]
    pub(super) bytes: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub(super) public_key: Vec<u8>,
}

#[derive(Message)]
pub(super) struct WelcomeMetadata {
    /// The id of the adding commit.
    #[prost(uint64, tag = "1")]
    pub(super) message_cursor: u64,
    /// Lockstep's own, under a number far from XMTP's. libxmtp passes over it.
    #[prost(bytes, tag = "1000")]
    pub(super) provenance: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Plaintext {
    #[prost(message, optional, tag = "1")]
    pub(super) v1: Option<PlaintextV1>,
}

#[derive(Message)]
pub(super) struct PlaintextV1 {
    #[prost(bytes, tag = "1")]
    pub(super) content: Vec<u8>,
    #[prost(string, tag = "2")]
    pub(super) idempotency_key: String,
}

#[derive(Message)]
pub(super) struct EncodedContent {
    #[prost(message, optional, tag = "1")]
    pub(super) content_type: Option<ContentType>,
    #[prost(btree_map = "string, string", tag = "2")]
    pub(super) parameters: BTreeMap<String, String>,
    #[prost(bytes, tag = "4")]
    pub(super) content: Vec<u8>,
    #[prost(int32, optional, tag = "5")]
    pub(super) compression: Option<i32>,
}

/// Without its minor version, which changes nothing for a reader.
#[derive(PartialEq, Message)]
pub(super) struct ContentType {
    #[prost(string, tag = "1")]
    pub(super) authority: String,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(uint32, tag = "3")]
    pub(super) major_version: u32,
}

/// A value of the membership component.
#[derive(Message)]
pub(super) struct MembershipEntry {
    #[prost(message, optional, tag = "1")]
    pub(super) v1: Option<MembershipEntryV1>,
}

#[derive(Message)]
pub(super) struct MembershipEntryV1 {
    #[prost(uint64, tag = "1")]
    pub(super) sequence_id: u64,
    #[prost(bytes, repeated, tag = "2")]
    pub(super) failed_installations: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
pub(super) struct ImmutableMetadata {
    #[prost(int32, tag = "1")]
    pub(super) conversation_type: i32,
    #[prost(string, tag = "3")]
    pub(super) creator: String,
    #[prost(message, optional, tag = "4")]
    pub(super) dm_members: Option<DmMembers>,
    #[prost(bytes, optional, tag = "5")]
    pub(super) oneshot_message: Option<Vec<u8>>,
}

#[derive(Clone, Message)]
pub(super) struct DmMembers {
    #[prost(message, optional, tag = "1")]
    pub(super) one: Option<Inbox>,
    #[prost(message, optional, tag = "2")]
    pub(super) two: Option<Inbox>,
}

#[derive(Clone, Message)]
pub(super) struct Inbox {
    #[prost(string, tag = "1")]
    pub(super) id: String,
}

#[derive(Clone, Message)]
pub(super) struct MutableMetadata {
    #[prost(btree_map = "string, string", tag = "1")]
    pub(super) attributes: BTreeMap<String, String>,
    #[prost(message, optional, tag = "2")]
    pub(super) admins: Option<Inboxes>,
    #[prost(message, optional, tag = "3")]
    pub(super) super_admins: Option<Inboxes>,
}

#[derive(Clone, Message)]
pub(super) struct Inboxes {
    #[prost(string, repeated, tag = "1")]
    pub(super) ids: Vec<String>,
}

#[derive(Message)]
pub(super) struct GroupMembership {
    #[prost(btree_map = "string, uint64", tag = "1")]
    pub(super) members: BTreeMap<String, u64>,
    #[prost(bytes, repeated, tag = "2")]
    pub(super) failed_installations: Vec<Vec<u8>>,
}

#[derive(Message)]
pub(super) struct MutablePermissions {
    #[prost(message, optional, tag = "1")]
    pub(super) policies: Option<PolicySet>,
}

#[derive(Message)]
pub(super) struct PolicySet {
    #[prost(message, optional, tag = "1")]
    pub(super) add_member: Option<Policy>,
    #[prost(message, optional, tag = "2")]
    pub(super) remove_member: Option<Policy>,
    #[prost(btree_map = "string, message", tag = "3")]
    pub(super) attributes: BTreeMap<String, Policy>,
    #[prost(message, optional, tag = "4")]
    pub(super) add_admin: Option<Policy>,
    #[prost(message, optional, tag = "5")]
    pub(super) remove_admin: Option<Policy>,
    #[prost(message, optional, tag = "6")]
    pub(super) change_permissions: Option<Policy>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Policy {
    #[prost(oneof = "PolicyKind", tags = "1, 2, 3")]
    pub(super) kind: Option<PolicyKind>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(super) enum PolicyKind {
    #[prost(int32, tag = "1")]
    Base(i32),
    #[prost(message, tag = "2")]
    And(Condition),
    #[prost(message, tag = "3")]
    Any(Condition),
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Condition {
    #[prost(message, repeated, tag = "1")]
    pub(super) policies: Vec<Policy>,
}
