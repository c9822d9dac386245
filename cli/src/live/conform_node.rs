//! `lockstep conform --node`.

use lockstep_conformance::Report;

use crate::Error;
use crate::conform::{Cases, Progress};
use crate::target::NodeCases;

pub(crate) fn test_node(
    node: &NodeCases,
    cases: &Cases,
    progress: &mut Progress,
) -> Result<Report, Error> {
    let mut tester = node.target.tester().expect("a node is given only with its binding");
    tester.seed = cases.seed;
    tester.schedules = cases.schedules.unwrap_or(tester.schedules);
    tester.hold = node.hold;
    tester.only = cases.only.clone();
    tester.timeout = cases.timeout.unwrap_or(tester.timeout);
    progress.expect(0);
    Ok(tokio::runtime::Runtime::new()?.block_on(tester.run(|case| progress.note(case)))?)
}
