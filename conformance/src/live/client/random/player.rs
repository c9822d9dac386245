//! Plays a schedule on a stage. A step that does not apply, or that the adapter cannot take, does
//! nothing.
//!
//! Every fault is one that the core rules must survive, and it ends after a few requests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::steps::{Fault, Schedule, Step};
use crate::areas::client_protocol::{Action, Guard, Outcome};
use crate::harness::{Judged, require};
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE, LAST_WORD, Setup, TRIO};
use crate::live::client::history::Who;
use crate::live::client::network::{Fate, Lag, Scope, WelcomeFate};
use crate::live::client::requests::Held;
use crate::live::client::stage::Stage;

/// What a schedule uses if the adapter supports it.
pub(in crate::live::client) const FEATURES: [&str; 5] =
    ["guard", "migrated", "queue", "reopen", "stream"];

/// No core rule makes a client reconnect, so after this long its stream is just not listened to.
const RECONNECT: Duration = Duration::from_secs(2);

pub(in crate::live::client) fn setup(schedule: &Schedule, features: &[&str]) -> Setup {
    Setup { migrated: schedule.migrated && features.contains(&"migrated"), ..TRIO }
}

pub(in crate::live::client) fn play(
    stage: &mut Stage,
    schedule: &Schedule,
    features: &[&str],
) -> Judged {
    let mut player = Player {
        stage,
        features,
        acting: vec![ALICE, BOB, CAROL],
        to_hold: BTreeSet::new(),
        held: BTreeMap::new(),
        evicted: BTreeSet::new(),
        due: BTreeMap::new(),
    };
    for step in &schedule.steps {
        player.take(step.clone())?;
    }
    player.wind_up()
}

struct Player<'a, 'b> {
    stage: &'a mut Stage<'b>,
    features: &'a [&'a str],
    /// The members that hold the group, even if they have been removed from it.
    acting: Vec<Who>,
    /// Those whose next call is to be held.
    to_hold: BTreeSet<Who>,
    held: BTreeMap<Who, Held>,
    /// Those whom Alice has tried to remove.
    evicted: BTreeSet<Who>,
    /// For each member that streams, the texts that it can only have got from its stream.
    due: BTreeMap<Who, Vec<String>>,
}

impl Player<'_, '_> {
    fn take(&mut self, step: Step) -> Judged {
        match step {
            Step::Send { who, text } => self.send(who.name(), text),
            Step::Queue { who, text } if self.supports("queue") => {
                self.call(who.name(), Action::queue(text)).map(drop)
            }
            Step::Write { who, value } => {
                self.call(who.name(), Action::Write { value, guard: None }).map(drop)
            }
            Step::Swap { who, value, expected } if self.supports("guard") => {
                self.swap(who.name(), value, expected)
            }
            Step::Rename { who, name } => self.call(who.name(), Action::Rename { name }).map(drop),
            Step::Sync { who } => self.call(who.name(), Action::Sync).map(drop),
            Step::Add { who, whom } => self.add(who.name(), whom.name()),
            Step::Join { who } => self.join(who.name()),
            Step::Remove { whom } => self.remove(whom.name()),

            Step::Hold { who } => {
                self.to_hold.insert(who.name());
                Ok(())
            }
            Step::Split { who } => match self.held.get_mut(who.name()) {
                Some(held) if held.is_batch() => self.stage.store_proposal(held),
                _ => Ok(()),
            },
            Step::Store { who } => match self.held.get_mut(who.name()) {
                Some(held) => self.stage.store(held),
                None => Ok(()),
            },
            Step::Release { who } => self.release(who.name()),
            Step::Drop { who } => self.drop_request(who.name()),
            Step::Fault { who, fault, times } => self.plan(who.name(), fault, times.into()),
            Step::Deliver { who } => self.deliver(who.name()),
            Step::Kill {} if self.supports("reopen") => self.kill(),

            Step::Stream { who } if self.supports("stream") => self.stream(who.name()),
            Step::Break { who } => {
                if self.due.contains_key(who.name()) {
                    self.stage.step(format!("{}'s call breaks", who.name()));
                    self.stage.gate(who.name()).state().streams.break_all();
                }
                Ok(())
            }
            Step::Listen { who } => self.listen(who.name()),
            Step::Queue { .. } | Step::Swap { .. } | Step::Kill {} | Step::Stream { .. } => Ok(()),
        }
    }

