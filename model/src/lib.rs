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
mod definition;
mod explore;
mod info;
mod itf;
mod plan;
mod protocol;
mod query;
mod render;
mod replay;
mod report;
mod schedule;
mod settings;
mod simulate;
mod small;
mod story;
mod trace;
mod view;

/// What it takes to write a model: implement [`Protocol`](define::Protocol), with [`settings!`],
/// [`switches!`] and [`events!`] for its tables, and give a [`Definition`](define::Definition) to
/// [`Model::new`]. `examples/key_package.rs` is a whole one.
pub mod define {
    pub use crate::definition::Definition;
    pub use crate::protocol::{Predicate, Property, Protocol};
    pub use crate::settings::Settings;
    pub use crate::story::{Event, Story};
    pub use crate::view::{Place, View};
}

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
    pub use crate::check::Graph;
    pub use crate::define::*;
    pub use crate::definition::{Design, Scenario};
    pub use crate::render::{page, section};
    pub use crate::settings::{Limit, Parse, setting, text as setting_text};
    pub use crate::small::{List, Set};
    pub use crate::story::sentence;
}

pub use catalog::Model;
pub use compare::{Comparison, Difference, Repair, SwitchValues};
pub use info::{DesignInfo, ModelInfo, PropertyInfo, ScenarioInfo};
pub use itf::{SavedTrace, TraceError};
pub use query::{Progress, Query, UsageError};
pub use render::Format;
pub use replay::Replay;
pub use report::{PropertyResult, Report, Verdict, Violation, Witness};
pub use settings::Setting;
pub use trace::Trace;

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
