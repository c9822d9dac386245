//! `lockstep conform`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use lockstep_conformance::{
    Adapter, CaseResult, Counts, Level, Report, Requirement, Status, Vectors,
};

use crate::output::{Stdout, count, progress};
use crate::{Error, Exit};

/// The failures that are printed in full.
const DETAILED: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Test the adapter that this shell command starts
    #[arg(long, value_name = "CMD")]
    adapter: Option<String>,
    /// Use the vectors of this file or directory in place of the built-in ones
    #[arg(long, value_name = "PATH")]
    vectors: Option<PathBuf>,
    /// Run only what matches: an id, part of one, a pattern with *, or a requirement id
    #[arg(long, value_name = "PATTERN")]
    only: Option<String>,
    /// The highest level whose failures change the exit code: core or hardened
    #[arg(long, default_value = "core", value_parser = level)]
    level: Level,
    /// How long an adapter may take over one answer, and a third of how long to start
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn level(name: &str) -> Result<Level, &'static str> {
    name.parse().map_err(|_| "choose from: core, hardened")
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let mut vectors =
        args.vectors.as_deref().map_or_else(|| Ok(Vectors::built_in()), Vectors::read)?;
    if let Some(pattern) = &args.only {
        vectors = vectors.only(pattern)?;
    }
    let mut adapter = match &args.adapter {
        Some(command) => Adapter::command(command, args.timeout),
        None => Adapter::reference(),
    };

    let bar = progress("cases", vectors.iter().len());
    let report = lockstep_conformance::run(&vectors, &mut adapter, |_| bar.inc(1))?;
    drop(bar);
    if args.json {
        out.json(&report)?;
    } else {
        failures(&report, out)?;
        summary(&report, args.level, out)?;
    }
    Ok(report.conforms(args.level).into())
}

/// Core failures first.
pub(crate) fn failures(report: &Report, out: &mut Stdout) -> io::Result<()> {
    let mut failed: Vec<_> =
        report.cases.iter().filter(|case| case.status == Status::Failed).collect();
    failed.sort_by_key(|case| case.level);
    failed.iter().take(DETAILED).try_for_each(|case| failure(case, out))?;
    if failed.len() > DETAILED {
        writeln!(out, "{} more cases failed; --json lists them all.\n", failed.len() - DETAILED)?;
    }
    Ok(())
}

fn failure(case: &CaseResult, out: &mut Stdout) -> io::Result<()> {
    let Some(failure) = &case.failure else { return Ok(()) };
    writeln!(out, "FAILED {} ({})\n  {}", case.id, case.level, failure.message)?;
    let broken = failure.broken.and_then(Requirement::named);
    let rows = [
        ("Breaks", broken.map(|r| format!("{} {}: {}", r.id, r.title, r.text))),
        (
            "Covers",
            (broken.is_none() && !case.requirements.is_empty())
                .then(|| case.requirements.join(", ")),
        ),
        ("Step", failure.step.clone()),
        ("Expected", failure.expected.as_ref().map(ToString::to_string)),
        ("Actual", failure.actual.as_ref().map(ToString::to_string)),
    ];
    let rows = rows.into_iter().filter_map(|(label, text)| Some([label.into(), text?]));
    out.table("  ", &rows.collect::<Vec<_>>())?;
    writeln!(out)
}

fn summary(report: &Report, level: Level, out: &mut Stdout) -> io::Result<()> {
    let row = |name: &str, Counts { passed, failed, skipped, .. }| {
        [name.into(), count(passed), count(failed), count(skipped)]
    };
    let header = [report.implementation.as_str(), "passed", "failed", "skipped"].map(String::from);
    out.table("", &[header, row("core", report.core), row("hardened", report.hardened)])?;

    let skipped = report.cases.iter().filter(|case| case.status == Status::Skipped);
    let mut reasons: Vec<_> =
        skipped.flat_map(|case| &case.failure).map(|why| &why.message).collect();
    reasons.sort();
    for same in reasons.chunk_by(PartialEq::eq).take(DETAILED) {
        writeln!(out, "Skipped {}: {}", same.len(), same[0])?;
    }
    if level == Level::Core && report.hardened.failed > 0 {
        writeln!(out, "Hardened failures change the exit code only with --level hardened.")?;
    }
    Ok(())
}
