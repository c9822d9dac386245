//! The codes of [`Outcome::Refused`](super::Outcome::Refused), besides those of
//! [`components::Error`](crate::components::Error). Their spellings never change.

/// The message, the value or the commit is larger than its limit.
pub const TOO_LONG: &str = "too_long";
/// The node refused every attempt.
pub const REFUSED: &str = "refused";
/// This member was removed from the group before the request took effect.
pub const REMOVED: &str = "removed";
/// This member found that it had forked from the group before it sent the request.
pub const FORKED: &str = "forked";
/// The request makes the same update twice.
pub const DUPLICATE_PROPOSAL: &str = "DuplicateProposal";
/// A key package of an Add is not valid.
pub const INVALID_KEY_PACKAGE: &str = "InvalidKeyPackage";
/// MLS cannot build the commit.
pub const INVALID_COMMIT: &str = "InvalidCommit";
/// This member has no key left that its peers could reach. Another member's commit gives it new ones.
pub const KEYS_SPENT: &str = "KeysSpent";
/// An XMTP member was asked to send, as a text, bytes that are not UTF-8.
pub const NOT_TEXT: &str = "not_text";
