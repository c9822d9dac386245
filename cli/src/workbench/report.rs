//! `lockstep report`.

use std::io::Write;
use std::path::PathBuf;

use lockstep_conformance::Vectors;
use lockstep_model::{Model, Query};

use super::watch::Limits;
use crate::output::{self, Stdout};
use crate::{Error, Exit};

/// What is searched of each scenario of a faulty design, once it has broken something.
const AFTER_VIOLATION: usize = 10_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The models to cover [default: all]
    models: Vec<String>,
    /// The HTML file to write
    #[arg(long, value_name = "FILE", default_value = "lockstep-report.html")]
    out: PathBuf,
    #[command(flatten)]
    limits: Limits,
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let mut models =
        args.models.iter().map(|name| Model::named(name)).collect::<Result<Vec<_>, _>>()?;
    if models.is_empty() {
        models = lockstep_model::models();
    }
    let watch = args.limits.watch();
    let page = lockstep_conformance::overview(&models, &Vectors::built_in(), |design: &str| {
        watch.limit(Query::new(design).after_violation(AFTER_VIOLATION))
    })?;
    let stopped = page.incomplete || watch.has_stopped();
    drop(watch);
    output::save(&args.out, &page.html)?;
    writeln!(
        out,
        "Wrote {}{}",
        args.out.display(),
        if stopped { ", but its searches were cut off" } else { "" }
    )?;
    Ok(if stopped { Exit::Incomplete } else { Exit::Success })
}
