//! The `intents` and `guard` models in the words of `intents` cases.

use lockstep_model::define::Protocol;
use lockstep_model::models::intents::{self as model, Action, Event, IntentId, Intents, Member};
use lockstep_model::models::intents::{MemberId, State, Status, Value};

use super::format::{self, Setup, Step};
use super::format::{
    Answer, Change, Envelope, Expect, Fault, Guard, Input, Kind, Outcome, Refusal,
};
use super::model_subject::ModelSubject;
use super::{Driver, PEER, Reference};
use crate::harness::bridge::{Bridge, Draft, Followed, core_only, events, unassumed};
use crate::harness::json::to_value;
use crate::harness::{Handlers, Judged, Level, same};

/// By `MemberId`.
pub(super) const NAMES: [&str; 5] = ["alice", "bob", "carol", "dave", PEER];

impl Bridge for Intents {
    type Twin = Driver<Reference>;

    const BEYOND_VECTORS: &[&str] = &[
        "AttemptSetAside",
        "ResendDropped",
        "Missed",
        "TornStep",
        "QueryFinds",
        "QueryMisses",
        "Evicted",
    ];

    fn shrink(bounds: &mut model::Bounds) {
        let load = usize::from(bounds.intents) + bounds.peer.len();
        // Proposals multiply the schedules as a further call would.
        let load = load + usize::from(bounds.migrated);
        bounds.faults = bounds.faults.min(if load > 3 { 0 } else { 1 + u8::from(bounds.late) });
    }

    fn are_related(&self, first: Action, second: Action) -> bool {
        answerer(self, first).is_some() && answerer(self, first) == answerer(self, second)
    }

    fn twin(&self) -> Judged<Self::Twin> {
        Driver::start(&setup(self), Level::Hardened, Reference::default())
    }

    fn follow(&self, state: &mut State, twin: &mut Self::Twin, action: Action) -> Judged<Followed> {
        let answers = twin.answers_to(&step(self, state, action)?)?;
        let events = events(self, state, action);
        let expected = answerer(self, action).map(|id| answer(&state.members[id.index()], &events));
        same("the answer", &Vec::from_iter(expected), &answers)?;
        same("the log's length", &state.log.end().0.into(), &twin.log().end())?;
        // The runner plays the node and the peer.
        Ok(if answers.is_empty() { Followed::Alone } else { Followed::Compared })
    }

