//! The script of a trace of `intents` or `guard`.

use lockstep_model::define::Definition;
use lockstep_model::models::intents::{
    self, Action as Step, Change, Envelope, Event, Fault, IntentId, Intents, Kind, MemberId,
    Operation, Outcome, Value,
};
use lockstep_model::{SavedTrace, UsageError};

use super::{Cue, PEER, Part, PeerMove, Reply, Request, Script, Taken};
use super::{epoch_of, has_won, key_update, name, peer, publish, setup, take, text_of};
use crate::areas::client_protocol::{Action, Guard};
use crate::live::client::group::Setup;
use crate::live::client::history::Who;
use crate::live::client::witness::WITNESS;

const UNASSUMED: &str =
    "the trace drops an assumption of the specification, and the tester keeps them";
const UNREADABLE: &str = "a field that cannot be read is a failure inside the client";

pub(super) fn script(
    definition: &Definition<Intents>,
    saved: &SavedTrace,
) -> Result<Script, UsageError> {
    let (model, actions, requirements) = definition.schedule(saved, &saved.query())?;
    let steps = take(&model, &actions);
    let mut writer = Writer {
        model: &model,
        steps: &steps,
        only_queues: saved.property() == "queue-survives",
        messages: Vec::new(),
        values: Vec::new(),
        peers: 0,
        repeater: PEER,
        has_crashed: false,
    };
    let mut cues = Vec::new();
    for index in 0..steps.len() {
        cues.push((index, writer.cue(index)));
    }

    let bounds = &model.bounds;
    let window = super::window_to_scale(bounds.window, &cues);
    let peers = writer.peers.max(usize::from(window.is_some()));
    let plain = setup(bounds.members, peers);
    let value = if bounds.absent { None } else { plain.value };
    Ok(Script {
        cues,
        members: (0..bounds.members).map(|id| name(MemberId(id))).collect(),
        setup: Setup { value, migrated: bounds.migrated, ..plain },
        super_admins: Vec::new(),
        window,
        lost_stays: Vec::new(),
        requirements,
    })
}

struct Writer<'a> {
    model: &'a Intents,
    steps: &'a [Taken<Intents>],
    /// Whether the trace is about an intent that is queued and not built.
    only_queues: bool,
    /// The calls so far that are messages.
    messages: Vec<IntentId>,
    /// What the calls so far write.
    values: Vec<Value>,
    /// How many members the peer's moves so far need.
    peers: usize,
    /// Who has sent the peer's last message.
    repeater: Who,
    has_crashed: bool,
}

