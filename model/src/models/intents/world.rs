//! The world around the members: their callers, the node with its network, and the shipped peer.

use super::{Call, Change, Envelope, Event, IntentId, Intents, Kind, MemberId, Outcome, PeerMove};
use super::{Operation, State, Value};
use crate::define::{Set, Story};

/// The callers.
impl Intents {
    /// The member whose caller makes this call. Calls are dealt to the members in turn.
    pub fn caller(&self, intent: IntentId) -> MemberId {
        MemberId(intent.0 % self.bounds.members)
    }

    /// The calls that are dealt to `member`, in order.
    pub(super) fn calls_of(&self, member: MemberId) -> impl Iterator<Item = IntentId> {
        (member.0..self.bounds.intents).step_by(self.bounds.members.into()).map(IntentId)
    }

    /// The list of calls repeats if it is too short.
    pub(super) fn call(&self, intent: IntentId) -> Call {
        self.bounds.calls[intent.index() % self.bounds.calls.len()]
    }

    /// What this call asks for, if it is made now.
    pub fn operation(&self, state: &State, intent: IntentId) -> Operation {
        let call = self.call(intent);
        let change = match call {
            Call::Message => Change::Message,
            Call::Rotate => Change::Rotate,
            Call::Write | Call::Swap | Call::Update => Change::Write(Value::written_by(intent)),
            Call::Restore => Change::Write(Value::FIRST),
            Call::Nothing => Change::Nothing,
            Call::Forbidden => Change::Forbidden,
        };
        let replaces = match call {
            Call::Swap | Call::Restore => Some(state.members[self.caller(intent).index()].value),
            Call::Update => Some(self.first_value()),
            Call::Message | Call::Rotate | Call::Write | Call::Nothing | Call::Forbidden => None,
        };
        Operation { intent, change, replaces }
    }
}

/// The node and the network.
impl State {
    /// The node stores one more envelope of a member's request. Storing one at a time lets other
    /// requests interleave, and lets a request end part-way.
    pub(super) fn store_next(
        &mut self,
        model: &Intents,
        member: MemberId,
        story: &mut Story<Event>,
    ) {
        let sender = &self.members[member.index()];
        let switches = model.switches.of(member);
        let mut request = sender.request().unwrap_or_default();
        if switches.stores_last_first() {
            // Dropped assumption: a commit comes before its proposal.
            request.reverse();
        }
        let handled = &mut self.handled[member.index()];
        if switches.stores_requests_whole() && request.len() > 1 {
            // Alternative: nothing comes between the envelopes of one request.
            *handled = request.len() as u8;
            for envelope in request {
                self.log.store(envelope, story);
            }
            return;
        }
        let envelope = request[usize::from(*handled)];
        *handled += 1;

        if switches.drops_resends() && sender.is_resending() {
            // Dropped assumption: the node goes by the requests that it has seen, and not by what it stored.
            story.tell(Event::ResendDropped { sender: member, kind: envelope.kind });
        } else if switches.stores_copies() {
            // Dropped assumption: the node does not look for the same bytes.
            self.log.append(envelope, story);
        } else {
            self.log.store(envelope, story);
        }
    }

    /// A member stops waiting for its request. What the node has stored of it stays, and the rest arrives
    /// late or never.
    pub(super) fn cut_request_short(&mut self, model: &Intents, member: MemberId) {
        if model.bounds.late
            && let Some(request) = self.members[member.index()].request()
        {
            self.strays = request.into_iter().skip(self.handled[member.index()].into()).collect();
        }
    }

    pub(super) fn store_late(
        &mut self,
        model: &Intents,
        member: MemberId,
        story: &mut Story<Event>,
    ) {
        story.tell(Event::ArrivesLate { member });
        let count =
            if model.switches.of(member).stores_requests_whole() { self.strays.len() } else { 1 };
        for envelope in self.strays.drain(..count) {
            self.log.store(envelope, story);
        }
    }

    /// Ends a member's request. An unknown outcome hides three cases. The story tells them apart,
    /// but the member cannot.
    pub(super) fn end_request(
        &mut self,
        member: MemberId,
        outcome: Outcome,
        story: &mut Story<Event>,
    ) {
        let sent = self.members[member.index()].request().unwrap_or_default().len();
        let handled = usize::from(self.handled[member.index()]);
        self.handled[member.index()] = 0;
        match outcome {
            Outcome::Ok => story.tell(Event::Acknowledged { member }),
            Outcome::Refused => story.tell(Event::Refused { member }),
            Outcome::Unknown if handled == 0 => story.tell(Event::RequestLost { member }),
            Outcome::Unknown if handled < sent => story.tell(Event::BatchSplit { member }),
            Outcome::Unknown => story.tell(Event::ReplyLost { member }),
        }
    }
}

/// The shipped peer. It has no state of its own: it reads the whole log before each move.
impl Intents {
    /// The next move of the shipped peer's script.
    pub fn peer_move(&self, state: &State) -> PeerMove {
        self.bounds.peer[usize::from(state.peer_moves)]
    }

    /// What the shipped peer publishes, if it moves now.
    pub fn peer_envelope(&self, state: &State) -> Envelope {
        let history = self.history(state);
        let intent = IntentId::of_peer(state.peer_moves);
        let message = Envelope {
            kind: Kind::Message,
            sender: MemberId::PEER,
            intent,
            build: 1,
            epoch: history.epoch(),
            change: Change::Message,
            references: Set::default(),
        };
        match self.peer_move(state) {
            PeerMove::Message => message,
            PeerMove::Repeat => match last_peer_message(state) {
                Some(last) => Envelope { build: last.build + 1, epoch: history.epoch(), ..last },
                None => message,
            },
            PeerMove::Propose => {
                let change = Change::Write(Value::written_by(intent));
                Envelope { kind: Kind::Proposal, change, ..message }
            }
            PeerMove::Sweep => {
                let references = state.log.of_others(history.proposals, MemberId::PEER);
                Envelope { kind: Kind::Commit, change: Change::Rotate, references, ..message }
            }
            PeerMove::SweepStale => {
                let proposals = state.log.iter().filter(|(_, other)| other.kind == Kind::Proposal);
                let positions = proposals.map(|(at, _)| at).collect();
                let references = state.log.of_others(positions, MemberId::PEER);
                Envelope { kind: Kind::Commit, change: Change::Rotate, references, ..message }
            }
            PeerMove::Garbage => {
                Envelope { kind: Kind::Garbage, change: Change::Nothing, ..message }
            }
        }
    }
}

fn last_peer_message(state: &State) -> Option<Envelope> {
    state
        .log
        .envelopes()
        .filter(|envelope| envelope.sender == MemberId::PEER && envelope.kind == Kind::Message)
        .last()
        .copied()
}
