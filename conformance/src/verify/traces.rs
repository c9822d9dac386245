//! Judges recordings, a line at a time. docs/traces.md gives their formats.

use std::io::BufRead;
use std::path::Path;

use lockstep_reference::subscribe::Binding;
use serde::Serialize;
use serde_json::Value;

use crate::areas;
use crate::harness::lines::Lines;
use crate::harness::{
    BadLine, Error, Failure, Judge, Judged, Level, Status, Stop, TraceFormat, json,
};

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
    /// Passed, failed, or inconclusive if a part could not be judged or there was nothing to judge.
    pub status: Status,
    /// How many lines were judged.
    pub lines: usize,
    /// Where judging stopped, unless the recording passed.
    #[serde(flatten)]
    pub violation: Option<Violation>,
}

/// The line that breaks a requirement, or by which the recording is left undecided.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// Its number, counted from 1.
    pub line: usize,
    /// What it breaks, or why it is undecided.
    #[serde(flatten)]
    pub failure: Failure,
}

impl Default for Validator {
    fn default() -> Self {
        Self { binding: Binding::V3, level: Level::Core }
    }
}

impl Validator {
    /// Judges a Subscribe trace or an intent log, up to its first broken core requirement. A broken
    /// hardened one is reported if no core one follows. `path` only names the recording in errors.
    pub fn validate(&self, path: &Path, text: impl BufRead) -> Result<Validation, Error> {
        let mut records = Lines::up_to(MAX_LINE_MIB, text).json();
        let mut panel = None;
        while let Some((line, value)) = records.next() {
            let at = |problem| Error::Line { path: path.into(), line, problem };
            let value = value.map_err(|error| error.at(path, line))?;
            json::check_line(&value, "record", VERSION).map_err(at)?;
            let panel = match &mut panel {
                Some(panel) => panel,
                None => panel.insert(Panel::new(areas::trace_format(&value).map_err(at)?, self)),
            };
            if let Err(stop) = panel.line(line, &value).map_err(at)? {
                let mut rest = records.map_while(|(line, value)| Some((line, value.ok()?)));
                panel.core.vet(&mut rest).map_err(|bad| bad_line(path, bad))?;
                return Ok(panel.validation(Some((line, stop))));
            }
        }
        let mut panel = panel.ok_or_else(|| Error::EmptyTrace(path.into()))?;
        let stopped = panel.finish().map_err(|bad| bad_line(path, bad))?;
        Ok(panel.validation(stopped))
    }
}

/// The judges of one recording. A judge ends at its first breach, so the core rules have their own.
struct Panel {
    kind: &'static str,
    core: Box<dyn Judge>,
    hardened: Option<Box<dyn Judge>>,
    /// Where and why the hardened judge has ended.
    hardened_stop: Option<(usize, Stop)>,
    lines: usize,
    last_line: usize,
}

impl Panel {
    fn new(format: &TraceFormat, &Validator { binding, level }: &Validator) -> Self {
        Self {
            kind: format.kind,
            core: (format.judge)(binding, Level::Core),
            hardened: (level > Level::Core).then(|| (format.judge)(binding, level)),
            hardened_stop: None,
            lines: 0,
            last_line: 0,
        }
    }

    /// Gives what the core judge says.
    fn line(&mut self, number: usize, line: &Value) -> Result<Judged, String> {
        self.lines += 1;
        self.last_line = number;
        if let Some(hardened) = &mut self.hardened
            && let Err(stop) = hardened.line(number, line)?
        {
            self.hardened_stop = Some((number, stop));
            self.hardened = None;
        }
        self.core.line(number, line)
    }

    fn finish(&mut self) -> Result<Option<(usize, Stop)>, BadLine> {
        if let Some(Err(stop)) = self.hardened.as_mut().map(|judge| judge.finish()) {
            self.hardened_stop = Some((self.last_line, stop));
        }
        let core_stop = self.core.finish().err();
        if core_stop.is_some() || self.hardened_stop.is_some() {
            self.core.vet(&mut std::iter::empty())?;
        }
        Ok(core_stop.map(|stop| (self.last_line, stop)))
    }

    /// A breach counts for more than what was not decided, and a core one for most.
    fn validation(&mut self, core_stop: Option<(usize, Stop)>) -> Validation {
        let stops = core_stop.into_iter().chain(self.hardened_stop.take());
        let (status, violation) = match stops.min_by_key(|(_, stop)| stop.status != Status::Failed)
        {
            Some((line, stop)) => (stop.status, Some(Violation { line, failure: *stop.failure })),
            None => (Status::Passed, None),
        };
        Validation { kind: self.kind, status, lines: self.lines, violation }
    }
}

fn bad_line(path: &Path, BadLine { line, problem }: BadLine) -> Error {
    Error::Line { path: path.into(), line, problem }
}
