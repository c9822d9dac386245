//! The verdicts on one design, each with what a maintainer needs to act on it.

use serde::Serialize;

use super::{Report, Violation, origin};
use crate::check::compare::Repair;
use crate::check::{Plan, off_in};
use crate::define::{Protocol, Setting, Settings, Sighting};

/// The result of [`Model::assess`](crate::Model::assess).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Assessment {
    /// What the model covers.
    pub about: &'static str,
    /// The software that the design was read from.
    pub revision: Option<&'static str>,
    /// The command that checks the design.
    pub command: String,
    /// The result of that check. Its violations are in `findings`.
    pub report: Report,
    /// The violations, the gravest first. Those with the same repair are together.
    pub findings: Vec<Finding>,
    /// The fewest switches that restore every property.
    pub repair: Vec<Setting>,
}

/// The properties that one set of switches restores.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The gravest first. It is never empty.
    pub violations: Vec<Violation>,
    /// The switches to turn on. It is empty if none are known to be enough.
    pub repair: Vec<Setting>,
    /// Whether no fewer would do.
    pub is_smallest: bool,
    /// The command that shows the first violation gone with those switches.
    pub repair_command: Option<String>,
    /// Where the lack of one of those switches was seen to break one of those properties on real code.
    pub sightings: Vec<Sighting>,
}

impl Assessment {
    pub(crate) fn new<P: Protocol>(plan: &Plan<P>, mut report: Report, repairs: &[Repair]) -> Self {
        let mut findings = Vec::<Finding>::new();
        for violation in std::mem::take(&mut report.violations) {
            let repair = repairs.iter().find(|repair| repair.properties == [violation.property]);
            let finding = Finding::new(plan, violation, repair);
            match findings.iter_mut().find(|it| repair.is_some() && it.repair == finding.repair) {
                Some(earlier) => {
                    earlier.violations.extend(finding.violations);
                    earlier.sightings.extend(finding.sightings);
                }
                None => findings.push(finding),
            }
        }

        let definition = plan.definition;
        let design = definition.design_named(plan.design).ok();
        let mut violations = findings.iter().flat_map(|finding| &finding.violations);
        let of_all = repairs.last().filter(|last| {
            violations.all(|violation| last.properties.contains(&violation.property))
        });
        Self {
            about: definition.about,
            revision: design.and_then(|design| design.revision).or(definition.revision),
            command: origin::command(plan, None),
            report,
            repair: switches_of(plan, of_all),
            findings,
        }
    }
}

impl Finding {
    fn new<P: Protocol>(plan: &Plan<P>, violation: Violation, repair: Option<&Repair>) -> Self {
        let switches = switches_of(plan, repair);
        let mut repaired = plan.clone();
        for switch in &switches {
            repaired.switches.set(switch.key, "on");
        }
        let command = origin::command(&repaired, None);
        Self {
            is_smallest: repair.is_some_and(|repair| repair.smallest),
            repair_command: repair.map(|_| format!("{command} --property {}", violation.property)),
            sightings: sightings(plan, violation.property, &switches),
            repair: switches,
            violations: vec![violation],
        }
    }
}

fn switches_of<P: Protocol>(plan: &Plan<P>, repair: Option<&Repair>) -> Vec<Setting> {
    let mut switches = plan.switches.list();
    switches.retain(|switch| repair.is_some_and(|repair| repair.switches.contains(&switch.key)));
    switches
}

/// A sighting is evidence only if this design makes all the mistakes that were seen, and the repair undoes one.
fn sightings<P: Protocol>(plan: &Plan<P>, property: &str, repair: &[Setting]) -> Vec<Sighting> {
    // What was seen on one revision says nothing of another.
    if plan.definition.design_named(plan.design).is_ok_and(|design| design.revision.is_some()) {
        return Vec::new();
    }
    let off = off_in(&plan.switches);
    let mut sightings = plan.definition.sightings.clone();
    sightings.retain(|sighting| {
        let Ok(design) = plan.definition.design_named(sighting.design) else { return false };
        sighting.property == property
            && design.off.iter().all(|key| off.contains(key))
            && (repair.is_empty() || repair.iter().any(|switch| design.off.contains(&switch.key)))
    });
    sightings
}
