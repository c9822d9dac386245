//! Exhaustive models of the parts of XMTP where races lose data.
//!
//! Each model gives bounds, a state, actions, transitions and properties. A *design*
//! turns some of its safeguards off. [`Model::check`] searches every schedule within the bounds.
//!
//! ```
//! use lockstep_model::{Model, Query, Verdict};
//!
//! let query = Query::new("forget-on-send-error").first_violation();
//! let report = Model::named("intents")?.check(&query)?;
//! assert_eq!(report.verdict, Verdict::Violated);
//! assert_eq!(report.violations[0].property, "agreement");
//! # Ok::<(), lockstep_model::UsageError>(())
//! ```

mod catalog;
mod check;
mod protocol;
mod report;
mod settings;
mod small;
mod story;

// The conformance crate drives these step by step. They change whenever a model does, so they are
// not part of the stable interface.
#[doc(hidden)]
pub mod callbacks;
#[doc(hidden)]
pub mod connection;
#[doc(hidden)]
pub mod intents;
#[doc(hidden)]
pub mod registry;
#[doc(hidden)]
pub mod seam;
#[doc(hidden)]
pub mod internals {
    pub use crate::catalog::{Definition, Design, Scenario};
    pub use crate::check::Graph;
    pub use crate::protocol::{Predicate, Property, Protocol, Rule};
    pub use crate::settings::Settings;
    pub use crate::small::{List, Set};
    pub use crate::story::{Event, Story, sentence};
}

pub use catalog::{Model, Query, UsageError};
pub use report::{
    DesignInfo, ModelInfo, PropertyInfo, PropertyResult, Report, ScenarioInfo, Trace, Verdict,
    Violation, Witness,
};
pub use settings::Setting;

/// Every built-in model.
pub fn models() -> Vec<Model> {
    vec![
        Model::new(intents::intents()),
        Model::new(intents::guard()),
        Model::new(seam::seam()),
        Model::new(connection::connection()),
        Model::new(callbacks::callbacks()),
        Model::new(registry::registry()),
    ]
}
