//! `lockstep vectors`.

use std::io::Write;
use std::path::PathBuf;

use crate::output::Stdout;
use crate::{Error, Exit};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write the built-in vectors, their JSON Schemas and the requirement index to a directory
    Export {
        /// Created if it is missing
        dir: PathBuf,
    },
    /// Rebuild what is derived from the models and the specification, in a checkout of Lockstep
    Generate {
        /// Change nothing, and exit 1 if a file is stale
        #[arg(long)]
        check: bool,
    },
}

pub(crate) fn run(command: &Command, out: &mut Stdout) -> Result<Exit, Error> {
    match *command {
        Command::Export { ref dir } => {
            for path in lockstep_conformance::export(dir)? {
                writeln!(out, "{}", path.display())?;
            }
            Ok(Exit::Success)
        }
        Command::Generate { check } => generate(check, out),
    }
}

fn generate(check: bool, out: &mut Stdout) -> Result<Exit, Error> {
    let here = std::env::current_dir()?;
    let root = here.ancestors().find(|dir| dir.join("conformance/vectors/generated").is_dir());
    let files = lockstep_conformance::generate(root.ok_or(Error::NoCheckout)?)?;
    let stale: Vec<_> = files.iter().filter(|file| file.is_stale()).collect();
    for file in &stale {
        if !check {
            file.write()?;
        }
        writeln!(out, "{} {}", if check { "stale:" } else { "wrote" }, file.path.display())?;
    }
    if files.len() == 1 {
        writeln!(out, "The requirements have changed. Build and generate again for the vectors.")?;
        return Ok(if check { Exit::Failure } else { Exit::Incomplete });
    }
    if stale.is_empty() {
        writeln!(out, "{} generated files are up to date.", files.len())?;
    }
    Ok((stale.is_empty() || !check).into())
}
