//! Two designs side by side. A side is 0 for the first, and 1 for the second.

mod difference;
mod repair;

use serde::Serialize;

pub(crate) use self::difference::Parting;
pub use self::repair::Repair;
use super::search::{Located, Outcome, decide};
use super::{Budget, CutOff, Plan, Query, Verdict};
use super::{schedule, wider};
use crate::define::{Property, Protocol, Rule, Settings};

/// The mixtures of bounds that a repair must survive, less those that make no sense.
const MIXTURES: u64 = 400;

/// All that tells two designs apart.
pub(crate) struct Contrast<'a, P: Protocol> {
    pub(crate) outcomes: [Outcome<P>; 2],
    pub(crate) switches: Vec<SwitchValues>,
    /// The shortest schedule that breaks a property on one side alone.
    pub(crate) violation: Option<OneSided<'a, P>>,
    /// Where they first part ways: on that schedule, or else on the shortest on which they do.
    pub(crate) parting: Result<Option<Parting<P>>, CutOff>,
    pub(crate) repairs: Vec<Repair>,
    /// Whether there was time for all of this.
    pub(crate) in_time: Result<(), CutOff>,
}

/// A switch in which two designs differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SwitchValues {
    /// The switch's name.
    pub key: &'static str,
    /// What it does when it is on.
    pub about: &'static str,
    /// Its value in each design, as [`Query::set`] takes it.
    pub values: [String; 2],
}

/// One design's counterexample to a property that the other is not known to break.
pub(crate) struct OneSided<'a, P: Protocol> {
    pub(crate) side: usize,
    pub(crate) property: &'a Property<P>,
    pub(crate) found: Located<P>,
}

/// The two designs, and their searches.
struct Sides<'s, 'a, P: Protocol> {
    plans: [&'s Plan<'a, P>; 2],
    outcomes: [Outcome<P>; 2],
}

pub(crate) fn run<'a, P: Protocol>(plans: [&Plan<'a, P>; 2], query: &Query) -> Contrast<'a, P> {
    let budget = Budget::new(query);
    budget.progress.begin_stage("searching the designs", plans.len());
    let search = |side: usize| {
        let outcome = decide(plans[side], &budget);
        budget.progress.finish_part();
        outcome
    };
    let outcomes = rayon::join(|| search(0), || search(1));
    let sides = Sides { plans, outcomes: outcomes.into() };

    let switches = differences(plans);
    let violation = sides.shortest_one_sided();
    let parting = match &violation {
        Some(OneSided { found: (scenario, schedule), .. }) => {
            Ok(difference::along(plans, *scenario, &schedule.actions))
        }
        None if switches.is_empty() => Ok(None),
        None => difference::shortest(plans, &budget),
    };
    let mut repairs = sides.repairs(0, &switches, &budget);
    repairs.extend(sides.repairs(1, &switches, &budget));
    Contrast {
        outcomes: sides.outcomes,
        switches,
        violation,
        parting,
        repairs,
        in_time: budget.has_time(),
    }
}

/// The fewest safeguards of the reference design that restore what `outcome` has found broken.
pub(crate) fn repairs_by_safeguards<P: Protocol>(
    plan: &Plan<P>,
    outcome: Outcome<P>,
    budget: &Budget,
) -> Vec<Repair> {
    if !outcome.is_violated() {
        return Vec::new();
    }
    let switches = plan.definition.safeguards.clone();
    let reference = Plan { switches, ..plan.for_verdicts_on(plan.properties.clone()) };
    let plans = [plan, &reference];
    let sides = Sides { plans, outcomes: [outcome, decide(&reference, budget)] };
    sides.repairs(0, &differences(plans), budget)
}

fn differences<P: Protocol>(plans: [&Plan<P>; 2]) -> Vec<SwitchValues> {
    let mut switches = Vec::new();
    for (first, second) in plans[0].switches.list().into_iter().zip(plans[1].switches.list()) {
        if first != second {
            let values = [first.text(), second.text()];
            switches.push(SwitchValues { key: first.key, about: first.about, values });
        }
    }
    switches
}

impl<'a, P: Protocol> Sides<'_, 'a, P> {
    /// `None` if that side was not checked for the property, or it claims nothing.
    fn verdict(&self, side: usize, property: &Property<P>) -> Option<Verdict> {
        if matches!(property.rule, Rule::Possible) {
            return None;
        }
        let index = self.plans[side].properties.iter().position(|p| p.name == property.name)?;
        Some(self.outcomes[side].verdict(index))
    }

    fn shortest_one_sided(&self) -> Option<OneSided<'a, P>> {
        let mut one_sided = Vec::new();
        for side in [0, 1] {
            for (index, &property) in self.plans[side].properties.iter().enumerate() {
                let Some((scenario, schedule)) = self.outcomes[side].counterexample(index) else {
                    continue;
                };
                if self.verdict(1 - side, property).is_none_or(|other| other == Verdict::Violated) {
                    continue;
                }
                // An unfinished search of the other side may have missed the very same schedule.
                let other = self.plans[1 - side].protocol(scenario);
                if schedule::follow(&other, &[property], &schedule.actions).is_err() {
                    one_sided.push(OneSided {
                        side,
                        property,
                        found: (scenario, schedule.clone()),
                    });
                }
            }
        }
        one_sided
            .into_iter()
            .min_by_key(|OneSided { found: (_, schedule), .. }| schedule.actions.len())
    }

    /// What `side` must take from the other, for the properties that the other keeps.
    fn repairs(&self, side: usize, switches: &[SwitchValues], budget: &Budget) -> Vec<Repair> {
        let other = 1 - side;
        let mut kept = self.plans[side].properties.clone();
        kept.retain(|property| self.verdict(other, property) == Some(Verdict::Holds));
        let mut broken = kept.clone();
        broken.retain(|property| self.verdict(side, property) == Some(Verdict::Violated));
        let changes: Vec<_> =
            switches.iter().map(|switch| (switch.key, &*switch.values[other])).collect();
        let definition = self.plans[side].definition;
        repair::Candidates {
            side,
            plan: self.plans[side],
            changes: &changes,
            wider: [wider::named(definition), wider::scenarios(definition, MIXTURES)].concat(),
            budget,
        }
        .smallest(&broken, &kept)
    }
}
