//! The arguments that name a live node.

use std::path::PathBuf;

use lockstep_conformance::NodeTester;
use lockstep_reference::subscribe::Binding;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Target {
    /// The node, at an http:// or https:// address. Messages are published to fresh topics there
    #[arg(long, value_name = "URL", requires = "binding")]
    node: Option<String>,
    /// Its API: v3 or d14n
    #[arg(long, requires = "node")]
    binding: Option<Binding>,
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

fn originator(text: &str) -> Result<(u32, String), &'static str> {
    let parsed = text.split_once('=').and_then(|(id, url)| Some((id.parse().ok()?, url.into())));
    parsed.ok_or("give a node id and its URL, such as 200=http://127.0.0.1:5557")
}

impl Target {
    pub(crate) fn tester(&self) -> Option<NodeTester> {
        let mut tester = NodeTester::new(self.node.clone()?, self.binding?);
        tester.node_id = self.node_id;
        tester.originators = self.originator.clone();
        tester.ca_cert = self.ca_cert.clone();
        Some(tester)
    }
}
