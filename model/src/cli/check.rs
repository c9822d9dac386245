//! `check` and `simulate`.

use std::time::Duration;

use super::arguments::{Output, Subject};
use super::{Error, Exit, Limits, Stdout, Workbench};
use crate::{Model, Query, Report, UsageError};

#[derive(clap::Args)]
#[group(skip)]
struct Search {
    #[command(flatten)]
    subject: Subject,
    /// Check this property alone
    #[arg(long, value_name = "NAME")]
    property: Option<String>,
    /// In place of the properties, check that this CEL expression is true in every state; `list MODEL`
    /// shows the names that it can read
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["property", "concerning"])]
    always: Option<String>,
    /// Show a run to a state in which this expression is true; it exits with 1 if a whole search finds none
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["property", "concerning", "always"])]
    find: Option<String>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    search: Search,
    /// Check the invariants alone, which takes far less memory than liveness
    #[arg(long)]
    safety_only: bool,
    /// Search states that differ only by a renaming as if they were different
    #[arg(long)]
    no_symmetry: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Without --time or --max-states it walks for 5 s.")]
pub struct SimulateArgs {
    #[command(flatten)]
    search: Search,
    /// Picks the walks; the same seed finds the same violation
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub(super) fn run(args: &Args, workbench: &Workbench, out: &mut Stdout) -> Result<Exit, Error> {
    args.search.run(workbench, out, |model, mut query| {
        if args.safety_only {
            query = query.safety_only();
        }
        if args.no_symmetry {
            query = query.no_symmetry();
        }
        model.check(&query)
    })
}

pub(super) fn simulate(
    args: &SimulateArgs,
    workbench: &Workbench,
    out: &mut Stdout,
) -> Result<Exit, Error> {
    args.search.run(workbench, out, |model, mut query| {
        if !args.search.limits.bounds_the_work() {
            query = query.time(Duration::from_secs(5));
        }
        model.simulate(&query, args.seed)
    })
}

impl Search {
    fn run(
        &self,
        workbench: &Workbench,
        out: &mut Stdout,
        search: impl Fn(&Model, Query) -> Result<Report, UsageError>,
    ) -> Result<Exit, Error> {
        let (model, mut query) = self.subject.resolve(workbench)?;
        if let Some(property) = &self.property {
            query = query.property(property);
        }
        if let Some(expression) = &self.always {
            query = query.always(expression);
        }
        if let Some(expression) = &self.find {
            query = query.find(expression);
        }
        let watch = self.limits.watch();
        let mut report = search(model, watch.limit(query))?;
        drop(watch);

        for violation in &mut report.violations {
            (workbench.explain)(violation);
        }
        self.output.printing.print(&report, out)?;
        self.output.save(report.violations.first(), report.witnesses.first())?;
        Ok(report.verdict.into())
    }
}
