//! How one case ends.

use serde::Serialize;
use serde_json::Value;

use super::json::printable;
use super::{Diagram, Level, Line, Requirement};

/// The result of one case.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case's id.
    pub id: String,
    /// Its kind, which is `node` or `client` in a live test.
    pub kind: &'static str,
    /// How it ended.
    pub status: Status,
    /// The requirements that it exercises.
    pub requirements: Vec<String>,
    /// The level of the requirement that was seen broken, or else the highest among those.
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
    /// A random schedule that failed, as a line of a vector file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vector: Option<Value>,
    /// Whether that schedule has been shrunk, in a test of a live client.
    #[serde(skip_serializing_if = "crate::harness::json::is_default")]
    pub shrunk: bool,
    /// Whether a list of known failures names it.
    #[serde(skip)]
    pub(crate) is_listed: bool,
}

impl CaseResult {
    pub(crate) fn new(
        id: &str,
        kind: &'static str,
        requirements: &[impl AsRef<str>],
        judged: Judged,
    ) -> Self {
        let stop = judged.err();
        Self {
            id: id.into(),
            kind,
            status: stop.as_ref().map_or(Status::Passed, |stop| stop.status),
            requirements: requirements.iter().map(|id| id.as_ref().into()).collect(),
            level: stop.as_ref().and_then(Stop::level).unwrap_or(Level::of(requirements)),
            failure: stop.map(|stop| *stop.failure),
            known_failure: false,
            replay: None,
            vector: None,
            shrunk: false,
            is_listed: false,
        }
    }

    /// Keeps the random schedule that failed, so that it can be saved as a case.
    pub(crate) fn keep_schedule(&mut self, input: Value, expect: Value) {
        let mut requirements = self.requirements.clone();
        let broken = self.failure.as_ref().and_then(|failure| failure.broken);
        if let Some(broken) = broken.filter(|&id| !requirements.iter().any(|other| other == id)) {
            requirements.push(broken.into());
        }
        let line = Line {
            id: format!("{}-saved", self.id),
            kind: self.kind.into(),
            note: self.failure.as_ref().map_or(String::new(), |failure| failure.message.clone()),
            requirements,
            input,
            expect,
        };
        self.vector = Some(super::json::to_value(&line));
    }

    /// Whether it makes a run at `level` fail.
    pub fn fails_at(&self, level: Level) -> bool {
        self.status == Status::Failed && self.level <= level && !self.known_failure
    }

    /// Whether it failed because the adapter gave no answer in time.
    pub fn has_hung(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.mishap == Some(Mishap::Hung))
    }

    /// Whether the implementation's behaviour was judged. A crash says nothing about any rule.
    pub(crate) fn is_decided(&self) -> bool {
        let is_about_a_rule =
            |failure: &Failure| failure.broken.is_some() || failure.expected.is_some();
        match self.status {
            Status::Passed => true,
            Status::Failed => {
                self.known_failure || self.failure.as_ref().is_some_and(is_about_a_rule)
            }
            Status::Skipped | Status::Inconclusive => false,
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
    /// What happened, in a test of a live client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagram: Option<Diagram>,
    #[serde(skip)]
    pub(crate) mishap: Option<Mishap>,
    /// Whether it is only that something did not happen in time.
    #[serde(skip)]
    pub(crate) is_timeout: bool,
}

/// Why an adapter has to be started again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mishap {
    Hung,
    /// It exited, or printed what is no answer.
    Broke,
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
        rows.into_iter().filter_map(|(label, text)| Some((label, printable(&text?)))).collect()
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
        let failure = Failure {
            // It may quote an adapter or a file, and is shown on a terminal.
            message: printable(&message.into()),
            broken: None,
            step: None,
            expected: None,
            actual: None,
            diagram: None,
            mishap: None,
            is_timeout: false,
        };
        Self { status: Status::Failed, failure: Box::new(failure) }
    }

    pub(crate) fn after_mishap(mishap: Mishap, message: impl Into<String>) -> Self {
        let mut stop = Self::failed(message);
        stop.failure.mishap = Some(mishap);
        stop
    }

    /// The level of the requirement that it names as broken.
    pub(crate) fn level(&self) -> Option<Level> {
        Some(Requirement::named(self.failure.broken?)?.level)
    }

    /// Whether `other`, from a shorter schedule, is the same failure.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.status == other.status
            && self.failure.broken == other.failure.broken
            && self.failure.mishap == other.failure.mishap
    }

    pub(crate) fn skipped(message: impl Into<String>) -> Self {
        Self { status: Status::Skipped, ..Self::failed(message) }
    }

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
