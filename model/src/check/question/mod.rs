//! A user's own question: an expression in CEL over the state, as traces show it.
//!
//! Either kind of question becomes an invariant. A run to a state is a counterexample to "no such state".

mod error;
mod scope;
mod types;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use ahash::AHashMap;
use cel::{Context, Env, IdedExpr, RuntimeOptions, Value};
use itertools::Itertools;

pub use self::error::QuestionError;
use self::scope::Excerpt;
pub(crate) use self::scope::{path, unquoted};
use self::types::Uses;
use super::schedule::{self, Schedule};
use super::{Plan, Query, UsageError};
use crate::define::{Expression, Invariant, Property, Protocol, Rule, Variable, View, in_words};

const MAX_BYTES: usize = 4096;

/// How deeply its parts may be nested. The evaluator recurses, on the stack of any thread.
const MAX_DEPTH: u16 = 20;

const PARSER_STACK: usize = 256 << 20;

/// The turns that the loops of one evaluation may take in all.
const MAX_ITERATIONS: u64 = 1_000_000;

/// Most states agree on the few variables that an expression reads, so this many answers are kept.
const REMEMBERED: usize = 100_000;

/// The most texts that a note lists.
const LISTED: usize = 20;

/// What is asked about an expression. It is also the name of the property that stands for it.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Always,
    Find,
}

/// A question that is ready for one model.
pub(crate) struct Question<P: Protocol> {
    pub(crate) kind: Kind,
    pub(crate) property: Property<P>,
    evaluator: Arc<Evaluator>,
}

struct Evaluator {
    environment: Arc<Env>,
    expression: IdedExpr,
    uses: Uses,
    /// The party and the name of each variable that it reads.
    reads: Vec<(String, String)>,
    members: &'static [&'static str],
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    answers: AHashMap<Excerpt, bool>,
    /// Every text that those variables have held.
    texts: BTreeSet<String>,
}

impl<P: Protocol> Question<P> {
    /// The question of `query`, if it has one.
    pub(crate) fn of(query: &Query, plan: &Plan<P>) -> Result<Option<Self>, UsageError> {
        let Some((kind, text)) = &query.question else { return Ok(None) };
        if query.property.is_some() || query.concerning.is_some() {
            let conflict =
                "an expression takes the place of the properties, and names its own members";
            return Err(UsageError::Conflict(conflict.into()));
        }
        Ok(Some(Self::new(*kind, text, plan)?))
    }

    /// Fails unless each name in `text` is a variable of one of the plan's scenarios.
    pub(crate) fn new(kind: Kind, text: &str, plan: &Plan<P>) -> Result<Self, QuestionError> {
        let views: Vec<_> = plan.protocols().iter().map(first_view).collect();
        let members = plan.definition.roster(&plan.scenarios);
        let evaluator = Arc::new(Evaluator::new(text, &views, members)?);

        // A state that cannot be evaluated stops the search too, and `confirm` then says why.
        let judge = Arc::clone(&evaluator);
        let admitted = kind == Kind::Always;
        let holds = Arc::new(move |view| judge.evaluate(view) == Ok(admitted));
        let about = match kind {
            Kind::Always => "The expression is true in every state",
            Kind::Find => "The expression is true in some state",
        };
        let mut property =
            Property::new(kind.into(), about, Rule::Always(Invariant::OfViews(holds)));
        property.expression =
            Some(Expression { text: text.into(), reads: evaluator.reads.clone() });
        Ok(Self { kind, property, evaluator })
    }

    /// Puts the question in place of the plan's properties, in the scenarios that have what it reads.
    pub(crate) fn ask<'a>(&'a self, mut plan: Plan<'a, P>) -> Result<Plan<'a, P>, QuestionError> {
        let mut lacking = BTreeSet::new();
        let mut left_out = Vec::new();
        for scenario in std::mem::take(&mut plan.scenarios) {
            let view = first_view(&plan.protocol_within(&scenario.bounds));
            let missing = self.evaluator.uses.missing_from(&view);
            if missing.is_empty() {
                plan.scenarios.push(scenario);
            } else {
                left_out.push(scenario.name);
                lacking.extend(missing);
            }
        }
        if plan.scenarios.is_empty() {
            return Err(QuestionError::NeverTogether(lacking.into_iter().collect()));
        }
        if !left_out.is_empty() {
            plan.notes.push(format!(
                "Not every scenario has {}, so these were left out: {}.",
                in_words(lacking),
                left_out.join(", ")
            ));
        }
        Ok(Plan { properties: vec![&self.property], witnesses: false, ..plan })
    }

