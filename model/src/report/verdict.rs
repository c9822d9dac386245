//! What a search found.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{MemberDesign, Trace, members, origin};
use crate::check::question::Kind;
use crate::check::schedule::Schedule;
use crate::check::search::{Located, Outcome};
use crate::check::simulate::Simulation;
use crate::check::{CutOff, Need, Plan, Verdict};
use crate::define::{Property, Protocol, Rule, Scenario, Settings};

const NO_PROOF: CutOff = "random walks cannot show that a property holds";
const NEVER_ACTED: CutOff = "a switch that was turned off never acted within these bounds";
const GOES_ON: CutOff = "the search goes on for the other properties";
const NO_WITNESS: CutOff = "these bounds never put a property to the test";

/// The result of [`Model::check`](crate::Model::check) or
/// [`Model::simulate`](crate::Model::simulate).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The model's name.
    pub model: &'static str,
    /// The design that was asked for, or `mixed` if there are `members`.
    pub design: &'static str,
    /// What to call it once its switches are set, such as `shipped with keep_attempt on`. In a mixed group
    /// it is that of the members that were not named.
    pub design_label: String,
    /// The safeguards that were off, for anyone.
    pub switches_off: Vec<&'static str>,
    /// What each member ran, if any had a design of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberDesign>,
    /// The member that the query was about, if any. A violation that spared it did not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concerning: Option<&'static str>,
    /// One entry a scenario: its name under `scenario`, and each bound under its key.
    pub bounds: Vec<Map<String, Value>>,
    /// Sentences on the bounds: which followed those that were set, what they leave out of reach, and
    /// those of a violation that was found beyond them.
    pub notes: Vec<String>,
    /// The expression that was asked about, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// For [`Query::find`](crate::Query::find), whether a run was found. It is then the first witness.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<bool>,
    /// The verdict on all properties together.
    pub verdict: Verdict,
    /// Why some property is undecided, if one is.
    pub cut_off: Option<&'static str>,
    /// Whether every state within the bounds was searched, for each property that is not violated.
    pub exhaustive: bool,
    /// Unique states searched, over all scenarios. Random walks count repeats too.
    pub states: usize,
    /// The states that the search of the invariants made, repeats included.
    pub generated: usize,
    /// The longest schedule that was followed.
    pub depth: usize,
    /// How many random walks were taken, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub walks: Option<u64>,
    /// How many random walks went beyond the bounds, after a search that found nothing.
    pub wider_walks: u64,
    /// Wall-clock time.
    pub seconds: f64,
    /// The verdict on each property that was checked.
    pub properties: Vec<PropertyResult>,
    /// The shortest counterexample to each violated property, the gravest first.
    pub violations: Vec<Violation>,
    /// Behaviour that is allowed but worth knowing, with a schedule that shows it.
    pub witnesses: Vec<Witness>,
    /// The branches that no searched step took. Random walks keep no count, and leave it empty.
    pub never_taken: Vec<&'static str>,
    /// The switches that are off and changed no searched step. Random walks leave it empty.
    pub unused_switches: Vec<&'static str>,
    /// If nothing was violated, what would make those of them act that the query was about.
    pub needs: Vec<Need>,
}

/// The verdict on one property.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PropertyResult {
    /// The property's name.
    pub property: &'static str,
    /// Its verdict.
    pub verdict: Verdict,
    /// Whether a search reached the situation that puts it to the test.
    pub witnessed: bool,
}

/// A schedule that breaks a property.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The property's name.
    pub property: &'static str,
    /// What the property claims.
    pub about: &'static str,
    /// The user's expression, if the property is `always`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// The requirements that it formalises.
    pub requirements: &'static [&'static str],
    /// Those requirements in words. Whoever has their text fills it in, and it is then rendered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// The members that it is about. It is filled in if the query names any member.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<&'static str>,
    /// The schedule.
    #[serde(flatten)]
    pub trace: Trace,
}

/// A schedule that reaches a situation worth knowing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Witness {
    /// The situation's name.
    pub name: &'static str,
    /// What it is.
    pub about: &'static str,
    /// The user's expression, if the name is `find`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// The schedule.
    #[serde(flatten)]
    pub trace: Trace,
}

