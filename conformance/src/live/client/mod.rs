//! Tests a live client (docs/live-clients.md). The runner is its node, and decides the schedule.
//!
//! A case (`cases`) makes members act on a `stage`, whose `network` can hold, split and lose their
//! requests. Then the faults stop (`group`), and the `monitor` judges the `history`.

mod cases;
mod group;
mod history;
mod monitor;
mod network;
mod stage;
#[cfg(test)]
mod tests;

use std::time::Duration;

use self::cases::Case;
use self::history::History;
use self::stage::Stage;
use crate::areas::client_protocol::{Done, KIND, Op};
use crate::harness::{Adapter, CaseResult, Error, Judged, Link, Report, Session, SuiteId};
use crate::vectors::choose;

/// The longest wait for anything that must happen. CON-14 allows a minute to reconnect.
const PATIENCE: Duration = Duration::from_secs(60);

/// The cases that test a live client.
pub struct ClientSuite {
    cases: Vec<&'static Case>,
    left_out: Vec<String>,
}

impl ClientSuite {
    /// Every case.
    pub fn built_in() -> Self {
        Self { cases: cases::all().collect(), left_out: Vec::new() }
    }

    /// Keeps the cases that `pattern` selects, as [`Vectors::only`] does.
    ///
    /// [`Vectors::only`]: crate::vectors::Vectors::only
    pub fn only(self, pattern: &str) -> Result<Self, Error> {
        let (cases, left_out) = choose(Some(pattern), self.cases, |c| (c.id, c.requirements))?;
        Ok(Self { cases, left_out: [self.left_out, left_out].concat() })
    }

    /// The ids of its cases, in the order in which they run.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.cases.iter().map(|case| case.id)
    }

    /// Plays every case to the client behind `adapter`, and tells `progress` each result. The only
    /// error is a command that cannot be run at all. Call it outside any tokio runtime.
    pub fn run(
        &self,
        adapter: &mut Adapter,
        mut progress: impl FnMut(&CaseResult),
    ) -> Result<Report, Error> {
        let mut session = Session::begin(adapter)?;
        for case in &self.cases {
            session.run_case(case.id, |session| result_of(case, session), &mut progress);
        }
        let suite = SuiteId::of(cases::all().map(|case| case.id));
        Ok(session.report(suite, &self.left_out))
    }
}

fn result_of(case: &Case, session: &mut Session) -> CaseResult {
    let judged = session
        .check_supports(case.setup.needs())
        .and_then(|()| judge(case, session.adapter.link(), PATIENCE));
    CaseResult::new(case.id, KIND, case.requirements, judged)
}

fn judge(case: &Case, link: &mut dyn Link, patience: Duration) -> Judged {
    match play(case, link, patience)? {
        Some(history) => monitor::judge(&history),
        None => Ok(()),
    }
}

/// A case that stops its group has made all its checks itself, and leaves no history.
fn play(case: &Case, link: &mut dyn Link, patience: Duration) -> Judged<Option<History>> {
    let mut stage = Stage::new(link, case.setup.keepalive, patience)?;
    let played = stage
        .set_up(&case.setup)
        .and_then(|()| (case.play)(&mut stage))
        .and_then(|()| if stage.has_stopped { Ok(None) } else { stage.settle().map(Some) })
        .map_err(|stop| match stage.steps.iter().enumerate().next_back() {
            Some((number, step)) => stop.during(format!("{number}: {step}")),
            None => stop,
        });
    // The members close before their node and their files go. `start` would close them too.
    stage.ask::<Done>(Op::End).ok();
    played
}
