//! Asking questions of a model: searching it, walking it at random, replaying a schedule, comparing
//! two designs, and auditing one. The answers are schedules of actions, which `report` puts into words.

pub(crate) mod audit;
pub(crate) mod budget;
pub(crate) mod compare;
pub(crate) mod coverage;
mod fingerprint;
pub(crate) mod first;
mod graph;
pub(crate) mod liveness;
mod members;
pub(crate) mod needs;
mod plan;
mod query;
pub(crate) mod question;
pub(crate) mod reduction;
pub(crate) mod replay;
pub(crate) mod safety;
mod saved;
pub(crate) mod schedule;
pub(crate) mod search;
pub(crate) mod simulate;
mod survey;
pub(crate) mod sweep;
pub(crate) mod wider;

pub(crate) use budget::{Budget, CutOff};
pub use graph::Graph;
pub(crate) use members::{MIXED, Member, OwnDesign};
pub use needs::Need;
pub(crate) use plan::{Method, OffSwitch, Plan, off_in};
pub(crate) use query::find;
pub use query::{Progress, Query, UsageError};
pub(crate) use saved::{ACTION, Origin, SavedMember, VERSION};
pub use saved::{SavedTrace, TraceError};
pub use search::Verdict;
pub use simulate::Walker;
