//! `lockstep conform --node`.

use std::time::Duration;

use lockstep_conformance::{NodeTester, Report};

use crate::Error;
use crate::output::progress;
use crate::target::Target;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Live nodes")]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// Picks the random schedules
    #[arg(long, value_name = "N", default_value_t = 0, requires = "node")]
    seed: u64,
    /// How many random schedules to run
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u32).range(..=100_000), requires = "node")]
    schedules: u32,
    /// How long to keep one stream open [default: three keepalive intervals]
    #[arg(long, value_name = "DURATION", value_parser = crate::duration, requires = "node")]
    hold: Option<Duration>,
}

impl Args {
    pub(super) fn tester(&self) -> Option<NodeTester> {
        let mut tester = self.target.tester()?;
        tester.seed = self.seed;
        tester.schedules = self.schedules;
        tester.hold = self.hold;
        Some(tester)
    }
}

pub(super) fn run(mut tester: NodeTester, args: &super::Args) -> Result<Report, Error> {
    tester.only = args.only.clone();
    tester.timeout = args.timeout.unwrap_or(tester.timeout);
    let bar = progress("cases", 0);
    Ok(tokio::runtime::Runtime::new()?.block_on(tester.run(|_| bar.inc(1)))?)
}
