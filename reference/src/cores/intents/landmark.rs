//! How a member recognises the log that it has read (INT-31).

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The last envelope that a member has read, by which it knows that log again.
///
/// A node that has lost its log, or was restored from a backup, answers a query like any other. So
/// a member asks for the log from its landmark on, and goes on only if the landmark is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landmark {
    position: u64,
    /// `None` if only the position is known.
    digest: Option<Fingerprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Fingerprint(#[serde(with = "hex::serde::no_prefix")] [u8; 32]);

impl Landmark {
    /// The place before the first envelope, which every log has.
    pub const START: Self = Self::at(0);

    /// The landmark of an envelope. The node's timestamp is part of it, because a resend can put the
    /// same bytes at the same position of a log that differs before it.
    pub fn of(position: u64, stored_ns: u64, envelope: &[u8]) -> Self {
        let digest = Sha256::new().chain_update(stored_ns.to_be_bytes()).chain_update(envelope);
        Self { position, digest: Some(Fingerprint(digest.finalize().into())) }
    }

    /// A landmark that any envelope at `position` matches.
    pub const fn at(position: u64) -> Self {
        Self { position, digest: None }
    }

    /// Its position in the log.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The cursor of a query whose answer begins with this landmark's envelope.
    pub fn query_cursor(&self) -> u64 {
        self.position.saturating_sub(1)
    }

    /// Whether a log is the one that this landmark is from. `first` is what the log holds at the
    /// landmark's position or next after it, if anything.
    pub fn is_confirmed_by(&self, first: Option<&Self>) -> bool {
        match first {
            _ if *self == Self::START => true,
            Some(first) if self.digest.is_none() => first.position == self.position,
            Some(first) => first == self,
            None => false,
        }
    }
}
