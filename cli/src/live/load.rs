//! `lockstep load`.

use std::time::Duration;

use lockstep_conformance::{BackendLoad, Load};
use serde_json::{Map, Value};

use crate::output::Stdout;
use crate::target::{Target, Tester};
use crate::{Error, Exit};

#[derive(clap::Args)]
#[command(after_help = "What it publishes stays on the node. Point it only at a node of your own.")]
#[command(mut_arg("node", |node| node.required(true)))]
pub(crate) struct Args {
    /// What to measure
    workload: Workload,
    #[command(flatten)]
    target: Target,
    /// The size of each message
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(..=4 << 20))]
    bytes: u32,
    /// For catch-up: the messages to publish and replay
    #[arg(long, value_name = "N", default_value_t = 20_000)]
    envelopes: u32,
    /// For catch-up: the topics that they are dealt to
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    topics: u32,
    /// For live: the streams to keep open
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    streams: u32,
    /// For live: how long to publish
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = crate::duration)]
    time: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, clap::ValueEnum)]
enum Workload {
    /// The rate at which history is replayed
    CatchUp,
    /// The time from a publish to its answer, and to its live delivery
    Live,
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let tester = args.target.tester()?;
    let [bytes, envelopes, topics, streams] =
        [args.bytes, args.envelopes, args.topics, args.streams].map(|n| n as usize);
    let figures = tokio::runtime::Runtime::new()?.block_on(async {
        match (tester, &args.workload) {
            (Tester::Waves(node), Workload::CatchUp) => {
                Load::connect(node).await?.catch_up(envelopes, bytes, topics).await
            }
            (Tester::Waves(node), Workload::Live) => {
                Load::connect(node).await?.live(streams, bytes, args.time).await
            }
            (Tester::Backend(node), Workload::CatchUp) => {
                BackendLoad::connect(&node).await?.catch_up(envelopes, bytes, topics).await
            }
            (Tester::Backend(node), Workload::Live) => {
                BackendLoad::connect(&node).await?.live(streams, bytes, args.time).await
            }
        }
    })?;
    if args.json {
        out.json(&Map::from_iter(figures.iter().map(|f| (f.name.into(), number(f.value)))))?;
    } else {
        let rows =
            figures.iter().map(|f| [f.name.into(), format!("{:.*}", decimals(f.value), f.value)]);
        out.table("", &rows.collect::<Vec<_>>())?;
    }
    Ok(Exit::Success)
}

fn decimals(value: f64) -> usize {
    if value.fract() == 0.0 || value >= 1e3 { 0 } else { 3 }
}

/// A count is written as an integer, so that a strict decoder takes it as one.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 { (value as u64).into() } else { value.into() }
}
