//! The `intents` and `guard` models: one transition system, with two sets of claims.
//!
//! Members share one ordered log. Each turns its callers' wishes into intents, publishes them, and
//! reads the log to learn what became of them. This file is the world around the members: the node,
//! the network, and a peer that runs shipped code. [`Member`] is what an implementation does.
//!
//! A member does not read the log while it waits for a reply, as in libxmtp's sync round.

mod designs;
mod events;
mod history;
mod member;
mod picture;
mod properties;
mod publish;
mod receive;
mod terms;

use strum::{Display, EnumString, VariantNames};

pub use crate::define::MemberId;
use crate::define::{List, Named, Place, Protocol, Set, Story, View};
use crate::settings;
pub use designs::{Switches, guard, intents};
pub use events::Event;
use history::History;
pub use member::{Intent, Member, Status, Wish};
pub use publish::{Hitch, Outcome};
pub use terms::{Change, Envelope, IntentId, Kind, Log, Position, Value};

const MAX_MEMBERS: usize = 4;

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// Members of the group
        members: u8 [2..=4],
        /// Calls in all, dealt to the members in turn
        intents: u8 [1..=6],
        /// What the calls ask for; the list repeats if it is too short
        calls: Vec<Call> [1..=6],
        /// Lost or refused requests, failed builds and reads, and crashes, in all
        faults: u8 [0..=6],
        /// Failures after which an intent ends in Error
        attempts: u8 [1..=6],
        /// Past epochs whose messages can still be read
        window: u8 [1..=3],
        /// Whether a write may travel as a proposal and a commit
        migrated: bool,
        /// Whether the field starts absent
        absent: bool,
        /// What a further member, which runs shipped code, publishes
        peer: Vec<PeerMove> [0..=4],
    }
}

/// What a caller can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Call {
    /// Send a message.
    Message,
    /// Commit without touching the field, as a key update does.
    Rotate,
    /// Write the field, whatever it holds.
    Write,
    /// Read the field, and replace the value read.
    Swap,
    /// Replace the field's first value, which the caller read long ago.
    Update,
    /// Read the field, and put its first value back.
    Restore,
    /// Ask for something that turns out to need no commit.
    Nothing,
    /// Ask for a commit that every member rejects.
    Forbidden,
}

impl Named for Call {}

/// What the shipped peer can publish.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum PeerMove {
    /// A commit that references every pending proposal of the others.
    Sweep,
    /// A proposal to write the field.
    Propose,
    /// A message.
    Message,
    /// A second attempt at its last message, as after a lost reply.
    Repeat,
    /// Bytes that nobody can read.
    Garbage,
}

impl Named for PeerMove {}

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// What the node has stored.
    pub log: Log,
    /// The members, Alice first.
    pub members: List<Member, MAX_MEMBERS>,
    /// How many envelopes of each member's request the node has handled.
    handled: [u8; MAX_MEMBERS],
    /// The calls that were made, refused ones included.
    called: Set<IntentId>,
    peer_moves: u8,
    faults: u8,
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A caller asks its member for something. A hitch is a fault.
    Call(IntentId, Option<Hitch>),
    /// A member takes one publishing step. A hitch is a fault.
    Publish(MemberId, Option<Hitch>),
    /// The node stores the next envelope of a member's request.
    Store(MemberId),
    /// A member's request ends. Anything but `Ok` is a fault.
    Reply(MemberId, Outcome),
    /// A member processes the envelope after its cursor.
    Receive(MemberId),
    /// The newest envelope reaches a member early, on a stream.
    Stream(MemberId),
    /// A member finishes its Committed intents.
    FollowUp(MemberId),
    /// A member loses its memory and its request, and restarts. A fault.
    Crash(MemberId),
    /// The shipped peer reads the whole log, and its next envelope is stored.
    Peer,
}

impl Action {
    fn is_fault(self) -> bool {
        match self {
            Self::Call(_, hitch) | Self::Publish(_, hitch) => hitch.is_some(),
            Self::Reply(_, outcome) => outcome != Outcome::Ok,
            Self::Crash(_) => true,
            _ => false,
        }
    }
}

/// The transition system.
#[derive(Clone)]
pub struct Intents {
    /// Its bounds.
    pub bounds: Bounds,
    switches: Switches,
}

impl Protocol for Intents {
    type Bounds = Bounds;
    type Switches = Switches;
    type State = State;
    type Action = Action;
    type Event = Event;

    const PARTIES: &[&str] = picture::PARTIES;

    fn new(bounds: Bounds, switches: Switches) -> Self {
        Self { bounds, switches }
    }

