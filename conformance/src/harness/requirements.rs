//! The index of the specification's requirements.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// Who asks for a requirement.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_level)]
pub enum Level {
    /// XMTP's own documents promise it.
    Core,
    /// A repair of ours, which XMTP does not require.
    Hardened,
}

impl Level {
    /// The highest level among these requirements, and core if there are none.
    pub(crate) fn of(requirements: &[impl AsRef<str>]) -> Self {
        let known = requirements.iter().filter_map(|id| Requirement::named(id.as_ref()));
        known.map(|requirement| requirement.level).max().unwrap_or(Self::Core)
    }
}

fn unknown_level(_: &str) -> String {
    "choose from: core, hardened".into()
}

/// One numbered requirement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Requirement {
    /// Its stable id, such as `INT-5`.
    pub id: String,
    /// Its name.
    pub title: String,
    /// Its level.
    pub level: Level,
    /// Where it comes from.
    pub source: String,
    /// The ids of the rules in XMTP's later drafts that cover the same ground, and may say otherwise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upstream: Vec<String>,
    /// The rule, in Markdown.
    pub text: String,
}

impl std::fmt::Display for Requirement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}: {}", self.id, self.title, self.text)
    }
}

const INDEX: &str = include_str!("../../schema/requirements.json");

impl Requirement {
    /// Every requirement, page by page.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Requirement>> =
            LazyLock::new(|| serde_json::from_str(INDEX).expect("the index is generated"));
        &ALL
    }

    /// The requirement with this id.
    pub fn named(id: &str) -> Option<&'static Self> {
        Self::all().iter().find(|requirement| requirement.id == id)
    }

    /// Gives a model's violation the text of the requirements that it names.
    #[cfg(feature = "models")]
    pub fn explain(violation: &mut lockstep_model::Violation) {
        let named = violation.requirements.iter().filter_map(|id| Self::named(id));
        violation.rules = named.map(ToString::to_string).collect();
    }
}
