//! Plays a script on a stage.
//!
//! Every request to publish is held at its gate, so the log gains only what a cue stores. Each member's
//! queries end at its cursor in the trace. So a member can tell nothing of the others' steps but by the
//! log, and its own steps between two requests can wait: they are *due*, and are played together when
//! the next request is needed. That is how a client takes them, whose one call publishes, reads and
//! publishes again.

mod peer;
mod requests;
mod restarts;
mod welcomes;

use std::collections::BTreeMap;
use std::time::Duration;

use lockstep_model::models::intents::{IntentId, Position};
use lockstep_reference::wire::ContentType;

use self::requests::{DueReply, Requests};
use super::script::{Cue, Request, Script};
use crate::areas::client_protocol::{Action, Outcome, Standing, View};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Status, Stop};
use crate::live::client::backups::Backup;
use crate::live::client::group::ALICE;
use crate::live::client::history::Who;
use crate::live::client::monitor::ATTEMPTS;
use crate::live::client::network::{Fate, Scope};
use crate::live::client::stage::Stage;

pub(super) use self::peer::marker;

/// How long a client is given to do what it need not do, or must not.
const MOMENT: Duration = Duration::from_secs(2);

/// What one play did and saw.
#[derive(Default)]
pub(super) struct Record {
    /// For each step, in words.
    pub(super) notes: BTreeMap<usize, Vec<String>>,
    /// The first step that did not happen as the trace says, and why.
    pub(super) unstaged: Option<(usize, String)>,
    /// What shows only while the steps are played.
    pub(super) breaches: Vec<Stop>,
    /// Where a member said that it stood, each time that it had read the log as far as a position.
    pub(super) standings: Vec<(Who, u64, Standing)>,
    /// The messages that each member has shown, in the order in which they first turned up.
    pub(super) shown: BTreeMap<Who, Vec<String>>,
    /// What narrows the meaning of a pass.
    pub(super) caveats: Vec<String>,
    /// Whether two calls of one member to send messages may have been accepted in either order.
    pub(super) has_racing_calls: bool,
    /// For each member, the builds that a refusal has made needful, or that it has made unasked.
    pub(super) spare_builds: BTreeMap<Who, usize>,
    /// For each member, how many requests the setup has had it send.
    pub(super) earlier_requests: BTreeMap<Who, usize>,
}

pub(super) struct Player<'a, 'b> {
    stage: &'a mut Stage<'b>,
    script: &'a Script,
    record: Record,
    actors: BTreeMap<Who, Actor>,
    /// The step that is being played. After the last one there is none.
    now: Option<usize>,
    /// For each position of the model's log, from 0, the last real one that stands for it.
    positions: Vec<u64>,
    /// The epoch in which the trace begins.
    first_epoch: u64,
    /// How many commits of the trace have won their epochs.
    wins: usize,
    /// The stage's call for each intent, and what its caller is known to have been told.
    calls: BTreeMap<IntentId, (usize, Outcome)>,
    /// The intents for which a request has come.
    sent: Vec<IntentId>,
    /// Whether the client has gone another way than the design, so that the logs may differ.
    has_declined: bool,
    backup: Option<Backup>,
}

#[derive(Default)]
struct Actor {
    /// How far the trace has let it read.
    cursor: Position,
    requests: Requests,
    due_reply: Option<DueReply>,
    due_calls: Vec<(usize, IntentId, Action)>,
    due_reads: Vec<(usize, Position)>,
    /// The last step that gives it welcomes, and how far it may read their log.
    due_welcomes: Option<(usize, u64)>,
    /// Where its welcome log ended before each of the model's welcomes for it.
    welcome_ends: Vec<u64>,
}

/// Ends a play at a step that cannot be staged.
fn cannot(why: impl Into<String>) -> Stop {
    Stop::skipped(why)
}

impl<'a, 'b> Player<'a, 'b> {
    pub(super) fn new(stage: &'a mut Stage<'b>, script: &'a Script) -> Self {
        Self {
            stage,
            script,
            record: Record::default(),
            actors: BTreeMap::new(),
            now: None,
            positions: Vec::new(),
            first_epoch: 0,
            wins: 0,
            calls: BTreeMap::new(),
            sent: Vec::new(),
            has_declined: false,
            backup: None,
        }
    }

