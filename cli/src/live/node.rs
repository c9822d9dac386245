//! `lockstep node`.

use std::env::{self, VarError};
use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use lockstep_reference::node::{Config, Node};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

use crate::output::Stdout;
use crate::{Error, Exit};

#[derive(clap::Args)]
#[command(after_help = "Logs go to standard error. RUST_LOG=lockstep_reference=debug shows more.")]
pub(crate) struct Args {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value_t = Config::default().listen)]
    listen: SocketAddr,
    /// An SQLite file or a postgres:// URL; without it, everything is kept in memory
    ///
    /// The default is the environment variable LOCKSTEP_DB. If the URL has no password, PGPASSWORD
    /// supplies it.
    #[arg(long, value_name = "FILE|URL")]
    db: Option<String>,
    /// How long a stream may be idle before the node pings it, such as 500ms or 30s
    #[arg(long, value_name = "DURATION", default_value_t = Config::default().keepalive.into())]
    keepalive: humantime::Duration,
    /// The originator id of what is published here on d14n
    #[arg(long, value_name = "ID", default_value_t = Config::default().node_id)]
    node_id: u32,
    /// Append a trace of every Subscribe stream to this file, for `lockstep validate`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

pub(crate) fn run(args: Args, out: &mut Stdout) -> Result<Exit, Error> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    tune_allocator();

    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter.from_env_lossy())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .log_internal_errors(false)
        .init();

    let mut config = Config::default();
    config.listen = args.listen;
    config.db = match args.db {
        Some(location) => Some(location),
        None => db_from_environment()?,
    };
    config.keepalive = args.keepalive.into();
    config.node_id = args.node_id;
    config.record = args.record;

    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(serve(config, out));
    // Whatever was acknowledged is stored, so a blocked thread is not worth waiting long for.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}

/// Runs this command again, in the same process, with settings that make glibc return memory.
///
/// By default it keeps freed blocks of up to 32 MiB in a heap for each thread, which can double what
/// the node's budget allows. Safe code can change that only through the environment at the start.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn tune_allocator() {
    use std::os::unix::process::CommandExt;

    /// A mark of our own, because glibc drops its variables in a privileged process.
    const TUNED: &str = "LOCKSTEP_MALLOC_TUNED";
    const SETTINGS: [(&str, &str); 3] = [
        ("MALLOC_ARENA_MAX", "2"),
        ("MALLOC_MMAP_THRESHOLD_", "524288"),
        ("MALLOC_TRIM_THRESHOLD_", "8388608"),
    ];

    if env::var_os(TUNED).is_some() {
        return;
    }
    let Ok(program) = env::current_exe() else { return };
    let mut arguments = env::args_os();
    let mut command = std::process::Command::new(program);
    command.arg0(arguments.next().unwrap_or_default()).args(arguments).env(TUNED, "1");
    for (name, value) in SETTINGS {
        if env::var_os(name).is_none() {
            command.env(name, value);
        }
    }
    let error = command.exec();
    writeln!(io::stderr(), "warning: cannot tune the allocator: {error}").ok();
}

/// Unlike an argument, the environment is hidden from other users.
fn db_from_environment() -> io::Result<Option<String>> {
    match env::var("LOCKSTEP_DB") {
        Ok(location) => Ok(Some(location)),
        Err(VarError::NotPresent) => Ok(None),
        // The error's own message would repeat the value.
        Err(VarError::NotUnicode(_)) => Err(io::Error::other("LOCKSTEP_DB is not UTF-8")),
    }
}

async fn serve(config: Config, out: &mut Stdout) -> Result<Exit, Error> {
    let node = Node::start(config).await?;
    // Before the address is printed, since whoever reads it may send a signal at once.
    let interrupted = interruption()?;
    writeln!(out, "listening on http://{}", node.address())?;
    out.flush()?;
    interrupted.await;
    node.finish().await?;
    Ok(Exit::Success)
}

#[cfg(unix)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
