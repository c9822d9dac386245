//! The arguments that select cases, for any subject.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use lockstep_conformance::Level;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Cases {
    /// Use the cases of this file or directory in place of the built-in ones
    #[arg(long, value_name = "PATH")]
    pub(crate) vectors: Option<PathBuf>,
    /// With --client: play only this schedule, as the Replay line of a failure gives it
    #[arg(long, value_name = "JSON", requires = "client")]
    #[arg(conflicts_with_all = ["node", "adapter", "vectors", "schedules"])]
    pub(crate) play: Option<String>,
    /// Run only the cases of this kind, such as intents or subscribe; repeatable
    #[arg(long, conflicts_with_all = ["node", "client"])]
    pub(crate) kind: Vec<String>,
    /// Run only what matches: an id, part of one, a pattern with *, or a requirement id
    #[arg(long, value_name = "PATTERN")]
    pub(crate) only: Option<String>,
    /// Picks the random schedules
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// How many random schedules to run, of each kind [default: a number that suits the kind]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100_000))]
    pub(crate) schedules: Option<u32>,
    /// The highest level whose failures change the exit code: core or hardened
    #[arg(long, default_value = "core")]
    pub(crate) level: Level,
    /// How long to wait for one answer [default: 5s, or 30s with --client]
    #[arg(long, value_name = "DURATION", value_parser = crate::duration)]
    pub(crate) timeout: Option<Duration>,
    /// With --client: play this many cases at a time, each with an adapter of its own [default: 1]
    #[arg(long, value_name = "N", requires = "client", conflicts_with_all = ["node", "adapter"])]
    pub(crate) jobs: Option<NonZeroUsize>,
}
