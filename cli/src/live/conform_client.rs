//! `lockstep conform --client`.

use std::num::NonZeroUsize;
use std::time::Duration;

use lockstep_conformance::{Adapter, ClientSuite, KnownFailures, Report};

use crate::Error;
use crate::cases::Cases;
use crate::progress::Progress;

/// An answer may have to wait for new keys, a database and the node, and no rule says how fast.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn test_client(
    commands: &[String],
    cases: &Cases,
    known: Option<&KnownFailures>,
    progress: &mut Progress,
) -> Result<Report, Error> {
    let mut suite = match (&cases.play, &cases.vectors) {
        (Some(schedule), _) => ClientSuite::of_schedule(schedule)?,
        (_, Some(path)) => {
            ClientSuite::read(path)?.with_schedules(cases.seed, cases.schedules.or(Some(0)))
        }
        _ => ClientSuite::built_in().with_schedules(cases.seed, cases.schedules),
    };
    if let Some(pattern) = &cases.only {
        suite = suite.only(pattern)?;
    }
    if let Some(known) = known {
        suite = suite.expecting_failures(|id| known.lists(id));
    }
    let suite = suite.judged_at(cases.level);
    let timeout = cases.timeout.unwrap_or(TIMEOUT);
    let interrupt = progress.interrupt.clone();
    progress.expect(suite.ids().len());
    Ok(suite.run_side_by_side(
        cases.jobs.unwrap_or(NonZeroUsize::MIN),
        || start(commands, timeout).until(interrupt.clone()),
        |case| progress.note(case),
    )?)
}

/// One adapter, or several that the members are dealt to.
pub(super) fn start(commands: &[String], timeout: Duration) -> Adapter {
    Adapter::mixed(commands.iter().map(|command| Adapter::command(command, timeout)).collect())
}
