//! `lockstep explore`.

use std::io::Write;
use std::net::SocketAddr;

use super::Subject;
use crate::output::Stdout;
use crate::{Error, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let (model, query) = args.subject.resolve()?;
    let address = model.explore(&query, args.listen)?;
    writeln!(out, "listening on http://{address}\nOpen that in a browser. Ctrl-C stops it.")?;
    out.flush()?;
    loop {
        std::thread::park();
    }
}
