//! What the rest of the crate needs to know of an area.

use super::Kind;

/// One area of the specification: a row of the table in `areas/mod.rs`.
pub(crate) struct Area {
    /// Its kinds of case.
    pub(crate) kinds: &'static [Kind],
    /// What its cases can need of an adapter, besides their kinds.
    pub(crate) features: &'static [&'static str],
    /// Its written vectors, and the file `generated/MODEL.jsonl` of each of its models.
    pub(crate) vector_files: &'static [VectorFile],
    /// The recordings that it can judge.
    #[cfg(feature = "live")]
    pub(crate) trace_format: Option<super::TraceFormat>,
    /// Its models. Only a model that has a bridge can be listed.
    #[cfg(feature = "models")]
    pub(crate) models: fn() -> Vec<Box<dyn super::bridge::Bridged>>,
}

/// A file of `conformance/vectors` that is built in.
pub(crate) struct VectorFile {
    /// Files are played in ascending order of this, whatever their area.
    pub(crate) rank: u32,
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
}

/// Builds in the [`VectorFile`] of this rank and name.
macro_rules! vector_file {
    ($rank:literal, $name:literal) => {
        $crate::harness::VectorFile {
            rank: $rank,
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/vectors/", $name)),
        }
    };
}
pub(crate) use vector_file;
