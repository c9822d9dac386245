//! Plays vectors to an adapter.

use serde_json::Value;

use super::{Vector, Vectors};
use crate::areas::{self, client_protocol};
use crate::harness::json::excerpt;
use crate::harness::{Adapter, Case, CaseResult, Error, Judged, Level, Link, Mishap, Report};
use crate::harness::{Greeting, Session, Shrinker, Status, Stop};

/// The random schedules of one level that a run shrinks. Each breaks another requirement.
const MOST_SHRUNK: usize = 3;

/// The shorter schedules that are tried for each.
const SHRINK_TRIALS: usize = 1_000;

/// The work that all of them may take, counted in the JSON values of their answers. A trial that lets
/// much time pass, or whose answers repeat a history, costs far more than its size suggests.
const SHRINK_WORK: usize = 1_000_000;

/// The work of an exchange itself, in that unit.
const EXCHANGE_WORK: usize = 15;

/// Plays every case, and tells `progress` each result. Whatever an adapter does wrong fails a case,
/// and the run goes on unless the adapter keeps hanging or crashing. The only error is a command
/// that cannot be run at all.
pub fn run(
    vectors: &Vectors,
    adapter: &mut Adapter,
    mut progress: impl FnMut(&CaseResult),
) -> Result<Report, Error> {
    let mut session = Session::begin(adapter)?;
    let mut runner = Runner { level: vectors.level, shrunk: Vec::new() };
    for vector in vectors.iter() {
        session.run_case(vector.id(), |session| runner.result_of(vector, session), &mut progress);
    }
    let mut report = session.report(vectors.suite(), &vectors.left_out());
    report.warnings = unknown_names(&report.kinds_to_decide);
    report.kinds_to_decide.extend(vectors.kinds.iter().cloned());
    Ok(report)
}

struct Runner {
    /// The least level at which a case is judged.
    level: Level,
    /// The level and the broken requirement of each failure that has been shrunk.
    shrunk: Vec<(Level, Option<&'static str>)>,
}

impl Runner {
    fn result_of(&mut self, vector: &Vector, session: &mut Session) -> CaseResult {
        let level = vector.level().max(self.level);
        let mut judged = play(vector, level, session);
        let mut schedule = None;
        if let Err(stop) = &mut judged
            && stop.status == Status::Failed
            && session.check_supports([]).is_ok()
            && let Some(mut input) = vector.draw()
        {
            let level = stop.level().unwrap_or(level);
            if self.takes_up(level, stop) {
                input = shrink(vector, input, level, stop, session.adapter.link());
            }
            schedule = Some(input);
        }

        let mut result = CaseResult::new(vector.id(), vector.kind(), vector.requirements(), judged);
        if let Some(input) = schedule
            && let Ok(case) = (vector.kind.unwritten)(&input)
        {
            result.keep_schedule(input, case.expect());
        }
        result
    }

    /// Whether to shrink this failure. One above the run's level was not asked about, one fault fails
    /// many schedules, and each trial of a hang would cost a timeout.
    fn takes_up(&mut self, level: Level, stop: &Stop) -> bool {
        let failure = (level, stop.failure.broken);
        let of_level = self.shrunk.iter().filter(|(other, _)| *other == level).count();
        let is_hang = stop.failure.mishap == Some(Mishap::Hung);
        if level > self.level
            || is_hang
            || of_level == MOST_SHRUNK
            || self.shrunk.contains(&failure)
        {
            return false;
        }
        self.shrunk.push(failure);
        true
    }
}

fn play(vector: &Vector, level: Level, session: &mut Session) -> Judged {
    session.check_supports([vector.kind()])?;
    let case = vector.case()?;
    session.check_supports(case.needs())?;
    judge(case.as_ref(), level, session.adapter.link())
}

/// A case ends at its first failure. If that is a hardened one, it may hide a core one, so the case
/// is played again for the core rules alone.
fn judge(case: &dyn Case, level: Level, link: &mut dyn Link) -> Judged {
    let Err(stop) = case.play(level, link) else { return Ok(()) };
    let may_hide_a_core_failure = level == Level::Hardened
        && stop.status == Status::Failed
        && stop.failure.mishap.is_none()
        && stop.level() != Some(Level::Core);
    if may_hide_a_core_failure
        && let Err(second) = case.play_for_core_rules(link)
        && second.level() == Some(Level::Core)
    {
        return Err(second);
    }
    Err(stop)
}

/// The smallest part of `input` that fails as `stop` says. `stop` becomes the failure of that part.
fn shrink(
    vector: &Vector,
    input: Value,
    level: Level,
    stop: &mut Stop,
    link: &mut dyn Link,
) -> Value {
    // A crash costs a start of the adapter in every trial that keeps it.
    let trials = if stop.failure.mishap.is_some() { SHRINK_TRIALS / 10 } else { SHRINK_TRIALS };
    let mut shrinker = Shrinker::new(input, trials);
    let mut link = Metered { link, work: 0 };
    while link.work < SHRINK_WORK
        && let Some(candidate) = shrinker.candidate()
    {
        let Ok(case) = (vector.kind.unwritten)(&candidate) else { continue };
        match case.play(level, &mut link) {
            Err(again) if again.is_like(stop) => {
                *stop = again;
                shrinker.keep(candidate);
            }
            Err(other) if other.failure.mishap == Some(Mishap::Hung) => break,
            _ => {}
        }
    }
    shrinker.smallest()
}

/// A link that counts the work of its exchanges.
struct Metered<'a> {
    link: &'a mut dyn Link,
    work: usize,
}

impl Link for Metered<'_> {
    fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        self.link.greet()
    }

    fn exchange(&mut self, line: Value) -> Judged<Value> {
        let answer = self.link.exchange(line)?;
        self.work += EXCHANGE_WORK + count_values(&answer);
        Ok(answer)
    }

    fn reset(&mut self) {
        self.link.reset();
    }
}

fn count_values(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(count_values).sum::<usize>(),
        Value::Object(fields) => 1 + fields.values().map(count_values).sum::<usize>(),
        _ => 1,
    }
}

/// A warning for each name in `supports` that no case needs, and that is probably misspelt.
pub(crate) fn unknown_names(supports: &[String]) -> Vec<String> {
    let mut known: Vec<_> = areas::kinds().map(|kind| kind.name).collect();
    known.push(client_protocol::KIND);
    known.extend(areas::features());
    let mut warnings = Vec::new();
    for name in supports.iter().filter(|name| !known.contains(&name.as_str())).take(10) {
        warnings.push(format!(
            "the adapter supports `{}`, which no case needs; choose from: {}",
            excerpt(name),
            known.join(", ")
        ));
    }
    warnings
}
