//! Vectors: their files, the runner that plays them, and how they are generated.

mod files;
#[cfg(feature = "models")]
mod generate;
mod runner;
#[cfg(feature = "models")]
mod schema;

#[cfg(feature = "live")]
pub(crate) use files::choose;
pub use files::{Vector, Vectors, export};
#[cfg(feature = "models")]
pub use generate::{GeneratedFile, generate, vectors_of_trace};
pub use runner::run;