    fn cases(&self, schedule: &[Action], requirements: &[&'static str]) -> Judged<Vec<Draft>> {
        if !self.has_assumed_node() {
            return Err(unassumed());
        }
        let mut state = self.initial();
        let mut steps = Vec::new();
        for &action in schedule {
            steps.push(step(self, &state, action)?);
            events(self, &mut state, action);
        }
        let input = Input { setup: setup(self), steps };

        // A further sync of the last member shows what the schedule has left behind in it.
        let mut longer = input.clone();
        let last = schedule.iter().rev().find_map(|&action| answerer(self, action));
        if let Some(id) = last {
            longer.steps.push(Step::Sync { member: name(id) });
        }
        let subject = ModelSubject::new(Default::default());
        let mut driver = Driver::start(&input.setup, Level::Hardened, subject)?;
        let answers =
            longer.steps.iter().map(|step| driver.answers_to(step)).collect::<Judged<_>>()?;
        let exact = Draft {
            suffix: "-exact",
            kind: "intents",
            requirements: [requirements, &["INT-29"]].concat(),
            input: to_value(&longer),
            expect: to_value(&Expect { answers, ..Expect::default() }),
        };

        // The monitor checks the guarantees in every case. Some inputs exist only when hardened.
        let mut judged =
            [core_only(requirements), vec!["INT-5", "INT-10", "INT-11", "INT-16"]].concat();
        for step in &input.steps {
            if let Step::Call { guard: Some(guard), .. } = step {
                judged.push(if *guard == Guard::Absent { "GRD-12" } else { "GRD-4" });
            }
            if let Step::Call { fault, .. } | Step::Publish { fault, .. } = step
                && *fault == Some(Fault::Unreadable)
            {
                judged.push("GRD-13");
            }
        }
        let expect = to_value(&Expect::default());
        Ok(vec![
            Draft {
                suffix: "",
                kind: "intents",
                requirements: judged,
                input: to_value(&input),
                expect,
            },
            exact,
        ])
    }

    fn handlers(switches: model::Switches) -> Handlers {
        vec![("intents", crate::harness::handler(ModelSubject::new(switches)))]
    }
}

/// The member that takes part in `action`.
fn answerer(model: &Intents, action: Action) -> Option<MemberId> {
    match action {
        Action::Call(intent, _) => Some(model.caller(intent)),
        Action::Publish(id, _) | Action::Reply(id, _) | Action::Receive(id) => Some(id),
        Action::Stream(id) | Action::FollowUp(id) | Action::Crash(id) => Some(id),
        Action::Store(_) | Action::StoreLate(_) | Action::Peer => None,
        Action::Skip(..) | Action::Settle(_) => None,
    }
}

fn setup(model: &Intents) -> Setup {
    let bounds = &model.bounds;
    Setup {
        members: (0..bounds.members).map(|id| name(MemberId(id))).collect(),
        attempts: bounds.attempts.into(),
        window: bounds.window.into(),
        migrated: bounds.migrated,
        value: text(model.first_value()),
    }
}

fn step(model: &Intents, state: &State, action: Action) -> Judged<Step> {
    Ok(match action {
        Action::Skip(..) | Action::Settle(_) => return Err(unassumed()),
        Action::Call(intent, model_fault) => {
            let operation = model.operation(state, intent);
            Step::Call {
                member: name(model.caller(intent)),
                intent: intent_name(intent),
                change: change(operation.change),
                guard: operation
                    .replaces
                    .map(|value| text(value).map_or(Guard::Absent, Guard::Equals)),
                fault: model_fault.map(fault),
            }
        }
        Action::Publish(id, model_fault) => {
            Step::Publish { member: name(id), fault: model_fault.map(fault) }
        }
        Action::Store(id) => Step::Store { member: name(id), late: false },
        Action::StoreLate(id) => Step::Store { member: name(id), late: true },
        Action::Reply(id, outcome) => Step::Reply {
            member: name(id),
            outcome: match outcome {
                model::Outcome::Ok => Outcome::Ok,
                model::Outcome::Refused => Outcome::Refused,
                model::Outcome::Unknown => Outcome::Unknown,
            },
        },
        Action::Receive(id) => {
            Step::Receive { member: name(id), again: None, early: false, fault: None }
        }
        Action::Stream(id) => Step::Stream { member: name(id) },
        Action::FollowUp(id) => Step::FollowUp { member: name(id) },
        Action::Crash(id) => Step::Crash { member: name(id) },
        Action::Peer => {
            let Envelope { intent, kind, change, references, .. } =
                envelope(model.peer_envelope(state));
            // Unless it is told otherwise, the runner sweeps the pending proposals.
            let is_stale = model.peer_move(state) == model::PeerMove::SweepStale;
            let references = if is_stale { Some(references) } else { None };
            Step::Peer { intent, kind, change, epoch: None, references }
        }
    })
}

fn fault(model_fault: model::Fault) -> Fault {
    if model_fault == model::Fault::Unreadable { Fault::Unreadable } else { Fault::Build }
}

/// What `member` shows after a step with these events.
pub(super) fn answer(member: &Member, events: &[Event]) -> Answer {
    let mut answer = Answer {
        cursor: member.cursor.0.into(),
        applied: member.applied.iter().map(|at| at.0.into()).collect(),
        value: text(member.value),
        shown: member.shown.iter().copied().map(intent_name).collect(),
        ..Answer::default()
    };
    for intent in &member.intents {
        let name = intent_name(intent.operation.intent);
        if intent.status == Status::Superseded {
            answer.found.insert(name.clone(), intent.found.and_then(text));
        }
        answer.intents.insert(name, state(intent.status));
    }
    match *events {
        [Event::Publishes { .. }, ..] => {
            answer.send = member.request().into_iter().flatten().map(envelope).collect();
        }
        [Event::Called { intent, .. }, .., Event::CallSuperseded { found }] => {
            answer.refused = Some(Refusal::Superseded);
            answer.found.insert(intent_name(intent), text(found));
        }
        [.., Event::CallUnreadable {}] => answer.refused = Some(Refusal::Unreadable),
        _ => {}
    }
    answer
}

fn name(member: MemberId) -> String {
    NAMES[member.index()].into()
}

pub(super) fn intent_name(intent: IntentId) -> String {
    format!("i{}", intent.0 + 1)
}

fn text(value: Value) -> Option<String> {
    value.letter().map(String::from)
}

fn change(change: model::Change) -> Change {
    match change {
        model::Change::Message => Change::Message,
        model::Change::Rotate => Change::Rotate,
        model::Change::Write(value) => Change::Write(text(value).unwrap_or_default()),
        model::Change::Nothing => Change::Nothing,
        model::Change::Forbidden => Change::Forbidden,
    }
}

fn envelope(envelope: model::Envelope) -> Envelope {
    Envelope {
        kind: match envelope.kind {
            model::Kind::Message => Kind::Message,
            model::Kind::Proposal => Kind::Proposal,
            model::Kind::Commit => Kind::Commit,
            model::Kind::Garbage => Kind::Garbage,
        },
        sender: name(envelope.sender),
        intent: intent_name(envelope.intent),
        build: envelope.build.into(),
        epoch: envelope.epoch.into(),
        change: change(envelope.change),
        references: envelope.references.iter().map(|at| at.0.into()).collect(),
    }
}

fn state(status: Status) -> format::State {
    match status {
        Status::ToPublish => format::State::ToPublish,
        Status::Published => format::State::Published,
        Status::Committed => format::State::Committed,
        Status::Processed => format::State::Processed,
        Status::Superseded => format::State::Superseded,
        Status::Error => format::State::Error,
    }
}
