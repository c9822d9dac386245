//! What each switch of a design is worth.

use std::time::Instant;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{MemberDesign, Report, Violation};
use crate::check::audit::{self, Breach, Finding, Worth};
use crate::check::{Budget, Plan};
use crate::define::{Protocol, Setting, Settings};

/// The result of [`Model::audit`](crate::Model::audit).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// The model's name.
    pub model: &'static str,
    /// The design that was asked for, or `mixed` if there are `members`.
    pub design: &'static str,
    /// What to call it once its switches are set.
    pub design_label: String,
    /// What each member ran, if any had a design of its own. Only the others' switches are audited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberDesign>,
    /// As in [`Report::bounds`].
    pub bounds: Vec<Map<String, Value>>,
    /// As in [`Report::notes`].
    pub notes: Vec<String>,
    /// The properties that the design breaks as it is.
    pub already_broken: Vec<&'static str>,
    /// Every switch, in the model's order.
    pub switches: Vec<AuditedSwitch>,
    /// Wall-clock time.
    pub seconds: f64,
}

/// The verdict on one switch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditedSwitch {
    /// The switch's name.
    pub name: &'static str,
    /// Whether the design has it on.
    pub on: bool,
    /// What it is worth.
    pub verdict: Worth,
    /// Why it is undecided, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<&'static str>,
    /// If it is needed, a property that is broken without it, and the shortest run that shows that.
    #[serde(flatten)]
    pub violation: Option<Violation>,
}

impl Audit {
    pub(crate) fn new<P: Protocol>(plan: &Plan<P>, budget: &Budget) -> Self {
        let started = Instant::now();
        let (outcome, findings) = audit::run(plan, budget);
        let report = Report::of_search(plan, &outcome);
        let switches = plan.switches.list().into_iter().zip(findings);
        Self {
            model: report.model,
            design: report.design,
            design_label: report.design_label,
            members: report.members,
            bounds: report.bounds,
            notes: report.notes,
            already_broken: report.violations.iter().map(|it| it.property).collect(),
            switches: switches.map(|(switch, it)| AuditedSwitch::new(&switch, it)).collect(),
            seconds: started.elapsed().as_secs_f64(),
        }
    }

    /// Whether every switch has a verdict.
    pub fn is_decided(&self) -> bool {
        self.switches.iter().all(|switch| switch.verdict != Worth::Undecided)
    }
}

impl AuditedSwitch {
    fn new<P: Protocol>(switch: &Setting, finding: Finding<P>) -> Self {
        let (verdict, cut_off, violation) = match finding {
            Finding::Needed(breach) => {
                let Breach { plan, property, scenario, schedule } = *breach;
                (Worth::Needed, None, Some(Violation::new(property, &plan, scenario, &schedule)))
            }
            Finding::Needless => (Worth::Needless, None, None),
            Finding::Unexercised => (Worth::Unexercised, None, None),
            Finding::Undecided(reason) => (Worth::Undecided, Some(reason), None),
        };
        Self { name: switch.key, on: switch.value != false, verdict, cut_off, violation }
    }
}
