//! What each switch of a design is worth, within one query's bounds.
//!
//! In a design that holds, a switch is needed exactly if something breaks without it. In one that does
//! not, a violation may be another switch's doing. There a run counts only if it breaks a property that the
//! design keeps, or if the very same steps break nothing with the switch on.

use rayon::prelude::*;
use serde::Serialize;

use super::schedule::{self, Schedule};
use super::search::{self, Outcome};
use super::{Budget, CutOff, OffSwitch, Plan, Verdict, off_in, simulate, wider};
use crate::define::{Property, Protocol, Rule, Settings};

/// The random walks of each scenario that look for the gravest violation, before a search finds the
/// shortest way to it.
const WALKS: usize = 200;

/// The states of each scenario that are searched for a shorter way into a loop that a walk has found.
const LOOP_STATES: usize = 250_000;

const HIDDEN: CutOff = "the design's other mistakes may hide what it does";

/// What a switch is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Worth {
    /// A property is broken without it.
    Needed,
    /// It changes some step, and every property holds without it.
    Needless,
    /// It changes no step within these bounds, which therefore say nothing about it.
    Unexercised,
    /// A search was cut off, or the design breaks properties with it and without it.
    Undecided,
}

/// A run that breaks a property, and the design that takes it.
pub(crate) struct Breach<'a, P: Protocol> {
    pub(crate) plan: Plan<'a, P>,
    pub(crate) property: &'a Property<P>,
    pub(crate) scenario: usize,
    pub(crate) schedule: Schedule<P::Action>,
}

/// What was learned of one switch.
pub(crate) enum Finding<'a, P: Protocol> {
    Needed(Box<Breach<'a, P>>),
    Needless,
    Unexercised,
    Undecided(CutOff),
}

/// The search of the design as it is, and a finding for each switch in the model's order.
pub(crate) fn run<'a, P: Protocol>(
    plan: &Plan<'a, P>,
    budget: &Budget,
) -> (Outcome<P>, Vec<Finding<'a, P>>) {
    let plan = Plan { witnesses: false, demands_witnesses: false, ..plan.clone() };
    budget.progress.begin_stage("searching the design", 1);
    let auditor = Auditor { outcome: search::decide(&plan, budget), plan: &plan, budget };
    let switches = plan.switches.list();
    budget.progress.begin_stage("judging the switches", switches.len());
    let findings = switches.par_iter().map(|switch| auditor.judge(switch.key));
    let findings = findings.inspect(|_| budget.progress.finish_part()).collect();
    (auditor.outcome, findings)
}

struct Auditor<'s, 'a, P: Protocol> {
    plan: &'s Plan<'a, P>,
    outcome: Outcome<P>,
    budget: &'s Budget,
}

