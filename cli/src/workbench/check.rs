//! `lockstep check` and `lockstep simulate`.

use std::io::{self, Write};
use std::time::Duration;

use lockstep_conformance::Requirement;
use lockstep_model::{Model, Query, Report, Verdict};

use super::watch::Limits;
use super::{Output, Subject};
use crate::output::{Stdout, count, setting};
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

        // The one that the design is known for comes first, and otherwise the shortest.
        let designs = model.info().designs;
        let known = designs.iter().find(|d| d.name == report.design).and_then(|d| d.breaks);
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
    writeln!(out, "Model {}, design {}", report.model, report.design)?;
    if !report.switches_off.is_empty() {
        writeln!(out, "Off: {}", report.switches_off.join(", "))?;
    }
    for bounds in &report.bounds {
        let bounds: Vec<_> = bounds.iter().map(|(key, value)| setting(key, value)).collect();
        writeln!(out, "  {}", bounds.join(" "))?;
    }
    for witness in &report.witnesses {
        write!(out, "\nAllowed: {}\n{}.\n{}", witness.name, witness.about, witness.trace)?;
    }
    for violation in &report.violations {
        write!(out, "\n{violation}")?;
    }

    writeln!(out)?;
    let sought_witnesses = report.properties.iter().any(|result| result.witnessed);
    let rows = report.properties.iter().map(|result| {
        let note = match (result.verdict, result.witnessed) {
            (Verdict::Holds, false) if sought_witnesses => {
                ", but these bounds do not reach its witness"
            }
            (Verdict::Holds, false) => ", with no witness to show that it was put to the test",
            _ => "",
        };
        [result.property.into(), format!("{}{note}", result.verdict)]
    });
    out.table("  ", &rows.collect::<Vec<_>>())?;
    let cut_off = report.cut_off.map_or(String::new(), |reason| format!("; {reason}"));
    let walks = report.walks.map_or(String::new(), |n| format!(" on {} walks", count(n as usize)));
    let (verdict, states, Report { depth, seconds, .. }) =
        (report.verdict, count(report.states), report);
    writeln!(
        out,
        "\n{verdict}: {states} states{walks}, to depth {depth}, in {seconds:.1} s{cut_off}"
    )
}
