//! The reference queue behind the adapter interface, over a group without cryptography.

use std::collections::BTreeMap;

use lockstep_reference::intents::{self as core, Built, Form, Group, Header, IntentId, Queue};
use serde::{Deserialize, Serialize};

use super::Intents;
use super::format::{Action, Answer, Change, Envelope, Fault, Guard, Kind, Op, Outcome};
use super::format::{Refusal, Setup, State};
use crate::harness::{Judged, Stop, Subject, json};

#[derive(Clone, Default)]
pub(crate) struct Reference(BTreeMap<String, (Queue<Wish, Envelope>, PlainGroup)>);

#[derive(Clone, Serialize, Deserialize)]
struct Wish {
    intent: String,
    change: Change,
}

impl Subject<Intents> for Reference {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let mut config = core::Config::default();
        (config.attempts, config.window) = (setup.attempts, setup.window.into());
        config.migrated = setup.migrated;
        let member = |name: &String| {
            let (name, value) = (name.clone(), setup.value.clone());
            (
                name.clone(),
                (Queue::new(config, 0), PlainGroup { name, value, ..Default::default() }),
            )
        };
        self.0 = setup.members.iter().map(member).collect();
        Ok(Answer::default())
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let (queue, group) =
            self.0.get_mut(&op.member).ok_or_else(|| Stop::failed("unknown member"))?;
        group.fault = op.fault;
        let mut answer = Answer::default();
        match &op.action {
            Action::Call { intent, change, guard } => {
                let wish = Wish { intent: intent.clone(), change: change.clone() };
                if let Err(error) = queue.call(group, wish, guard.as_ref().map(Into::into)) {
                    answer.refused = Some(
                        json::parse::<Refusal>("code", &error.code().into())
                            .map_err(Stop::failed)?,
                    );
                    if let core::CallError::Superseded { found } = error {
                        answer.found.insert(intent.clone(), text(found));
                    }
                }
            }
            Action::Publish => answer.send = queue.publish(group).unwrap_or_default(),
            Action::Reply { outcome } => queue.reply(match outcome {
                Outcome::Ok => core::Reply::Ok,
                Outcome::Refused => core::Reply::Refused("by the runner".into()),
                Outcome::Unknown => core::Reply::Unknown,
            }),
            Action::Receive { position, envelope } => {
                // The runner sees from the cursor that it must try again.
                queue.receive(group, (*position).into(), envelope).unwrap_or_default();
            }
            Action::Stream { .. } => {}
            Action::FollowUp => {
                let ids: Vec<_> = queue.intents().iter().map(core::Intent::id).collect();
                ids.into_iter().for_each(|id| queue.finish(id));
            }
            Action::Crash => {
                *queue = json::parse("queue", &json::to_value(queue)).map_err(Stop::failed)?
            }
        }

        for intent in queue.intents() {
            let name = &intent.change().intent;
            answer.intents.insert(name.clone(), state(intent.state()));
            if let core::Outcome::Superseded { found } = intent.outcome() {
                answer.found.insert(name.clone(), text(found));
            }
        }
        let (applied, value, shown) =
            (group.applied.clone(), group.value.clone(), group.shown.clone());
        Ok(Answer { cursor: queue.cursor() as u32, applied, value, shown, ..answer })
    }
}

impl From<&Guard> for core::Guard {
    fn from(guard: &Guard) -> Self {
        match guard {
            Guard::Absent => Self::Absent,
            Guard::Equals(value) => Self::Equals(value.clone().into()),
        }
    }
}

fn text(bytes: Option<Vec<u8>>) -> Option<String> {
    bytes.map(|bytes| String::from_utf8_lossy(&bytes).into())
}

fn state(state: core::State) -> State {
    match state {
        core::State::ToPublish => State::ToPublish,
        core::State::Published => State::Published,
        core::State::Committed => State::Committed,
        core::State::Processed => State::Processed,
        core::State::Superseded => State::Superseded,
        core::State::Error => State::Error,
    }
}

