//! `audit`.

use super::arguments::{Printing, Subject};
use super::{Error, Exit, Limits, Stdout, Workbench};

#[derive(clap::Args)]
#[command(
    after_help = "It exits with 0 whatever the verdicts, or with 3 if a switch is undecided."
)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    printing: Printing,
}

pub(super) fn run(args: &Args, workbench: &Workbench, out: &mut Stdout) -> Result<Exit, Error> {
    let (model, query) = args.subject.resolve(workbench)?;
    let watch = args.limits.watch();
    let mut audit = model.audit(&watch.limit(query))?;
    drop(watch);
    for violation in audit.switches.iter_mut().filter_map(|switch| switch.violation.as_mut()) {
        (workbench.explain)(violation);
    }
    args.printing.print(&audit, out)?;
    Ok(if audit.is_decided() { Exit::Success } else { Exit::Incomplete })
}
