//! The runner's part in an `intents` case: the node, and the order in which things happen.

use std::collections::{BTreeMap, VecDeque};

use super::Intents;
use super::changes::Changes;
use super::format::{Action, Answer, Envelope, Fault, Kind, Op, Outcome, Setup, State, Step};
use super::log::Log;
use super::monitor::Monitor;
use crate::harness::{Judged, Level, Stop, Subject};

/// The name under which the runner itself publishes.
pub(crate) const PEER: &str = "peer";

/// Settling gives up after this many rounds in a row that end no intent. A member needs one to
/// resend, one to lose a race and one to win, and the rest are for a member that backs off.
const MOST_IDLE_ROUNDS: u32 = 24;

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    monitor: Monitor,
    members: Vec<Member>,
    /// How many envelopes the peer has built under each name.
    peer_builds: BTreeMap<String, u32>,
    /// The answers of the step in progress, if someone wants them.
    answers: Option<Vec<Answer>>,
}

#[derive(Clone, Default)]
struct Member {
    name: String,
    /// Its last answer.
    view: Answer,
    /// What the node has yet to store of its request in flight.
    request: Option<VecDeque<Envelope>>,
    /// The same, of the last request that an unknown reply or a crash cut short.
    cut_short: VecDeque<Envelope>,
}

impl<S: Subject<Intents>> Driver<S> {
    pub(crate) fn start(setup: &Setup, level: Level, mut subject: S) -> Judged<Self> {
        subject.start(setup).map_err(|stop| stop.during("start"))?;
        let names = setup.members.iter().cloned();
        Ok(Self {
            subject,
            monitor: Monitor::new(setup, level),
            members: names.map(|name| Member { name, ..Member::default() }).collect(),
            peer_builds: BTreeMap::new(),
            answers: None,
        })
    }

    /// Each member's last answer.
    pub(crate) fn views(&self) -> impl Iterator<Item = &Answer> {
        self.members.iter().map(|member| &member.view)
    }

    pub(super) fn log(&self) -> &Log {
        self.monitor.log()
    }

    /// Takes one step, and returns the answers that it drew.
    pub(crate) fn answers_to(&mut self, step: &Step) -> Judged<Vec<Answer>> {
        self.answers = Some(Vec::new());
        self.take(step)?;
        Ok(self.answers.take().unwrap_or_default())
    }

    /// Takes one step of a valid case.
    pub(crate) fn take(&mut self, step: &Step) -> Judged {
        // Only a step of the peer names no member, and it needs none.
        let member =
            self.members.iter().position(|member| Some(member.name.as_str()) == step.member());
        let member = member.unwrap_or_default();
        match step.clone() {
            Step::Call { intent, change, guard, fault, .. } => {
                self.ask(member, Action::Call { intent, change, guard }, fault)?;
            }
            Step::Publish { fault, .. } => self.publish(member, fault)?,
            Step::Store { late: false, .. } => self.store(member, 1)?,
            Step::Store { late: true, .. } => {
                if let Some(envelope) = self.members[member].cut_short.pop_front() {
                    self.monitor.store(envelope)?;
                }
            }
            Step::Reply { outcome, .. } => self.reply(member, outcome)?,
            Step::Receive { again, early, fault, .. } => {
                if !early {
                    self.reply(member, Outcome::Ok)?;
                }
                let cursor = self.members[member].view.cursor;
                self.receive(member, again.map_or(cursor + 1, |at| at.min(cursor)), fault)?;
            }
            Step::Stream { .. } => self.stream(member)?,
            Step::FollowUp { .. } => self.ask(member, Action::FollowUp, None)?,
            Step::Crash { .. } => {
                self.members[member].cut_request_short();
                self.ask(member, Action::Crash, None)?;
            }
            Step::Sync { .. } => self.sync(member)?,
            Step::Peer { intent, kind, change, epoch, references } => {
                let references = references.unwrap_or_else(|| self.swept_by_peer(kind));
                let sender = PEER.into();
                let epoch = epoch.unwrap_or(self.log().epoch());
                let builds = self.peer_builds.entry(intent.clone()).or_default();
                *builds += 1;
                let build = *builds;
                let envelope = Envelope { kind, sender, intent, build, epoch, change, references };
                self.monitor.store(envelope)?;
            }
        }
        Ok(())
    }

    /// Lets the members take turns to sync, without faults, until nothing is left to do (INT-16).
    pub(crate) fn settle(&mut self) -> Judged {
        let mut open = self.open_intents().count();
        let mut idle_rounds = 0;
        while idle_rounds < MOST_IDLE_ROUNDS {
            for member in 0..self.members.len() {
                self.settle_member(member)?;
            }
            let left = self.open_intents().count();
            if left == 0 && self.views().all(|view| view.cursor == self.log().end()) {
                return Ok(());
            }
            idle_rounds = if left < open { 0 } else { idle_rounds + 1 };
            open = left;
        }
        let Some((intent, state)) = self.open_intents().next() else { return Ok(()) };
        let message = format!("{intent} is still {state:?} after {idle_rounds} more rounds");
        Err(Stop::breach("INT-16", message))
    }

