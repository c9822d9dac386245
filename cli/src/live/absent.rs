//! The commands that need the feature `live`, in a build without it. Each says how to get it.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use lockstep_conformance::{KnownFailures, Report};
use lockstep_model::SavedTrace;

use crate::cases::Cases;
use crate::output::Stdout;
use crate::progress::Progress;
use crate::target::NodeCases;
use crate::{Error, Exit};

/// Takes any arguments, so that the user hears of the missing feature and not of an unknown flag.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct AnyArgs {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
    _ignored: Vec<OsString>,
}

pub(crate) type LoadArgs = AnyArgs;
pub(crate) type NodeArgs = AnyArgs;
pub(crate) type ValidateArgs = AnyArgs;

pub(crate) fn node(_: NodeArgs, _: &mut Stdout) -> Result<Exit, Error> {
    Err(Error::NeedsLive("node"))
}

pub(crate) fn load(_: &LoadArgs, _: &mut Stdout) -> Result<Exit, Error> {
    Err(Error::NeedsLive("load"))
}

pub(crate) fn validate(_: &ValidateArgs, _: &mut Stdout) -> Result<Exit, Error> {
    Err(Error::NeedsLive("validate"))
}

pub(crate) fn demo(_: &mut Stdout) -> Result<Exit, Error> {
    Err(Error::NeedsLive("demo"))
}

pub(crate) fn xmtp_adapter(_: &mut Stdout) -> Result<Exit, Error> {
    Err(Error::NeedsLive("adapter --xmtp"))
}

pub(crate) fn test_node(_: &NodeCases, _: &Cases, _: &mut Progress) -> Result<Report, Error> {
    Err(Error::NeedsLive("conform --node"))
}

pub(crate) fn test_client(
    _: &[String],
    _: &Cases,
    _: Option<&KnownFailures>,
    _: &mut Progress,
) -> Result<Report, Error> {
    Err(Error::NeedsLive("conform --client"))
}

pub(crate) fn replay_on_client(
    _: &Path,
    _: &SavedTrace,
    _: &[String],
    _: Option<Duration>,
    _: bool,
    _: &mut Stdout,
) -> Result<Exit, Error> {
    Err(Error::NeedsLive("replay --client"))
}
