//! Results, as any language may write them.

use lockstep_reference::components::Error;
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A value, or an error code. With neither, the value is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Outcome<T> {
    /// It means nothing beside an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ok: Option<T>,
    /// An empty code is no error.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) error: String,
    /// Where a commit is refused.
    #[serde(default, deserialize_with = "stage", skip_serializing_if = "Option::is_none")]
    pub(crate) stage: Option<Stage>,
    /// It is not compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<Value>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Floor,
    Reference,
    Apply,
    Order,
    Validate,
}

fn stage<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Stage>, D::Error> {
    let name = Option::<String>::deserialize(deserializer)?.filter(|name| !name.is_empty());
    name.map(|name| Stage::deserialize(name.into_deserializer())).transpose()
}

impl<T> Outcome<T> {
    pub(crate) fn ok(value: T) -> Self {
        Self { ok: Some(value), error: String::new(), stage: None, detail: None }
    }

    pub(crate) fn refused(error: Error, stage: Option<Stage>) -> Self {
        Self { ok: None, error: error.code().into(), stage, detail: None }
    }

    pub(crate) fn is_refused(&self) -> bool {
        !self.error.is_empty()
    }

    pub(crate) fn is(&self, error: Error) -> bool {
        self.error == error.code()
    }
}

impl<T: Default> Outcome<T> {
    /// Leaves either a value or an error code, and nothing else.
    pub(crate) fn normalize(&mut self) {
        self.normalize_with_stage();
        self.stage = None;
    }

    /// Leaves either a value, or an error code and its stage.
    pub(crate) fn normalize_with_stage(&mut self) {
        self.detail = None;
        if self.is_refused() {
            self.ok = None;
        } else {
            self.ok.get_or_insert_default();
            self.stage = None;
        }
    }
}

impl<T> From<Result<T, Error>> for Outcome<T> {
    fn from(result: Result<T, Error>) -> Self {
        match result {
            Ok(value) => Self::ok(value),
            Err(error) => Self::refused(error, None),
        }
    }
}
