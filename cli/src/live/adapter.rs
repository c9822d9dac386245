//! `lockstep adapter --xmtp`.

use std::io;

use crate::output::Stdout;
use crate::{Error, Exit};

pub(crate) fn run(out: &mut Stdout) -> Result<Exit, Error> {
    lockstep_conformance::serve_xmtp_reference(io::stdin().lock(), out)?;
    Ok(Exit::Success)
}
