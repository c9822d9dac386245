//! Topics.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

/// A kind byte, then an identifier. It is cheap to clone, and displays as hex.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Topic(Arc<[u8]>);

impl Topic {
    /// Accepts any bytes. The session decides whether they name a topic that it serves (SUB-25).
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        // A copy, so that a registered topic does not keep its whole request in memory.
        Self::copy_of(&bytes.into())
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        Self(Arc::from(bytes))
    }

    /// The kind byte and the identifier.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(&self.0))
    }
}

impl fmt::Debug for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Topic({self})")
    }
}
