//! The black-box tester for live nodes. docs/live-nodes.md is its manual.
//!
//! A case (`cases`) publishes and subscribes through a `fixture`, and only waits for what must come.
//! Everything that happens goes into a `journal`, which the monitors judge afterwards.

mod cases;
mod fixture;
mod journal;
mod stream;
pub(crate) mod target;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use lockstep_reference::subscribe::Binding;
use tokio::time::{Instant, sleep};

use self::cases::{Case, Pace};
use self::fixture::Fixture;
use self::target::Target;
use crate::areas::subscribe::format::Ending;
use crate::harness::{CaseResult, Error, Judged, Level, Report, Stop, SuiteId, json};
use crate::vectors;

/// The cases that run at once, apart from the timed ones.
const CONCURRENCY: usize = 6;

/// The timed cases take several keepalives, and a node may advertise one of 49 days.
const LONGEST_KEEPALIVE: Duration = Duration::from_secs(120);

/// Tests a node through its public API. It publishes well-formed messages to fresh topics.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeTester {
    /// The node, as `http://` or `https://` with host and port.
    pub url: String,
    /// The API to test.
    pub binding: Binding,
    /// The node's originator id on d14n. 100 by default.
    pub node_id: u32,
    /// The ids and URLs of other nodes, whose envelopes reach this one. Only d14n has them.
    pub originators: Vec<(u32, String)>,
    /// A PEM file with a certificate to trust besides the system's.
    pub ca_cert: Option<PathBuf>,
    /// Picks the random schedules. 0 by default.
    pub seed: u64,
    /// How many random schedules to run. 12 by default.
    pub schedules: u32,
    /// How long to wait for something that is due. 5 s by default.
    pub timeout: Duration,
    /// How long one stream is kept open. By default, three keepalive intervals.
    pub hold: Option<Duration>,
    /// Selects cases, as [`Vectors::only`](crate::vectors::Vectors::only) does.
    pub only: Option<String>,
}

impl NodeTester {
    /// A tester with the default settings.
    pub fn new(url: impl Into<String>, binding: Binding) -> Self {
        Self {
            url: url.into(),
            binding,
            node_id: 100,
            originators: Vec::new(),
            ca_cert: None,
            seed: 0,
            schedules: 12,
            timeout: Duration::from_secs(5),
            hold: None,
            only: None,
        }
    }

    /// Runs the cases on a multi-threaded tokio runtime, and tells `progress` each result. The
    /// errors are bad settings, and a node that cannot be reached or takes no publishes.
    pub async fn run(&self, mut progress: impl FnMut(&CaseResult)) -> Result<Report, Error> {
        let all = cases::all(self.binding, self.schedules);
        let suite = SuiteId::of(all.iter().map(|case| &case.id));
        let (cases, left_out) =
            vectors::choose(self.only.as_deref(), all, |case| (&case.id, case.requirements))?;
        let target = Arc::new(Target::probe(self).await?);

        let mut results = Vec::new();
        // The timed cases go first and alone, so that the others' load is not mistaken for the node's.
        for (timed, at_once) in [(true, usize::MAX), (false, CONCURRENCY)] {
            let phase = cases.iter().enumerate().filter(|(_, c)| (c.pace != Pace::Busy) == timed);
            let start = |(index, case): (usize, &Case)| {
                let task = tokio::spawn(play(Arc::clone(&target), case.clone()));
                async move { (index, task.await.expect("a case does not panic")) }
            };
            let phase: Vec<_> = phase.collect();
            let mut running =
                futures_util::stream::iter(phase).map(start).buffer_unordered(at_once);
            while let Some((index, judged)) = running.next().await {
                let result =
                    CaseResult::new(&cases[index].id, "node", cases[index].requirements, judged);
                progress(&result);
                results.push((index, result));
            }
        }
        results.sort_by_key(|&(index, _)| index);
        let results = results.into_iter().map(|(_, result)| result).collect();
        Ok(Report {
            left_out,
            ..Report::new(format!("{} ({})", self.url, self.binding), suite, results)
        })
    }
}

async fn play(target: Arc<Target>, case: Case) -> Judged {
    let timed = case.pace == Pace::Timed;
    if timed && target.keepalive > LONGEST_KEEPALIVE {
        return Err(Stop::skipped(format!(
            "it needs a keepalive of at most {LONGEST_KEEPALIVE:?}, and the node's is {:?}",
            target.keepalive
        )));
    }
    let fixture = Fixture::new(Arc::clone(&target), case.schedule);
    let mut lag = Duration::ZERO;
    let played = tokio::select! {
        played = (case.play)(fixture.clone()) => played,
        never = measure(&mut lag) => match never {},
    };
    // The monitors know best what went wrong, and the case only that something did not come.
    let audited = fixture.audit().await;
    let judged =
        fixture.journal().judge(Level::of(case.requirements), timed).and(played).and(audited);
    match judged {
        Err(stop) if depends_on_timers(&stop) && lag > target.keepalive / 4 => {
            let message = format!("this machine stalled for {lag:.0?}, so timers cannot be judged");
            Err(Stop::inconclusive(message))
        }
        other => other,
    }
}

/// Whether a tester that was itself late could have caused this failure.
fn depends_on_timers(stop: &Stop) -> bool {
    match stop.failure.broken {
        Some("SUB-22" | "SUB-23") => true,
        Some("SUB-26") => stop.failure.actual == Some(json::to_value(&Ending::DeadlineExceeded)),
        _ => false,
    }
}

/// Keeps the longest time by which this process was late.
async fn measure(lag: &mut Duration) -> std::convert::Infallible {
    const TICK: Duration = Duration::from_millis(20);
    loop {
        let due = Instant::now() + TICK;
        sleep(TICK).await;
        *lag = due.elapsed().max(*lag);
    }
}