    fn supports(&self, feature: &str) -> bool {
        self.features.contains(&feature)
    }

    /// Whether `who` holds the group, and has no request that might keep it from answering.
    fn is_free(&self, who: Who) -> bool {
        self.acting.contains(&who) && !self.held.contains_key(who)
    }

    /// Makes a call, and gives its outcome if it can be waited for.
    fn call(&mut self, who: Who, action: Action) -> Judged<Option<Outcome>> {
        if !self.acting.contains(&who) || self.is_taken(&action) {
            return Ok(None);
        }
        // The call may read the log before the stream does.
        self.due.entry(who).and_modify(Vec::clear);
        if self.held.contains_key(who) {
            self.stage.begin(who, action)?;
        } else if self.to_hold.remove(who) {
            let held = self.stage.try_to_hold(who, action)?;
            self.held.extend(held.map(|held| (who, held)));
        } else {
            return Ok(Some(self.stage.run(who, action)?.outcome));
        }
        Ok(None)
    }

    /// The monitor knows a call by its text, so no two may have the same.
    fn is_taken(&self, action: &Action) -> bool {
        let Some(text) = text_of(action) else { return false };
        let mut earlier = self.stage.calls.iter().map(|tracked| &tracked.call.action);
        text.starts_with(LAST_WORD) || earlier.any(|other| text_of(other) == Some(text))
    }

    fn send(&mut self, sender: Who, text: String) -> Judged {
        if self.call(sender, Action::send(&text))? != Some(Outcome::Applied) {
            return Ok(());
        }
        for (&who, due) in &mut self.due {
            // Dave cannot read what was built before he was added.
            let can_read = who != DAVE && !self.evicted.contains(who);
            if can_read && who != sender && !self.held.contains_key(who) {
                due.push(text.clone());
            }
        }
        Ok(())
    }

    fn swap(&mut self, who: Who, value: String, expected: Option<String>) -> Judged {
        let can_be_read = self.is_free(who) && !self.evicted.contains(who);
        let before = if can_be_read { Some(self.stage.read(who)?) } else { None };
        let shown = before.as_ref().and_then(|view| view.value.clone());
        let Some(expected) = expected.or(shown.clone()) else { return Ok(()) };
        let should_pass = shown.as_ref() == Some(&expected);
        let action = Action::Write { value, guard: Some(Guard::Equals(expected)) };
        if self.call(who, action)? == Some(Outcome::Superseded) && should_pass {
            let has_moved_on = Some(self.stage.read(who)?.epoch) != before.map(|view| view.epoch);
            require!(has_moved_on, "GRD-8", "superseded, though {who} only saw what was expected");
        }
        Ok(())
    }

    fn add(&mut self, who: Who, whom: Who) -> Judged {
        if ![CAROL, DAVE].contains(&whom) || who == whom || !self.acting.contains(&who) {
            return Ok(());
        }
        if !self.stage.members.contains_key(whom) {
            self.stage.open(whom, None)?;
        } else if !self.is_free(who) || self.lists(who, whom)? {
            return Ok(());
        }
        self.call(who, Action::Add { inboxes: self.stage.inboxes(&[whom]) }).map(drop)
    }

    fn join(&mut self, who: Who) -> Judged {
        if !self.stage.is_welcomed(who) || self.held.contains_key(who) {
            return Ok(());
        }
        self.due.entry(who).and_modify(Vec::clear);
        self.stage.join(who)?;
        if !self.acting.contains(&who) && self.stage.is_in_group(who)? {
            self.acting.push(who);
        }
        Ok(())
    }

    fn remove(&mut self, whom: Who) -> Judged {
        if ![CAROL, DAVE].contains(&whom) || !self.is_free(ALICE) || !self.lists(ALICE, whom)? {
            return Ok(());
        }
        self.evicted.insert(whom);
        self.due.entry(whom).and_modify(Vec::clear);
        self.call(ALICE, Action::Remove { inboxes: self.stage.inboxes(&[whom]) }).map(drop)
    }

    /// A client may refuse to add a member that it lists, or to remove one that it does not.
    fn lists(&mut self, who: Who, whom: Who) -> Judged<bool> {
        let Some(inbox) = self.stage.members.get(whom).map(|it| it.inbox.clone()) else {
            return Ok(false);
        };
        Ok(self.stage.read(who)?.members.contains(&inbox))
    }

