//! What becomes of results: JUnit XML, lists of known failures, and the HTML overview.

mod coverage;
#[cfg(feature = "models")]
mod diagram;
mod junit;
mod known;
#[cfg(feature = "models")]
mod overview;

pub use coverage::{Coverage, Fate};
pub use known::KnownFailures;
#[cfg(feature = "models")]
pub use overview::{Overview, overview};
