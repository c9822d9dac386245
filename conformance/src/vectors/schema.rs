//! JSON Schemas for vectors and for the adapter protocol, derived from the types that parse them.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::files::VERSION;
use crate::areas::{self, client_protocol};

/// Each schema's file name and text.
pub(crate) fn files() -> [(String, String); 3] {
    [
        ("vector.schema.json", vector()),
        ("adapter.schema.json", adapter()),
        ("client.schema.json", client()),
    ]
    .map(|(name, schema)| (name.into(), format!("{schema:#}\n")))
}

fn generator() -> SchemaGenerator {
    SchemaSettings::default().with_transform(RecursiveTransform(standard_keywords)).into_generator()
}

/// Strict validators refuse the formats of Rust's integers.
fn standard_keywords(schema: &mut Schema) {
    let range = match schema.remove("format").as_ref().and_then(Value::as_str) {
        Some("uint32") => Some((0, i64::from(u32::MAX))),
        Some("int32") => Some((i64::from(i32::MIN), i64::from(i32::MAX))),
        _ => None,
    };
    if let Some((minimum, maximum)) = range {
        schema.insert("minimum".into(), json!(minimum));
        schema.insert("maximum".into(), json!(maximum));
    }
}

fn vector() -> Value {
    let mut generator = generator();
    let by_kind: Vec<_> = areas::kinds()
        .map(|kind| {
            let [input, expect, ..] = kind.schemas;
            let input = input(&mut generator);
            let expect = expect(&mut generator);
            json!({
                "if": { "properties": { "kind": { "const": kind.name } } },
                "then": { "properties": { "input": input, "expect": expect } },
            })
        })
        .collect();
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of a Lockstep vector file",
        "type": "object",
        "required": ["id", "kind", "input", "expect"],
        "properties": {
            "version": { "const": VERSION },
            "id": { "type": "string", "minLength": 1 },
            "kind": { "enum": areas::kinds().map(|kind| kind.name).collect::<Vec<_>>() },
            "note": { "type": "string" },
            "requirements": { "type": "array", "items": { "type": "string" } },
            "input": true,
            "expect": true,
        },
        "additionalProperties": false,
        "allOf": by_kind,
        "$defs": generator.take_definitions(true),
    })
}

fn adapter() -> Value {
    let mut generator = generator();
    let mut definitions = Map::new();
    for kind in areas::kinds() {
        for (part, schema) in ["start", "op", "answer"].iter().zip(&kind.schemas[2..]) {
            definitions.insert(format!("{}.{part}", kind.name), schema(&mut generator).into());
        }
    }
    definitions.extend(generator.take_definitions(true));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The Lockstep adapter protocol",
        "description": "For each kind, $defs holds KIND.start (the input of a start line), KIND.op \
                        (each later line) and KIND.answer (what the adapter says to either).",
        "$defs": definitions,
    })
}

fn client() -> Value {
    let mut generator = generator();
    generator.subschema_for::<client_protocol::Op>();
    generator.subschema_for::<client_protocol::Opened>();
    generator.subschema_for::<client_protocol::Created>();
    generator.subschema_for::<client_protocol::CallResult>();
    generator.subschema_for::<client_protocol::View>();
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The Lockstep adapter protocol for live clients",
        "description": "$defs holds Op (each line after hello), and the answers to open (Opened), \
                        create (Created), poll (Told) and read (View).",
        "$defs": generator.take_definitions(true),
    })
}
