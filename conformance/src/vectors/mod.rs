//! Vectors: their files, the runner that plays them, and how they are generated.

mod files;
#[cfg(all(feature = "live", feature = "models"))]
mod generate;
mod runner;
#[cfg(all(feature = "live", feature = "models"))]
mod schema;

pub(crate) use files::{Line, VERSION, choose};
pub use files::{Vector, Vectors, export};
#[cfg(all(feature = "live", feature = "models"))]
pub use generate::{GeneratedFile, generate};
pub use runner::run;
