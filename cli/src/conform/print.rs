//! A conformance report for people to read.

use std::io::{self, Write};

use lockstep_conformance::{CaseResult, Counts, Coverage, Fate, Level, Report, Status, Verdict};

use super::{Args, Outcome};
use crate::output::{Stdout, count};

/// The failures that are printed in full.
const DETAILED: usize = 10;

/// The most steps of a random schedule that are printed.
const STEPS: usize = 40;

/// The most letters in a line of details. A value may run to megabytes.
const LETTERS: usize = 1_000;

pub(super) fn outcome(outcome: &Outcome, args: &Args, out: &mut Stdout) -> io::Result<()> {
    failures(outcome.report, out)?;
    if args.coverage {
        coverage(&outcome.coverage, out)?;
    }
    summary(outcome.report, args.cases.level, out)?;
    let label = if outcome.verdict == Verdict::Incomplete { "Incomplete" } else { "Not decided" };
    for reason in &outcome.undecided {
        writeln!(out, "{label}: {reason}.")?;
    }
    Ok(())
}

/// The failures that are not known. Core ones come first, and among them the shrunk ones, a fork foremost.
pub(super) fn in_order_of_interest(report: &Report) -> Vec<&CaseResult> {
    let mut failed: Vec<_> =
        with(report, Status::Failed).filter(|case| !case.known_failure).collect();
    failed.sort_by_key(|case| {
        let is_fork = case.failure.as_ref().is_some_and(|failure| failure.broken == Some("INT-5"));
        (case.level, !case.shrunk, !(case.shrunk && is_fork))
    });
    failed
}

pub(crate) fn failures(report: &Report, out: &mut Stdout) -> io::Result<()> {
    let failed = in_order_of_interest(report);
    for case in failed.iter().take(DETAILED) {
        writeln!(out, "FAILED {} ({})\n  {}", case.id, case.level, clip(message(case).into()))?;
        let mut rows = schedule(case);
        for (label, text) in case.details() {
            rows.push([label.into(), if label == "Replay" { text } else { clip(text) }]);
        }
        out.table("  ", &rows)?;
        diagram(case, out)?;
        writeln!(out)?;
    }
    if failed.len() > DETAILED {
        writeln!(out, "{} more cases failed; --json lists them all.\n", failed.len() - DETAILED)?;
    }
    Ok(())
}

fn diagram(case: &CaseResult, out: &mut Stdout) -> io::Result<()> {
    let Some(diagram) = case.failure.as_ref().and_then(|failure| failure.diagram.as_ref()) else {
        return Ok(());
    };
    // The replay of a long schedule shrinks it, and then draws it.
    if case.vector.is_some() && !case.shrunk && diagram.steps.len() > STEPS {
        return Ok(());
    }
    writeln!(out)?;
    for line in diagram.to_string().lines() {
        writeln!(out, "  {}", clip(line.into()))?;
    }
    Ok(())
}

/// The rows that show a random schedule: what it starts from, and its steps by number.
fn schedule(case: &CaseResult) -> Vec<[String; 2]> {
    let Some(mut input) = case.vector.as_ref().and_then(|line| line["input"].as_object()).cloned()
    else {
        return Vec::new();
    };
    let steps = input.shift_remove("steps").unwrap_or_default();
    let steps = steps.as_array().map_or(&[][..], Vec::as_slice);
    if steps.len() > STEPS && !case.shrunk {
        let text = format!("{} steps. A replay shrinks it, and --save keeps it.", steps.len());
        return vec![["Schedule".into(), text]];
    }
    let mut rows = vec![["Schedule".into(), clip(serde_json::Value::from(input).to_string())]];
    for (index, step) in steps.iter().enumerate() {
        rows.push([String::new(), clip(format!("{:>2}. {step}", index + 1))]);
    }
    rows
}

fn clip(text: String) -> String {
    match text.char_indices().nth(LETTERS) {
        Some((end, _)) => format!("{}… (--json has all of it)", &text[..end]),
        None => text,
    }
}

fn coverage(coverage: &[Coverage], out: &mut Stdout) -> io::Result<()> {
    let header = ["Requirement", "level", "fate", "passed", "failed", "undecided", "XMTP's ids"];
    let mut rows = vec![header.map(String::from)];
    for Coverage { id, level, upstream, status, passed, failed, undecided, .. } in coverage {
        let [passed, failed, undecided] = [*passed, *failed, *undecided].map(count);
        rows.push([
            id.to_string(),
            level.to_string(),
            status.to_string(),
            passed,
            failed,
            undecided,
            upstream.join(" "),
        ]);
    }
    out.table("", &rows)?;
    let totals = [Fate::Exercised, Fate::Failed, Fate::Skipped, Fate::NeverTested]
        .map(|fate| format!("{} {fate}", coverage.iter().filter(|row| row.status == fate).count()));
    writeln!(out, "Requirements: {}.\n", totals.join(", "))
}

fn summary(report: &Report, level: Level, out: &mut Stdout) -> io::Result<()> {
    let header = [&report.implementation, "passed", "failed", "skipped", "inconclusive"];
    let rows =
        [header.map(String::from), row("core", report.core), row("hardened", report.hardened)];
    out.table("", &rows)?;
    writeln!(out, "Suite {}, digest {}", report.suite.version, &report.suite.digest[..16])?;

    let mut reasons: Vec<_> = with(report, Status::Skipped).map(message).collect();
    reasons.sort_unstable();
    for same in reasons.chunk_by(PartialEq::eq).take(DETAILED) {
        writeln!(out, "Skipped {}: {}", same.len(), same[0])?;
    }
    for case in with(report, Status::Inconclusive).take(5 * DETAILED) {
        writeln!(out, "Inconclusive {}: {}", case.id, message(case))?;
    }
    match with(report, Status::Failed).filter(|case| case.known_failure).count() {
        0 => {}
        known => writeln!(out, "Known failures: {known}")?,
    }
    for warning in &report.warnings {
        out.paragraph(&format!("Warning: {warning}"))?;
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