impl Report {
    pub(crate) fn of_search<P: Protocol>(plan: &Plan<P>, outcome: &Outcome<P>) -> Self {
        let mut report = Self {
            states: outcome.states(),
            generated: outcome.generated(),
            depth: outcome.depth(),
            seconds: outcome.seconds,
            never_taken: outcome.coverage.never_taken(),
            unused_switches: outcome.unused_switches(plan),
            ..Self::new(plan)
        };
        for (index, &property) in plan.properties.iter().enumerate() {
            let cut_off = outcome.cut_off(index);
            if !matches!(property.rule, Rule::Possible) {
                let violation = outcome
                    .counterexample(index)
                    .map(|(scenario, schedule)| Violation::new(property, plan, scenario, schedule));
                report.add(property.name, violation, cut_off, outcome.is_witnessed(index));
                continue;
            }
            if let Some((scenario, schedule)) = outcome.witness(index) {
                report.witnesses.push(Witness::new(property, plan, scenario, schedule));
            }
            // It claims nothing, so it decides the verdict only if it is all that was asked for.
            if plan.properties.len() == 1 && cut_off.is_some() {
                report.verdict = Verdict::Incomplete;
                report.cut_off = cut_off;
            }
        }
        sort_by_gravity(&mut report.violations, plan);
        report.exhaustive = report.cut_off.is_none();
        if report.verdict == Verdict::Holds {
            report.demand_tests(plan, outcome);
        }
        report
    }

    /// What is known at the first counterexample, while the search goes on.
    pub(crate) fn of_first<P: Protocol>(
        plan: &Plan<P>,
        property: &Property<P>,
        (scenario, schedule): &Located<P>,
    ) -> Self {
        let mut report = Self { cut_off: Some(GOES_ON), ..Self::new(plan) };
        let violation = Violation::new(property, plan, *scenario, schedule);
        report.add(property.name, Some(violation), None, false);
        report
    }

    /// Turns the report on the invariant that stood for a question into the answer to that question.
    pub(crate) fn answer(&mut self, kind: Kind) {
        if kind == Kind::Always {
            return;
        }
        self.witnesses.extend(self.violations.drain(..).map(Witness::of_counterexample));
        let is_found = !self.witnesses.is_empty();
        if self.exhaustive {
            self.cut_off = None;
        }
        self.found = Some(is_found);
        self.verdict = match (is_found, self.exhaustive) {
            (true, _) => Verdict::Holds,
            (false, true) => Verdict::Violated,
            (false, false) => Verdict::Incomplete,
        };
        for result in &mut self.properties {
            result.verdict = self.verdict;
            result.witnessed = is_found;
        }
    }

    /// Takes back a pass that says nothing about what was asked.
    fn demand_tests<P: Protocol>(&mut self, plan: &Plan<P>, outcome: &Outcome<P>) {
        let mut tested = Vec::new();
        let mut untested = Vec::new();
        for (index, property) in plan.properties.iter().enumerate() {
            let matters = !matches!(property.rule, Rule::Possible) || plan.properties.len() == 1;
            if outcome.is_witnessed(index) {
                tested.push(property.name);
            } else if matters && property.witness.is_some() {
                untested.push(property.name);
            }
        }
        let tests_nothing = plan.witnesses && tested.is_empty();
        if (plan.demands_witnesses || tests_nothing) && !untested.is_empty() {
            self.cut_off = Some(NO_WITNESS);
            for result in self.properties.iter_mut().filter(|p| untested.contains(&p.property)) {
                result.verdict = Verdict::Incomplete;
            }
        }
        if outcome.coverage.unused_switches().into_iter().any(|switch| plan.sets(switch)) {
            self.cut_off = Some(NEVER_ACTED);
        }
        self.verdict = Verdict::of(false, self.cut_off);
    }

    /// Adds to a search that found nothing. A violation stands, wherever it was found.
    pub(crate) fn add_wider_walks<P: Protocol>(&mut self, wider: &Plan<P>, walked: &Simulation<P>) {
        self.wider_walks = walked.walks;
        self.seconds += walked.seconds;
        let Some((index, (scenario, schedule))) = &walked.violation else { return };
        let property = wider.properties[*index];
        let bounds = wider.scenarios[*scenario].bounds.list();
        let bounds: Vec<_> = bounds.iter().map(|b| format!("{}={}", b.key, b.text())).collect();
        self.notes.push(format!(
            "A random walk beyond these bounds broke {}, within {}.",
            property.name,
            bounds.join(" ")
        ));
        for result in self.properties.iter_mut().filter(|result| result.property == property.name) {
            result.verdict = Verdict::Violated;
        }
        let violation = Violation::new(property, wider, *scenario, schedule);
        for member in &violation.trace.detail.members {
            if !self.members.contains(member) {
                self.notes.push(format!("In that walk, {member}."));
            }
        }
        self.violations.push(violation);
        self.verdict = Verdict::Violated;
        self.cut_off = None;
    }