    /// Plays until the script ends or a step cannot be staged, and then lets the held requests through.
    pub(super) fn play(mut self) -> (Record, Judged) {
        let mut played = self.prepare().and_then(|()| self.play_cues());
        if let Err(stop) = &played
            && stop.status == Status::Skipped
            && let Some(step) = self.now.or(self.script.cues.last().map(|&(step, _)| step))
        {
            self.record.unstaged.get_or_insert((step, stop.failure.message.clone()));
            played = Ok(());
        }
        let played =
            played.and_then(|()| self.let_everything_through()).and_then(|()| self.ask_again());
        (self.record, played)
    }

    fn prepare(&mut self) -> Judged {
        for &who in &self.script.members {
            if !self.stage.members.contains_key(who) {
                self.stage.open(who, None)?;
            }
        }
        if !self.script.super_admins.is_empty() {
            let inboxes = self.stage.inboxes(&self.script.super_admins);
            self.stage.apply(ALICE, Action::Promote { inboxes })?;
            for who in self.script.setup.others {
                if self.script.members.contains(who) {
                    self.stage.sync(who)?;
                }
            }
        }
        self.open_streams()?;

        self.first_epoch = self.stage.read(ALICE)?.epoch;
        self.positions = vec![self.stage.end_of_log()?];
        for &who in &self.script.members {
            self.actors.insert(who, Actor::default());
            self.control_welcomes(who)?;
            let mut state = self.stage.gate(who).state();
            state.plan.sends = Some((Fate::Held, Scope::All));
            state.plan.horizon = Some(self.positions[0]);
            self.record.earlier_requests.insert(who, state.sent.len());
        }
        Ok(())
    }

    fn play_cues(&mut self) -> Judged {
        for (step, cue) in &self.script.cues {
            self.now = Some(*step);
            self.take(*step, cue)?;
        }
        self.now = None;
        for &who in &self.script.members {
            self.catch_up(who)?;
            self.take_due_welcomes(who)?;
        }
        Ok(())
    }

    fn take(&mut self, step: usize, cue: &Cue) -> Judged {
        match *cue {
            Cue::Call { who, intent, ref request } => self.call(step, who, intent, request)?,
            Cue::Publish { who, sends, .. } => self.publish(step, who, sends)?,
            Cue::FailBuild { who, intent, is_last } => {
                self.fail_build(step, who, intent, is_last)?
            }
            Cue::Store { who, part, end } => self.store(step, who, part, end)?,
            Cue::Reply { who, reply, last_of } => {
                self.actor(who).due_reply = Some(DueReply { step, reply, last_of });
            }
            Cue::Read { who, cursor } => {
                let actor = self.actor(who);
                actor.cursor = actor.cursor.max(cursor);
                actor.due_reads.push((step, cursor));
            }
            Cue::Stream { who, at } => self.stream(step, who, at)?,
            Cue::Peer { who, ref moves, end } => self.move_peer(step, who, moves, end)?,
            Cue::MarkStay { anchor } => self.mark_stay(step, anchor)?,
            Cue::RouteWelcomes { who, to, fate } => self.route_welcomes(step, who, to, fate),
            Cue::SendWelcome { who, to, anchor, fate } => {
                self.send_welcome(step, who, to, anchor, fate)?;
            }
            Cue::CountWelcome { who } => self.count_welcome(who)?,
            Cue::ReadWelcomes { who, only } => self.give_welcomes(step, who, only)?,
            Cue::Join { who, cursor } => self.join(step, who, cursor)?,
            Cue::GarbageWelcome { who } => {
                self.stage.store_garbage_welcome(who)?;
                self.note(step, format!("the node stores bytes that are no welcome for {who}"));
            }
            Cue::Crash { who } => self.crash(step, who)?,
            Cue::BackUp { who } => self.back_up(step, who)?,
            Cue::Restore { who, cursor } => self.restore(step, who, cursor)?,
            Cue::Leave(why) => self.note(step, why),
            Cue::Impossible(why) => return Err(cannot(why)),
        }
        Ok(())
    }

    fn actor(&mut self, who: Who) -> &mut Actor {
        self.actors.entry(who).or_default()
    }

