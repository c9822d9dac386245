//! The designer's command line, for any models. `lockstep` runs this very code on the built-in ones.
//!
//! ```no_run
//! # fn model() -> lockstep_model::Model { lockstep_model::models().remove(0) }
//! fn main() -> std::process::ExitCode {
//!     lockstep_model::cli::main([model()])
//! }
//! ```

mod arguments;
mod audit;
mod check;
mod compare;
mod completions;
mod explore;
mod list;
mod output;
mod replay;
mod report;
mod verify;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use crate::check::find;
use crate::{Model, UsageError, Verdict, Violation};

// For `lockstep`, which adds commands of its own.
#[doc(hidden)]
pub use self::{
    arguments::duration,
    completions::Completions,
    output::{Stdout, naming, save},
    replay::ReplayArgs,
    verify::Checked,
    watch::{Limits, Watch},
};

#[doc(hidden)]
pub const EXIT_CODES: &str =
    "Exit codes: 0 holds or passed; 1 violated or failed; 2 bad usage or input; 3 incomplete.";

/// Runs the command that the process was started with, on these models. If there is only one, a command
/// may leave its name out.
pub fn main(models: impl IntoIterator<Item = Model>) -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let program =
        arguments.first().and_then(|path| Path::new(path).file_stem()).unwrap_or_default();
    let program = program.to_string_lossy().into();
    let workbench = Workbench { program, models: models.into_iter().collect(), explain: |_| {} };
    let out = &mut Stdout::default();
    exit_code(match workbench.parse(arguments).command {
        OwnCommand::Shared(command) => workbench.run(&command, out),
        OwnCommand::Replay(args) => args.read().and_then(|saved| args.run(&saved, &workbench, out)),
        OwnCommand::Verify(args) => verify::run(&args, &workbench, out),
        OwnCommand::Completions(args) => args.run(Cli::command(), &workbench, out),
    })
}

/// Searches a protocol's schedules for those that go wrong.
#[derive(Parser)]
#[command(after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: OwnCommand,
}

#[derive(Subcommand)]
enum OwnCommand {
    #[command(flatten)]
    Shared(Command),
    /// Run a saved schedule again, on its own design or on another
    Replay(ReplayArgs),
    /// Check that each design holds, or breaks the property that it is known for
    Verify(verify::Args),
    /// Print a completion script for a shell
    Completions(Completions),
}

/// The commands that are the same for all models.
#[doc(hidden)]
#[derive(Subcommand)]
pub enum Command {
    /// Show the models, or one model's designs, switches, bounds, properties and state
    List(list::Args),
    /// Search every schedule of one design of one model
    Check(check::Args),
    /// Take random walks past the bounds that a search can finish, and shrink what they find
    Simulate(check::SimulateArgs),
    /// Show what tells two designs apart, and the least that repairs the weaker one
    Compare(compare::Args),
    /// Say of each switch whether a design needs it
    Audit(audit::Args),
    /// Browse a model's states in stateright's Explorer
    Explore(explore::Args),
    /// Write one HTML page of the verdicts on a design, with their repairs and evidence
    Report(report::Args),
}

/// What the commands work on.
#[doc(hidden)]
pub struct Workbench {
    /// What a command that a result quotes begins with.
    pub program: String,
    pub models: Vec<Model>,
    /// Gives a violation the text of its requirements.
    pub explain: fn(&mut Violation),
}

impl Workbench {
    /// Runs one command.
    pub fn run(&self, command: &Command, out: &mut Stdout) -> Result<Exit, Error> {
        match command {
            Command::List(args) => list::run(args, self, out),
            Command::Check(args) => check::run(args, self, out),
            Command::Simulate(args) => check::simulate(args, self, out),
            Command::Compare(args) => compare::run(args, self, out),
            Command::Audit(args) => audit::run(args, self, out),
            Command::Explore(args) => explore::run(args, self, out),
            Command::Report(args) => report::run(args, self, out),
        }
    }

    fn model(&self, name: &str) -> Result<&Model, UsageError> {
        find("model", name, &self.models, |model| model.name())
    }

    /// A command that lacks an argument is tried again with the name of the only model.
    fn parse(&self, mut arguments: Vec<OsString>) -> Cli {
        let error = match Cli::try_parse_from(&arguments) {
            Ok(cli) => return cli,
            Err(error) => error,
        };
        if let [only] = &self.models[..]
            && error.kind() == ErrorKind::MissingRequiredArgument
            && !arguments.iter().any(|word| {
                ["replay", "completions", only.name()].map(OsString::from).contains(word)
            })
        {
            arguments.insert(2, only.name().into());
            return Cli::parse_from(arguments);
        }
        error.exit()
    }
}

/// How a command that could run came out.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    Incomplete = 3,
}

impl From<bool> for Exit {
    fn from(success: bool) -> Self {
        if success { Self::Success } else { Self::Failure }
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Holds => Self::Success,
            Verdict::Violated => Self::Failure,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}

/// Why a command could not run.
#[doc(hidden)]
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Usage(#[from] UsageError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Prints the error, if there is one.
#[doc(hidden)]
pub fn exit_code(result: Result<Exit, impl std::error::Error>) -> ExitCode {
    match result {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            writeln!(io::stderr(), "error: {error}").ok();
            ExitCode::from(2)
        }
    }
}
