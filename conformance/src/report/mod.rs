//! What becomes of results: JUnit XML, lists of known failures, and diagrams.

mod coverage;
#[cfg(feature = "models")]
mod diagram;
mod junit;
mod known;

pub use coverage::{Coverage, Fate};
pub use known::KnownFailures;
