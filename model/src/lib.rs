//! Exhaustive models of the parts of XMTP where races lose data, and the tools to study them.
//!
//! Each model gives bounds, a state, actions, transitions and properties. A *design*
//! turns some of its safeguards off. [`Model::check`] searches every schedule within the bounds.
//! With [`define`], a model of your own gets the same tools.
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
mod compare;
pub mod define;
mod explore;
mod info;
mod itf;
// The conformance crate drives these step by step. They change whenever a model does, so they are
// not part of the stable interface.
#[doc(hidden)]
pub mod models;
mod plan;
mod query;
mod render;
mod replay;
mod report;
mod schedule;
mod simulate;
mod trace;

/// What the other crates of Lockstep need, and users do not.
#[doc(hidden)]
pub mod internals {
    pub use crate::check::Graph;
    pub use crate::define::{Design, Scenario, sentence, setting_text};
    pub use crate::render::{page, section};
}

pub use catalog::Model;
pub use compare::{Comparison, Difference, Repair, SwitchValues};
pub use define::Setting;
pub use info::{DesignInfo, ModelInfo, PropertyInfo, ScenarioInfo};
pub use itf::{SavedTrace, TraceError};
pub use query::{Progress, Query, UsageError};
pub use render::Format;
pub use replay::Replay;
pub use report::{PropertyResult, Report, Verdict, Violation, Witness};
pub use trace::Trace;

/// Every built-in model.
pub fn models() -> Vec<Model> {
    vec![
        Model::new(models::intents::intents()),
        Model::new(models::intents::guard()),
        Model::new(models::subscribe::seam()),
        Model::new(models::connection::connection()),
        Model::new(models::callbacks::callbacks()),
        Model::new(models::components::registry()),
    ]
}