    fn note(&mut self, step: usize, what: impl Into<String>) {
        self.record.notes.entry(step).or_default().push(what.into());
    }

    fn call(&mut self, step: usize, who: Who, intent: IntentId, request: &Request) -> Judged {
        // The call must find what its member has read before it, and no more.
        if !self.actor(who).due_reads.is_empty() {
            self.catch_up(who)?;
        }
        let action = match request {
            Request::Do(action) => action.clone(),
            Request::Add(whom) => Action::Add { inboxes: self.stage.inboxes(&[whom]) },
            Request::Remove(whom) => Action::Remove { inboxes: self.stage.inboxes(&[whom]) },
        };
        match request {
            Request::Do(action) => self.note(step, format!("{who} {action}")),
            Request::Add(whom) => self.note(step, format!("{who} adds {whom}")),
            Request::Remove(whom) => self.note(step, format!("{who} removes {whom}")),
        }
        self.actor(who).due_calls.push((step, intent, action));
        Ok(())
    }

    /// Plays the steps that are due, after which the member is idle or waits for a reply.
    fn catch_up(&mut self, who: Who) -> Judged {
        self.show_log(who);
        let mut last_step = None;
        if let Some(due) = self.actor(who).due_reply.take() {
            last_step = Some(due.step);
            self.reply(who, due)?;
        }
        for (step, intent, action) in std::mem::take(&mut self.actor(who).due_calls) {
            last_step = last_step.max(Some(step));
            if self.is_idle(who)? && !self.stage.is_in_group(who)? {
                return Err(cannot(format!("{who} has not joined, and so can make no call")));
            }
            if action.message().is_some() && self.may_still_accept_a_message(who) {
                self.record.has_racing_calls = true;
            }
            let number = self.stage.begin(who, action)?;
            self.calls.insert(intent, (number, Outcome::Running));
            self.run(who)?;
        }
        let reads = std::mem::take(&mut self.actor(who).due_reads);
        if let Some(&(step, _)) = reads.last() {
            last_step = last_step.max(Some(step));
            self.read(who, &reads)?;
        }
        match last_step {
            Some(step) => self.note_results(step, who),
            None => Ok(()),
        }
    }

    /// Whether a call to send a message has neither returned nor led to a request.
    fn may_still_accept_a_message(&self, who: Who) -> bool {
        self.calls.iter().any(|(intent, &(number, _))| {
            let tracked = &self.stage.calls[number];
            tracked.call.who == who
                && tracked.call.action.message().is_some()
                && tracked.outcome() == Outcome::Running
                && !self.sent.contains(intent)
        })
    }

    /// Lets the member's queries show the log as far as its cursor.
    fn show_log(&mut self, who: Who) {
        let horizon = self.horizon(who);
        self.stage.gate(who).state().plan.horizon = Some(horizon);
    }

    fn horizon(&self, who: Who) -> u64 {
        self.positions[self.actors[who].cursor.index()]
    }

    fn has_read(&self, who: Who, position: u64) -> bool {
        position == self.positions[0] || self.stage.gate(who).state().read_up_to >= position
    }

    /// Has the member read as far as its cursor, unless it has stopped.
    fn read(&mut self, who: Who, reads: &[(usize, Position)]) -> Judged {
        let horizon = self.horizon(who);
        let mut stopped = None;
        for tries in 0.. {
            if self.has_read(who, horizon) {
                break;
            }
            if self.has_request(who) {
                self.lose_early_request(reads[0].0, who)?;
            } else if let Some(why) = self.why_stopped(who)? {
                stopped = Some(why);
                break;
            } else {
                self.sync(who)?;
            }
            if tries > ATTEMPTS {
                let place = self.place(horizon)?;
                return Err(cannot(format!("{who} does not ask for the log as far as {place}")));
            }
        }

        for &(step, cursor) in reads {
            let position = self.positions[cursor.index()];
            if let Some(why) = stopped.filter(|_| !self.has_read(who, position)) {
                self.has_declined = true;
                self.note(step, format!("{who} {why}, and does not read on"));
            } else if position == self.positions[cursor.index() - 1] {
                self.note(step, "the real log has no such envelope");
            } else {
                let place = self.place(position)?;
                self.note(step, format!("{who} is given the log as far as {place}"));
            }
        }
        if let Some(view) = self.view(who)? {
            self.note(reads[reads.len() - 1].0, describe(who, &view));
            if let Some(standing) = view.standing.filter(|_| stopped.is_none()) {
                self.record.standings.push((who, horizon, standing));
            }
        }
        Ok(())
    }

