//! Why bytes, a proposal or a commit are refused.

/// A refusal. Each variant is named as its stable [code](Self::code).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error, strum::IntoStaticStr)]
#[non_exhaustive]
pub enum Error {
    /// REG-1, REG-2, REG-7, REG-23.
    #[error("the bytes do not fit their layout or type")]
    Malformed,
    /// REG-3.
    #[error("the delta inserts a key that is present")]
    KeyExists,
    /// REG-3, REG-4.
    #[error("the delta changes a key that is absent")]
    KeyNotFound,
    /// REG-6.
    #[error("the component has neither a built-in type nor an entry")]
    UnknownComponent,
    /// REG-9.
    #[error("an id below 0x8000 cannot have an entry")]
    InvalidComponentId,
    /// REG-9.
    #[error("a reserved id cannot have an entry")]
    ReservedRange,
    /// REG-9.
    #[error("a hardcoded id cannot have an entry")]
    HardcodedComponent,
    /// REG-9.
    #[error("the entry is not valid protobuf")]
    DecodeError,
    /// REG-9.
    #[error("the entry has no permissions")]
    MissingPermissions,
    /// REG-9.
    #[error("the entry lacks one of its three policies")]
    MissingPolicyField,
    /// REG-9.
    #[error("a policy of the admin list must require an admin or a super admin")]
    ConstrainedPolicyViolation,
    /// REG-10.
    #[error("the entry of an immutable id cannot change")]
    ImmutableComponent,
    /// REG-12.
    #[error("an immutable component allows only inserts")]
    ImmutableViolation,
    /// REG-12.
    #[error("only a super admin may change a hardcoded component")]
    SuperAdminRequired,
    /// REG-12.
    #[error("the component has no entry")]
    NoRegistryEntry,
    /// REG-12.
    #[error("the policy denies the operation")]
    PermissionDenied,
    /// REG-13.
    #[error("the policy cannot be evaluated")]
    InvalidPolicy,
    /// REG-14, REG-24.
    #[error("the proposer may not make this change")]
    InsufficientPermissions,
    /// REG-15.
    #[error("the version floor cannot be removed")]
    MinVersionRemoveOnExistingFloor,
    /// REG-15.
    #[error("the version floor cannot fall")]
    MinVersionDowngrade,
    /// REG-15, REG-25.
    #[error("the version floor is not a semantic version")]
    InvalidVersionFormat,
    /// REG-17.
    #[error("the immutable component already has a value")]
    ImmutableUpdate,
    /// REG-18.
    #[error("the group is not migrated")]
    ProposalsNotEnabled,
    /// REG-19, REG-25. The client pauses the group, and does not skip the message.
    #[error("the version floor is above this client's version")]
    ProtocolVersionTooLow,
    /// REG-20. The caller holds the proposals, so the caller raises it.
    #[error("the commit references a proposal that is not held")]
    MissingProposal,
    /// REG-23.
    #[error("the group has no conversation type or no creator")]
    MissingExtension,
    /// REG-24.
    #[error("the group has no membership component")]
    MissingGroupMembership,
    /// REG-24.
    #[error("a member's sequence id falls")]
    SequenceIdDecreased,
    /// REG-24.
    #[error("an inbox enters or leaves without an Add or Remove")]
    ProposerNotFound,
    /// REG-27, REG-30.
    #[error("the payload exceeds the component's size limit")]
    TooManyCharacters,
    /// REG-31.
    #[error("no super admin would remain")]
    LastSuperAdmin,
    /// REG-34.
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
