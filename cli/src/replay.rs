//! `lockstep replay`: that of every model, and what only the built-in ones can do with a saved schedule.

use std::path::PathBuf;
use std::time::Duration;

use lockstep_model::cli::{ReplayArgs, Workbench};

use crate::output::{self, Stdout};
use crate::{Error, Exit, live};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    replay: ReplayArgs,
    /// Write the schedule to this file as conformance vectors
    #[arg(long, value_name = "FILE")]
    vector_out: Option<PathBuf>,
    /// Play it on the client whose adapter this command starts, and say whether the violation appears.
    /// Give it twice to deal the members to two adapters in turn
    #[arg(long, value_name = "CMD")]
    #[arg(conflicts_with_all = ["design", "set", "member", "vector_out", "trace_out"])]
    client: Vec<String>,
    /// With --client: how long to wait for one answer [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = crate::duration, requires = "client")]
    timeout: Option<Duration>,
}

pub(crate) fn run(args: &Args, workbench: &Workbench, out: &mut Stdout) -> Result<Exit, Error> {
    let Args { replay, client, timeout, .. } = args;
    let saved = replay.read()?;
    if !client.is_empty() {
        let json = replay.wants_json();
        return live::replay_on_client(&replay.file, &saved, client, *timeout, json, out);
    }
    let exit = replay.run(&saved, workbench, out)?;
    if let Some(path) = &args.vector_out {
        let query = replay.query(&saved, workbench);
        output::save(path, &lockstep_conformance::vectors_of_trace(&saved, &query)?)?;
    }
    Ok(exit)
}
