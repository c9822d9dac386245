//! The reference queue behind the adapter interface, over a group without cryptography.

use std::collections::BTreeMap;

use lockstep_reference::intents::{self as core, Built, Form, Group, Header, IntentId, Staged};
use serde::{Deserialize, Serialize};

use super::Intents;
use super::format::{Action, Answer, Change, Envelope, Fault, Guard, Kind, Op, Outcome};
use super::format::{Refusal, Setup, State};
use crate::harness::{Judged, Stop, Subject, json};

type Queue = core::Queue<Request, Envelope, Proposal>;
type Input<'a> = core::Input<'a, PlainGroup>;

#[derive(Clone, Default)]
pub(crate) struct Reference(BTreeMap<String, (Queue, PlainGroup)>);

#[derive(Clone, Serialize, Deserialize)]
struct Request {
    intent: String,
    change: Change,
}

#[derive(Clone, Serialize, Deserialize)]
struct Proposal {
    position: u32,
    change: Change,
}

impl Subject<Intents> for Reference {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let mut config = core::Config::default();
        config.attempts = setup.attempts;
        config.window = setup.window.into();
        config.migrated = setup.migrated;
        self.0.clear();
        for name in &setup.members {
            let group =
                PlainGroup { name: name.clone(), value: setup.value.clone(), ..Default::default() };
            self.0.insert(name.clone(), (Queue::new(config, 0), group));
        }
        Ok(Answer::default())
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let (queue, group) =
            self.0.get_mut(&op.member).ok_or_else(|| Stop::failed("unknown member"))?;
        group.fault = op.fault;
        let mut answer = Answer::default();
        match &op.action {
            Action::Call { intent, change, guard } => {
                let change = Request { intent: intent.clone(), change: change.clone() };
                let guard = guard.as_ref().map(Into::into);
                if let Some(core::Output::Refused(error)) =
                    step(queue, Input::Call { group, change, guard })
                {
                    let refusal = json::parse::<Refusal>("code", &error.code().into());
                    answer.refused = Some(refusal.map_err(Stop::failed)?);
                    if let core::CallError::Superseded { found } = error {
                        answer.found.insert(intent.clone(), text(found));
                    }
                }
            }
            Action::Publish => {
                if let Some(core::Output::Send(request)) = step(queue, Input::Publish { group }) {
                    answer.send = request;
                }
            }
            Action::Reply { outcome } => {
                step(queue, Input::Reply(reply(*outcome)));
            }
            Action::Receive { position, envelope } => {
                step(queue, Input::Receive { group, position: (*position).into(), envelope });
            }
            // The runner decides when a sync happens, so the protocol has no word for asking for one.
            Action::Stream { position, envelope } => {
                step(queue, Input::Streamed { position: (*position).into(), envelope });
            }
            Action::FollowUp => {
                let ids: Vec<_> = queue.intents().iter().map(core::Intent::id).collect();
                for id in ids {
                    step(queue, Input::FollowedUp(id));
                }
            }
            Action::Crash => {
                *queue = json::parse("queue", &json::to_value(queue)).map_err(Stop::failed)?;
            }
        }

        for intent in queue.intents() {
            let name = &intent.change().intent;
            answer.intents.insert(name.clone(), state(intent.state()));
            if let core::Outcome::Superseded { found } = intent.outcome() {
                answer.found.insert(name.clone(), text(found));
            }
        }
        answer.cursor = queue.cursor() as u32;
        answer.applied = group.applied.clone();
        answer.value = group.value.clone();
        answer.shown = group.shown.clone();
        Ok(answer)
    }
}

/// [`Busy`] needs no answer: the runner sees from the cursor that it must try again.
fn step(queue: &mut Queue, input: Input) -> Option<core::Output<Request, Envelope>> {
    queue.step(input).unwrap_or(None)
}

