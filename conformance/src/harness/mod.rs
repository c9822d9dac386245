//! What every area is built from. Nothing here knows any one area.

#[cfg(feature = "models")]
pub(crate) mod bridge;
mod error;
pub(crate) mod json;
mod kind;
pub(crate) mod lines;
mod requirements;
mod result;

pub use error::Error;
pub(crate) use kind::{Case, KINDS, Kind, Subject, Suite, handler};
pub use requirements::{Level, Requirement};
pub use result::{CaseResult, Counts, Failure, Report, Status};
pub(crate) use result::{Judged, Stop, one_of, require, same};
