//! `lockstep conform --node`.

use lockstep_conformance::Report;

use crate::Error;
use crate::cases::Cases;
use crate::progress::Progress;
use crate::target::{NodeCases, Tester};

pub(crate) fn test_node(
    node: &NodeCases,
    cases: &Cases,
    progress: &mut Progress,
) -> Result<Report, Error> {
    progress.expect(0);
    let runtime = tokio::runtime::Runtime::new()?;
    let report = match node.target.tester()? {
        Tester::Waves(mut tester) => {
            tester.seed = cases.seed;
            let usual = if cases.vectors.is_some() { 0 } else { tester.schedules };
            tester.schedules = cases.schedules.unwrap_or(usual);
            tester.vectors = cases.vectors.clone();
            tester.hold = node.hold;
            tester.only = cases.only.clone();
            tester.level = cases.level;
            tester.timeout = cases.timeout.unwrap_or(tester.timeout);
            tester.interrupt = progress.interrupt.clone();
            runtime.block_on(tester.run(|case| progress.note(case)))
        }
        Tester::Backend(_) if cases.vectors.is_some() => {
            return Err(Error::NotOnBackend("--vectors"));
        }
        Tester::Backend(mut tester) => {
            tester.seed = cases.seed;
            tester.schedules = cases.schedules.unwrap_or(tester.schedules);
            tester.pong_wait = node.hold;
            tester.only = cases.only.clone();
            tester.timeout = cases.timeout.unwrap_or(tester.timeout);
            tester.interrupt = progress.interrupt.clone();
            runtime.block_on(tester.run(|case| progress.note(case)))
        }
    };
    // After an interrupt, nobody waits for a lookup of the node's name or for a case's judgement.
    runtime.shutdown_background();
    Ok(report?)
}
