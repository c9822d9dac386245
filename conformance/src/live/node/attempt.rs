//! Plays one case until its result owes nothing to the speed of the machine.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::cases::{Case, Pace, Play};
use super::fixture::Fixture;
use super::schedule::{self, Schedule};
use super::target::Target;
use super::verdict::{self, Doubt};
use crate::areas::subscribe::Timing;
use crate::harness::{CaseResult, Judged, Level, Shrinker, Status, Stop, json};

/// How often a case is played, if its result is in doubt each time.
const TRIES: usize = 4;

/// A saved schedule may be a race, which does not go wrong each time.
const SAVED_REPEATS: usize = 5;

/// The failures that a run shrinks, and what it spends on each.
const MOST_SHRUNK: usize = 2;
const SHRINK_TRIALS: usize = 60;
const SHRINK_TIME: Duration = Duration::from_secs(10);

/// The timed cases take several keepalives, and a node may advertise one of 49 days.
const LONGEST_KEEPALIVE: Duration = Duration::from_secs(120);

enum Outcome {
    Settled(Judged),
    /// What to report, unless another try does better.
    Doubtful(Stop),
    /// A timer was wrong. One stream can be held up while the pulse is not, so it must be wrong twice.
    Mistimed(Stop),
}

pub(super) async fn result_of(target: Arc<Target>, case: Case) -> CaseResult {
    let level = Level::of(&case.requirements).max(target.settings.level);
    let mut judged = play(&target, &case.play, case.pace, level).await;
    let mut kept = None;
    if let Err(stop) = &mut judged
        && stop.status == Status::Failed
        && let Play::Random(drawn) = &case.play
    {
        let mut input = json::to_value(&drawn.schedule());
        if takes_up(&target, stop) {
            input = shrink(&target, input, level, stop).await;
        }
        kept = Some(input);
    }
    let mut result = CaseResult::new(&case.id, schedule::KIND, &case.requirements, judged);
    if let Some(input) = kept {
        result.keep_schedule(input, serde_json::json!({}));
    }
    result
}

async fn play(target: &Arc<Target>, play: &Play, pace: Pace, level: Level) -> Judged {
    if pace == Pace::Timed && target.keepalive > LONGEST_KEEPALIVE {
        return Err(Stop::skipped(format!(
            "it needs a keepalive of at most {LONGEST_KEEPALIVE:?}, and the node's is {:?}",
            target.keepalive
        )));
    }
    let repeats = if matches!(play, Play::Saved(_)) { SAVED_REPEATS } else { 1 };
    for _ in 0..repeats {
        settle(target, play, pace, level).await?;
    }
    Ok(())
}

/// A busy case that is in doubt goes again with the node to itself.
async fn settle(target: &Arc<Target>, play: &Play, pace: Pace, level: Level) -> Judged {
    let mut tries = 0;
    let mut was_mistimed = false;
    loop {
        tries += 1;
        let outcome = if tries > 1 && pace == Pace::Busy {
            let _alone = target.floor.write().await;
            attempt(target, play, pace, level).await
        } else {
            let _among_others = target.floor.read().await;
            attempt(target, play, pace, level).await
        };
        match outcome {
            Outcome::Settled(judged) => return judged,
            Outcome::Doubtful(stop) if tries == TRIES || pace == Pace::Heavy => return Err(stop),
            Outcome::Doubtful(_) => {}
            Outcome::Mistimed(stop) if was_mistimed => return Err(stop),
            Outcome::Mistimed(_) if tries == TRIES => {
                return Err(Stop::inconclusive("the run stalled in all tries but one"));
            }
            Outcome::Mistimed(_) => was_mistimed = true,
        }
    }
}

