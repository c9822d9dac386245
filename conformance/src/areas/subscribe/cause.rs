//! What entitles a node to end a stream, and with which status.

use super::format::Ending;

/// Something that has happened, and that a node may answer by ending the stream.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cause {
    /// The statuses that XIP-83 allows for it.
    core: Statuses,
    /// The status that a hardened node gives. With none, such a node goes on.
    pub(super) hardened: Option<Ending>,
    /// The requirement that says so.
    pub(super) rule: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Statuses {
    Only(Ending),
    AnyError,
    Any,
}

impl Cause {
    pub(super) fn new(core: Statuses, hardened: Option<Ending>, rule: &'static str) -> Self {
        Self { core, hardened, rule }
    }

    /// A cause for one status, at both levels.
    pub(super) fn only(status: Ending, rule: &'static str) -> Self {
        Self::new(Statuses::Only(status), Some(status), rule)
    }

    /// A cause for any error, for which a hardened node gives `status`.
    pub(super) fn error(status: Ending, rule: &'static str) -> Self {
        Self::new(Statuses::AnyError, Some(status), rule)
    }

    /// A cause for any error, which a hardened node bears.
    pub(super) fn excuse(rule: &'static str) -> Self {
        Self::new(Statuses::AnyError, None, rule)
    }

    pub(super) fn allows_at_core(&self, ending: Ending) -> bool {
        match self.core {
            Statuses::Only(status) => ending == status,
            Statuses::AnyError => ending != Ending::Ok,
            Statuses::Any => true,
        }
    }
}
