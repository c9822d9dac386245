//! `completions`.

use std::collections::BTreeSet;
use std::io::Write;

use super::{Error, Exit, Stdout, Workbench};
use crate::Model;

/// The arguments of `completions`.
#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    /// Prints the script for `command`.
    pub fn run(
        &self,
        command: clap::Command,
        workbench: &Workbench,
        out: &mut Stdout,
    ) -> Result<Exit, Error> {
        let mut script = Vec::new();
        let mut command = with_names(command, &workbench.models);
        clap_complete::generate(self.shell, &mut command, &workbench.program, &mut script);
        out.write_all(&script)?;
        Ok(Exit::Success)
    }
}

/// The names of models, designs and members are offered here only. The commands check them with better errors.
fn with_names(command: clap::Command, models: &[Model]) -> clap::Command {
    let models: Vec<_> = models.iter().map(Model::info).collect();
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
    command.mut_subcommands(|command| {
        command.mut_args(|argument| match argument.get_id().as_str() {
            "model" | "models" => argument.value_parser(names.clone()),
            "design" | "first" | "second" => argument.value_parser(designs.clone()),
            "member" => argument.value_parser(Vec::from_iter(member_designs.clone())),
            "concerning" => argument.value_parser(Vec::from_iter(members.clone())),
            _ => argument,
        })
    })
}
