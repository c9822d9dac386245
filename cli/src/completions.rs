//! `lockstep completions`.

use std::collections::BTreeSet;
use std::io::Write;

use clap::CommandFactory;

use crate::output::Stdout;
use crate::{Cli, Error, Exit};

/// The names of models, designs and members are offered here only. The commands check them with better errors.
pub(crate) fn run(shell: clap_complete::Shell, out: &mut Stdout) -> Result<Exit, Error> {
    let models: Vec<_> = lockstep_model::models().iter().map(|model| model.info()).collect();
    let designs = models.iter().flat_map(|model| &model.designs).map(|design| design.name);
    let designs = Vec::from_iter(designs.collect::<BTreeSet<_>>());
    let names: Vec<_> = models.iter().map(|model| model.name).collect();
    // clap wants names that live for ever, and the process ends after this.
    let mut members = BTreeSet::new();
    let mut member_designs = BTreeSet::new();
    for model in &models {
        for member in model.members.iter().map(|member| member.to_lowercase()) {
            for design in &model.designs {
                member_designs.insert(&*format!("{member}={}", design.name).leak());
            }
            members.insert(&*member.leak());
        }
    }
    let mut command = Cli::command().mut_subcommands(|command| {
        command.mut_args(|argument| match argument.get_id().as_str() {
            "model" | "models" => argument.value_parser(names.clone()),
            "design" | "first" | "second" => argument.value_parser(designs.clone()),
            "member" => argument.value_parser(Vec::from_iter(member_designs.clone())),
            "concerning" => argument.value_parser(Vec::from_iter(members.clone())),
            _ => argument,
        })
    });
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "lockstep", &mut script);
    out.write_all(&script)?;
    Ok(Exit::Success)
}