    fn why_stopped(&mut self, who: Who) -> Judged<Option<&'static str>> {
        if !self.is_idle(who)? {
            return Ok(None);
        }
        let Some(view) = self.view(who)? else { return Ok(Some("has not joined")) };
        let is_listed = view.members.contains(&self.stage.members[who].inbox);
        Ok(match view.standing {
            Some(Standing::Forked) => Some("has forked"),
            Some(Standing::Removed) => Some("is removed"),
            None if !is_listed => Some("is removed"),
            Some(Standing::Active) | None => None,
        })
    }

    /// What the member shows, if it holds the group. One whose call is running may not answer.
    fn view(&mut self, who: Who) -> Judged<Option<View>> {
        if !self.is_idle(who)? || !self.stage.is_in_group(who)? {
            return Ok(None);
        }
        let view = self.stage.read(who)?;
        let shown = self.record.shown.entry(who).or_default();
        for text in view.messages.iter().chain(&view.streamed) {
            if !shown.contains(text) {
                shown.push(text.clone());
            }
        }
        Ok(Some(view))
    }

    fn is_idle(&mut self, who: Who) -> Judged<bool> {
        have_returned(self.stage, who)
    }

    fn sync(&mut self, who: Who) -> Judged {
        self.stage.begin(who, Action::Sync)?;
        self.run(who)
    }

    /// Notes what the member's callers have been told since the last look.
    fn note_results(&mut self, step: usize, who: Who) -> Judged {
        // To say more of a call that has returned, a client may need a lock that a running one holds.
        let is_idle = self.is_idle(who)?;
        for (intent, (number, known)) in self.calls.clone() {
            if self.stage.calls[number].call.who != who || known.is_final() {
                continue;
            }
            if is_idle {
                self.stage.poll(number)?;
            }
            let outcome = self.stage.calls[number].outcome();
            if outcome != known {
                self.calls.insert(intent, (number, outcome));
                self.note(step, format!("the caller of {intent} is told {outcome}"));
            }
        }
        Ok(())
    }

    /// The epoch of a member that has read the log as far as `position`.
    fn epoch_at(&self, position: u64) -> Judged<u64> {
        let mut epoch = self.first_epoch;
        for entry in self.stage.log()? {
            let is_commit = entry.kind == ContentType::Commit && entry.sender.is_some();
            if is_commit && entry.position <= position && entry.epoch == epoch {
                epoch += 1;
            }
        }
        Ok(epoch)
    }

    fn epoch(&self) -> Judged<u64> {
        self.epoch_at(u64::MAX)
    }

    /// Makes the end of the real log stand for `end`, which is that of the model's.
    fn align(&mut self, end: Position) -> Judged {
        let position = self.stage.end_of_log()?;
        self.positions.truncate(end.index().max(1));
        self.positions.resize(end.index() + 1, position);
        Ok(())
    }

    /// A position in words. The node's own are too long to read.
    fn place(&self, position: u64) -> Judged<String> {
        let count = self.stage.log()?.iter().filter(|entry| entry.position <= position).count();
        Ok(format!("envelope {count}"))
    }

    fn end_of_model_log(&self) -> Position {
        Position(self.positions.len() as u8 - 1)
    }
}

/// Polls the member's running calls, and says whether none is left.
fn have_returned(stage: &mut Stage, who: Who) -> Judged<bool> {
    let mut have_returned = true;
    for number in stage.open_calls() {
        let tracked = &stage.calls[number];
        if tracked.call.who == who && tracked.outcome() == Outcome::Running {
            have_returned &= stage.poll(number)?;
        }
    }
    Ok(have_returned)
}

fn describe(who: Who, view: &View) -> String {
    let standing = view.standing.map_or(String::new(), |standing| format!("{standing} "));
    let value = match &view.value {
        Some(value) => format!("the value {:?}", excerpt(value)),
        None => "no value".into(),
    };
    format!("{who} is {standing}in epoch {}, with {value}", view.epoch)
}
