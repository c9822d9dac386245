//! Judges recordings, a line at a time. docs/traces.md gives their formats.

use std::io::BufRead;
use std::path::Path;

use lockstep_reference::subscribe::Binding;
use serde::Serialize;

use crate::areas;
use crate::harness::lines::Lines;
use crate::harness::{Error, Failure, Judge, Level, Status, Stop, json};

/// The newest version of both formats. A line without `version` has version 1.
const VERSION: u64 = 1;

/// A frame of 25 MiB takes twice that in hex.
const MAX_LINE_MIB: u64 = 64;

/// How to judge a recording.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validator {
    /// The binding of the streams that name none. v3 by default.
    pub binding: Binding,
    /// The highest level of requirement to judge by. Core by default.
    pub level: Level,
}

/// The result of [`Validator::validate`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// `subscribe` or `intents`.
    pub kind: &'static str,
    /// Passed, failed, or inconclusive if the monitor could not follow.
    pub status: Status,
    /// How many lines were judged.
    pub lines: usize,
    /// Where judging stopped, unless the recording passed.
    #[serde(flatten)]
    pub violation: Option<Violation>,
}

/// The first line that breaks a requirement.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// Its number, counted from 1.
    pub line: usize,
    /// What it breaks.
    #[serde(flatten)]
    pub failure: Failure,
}

impl Default for Validator {
    fn default() -> Self {
        Self { binding: Binding::V3, level: Level::Core }
    }
}

impl Validator {
    /// Judges a Subscribe trace or an intent log, up to its first broken requirement. `path` only
    /// names it in errors.
    pub fn validate(&self, path: &Path, text: impl BufRead) -> Result<Validation, Error> {
        let mut judge: Option<(&str, Box<dyn Judge>)> = None;
        let mut lines = 0;
        let mut last_line = 0;
        for (line, value) in Lines::up_to(MAX_LINE_MIB, text).json() {
            let at = |problem| Error::Line { path: path.into(), line, problem };
            let value = value.map_err(|error| error.at(path, line))?;
            json::check_line(&value, "record", VERSION).map_err(at)?;
            let (kind, judge) = match &mut judge {
                Some(chosen) => chosen,
                None => {
                    let format = areas::trace_format(&value).map_err(at)?;
                    judge.insert((format.kind, (format.judge)(self.binding, self.level)))
                }
            };
            lines += 1;
            last_line = line;
            if let Err(stop) = judge.line(line, &value).map_err(at)? {
                return Ok(Validation::stopped(kind, lines, line, stop));
            }
        }
        let (kind, mut judge) = judge.ok_or_else(|| Error::EmptyTrace(path.into()))?;
        match judge.finish() {
            Ok(()) => Ok(Validation { kind, status: Status::Passed, lines, violation: None }),
            Err(stop) => Ok(Validation::stopped(kind, lines, last_line, stop)),
        }
    }
}

impl Validation {
    fn stopped(kind: &'static str, lines: usize, line: usize, stop: Stop) -> Self {
        let violation = Some(Violation { line, failure: *stop.failure });
        Self { kind, status: stop.status, lines, violation }
    }
}
