//! Why bytes, a proposal or a commit are refused.

/// A refusal. Each variant is named as its stable [code](Self::code).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error, strum::IntoStaticStr)]
#[non_exhaustive]
pub enum Error {
    /// Bytes break their encoding (REG-1, REG-2), or a payload or a stored value does not fit its
    /// component's type (REG-7, REG-23).
    #[error("the bytes do not fit their layout or type")]
    Malformed,
    /// A delta inserts a key that the collection has already, so none of the delta applies (REG-3).
    #[error("the delta inserts a key that is present")]
    KeyExists,
    /// A delta updates or deletes a key that the collection lacks, or deletes by a hash that
    /// matches no key (REG-3, REG-4).
    #[error("the delta changes a key that is absent")]
    KeyNotFound,
    /// Nothing gives the component a type, so its payload cannot be read (REG-6). Register it
    /// first.
    #[error("the component has neither a built-in type nor an entry")]
    UnknownComponent,
    /// An entry is for an id below 0x8000, which is outside XMTP's range (REG-9).
    #[error("an id below 0x8000 cannot have an entry")]
    InvalidComponentId,
    /// An entry is for an id in the reserved range, which nobody may register (REG-9).
    #[error("a reserved id cannot have an entry")]
    ReservedRange,
    /// An entry is for a component whose permissions are fixed in code, so that no entry can loosen
    /// them (REG-9).
    #[error("a hardcoded id cannot have an entry")]
    HardcodedComponent,
    /// An entry's bytes do not decode as protobuf (REG-9).
    #[error("the entry is not valid protobuf")]
    DecodeError,
    /// An entry decodes but has no permissions, so it could decide no operation (REG-9).
    #[error("the entry has no permissions")]
    MissingPermissions,
    /// An entry lacks the policy for insert, for update or for delete. It needs all three (REG-9).
    #[error("the entry lacks one of its three policies")]
    MissingPolicyField,
    /// An entry for the admin list has a policy other than admin or super admin, which could let
    /// members promote themselves (REG-9).
    #[error("a policy of the admin list must require an admin or a super admin")]
    ConstrainedPolicyViolation,
    /// A registry delta updates or deletes the entry of an immutable id, which is written once
    /// (REG-10).
    #[error("the entry of an immutable id cannot change")]
    ImmutableComponent,
    /// The operation updates or deletes an immutable component, which no role may do (REG-12).
    #[error("an immutable component allows only inserts")]
    ImmutableViolation,
    /// The operation changes a hardcoded component, and its proposer is no super admin (REG-12).
    #[error("only a super admin may change a hardcoded component")]
    SuperAdminRequired,
    /// The component has no valid entry, and what no policy allows is denied (REG-12).
    #[error("the component has no entry")]
    NoRegistryEntry,
    /// The entry's policy for this operation does not allow the proposer's role (REG-12).
    #[error("the policy denies the operation")]
    PermissionDenied,
    /// The policy has an unknown base, no kind or an empty condition, and so allows nobody
    /// (REG-13).
    #[error("the policy cannot be evaluated")]
    InvalidPolicy,
    /// A proposal fails validation, for any cause but the floor's (REG-14), or a commit removes a
    /// super admin from the group (REG-24).
    #[error("the proposer may not make this change")]
    InsufficientPermissions,
    /// A proposal removes the version floor, which would let paused clients go on (REG-15).
    #[error("the version floor cannot be removed")]
    MinVersionRemoveOnExistingFloor,
    /// A proposal lowers the version floor, which would let paused clients go on (REG-15).
    #[error("the version floor cannot fall")]
    MinVersionDowngrade,
    /// A proposed floor is not SemVer 2.0.0, so no client could compare itself with it (REG-15,
    /// REG-25).
    #[error("the version floor is not a semantic version")]
    InvalidVersionFormat,
    /// An Update is for an immutable component that has had its one value (REG-17).
    #[error("the immutable component already has a value")]
    ImmutableUpdate,
    /// The group has no registry, so it is not migrated and takes no app-data proposals (REG-18).
    #[error("the group is not migrated")]
    ProposalsNotEnabled,
    /// The group needs a newer client (REG-19, REG-25). This one pauses the group and does not skip
    /// the message, which it reads again after an upgrade.
    #[error("the version floor is above this client's version")]
    ProtocolVersionTooLow,
    /// A commit references a proposal that the member does not hold (REG-20). The caller holds the
    /// proposals, so the caller raises it.
    #[error("the commit references a proposal that is not held")]
    MissingProposal,
    /// The dictionary lacks the conversation type or the creator, which every group must have
    /// (REG-23).
    #[error("the group has no conversation type or no creator")]
    MissingExtension,
    /// The membership component is absent before or after the commit (REG-24).
    #[error("the group has no membership component")]
    MissingGroupMembership,
    /// A commit lowers a member's sequence id, which would go back to an older state of its
    /// identity (REG-24).
    #[error("a member's sequence id falls")]
    SequenceIdDecreased,
    /// The membership gains or loses an inbox that no MLS Add or Remove of the commit names
    /// (REG-24).
    #[error("an inbox enters or leaves without an Add or Remove")]
    ProposerNotFound,
    /// A payload is over its component's size limit, which counts bytes despite the name (REG-27,
    /// REG-30).
    #[error("the payload exceeds the component's size limit")]
    TooManyCharacters,
    /// A commit empties the list of super admins, after which nobody could change the registry
    /// (REG-31).
    #[error("no super admin would remain")]
    LastSuperAdmin,
    /// A commit writes a component ahead of the proposal that registers it (REG-34). Put the
    /// registration first.
    #[error("the commit writes a component before it registers it")]
    WriteBeforeRegister,
}

impl Error {
    /// The name that the specification and the vectors use. It is libxmtp's, where that has one.
    pub fn code(self) -> &'static str {
        self.into()
    }

    /// Fails with this error unless the condition `holds`.
    pub(super) fn unless(self, holds: bool) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(self) }
    }
}
