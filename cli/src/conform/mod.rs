//! `lockstep conform`.

mod node;
mod print;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use lockstep_conformance::{Adapter, ClientSuite, KnownFailures, Level, Report, Status, Vectors};

pub(crate) use self::print::failures;
use crate::output::{self, Stdout, progress};
use crate::{Error, Exit};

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
    node: node::Args,
}

impl Args {
    fn start(&self, command: &str) -> Adapter {
        Adapter::command(command, self.timeout.unwrap_or(Duration::from_secs(5)))
    }
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let known = args.known_failing.as_deref().map(KnownFailures::read).transpose()?;
    let mut report = match (args.node.tester(), &args.client) {
        (Some(tester), _) => node::run(tester, args)?,
        (_, Some(command)) => client(args, command)?,
        _ => vectors(args)?,
    };
    known.iter().for_each(|known| report.excuse(known));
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

fn client(args: &Args, command: &str) -> Result<Report, Error> {
    let mut suite = ClientSuite::built_in();
    if let Some(pattern) = &args.only {
        suite = suite.only(pattern)?;
    }
    let mut adapter = args.start(command);
    let bar = progress("cases", suite.ids().len());
    Ok(suite.run(&mut adapter, |_| bar.inc(1))?)
}

/// This process's command line, narrowed to one case.
fn replay(id: &str, level: Level) -> String {
    let text = |word: OsString| word.to_string_lossy().into_owned();
    let (mut given, mut words) = (std::env::args_os().map(text), Vec::new());
    while let Some(word) = given.next() {
        match NOT_REPLAYED.iter().find(|(flag, _)| word.split('=').next() == Some(flag)) {
            Some(&(flag, true)) if word == flag => _ = given.next(),
            Some(_) => {}
            None => words.push(word),
        }
    }
    if level != Level::Core {
        words.extend(["--level".into(), level.to_string()]);
    }
    match id.starts_with('-') {
        true => words.push(format!("--only={id}")),
        false => words.extend(["--only".into(), id.into()]),
    }
    shlex::try_join(words.iter().map(String::as_str)).expect("no argument or id holds a NUL")
}
