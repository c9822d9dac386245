//! One run of cases, in turn, on one adapter.

use super::{Adapter, CaseResult, Error, Greeting, Judged, Mishap, Report, Status, Stop, SuiteId};

/// Each hang costs a timeout, and each crash a start, so a run ends after this many in a row.
const MOST_HANGS: usize = 3;
const MOST_MISHAPS: usize = 25;

pub(crate) struct Session<'a> {
    pub(crate) adapter: &'a mut Adapter,
    greeting: Judged<Greeting>,
    cases: Vec<CaseResult>,
    /// What has befallen the adapter since it last got through a case.
    mishaps: Vec<Mishap>,
    not_run: Vec<String>,
}

impl<'a> Session<'a> {
    pub(crate) fn begin(adapter: &'a mut Adapter) -> Result<Self, Error> {
        let greeting = adapter.greet()?;
        Ok(Self { adapter, greeting, cases: Vec::new(), mishaps: Vec::new(), not_run: Vec::new() })
    }

    /// Skips a case that needs what the adapter lacks, and fails any if it did not say hello.
    pub(crate) fn check_supports<'b>(&self, needs: impl IntoIterator<Item = &'b str>) -> Judged {
        self.greeting.as_ref().map_err(Stop::clone)?.check_supports(needs)
    }

    /// Plays a case and tells `progress` its result, unless the run has been cut off.
    pub(crate) fn run_case(
        &mut self,
        id: &str,
        play: impl FnOnce(&mut Self) -> CaseResult,
        progress: &mut impl FnMut(&CaseResult),
    ) {
        if self.cut_off().is_some() {
            self.not_run.push(id.into());
            return;
        }
        let result = play(self);
        // An interrupt cuts the adapter off, which is no fault of the adapter's.
        if self.adapter.interrupt().is_requested() {
            self.not_run.push(id.into());
            return;
        }
        if result.status != Status::Skipped {
            match result.failure.as_ref().and_then(|failure| failure.mishap) {
                Some(mishap) => self.mishaps.push(mishap),
                None => self.mishaps.clear(),
            }
        }
        progress(&result);
        self.cases.push(result);
    }

    fn cut_off(&self) -> Option<String> {
        let hangs = self.mishaps.iter().filter(|&&mishap| mishap == Mishap::Hung).count();
        if self.adapter.interrupt().is_requested() {
            Some("the run was stopped".into())
        } else if hangs >= MOST_HANGS {
            Some(format!("the adapter gave no answer in {MOST_HANGS} cases in a row"))
        } else if self.mishaps.len() >= MOST_MISHAPS {
            Some(format!("the adapter had to be restarted in {MOST_MISHAPS} cases in a row"))
        } else {
            None
        }
    }

    /// `left_out` has the ids of the suite's cases that were not selected.
    pub(crate) fn report(self, suite: SuiteId, left_out: &[String]) -> Report {
        let cut_off = self.cut_off();
        let (name, supports) = match self.greeting {
            Ok(Greeting { name, supports, .. }) => (name, supports),
            Err(_) => ("the adapter".into(), Vec::new()),
        };
        let mut report = Report::new(name, suite, self.cases);
        report.left_out = left_out.into();
        report.kinds_to_decide = supports;
        if let Some(reason) = cut_off {
            report.cut_off_before(self.not_run, reason);
        }
        report
    }
}
