//! Checks that need no running implementation: the walk of a model, and recorded traces.

#[cfg(test)]
mod format_tests;
#[cfg(all(test, feature = "models"))]
mod tamper_tests;
#[cfg(feature = "live")]
mod traces;
#[cfg(feature = "models")]
mod walk;

#[cfg(feature = "live")]
pub use traces::{Validation, Validator, Violation};
#[cfg(feature = "models")]
pub use walk::walk;
