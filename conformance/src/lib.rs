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

// A folder imports only those before it in this order: harness, areas, vectors, adapter, verify,
// live, report.

mod adapter;
mod areas;
mod harness;
#[cfg(feature = "live")]
mod live;
mod report;
mod vectors;
mod verify;

pub use adapter::serve_reference;
#[cfg(feature = "live")]
pub use adapter::serve_xmtp_reference;
#[cfg(feature = "models")]
pub use harness::bridge::{Divergence, Walk};
pub use harness::{
    Adapter, CaseResult, Counts, Error, Failure, Interrupt, Level, Report, Requirement, Status,
    SuiteId, Verdict,
};
pub use harness::{Diagram, Stroke};
#[cfg(all(feature = "live", feature = "models"))]
pub use live::client::{ClientReplay, PlayedStep, ReplayError, Sighting, replay_on_client};
#[cfg(feature = "live")]
pub use live::{backend::BackendTester, load::BackendLoad};
#[cfg(feature = "live")]
pub use live::{client::ClientSuite, load::Figure, load::Load, node::NodeTester};
pub use report::{Coverage, Fate, KnownFailures};
#[cfg(feature = "models")]
pub use vectors::{GeneratedFile, generate, vectors_of_trace};
pub use vectors::{Vector, Vectors, export, run};
#[cfg(feature = "models")]
pub use verify::walk;
#[cfg(feature = "live")]
pub use verify::{Validation, Validator, Violation};
