//! Vectors: their files, the runner that plays them, and how they are generated.

mod files;
#[cfg(feature = "models")]
mod generate;
mod runner;
#[cfg(feature = "models")]
mod schema;
mod set;
mod vector;

pub use files::export;
#[cfg(feature = "live")]
pub(crate) use files::{files, parse_line};
#[cfg(feature = "models")]
pub use generate::{GeneratedFile, generate, vectors_of_trace};
pub use runner::run;
#[cfg(feature = "live")]
pub(crate) use runner::unknown_names;
pub use set::Vectors;
#[cfg(feature = "live")]
pub(crate) use set::choose;
pub use vector::Vector;
