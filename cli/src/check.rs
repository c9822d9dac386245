//! `lockstep check`.

use std::io::{self, Write};
use std::time::Duration;

use lockstep_model::{Model, Query, Report, Trace, Verdict};

use crate::output::{Stdout, count, progress, setting};
use crate::{Error, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The model; `lockstep list` shows them
    model: String,
    /// The design
    #[arg(long, default_value = "reference", value_name = "NAME")]
    design: String,
    /// Change a bound or a switch, or pick a scenario with scenario=NAME
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    set: Vec<(String, String)>,
    /// Give up after this many unique states
    #[arg(long, value_name = "N")]
    max_states: Option<usize>,
    /// Give up after this long, such as 500ms, 60s or 5m
    #[arg(long, value_name = "DURATION", value_parser = crate::duration)]
    time: Option<Duration>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let model = Model::named(&args.model)?;
    let mut query = args.set.iter().fold(Query::new(&args.design), |query, (k, v)| query.set(k, v));
    query = args.max_states.into_iter().fold(query, Query::max_states);
    query = args.time.into_iter().fold(query, Query::time);

    let bar = progress("searching", 1);
    let report = model.check(&query)?;
    drop(bar);
    if args.json { out.json(&report) } else { print(&report, out) }?;
    Ok(match report.verdict {
        Verdict::Holds => Exit::Success,
        Verdict::Violated => Exit::Failure,
        Verdict::Incomplete => Exit::Incomplete,
    })
}

pub(crate) fn print(report: &Report, out: &mut Stdout) -> io::Result<()> {
    writeln!(out, "Model {}, design {}", report.model, report.design)?;
    if !report.switches_off.is_empty() {
        writeln!(out, "Off: {}", report.switches_off.join(", "))?;
    }
    for bounds in &report.bounds {
        let bounds: Vec<_> = bounds.iter().map(|(key, value)| setting(key, value)).collect();
        writeln!(out, "  {}", bounds.join(" "))?;
    }
    for witness in &report.witnesses {
        writeln!(out, "\nAllowed: {}\n{}.", witness.name, witness.about)?;
        trace(&witness.trace, out)?;
    }
    for violation in &report.violations {
        let requirements = violation.requirements.join(", ");
        writeln!(out, "\nViolated: {} ({requirements})\n{}.", violation.property, violation.about)?;
        trace(&violation.trace, out)?;
    }

    writeln!(out)?;
    let rows = report.properties.iter().map(|result| {
        let untested = result.verdict == Verdict::Holds && !result.witnessed;
        let note = if untested { ", but these bounds do not reach its witness" } else { "" };
        [result.property.into(), format!("{}{note}", result.verdict)]
    });
    out.table("  ", &rows.collect::<Vec<_>>())?;
    let cut_off = report.cut_off.map_or(String::new(), |reason| format!("; {reason}"));
    let (verdict, states, seconds) = (report.verdict, count(report.states), report.seconds);
    writeln!(out, "\n{verdict}: {states} states in {seconds:.1} s{cut_off}")
}

fn trace(trace: &Trace, out: &mut Stdout) -> io::Result<()> {
    writeln!(out, "Shortest schedule, in the scenario {}:", trace.scenario)?;
    for (index, step) in trace.steps.iter().enumerate() {
        writeln!(out, "{:>4}. {step}", index + 1)?;
    }
    match trace.repeats_from {
        Some(first) if first < trace.steps.len() => {
            writeln!(out, "      Steps {} to {} repeat for ever.", first + 1, trace.steps.len())?;
        }
        Some(_) => writeln!(out, "      It can stay like this for ever.")?,
        None => {}
    }
    writeln!(out, "Then:")?;
    trace.outcome.iter().try_for_each(|line| writeln!(out, "      {line}"))
}
