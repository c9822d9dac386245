//! A conformance report for people to read.

use std::io::{self, Write};

use lockstep_conformance::{CaseResult, Counts, Level, Report, Status};

use crate::output::{Stdout, count};

/// The failures that are printed in full.
const DETAILED: usize = 10;

/// Those that are not known, and core failures first.
pub(crate) fn failures(report: &Report, out: &mut Stdout) -> io::Result<()> {
    let mut failed: Vec<_> =
        with(report, Status::Failed).filter(|case| !case.known_failure).collect();
    failed.sort_by_key(|case| case.level);
    for case in failed.iter().take(DETAILED) {
        writeln!(out, "FAILED {} ({})\n  {}", case.id, case.level, message(case))?;
        let rows = case.details().into_iter().map(|(label, text)| [label.into(), text]);
        out.table("  ", &rows.collect::<Vec<_>>())?;
        writeln!(out)?;
    }
    if failed.len() > DETAILED {
        writeln!(out, "{} more cases failed; --json lists them all.\n", failed.len() - DETAILED)?;
    }
    Ok(())
}

pub(super) fn summary(report: &Report, level: Level, out: &mut Stdout) -> io::Result<()> {
    let header = [&report.implementation, "passed", "failed", "skipped", "inconclusive"];
    let rows =
        [header.map(String::from), row("core", report.core), row("hardened", report.hardened)];
    out.table("", &rows)?;

    let mut reasons: Vec<_> = with(report, Status::Skipped).map(message).collect();
    reasons.sort_unstable();
    for same in reasons.chunk_by(PartialEq::eq).take(DETAILED) {
        writeln!(out, "Skipped {}: {}", same.len(), same[0])?;
    }
    for case in with(report, Status::Inconclusive) {
        writeln!(out, "Inconclusive {}: {}", case.id, message(case))?;
    }
    match with(report, Status::Failed).filter(|case| case.known_failure).count() {
        0 => {}
        known => writeln!(out, "Known failures: {known}")?,
    }
    for surprise in &report.surprises {
        writeln!(out, "UNEXPECTED {surprise}")?;
    }
    if with(report, Status::Failed).any(|case| case.level > level && !case.known_failure) {
        writeln!(out, "Hardened failures change the exit code only with --level hardened.")?;
    }
    Ok(())
}

fn row(name: &str, Counts { passed, failed, skipped, inconclusive, .. }: Counts) -> [String; 5] {
    [name.into(), count(passed), count(failed), count(skipped), count(inconclusive)]
}

fn with(report: &Report, status: Status) -> impl Iterator<Item = &CaseResult> {
    report.cases.iter().filter(move |case| case.status == status)
}

fn message(case: &CaseResult) -> &str {
    case.failure.as_ref().map_or("", |failure| &failure.message)
}
