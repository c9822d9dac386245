//! `lockstep conform`.

mod print;
mod replay;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lockstep_conformance::{Adapter, CaseResult, Coverage, KnownFailures, Report, Status};
use lockstep_conformance::{Vectors, Verdict};
use lockstep_model::Format;
use serde::Serialize;

pub(crate) use self::print::failures;
use crate::cases::Cases;
use crate::output::{self, Stdout};
use crate::progress::Progress;
use crate::target::NodeCases;
use crate::{Error, Exit, live};

#[derive(clap::Args)]
#[command(mut_arg("node", |node| node.group("subject")))]
pub(crate) struct Args {
    /// Test the adapter that this shell command starts
    #[arg(long, value_name = "CMD", group = "subject")]
    adapter: Option<String>,
    /// Test the live client whose adapter this shell command starts, as its node on loopback. Give
    /// it twice to deal the members to two adapters in turn
    #[arg(long, value_name = "CMD", group = "subject")]
    client: Vec<String>,
    #[command(flatten)]
    cases: Cases,
    /// Excuse the cases that this file lists; one that passes, or a line that matches none, fails
    #[arg(long, value_name = "FILE")]
    known_failing: Option<PathBuf>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the random schedules that failed to this file, as cases for --vectors
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// With --client: draw the first failure in a .svg, .mmd or .html file; repeatable
    #[arg(long, value_name = "FILE", value_parser = diagram_file)]
    #[arg(requires = "client", conflicts_with_all = ["node", "adapter"])]
    trace_out: Vec<(PathBuf, Format)>,
    /// Stop at the first failure that changes the exit code
    #[arg(long, conflicts_with = "known_failing")]
    fail_fast: bool,
    /// Also say of each requirement whether it was exercised, failed, skipped or never tested
    #[arg(long)]
    coverage: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    node: NodeCases,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Outcome<'a> {
    verdict: Verdict,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    undecided: Vec<String>,
    #[serde(flatten)]
    report: &'a Report,
    coverage: Vec<Coverage>,
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let level = args.cases.level;
    let known = args.known_failing.as_deref().map(KnownFailures::read).transpose()?;
    let mut progress = Progress::start(Some(level).filter(|_| args.fail_fast))?;
    let mut report = match (&args.node.target.node, &args.client[..]) {
        (Some(_), _) => live::test_node(&args.node, &args.cases, &mut progress)?,
        (_, [_, ..]) => {
            live::test_client(&args.client, &args.cases, known.as_ref(), &mut progress)?
        }
        _ => test_vectors(args, &mut progress)?,
    };
    let was_signalled = progress.finish() && report.cut_off.is_some();
    if let Some(known) = &known {
        report.excuse(known);
    }
    for case in &mut report.cases {
        if matches!(case.status, Status::Failed | Status::Inconclusive) {
            case.replay = Some(replay::command(case));
        }
    }

    // The files come first, because a terminal that has hung up takes no output.
    let written = write_files(args, &report);
    let verdict = if was_signalled { Verdict::Incomplete } else { report.verdict(level) };
    let undecided = report.undecided(level);
    let outcome = Outcome { verdict, undecided, report: &report, coverage: report.coverage() };
    let printed = if args.json { out.json(&outcome) } else { print::outcome(&outcome, args, out) };
    written?;
    if !was_signalled {
        printed?;
    }
    Ok(match verdict {
        Verdict::Passed => Exit::Success,
        Verdict::Failed => Exit::Failure,
        Verdict::Incomplete => Exit::Incomplete,
    })
}

/// The adapter that `command` starts, or else the reference implementation.
fn start(command: Option<&String>, cases: &Cases, progress: &Progress) -> Adapter {
    let adapter = match command {
        Some(command) => Adapter::command(command, cases.timeout.unwrap_or(Duration::from_secs(5))),
        None => Adapter::reference(),
    };
    adapter.until(progress.interrupt.clone())
}

fn test_vectors(args: &Args, progress: &mut Progress) -> Result<Report, Error> {
    let cases = &args.cases;
    let mut vectors = match &cases.vectors {
        Some(path) => Vectors::read(path)?.with_schedules(cases.seed, cases.schedules.or(Some(0))),
        None => Vectors::built_in().with_schedules(cases.seed, cases.schedules),
    };
    if !cases.kind.is_empty() {
        vectors = vectors.of_kinds(&cases.kind)?;
    }
    if let Some(pattern) = &cases.only {
        vectors = vectors.only(pattern)?;
    }
    let vectors = vectors.judged_at(cases.level);
    let mut adapter = start(args.adapter.as_ref(), cases, progress);
    progress.expect(vectors.iter().len());
    Ok(lockstep_conformance::run(&vectors, &mut adapter, |case| progress.note(case))?)
}

fn write_files(args: &Args, report: &Report) -> Result<(), Error> {
    if let Some(path) = &args.junit {
        output::save(path, &report.junit(args.cases.level))?;
    }
    if let Some(path) = &args.save {
        save(path, report.cases.iter().filter(|case| case.fails_at(args.cases.level)))?;
    }
    for (path, format) in &args.trace_out {
        draw(path, *format, report)?;
    }
    Ok(())
}

fn diagram_file(text: &str) -> Result<(PathBuf, Format), &'static str> {
    match Format::of(text.as_ref()) {
        Ok(Format::Itf) | Err(_) => Err("the file's name must end in .svg, .mmd or .html"),
        Ok(format) => Ok((text.into(), format)),
    }
}

fn draw(path: &Path, format: Format, report: &Report) -> Result<(), Error> {
    let mut failed = print::in_order_of_interest(report).into_iter();
    let said = match failed.find_map(|case| Some((case, case.render(format)?))) {
        Some((case, contents)) => {
            output::save(path, &contents)?;
            format!("{} shows {}.", path.display(), case.id)
        }
        None => format!("There is no failure to draw, so {} was not written.", path.display()),
    };
    writeln!(io::stderr(), "{said}").ok();
    Ok(())
}

/// A run with nothing to save leaves the file alone, because it may hold the cases of an earlier one.
fn save<'a>(path: &Path, failed: impl Iterator<Item = &'a CaseResult>) -> Result<(), Error> {
    let mut text = String::new();
    for vector in failed.filter_map(|case| case.vector.as_ref()) {
        text += &format!("{vector}\n");
    }
    if !text.is_empty() {
        output::save(path, &text)?;
    }
    Ok(())
}
