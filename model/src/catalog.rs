//! Models by name, without their types.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::{Arc, Once};

use crate::check::question::Question;
use crate::check::{Budget, Method, Plan, Query, SavedTrace, UsageError};
use crate::check::{compare, find, first, needs, search, simulate, wider};
use crate::define::{Definition, Protocol};
use crate::report::{Assessment, Audit, Comparison, ModelInfo, Replay, Report, explore, known_for};

/// A model, and everything that can be asked of it.
#[derive(Clone)]
pub struct Model(Arc<dyn Erased>);

impl Model {
    /// A model of your own.
    pub fn new<P: Protocol>(definition: Definition<P>) -> Self {
        Self(Arc::new(definition))
    }

    /// The built-in model of this name.
    pub fn named(name: &str) -> Result<Self, UsageError> {
        find("model", name, crate::models(), Self::name)
    }

    /// The model's name.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    /// Its designs, switches, scenarios and properties.
    pub fn info(&self) -> ModelInfo {
        self.0.info()
    }

    /// Searches every schedule that `query` allows, on all cores. If that finds nothing within the
    /// model's own bounds, seeded random walks go on beyond them.
    pub fn check(&self, query: &Query) -> Result<Report, UsageError> {
        self.0.check(query, None)
    }

    /// As [`check`](Self::check), but does not keep the first counterexample until the search has ended.
    /// `on_first` is given a report that has only that one, if other properties remain to be searched.
    pub fn check_with_first(
        &self,
        query: &Query,
        on_first: impl Fn(Report) + Sync,
    ) -> Result<Report, UsageError> {
        self.0.check(query, Some(&on_first))
    }

    /// Only the names of the properties that `check` would find broken within the query's bounds, or
    /// else why the search was cut off. It keeps no account of what it reached, which makes it faster.
    #[doc(hidden)]
    pub fn broken_properties(&self, query: &Query) -> Result<BrokenProperties, UsageError> {
        self.0.broken_properties(query)
    }

    /// Takes random walks, in the wide scenarios too, and shrinks the first violation. It needs a
    /// limit in `query` to end without one, and never says that anything holds.
    pub fn simulate(&self, query: &Query, seed: u64) -> Result<Report, UsageError> {
        self.0.simulate(query, seed)
    }

    /// Checks two designs within the first query's scenarios and limits, and finds what tells them
    /// apart. Members with designs of their own must have the same ones in both queries.
    pub fn compare(&self, first: &Query, second: &Query) -> Result<Comparison, UsageError> {
        self.0.compare(first, second)
    }

    /// Turns each switch of the query's design off in turn, and says whether the design needs it.
    pub fn audit(&self, query: &Query) -> Result<Audit, UsageError> {
        self.0.audit(query)
    }

    /// Checks a design, and gives each violation its smallest repair and its evidence.
    pub fn assess(&self, query: &Query) -> Result<Assessment, UsageError> {
        self.0.assess(query)
    }

    /// Runs a saved schedule again. [`SavedTrace::query`] gives the query for its own design, and
    /// [`SavedTrace::query_on`] for another.
    pub fn replay(&self, saved: &SavedTrace, query: &Query) -> Result<Replay, UsageError> {
        self.0.replay(saved, query)
    }

    /// Starts stateright's Explorer on one scenario, and returns its address once it answers. It
    /// has no authentication, and runs until the process ends.
    pub fn explore(&self, query: &Query, address: SocketAddr) -> Result<SocketAddr, UsageError> {
        Ok(self.0.explore(query, address)?.0)
    }

    /// The same, and the design and the bounds in words.
    #[cfg(feature = "cli")]
    pub(crate) fn explore_with_heading(
        &self,
        query: &Query,
        address: SocketAddr,
    ) -> Result<(SocketAddr, String), UsageError> {
        self.0.explore(query, address)
    }
}

type BrokenProperties = Result<BTreeSet<&'static str>, &'static str>;

type OnFirst<'a> = &'a (dyn Fn(Report) + Sync);

trait Erased: Send + Sync {
    fn name(&self) -> &'static str;
    fn info(&self) -> ModelInfo;
    fn check(&self, query: &Query, on_first: Option<OnFirst>) -> Result<Report, UsageError>;
    fn broken_properties(&self, query: &Query) -> Result<BrokenProperties, UsageError>;
    fn simulate(&self, query: &Query, seed: u64) -> Result<Report, UsageError>;
    fn compare(&self, first: &Query, second: &Query) -> Result<Comparison, UsageError>;
    fn audit(&self, query: &Query) -> Result<Audit, UsageError>;
    fn assess(&self, query: &Query) -> Result<Assessment, UsageError>;
    fn replay(&self, saved: &SavedTrace, query: &Query) -> Result<Replay, UsageError>;
    fn explore(&self, query: &Query, at: SocketAddr) -> Result<(SocketAddr, String), UsageError>;
}

