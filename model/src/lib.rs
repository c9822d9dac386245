//! Exhaustive models of the parts of XMTP where races lose data, and the tools to study them.
//!
//! Each model gives bounds, a state, actions, transitions and properties. A *design*
//! turns some of its safeguards off. [`Model::check`] searches every schedule within the bounds.
//! With [`define`], a model of your own gets the same tools, and with the feature `cli` the same
//! command line.
//!
//! ```
//! use lockstep_model::{Format, Model, Query, Verdict};
//!
//! let query = Query::new("forget-on-send-error").first_violation();
//! let report = Model::named("intents")?.check(&query)?;
//! assert_eq!(report.verdict, Verdict::Violated);
//! assert_eq!(report.violations[0].property, "agreement");
//! assert!(report.violations[0].render(Format::Mermaid).contains("Node--xAlice"));
//! # Ok::<(), lockstep_model::UsageError>(())
//! ```

mod catalog;
mod check;
#[cfg(feature = "cli")]
pub mod cli;
pub mod define;
// The conformance crate drives these step by step. They change whenever a model does, so they are
// not part of the stable interface.
#[doc(hidden)]
pub mod models;
mod report;
#[cfg(test)]
mod tests;

/// What the other crates of Lockstep need, and users do not.
#[doc(hidden)]
pub mod internals {
    pub use crate::check::{Graph, Walker};
    pub use crate::define::{Design, Scenario, sentence, setting_text};
    pub use crate::report::Diagram;
    pub use crate::report::text::{bounds_text, count};
}

pub use catalog::Model;
pub use check::audit::Worth;
pub use check::compare::{Repair, SwitchValues};
pub use check::question::QuestionError;
pub use check::{Need, Progress, Query, SavedTrace, TraceError, UsageError, Verdict};
pub use define::Setting;
pub use report::{Assessment, Audit, AuditedSwitch, Finding, dossier};
pub use report::{Comparison, Difference, Format, Replay, Trace};
pub use report::{DesignInfo, MemberDesign, ModelInfo, PropertyInfo, ScenarioInfo, VariableInfo};
pub use report::{PropertyResult, Report, Violation, Witness};

/// Every built-in model.
pub fn models() -> Vec<Model> {
    vec![
        Model::new(models::intents::intents()),
        Model::new(models::intents::guard()),
        Model::new(models::subscribe::seam()),
        Model::new(models::connection::connection()),
        Model::new(models::callbacks::callbacks()),
        Model::new(models::components::registry()),
        Model::new(models::membership::membership()),
        Model::new(models::backend::backend()),
    ]
}
