//! The `lockstep` command: arguments and printing only.

mod cases;
mod conform;
#[cfg_attr(not(feature = "live"), path = "live/absent.rs")]
mod live;
mod output;
mod progress;
mod replay;
mod target;
mod vectors;
mod verify;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use lockstep_conformance::Requirement;
use lockstep_model::cli::{self, Completions, EXIT_CODES, Exit, Workbench, duration};

/// An executable specification of the parts of XMTP where races lose data.
#[derive(Parser)]
#[command(name = "lockstep", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check every model and design, walk the reference in lockstep, and run every vector
    Verify(verify::Args),
    #[command(flatten)]
    Workbench(cli::Command),
    /// Run a saved counterexample again, on its own design, on another, or on a real client
    Replay(replay::Args),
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
    Completions(Completions),
}

/// Why a command could not run.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Model(#[from] lockstep_model::UsageError),
    #[error(transparent)]
    Workbench(#[from] cli::Error),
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
    #[cfg(feature = "live")]
    #[error("`{0}` does not apply to `--binding backend`")]
    NotOnBackend(&'static str),
}

fn main() -> ExitCode {
    let out = &mut output::Stdout::default();
    let workbench = Workbench {
        program: "lockstep".into(),
        models: lockstep_model::models(),
        explain: Requirement::explain,
    };
    let result = match Cli::parse().command {
        Command::Verify(args) => verify::run(&args, out),
        Command::Workbench(command) => workbench.run(&command, out).map_err(Error::from),
        Command::Replay(args) => replay::run(&args, &workbench, out),
        Command::Completions(args) => {
            args.run(Cli::command(), &workbench, out).map_err(Error::from)
        }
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
    cli::exit_code(result)
}
