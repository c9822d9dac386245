//! The JSON conventions that every format here shares.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Reads `value` as a `T`. An error names the field, under `root`.
pub(crate) fn parse<T: DeserializeOwned>(root: &str, value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        match error.path().to_string().as_str() {
            "." => format!("{root}: {}", error.inner()),
            path => format!("{root}.{path}: {}", error.inner()),
        }
    })
}

/// Reads `value` as [`parse`] does, and refuses any field that a `T` does not have. A type that an
/// adapter's answers share ignores such fields there, but in a file they are mistakes.
pub(crate) fn parse_strictly<T: DeserializeOwned>(root: &str, value: &Value) -> Result<T, String> {
    let mut unknown = None;
    let parsed = serde_ignored::deserialize(value, |path| {
        unknown.get_or_insert_with(|| path.to_string().replace("?.", ""));
    });
    match (unknown, parsed) {
        (Some(path), _) => Err(match path.rsplit_once('.') {
            Some((place, field)) => format!("{root}.{place}: unknown field `{}`", excerpt(field)),
            None => format!("{root}: unknown field `{}`", excerpt(&path)),
        }),
        (None, Ok(parsed)) => Ok(parsed),
        (None, Err(_)) => parse(root, value),
    }
}

/// Reads an enum whose variant is an object's one field. Serde alone would refuse a second field
/// without naming it.
pub(crate) fn variant<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    if let Some(fields) = value.as_object().filter(|fields| fields.len() > 1) {
        let names = Vec::from_iter(fields.keys().map(String::as_str)).join("`, `");
        return Err(D::Error::custom(format!("give one field, and not `{}`", excerpt(&names))));
    }
    T::deserialize(value).map_err(D::Error::custom)
}

/// Takes out the fields that are null, as Go writes an empty list and a variant that is not chosen.
/// The values of the fields in `kept` stay as they are.
pub(crate) fn drop_nulls(value: &mut Value, kept: &[&str]) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for (_, field) in fields.iter_mut().filter(|(name, _)| !kept.contains(&name.as_str())) {
                drop_nulls(field, kept);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item, kept);
            }
        }
        _ => {}
    }
}

/// Refuses a line of a file, there called a `noun`, unless it is an object of this version.
pub(crate) fn check_line(line: &Value, noun: &str, version: u64) -> Result<(), String> {
    if !line.is_object() {
        return Err(format!("a {noun} is a JSON object on one line"));
    }
    match line.get("version").filter(|&given| given != version) {
        Some(given) => {
            let given = excerpt(&given.to_string());
            Err(format!("the {noun} has version {given}, and this build reads {version}"))
        }
        None => Ok(()),
    }
}

/// One of our own types as JSON.
pub(crate) fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("these types have string keys, and no fallible field")
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The text with its control characters escaped, so that a terminal shows them and does not obey.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for letter in text.chars() {
        if letter.is_control() {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// The start of a text that may be long, or not text at all, made fit for a message.
pub(crate) fn excerpt(text: &str) -> String {
    let mut letters = text.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let start: String = letters.by_ref().take(120).collect();
    if letters.next().is_some() { start + "…" } else { start }
}

/// A 64-bit number. It is written as a decimal string, which JavaScript does not round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub(crate) struct Id(pub(crate) u64);

const LARGEST_EXACT_DOUBLE: u64 = (1 << 53) - 1;

impl TryFrom<Value> for Id {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let number = match &value {
            Value::String(digits) => digits.parse().ok(),
            other => other.as_u64().filter(|&number| number <= LARGEST_EXACT_DOUBLE),
        };
        let problem =
            || format!("{} is not a 64-bit number in a string", excerpt(&value.to_string()));
        number.map(Self).ok_or_else(problem)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl JsonSchema for Id {
    fn schema_name() -> Cow<'static, str> {
        "Id".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A 64-bit number as a decimal string. A small one may be a JSON number.",
            "anyOf": [
                { "type": "string", "pattern": "^[0-9]{1,20}$" },
                { "type": "integer", "minimum": 0, "maximum": LARGEST_EXACT_DOUBLE },
            ],
        })
    }
}

/// Bytes, written in hex of either case.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Hex(pub(crate) Arc<[u8]>);

impl TryFrom<String> for Hex {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // The decoder would take a prefix, which the schema and other implementations do not.
        if text.contains(['x', 'X']) {
            return Err(format!("`{}` is not hex: it has an `x`", excerpt(&text)));
        }
        let bytes =
            hex::decode(&text).map_err(|e| format!("`{}` is not hex: {e}", excerpt(&text)))?;
        Ok(Self(bytes.into()))
    }
}

impl From<&[u8]> for Hex {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<Vec<u8>> for Hex {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl Deref for Hex {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Hex> for String {
    fn from(bytes: Hex) -> Self {
        bytes.to_string()
    }
}

impl fmt::Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0))
    }
}

impl JsonSchema for Hex {
    fn schema_name() -> Cow<'static, str> {
        "Hex".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": "^([0-9a-fA-F]{2})*$" })
    }
}
