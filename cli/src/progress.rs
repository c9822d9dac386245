//! Follows a run of `conform`: shows how far it is, and ends it on a signal or at the first failure.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use lockstep_conformance::{CaseResult, Interrupt, Level, Status};

use crate::output::{self, count};

/// How often progress is written where no bar can be drawn, as in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

#[cfg(unix)]
const SIGNALS: &[i32] = {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    &[SIGINT, SIGTERM, SIGHUP]
};
#[cfg(not(unix))]
const SIGNALS: &[i32] = signal_hook::consts::TERM_SIGNALS;

pub(crate) struct Progress {
    pub(crate) interrupt: Interrupt,
    is_signalled: Arc<AtomicBool>,
    /// The level at which one failure ends the run, if any does.
    fail_fast: Option<Level>,
    bar: ProgressBar,
    failed: usize,
    logged: Instant,
}

impl Progress {
    /// From here on a signal does not end the process, because an adapter would outlive it.
    pub(crate) fn start(fail_fast: Option<Level>) -> io::Result<Self> {
        let should_stop = Arc::default();
        let is_signalled = Arc::default();
        for &signal in SIGNALS {
            signal_hook::flag::register(signal, Arc::clone(&is_signalled))?;
            signal_hook::flag::register(signal, Arc::clone(&should_stop))?;
        }
        Ok(Self {
            interrupt: should_stop.into(),
            is_signalled,
            fail_fast,
            bar: ProgressBar::hidden(),
            failed: 0,
            logged: Instant::now(),
        })
    }

    /// Draws the bar. 0 cases means that their number is unknown.
    pub(crate) fn expect(&mut self, cases: usize) {
        self.bar = output::progress("cases", cases);
    }

    pub(crate) fn note(&mut self, case: &CaseResult) {
        self.bar.inc(1);
        if case.status == Status::Failed {
            self.failed += 1;
        }
        if self.fail_fast.is_some_and(|level| case.fails_at(level)) {
            self.interrupt.request();
        }
        if self.bar.is_hidden() && (case.has_hung() || self.logged.elapsed() >= LOG_INTERVAL) {
            self.log(case);
        }
    }

    fn log(&mut self, last: &CaseResult) {
        let mut line = count(self.bar.position() as usize);
        if let Some(cases @ 1..) = self.bar.length() {
            line += &format!(" of {}", count(cases as usize));
        }
        line += &format!(" cases, {} failed", count(self.failed));
        if last.has_hung() {
            line += &format!("; no answer in {}", last.id);
        }
        writeln!(io::stderr(), "{line}").ok();
        self.logged = Instant::now();
    }

    /// Clears the bar, and returns whether a signal came.
    pub(crate) fn finish(self) -> bool {
        self.is_signalled.load(Ordering::Relaxed)
    }
}