impl<P: Protocol> Erased for Definition<P> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn info(&self) -> ModelInfo {
        Definition::info(self)
    }

    fn check(&self, query: &Query, on_first: Option<OnFirst>) -> Result<Report, UsageError> {
        let definition = self.as_asked(query)?;
        let plan = definition.plan(query)?;
        let Some(question) = Question::of(query, &plan)? else {
            let budget = Budget::new(query);
            let outcome = match on_first.filter(|_| plan.properties.len() > 1) {
                Some(on_first) => search_with_first(&plan, &budget, on_first),
                None => search::run(&plan, &budget),
            };
            return Ok(conclude(&plan, &outcome, query, &budget));
        };

        // The run must be the shortest of any scenario, however many states that takes.
        let budget = Budget::new(&query.clone().after_violation(usize::MAX));
        let plan = question.ask(plan)?;
        let outcome = search::run(&plan, &budget);
        let mut report = Report::of_search(&plan, &outcome);
        match outcome.counterexample(0) {
            Some((scenario, run)) => question.confirm(&plan.protocol(scenario), run)?,
            None => report.notes.extend(question.note_on_texts()),
        }
        report.answer(question.kind);
        Ok(report)
    }

    fn broken_properties(&self, query: &Query) -> Result<BrokenProperties, UsageError> {
        let definition = self.as_asked(without_question(query)?)?;
        let plan = Plan { witnesses: false, demands_witnesses: false, ..definition.plan(query)? };
        Ok(search::broken_properties(&plan, &Budget::new(query)))
    }

    fn simulate(&self, query: &Query, seed: u64) -> Result<Report, UsageError> {
        let scenarios = [&self.wide[..], &self.scenarios].concat();
        let definition = self.as_asked(query)?;
        let plan =
            Plan { method: Method::Simulation(seed), ..definition.plan_in(scenarios, query)? };
        let budget = Budget::new(query);
        let Some(question) = Question::of(query, &plan)? else {
            return Ok(Report::of_simulation(&plan, &simulate::run(&plan, &budget, seed)));
        };

        let plan = question.ask(plan)?;
        let simulation = simulate::run(&plan, &budget, seed);
        if let Some((_, (scenario, run))) = &simulation.violation {
            question.confirm(&plan.protocol(*scenario), run)?;
        }
        let mut report = Report::of_simulation(&plan, &simulation);
        report.answer(question.kind);
        Ok(report)
    }

    fn compare(&self, first: &Query, second: &Query) -> Result<Comparison, UsageError> {
        let definition = self.as_asked(without_question(first)?)?;
        let plan = definition.plan(first)?;
        let other = Plan {
            scenarios: plan.scenarios.clone(),
            ..definition.plan(without_question(second)?)?
        };
        if !plan.has_members_of(&other) || plan.concerning != other.concerning {
            let conflict = "both sides of a comparison must say the same of their members";
            return Err(UsageError::Conflict(conflict.into()));
        }
        let plans = [&plan, &other];
        Ok(Comparison::new(plans, compare::run(plans, first)))
    }

    fn audit(&self, query: &Query) -> Result<Audit, UsageError> {
        let definition = self.as_asked(without_question(query)?)?;
        Ok(Audit::new(&definition.plan(query)?, &Budget::new(query)))
    }

    fn assess(&self, query: &Query) -> Result<Assessment, UsageError> {
        let definition = self.as_asked(without_question(query)?)?;
        let plan = definition.plan(query)?;
        let budget = Budget::new(query);
        let outcome = search::decide(&plan, &budget);
        let report = conclude(&plan, &outcome, query, &budget);
        let repairs = compare::repairs_by_safeguards(&plan, outcome, &budget);
        Ok(Assessment::new(&plan, report, &repairs))
    }

    fn replay(&self, saved: &SavedTrace, query: &Query) -> Result<Replay, UsageError> {
        Replay::new(self.as_asked(without_question(query)?)?.replayed(saved, query)?, saved)
    }

    fn explore(&self, query: &Query, at: SocketAddr) -> Result<(SocketAddr, String), UsageError> {
        explore::serve(self.as_asked(without_question(query)?)?, query, at)
    }
}

fn search_with_first<P: Protocol>(
    plan: &Plan<P>,
    budget: &Budget,
    on_first: OnFirst,
) -> search::Outcome<P> {
    let first = Once::new();
    let tell = |property: usize, found: search::Located<P>| {
        first.call_once(|| on_first(Report::of_first(plan, plan.properties[property], &found)));
    };
    // With every safeguard on, a violation is too unlikely to be worth a look of its own.
    if !plan.switches_off().is_empty()
        && let Some((property, found)) = first::gravest_nearby(plan, known_for(plan), budget)
    {
        tell(property, found);
    }
    search::run_telling(plan, budget, &tell)
}

/// Reports on a search. One that found nothing goes on beyond its bounds, and says what it did not test.
fn conclude<P: Protocol>(
    plan: &Plan<P>,
    outcome: &search::Outcome<P>,
    query: &Query,
    budget: &Budget,
) -> Report {
    let mut report = Report::of_search(plan, outcome);
    if !outcome.is_clean() {
        return report;
    }
    if !plan.has_own_bounds
        && let Some((wider, walked)) = wider::walk(plan, budget)
    {
        report.add_wider_walks(&wider, &walked);
    }
    if report.violations.is_empty() {
        for switch in outcome.untested_switches(plan) {
            report.needs.push(needs::of(switch, plan, query, budget));
        }
    }
    report
}

/// To pass over a question would look like an answer to it.
fn without_question(query: &Query) -> Result<&Query, UsageError> {
    match query.question {
        Some(_) => {
            Err(UsageError::Conflict("only a check or a simulation takes an expression".into()))
        }
        None => Ok(query),
    }
}
