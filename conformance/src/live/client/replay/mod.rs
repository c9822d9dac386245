//! Plays a model's counterexample on a live client (docs/replay.md).
//!
//! The trace becomes a `script` of what the client's surroundings do. The `player` stages that, and
//! leaves the client free in its own part. Then the faults stop, and the monitor judges the run. `signs`
//! says which of its breaches are the trace's violation, and `report` holds the result.

mod player;
mod report;
mod script;
mod signs;

use lockstep_model::{Model, SavedTrace};

use self::player::{Player, Record};
pub use self::report::{ClientReplay, PlayedStep, ReplayError, Sighting};
use self::script::{Cue, MODELS, Script};
use super::history::History;
use super::monitor::every_stop;
use super::stage::{Limits, Stage};
use crate::harness::{Adapter, Greeting, Judged, Link, Status, Stop};

/// A client's own threads can make a violation come only sometimes.
const PLAYS: usize = 3;

/// Plays the counterexample `saved` on the client behind `adapter`, and says whether its violation
/// appears. Call it outside any tokio runtime.
///
/// # Errors
///
/// If the trace is not of the model `intents`, `guard` or `membership`, if that model cannot take its
/// steps, or if the adapter's command cannot be run at all.
pub fn replay_on_client(
    saved: &SavedTrace,
    adapter: &mut Adapter,
) -> Result<ClientReplay, ReplayError> {
    let replayer = Replayer::new(saved)?;
    let limits = Limits::until(adapter.interrupt().clone());
    replayer.run(adapter.link(), &limits, PLAYS)
}

pub(super) struct Replayer {
    script: Script,
    /// What is known before any play.
    report: ClientReplay,
}

/// How one play went.
#[derive(Default)]
struct Play {
    record: Record,
    /// The breaches that are the trace's violation.
    same: Vec<Stop>,
    others: Vec<Stop>,
    /// Why it could not decide.
    doubt: Option<String>,
    /// Whether no further play can do better.
    is_last: bool,
}

impl Replayer {
    pub(super) fn new(saved: &SavedTrace) -> Result<Self, ReplayError> {
        let Some(script) = Script::of(saved)? else {
            let model = saved.model().escape_debug().take(80).collect();
            return Err(ReplayError::OtherModel { model, valid: MODELS.join(", ") });
        };
        let in_model = Model::named(saved.model())?.replay(saved, &saved.query())?;
        let mut violations = in_model.violations.iter();
        if !in_model.witnesses.is_empty() || violations.any(|it| it.expression.is_some()) {
            return Err(ReplayError::NoRequirement);
        }
        let report = ClientReplay::new(in_model, saved.property(), script.requirements);
        Ok(Self { script, report })
    }

    pub(super) fn run(
        mut self,
        link: &mut dyn Link,
        limits: &Limits,
        most_plays: usize,
    ) -> Result<ClientReplay, ReplayError> {
        let mut report = self.report.clone();
        let greeting = match link.greet()? {
            Ok(greeting) => greeting,
            Err(stop) => {
                return Ok(
                    report.with(Play { doubt: Some(stop.failure.message), ..Play::default() })
                );
            }
        };
        report.client.clone_from(&greeting.name);
        if let Some(play) = self.obstacle(&greeting) {
            return Ok(report.with(play));
        }

        if signs::is_about_results(&report.property)
            && greeting.check_supports(["idempotency-key"]).is_ok()
        {
            self.script.add_keys();
        }

        let mut best = self.play(link, limits);
        report.plays = 1;
        while report.plays < most_plays && best.sighting() != Sighting::Appears && !best.is_last {
            let play = self.play(link, limits);
            report.plays += 1;
            // A play that broke off counts, or a client that crashes only sometimes would pass.
            if play.sighting() < best.sighting() || (play.is_last && best.others.is_empty()) {
                best = play;
            } else {
                best.is_last = play.is_last;
            }
        }
        Ok(report.with(best))
    }

