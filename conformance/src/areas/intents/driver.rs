//! The runner's part in an `intents` case: the node, and the order in which things happen.

use std::collections::VecDeque;

use super::Intents;
use super::format::{Action, Answer, Envelope, Fault, Kind, Op, Outcome, Setup, State, Step};
use super::log::Log;
use super::monitor::Monitor;
use crate::harness::{Judged, Stop, Subject};

/// The name under which the runner itself publishes.
pub(crate) const PEER: &str = "peer";

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    log: Log,
    members: Vec<Monitor>,
    /// For each member with a request in flight, what the node has yet to store of it.
    requests: Vec<Option<VecDeque<Envelope>>>,
    /// The answers of the step in progress.
    answers: Vec<Answer>,
}

impl<S: Subject<Intents>> Driver<S> {
    pub(crate) fn start(setup: &Setup, mut subject: S) -> Judged<Self> {
        subject.start(setup).map_err(|stop| stop.during("start"))?;
        let members: Vec<_> =
            setup.members.iter().map(|name| Monitor::new(name.clone(), setup)).collect();
        let requests = vec![None; members.len()];
        Ok(Self { subject, log: Log::new(setup), members, requests, answers: Vec::new() })
    }

    /// Each member's last answer.
    pub(crate) fn views(&self) -> impl Iterator<Item = &Answer> {
        self.members.iter().map(|member| &member.view)
    }

    /// The number of envelopes stored.
    #[cfg(feature = "models")]
    pub(crate) fn log_end(&self) -> u32 {
        self.log.end()
    }

    /// Takes one step of a valid case, and returns the answers that it drew.
    pub(crate) fn take(&mut self, step: &Step) -> Judged<Vec<Answer>> {
        // Only a step of the peer names no member, and it needs none.
        let member =
            self.members.iter().position(|member| Some(member.name.as_str()) == step.member());
        let member = member.unwrap_or_default();
        match step.clone() {
            Step::Call { intent, change, guard, fault, .. } => {
                self.ask(member, Action::Call { intent, change, guard }, fault)?;
            }
            Step::Publish { fault, .. } => self.publish(member, fault)?,
            Step::Store { .. } => self.store(member, 1)?,
            Step::Reply { outcome, .. } => self.reply(member, outcome)?,
            Step::Receive { again, fault, .. } => {
                let cursor = self.members[member].view.cursor;
                self.receive(member, again.map_or(cursor + 1, |at| at.min(cursor)), fault)?;
            }
            Step::Stream { .. } => self.stream(member)?,
            Step::FollowUp { .. } => self.ask(member, Action::FollowUp, None)?,
            Step::Crash { .. } => {
                self.requests[member] = None;
                self.ask(member, Action::Crash, None)?;
            }
            Step::Sync { .. } => self.sync(member)?,
            Step::Peer { intent, kind, change, epoch, references } => {
                let references = references.unwrap_or_else(|| self.swept_by_peer(kind));
                let sender = PEER.into();
                let epoch = epoch.unwrap_or(self.log.epoch());
                let build = self.log.iter().filter(|e| e.intent == intent).count() as u32 + 1;
                self.log.store(Envelope { kind, sender, intent, build, epoch, change, references });
                self.compare()?;
            }
        }
        Ok(std::mem::take(&mut self.answers))
    }

    /// Lets the members take turns to sync, without faults, until nothing is left to do (INT-16).
    pub(crate) fn settle(&mut self) -> Judged {
        // A round resolves at least one intent, after one to resend and one to lose a race.
        let rounds = 4 + 3 * self.views().map(|view| view.intents.len()).sum::<usize>();
        for _ in 0..rounds {
            for member in 0..self.members.len() {
                self.sync(member)?;
            }
            self.answers.clear();
            if self.open_intent().is_none()
                && self.views().all(|view| view.cursor == self.log.end())
            {
                return Ok(());
            }
        }
        let Some((intent, state)) = self.open_intent() else { return Ok(()) };
        Err(Stop::breach("INT-16", format!("{intent} is still {state:?} after {rounds} rounds")))
    }

    /// An intent, of any member, that is not in a final state.
    fn open_intent(&self) -> Option<(&String, &State)> {
        self.views().flat_map(|view| &view.intents).find(|(_, state)| !state.is_final())
    }

    /// By default, a commit of the peer's refers to every pending proposal of the members.
    fn swept_by_peer(&self, kind: Kind) -> Vec<u32> {
        if kind != Kind::Commit {
            return Vec::new();
        }
        let pending = self.log.proposals.iter().copied();
        pending.filter(|&at| self.log.get(at).is_some_and(|e| e.sender != PEER)).collect()
    }

    fn sync(&mut self, member: usize) -> Judged {
        self.publish(member, None)?;
        self.reply(member, Outcome::Ok)?;
        for position in self.members[member].view.cursor + 1..=self.log.end() {
            self.receive(member, position, None)?;
        }
        self.ask(member, Action::FollowUp, None)
    }

    fn publish(&mut self, member: usize, fault: Option<Fault>) -> Judged {
        self.reply(member, Outcome::Ok)?;
        self.ask(member, Action::Publish, fault)?;
        let send = &self.members[member].view.send;
        self.requests[member] = (!send.is_empty()).then(|| send.clone().into());
        Ok(())
    }

    fn store(&mut self, member: usize, most: usize) -> Judged {
        if let Some(request) = &mut self.requests[member] {
            for envelope in request.drain(..most.min(request.len())) {
                self.log.store(envelope);
            }
        }
        self.compare()
    }

    /// Ends the member's request, if it has one. No member reads or publishes during its request.
    fn reply(&mut self, member: usize, outcome: Outcome) -> Judged {
        let outcome = match &self.requests[member] {
            None => return Ok(()),
            // A node that has stored everything has refused nothing.
            Some(left) if left.is_empty() && outcome == Outcome::Refused => Outcome::Ok,
            Some(_) => outcome,
        };
        if outcome == Outcome::Ok {
            self.store(member, usize::MAX)?;
        }
        self.requests[member] = None;
        self.ask(member, Action::Reply { outcome }, None)
    }

    fn receive(&mut self, member: usize, position: u32, fault: Option<Fault>) -> Judged {
        self.reply(member, Outcome::Ok)?;
        let Some(envelope) = self.log.get(position).map(|e| Envelope::clone(e)) else {
            return Ok(());
        };
        self.ask(member, Action::Receive { position, envelope }, fault)
    }

    /// Streams the newest envelope, if that is ahead of the one that the member would read next.
    fn stream(&mut self, member: usize) -> Judged {
        self.reply(member, Outcome::Ok)?;
        let position = self.log.end();
        let Some(envelope) = self.log.get(position) else { return Ok(()) };
        if position <= self.members[member].view.cursor + 1 {
            return Ok(());
        }
        let envelope = Envelope::clone(envelope);
        self.ask(member, Action::Stream { position, envelope }, None)
    }

    fn ask(&mut self, member: usize, action: Action, fault: Option<Fault>) -> Judged {
        let op = Op { action, member: self.members[member].name.clone(), fault };
        let answer = self.subject.apply(&op)?;
        self.members[member].observe(&op, &answer, &self.log)?;
        self.answers.push(answer);
        self.compare()
    }

    fn compare(&self) -> Judged {
        for member in &self.members {
            member.compare_with(&self.log, &self.members)?;
        }
        Ok(())
    }
}
