//! What every area is built from. Nothing here knows any one area.

mod area;
#[cfg(feature = "models")]
pub(crate) mod bridge;
mod diagram;
mod error;
mod interrupt;
pub(crate) mod json;
mod kind;
pub(crate) mod lines;
mod link;
pub(crate) mod random;
mod report;
mod requirements;
mod result;
mod session;
mod shrink;
#[cfg(feature = "live")]
mod trace;
mod vector_line;

pub(crate) use area::{Area, VectorFile, vector_file};
pub use diagram::{Diagram, Stroke};
pub use error::Error;
pub use interrupt::Interrupt;
#[cfg(feature = "models")]
pub(crate) use kind::handler;
pub(crate) use kind::{Case, Draw, Kind, Subject, Suite};
pub use link::Adapter;
pub(crate) use link::{Greeting, Handler, Handlers, Link, PROTOCOL_VERSION, ask};
pub(crate) use random::Family;
pub use report::{Counts, Report, SuiteId, Verdict};
pub use requirements::{Level, Requirement};
pub use result::{CaseResult, Failure, Status};
pub(crate) use result::{Judged, Mishap, Stop, one_of, require, same};
pub(crate) use session::Session;
pub(crate) use shrink::Shrinker;
#[cfg(feature = "live")]
pub(crate) use trace::{BadLine, Judge, TraceFormat};
pub(crate) use vector_line::Line;
