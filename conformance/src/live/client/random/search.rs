//! Plays the random schedules of one run, and decides how much time their failures get.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::player::{FEATURES, play, setup};
use super::shrink::shrink;
use super::steps::Schedule;
use crate::areas::client_protocol::KIND;
use crate::harness::{Judged, Level, Mishap, Session, Status, Stop};
use crate::live::client::monitor::is_fork;
use crate::live::client::stage::{Limits, PATIENCE};
use crate::live::client::trial::Trial;

/// How long a first play waits for what must happen. A forked member never hears the others, and
/// the monitor can show that without a minute's wait.
const HASTE: Duration = Duration::from_secs(6);

/// The budget for shrinking one failure.
const SHRINK_TRIALS: usize = 150;
const SHRINK_TIME: Duration = Duration::from_secs(120);

/// Once a run has spent this long on shrinking, it shrinks only a fork.
const SHRINK_TIME_OF_A_RUN: Duration = Duration::from_secs(240);

/// What the jobs of a run share.
#[derive(Default)]
pub(in crate::live::client) struct Search(Mutex<Findings>);

#[derive(Default)]
struct Findings {
    /// The requirements of which a failure has been shrunk. A failure may name none.
    shrunk: BTreeSet<Option<&'static str>>,
    time_spent: Duration,
    /// The requirements that the client has been seen to break by a wait of the full length.
    confirmed: BTreeSet<Option<&'static str>>,
}

impl Search {
    /// Plays `schedule`. If it is the first to break some requirement, and not `is_excused`, this
    /// shrinks it in place, and says so beside the verdict.
    pub(in crate::live::client) fn judge(
        &self,
        schedule: &mut Schedule,
        is_excused: bool,
        level: Level,
        session: &mut Session,
    ) -> (Judged, bool) {
        let mut stop = match self.verdict(schedule, is_excused, level, session) {
            Err(stop) if stop.status == Status::Failed && session.check_supports([]).is_ok() => {
                stop
            }
            other => return (other, false),
        };
        // Each trial of a hang would cost a timeout.
        if is_excused || stop.failure.mishap == Some(Mishap::Hung) || !self.claim(&stop) {
            return (Err(stop), false);
        }

        let started = Instant::now();
        let mut trials = 0..SHRINK_TRIALS;
        *schedule = shrink(schedule.clone(), |candidate| {
            trials.next()?;
            if started.elapsed() > SHRINK_TIME || session.adapter.interrupt().is_requested() {
                return None;
            }
            match play_once(candidate, level, HASTE, session) {
                Err(again)
                    if again.is_like(&stop)
                        && again.failure.is_timeout <= stop.failure.is_timeout =>
                {
                    stop = again;
                    Some(true)
                }
                Err(other) if other.failure.mishap == Some(Mishap::Hung) => None,
                _ => Some(false),
            }
        });
        self.findings().time_spent += started.elapsed();
        (Err(stop), true)
    }

    /// A wait that was cut short decides nothing, until the client has failed that rule at full length.
    fn verdict(
        &self,
        schedule: &Schedule,
        is_excused: bool,
        level: Level,
        session: &mut Session,
    ) -> Judged {
        let Err(hasty) = play_once(schedule, level, HASTE, session) else { return Ok(()) };
        if !hasty.failure.is_timeout || self.findings().confirmed.contains(&hasty.failure.broken) {
            return Err(hasty);
        }
        let judged = play_once(schedule, level, PATIENCE, session);
        if !is_excused && judged.as_ref().is_err_and(|stop| stop.is_like(&hasty)) {
            self.findings().confirmed.insert(hasty.failure.broken);
        }
        judged
    }

    /// Whether this failure is one to shrink.
    fn claim(&self, stop: &Stop) -> bool {
        let mut findings = self.findings();
        (is_fork(stop) || findings.time_spent < SHRINK_TIME_OF_A_RUN)
            && findings.shrunk.insert(stop.failure.broken)
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Plays a schedule as often as it asks, or until it does not pass.
pub(in crate::live::client) fn play_saved(
    schedule: &Schedule,
    level: Level,
    session: &mut Session,
) -> Judged {
    for _ in 0..schedule.plays.unwrap_or(1) {
        play_once(schedule, level, PATIENCE, session)?;
    }
    Ok(())
}

fn play_once(
    schedule: &Schedule,
    level: Level,
    patience: Duration,
    session: &mut Session,
) -> Judged {
    session.check_supports([KIND])?;
    let mut features = FEATURES.to_vec();
    features.retain(|&feature| session.check_supports([feature]).is_ok());
    let trial = Trial {
        setup: setup(schedule, &features),
        script: &|stage| play(stage, schedule, &features, level),
        level,
        limits: Limits { patience, interrupt: session.adapter.interrupt().clone() },
    };
    trial.judge(session.adapter.link())
}