    fn initial(&self) -> State {
        let member = |id| Member::new(MemberId(id), self.first_value());
        State {
            log: Log::default(),
            members: (0..self.bounds.members).map(member).collect(),
            handled: [0; MAX_MEMBERS],
            called: Set::default(),
            peer_moves: 0,
            faults: 0,
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let mut offer = |enabled: bool, action: Action| {
            if enabled && (!action.is_fault() || state.faults < self.bounds.faults) {
                actions.push(action);
            }
        };
        for member in &state.members {
            let id = member.id;
            offer(true, Action::Crash(id));
            if let Some(intent) = self.next_call(state, id) {
                let guarded = self.wish(state, intent).replaces.is_some();
                offer(true, Action::Call(intent, None));
                offer(guarded, Action::Call(intent, Some(Hitch::Unreadable)));
            }
            if let Some(request) = member.request() {
                let all_stored = usize::from(state.handled[id.index()]) == request.len();
                offer(!all_stored, Action::Store(id));
                offer(all_stored, Action::Reply(id, Outcome::Ok));
                offer(!all_stored, Action::Reply(id, Outcome::Refused));
                offer(true, Action::Reply(id, Outcome::Unknown));
                continue;
            }
            let next = member.intents.iter().find(|intent| intent.status == Status::ToPublish);
            let guarded = next.is_some_and(|intent| intent.guard.is_some());
            offer(next.is_some() || member.has(Status::Published), Action::Publish(id, None));
            offer(next.is_some(), Action::Publish(id, Some(Hitch::BuildFails)));
            offer(guarded, Action::Publish(id, Some(Hitch::Unreadable)));
            offer(member.cursor < state.log.end(), Action::Receive(id));
            offer(member.cursor.next() < state.log.end(), Action::Stream(id));
            offer(member.has(Status::Committed), Action::FollowUp(id));
        }
        offer(usize::from(state.peer_moves) < self.bounds.peer.len(), Action::Peer);
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        state.faults += u8::from(action.is_fault());
        match action {
            Action::Call(intent, hitch) => {
                let wish = self.wish(state, intent);
                state.called.insert(intent);
                state.members[self.caller(intent).index()].call(self, wish, hitch, story);
            }
            Action::Publish(id, hitch) => {
                state.members[id.index()].publish(self, &state.log, hitch, story);
            }
            Action::Store(id) => {
                let request = state.members[id.index()].request().unwrap_or_default();
                let handled = &mut state.handled[id.index()];
                state.log.store(request[usize::from(*handled)], story);
                *handled += 1;
            }
            Action::Reply(id, outcome) => {
                let member = &mut state.members[id.index()];
                let handled = usize::from(std::mem::take(&mut state.handled[id.index()]));
                let sent = member.request().unwrap_or_default().len();
                story.tell(match outcome {
                    Outcome::Ok => Event::Acknowledged { member: id },
                    Outcome::Refused => Event::Refused { member: id },
                    Outcome::Unknown if handled == 0 => Event::RequestLost { member: id },
                    Outcome::Unknown if handled < sent => Event::BatchSplit { member: id },
                    Outcome::Unknown => Event::ReplyLost { member: id },
                });
                member.reply(self, outcome, story);
            }
            Action::Receive(id) => state.members[id.index()].receive(self, &state.log, story),
            Action::Stream(id) => {
                let at = state.log.end();
                state.members[id.index()].stream(self, at, state.log[at], story);
            }
            Action::FollowUp(id) => state.members[id.index()].follow_up(story),
            Action::Crash(id) => {
                state.handled[id.index()] = 0;
                state.members[id.index()].crash(self, story);
            }
            Action::Peer => {
                state.log.store(self.peer_envelope(state), story);
                state.peer_moves += 1;
            }
        }
    }

    fn has_room(&self, state: &State) -> bool {
        !state.log.is_full()
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(self, state, view);
    }

    fn place(&self, _: &State, action: Action, event: &Event) -> Place {
        picture::place(self, action, event)
    }
}

impl Intents {
    /// What the field holds before any write.
    pub fn first_value(&self) -> Value {
        if self.bounds.absent { Value::ABSENT } else { Value::FIRST }
    }

    /// The member whose caller makes this call.
    pub fn caller(&self, intent: IntentId) -> MemberId {
        MemberId(intent.0 % self.bounds.members)
    }

    fn next_call(&self, state: &State, member: MemberId) -> Option<IntentId> {
        let mut calls = (0..self.bounds.intents).map(IntentId);
        calls.find(|&intent| self.caller(intent) == member && !state.called.contains(intent))
    }

    /// What this call asks for, if it is made now.
    pub fn wish(&self, state: &State, intent: IntentId) -> Wish {
        let read = state.members[self.caller(intent).index()].value;
        let write = Change::Write(Value::written_by(intent));
        let (change, replaces) = match self.bounds.calls[intent.index() % self.bounds.calls.len()] {
            Call::Message => (Change::Message, None),
            Call::Rotate => (Change::Rotate, None),
            Call::Write => (write, None),
            Call::Swap => (write, Some(read)),
            Call::Update => (write, Some(self.first_value())),
            Call::Restore => (Change::Write(Value::FIRST), Some(read)),
            Call::Nothing => (Change::Nothing, None),
            Call::Forbidden => (Change::Forbidden, None),
        };
        Wish { intent, change, replaces }
    }

    /// What the shipped peer publishes, if it moves now.
    pub fn peer_envelope(&self, state: &State) -> Envelope {
        let history = self.history(state);
        let intent = IntentId::of_peer(state.peer_moves);
        let (sender, epoch) = (MemberId::PEER, history.commits.len());
        let sent = state.log.iter().map(|(_, envelope)| envelope);
        let last = sent.filter(|e| e.sender == sender && e.kind == Kind::Message).last();
        let next = self.bounds.peer[usize::from(state.peer_moves)];
        if let (PeerMove::Repeat, Some(last)) = (next, last) {
            return Envelope { build: last.build + 1, epoch, ..last };
        }
        let (kind, change) = match next {
            PeerMove::Sweep => (Kind::Commit, Change::Rotate),
            PeerMove::Propose => (Kind::Proposal, Change::Write(Value::written_by(intent))),
            PeerMove::Message | PeerMove::Repeat => (Kind::Message, Change::Message),
            PeerMove::Garbage => (Kind::Garbage, Change::Nothing),
        };
        let references = match kind {
            Kind::Commit => state.log.of_others(history.proposals, MemberId::PEER),
            _ => Set::default(),
        };
        Envelope { kind, sender, intent, build: 1, epoch, change, references }
    }

    /// Whether a member at `epoch` still has the keys of `message` (INT-9).
    fn can_read(&self, message: Envelope, epoch: u8) -> bool {
        epoch.checked_sub(message.epoch).is_some_and(|age| age <= self.bounds.window)
    }

    fn history(&self, state: &State) -> History {
        History::of(self, &state.log)
    }
}
