//! `lockstep replay`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lockstep_conformance::Requirement;
use lockstep_model::{Model, SavedTrace};

use super::{Output, Settings, print_heading};
use crate::output::{self, Stdout};
use crate::{Error, Exit, live};

const MAX_MIB: u64 = 64;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An .itf.json file that --trace-out wrote
    file: PathBuf,
    /// Run it on this design in place of its own, and of those that its members had
    #[arg(long, value_name = "NAME")]
    design: Option<String>,
    #[command(flatten)]
    settings: Settings,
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
    #[command(flatten)]
    output: Output,
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let saved = read(&args.file).map_err(output::naming(&args.file))?;
    if !args.client.is_empty() {
        let json = args.output.json;
        return live::replay_on_client(&args.file, &saved, &args.client, args.timeout, json, out);
    }
    let query = args.design.as_ref().map_or_else(|| saved.query(), |design| saved.query_on(design));
    let query = args.settings.apply(query);
    let replay = Model::named(saved.model()).and_then(|model| model.replay(&saved, &query));
    let mut replay = replay.map_err(io::Error::other).map_err(output::naming(&args.file))?;
    for violation in &mut replay.violations {
        Requirement::explain(violation);
    }

    if args.output.json {
        out.json(&replay)?;
    } else {
        print_heading(replay.model, replay.design, &replay.members, out)?;
        if !replay.skipped.is_empty() {
            writeln!(
                out,
                "This design cannot take the saved steps {:?}, which are left out.",
                replay.skipped
            )?;
        }
        for violation in &replay.violations {
            write!(out, "\n{violation}")?;
        }
        if replay.violations.is_empty() {
            write!(
                out,
                "\n{}\nThis schedule violates nothing here. `check` tries the others.\n",
                replay.trace
            )?;
        }
    }
    args.output.save(replay.violations.first())?;
    if let Some(path) = &args.vector_out {
        output::save(path, &lockstep_conformance::vectors_of_trace(&saved, &query)?)?;
    }
    Ok(replay.violations.is_empty().into())
}

fn read(path: &Path) -> io::Result<SavedTrace> {
    let mut bytes = Vec::new();
    if File::open(path)?.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)? as u64 > MAX_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than {MAX_MIB} MiB")));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8"))?;
    SavedTrace::parse(&text).map_err(io::Error::other)
}
