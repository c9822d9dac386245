//! What a run found.

use serde::Serialize;
use serde_json::Value;

use crate::harness::{Level, Requirement};

/// The result of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What the implementation calls itself.
    pub implementation: String,
    /// Over all cases.
    #[serde(flatten)]
    pub counts: Counts,
    /// Over the core cases.
    pub core: Counts,
    /// Over the hardened cases.
    pub hardened: Counts,
    /// Each case, in the order given.
    pub cases: Vec<CaseResult>,
    /// Where the list of known failures is out of date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub surprises: Vec<String>,
    /// The ids of the suite's cases that were not selected.
    #[serde(skip)]
    pub(crate) left_out: Vec<String>,
}

impl Report {
    pub(crate) fn new(implementation: String, cases: Vec<CaseResult>) -> Self {
        Self {
            implementation,
            counts: Counts::of(cases.iter()),
            core: Counts::of(cases.iter().filter(|case| case.level == Level::Core)),
            hardened: Counts::of(cases.iter().filter(|case| case.level == Level::Hardened)),
            cases,
            surprises: Vec::new(),
            left_out: Vec::new(),
        }
    }

    /// Whether no case at or below `level` failed, unless excused, and there is no surprise.
    pub fn conforms(&self, level: Level) -> bool {
        let mut failures = self.cases.iter().filter(|case| case.status == Status::Failed);
        self.surprises.is_empty() && failures.all(|case| case.level > level || case.known_failure)
    }
}

/// How many cases ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// See [`Status::Passed`].
    pub passed: usize,
    /// See [`Status::Failed`].
    pub failed: usize,
    /// See [`Status::Skipped`].
    pub skipped: usize,
    /// See [`Status::Inconclusive`].
    pub inconclusive: usize,
}

impl Counts {
    fn of<'a>(cases: impl Iterator<Item = &'a CaseResult>) -> Self {
        let mut counts = Self::default();
        for case in cases {
            match case.status {
                Status::Passed => counts.passed += 1,
                Status::Failed => counts.failed += 1,
                Status::Skipped => counts.skipped += 1,
                Status::Inconclusive => counts.inconclusive += 1,
            }
        }
        counts
    }
}

/// The result of one case.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case's id.
    pub id: String,
    /// How it ended.
    pub status: Status,
    /// The requirements that it exercises.
    pub requirements: Vec<String>,
    /// The highest level among them.
    pub level: Level,
    /// Why it did not pass, if it did not.
    #[serde(flatten)]
    pub failure: Option<Failure>,
    /// Whether it failed, and a list of known failures excuses that.
    #[serde(skip_serializing_if = "crate::harness::json::is_default")]
    pub known_failure: bool,
    /// A command that runs just this case. Whoever knows one sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
}

impl CaseResult {
    pub(crate) fn new(id: &str, requirements: &[impl AsRef<str>], judged: Judged) -> Self {
        let stop = judged.err();
        Self {
            id: id.into(),
            status: stop.as_ref().map_or(Status::Passed, |stop| stop.status),
            requirements: requirements.iter().map(|id| id.as_ref().into()).collect(),
            level: Level::of(requirements),
            failure: stop.map(|stop| *stop.failure),
            known_failure: false,
            replay: None,
        }
    }

    /// What there is to say of a failure besides its message, as labels and texts.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let mut details = self.failure.as_ref().map_or(Vec::new(), Failure::details);
        if self.failure.as_ref().is_some_and(|failure| failure.broken.is_none())
            && !self.requirements.is_empty()
        {
            details.insert(0, ("Covers", self.requirements.join(", ")));
        }
        if let Some(command) = &self.replay {
            details.push(("Replay", command.clone()));
        }
        details
    }
}

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The implementation did what is required.
    Passed,
    /// It did not, or it could not be talked to.
    Failed,
    /// It does not support what the case needs.
    Skipped,
    /// The situation that the case is about did not arise.
    Inconclusive,
}

/// Why a case did not pass.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// What happened, in words.
    pub message: String,
    /// The requirement that a monitor saw broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broken: Option<&'static str>,
    /// The step at which it happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// What the case expects there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Value>,
    /// What the implementation gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<Value>,
}

impl Failure {
    /// Its fields other than the message, as labels and texts.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let broken = self.broken.and_then(Requirement::named);
        let rows = [
            ("Breaks", broken.map(ToString::to_string)),
            ("Step", self.step.clone()),
            ("Expected", self.expected.as_ref().map(ToString::to_string)),
            ("Actual", self.actual.as_ref().map(ToString::to_string)),
        ];
        rows.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }
}

/// What ends a case early.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stop {
    pub(crate) status: Status,
    pub(crate) failure: Box<Failure>,
}

/// Whether a case goes on.
pub(crate) type Judged<T = ()> = Result<T, Stop>;

impl Stop {
    pub(crate) fn failed(message: impl Into<String>) -> Self {
        let message = message.into();
        let failure = Failure { message, broken: None, step: None, expected: None, actual: None };
        Self { status: Status::Failed, failure: Box::new(failure) }
    }

    pub(crate) fn skipped(message: impl Into<String>) -> Self {
        Self { status: Status::Skipped, ..Self::failed(message) }
    }

    #[cfg(feature = "live")]
    pub(crate) fn inconclusive(message: impl Into<String>) -> Self {
        Self { status: Status::Inconclusive, ..Self::failed(message) }
    }

    pub(crate) fn breach(requirement: &'static str, message: impl Into<String>) -> Self {
        let mut stop = Self::failed(message);
        stop.failure.broken = Some(requirement);
        stop
    }

    pub(crate) fn mismatch(what: &str, expected: &impl Serialize, actual: &impl Serialize) -> Self {
        Self::failed(format!("{what} is not as expected")).showing(expected, actual)
    }

    pub(crate) fn showing(mut self, expected: &impl Serialize, actual: &impl Serialize) -> Self {
        self.failure.expected = Some(crate::harness::json::to_value(expected));
        self.failure.actual = Some(crate::harness::json::to_value(actual));
        self
    }

    /// Names the step, counted from 0, at which this happened.
    pub(crate) fn at(self, index: usize, step: &impl Serialize) -> Self {
        self.during(format!("{}: {}", index + 1, crate::harness::json::to_value(step)))
    }

    pub(crate) fn during(mut self, step: impl Into<String>) -> Self {
        self.failure.step.get_or_insert(step.into());
        self
    }
}

/// Ends the case with a breach of `$requirement` unless `$holds`. A pair in brackets gives what is
/// expected and what was seen.
macro_rules! require {
    ($holds:expr, $requirement:expr, [$expected:expr, $actual:expr], $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            let stop = $crate::harness::Stop::breach($requirement, format!($($message)+));
            return Err(stop.showing(&$expected, &$actual));
        }
    };
    ($holds:expr, $requirement:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::harness::Stop::breach($requirement, format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Fails unless `actual` equals `expected`.
pub(crate) fn same<T: PartialEq + Serialize>(what: &str, expected: &T, actual: &T) -> Judged {
    if expected == actual { Ok(()) } else { Err(Stop::mismatch(what, expected, actual)) }
}

/// Fails unless `actual` is one of `allowed`. An empty list allows anything.
pub(crate) fn one_of<T: PartialEq + Serialize>(what: &str, allowed: &[T], actual: &T) -> Judged {
    if allowed.is_empty() || allowed.contains(actual) {
        return Ok(());
    }
    Err(Stop::mismatch(what, &serde_json::json!({ "one_of": allowed }), actual))
}
