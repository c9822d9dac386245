//! `list`.

use std::io::Write;

use serde_json::json;

use super::arguments::Printing;
use super::{Error, Exit, Stdout, Workbench};
use crate::Model;

#[derive(clap::Args)]
pub struct Args {
    /// The model to describe; without it, every model with its designs
    model: Option<String>,
    #[command(flatten)]
    printing: Printing,
}

pub(super) fn run(args: &Args, workbench: &Workbench, out: &mut Stdout) -> Result<Exit, Error> {
    let models: Vec<_> = match &args.model {
        Some(name) => vec![workbench.model(name)?.info()],
        None => workbench.models.iter().map(Model::info).collect(),
    };
    if args.printing.json {
        out.json(&json!({ "models": models }))?;
    } else if let [only] = &models[..] {
        write!(out, "{only}")?;
    } else {
        for model in &models {
            writeln!(out, "{}", model.summary())?;
        }
        let program = &workbench.program;
        writeln!(
            out,
            "`{program} list MODEL` adds its properties, switches, bounds, scenarios and state."
        )?;
    }
    Ok(Exit::Success)
}
