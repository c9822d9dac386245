//! `lockstep conform --node`.

use std::path::PathBuf;
use std::time::Duration;

use lockstep_conformance::{NodeTester, Report};
use lockstep_reference::subscribe::Binding;

use crate::Error;
use crate::output::progress;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Live nodes")]
pub(super) struct Args {
    /// Test the node at this http:// or https:// address, publishing to fresh topics
    #[arg(
        long,
        value_name = "URL",
        group = "subject",
        requires = "binding",
        conflicts_with = "vectors"
    )]
    node: Option<String>,
    /// The API to test: v3 or d14n
    #[arg(long, requires = "node")]
    binding: Option<Binding>,
    /// The node's originator id on d14n
    #[arg(long, value_name = "ID", default_value_t = 100, requires = "node")]
    node_id: u32,
    /// Also publish through this other d14n node, whose envelopes reach the first; repeatable
    #[arg(long, value_name = "ID=URL", value_parser = originator, requires = "node")]
    originator: Vec<(u32, String)>,
    /// Trust this PEM certificate besides the system's
    #[arg(long, value_name = "FILE", requires = "node")]
    ca_cert: Option<PathBuf>,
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

fn originator(text: &str) -> Result<(u32, String), &'static str> {
    let parsed = text.split_once('=').and_then(|(id, url)| Some((id.parse().ok()?, url.into())));
    parsed.ok_or("give a node id and its URL, such as 200=http://127.0.0.1:5557")
}

impl Args {
    pub(super) fn tester(&self) -> Option<NodeTester> {
        let mut tester = NodeTester::new(self.node.clone()?, self.binding?);
        tester.node_id = self.node_id;
        tester.originators = self.originator.clone();
        tester.ca_cert = self.ca_cert.clone();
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
