//! The areas of the specification. Each is one folder here, and one row of [`AREAS`].
//!
//! An area may use one above it in the table, and never the other way round: `connection` speaks
//! the frames of `subscribe`, and `callbacks` the guards of `intents`.

pub(crate) mod backend;
mod callbacks;
// Without `live`, only its schema and its list of features are used.
#[cfg_attr(not(feature = "live"), allow(dead_code))]
pub(crate) mod client_protocol;
mod components;
mod connection;
pub(crate) mod intents;
mod membership;
pub(crate) mod subscribe;

#[cfg(feature = "models")]
use lockstep_model::{UsageError, models};

#[cfg(feature = "live")]
use crate::harness::TraceFormat;
#[cfg(feature = "models")]
use crate::harness::bridge::Bridged;
use crate::harness::{Area, Kind, VectorFile, json, vector_file};

/// Schemas and the reference's greeting list kinds and features in this order.
const AREAS: &[Area] = &[
    Area {
        kinds: &[Kind::of::<intents::Intents>()],
        features: &["guard", "expect-absent", "migrated", "early-echo"],
        vector_files: &[
            vector_file!(1, "intents-rules.jsonl"),
            vector_file!(100, "generated/intents.jsonl"),
            vector_file!(101, "generated/guard.jsonl"),
        ],
        #[cfg(feature = "live")]
        trace_format: Some(intents::TRACE_FORMAT),
        #[cfg(feature = "models")]
        models: || vec![Box::new(models::intents::intents()), Box::new(models::intents::guard())],
    },
    Area {
        kinds: &[Kind::of::<subscribe::Subscribe>()],
        features: &["v3", "d14n", "limits", "writes"],
        vector_files: &[
            vector_file!(2, "subscribe-rules.jsonl"),
            vector_file!(102, "generated/seam.jsonl"),
        ],
        #[cfg(feature = "live")]
        trace_format: Some(subscribe::TRACE_FORMAT),
        #[cfg(feature = "models")]
        models: || vec![Box::new(models::subscribe::seam())],
    },
    Area {
        kinds: &[Kind::of::<connection::Connection>()],
        features: &["statuses"],
        vector_files: &[
            vector_file!(4, "connection-rules.jsonl"),
            vector_file!(103, "generated/connection.jsonl"),
        ],
        #[cfg(feature = "live")]
        trace_format: None,
        #[cfg(feature = "models")]
        models: || vec![Box::new(models::connection::connection())],
    },
    Area {
        kinds: &[
            Kind::of::<components::Decode>(),
            Kind::of::<components::Delta>(),
            Kind::of::<components::EntryEncode>(),
            Kind::of::<components::EntryValidate>(),
            Kind::of::<components::Policy>(),
            Kind::of::<components::Proposal>(),
            Kind::of::<components::MlsEncode>(),
            Kind::of::<components::Commit>(),
            Kind::of::<components::Batch>(),
            Kind::of::<components::Select>(),
        ],
        features: &[components::ADDS_AND_REMOVES],
        vector_files: &[
            vector_file!(5, "components-libxmtp.jsonl"),
            vector_file!(6, "components-rules.jsonl"),
            vector_file!(105, "generated/registry.jsonl"),
        ],
        #[cfg(feature = "live")]
        trace_format: None,
        #[cfg(feature = "models")]
        models: || vec![Box::new(models::components::registry())],
    },
    Area {
        kinds: &[Kind::of::<callbacks::Callbacks>(), Kind::of::<callbacks::host::Host>()],
        features: &[],
        vector_files: &[
            vector_file!(3, "callbacks-rules.jsonl"),
            vector_file!(104, "generated/callbacks.jsonl"),
        ],
        #[cfg(feature = "live")]
        trace_format: None,
        #[cfg(feature = "models")]
        models: || vec![Box::new(models::callbacks::callbacks())],
    },
    Area {
        kinds: &[Kind::of::<membership::Membership>()],
        features: &[membership::RESTORE],
        vector_files: &[
            vector_file!(7, "membership-rules.jsonl"),
            vector_file!(106, "generated/membership.jsonl"),
        ],
        #[cfg(feature = "live")]
        trace_format: None,
        #[cfg(feature = "models")]
        models: || vec![Box::new(models::membership::membership())],
    },
    Area {
        kinds: &[Kind::of::<backend::Backend>()],
        features: &[backend::STATIC],
        vector_files: &[
            vector_file!(8, "backend-rules.jsonl"),
            vector_file!(107, "generated/backend.jsonl"),
        ],
        #[cfg(feature = "live")]
        trace_format: None,
        #[cfg(feature = "models")]
        models: || vec![Box::new(models::backend::backend())],
    },
];

/// The cases drawn from XMTP's bug reports, which belong to no one area.
const REPORTS: &VectorFile = &vector_file!(0, "reports.jsonl");

pub(crate) fn kinds() -> impl Iterator<Item = &'static Kind> {
    AREAS.iter().flat_map(|area| area.kinds)
}

pub(crate) fn kind_named(name: &str) -> Result<&'static Kind, String> {
    if let Some(kind) = kinds().find(|kind| kind.name == name) {
        return Ok(kind);
    }
    let names: Vec<_> = kinds().map(|kind| kind.name).collect();
    Err(format!("unknown kind `{}`; choose from: {}", json::excerpt(name), names.join(", ")))
}

/// What cases can need besides their kinds, those of live clients included.
pub(crate) fn features() -> impl Iterator<Item = &'static str> {
    AREAS.iter().flat_map(|area| area.features).chain(client_protocol::FEATURES).copied()
}

/// The built-in vector files, in the order in which they are played.
pub(crate) fn vector_files() -> Vec<&'static VectorFile> {
    let mut files = vec![REPORTS];
    files.extend(AREAS.iter().flat_map(|area| area.vector_files));
    files.sort_by_key(|file| file.rank);
    files
}

/// The format of the recording that begins with this line.
#[cfg(feature = "live")]
pub(crate) fn trace_format(first_line: &serde_json::Value) -> Result<&'static TraceFormat, String> {
    let mut unmarked = None;
    for format in AREAS.iter().filter_map(|area| area.trace_format.as_ref()) {
        if format.marked_by.iter().any(|field| first_line.get(field).is_some()) {
            return Ok(format);
        }
        if format.marked_by.is_empty() {
            unmarked = Some(format);
        }
    }
    unmarked.ok_or_else(|| "the line begins no known kind of recording".into())
}

/// The models, in the order of their vector files.
#[cfg(feature = "models")]
pub(crate) fn bridged_models() -> Vec<Box<dyn Bridged>> {
    let files = vector_files();
    let mut models: Vec<_> = AREAS.iter().flat_map(|area| (area.models)()).collect();
    models.sort_by_key(|model| {
        let name = format!("generated/{}.jsonl", model.name());
        files.iter().position(|file| file.name == name)
    });
    models
}

#[cfg(feature = "models")]
pub(crate) fn model_named(name: &str) -> Result<Box<dyn Bridged>, UsageError> {
    let mut valid = Vec::new();
    for model in bridged_models() {
        if model.name() == name {
            return Ok(model);
        }
        valid.push(model.name());
    }
    Err(UsageError::Unknown { what: "model", name: name.escape_debug().collect(), valid })
}
