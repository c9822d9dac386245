//! The black-box tester for live nodes. docs/live-nodes.md is its manual.
//!
//! A case (`cases`, or a `schedule`) publishes and subscribes through a `fixture`, and only waits for
//! what must come. Everything that happens goes into a `journal`, on which the monitors then give
//! their `verdict`. An `attempt` that a stall of the `pulse` leaves in doubt is made again.

mod attempt;
mod cases;
mod fixture;
mod journal;
mod pulse;
mod schedule;
mod stream;
pub(crate) mod target;
mod verdict;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lockstep_reference::subscribe::Binding;
use tokio::task::JoinSet;

use self::cases::{Case, Pace};
use self::fixture::Fixture;
use self::target::Target;
use crate::harness::{CaseResult, Error, Interrupt, Level, Report, SuiteId};
use crate::vectors;

/// The cases of each phase, and how many run at once. The timed ones go first, so that the others'
/// load is not mistaken for the node's.
const PHASES: [(&[Pace], usize); 3] =
    [(&[Pace::Timed, Pace::Early], usize::MAX), (&[Pace::Busy], 6), (&[Pace::Heavy], 1)];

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
    /// How many random schedules to run. 24 by default.
    pub schedules: u32,
    /// How long to wait for something that is due. 5 s by default.
    pub timeout: Duration,
    /// How long one stream is kept open. By default, three keepalive intervals.
    pub hold: Option<Duration>,
    /// Selects cases, as [`Vectors::only`](crate::vectors::Vectors::only) does.
    pub only: Option<String>,
    /// A file or directory of saved schedules, to run in place of the built-in cases. The random
    /// schedules still run beside them, unless `schedules` is 0.
    pub vectors: Option<PathBuf>,
    /// The least level at which a case is judged. Core by default.
    pub level: Level,
    /// Ends the run early, which then reports the cases that had finished.
    pub interrupt: Interrupt,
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
            schedules: 24,
            timeout: Duration::from_secs(5),
            hold: None,
            only: None,
            vectors: None,
            level: Level::Core,
            interrupt: Interrupt::default(),
        }
    }

    /// Runs the cases on a multi-threaded tokio runtime, and tells `progress` each result. The
    /// errors are bad settings, and a node that cannot be reached or takes no publishes.
    pub async fn run(&self, mut progress: impl FnMut(&CaseResult)) -> Result<Report, Error> {
        let mut all = match &self.vectors {
            Some(path) => cases::saved(path)?,
            None => cases::built_in(self.binding),
        };
        all.extend(schedule::random(self.seed, self.schedules).into_iter().map(Case::random));
        let suite = SuiteId::of(all.iter().map(Case::fingerprint));
        let (cases, left_out) =
            vectors::choose(self.only.as_deref(), all, |case| (&case.id, &case.requirements))?;

        let mut results = vec![None; cases.len()];
        tokio::select! {
            played = self.play(&cases, &mut results, &mut progress) => played?,
            () = self.interrupt.requested() => {}
        }
        let unfinished = cases.into_iter().zip(&results).filter(|(_, result)| result.is_none());
        let not_run = unfinished.map(|(case, _)| case.id).collect();
        let name = format!("{} ({})", self.url, self.binding);
        let mut report = Report::new(name, suite, results.into_iter().flatten().collect());
        report.left_out = left_out;
        report.cut_off_before(not_run, "the run was stopped".into());
        Ok(report)
    }

    /// Dropping it ends the cases that are running.
    async fn play(
        &self,
        cases: &[Case],
        results: &mut [Option<CaseResult>],
        progress: &mut impl FnMut(&CaseResult),
    ) -> Result<(), Error> {
        let target = Arc::new(Target::probe(self).await?);
        let mut pulse = JoinSet::new();
        let beating = Arc::clone(&target);
        pulse.spawn(async move { beating.pulse.beat(Fixture::new(Arc::clone(&beating))).await });

        for (paces, at_once) in PHASES {
            let mut waiting = (0..cases.len()).filter(|&index| paces.contains(&cases[index].pace));
            let mut running = JoinSet::new();
            while !self.interrupt.is_requested() {
                for index in waiting.by_ref().take(at_once - running.len()) {
                    let result = attempt::result_of(Arc::clone(&target), cases[index].clone());
                    running.spawn(async move { (index, result.await) });
                }
                let Some(finished) = running.join_next().await else { break };
                let (index, result) = finished.expect("a case does not panic");
                progress(&result);
                results[index] = Some(result);
            }
        }
        Ok(())
    }
}
