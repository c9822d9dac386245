//! A vector as it is written down.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One line of a vector file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Line {
    pub(crate) id: String,
    pub(crate) kind: String,
    #[serde(default)]
    pub(crate) note: String,
    #[serde(default)]
    pub(crate) requirements: Vec<String>,
    pub(crate) input: Value,
    pub(crate) expect: Value,
}

impl Line {
    /// The text of a file with these lines.
    #[cfg(feature = "models")]
    pub(crate) fn join(lines: &[Self]) -> String {
        lines.iter().map(|line| format!("{}\n", super::json::to_value(line))).collect()
    }
}
