//! Plays one case from its setup to its verdict, and again if chance or a busy machine spoilt it.

use super::group::Setup;
use super::history::History;
use super::monitor;
use super::stage::{Limits, Stage};
use crate::harness::{Judged, Level, Link, Status, Stop};

/// What each play of a case multiplies its keepalive and its callback's timeout by.
const STRETCHES: [u32; 3] = [1, 2, 4];

pub(super) struct Trial<'a> {
    pub(super) setup: Setup,
    /// The case's own steps and checks.
    pub(super) script: &'a dyn Fn(&mut Stage) -> Judged,
    /// The highest level of the rules that the monitor applies.
    pub(super) level: Level,
    pub(super) limits: Limits,
}

/// How one play went.
pub(super) struct Play {
    pub(super) judged: Judged,
    /// Whether the same client might do better in another play.
    pub(super) deserves_another: bool,
}

impl Trial<'_> {
    /// A race that did not happen, and a failure that a stall may have caused, stand only if every
    /// play ends so.
    pub(super) fn judge(&self, link: &mut dyn Link) -> Judged {
        let mut judged = Ok(());
        for stretch in STRETCHES {
            let play = self.play(link, stretch);
            judged = play.judged;
            if !play.deserves_another || self.limits.interrupt.is_requested() {
                break;
            }
        }
        judged
    }

    pub(super) fn play(&self, link: &mut dyn Link, stretch: u32) -> Play {
        let mut stage = match Stage::new(link, self.setup.keepalive * stretch, self.limits.clone())
        {
            Ok(stage) => stage,
            Err(stop) => return Play { judged: Err(stop), deserves_another: false },
        };
        let mut has_missed_its_race = false;
        let mut judged = match stage.set_up(&self.setup, stretch) {
            Ok(()) => {
                let own = (self.script)(&mut stage).map_err(|stop| stage.at_last_step(stop));
                has_missed_its_race = has_status(&own, Status::Inconclusive);
                self.conclude(&mut stage, own)
            }
            Err(stop) => Err(stage.at_last_step(stop)),
        };
        if let Some(requirement) = stage.beyond_core {
            judged = judged.map_err(|stop| charge_to(requirement, stop));
        }

        let has_broken = judged.as_ref().is_err_and(|stop| stop.failure.mishap.is_some());
        let is_spoilt = has_missed_its_race && has_status(&judged, Status::Inconclusive);
        // No stall excuses a fork, and another play of a random schedule might not meet it again.
        let is_sure = stage.seeks_causes && judged.as_ref().is_err_and(monitor::is_fork);
        let may_be_bad_luck = judged.is_err() && stage.may_have_stalled() && !is_sure;
        if let Err(Stop { status: Status::Failed, failure }) = &mut judged {
            failure.diagram = stage.timeline.diagram(&stage.actors(), failure);
        }
        stage.close(has_broken);
        Play { judged, deserves_another: !has_broken && (is_spoilt || may_be_bad_luck) }
    }

    /// Lets the groups come to rest and judges their histories, given how the case's `own` checks went.
    fn conclude(&self, stage: &mut Stage, own: Judged) -> Judged {
        // A case that stops its group has made all its checks itself.
        if stage.has_stopped {
            return own;
        }
        let Err(stop) = own else { return monitor::judge(&settle(stage)?, self.level) };
        // Neither a hardened breach nor a doubt may hide the breach of a core rule.
        let is_milder =
            stop.level() == Some(Level::Hardened) || stop.status == Status::Inconclusive;
        let seeks_cause = stage.seeks_causes && stop.failure.mishap.is_none();
        if stage.beyond_core.is_some() || !(is_milder || seeks_cause) {
            return Err(stop);
        }
        let second = settle(stage).and_then(|histories| monitor::judge(&histories, Level::Core));
        let Err(second) = second else { return Err(stop) };
        let is_core = second.level() == Some(Level::Core);
        let is_graver = is_milder && (is_core || second.failure.mishap.is_some());
        // A wait that ran out says less than what the monitor has seen.
        let explains_a_wait = stop.failure.is_timeout && is_core && !second.failure.is_timeout;
        Err(if is_graver || explains_a_wait || monitor::is_fork(&second) { second } else { stop })
    }
}

fn settle(stage: &mut Stage) -> Judged<Vec<History>> {
    stage.settle().map_err(|stop| stage.at_last_step(stop))
}

fn has_status(judged: &Judged, status: Status) -> bool {
    judged.as_ref().is_err_and(|stop| stop.status == status)
}

/// Turns the breach of a core rule into that of a hardened `requirement`, in a world where only the
/// latter binds a client.
pub(super) fn charge_to(requirement: &'static str, mut stop: Stop) -> Stop {
    if stop.level() == Some(Level::Core) {
        stop.failure.broken = Some(requirement);
    }
    stop
}
