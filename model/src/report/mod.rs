//! What `check` has found, for a reader: verdicts, traces, diagrams, files and the explorer.

mod comparison;
pub(crate) mod explore;
mod info;
mod itf;
mod members;
mod render;
mod replay;
mod trace;
mod verdict;

pub use comparison::{Comparison, Difference};
pub use info::{DesignInfo, ModelInfo, PropertyInfo, ScenarioInfo};
pub use members::MemberDesign;
pub use render::{Diagram, Format, page, section};
pub use replay::Replay;
pub use trace::Trace;
pub use verdict::{PropertyResult, Report, Violation, Witness};
