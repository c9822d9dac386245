//! `explore`.

use std::io::Write;
use std::net::SocketAddr;

use super::arguments::Subject;
use super::{Error, Exit, Stdout, Workbench};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
}

pub(super) fn run(args: &Args, workbench: &Workbench, out: &mut Stdout) -> Result<Exit, Error> {
    let (model, query) = args.subject.resolve(workbench)?;
    let (address, heading) = model.explore_with_heading(&query, args.listen)?;
    writeln!(out, "listening on http://{address}\n{heading}")?;
    writeln!(out, "Open that address in a browser. Ctrl-C stops it.")?;
    out.flush()?;
    loop {
        std::thread::park();
    }
}
