//! The terms of spec/components.md as types.

use std::fmt;

use super::Event;
use crate::define::List;

/// A member's rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display)]
pub enum Role {
    /// It may change the registry and the floor.
    #[strum(to_string = "a super admin")]
    SuperAdmin,
    /// It may do what a policy allows.
    #[strum(to_string = "a member")]
    #[default]
    Member,
}

/// Who may write X.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum Policy {
    /// Any member.
    #[strum(to_string = "anyone")]
    Anyone,
    /// A super admin.
    #[strum(to_string = "super admins")]
    SuperAdmins,
}

impl Policy {
    pub(super) fn allows(self, role: Role) -> bool {
        self == Self::Anyone || role == Role::SuperAdmin
    }
}

/// What a proposal does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display)]
pub enum Change {
    /// Inserts an entry for X.
    #[strum(to_string = "registers X for {0}")]
    Register(Policy),
    /// Deletes that entry.
    #[strum(to_string = "unregisters X")]
    Unregister,
    /// Removes the registry itself.
    #[strum(to_string = "removes the registry")]
    RemoveRegistry,
    /// Sets the floor to the version of the hardened rules.
    #[strum(to_string = "raises the floor")]
    RaiseFloor,
    /// Gives X a value.
    #[strum(to_string = "writes X")]
    #[default]
    Write,
}

/// A change, and the role of its proposer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Proposal {
    /// What it does.
    pub change: Change,
    /// Whose it is.
    pub role: Role,
}

impl Proposal {
    /// Every change, by every role.
    pub fn all() -> impl Iterator<Item = Self> {
        use Change::*;
        let changes = [
            Register(Policy::Anyone),
            Register(Policy::SuperAdmins),
            Write,
            Unregister,
            RemoveRegistry,
            RaiseFloor,
        ];
        [Role::SuperAdmin, Role::Member]
            .into_iter()
            .flat_map(move |role| changes.map(|change| Self { change, role }))
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.role, self.change)
    }
}

/// The proposals of one commit, in body order.
pub type Batch = List<Proposal, 4>;

/// How a batch travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// As standalone proposals, and a commit that references them.
    Separately,
    /// Inside the commit only.
    ByValue,
    /// Inside a commit that a careful sender would not have built (REG-36).
    Unchecked,
    /// As standalone proposals, and such a commit that references them.
    UncheckedSeparately,
}

impl Route {
    /// Whether the proposals travel ahead of the commit.
    pub(super) fn is_by_reference(self) -> bool {
        matches!(self, Self::Separately | Self::UncheckedSeparately)
    }
}

/// The group's state, as far as the model goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dictionary {
    /// Whether it has a registry.
    pub migrated: bool,
    /// The registry's entry for X.
    pub entry: Option<Policy>,
    /// Whether X has a value.
    pub written: bool,
    /// Whether the floor is at the version of the hardened rules.
    pub raised: bool,
}

/// The software of a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Client {
    /// It is older than the hardened rules, and never looks ahead.
    Old,
    /// It has them.
    #[default]
    New,
}

/// The entry for X that each stage of a commit goes by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Entries {
    pub(super) on_applying: Option<Policy>,
    pub(super) on_validating: Option<Policy>,
}

/// What a member makes of a proposal or a commit: it takes it, or says why not.
pub type Verdict = Result<(), Refusal>;

/// Why a proposal or a commit is not taken. The names are the specification's error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum Refusal {
    /// The client pauses, at the stored floor (REG-19).
    #[strum(to_string = "ProtocolVersionTooLow")]
    StoredFloorTooHigh,
    /// The client pauses, at the floor that a valid commit sets (REG-25).
    #[strum(to_string = "ProtocolVersionTooLow")]
    NewFloorTooHigh,
    /// The commit references a proposal that this member does not hold (REG-20).
    MissingProposal,
    /// It registers X, which has an entry already (REG-3).
    KeyExists,
    /// It unregisters X, which has no entry (REG-3).
    KeyNotFound,
    /// It writes X, and no entry gives X a type (REG-6).
    UnknownComponent,
    /// It writes X ahead of the proposal that registers X (REG-34).
    WriteBeforeRegister,
    /// A proposal is not its proposer's to make (REG-14).
    InsufficientPermissions,
}

impl Refusal {
    /// Whether the client stops here, and so neither accepts nor rejects the commit.
    pub(super) fn pauses(self) -> bool {
        matches!(self, Self::StoredFloorTooHigh | Self::NewFloorTooHigh)
    }

    pub(super) fn event(self) -> Event {
        match self {
            Self::StoredFloorTooHigh => Event::PausesAtStoredFloor {},
            Self::NewFloorTooHigh => Event::PausesAtNewFloor {},
            Self::MissingProposal => Event::LacksProposal {},
            Self::KeyExists => Event::RegisteredAlready {},
            Self::KeyNotFound => Event::NothingToUnregister {},
            Self::UnknownComponent => Event::UnknownComponent {},
            Self::WriteBeforeRegister => Event::WriteBeforeRegister {},
            Self::InsufficientPermissions => Event::NotPermitted {},
        }
    }
}
