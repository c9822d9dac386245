//! `lockstep conform --client`.

use lockstep_conformance::{Adapter, ClientSuite, Report};

use crate::Error;
use crate::conform::{Cases, Progress};

pub(crate) fn test_client(
    mut adapter: Adapter,
    cases: &Cases,
    progress: &mut Progress,
) -> Result<Report, Error> {
    let mut suite = ClientSuite::built_in();
    if let Some(pattern) = &cases.only {
        suite = suite.only(pattern)?;
    }
    progress.expect(suite.ids().len());
    Ok(suite.run(&mut adapter, |case| progress.note(case))?)
}
