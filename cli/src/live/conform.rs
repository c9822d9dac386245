//! `lockstep conform --node` and `--client`.

use std::time::Duration;

use lockstep_conformance::{Adapter, ClientSuite, Report};

use crate::Error;
use crate::output::progress;
use crate::target::NodeCases;

pub(crate) fn test_node(
    cases: &NodeCases,
    only: Option<&str>,
    timeout: Option<Duration>,
) -> Result<Report, Error> {
    let mut tester = cases.target.tester().expect("a node is given only with its binding");
    tester.seed = cases.seed;
    tester.schedules = cases.schedules;
    tester.hold = cases.hold;
    tester.only = only.map(String::from);
    tester.timeout = timeout.unwrap_or(tester.timeout);
    let bar = progress("cases", 0);
    Ok(tokio::runtime::Runtime::new()?.block_on(tester.run(|_| bar.inc(1)))?)
}

pub(crate) fn test_client(mut adapter: Adapter, only: Option<&str>) -> Result<Report, Error> {
    let mut suite = ClientSuite::built_in();
    if let Some(pattern) = only {
        suite = suite.only(pattern)?;
    }
    let bar = progress("cases", suite.ids().len());
    Ok(suite.run(&mut adapter, |_| bar.inc(1))?)
}
