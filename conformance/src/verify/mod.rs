//! Checks that need no running implementation: the walk of a model, and recorded traces.

#[cfg(all(test, feature = "models"))]
mod tamper_tests;
#[cfg(feature = "live")]
mod traces;

#[cfg(feature = "live")]
pub(crate) use traces::Judge;
#[cfg(feature = "live")]
pub use traces::{Validation, Validator, Violation};
