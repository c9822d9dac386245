//! `check` and `simulate`.

use std::io::Write;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use super::arguments::{Output, Subject};
use super::{Error, Exit, Limits, Stdout, Workbench};
use crate::report::text::Part;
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
    /// Check the invariants alone, which takes about half the work
    #[arg(long)]
    safety_only: bool,
    /// Search every state and every order of the steps, without symmetry or any other reduction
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
    args.search.run(workbench, out, |model, mut query, firsts| {
        if args.safety_only {
            query = query.safety_only();
        }
        if args.no_symmetry {
            query = query.no_symmetry();
        }
        // One JSON value cannot be printed in parts.
        if args.search.output.printing.json {
            return model.check(&query);
        }
        model.check_with_first(&query, |first| drop(firsts.send(first)))
    })
}

pub(super) fn simulate(
    args: &SimulateArgs,
    workbench: &Workbench,
    out: &mut Stdout,
) -> Result<Exit, Error> {
    args.search.run(workbench, out, |model, mut query, _| {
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
        search: impl FnOnce(&Model, Query, Sender<Report>) -> Result<Report, UsageError> + Send,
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
        let query = watch.limit(query);
        let (firsts, found) = mpsc::channel::<Report>();
        let (first, report) = thread::scope(|scope| {
            let searching = scope.spawn(|| search(model, query, firsts));
            let first = found.recv().ok().map(|mut first| {
                explain(&mut first, workbench);
                watch.without_progress(|| write!(out, "{}", Part::First(&first))).map(|()| first)
            });
            (first, searching.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        drop(watch);

        let mut report = report?;
        explain(&mut report, workbench);
        match first.transpose()? {
            Some(first) => write!(out, "{}", Part::Rest { whole: &report, first: &first })?,
            None => self.output.printing.print(&report, out)?,
        }
        self.output.save(report.violations.first(), report.witnesses.first())?;
        Ok(report.verdict.into())
    }
}

fn explain(report: &mut Report, workbench: &Workbench) {
    for violation in &mut report.violations {
        (workbench.explain)(violation);
    }
}
