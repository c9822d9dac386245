//! What every area is built from. Nothing here knows any one area.

mod area;
#[cfg(feature = "models")]
pub(crate) mod bridge;
mod error;
pub(crate) mod json;
mod kind;
pub(crate) mod lines;
mod link;
mod requirements;
mod result;
#[cfg(feature = "live")]
mod trace;
mod vector_line;

pub(crate) use area::{Area, VectorFile, vector_file};
pub use error::Error;
#[cfg(feature = "models")]
pub(crate) use kind::handler;
pub(crate) use kind::{Case, Kind, Subject, Suite};
pub use link::Adapter;
pub(crate) use link::{Greeting, Handler, Handlers, Link, PROTOCOL_VERSION, ask};
pub use requirements::{Level, Requirement};
pub use result::{CaseResult, Counts, Failure, Report, Status};
pub(crate) use result::{Judged, Stop, one_of, require, same};
#[cfg(feature = "live")]
pub(crate) use trace::{Judge, TraceFormat};
pub(crate) use vector_line::Line;