    /// A sync without the ops for which the member has no intent. This keeps a run short.
    fn settle_member(&mut self, member: usize) -> Judged {
        if self.members[member].view.intents.values().any(|state| !state.is_final()) {
            self.publish(member, None)?;
        }
        self.catch_up(member)?;
        if self.members[member].view.intents.values().any(|&state| state == State::Committed) {
            self.ask(member, Action::FollowUp, None)?;
        }
        Ok(())
    }

    /// The intents, of any member, that are not in a final state.
    fn open_intents(&self) -> impl Iterator<Item = (&String, &State)> {
        self.views().flat_map(|view| &view.intents).filter(|(_, state)| !state.is_final())
    }

    /// By default, a commit of the peer's refers to every pending proposal of the members.
    fn swept_by_peer(&self, kind: Kind) -> Vec<u32> {
        if kind != Kind::Commit {
            return Vec::new();
        }
        let log = self.log();
        let pending = log.proposals().iter().copied();
        pending
            .filter(|&at| log.get(at).is_some_and(|entry| entry.envelope.sender != PEER))
            .collect()
    }

    fn sync(&mut self, member: usize) -> Judged {
        self.publish(member, None)?;
        self.catch_up(member)?;
        self.ask(member, Action::FollowUp, None)
    }

    fn catch_up(&mut self, member: usize) -> Judged {
        self.reply(member, Outcome::Ok)?;
        for position in self.members[member].view.cursor + 1..=self.log().end() {
            self.receive(member, position, None)?;
        }
        Ok(())
    }

    fn publish(&mut self, member: usize, fault: Option<Fault>) -> Judged {
        self.reply(member, Outcome::Ok)?;
        self.ask(member, Action::Publish, fault)?;
        let member = &mut self.members[member];
        if !member.view.send.is_empty() {
            member.request = Some(member.view.send.clone().into());
        }
        Ok(())
    }

    fn store(&mut self, member: usize, most: usize) -> Judged {
        if let Some(request) = &mut self.members[member].request {
            for envelope in request.drain(..most.min(request.len())) {
                self.monitor.store(envelope)?;
            }
        }
        Ok(())
    }

    /// Ends the member's request, if it has one. No member publishes during its request.
    fn reply(&mut self, member: usize, outcome: Outcome) -> Judged {
        let outcome = match &self.members[member].request {
            None => return Ok(()),
            // A node that has stored everything has refused nothing.
            Some(left) if left.is_empty() && outcome == Outcome::Refused => Outcome::Ok,
            Some(_) => outcome,
        };
        match outcome {
            Outcome::Ok => self.store(member, usize::MAX)?,
            Outcome::Unknown => self.members[member].cut_request_short(),
            Outcome::Refused => {}
        }
        self.members[member].request = None;
        self.ask(member, Action::Reply { outcome }, None)
    }

    fn receive(&mut self, member: usize, position: u32, fault: Option<Fault>) -> Judged {
        let Some(entry) = self.log().get(position) else { return Ok(()) };
        let envelope = Envelope::clone(&entry.envelope);
        self.ask(member, Action::Receive { position, envelope }, fault)
    }

    /// Streams the newest envelope, if that is ahead of the one that the member would read next.
    fn stream(&mut self, member: usize) -> Judged {
        self.reply(member, Outcome::Ok)?;
        let position = self.log().end();
        let Some(entry) = self.log().get(position) else { return Ok(()) };
        if position <= self.members[member].view.cursor + 1 {
            return Ok(());
        }
        let envelope = Envelope::clone(&entry.envelope);
        self.ask(member, Action::Stream { position, envelope }, None)
    }

    fn ask(&mut self, index: usize, action: Action, fault: Option<Fault>) -> Judged {
        let member = &mut self.members[index];
        let op = Op { action, member: member.name.clone(), fault };
        let answer = self.subject.apply(&op)?;
        let changes = Changes::between(&member.name, &member.view, &answer)?;
        self.monitor.observe(index, &op, &changes)?;
        if let Some(answers) = &mut self.answers {
            answers.push(answer.clone());
        }
        member.view = answer;
        Ok(())
    }
}

impl Member {
    /// The member stops waiting for its request, which the node may yet store.
    fn cut_request_short(&mut self) {
        if let Some(left) = self.request.take() {
            self.cut_short = left;
        }
    }
}
