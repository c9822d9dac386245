//! What a run found.

use serde::Serialize;
use serde_json::Value;

use crate::Level;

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
}

impl Report {
    pub(crate) fn new(implementation: String, cases: Vec<CaseResult>) -> Self {
        let at = |level| Counts::of(cases.iter().filter(|case| case.level == level));
        let (core, hardened) = (at(Level::Core), at(Level::Hardened));
        Self { implementation, counts: Counts::of(cases.iter()), core, hardened, cases }
    }

    /// Whether no case at or below `level` failed.
    pub fn conforms(&self, level: Level) -> bool {
        self.cases.iter().all(|case| case.status != Status::Failed || case.level > level)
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
            *match case.status {
                Status::Passed => &mut counts.passed,
                Status::Failed => &mut counts.failed,
                Status::Skipped => &mut counts.skipped,
                Status::Inconclusive => &mut counts.inconclusive,
            } += 1;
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

    pub(crate) fn breach(requirement: &'static str, message: impl Into<String>) -> Self {
        let mut stop = Self::failed(message);
        stop.failure.broken = Some(requirement);
        stop
    }

    pub(crate) fn mismatch(what: &str, expected: &impl Serialize, actual: &impl Serialize) -> Self {
        let mut stop = Self::failed(format!("{what} is not as expected"));
        stop.failure.expected = Some(crate::json::to_value(expected));
        stop.failure.actual = Some(crate::json::to_value(actual));
        stop
    }

    /// Names the step, counted from 0, at which this happened.
    pub(crate) fn at(self, index: usize, step: &impl Serialize) -> Self {
        self.during(format!("{}: {}", index + 1, crate::json::to_value(step)))
    }

    pub(crate) fn during(mut self, step: impl Into<String>) -> Self {
        self.failure.step.get_or_insert(step.into());
        self
    }
}

/// Ends the case with a breach of `$requirement` unless `$holds`.
macro_rules! require {
    ($holds:expr, $requirement:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::report::Stop::breach($requirement, format!($($message)+)));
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
