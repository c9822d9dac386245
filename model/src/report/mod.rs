//! What `check` has found, for a reader: verdicts, traces, diagrams, files and the explorer.

mod assessment;
mod audit;
mod comparison;
pub(crate) mod explore;
mod info;
mod itf;
mod members;
mod origin;
mod render;
mod replay;
pub(crate) mod text;
mod trace;
mod variables;
mod verdict;

pub use assessment::{Assessment, Finding};
pub use audit::{Audit, AuditedSwitch};
pub use comparison::{Comparison, Difference};
pub use info::{DesignInfo, ModelInfo, PropertyInfo, ScenarioInfo};
pub use members::MemberDesign;
pub use render::{Diagram, Format, dossier};
pub use replay::Replay;
pub use trace::Trace;
pub use variables::VariableInfo;
pub(crate) use verdict::known_for;
pub use verdict::{PropertyResult, Report, Violation, Witness};
