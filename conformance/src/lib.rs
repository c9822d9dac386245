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

// The monitors have entry points that only the optional parts use.
#![cfg_attr(not(all(feature = "live", feature = "models")), allow(dead_code, unused_imports))]

mod adapter;
#[cfg(feature = "models")]
mod bridge;
mod callbacks;
#[cfg(feature = "live")]
mod client;
mod components;
mod connection;
mod error;
#[cfg(all(feature = "live", feature = "models"))]
mod generate;
mod intents;
mod json;
mod kind;
mod lines;
#[cfg(feature = "live")]
mod load;
#[cfg(feature = "live")]
mod node;
#[cfg(feature = "models")]
mod overview;
mod report;
mod requirements;
mod runner;
#[cfg(all(feature = "live", feature = "models"))]
mod schema;
mod subscribe;
#[cfg(all(test, feature = "models"))]
mod tamper_tests;
#[cfg(feature = "live")]
mod trace;
mod vector;

pub use adapter::{Adapter, serve_reference};
#[cfg(feature = "models")]
pub use bridge::{Divergence, Walk, vectors_of_trace, walk};
#[cfg(feature = "live")]
pub use client::ClientSuite;
pub use error::Error;
#[cfg(all(feature = "live", feature = "models"))]
pub use generate::{GeneratedFile, generate};
#[cfg(feature = "live")]
pub use load::{Figure, Load};
#[cfg(feature = "live")]
pub use node::NodeTester;
#[cfg(feature = "models")]
pub use overview::{Overview, overview};
pub use report::{CaseResult, Counts, Failure, KnownFailures, Report, Status};
pub use requirements::{Level, Requirement};
pub use runner::run;
#[cfg(feature = "live")]
pub use trace::{Validation, Validator, Violation};
pub use vector::{Vector, Vectors, export};
