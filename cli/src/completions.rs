//! `lockstep completions`.

use std::collections::BTreeSet;
use std::io::Write;

use clap::CommandFactory;

use crate::output::Stdout;
use crate::{Cli, Error, Exit};

/// The names of models and designs are offered here only. The commands check them with better errors.
pub(crate) fn run(shell: clap_complete::Shell, out: &mut Stdout) -> Result<Exit, Error> {
    let models: Vec<_> = lockstep_model::models().iter().map(|model| model.info()).collect();
    let designs = models.iter().flat_map(|model| &model.designs).map(|design| design.name);
    let designs = Vec::from_iter(designs.collect::<BTreeSet<_>>());
    let names: Vec<_> = models.iter().map(|model| model.name).collect();
    let mut command = Cli::command().mut_subcommands(|command| {
        command.mut_args(|argument| match argument.get_id().as_str() {
            "model" | "models" => argument.value_parser(names.clone()),
            "design" | "first" | "second" => argument.value_parser(designs.clone()),
            _ => argument,
        })
    });
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "lockstep", &mut script);
    out.write_all(&script)?;
    Ok(Exit::Success)
}
