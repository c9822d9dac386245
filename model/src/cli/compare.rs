//! `compare`.

use super::arguments::{Focus, Output, Settings, key_value};
use super::{Error, Exit, Limits, Stdout, Workbench};
use crate::check::find;
use crate::{Model, Query, UsageError};

#[derive(clap::Args)]
#[command(after_help = "It exits with 0 whatever the verdicts, or with 3 if it was cut off.")]
pub struct Args {
    /// The model; `list` shows them
    model: String,
    /// A design, perhaps with switches of its own: shipped, or reference,sorted_fold=off
    #[arg(value_name = "A", value_parser = design)]
    first: Design,
    /// The design to compare it with
    #[arg(value_name = "B", value_parser = design)]
    second: Design,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    focus: Focus,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    output: Output,
}

/// A design, and the switches that follow its name.
#[derive(Clone)]
struct Design {
    name: String,
    set: Vec<(String, String)>,
}

fn design(text: &str) -> Result<Design, &'static str> {
    let mut parts = text.split(',');
    let name = parts.next().unwrap_or_default().into();
    Ok(Design { name, set: parts.map(key_value).collect::<Result<_, _>>()? })
}

pub(super) fn run(args: &Args, workbench: &Workbench, out: &mut Stdout) -> Result<Exit, Error> {
    let model = workbench.model(&args.model)?;
    let first = args.query(&args.first, model, workbench)?;
    let second = args.query(&args.second, model, workbench)?;
    let watch = args.limits.watch();
    let mut comparison = model.compare(&watch.limit(first), &second)?;
    drop(watch);
    if let Some(violation) = &mut comparison.violation {
        (workbench.explain)(violation);
    }
    args.output.printing.print(&comparison, out)?;
    args.output.save(comparison.violation.as_ref(), None)?;
    Ok(if comparison.cut_off.is_some() { Exit::Incomplete } else { Exit::Success })
}

impl Args {
    fn query(
        &self,
        design: &Design,
        model: &Model,
        workbench: &Workbench,
    ) -> Result<Query, UsageError> {
        let mut query = self.focus.apply(self.settings.apply(Query::new(&design.name), workbench));
        for (key, value) in &design.set {
            // Bounds are common to both, so a design may bring only switches.
            let switch =
                find("switch", &key.replace('-', "_"), model.info().switches, |it| it.key)?;
            query = query.set(switch.key, value);
        }
        Ok(query)
    }
}