    /// Fails if the run ended because the expression has no value there.
    pub(crate) fn confirm(
        &self,
        protocol: &P,
        run: &Schedule<P::Action>,
    ) -> Result<(), QuestionError> {
        let steps = run.actions.len();
        let view = View::of(protocol, &schedule::states(protocol, &run.actions)[steps]);
        let state = view.excerpt(&view, |variable| self.property.reads(variable));
        match self.evaluator.evaluate(view) {
            Ok(_) => Ok(()),
            Err(cause) => Err(QuestionError::NoValue { cause, steps, state }),
        }
    }

    /// A misspelt value equals nothing, so a search that ends without a run names the texts that it never met.
    pub(crate) fn note_on_texts(&self) -> Option<String> {
        let memory = self.evaluator.memory();
        let strangers: Vec<_> = self.evaluator.uses.texts.difference(&memory.texts).collect();
        if strangers.is_empty() {
            return None;
        }
        let more = if memory.texts.len() > LISTED { ", and more" } else { "" };
        Some(format!(
            "Nothing that the expression reads was ever {}. These texts occurred: {}{more}.",
            strangers.iter().map(|text| format!("{text:?}")).join(" or "),
            memory.texts.iter().take(LISTED).map(|text| format!("{text:?}")).join(", ")
        ))
    }
}

fn first_view<P: Protocol>(protocol: &P) -> View {
    View::of(protocol, &protocol.initial())
}

/// The parser recurses once for each operator of a chain before it counts them, so it gets a stack of its own.
fn parse(text: &str, environment: &Env) -> Result<IdedExpr, QuestionError> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || {
                let parser = environment.parser().max_recursion_depth(MAX_DEPTH);
                parser.parse(text).map_err(QuestionError::of_syntax)
            });
        let parsed = thread.expect("a thread can be started").join();
        parsed.unwrap_or_else(|_| Err(QuestionError::Syntax("the parser gave up".into())))
    })
}

impl Evaluator {
    fn new(
        text: &str,
        views: &[View],
        members: &'static [&'static str],
    ) -> Result<Self, QuestionError> {
        if text.len() > MAX_BYTES {
            return Err(QuestionError::TooLong(MAX_BYTES));
        }
        let mut environment = Env::stdlib();
        environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
        let expression = parse(text, &environment)?;
        let uses = types::check(&expression, &scope::types(views, members))?;

        let variables = views.iter().flat_map(|view| &view.0);
        let read = variables.filter(|variable| uses.variables.contains(&path(variable)));
        let reads = read.map(|it| (it.party.clone(), it.name.clone())).unique().collect();
        let environment = Arc::new(environment);
        Ok(Self { environment, expression, uses, reads, members, memory: Mutex::default() })
    }

    fn evaluate(&self, mut view: View) -> Result<bool, String> {
        let parties = view.0.iter().map(|variable| &variable.party).dedup().cloned().collect();
        view.0.retain(|variable| self.is_read(variable));
        let excerpt = Excerpt { parties, variables: view.0 };
        if let Some(&answer) = self.memory().answers.get(&excerpt) {
            return Ok(answer);
        }

        let mut context = Context::with_env(Arc::clone(&self.environment));
        let mut texts = BTreeSet::new();
        for (name, value) in excerpt.values(self.members) {
            scope::collect_texts(&value, &mut texts);
            context.add_variable_from_value(name, value);
        }
        let answer = match context.resolve(&self.expression) {
            Ok(Value::Bool(answer)) => answer,
            Ok(other) => return Err(format!("it is {}, and not true or false", other.type_of())),
            Err(error) => return Err(error.to_string()),
        };

        let mut memory = self.memory();
        memory.texts.extend(texts);
        if memory.answers.len() < REMEMBERED {
            memory.answers.insert(excerpt, answer);
        }
        Ok(answer)
    }

    fn is_read(&self, Variable { party, name, .. }: &Variable) -> bool {
        self.reads.iter().any(|read| (&read.0, &read.1) == (party, name))
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().expect("an evaluation does not panic")
    }
}
