//! The arguments that name a live node.

// Without the feature `live` they are still parsed, so that the command can say what it lacks.
#![cfg_attr(not(feature = "live"), allow(dead_code))]

use std::path::PathBuf;
use std::time::Duration;

#[cfg(feature = "live")]
use lockstep_conformance::{BackendTester, NodeTester};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Target {
    /// The node, at an http:// or https:// address. Messages are published to fresh topics there
    #[arg(long, value_name = "URL", requires = "binding")]
    pub(crate) node: Option<String>,
    /// Its API
    #[arg(long, requires = "node")]
    binding: Option<Api>,
    /// The node's originator id on d14n
    #[arg(long, value_name = "ID", default_value_t = 100, requires = "node")]
    node_id: u32,
    /// Publish through this other d14n node, whose envelopes reach the first; repeatable
    #[arg(long, value_name = "ID=URL", value_parser = originator, requires = "node")]
    originator: Vec<(u32, String)>,
    /// Trust this PEM certificate besides the system's
    #[arg(long, value_name = "FILE", requires = "node")]
    ca_cert: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Api {
    /// xmtp.mls.api.v1
    V3,
    /// xmtp.xmtpv4.message_api
    D14n,
    /// xmtp.backend.v1
    Backend,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Live nodes")]
pub(crate) struct NodeCases {
    #[command(flatten)]
    pub(crate) target: Target,
    /// How long to keep one stream open [default: three keepalive intervals]. With `--binding backend`,
    /// the server's Pong wait [default: the same, and at least 90s]
    #[arg(long, value_name = "DURATION", value_parser = crate::duration, requires = "node")]
    pub(crate) hold: Option<Duration>,
}

fn originator(text: &str) -> Result<(u32, String), &'static str> {
    let parsed = text.split_once('=').and_then(|(id, url)| Some((id.parse().ok()?, url.into())));
    parsed.ok_or("give a node id and its URL, such as 200=http://127.0.0.1:5557")
}

/// The tester for a node's API.
#[cfg(feature = "live")]
pub(crate) enum Tester {
    Waves(NodeTester),
    Backend(BackendTester),
}

#[cfg(feature = "live")]
impl Target {
    pub(crate) fn tester(&self) -> Result<Tester, crate::Error> {
        use lockstep_reference::subscribe::Binding;

        let (url, api) =
            self.node.clone().zip(self.binding).expect("a node is given only with its binding");
        let mut tester = match api {
            Api::V3 => NodeTester::new(url, Binding::V3),
            Api::D14n => NodeTester::new(url, Binding::D14n),
            Api::Backend if !self.originator.is_empty() => {
                return Err(crate::Error::NotOnBackend("--originator"));
            }
            Api::Backend => {
                let mut tester = BackendTester::new(url);
                tester.ca_cert = self.ca_cert.clone();
                return Ok(Tester::Backend(tester));
            }
        };
        tester.node_id = self.node_id;
        tester.originators = self.originator.clone();
        tester.ca_cert = self.ca_cert.clone();
        Ok(Tester::Waves(tester))
    }
}