fn reply(outcome: Outcome) -> core::Reply {
    match outcome {
        Outcome::Ok => core::Reply::Ok,
        Outcome::Refused => core::Reply::Refused("by the runner".into()),
        Outcome::Unknown => core::Reply::Unknown,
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

/// Does what an MLS library does, in the clear. Every decision is the queue's.
#[derive(Clone, Default)]
struct PlainGroup {
    name: String,
    value: Option<String>,
    applied: Vec<u32>,
    shown: Vec<String>,
    builds: BTreeMap<IntentId, u32>,
    fault: Option<Fault>,
}

struct Busy;

impl PlainGroup {
    /// Whether `envelope` can be opened. MLS cannot decrypt a member's own.
    fn opens(&self, envelope: &Envelope, is_echo: bool) -> Result<bool, Busy> {
        match self.fault {
            Some(Fault::Busy) => Err(Busy),
            _ => Ok(envelope.sender != self.name || is_echo),
        }
    }
}

impl Group for PlainGroup {
    type Change = Request;
    type Envelope = Envelope;
    /// The name of its intent.
    type Message = String;
    type Proposal = Proposal;
    /// A position in the log.
    type Reference = u32;
    type Commit = Change;
    type Error = Busy;

    fn epoch(&self) -> u64 {
        self.applied.len() as u64
    }

    fn shape(&self, request: &Request) -> core::Shape {
        match &request.change {
            Change::Message => core::Shape::Message,
            Change::Write(value) => core::Shape::Write { bytes: value.len() },
            _ => core::Shape::Commit,
        }
    }

    fn read(&self, _: &Request) -> Result<Option<Vec<u8>>, core::Unreadable> {
        match self.fault {
            Some(Fault::Unreadable) => Err(core::Unreadable),
            _ => Ok(self.value.clone().map(String::into_bytes)),
        }
    }

    fn build(
        &mut self,
        id: IntentId,
        request: &Request,
        form: Form,
        sweep: &[&Proposal],
    ) -> Built<Envelope> {
        let kinds: &[Kind] = match (&request.change, form) {
            _ if self.fault == Some(Fault::Build) => return Built::Failed("by the runner".into()),
            (Change::Nothing, _) => return Built::Nothing,
            (Change::Message, _) => &[Kind::Message],
            (_, Form::Single) => &[Kind::Commit],
            (_, Form::ProposalAndCommit) => &[Kind::Proposal, Kind::Commit],
        };
        let builds = self.builds.entry(id).or_default();
        *builds += 1;
        let mut envelopes = Vec::new();
        for &kind in kinds {
            let references = match kind {
                Kind::Commit => sweep.iter().map(|proposal| proposal.position).collect(),
                _ => Vec::new(),
            };
            envelopes.push(Envelope {
                kind,
                sender: self.name.clone(),
                intent: request.intent.clone(),
                build: *builds,
                epoch: self.applied.len() as u32,
                change: request.change.clone(),
                references,
            });
        }
        Built::Envelopes(envelopes)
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

    /// An answer lists only the messages of others.
    fn open_message(
        &mut self,
        envelope: &Envelope,
        own: Option<&Request>,
    ) -> Result<Option<String>, Busy> {
        if own.is_some() || !self.opens(envelope, false)? {
            return Ok(None);
        }
        Ok(Some(envelope.intent.clone()))
    }

    fn has_shown(&self, message: &String) -> Result<bool, Busy> {
        Ok(self.shown.contains(message))
    }

    fn show(&mut self, message: String) -> Result<(), Busy> {
        self.shown.push(message);
        Ok(())
    }

    fn open_proposal(
        &mut self,
        position: u64,
        envelope: &Envelope,
        own: Option<IntentId>,
    ) -> Result<Option<Proposal>, Busy> {
        if !self.opens(envelope, own.is_some())? || envelope.change == Change::Forbidden {
            return Ok(None);
        }
        Ok(Some(Proposal { position: position as u32, change: envelope.change.clone() }))
    }

    fn reference(proposal: &Proposal) -> &u32 {
        &proposal.position
    }

    fn open_commit<'a>(
        &mut self,
        envelope: &Envelope,
        own: Option<IntentId>,
        _: impl Iterator<Item = &'a Proposal>,
    ) -> Result<Staged<Change, u32>, Busy> {
        if !self.opens(envelope, own.is_some())? || envelope.change == Change::Forbidden {
            return Ok(Staged::Invalid("invalid".into()));
        }
        Ok(Staged::Valid {
            commit: envelope.change.clone(),
            references: envelope.references.clone(),
        })
    }

    fn apply(
        &mut self,
        position: u64,
        commit: Change,
        referenced: &[&Proposal],
    ) -> Result<(), Busy> {
        for change in referenced.iter().map(|proposal| &proposal.change).chain([&commit]) {
            if let Change::Write(value) = change {
                self.value = Some(value.clone());
            }
        }
        self.applied.push(position as u32);
        Ok(())
    }
}