async fn attempt(target: &Arc<Target>, play: &Play, pace: Pace, level: Level) -> Outcome {
    let began = Instant::now();
    let fixture = Fixture::new(Arc::clone(target));
    let played = play.on(fixture.clone()).await;
    let audited = fixture.audit().await;

    let timing = if pace == Pace::Timed { Timing::Timers } else { Timing::None };
    let mut judged = judge(&fixture, level, timing).await;
    let mut stall = Duration::ZERO;
    if !matches!(judged, Ok(None)) {
        stall = target.pulse.longest_stall(began, target.settings.timeout).await;
    }
    let is_calm = stall <= target.keepalive / 4;
    let stalled = Stop::inconclusive(format!(
        "the tester or the node stalled for {stall:.0?}, so timers cannot be judged"
    ));
    if timing == Timing::Timers && !is_calm {
        judged = judge(&fixture, level, Timing::None).await;
    }

    // The monitors know best what went wrong, and the case only that something did not come.
    let own = [played.err(), audited.err()].into_iter().flatten();
    let own = own.min_by_key(|stop| (stop.status != Status::Failed, stop.level()));
    match (judged, own) {
        (Err(stop), None) if timing == Timing::Timers && is_about_a_timer(&stop) => {
            Outcome::Mistimed(stop)
        }
        (Err(stop), _) if stop.level() == Some(Level::Core) => Outcome::Settled(Err(stop)),
        (_, Some(own)) if own.level() == Some(Level::Core) => Outcome::Settled(Err(own)),
        (Err(stop), _) if stop.status == Status::Failed => Outcome::Settled(Err(stop)),
        (Err(stop), _) => Outcome::Doubtful(stop),
        (Ok(Some(Doubt { stop, age_ms, silence_before_ping_ms })), _) => {
            // No timer of the node's can have ended a stream so young.
            let is_young = Duration::from_millis(age_ms) < target.keepalive / 2;
            // A node pings after a silence. A Ping that comes on the heels of other frames has waited
            // behind them on its way, and that time was taken from its Pong.
            let was_ping_held_up = silence_before_ping_ms
                .is_some_and(|silence| Duration::from_millis(silence) < target.keepalive / 2);
            let stands =
                (is_calm && !was_ping_held_up) || is_young || stop.status != Status::Failed;
            Outcome::Doubtful(if stands { stop } else { stalled })
        }
        (Ok(None), Some(own)) if own.status == Status::Inconclusive => Outcome::Doubtful(own),
        (Ok(None), Some(own)) => Outcome::Settled(Err(own)),
        (Ok(None), None) if is_calm => Outcome::Settled(Ok(())),
        (Ok(None), None) => Outcome::Doubtful(stalled),
    }
}

fn is_about_a_timer(stop: &Stop) -> bool {
    matches!(stop.failure.broken, Some("SUB-22" | "SUB-23" | "SUB-46"))
}

/// On a thread of its own, where it cannot hold up the Pongs of other cases.
async fn judge(fixture: &Fixture, level: Level, timing: Timing) -> Judged<Option<Doubt>> {
    let journal = fixture.journal().clone();
    let judging = spawn_blocking(move || verdict::judge(&journal, level, timing));
    judging.await.expect("the monitors do not panic")
}

/// Whether to shrink this failure. One fault fails many schedules.
fn takes_up(target: &Target, stop: &Stop) -> bool {
    let mut shrunk = target.shrunk.lock().expect("no holder panics");
    let broken = stop.failure.broken;
    if broken.is_none() || shrunk.len() == MOST_SHRUNK || shrunk.contains(&broken) {
        return false;
    }
    shrunk.push(broken);
    true
}

/// The smallest part of `input` that was seen to fail as `stop` says. `stop` becomes its failure.
async fn shrink(
    target: &Arc<Target>,
    input: serde_json::Value,
    level: Level,
    stop: &mut Stop,
) -> serde_json::Value {
    let deadline = Instant::now() + SHRINK_TIME;
    let mut shrinker = Shrinker::new(input, SHRINK_TRIALS);
    while let Some(candidate) = shrinker.candidate() {
        let Ok(schedule) = Schedule::parse(&candidate) else { continue };
        let play = Play::Saved(schedule.into());
        match timeout_at(deadline, attempt(target, &play, Pace::Busy, level)).await {
            Ok(Outcome::Settled(Err(again))) if again.is_like(stop) => {
                *stop = again;
                shrinker.keep(candidate);
            }
            Ok(_) => {}
            Err(_) => break,
        }
    }
    shrinker.smallest()
}