    fn deliver(&mut self, who: Who) -> Judged {
        if !self.acting.contains(&who) {
            return Ok(());
        }
        match self.stage.delayed_welcomes(who).pop() {
            Some(welcome) => self.stage.deliver(welcome),
            None => Ok(()),
        }
    }

    fn release(&mut self, who: Who) -> Judged {
        let Some(held) = self.held.remove(who) else { return Ok(()) };
        self.stage.acknowledge(held)?;
        self.finish_calls_of(who)
    }

    fn drop_request(&mut self, who: Who) -> Judged {
        if self.held.remove(who).is_none() {
            return Ok(());
        }
        self.stage.step(format!("{who}'s held request ends in an error"));
        self.finish_calls_of(who)
    }

    fn finish_calls_of(&mut self, who: Who) -> Judged {
        for call in self.stage.open_calls() {
            if self.stage.calls[call].call.who == who {
                self.stage.finish(call)?;
            }
        }
        Ok(())
    }

    fn kill(&mut self) -> Judged {
        self.stage.crash()?;
        self.held.clear();
        self.due.clear();
        Ok(())
    }

    fn plan(&mut self, who: Who, fault: Fault, times: usize) -> Judged {
        if !self.stage.members.contains_key(who) || times == 0 {
            return Ok(());
        }
        let gate = self.stage.gate(who).clone();
        match fault {
            Fault::LostRequest => self.stage.doom(who, Fate::RequestLost, Scope::Times(times)),
            Fault::LostReply => self.stage.doom(who, Fate::ReplyLost, Scope::Times(times)),
            Fault::Refusal => self.stage.doom(who, Fate::Refused, Scope::Times(times)),
            Fault::FailedQuery => {
                self.stage.step(format!("{who}'s next {times} queries fail"));
                gate.state().plan.failing_queries = times;
            }
            Fault::LaggingQuery => {
                self.stage.step(format!("{who}'s next {times} queries lag"));
                let horizon = self.stage.end_of_log()?;
                gate.state().plan.lag = Some(Lag { horizon, queries: times });
            }
            Fault::FailedWelcome => self.stage.doom_welcomes(who, WelcomeFate::RequestLost, times),
            Fault::LostWelcomeReply => self.stage.doom_welcomes(who, WelcomeFate::ReplyLost, times),
            Fault::RefusedWelcome => self.stage.doom_welcomes(who, WelcomeFate::Refused, times),
            Fault::DelayedWelcome => self.stage.doom_welcomes(who, WelcomeFate::Delayed, times),
            Fault::FailedWelcomeQuery => {
                self.stage.step(format!("{who}'s next {times} queries for welcomes fail"));
                gate.state().plan.failing_welcome_queries = times;
            }
            Fault::LaggingWelcomeQuery => self.stage.lag_welcomes(who, times)?,
            Fault::FailedDial => {
                self.stage.step(format!("{who}'s next {times} Subscribe calls fail"));
                gate.state().streams.failing_dials = times;
            }
        }
        Ok(())
    }

    fn stream(&mut self, who: Who) -> Judged {
        if !self.is_free(who) || self.evicted.contains(who) || self.due.contains_key(who) {
            return Ok(());
        }
        // A client may give up at once if its stream cannot begin.
        {
            let mut state = self.stage.gate(who).state();
            state.plan.failing_queries = 0;
            state.plan.failing_welcome_queries = 0;
            state.streams.failing_dials = 0;
        }
        self.due.insert(who, Vec::new());
        self.stage.stream(who)
    }

    fn listen(&mut self, who: Who) -> Judged {
        let due = self.due.get_mut(who).map(std::mem::take).unwrap_or_default();
        if due.is_empty() {
            return Ok(());
        }
        self.stage.step(format!("{who} waits for the stream"));
        if self.stage.within(RECONNECT, |stage| Ok(stage.following(who).is_some()))? {
            self.stage.hears(who, &due)?;
        }
        Ok(())
    }

    fn wind_up(&mut self) -> Judged {
        for who in self.acting.clone() {
            self.release(who)?;
            self.listen(who)?;
        }
        Ok(())
    }
}

fn text_of(action: &Action) -> Option<&str> {
    match action {
        Action::Send { text, .. } | Action::Queue { text, .. } => Some(text),
        Action::Write { value, .. } => Some(value),
        Action::Rename { name } => Some(name),
        _ => None,
    }
}
