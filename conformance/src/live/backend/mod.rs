//! The black-box tester for `xmtp.backend.v1`. docs/live-backends.md is its manual.
//!
//! A case (`cases`) publishes and queries through a `rig`, which checks every answer against what the case has
//! published. Its streams (`call`) are judged by the monitor that judges adapters.

pub(super) mod api;
mod call;
mod cases;
pub(super) mod envelopes;
mod rig;

use std::path::PathBuf;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use lockstep_reference::subscribe::Binding;
use lockstep_reference::wire::backend::LimitsConfiguration;
use tokio::time::sleep;
use tonic::transport::Endpoint;

use self::api::Api;
use self::cases::{Case, Pace};
use self::rig::Rig;
use super::node::NodeTester;
use super::node::target::{describe, endpoints};
use crate::harness::{CaseResult, Error, Interrupt, Judged, Report, SuiteId};
use crate::vectors;

/// How many of the quick cases run at once.
const AT_ONCE: usize = 4;

/// How often a case is played, if a limit on the caller's rate ends one of its streams each time.
const TRIES: usize = 5;

/// Tests a server of `xmtp.backend.v1` through its public API. It publishes to fresh topics.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackendTester {
    /// The server, as `http://` or `https://` with host and port.
    pub url: String,
    /// A PEM file with a certificate to trust besides the system's.
    pub ca_cert: Option<PathBuf>,
    /// Picks the random schedules. 0 by default.
    pub seed: u64,
    /// How many random schedules to run. 12 by default.
    pub schedules: u32,
    /// How long to wait for something that is due. 30 s by default, since a backend may delay a catch-up.
    pub timeout: Duration,
    /// How long the server lets a Ping go unanswered, which it does not publish. By default this is 90 s, or
    /// three keepalive intervals if that is longer.
    pub pong_wait: Option<Duration>,
    /// Selects cases, as [`Vectors::only`](crate::vectors::Vectors::only) does.
    pub only: Option<String>,
    /// Ends the run early, which then reports the cases that had finished.
    pub interrupt: Interrupt,
}

/// What the cases of a run share.
struct Target<'a> {
    settings: &'a BackendTester,
    endpoint: Endpoint,
    limits: LimitsConfiguration,
}

impl BackendTester {
    /// A tester with the default settings.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            ca_cert: None,
            seed: 0,
            schedules: 12,
            timeout: Duration::from_secs(30),
            pong_wait: None,
            only: None,
            interrupt: Interrupt::default(),
        }
    }

    /// Runs the cases on a tokio runtime, and tells `progress` each result. The errors are bad settings,
    /// and a server that cannot be reached, gives no configuration or does not admit the tester.
    pub async fn run(&self, mut progress: impl FnMut(&CaseResult)) -> Result<Report, Error> {
        let all = cases::all(self.seed, self.schedules);
        let suite = SuiteId::of(all.iter().map(Case::fingerprint));
        let (cases, left_out) =
            vectors::choose(self.only.as_deref(), all, |case| (&case.id, case.requirements))?;

        let mut results = vec![None; cases.len()];
        tokio::select! {
            played = self.play(&cases, &mut results, &mut progress) => played?,
            () = self.interrupt.requested() => {}
        }
        let unfinished = cases.into_iter().zip(&results).filter(|(_, result)| result.is_none());
        let not_run = unfinished.map(|(case, _)| case.id).collect();
        let name = format!("{} (backend)", self.url);
        let mut report = Report::new(name, suite, results.into_iter().flatten().collect());
        report.left_out = left_out;
        report.cut_off_before(not_run, "the run was stopped".into());
        Ok(report)
    }

    /// The timed cases only wait, so they run beside the rest. The heavy ones come last and one at a time, so
    /// that each can have the whole of a rate limit.
    async fn play(
        &self,
        cases: &[Case],
        results: &mut [Option<CaseResult>],
        progress: &mut impl FnMut(&CaseResult),
    ) -> Result<(), Error> {
        let (endpoint, limits) = self.probe().await?;
        let target = &Target { settings: self, endpoint, limits };
        let [timed, quick, heavy] = [Pace::Timed, Pace::Quick, Pace::Heavy].map(|pace| {
            let chosen = cases.iter().enumerate().filter(move |(_, case)| case.pace == pace);
            stream::iter(chosen)
                .map(move |(index, case)| async move { (index, target.play(case).await) })
        });
        let untimed = quick.buffer_unordered(AT_ONCE).chain(heavy.buffered(1));
        let mut played =
            std::pin::pin!(stream::select(timed.buffer_unordered(usize::MAX), untimed));
        while let Some((index, judged)) = played.next().await {
            let Case { id, requirements, .. } = &cases[index];
            let result = CaseResult::new(id, "node", requirements, judged);
            progress(&result);
            results[index] = Some(result);
        }
        Ok(())
    }

    /// Checks that the cases can run at all, and reads the limits.
    pub(super) async fn probe(&self) -> Result<(Endpoint, LimitsConfiguration), Error> {
        let mut address = NodeTester::new(&self.url, Binding::V3);
        address.ca_cert = self.ca_cert.clone();
        let (_, endpoint) = endpoints(&address).await?.remove(0);

        let unusable = |problem| Error::Node { url: self.url.clone(), problem };
        let api = Api::new(&endpoint, self.timeout.max(address.timeout));
        let configuration = match api.configuration().await {
            Ok(answer) => answer.map_err(|status| {
                unusable(format!("GetConfiguration fails with {}", describe(&status)))
            })?,
            Err(stop) => return Err(unusable(stop.failure.message)),
        };
        // Every other call needs a credential where the backend asks for one, and the tester has none.
        if let Ok(Err(status)) = api.newest(&[envelopes::Group::fresh().topic], false).await
            && matches!(status.code(), tonic::Code::Unauthenticated | tonic::Code::PermissionDenied)
        {
            return Err(unusable(format!("it does not admit the tester: {}", describe(&status))));
        }
        Ok((endpoint, configuration.limits.unwrap_or_default().or_defaults()))
    }
}

impl Target<'_> {
    async fn play(&self, case: &Case) -> Judged {
        let mut tries = 0;
        loop {
            tries += 1;
            let mut rig = Rig::new(&self.endpoint, self.limits, self.settings);
            let judged = case.play(&mut rig).await;
            match rig.retry_after.get() {
                Some(&delay) if judged.is_err() && tries < TRIES => sleep(delay).await,
                _ => return judged,
            }
        }
    }
}
