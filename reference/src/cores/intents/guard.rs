//! The comparison in compare-and-swap.

use serde::{Deserialize, Serialize};

/// What a write expects its field to hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Guard {
    /// No value at all, not even an empty one (GRD-12).
    Absent,
    /// Exactly these bytes (GRD-1).
    Equals(#[serde(with = "hex::serde::no_prefix")] Vec<u8>),
}

impl Guard {
    /// Whether a field that holds `found` passes. Only values count, not how they came about
    /// (GRD-10).
    ///
    /// ```
    /// use lockstep_reference::intents::Guard;
    ///
    /// assert!(Guard::Absent.matches(None));
    /// assert!(!Guard::Equals(Vec::new()).matches(None));
    /// ```
    pub fn matches(&self, found: Option<&[u8]>) -> bool {
        match self {
            Self::Absent => found.is_none(),
            Self::Equals(expected) => found == Some(expected),
        }
    }
}