impl Writer<'_> {
    fn cue(&mut self, index: usize) -> Cue {
        let Taken { before, action, events, after } = &self.steps[index];
        match *action {
            _ if !self.model.has_assumed_node() => Cue::Impossible(UNASSUMED),
            Step::Skip(..) => Cue::Impossible(UNASSUMED),
            Step::StoreLate(_) => Cue::Impossible("a replay stores no request after its reply"),
            Step::Settle(_) => {
                Cue::Impossible("the v3 API has no OUT_OF_RANGE for a client to settle")
            }
            Step::Call(_, Some(_)) | Step::Publish(_, Some(Fault::Unreadable)) => {
                Cue::Impossible(UNREADABLE)
            }
            Step::Call(intent, None) => self.call(self.model.operation(before, intent), index),
            Step::Publish(id, fault) => match failure(events) {
                Some(intent) if fault.is_some() => {
                    let is_last = events.contains(&Event::LastFailure { intent });
                    Cue::FailBuild { who: name(id), intent, is_last }
                }
                _ => publish(name(id), events.iter(), &self.messages),
            },
            Step::Store(id) => {
                let part = match stored_kind(events) {
                    Some(Kind::Proposal) => Part::Proposal,
                    Some(Kind::Message) => Part::Message,
                    _ => Part::Commit { wins: has_won(&before.log, &after.log) },
                };
                Cue::Store { who: name(id), part, end: after.log.end() }
            }
            Step::Reply(id, outcome) => {
                let reply = match outcome {
                    Outcome::Ok => Reply::Ok,
                    Outcome::Refused => Reply::Refused,
                    Outcome::Unknown => Reply::Lost,
                };
                let last_of = failure(events)
                    .filter(|&intent| events.contains(&Event::LastFailure { intent }));
                Cue::Reply { who: name(id), reply, last_of }
            }
            // A faulty design's cursor may stay where it is.
            Step::Receive(id) => {
                Cue::Read { who: name(id), cursor: before.members[id.index()].cursor.next() }
            }
            Step::Stream(_) if self.has_crashed => {
                Cue::Impossible("a client may sync when it opens a new stream after a crash")
            }
            Step::Stream(id) => Cue::Stream { who: name(id), at: after.log.end() },
            Step::FollowUp(_) => Cue::Leave("the client finishes its intents when it likes"),
            Step::Crash(id) => {
                self.has_crashed = true;
                Cue::Crash { who: name(id) }
            }
            Step::Peer => self.peer(index),
        }
    }

    fn call(&mut self, operation: Operation, index: usize) -> Cue {
        let Operation { intent, change, replaces } = operation;
        let who = name(self.model.caller(intent));
        let is_built = self.steps[index..].iter().any(|step| {
            let mut requests = step.after.members.iter().filter_map(intents::Member::request);
            requests.any(|request| request[0].intent == intent)
        });
        let request = match change {
            // Only a message can be queued without being built, and any intent will do for this claim.
            _ if self.only_queues && !is_built => Request::Do(Action::queue(text_of(intent))),
            Change::Message => {
                self.messages.push(intent);
                Request::Do(Action::send(text_of(intent)))
            }
            Change::Rotate => Request::Do(key_update(intent)),
            Change::Write(value) if self.values.contains(&value) => {
                return Cue::Impossible("no reader can tell two writes of one value apart");
            }
            Change::Write(value) => {
                self.values.push(value);
                Request::Do(write(value, replaces))
            }
            Change::Nothing => Request::Add(WITNESS),
            Change::Forbidden if is_built => {
                return Cue::Impossible("no call makes a client publish an invalid commit");
            }
            Change::Forbidden => return Cue::Leave("the trace never builds it, so it is left out"),
        };
        Cue::Call { who, intent, request }
    }

    fn peer(&mut self, index: usize) -> Cue {
        let Taken { before, after, .. } = &self.steps[index];
        let envelope = self.model.peer_envelope(before);
        let mut who = PEER;
        let moves = match (envelope.kind, envelope.change) {
            (Kind::Garbage, _) => PeerMove::Garbage,
            (Kind::Proposal, Change::Write(value)) => {
                who = self.further_peer();
                PeerMove::Propose(write(value, None))
            }
            (Kind::Message, _) if envelope.build > 1 => {
                who = self.repeater;
                PeerMove::Repeat
            }
            (Kind::Message, _) => {
                let is_repeated = self.is_repeated(envelope);
                if is_repeated {
                    self.repeater = self.further_peer();
                    who = self.repeater;
                }
                PeerMove::Message { text: text_of(envelope.intent), is_repeated }
            }
            _ => {
                let epoch = epoch_of(&before.log);
                if envelope.references.iter().any(|at| before.log[at].epoch != epoch) {
                    return Cue::Impossible(
                        "no call makes a client reference a proposal of a past epoch",
                    );
                }
                PeerMove::Commit { sweeps: !envelope.references.is_empty() }
            }
        };
        if envelope.kind != Kind::Garbage {
            self.peers = self.peers.max(1);
        }
        Cue::Peer { who, moves, end: after.log.end() }
    }

    fn further_peer(&mut self) -> Who {
        self.peers = self.peers.max(1) + 1;
        peer(self.peers)
    }

    fn is_repeated(&self, message: Envelope) -> bool {
        let mut logs = self.steps.iter().flat_map(|step| step.after.log.iter());
        logs.any(|(_, other)| other.intent == message.intent && other.build > message.build)
    }
}

fn write(value: Value, replaces: Option<Value>) -> Action {
    let guard = replaces.map(|expected| match expected.letter() {
        Some(letter) => Guard::Equals(letter.into()),
        None => Guard::Absent,
    });
    Action::Write { value: value.letter().into_iter().collect(), guard }
}

/// The intent that has counted a failure.
fn failure(events: &[Event]) -> Option<IntentId> {
    events.iter().find_map(|event| match *event {
        Event::Failure { intent } | Event::LastFailure { intent } => Some(intent),
        _ => None,
    })
}

fn stored_kind(events: &[Event]) -> Option<Kind> {
    events.iter().find_map(|event| match *event {
        Event::Stored { kind, .. } | Event::StoredBefore { kind, .. } => Some(kind),
        _ => None,
    })
}