/// Does what an MLS library does, in the clear. Epochs are the queue's business.
#[derive(Clone, Default)]
struct PlainGroup {
    name: String,
    value: Option<String>,
    applied: Vec<u32>,
    /// By position.
    proposals: BTreeMap<u32, (Change, Option<IntentId>)>,
    shown: Vec<String>,
    builds: BTreeMap<IntentId, u32>,
    fault: Option<Fault>,
}

struct Busy;

impl PlainGroup {
    /// Whether `envelope` can be opened. MLS cannot decrypt a member's own.
    fn opens(&self, envelope: &Envelope, own: Option<IntentId>) -> Result<bool, Busy> {
        match self.fault {
            Some(Fault::Busy) => Err(Busy),
            _ => Ok(envelope.sender != self.name || own.is_some()),
        }
    }
}

impl Group for PlainGroup {
    type Change = Wish;
    type Envelope = Envelope;
    type Error = Busy;

    fn epoch(&self) -> u64 {
        self.applied.len() as u64
    }

    fn shape(&self, wish: &Wish) -> core::Shape {
        match &wish.change {
            Change::Message => core::Shape::Message,
            Change::Write(value) => core::Shape::Write { bytes: value.len() },
            _ => core::Shape::Commit,
        }
    }

    fn read(&self, _: &Wish) -> Result<Option<Vec<u8>>, core::Unreadable> {
        match self.fault {
            Some(Fault::Unreadable) => Err(core::Unreadable),
            _ => Ok(self.value.clone().map(String::into_bytes)),
        }
    }

    fn build(&mut self, id: IntentId, wish: &Wish, form: Form) -> Built<Envelope> {
        let kinds: &[Kind] = match (&wish.change, form) {
            _ if self.fault == Some(Fault::Build) => return Built::Failed("by the runner".into()),
            (Change::Nothing, _) => return Built::Nothing,
            (Change::Message, _) => &[Kind::Message],
            (_, Form::Single) => &[Kind::Commit],
            (_, Form::ProposalAndCommit) => &[Kind::Proposal, Kind::Commit],
        };
        let build = *self.builds.entry(id).and_modify(|builds| *builds += 1).or_insert(1);
        let envelope = |&kind| Envelope {
            kind,
            sender: self.name.clone(),
            intent: wish.intent.clone(),
            build,
            epoch: self.applied.len() as u32,
            change: wish.change.clone(),
            references: Vec::new(),
        };
        Built::Envelopes(kinds.iter().map(envelope).collect())
    }

    fn header(&self, envelope: &Envelope) -> Option<Header> {
        let kind = match envelope.kind {
            Kind::Message => core::Kind::Message,
            Kind::Proposal => core::Kind::Proposal,
            Kind::Commit => core::Kind::Commit,
            Kind::Garbage => return None,
        };
        Some(Header { kind, epoch: envelope.epoch.into() })
    }

    fn show(&mut self, _: u64, message: &Envelope) -> Result<(), Busy> {
        if self.opens(message, None)? && !self.shown.contains(&message.intent) {
            self.shown.push(message.intent.clone());
        }
        Ok(())
    }

    fn hold(&mut self, at: u64, proposal: &Envelope, own: Option<IntentId>) -> Result<(), Busy> {
        if self.opens(proposal, own)? {
            self.proposals.insert(at as u32, (proposal.change.clone(), own));
        }
        Ok(())
    }

    fn apply(
        &mut self,
        at: u64,
        commit: &Envelope,
        own: Option<IntentId>,
    ) -> Result<core::Verdict, Busy> {
        let referenced: Option<Vec<_>> = commit
            .references
            .iter()
            .map(|position| self.proposals.get(position).cloned())
            .collect();
        let valid = self.opens(commit, own)? && commit.change != Change::Forbidden;
        let Some(referenced) = referenced.filter(|_| valid) else {
            return Ok(core::Verdict::Rejected("invalid".into()));
        };
        for change in referenced.iter().map(|(change, _)| change).chain([&commit.change]) {
            if let Change::Write(value) = change {
                self.value = Some(value.clone());
            }
        }
        self.applied.push(at as u32);
        self.proposals.clear();
        Ok(core::Verdict::Applied {
            swept: referenced.iter().filter_map(|(_, own)| *own).collect(),
        })
    }
}
