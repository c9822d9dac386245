//! The `lockstep` command: arguments and printing only.

mod cases;
mod completions;
mod conform;
#[cfg_attr(not(feature = "live"), path = "live/absent.rs")]
mod live;
mod output;
mod progress;
mod target;
mod vectors;
mod verify;
mod workbench;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::workbench::{check, compare, explore, list, replay, report};

/// An executable specification of the parts of XMTP where races lose data.
#[derive(Parser)]
#[command(name = "lockstep", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str =
    "Exit codes: 0 holds or passed; 1 violated or failed; 2 bad usage or input; 3 incomplete.";

#[derive(Subcommand)]
enum Command {
    /// Check every model and design, walk the reference in lockstep, and run every vector
    Verify(verify::Args),
    /// Show the models, or one model's designs, switches, bounds and properties
    List(list::Args),
    /// Search every schedule of one design of one model
    Check(check::Args),
    /// Take random walks past the bounds that a search can finish, and shrink what they find
    Simulate(check::SimulateArgs),
    /// Show what tells two designs apart, and the least that repairs the weaker one
    Compare(compare::Args),
    /// Run a saved counterexample again, on its own design, on another, or on a real client
    Replay(replay::Args),
    /// Browse a model's states in stateright's Explorer
    Explore(explore::Args),
    /// Write one HTML page of every design, counterexample and requirement
    Report(report::Args),
    /// Run the conformance suite, on the reference implementation by default
    Conform(conform::Args),
    /// Judge a recorded Subscribe trace or intent log
    Validate(live::ValidateArgs),
    /// Export or rebuild the built-in vectors
    #[command(subcommand)]
    Vectors(vectors::Command),
    /// Run the reference node, which serves both bindings over gRPC
    Node(live::NodeArgs),
    /// Measure a node's catch-up rate or live latency
    Load(live::LoadArgs),
    /// Watch real MLS members race through a real node
    Demo,
    /// Be an adapter for the reference implementation, on standard input and output
    Adapter {
        /// Give live clients XMTP identities, and groups that admit XMTP's SDKs
        #[arg(long)]
        xmtp: bool,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// How a command that could run came out.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    Failure = 1,
    Incomplete = 3,
}

impl From<bool> for Exit {
    fn from(success: bool) -> Self {
        if success { Self::Success } else { Self::Failure }
    }
}

/// Why a command could not run.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Model(#[from] lockstep_model::UsageError),
    #[error(transparent)]
    Conformance(#[from] lockstep_conformance::Error),
    #[cfg(feature = "live")]
    #[error(transparent)]
    Node(#[from] lockstep_reference::node::NodeError),
    #[cfg(feature = "live")]
    #[error(transparent)]
    Client(#[from] lockstep_reference::mls::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("run this inside a checkout of Lockstep; `vectors export DIR` works anywhere")]
    NoCheckout,
    #[cfg(not(feature = "live"))]
    #[error(
        "`{0}` needs the feature `live`, which this build lacks. Build again without \
         --no-default-features, as in `cargo install --path cli`"
    )]
    NeedsLive(&'static str),
}

fn main() -> ExitCode {
    let out = &mut output::Stdout::default();
    let result = match Cli::parse().command {
        Command::Verify(args) => verify::run(&args, out),
        Command::List(args) => list::run(&args, out),
        Command::Check(args) => check::run(&args, out),
        Command::Simulate(args) => check::simulate(&args, out),
        Command::Compare(args) => compare::run(&args, out),
        Command::Replay(args) => replay::run(&args, out),
        Command::Explore(args) => explore::run(&args, out),
        Command::Report(args) => report::run(&args, out),
        Command::Completions { shell } => completions::run(shell, out),
        Command::Conform(args) => conform::run(&args, out),
        Command::Validate(args) => live::validate(&args, out),
        Command::Vectors(command) => vectors::run(&command, out),
        Command::Node(args) => live::node(args, out),
        Command::Load(args) => live::load(&args, out),
        Command::Demo => live::demo(out),
        Command::Adapter { xmtp: true } => live::xmtp_adapter(out),
        Command::Adapter { xmtp: false } => {
            lockstep_conformance::serve_reference(io::stdin().lock(), out)
                .map(|()| Exit::Success)
                .map_err(Error::from)
        }
    };
    match result {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            writeln!(io::stderr(), "error: {error}").ok();
            ExitCode::from(2)
        }
    }
}

/// Any longer one could overflow a clock that it is added to.
fn duration(text: &str) -> Result<std::time::Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if duration.as_secs() > 366 * 24 * 60 * 60 {
        return Err("it must be at most a year".into());
    }
    Ok(duration)
}
