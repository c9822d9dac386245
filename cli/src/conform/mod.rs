//! `lockstep conform`.

mod print;

use std::path::PathBuf;
use std::time::Duration;

use lockstep_conformance::{Adapter, KnownFailures, Level, Report, Status, Vectors};

pub(crate) use self::print::failures;
use crate::output::{self, Stdout, progress};
use crate::target::NodeCases;
use crate::{Error, Exit, live};

/// The flags that a replay leaves out, and whether each takes a value.
const NOT_REPLAYED: [(&str, bool); 5] = [
    ("--only", true),
    ("--level", true),
    ("--known-failing", true),
    ("--junit", true),
    ("--json", false),
];

#[derive(clap::Args)]
#[command(mut_arg("node", |node| node.group("subject").conflicts_with("vectors")))]
pub(crate) struct Args {
    /// Test the adapter that this shell command starts
    #[arg(long, value_name = "CMD", group = "subject")]
    adapter: Option<String>,
    /// Test the live client whose adapter this shell command starts, as its node on loopback
    #[arg(long, value_name = "CMD", group = "subject", conflicts_with = "vectors")]
    client: Option<String>,
    /// Use the vectors of this file or directory in place of the built-in ones
    #[arg(long, value_name = "PATH")]
    vectors: Option<PathBuf>,
    /// Run only what matches: an id, part of one, a pattern with *, or a requirement id
    #[arg(long, value_name = "PATTERN")]
    only: Option<String>,
    /// The highest level whose failures change the exit code: core or hardened
    #[arg(long, default_value = "core")]
    level: Level,
    /// How long to wait for one answer [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = crate::duration)]
    timeout: Option<Duration>,
    /// Excuse the cases that this file lists; one that passes, or a line that matches none, fails
    #[arg(long, value_name = "FILE")]
    known_failing: Option<PathBuf>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    node: NodeCases,
}

impl Args {
    fn start(&self, command: &str) -> Adapter {
        Adapter::command(command, self.timeout.unwrap_or(Duration::from_secs(5)))
    }
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let known = args.known_failing.as_deref().map(KnownFailures::read).transpose()?;
    let only = args.only.as_deref();
    let mut report = match (&args.node.target.node, &args.client) {
        (Some(_), _) => live::test_node(&args.node, only, args.timeout)?,
        (_, Some(command)) => live::test_client(args.start(command), only)?,
        _ => vectors(args)?,
    };
    if let Some(known) = &known {
        report.excuse(known);
    }
    for case in report.cases.iter_mut().filter(|case| case.status == Status::Failed) {
        case.replay = Some(replay(&case.id, case.level));
    }

    if args.json {
        out.json(&report)?;
    } else {
        print::failures(&report, out)?;
        print::summary(&report, args.level, out)?;
    }
    if let Some(path) = &args.junit {
        output::save(path, &report.junit(args.level))?;
    }
    Ok(report.conforms(args.level).into())
}

fn vectors(args: &Args) -> Result<Report, Error> {
    let mut vectors =
        args.vectors.as_deref().map_or_else(|| Ok(Vectors::built_in()), Vectors::read)?;
    if let Some(pattern) = &args.only {
        vectors = vectors.only(pattern)?;
    }
    let mut adapter = match &args.adapter {
        Some(command) => args.start(command),
        None => Adapter::reference(),
    };
    let bar = progress("cases", vectors.iter().len());
    Ok(lockstep_conformance::run(&vectors, &mut adapter, |_| bar.inc(1))?)
}

/// This process's command line, narrowed to one case.
fn replay(id: &str, level: Level) -> String {
    let mut given = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::new();
    while let Some(word) = given.next() {
        match NOT_REPLAYED.iter().find(|(flag, _)| word.split('=').next() == Some(flag)) {
            Some(&(flag, true)) if word == flag => {
                // Its value is the next word.
                given.next();
            }
            Some(_) => {}
            None => words.push(word),
        }
    }
    if level != Level::Core {
        words.extend(["--level".into(), level.to_string()]);
    }
    if id.starts_with('-') {
        words.push(format!("--only={id}"));
    } else {
        words.extend(["--only".into(), id.into()]);
    }
    shlex::try_join(words.iter().map(String::as_str)).expect("no argument or id holds a NUL")
}
