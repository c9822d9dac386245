//! The members of the `intents` model behind the adapter interface.

use std::collections::BTreeMap;

use lockstep_model::define::{Protocol, Story};
use lockstep_model::models::intents::{self as model, IntentId, Intents, Log, Member, MemberId};
use lockstep_model::models::intents::{Operation, Position, Switches, Value};

use super::bridge::{NAMES, answer, intent_name};
use super::format::{Action, Answer, Change, Envelope, Fault, Kind, Op, Outcome, Setup};
use crate::harness::bridge::beyond;
use crate::harness::{Judged, Subject};

pub(super) struct ModelSubject {
    model: Intents,
    members: Vec<Member>,
    /// What any member has been given, by position.
    received: BTreeMap<u8, model::Envelope>,
}

impl Subject<super::Intents> for ModelSubject {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        self.try_start(setup).ok_or_else(beyond)
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        self.try_apply(op).ok_or_else(beyond)
    }
}

impl ModelSubject {
    pub(super) fn new(switches: Switches) -> Self {
        let bounds = model::intents().scenarios.swap_remove(0).bounds;
        Self {
            model: Intents::new(bounds, switches),
            members: Vec::new(),
            received: BTreeMap::new(),
        }
    }

    fn try_start(&mut self, setup: &Setup) -> Option<Answer> {
        let bounds = &mut self.model.bounds;
        bounds.attempts = setup.attempts.try_into().ok()?;
        bounds.window = setup.window.try_into().ok()?;
        bounds.migrated = setup.migrated;
        let member =
            |name: &String| Some(Member::new(member(name)?, value(setup.value.as_deref())?));
        self.members = setup.members.iter().map(member).collect::<Option<_>>()?;
        self.received.clear();
        Some(Answer::default())
    }

    fn try_apply(&mut self, op: &Op) -> Option<Answer> {
        let model_fault = match op.fault {
            None => None,
            Some(Fault::Unreadable) => Some(model::Fault::Unreadable),
            Some(Fault::Build) => Some(model::Fault::BuildFails),
            Some(Fault::Busy) => return None,
        };
        if let Action::Receive { position, envelope } = &op.action {
            self.received.insert((*position).try_into().ok()?, to_model(envelope)?);
        }
        let log = self.log()?;
        let id = member(&op.member)?;
        let model = &self.model;
        let member = self.members.iter_mut().find(|member| member.id == id)?;
        let mut story = Story::recorded();
        match &op.action {
            Action::Call { .. } if member.intents.is_full() => return None,
            Action::Call { intent: name, change: wanted, guard } => {
                let replaces = match guard {
                    Some(guard) => Some(value(guard.expected())?),
                    None => None,
                };
                let operation =
                    Operation { intent: intent(name)?, change: change(wanted)?, replaces };
                member.call(model, operation, model_fault, &mut story);
            }
            Action::Publish => member.publish(model, &log, model_fault, &mut story),
            Action::Reply { outcome } => {
                let outcome = match outcome {
                    Outcome::Ok => model::Outcome::Ok,
                    Outcome::Refused => model::Outcome::Refused,
                    Outcome::Unknown => model::Outcome::Unknown,
                };
                member.reply(model, outcome, &mut story);
            }
            Action::Receive { position, .. } if *position <= member.cursor.0.into() => return None,
            Action::Receive { .. } => member.receive(model, &log, &mut story),
            Action::Stream { position, envelope } => {
                let at = Position((*position).try_into().ok()?);
                member.stream(model, at, to_model(envelope)?, &mut story);
            }
            Action::FollowUp => member.follow_up(&mut story),
            Action::Crash => member.crash(model, &mut story),
        }
        Some(answer(member, &story.into_events()))
    }

    /// Members read the log from its start, so what they have been given is a prefix of it.
    fn log(&self) -> Option<Log> {
        let mut log = Log::default();
        for (&position, &envelope) in &self.received {
            if log.is_full() || log.end().next() != Position(position) {
                return None;
            }
            log.store(envelope, &mut Story::muted());
        }
        Some(log)
    }
}

fn member(name: &str) -> Option<MemberId> {
    NAMES.iter().position(|&known| known == name).map(|index| MemberId(index as u8))
}

fn intent(name: &str) -> Option<IntentId> {
    (0..32).map(IntentId).find(|&intent| intent_name(intent) == name)
}

fn value(text: Option<&str>) -> Option<Value> {
    match text.map(str::as_bytes) {
        None => Some(Value::ABSENT),
        Some(&[letter]) if letter.is_ascii_graphic() => Some(Value::of(letter)),
        Some(_) => None,
    }
}

fn change(change: &Change) -> Option<model::Change> {
    Some(match change {
        Change::Message => model::Change::Message,
        Change::Rotate => model::Change::Rotate,
        Change::Write(text) => model::Change::Write(value(Some(text))?),
        Change::Nothing => model::Change::Nothing,
        Change::Forbidden => model::Change::Forbidden,
    })
}

fn to_model(envelope: &Envelope) -> Option<model::Envelope> {
    // The model keeps references as a set.
    let position =
        |&at: &u32| (at < 32 && envelope.references.is_sorted()).then_some(Position(at as u8));
    Some(model::Envelope {
        kind: match envelope.kind {
            Kind::Message => model::Kind::Message,
            Kind::Proposal => model::Kind::Proposal,
            Kind::Commit => model::Kind::Commit,
            Kind::Garbage => model::Kind::Garbage,
        },
        sender: member(&envelope.sender)?,
        intent: intent(&envelope.intent)?,
        build: envelope.build.try_into().ok()?,
        epoch: envelope.epoch.try_into().ok()?,
        change: change(&envelope.change)?,
        references: envelope.references.iter().map(position).collect::<Option<_>>()?,
    })
}