impl<'a, P: Protocol> Auditor<'_, 'a, P> {
    fn judge(&self, key: &'static str) -> Finding<'a, P> {
        if !self.outcome.is_clean()
            && let Some(breach) = self.breach_of_its_own(key)
        {
            return Finding::Needed(breach.into());
        }
        if off_in(&self.plan.switches).contains(&key) {
            return self.unneeded(key, self.plan, &self.outcome);
        }

        let mut without = turned(self.plan, key, "off");
        without.properties = self.kept();
        if let Some(breach) = self.walk_and_shorten(&without) {
            return Finding::Needed(breach.into());
        }
        let budget = self.budget.bounded_for(&without.properties);
        let outcome = search::run(&without, &budget);
        match gravest(&without, &outcome).or_else(|| self.walk_beyond(&without)) {
            Some(breach) => Finding::Needed(breach.into()),
            None => self.unneeded(key, &without, &outcome),
        }
    }

    /// The properties that the design is known to keep.
    fn kept(&self) -> Vec<&'a Property<P>> {
        let mut kept = Vec::new();
        for (index, &property) in self.plan.properties.iter().enumerate() {
            if self.outcome.verdict(index) == Verdict::Holds
                && !matches!(property.rule, Rule::Possible)
            {
                kept.push(property);
            }
        }
        kept
    }

    /// What is left to say of a switch that nothing was seen to need. `outcome` is of a design without it.
    fn unneeded(&self, key: &'static str, plan: &Plan<P>, outcome: &Outcome<P>) -> Finding<'a, P> {
        let is_unused =
            outcome.coverage.unused_switches().contains(&OffSwitch { member: None, key });
        if is_unused && outcome.is_clean() && !plan.properties.is_empty() {
            Finding::Unexercised
        } else if self.outcome.is_violated() {
            Finding::Undecided(HIDDEN)
        } else if let Some(cut_off) = outcome.first_cut_off().or(self.outcome.first_cut_off()) {
            Finding::Undecided(cut_off)
        } else {
            Finding::Needless
        }
    }

    /// A run that the lack of this switch causes in a simpler design, and in the audited one too.
    fn breach_of_its_own(&self, key: &'static str) -> Option<Breach<'a, P>> {
        let definition = self.plan.definition;
        let with = turned(self.plan, key, "on");
        let without = turned(self.plan, key, "off");
        let off = off_in(&without.switches);

        let mut simpler = vec![definition.safeguards.clone()];
        for design in definition.designs.iter().filter(|design| design.off.contains(&key)) {
            if (2..off.len()).contains(&design.off.len())
                && design.off.iter().all(|k| off.contains(k))
            {
                simpler.extend(definition.try_switches(design));
            }
        }
        for switches in simpler {
            let context = turned(&Plan { switches, ..self.plan.clone() }, key, "off");
            let Some(found) = self.walk_and_shorten(&context) else { continue };
            let Breach { property, scenario, schedule: Schedule { actions, .. }, .. } = found;
            if schedule::follow(&with.protocol(scenario), &[property], &actions).is_err()
                && let Ok((_, schedule)) =
                    schedule::follow(&without.protocol(scenario), &[property], &actions)
            {
                return Some(Breach { plan: without, property, scenario, schedule });
            }
        }
        None
    }

    /// The shortest run to the gravest violation that random walks meet.
    fn walk_and_shorten(&self, plan: &Plan<'a, P>) -> Option<Breach<'a, P>> {
        let protocols = plan.protocols();
        let mut graver = plan.clone();
        let mut found = None;
        for (seed, scenario) in
            (0..).zip((0..protocols.len()).cycle().take(WALKS * protocols.len()))
        {
            if graver.properties.is_empty() || self.budget.has_time().is_err() {
                break;
            }
            if let Ok((index, long)) = simulate::walk(&graver, &protocols[scenario], seed) {
                let property = graver.properties[index];
                let rank = plan.definition.rank(property.name);
                graver.properties.retain(|other| plan.definition.rank(other.name) < rank);
                found = Some((property, scenario, long));
            }
        }
        let (property, scenario, long) = found?;
        let schedule = schedule::shrink(&protocols[scenario], property, long);
        Some(self.shorten(Breach { plan: plan.clone(), property, scenario, schedule }))
    }

    fn shorten(&self, mut breach: Breach<'a, P>) -> Breach<'a, P> {
        let mut alone = Plan { properties: vec![breach.property], ..breach.plan.clone() };
        let mut budget = self.budget.clone();
        let mut first = 0;
        if breach.schedule.repeats_from.is_some() {
            // A loop takes the whole graph of a scenario, so only its own is searched.
            first = breach.scenario;
            alone.scenarios = vec![alone.scenarios.swap_remove(first)];
            budget.states = budget.states.or(Some(LOOP_STATES));
        } else {
            budget.steps = Some(breach.schedule.actions.len());
        }
        if let Some((scenario, short)) = search::run(&alone, &budget).counterexample(0)
            && short.actions.len() <= breach.schedule.actions.len()
        {
            breach.scenario = first + scenario;
            breach.schedule = short.clone();
        }
        breach
    }

    /// `check` goes on beyond the model's own bounds, and must not refute a switch that is called needless.
    fn walk_beyond(&self, plan: &Plan<'a, P>) -> Option<Breach<'a, P>> {
        if plan.has_own_bounds || !self.outcome.is_clean() {
            return None;
        }
        let (plan, simulation) = wider::walk(plan, self.budget)?;
        let (index, (scenario, schedule)) = simulation.violation?;
        let property = plan.properties[index];
        let with = self.plan.protocol_within(&plan.scenarios[scenario].bounds);
        if schedule::follow(&with, &[property], &schedule.actions).is_ok() {
            return None;
        }
        Some(Breach { plan, property, scenario, schedule })
    }
}

fn turned<'a, P: Protocol>(plan: &Plan<'a, P>, key: &str, value: &str) -> Plan<'a, P> {
    let mut plan = plan.clone();
    plan.switches.set(key, value);
    plan
}

fn gravest<'a, P: Protocol>(plan: &Plan<'a, P>, outcome: &Outcome<P>) -> Option<Breach<'a, P>> {
    let properties = plan.properties.iter().enumerate();
    let found = properties.filter_map(|(index, &it)| Some((it, outcome.counterexample(index)?)));
    let (property, (scenario, schedule)) = found.min_by_key(|(it, (_, schedule))| {
        (plan.definition.rank(it.name), schedule.actions.len())
    })?;
    Some(Breach { plan: plan.clone(), property, scenario, schedule: schedule.clone() })
}
