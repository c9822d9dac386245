//! The conformance suite: vectors, the runner that plays them to an implementation, and the
//! monitors that judge what it does.
//!
//! ```
//! use lockstep_conformance::{Adapter, Status, Vectors};
//!
//! let vectors = Vectors::built_in().only("report-*")?;
//! let report = lockstep_conformance::run(&vectors, &mut Adapter::reference(), |_| {})?;
//! assert!(report.cases.iter().all(|case| case.status == Status::Passed));
//! # Ok::<(), lockstep_conformance::Error>(())
//! ```

mod adapter;
mod bridge;
mod callbacks;
mod client;
mod components;
mod connection;
mod error;
mod generate;
mod intents;
mod json;
mod kind;
mod lines;
mod load;
mod node;
mod overview;
mod report;
mod requirements;
mod runner;
mod schema;
mod subscribe;
#[cfg(test)]
mod tamper_tests;
mod trace;
mod vector;

pub use adapter::{Adapter, serve_reference};
pub use bridge::{Divergence, Walk, vectors_of_trace, walk};
pub use client::ClientSuite;
pub use error::Error;
pub use generate::{GeneratedFile, generate};
pub use load::{Figure, Load};
pub use node::NodeTester;
pub use overview::overview;
pub use report::{CaseResult, Counts, Failure, KnownFailures, Report, Status};
pub use requirements::{Level, Requirement};
pub use runner::run;
pub use trace::{Validation, Validator, Violation};
pub use vector::{Vector, Vectors, export};