    /// The first step that is known not to be stageable without playing any.
    fn obstacle(&self, greeting: &Greeting) -> Option<Play> {
        let mut needs: Vec<_> = self.script.setup.needs().collect();
        if !self.script.super_admins.is_empty() {
            needs.push("super-admins");
        }
        let mut obstacles = Vec::new();
        if let Err(stop) = greeting.check_supports(needs) {
            obstacles.push((0, stop.failure.message));
        }
        for (step, cue) in &self.script.cues {
            if let Cue::Impossible(why) = cue {
                obstacles.push((*step, String::from(*why)));
            } else if let Err(stop) = greeting.check_supports(cue.needs().iter().copied()) {
                obstacles.push((*step, stop.failure.message));
            }
        }
        let unstaged = Some(obstacles.into_iter().min_by_key(|&(step, _)| step)?);
        Some(Play { record: Record { unstaged, ..Record::default() }, ..Play::default() })
    }

    fn play(&self, link: &mut dyn Link, limits: &Limits) -> Play {
        let mut play = Play::default();
        let mut stage = match Stage::new(link, self.script.setup.keepalive, limits.clone()) {
            Ok(stage) => stage,
            Err(stop) => {
                return Play { doubt: Some(stop.failure.message), is_last: true, ..play };
            }
        };
        let mut has_broken = false;
        match self.perform(&mut stage, &mut play.record) {
            Ok(history) => self.judge(&stage, &history, &mut play),
            Err(stop) => {
                has_broken = stop.failure.mishap.is_some();
                // Each play of a hang would cost a timeout.
                play.is_last = true;
                self.sort(stop, true, &mut play);
            }
        }
        for stop in std::mem::take(&mut play.record.breaches) {
            self.sort(stop, true, &mut play);
        }
        if stage.may_have_stalled() {
            let why = "a member stopped waiting for a reply that the trace gives it";
            play.doubt.get_or_insert(why.into());
        }
        stage.close(has_broken);
        play
    }

    fn perform(&self, stage: &mut Stage, record: &mut Record) -> Judged<History> {
        // What a client does wrong here is not the trace's doing.
        if let Err(mut stop) = stage.set_up(&self.script.setup, 1) {
            stop.failure.broken = None;
            stop.failure.message.insert_str(0, "the group could not be set up: ");
            return Err(stop);
        }
        let (played, judged) = Player::new(stage, &self.script).play();
        *record = played;
        judged?;
        // The setup has made one group, and a trace has no other.
        Ok(stage.settle()?.swap_remove(0))
    }

    fn judge(&self, stage: &Stage, history: &History, play: &mut Play) {
        let property = &self.report.property;
        for (who, stop) in every_stop(history) {
            // The model claims nothing of its peer.
            self.sort(stop, self.script.members.contains(&who), play);
        }
        play.same.extend(signs::own_breaches(property, &self.script, &play.record, stage, history));
        if let Some(why) = signs::why_hidden(property, &self.script, &play.record, history) {
            play.doubt = Some(why.into());
            play.is_last = true;
        }
    }

    /// Takes `stop` for the trace's violation, another breach, or a doubt.
    fn sort(&self, stop: Stop, is_of_member: bool, play: &mut Play) {
        let Some(broken) = stop.failure.broken.filter(|_| stop.status == Status::Failed) else {
            play.doubt.get_or_insert(stop.failure.message);
            return;
        };
        let signs = [self.script.requirements, signs::symptoms(&self.report.property)].concat();
        if is_of_member && signs.contains(&broken) {
            play.same.push(stop);
        } else if play.others.iter().all(|other| other.failure.broken != Some(broken)) {
            play.others.push(stop);
        }
    }
}

impl Play {
    fn sighting(&self) -> Sighting {
        if !self.same.is_empty() {
            Sighting::Appears
        } else if !self.others.is_empty() {
            Sighting::OtherViolation
        } else if self.record.unstaged.is_some() {
            Sighting::NotStaged
        } else if self.doubt.is_some() {
            Sighting::Undecided
        } else {
            Sighting::DoesNotAppear
        }
    }
}