    pub(crate) fn of_simulation<P: Protocol>(plan: &Plan<P>, simulation: &Simulation<P>) -> Self {
        let mut report = Self {
            walks: Some(simulation.walks),
            states: simulation.states,
            depth: simulation.depth,
            seconds: simulation.seconds,
            ..Self::new(plan)
        };
        for (index, &property) in plan.properties.iter().enumerate() {
            let violation = match &simulation.violation {
                Some((broken, (scenario, schedule))) if *broken == index => {
                    Some(Violation::new(property, plan, *scenario, schedule))
                }
                _ => None,
            };
            if !matches!(property.rule, Rule::Possible) {
                report.add(property.name, violation, Some(NO_PROOF), false);
            }
        }
        if report.properties.is_empty() {
            report.verdict = Verdict::Incomplete;
            report.cut_off = Some(NO_PROOF);
        }
        report
    }

    /// Holds, for lack of any finding so far.
    fn new<P: Protocol>(plan: &Plan<P>) -> Self {
        let groups = plan.protocols().into_iter().map(|protocol| protocol.members());
        let largest_group = groups.max_by_key(|names| names.len()).unwrap_or_default();
        Self {
            model: plan.definition.name,
            design: plan.group_design(),
            design_label: origin::label(plan.definition, plan.design, &plan.switches),
            switches_off: plan.switches_off(),
            members: MemberDesign::of_group(plan, largest_group),
            concerning: plan.concerning.map(|member| member.name),
            bounds: plan.scenarios.iter().map(Scenario::by_key).collect(),
            notes: plan.notes.clone(),
            expression: plan.properties.iter().find_map(|property| expression_of(property)),
            found: None,
            verdict: Verdict::Holds,
            cut_off: None,
            exhaustive: false,
            states: 0,
            generated: 0,
            depth: 0,
            walks: None,
            wider_walks: 0,
            seconds: 0.0,
            properties: Vec::new(),
            violations: Vec::new(),
            witnesses: Vec::new(),
            never_taken: Vec::new(),
            unused_switches: Vec::new(),
            needs: Vec::new(),
        }
    }

    /// Adds what is known of one property, and keeps the overall verdict in step.
    fn add(
        &mut self,
        property: &'static str,
        violation: Option<Violation>,
        cut_off: Option<&'static str>,
        witnessed: bool,
    ) {
        let verdict = Verdict::of(violation.is_some(), cut_off);
        self.properties.push(PropertyResult { property, verdict, witnessed });
        match violation {
            Some(violation) => self.violations.push(violation),
            None => self.cut_off = self.cut_off.or(cut_off),
        }
        self.verdict = Verdict::of(!self.violations.is_empty(), self.cut_off);
    }
}

impl Violation {
    pub(crate) fn new<P: Protocol>(
        property: &Property<P>,
        plan: &Plan<P>,
        scenario: usize,
        schedule: &Schedule<P::Action>,
    ) -> Self {
        let Property { name, about, requirements, .. } = *property;
        let mut concerns = Vec::new();
        if plan.is_mixed() || plan.concerning.is_some() {
            concerns = members::concerned(&plan.protocol(scenario), property, schedule);
        }
        Self {
            property: name,
            about,
            expression: expression_of(property),
            requirements,
            rules: Vec::new(),
            concerns,
            trace: Trace::about(property, plan, scenario, schedule),
        }
    }
}

impl Witness {
    pub(crate) fn new<P: Protocol>(
        property: &Property<P>,
        plan: &Plan<P>,
        scenario: usize,
        schedule: &Schedule<P::Action>,
    ) -> Self {
        Self::of_counterexample(Violation::new(property, plan, scenario, schedule))
    }

    fn of_counterexample(Violation { property, about, expression, trace, .. }: Violation) -> Self {
        Self { name: property, about, expression, trace }
    }
}

fn expression_of<P: Protocol>(property: &Property<P>) -> Option<String> {
    property.expression.as_ref().map(|expression| expression.text.clone())
}

/// Among equally grave ones, that which these switches are known for comes first, and then the shortest.
pub(super) fn sort_by_gravity<P: Protocol>(violations: &mut [Violation], plan: &Plan<P>) {
    let known = known_for(plan);
    violations.sort_by_key(|Violation { property, trace, .. }| {
        (plan.definition.rank(property), known != Some(property), trace.steps.len())
    });
}

/// The property that a design with these switches is known to break.
pub(crate) fn known_for<P: Protocol>(plan: &Plan<P>) -> Option<&'static str> {
    let definition = plan.definition;
    let label = origin::label(definition, plan.design, &plan.switches);
    let mut names = vec![&*label, plan.design];
    names.extend(plan.members.iter().map(|own| own.design.name));
    let (property, _) = names.iter().find_map(|name| definition.design_named(name).ok()?.breaks)?;
    Some(property)
}
