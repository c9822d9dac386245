//! `lockstep check` and `lockstep simulate`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use lockstep_conformance::Requirement;
use lockstep_model::{Model, Need, PropertyResult, Query, Report, Verdict};

use super::watch::Limits;
use super::{Output, Subject, print_focus, print_heading};
use crate::output::{Stdout, bounds_text, count};
use crate::{Error, Exit};

#[derive(clap::Args)]
#[group(skip)]
struct Search {
    #[command(flatten)]
    subject: Subject,
    /// Check this property alone
    #[arg(long, value_name = "NAME")]
    property: Option<String>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    search: Search,
    /// Check the invariants alone, which takes far less memory than liveness
    #[arg(long)]
    safety_only: bool,
    /// Search states that differ only in the names of their topics as if they were different
    #[arg(long)]
    no_symmetry: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Without --time or --max-states it walks for 5 s.")]
pub(crate) struct SimulateArgs {
    #[command(flatten)]
    search: Search,
    /// Picks the walks; the same seed finds the same violation
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    args.search.run(out, |model, mut query| {
        if args.safety_only {
            query = query.safety_only();
        }
        if args.no_symmetry {
            query = query.no_symmetry();
        }
        model.check(&query)
    })
}

pub(crate) fn simulate(args: &SimulateArgs, out: &mut Stdout) -> Result<Exit, Error> {
    args.search.run(out, |model, mut query| {
        if !args.search.limits.bounds_the_work() {
            query = query.time(Duration::from_secs(5));
        }
        model.simulate(&query, args.seed)
    })
}

impl Search {
    fn run(
        &self,
        out: &mut Stdout,
        search: impl Fn(&Model, Query) -> Result<Report, lockstep_model::UsageError>,
    ) -> Result<Exit, Error> {
        let (model, mut query) = self.subject.resolve()?;
        if let Some(property) = &self.property {
            query = query.property(property);
        }
        let watch = self.limits.watch();
        let mut report = search(&model, watch.limit(query))?;
        drop(watch);

        // The one that these switches are known for comes first, and otherwise the shortest.
        let off = BTreeSet::from_iter(&report.switches_off);
        let designs = model.info().designs;
        let design = designs.iter().find(|d| BTreeSet::from_iter(d.switches_off) == off);
        let mut named: Vec<_> = report.members.iter().map(|member| member.design).collect();
        named.push(report.design);
        let design =
            design.or(designs.iter().find(|d| d.breaks.is_some() && named.contains(&d.name)));
        let known = design.and_then(|design| design.breaks);
        report.violations.sort_by_key(|v| (Some(v.property) != known, v.trace.steps.len()));
        for violation in &mut report.violations {
            Requirement::explain(violation);
        }
        if self.output.json {
            out.json(&report)?;
        } else {
            print(&report, out)?;
        }
        self.output.save(report.violations.first())?;
        Ok(report.verdict.into())
    }
}

pub(crate) fn print(report: &Report, out: &mut Stdout) -> io::Result<()> {
    print_heading(report.model, report.design, &report.members, out)?;
    if report.members.is_empty() && !report.switches_off.is_empty() {
        writeln!(out, "Off: {}", report.switches_off.join(", "))?;
    }
    print_focus(report, out)?;
    for bounds in &report.bounds {
        writeln!(out, "  {}", bounds_text(bounds))?;
    }
    for note in &report.notes {
        writeln!(out, "{note}")?;
    }
    for witness in &report.witnesses {
        write!(out, "\nAllowed: {}\n{}.\n{}", witness.name, witness.about, witness.trace)?;
    }
    for violation in &report.violations {
        write!(out, "\n{violation}")?;
    }

    writeln!(out)?;
    let mut rows = Vec::new();
    for result in &report.properties {
        rows.push([result.property.into(), verdict_text(result, report)]);
    }
    for witness in &report.witnesses {
        rows.push([witness.name.into(), "is possible, as shown above".into()]);
    }
    out.table("  ", &rows)?;
    print_unreached(report, out)?;

    let cut_off = report.cut_off.map_or(String::new(), |reason| format!("; {reason}"));
    let walks = report.walks.map_or(String::new(), |n| format!(" on {} walks", count(n as usize)));
    let (verdict, states, Report { depth, seconds, .. }) =
        (report.verdict, count(report.states), report);
    let whom = report.concerning.map_or(String::new(), |member| format!(" for {member}"));
    writeln!(
        out,
        "\n{verdict}{whom}: {states} states{walks}, to depth {depth}, in {seconds:.1} s{cut_off}"
    )
}

fn verdict_text(result: &PropertyResult, report: &Report) -> String {
    if result.verdict != Verdict::Holds || result.witnessed {
        result.verdict.to_string()
    } else if report.properties.iter().any(|other| other.witnessed) {
        "untested: these bounds do not reach its witness".into()
    } else {
        "holds, with no witness to show that it was put to the test".into()
    }
}

/// Says what the verdict does not cover.
fn print_unreached(report: &Report, out: &mut Stdout) -> io::Result<()> {
    if report.wider_walks > 0 && report.violations.is_empty() {
        let walks = count(report.wider_walks as usize);
        writeln!(out, "\nBeyond these bounds, {walks} random walks broke nothing either.")?;
    }
    if !report.never_taken.is_empty() || !report.unused_switches.is_empty() {
        writeln!(out)?;
    }
    if !report.never_taken.is_empty() {
        out.paragraph(&format!("Branches never taken: {}.", report.never_taken.join(", ")))?;
    }
    if !report.unused_switches.is_empty() {
        let names = report.unused_switches.join(", ");
        out.paragraph(&format!("Unused switches, which are off and changed no step: {names}."))?;
    }
    for Need { switch, member, set, .. } in &report.needs {
        let switch = member.map_or(switch.to_string(), |member| format!("{member}'s {switch}"));
        if set.is_empty() {
            writeln!(out, "No scenario of this model was seen to make {switch} act.")?;
        } else {
            writeln!(out, "To put {switch} to the test, add --set {}", set.join(" --set "))?;
        }
    }
    Ok(())
}
