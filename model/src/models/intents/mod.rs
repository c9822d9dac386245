//! The `intents` and `guard` models: one transition system and its claims, in two sets of scenarios.
//!
//! # The protocol
//!
//! The members of an MLS group share one ordered log, which a node keeps. The node orders
//! envelopes, but does not decide which take effect. Several members may commit in one epoch: the
//! first valid commit in the log wins, and everyone skips the rest. So a reply from the node never
//! tells a member that its commit worked. Only reading the log does.
//!
//! A member therefore records each call as an *intent*, and takes it through these steps.
//!
//! 1. **Call.** The intent is saved as ToPublish.
//! 2. **Publish.** The member builds an *attempt* for its current epoch, saves the intent as
//!    Published, and only then sends the attempt to the node.
//! 3. **Reply.** If the reply leaves any doubt about what was stored, the member keeps the attempt,
//!    and later sends the same bytes again.
//! 4. **Receive.** The member reads the log in order, and meets its own attempt there: the *echo*.
//!    If the attempt took effect, the intent is Committed. If a commit lost its epoch, or a message
//!    came too late to be read, the intent is ToPublish again.
//! 5. **Follow up.** A Committed intent becomes Processed.
//!
//! The group has one field that commits can write. A write may have a *guard*: the value that its
//! caller expects to replace. A build that finds another value ends the intent as Superseded.
//!
//! # The model
//!
//! Requests and replies can be lost, a request can be refused, or stored in part or late, a build or a read
//! can fail, and a member can crash. Each of those is a *fault*, and the bounds limit their number.
//! One further member, the *peer*, publishes what shipped code may publish. A member does not read
//! the log while it waits for a reply, as in libxmtp's sync round. There are no membership changes
//! and no cryptography.
//!
//! This file gives the bounds, the state, the actions and the transitions. Read on in this order:
//!
//! | File | Holds |
//! |---|---|
//! | `terms.rs`, `intent.rs` | Envelopes, the log, intents and attempts |
//! | `member.rs`, `publish.rs`, `receive.rs`, `guard.rs` | What an implementation must do |
//! | `world.rs` | What the callers, the node and the peer do |
//! | `properties/`, `history.rs` | The claims, and the true history that they are judged by |
//! | `scenarios.rs`, `bounds.rs` | The bounds that are searched, and how they depend on each other |
//! | `mistakes.rs`, `designs.rs` | What can go wrong, and the designs that show it |
//! | `reduction.rs` | What a large search may leave out |
//! | `events.rs`, `picture.rs` | The words and the diagrams of a trace |
//!
//! A branch that asks `switches` a question is a mistake or a dropped assumption, and the reference design
//! takes none. Skip those branches, and what remains is the protocol.

mod bounds;
mod designs;
mod events;
mod guard;
mod history;
mod intent;
mod member;
mod mistakes;
mod picture;
mod properties;
mod publish;
mod receive;
mod reduction;
mod scenarios;
mod terms;
mod world;

pub use crate::define::MemberId;
use crate::define::{List, MemberSwitches, Place, Protocol, Set, Story, View};
use crate::{choices, settings};
pub use designs::{guard, intents};
pub use events::Event;
use history::History;
use intent::Attempt;
pub use intent::{Intent, Operation, Status};
pub use member::Member;
pub use mistakes::Switches;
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
        /// Whether the node may store a request after its sender has stopped waiting for it
        late: bool,
        /// How a forbidden change is rejected in a group where writes can be proposals
        rejection: Rejection,
    }
}

choices! {
    /// What becomes of a forbidden change.
    pub enum Rejection {
        /// It travels as a commit alone, which is rejected
        Whole,
        /// It travels as a valid proposal and a commit that is rejected, and the proposal stays pending
        Kept,
        /// The same, but that rejection evicts the proposals that the commit carried, as in XMTP's later source
        Evicted,
        /// So does the rejection of a commit that references an evicted proposal
        AllEvicted,
    }
}

choices! {
    /// What a caller can ask for.
    pub enum Call {
        /// Send a message
        Message,
        /// Commit without touching the field, as a key update does
        Rotate,
        /// Write the field without a guard, whatever it holds
        Write,
        /// Read the field, and write it with a guard on the value read
        Swap,
        /// Write the field with a guard on its first value, which the caller read long ago
        Update,
        /// Read the field, and put its first value back, with a guard on the value read
        Restore,
        /// Ask for something that turns out to need no commit
        Nothing,
        /// Ask for a commit that every member rejects
        Forbidden,
    }
}

choices! {
    /// What the shipped peer can publish.
    pub enum PeerMove {
        /// A commit that references every pending proposal of the others
        Sweep,
        /// A commit that references every proposal of the others in the log, of past epochs too
        SweepStale,
        /// A proposal to write the field
        Propose,
        /// A message
        Message,
        /// A second attempt at its last message, as after a lost reply
        Repeat,
        /// Bytes that nobody can read
        Garbage,
    }
}

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// What the node has stored.
    pub log: Log,
    /// The members, Alice first.
    pub members: List<Member, MAX_MEMBERS>,
    /// How many envelopes of each member's request the node has handled.
    handled: [u8; MAX_MEMBERS],
    /// What is left of the last request that was cut short, if the node may still store it.
    strays: List<Envelope, 2>,
    /// The calls that were made, refused ones included.
    called: Set<IntentId>,
    /// How many moves the peer has made.
    peer_moves: u8,
    /// How many faults have happened.
    faults: u8,
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A caller asks its member for something.
    Call(IntentId, Option<Fault>),
    /// A member takes one publishing step.
    Publish(MemberId, Option<Fault>),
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
    /// A member's cursor passes an envelope that it never processes. A fault, which is assumed not to happen.
    Skip(MemberId, Gap),
    /// The node stores the next envelope of a request that its sender no longer waits for.
    StoreLate(MemberId),
    /// A request ends with OUT_OF_RANGE, and its sender queries the log for it. A fault.
    Settle(MemberId),
}

/// Why an envelope is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The node's answer lacks it.
    Read,
    /// The member crashes between saving its cursor and saving the rest.
    Crash,
}

/// A passing failure inside one step of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The guarded field cannot be read.
    Unreadable,
    /// Nothing can be built.
    BuildFails,
}

/// How a request ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every envelope is stored.
    Ok,
    /// The node declined an envelope.
    Refused,
    /// A transport error. Any part of the request may be stored.
    Unknown,
}

impl Action {
    /// Whether it counts against the bound on faults.
    fn is_fault(self) -> bool {
        match self {
            Self::Call(_, fault) | Self::Publish(_, fault) => fault.is_some(),
            Self::Reply(_, outcome) => outcome != Outcome::Ok,
            Self::Crash(_) | Self::Skip(..) | Self::Settle(_) => true,
            Self::Store(_)
            | Self::StoreLate(_)
            | Self::Receive(_)
            | Self::Stream(_)
            | Self::FollowUp(_)
            | Self::Peer => false,
        }
    }
}

/// The transition system.
#[derive(Clone)]
pub struct Intents {
    /// Its bounds.
    pub bounds: Bounds,
    switches: MemberSwitches<Switches>,
}

impl Protocol for Intents {
    type Bounds = Bounds;
    type Switches = Switches;
    type State = State;
    type Action = Action;
    type Event = Event;

    const PARTIES: &[&str] = picture::PARTIES;

    fn new(bounds: Bounds, switches: Switches) -> Self {
        Self { bounds, switches: MemberSwitches::new(switches) }
    }

    fn members(&self) -> &'static [&'static str] {
        MemberId::names(self.bounds.members)
    }

    fn set_switches(&mut self, member: MemberId, switches: Switches) {
        self.switches.set(member, switches);
    }

    fn initial(&self) -> State {
        let ids = (0..self.bounds.members).map(MemberId);
        State {
            log: Log::default(),
            members: ids.map(|id| Member::new(id, self.first_value())).collect(),
            handled: [0; MAX_MEMBERS],
            strays: List::new(),
            called: Set::default(),
            peer_moves: 0,
            faults: 0,
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for member in &state.members {
            if self.may_fail(state) {
                actions.push(Action::Crash(member.id));
            }
            self.caller_actions(state, member.id, actions);
            match member.request() {
                Some(request) => self.node_actions(state, member.id, &request, actions),
                None => self.member_actions(state, member, actions),
            }
        }
        if let Some(stray) = state.strays.first() {
            actions.push(Action::StoreLate(stray.sender));
        }
        if usize::from(state.peer_moves) < self.bounds.peer.len() {
            actions.push(Action::Peer);
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        // Where faults do not stop, those beyond the bound are not counted.
        if action.is_fault() && self.may_fail(state) {
            state.faults += 1;
        }
        match action {
            Action::Call(intent, fault) => {
                let operation = self.operation(state, intent);
                state.called.insert(intent);
                state.members[self.caller(intent).index()].call(self, operation, fault, story);
            }
            Action::Publish(id, fault) => {
                state.members[id.index()].publish(self, &state.log, fault, story);
            }
            Action::Store(id) => state.store_next(self, id, story),
            Action::Reply(id, outcome) => {
                if outcome == Outcome::Unknown {
                    state.cut_request_short(self, id);
                }
                state.end_request(id, outcome, story);
                state.members[id.index()].reply(self, outcome, story);
            }
            Action::Receive(id) => state.members[id.index()].receive(self, &state.log, story),
            Action::Stream(id) => {
                let at = state.log.end();
                state.members[id.index()].stream(self, at, state.log[at], story);
            }
            Action::FollowUp(id) => state.members[id.index()].follow_up(story),
            Action::Crash(id) => {
                state.cut_request_short(self, id);
                state.handled[id.index()] = 0;
                state.members[id.index()].crash(self, story);
            }
            Action::Peer => {
                let envelope = self.peer_envelope(state);
                state.log.store(envelope, story);
                state.peer_moves += 1;
            }
            Action::Skip(id, gap) => {
                mistakes::skip_envelope(&mut state.members[id.index()], gap, story);
            }
            Action::StoreLate(id) => state.store_late(self, id, story),
            Action::Settle(id) => {
                state.handled[id.index()] = 0;
                state.members[id.index()].settle_by_query(self, &state.log, story);
            }
        }
    }

    fn has_room(&self, state: &State) -> bool {
        !state.log.is_full()
    }

    fn canonicalize(&self, state: &mut State) {
        reduction::canonicalize(self, state);
    }

    fn prioritize(&self, state: &State, actions: &mut Vec<Action>) {
        reduction::prioritize(self, state, actions);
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

    /// Whether the node treats every member as spec/intents.md assumes.
    pub fn has_assumed_node(&self) -> bool {
        (0..self.bounds.members).map(|id| self.switches.of(MemberId(id))).all(|switches| {
            self.bounds.rejection == Rejection::Whole
                && switches.split_requests
                && switches.stores_in_order
                && switches.refusal_is_true
                && switches.drops_resent_copy
                && switches.stores_resend
                && switches.faults_stop
        })
    }

    /// A caller makes its next call at any time, without waiting for earlier results.
    fn caller_actions(&self, state: &State, member: MemberId, actions: &mut Vec<Action>) {
        let Some(call) = self.calls_of(member).find(|&call| !state.called.contains(call)) else {
            return;
        };
        actions.push(Action::Call(call, None));
        // Only a guarded call reads the field.
        if self.may_fail(state) && self.operation(state, call).replaces.is_some() {
            actions.push(Action::Call(call, Some(Fault::Unreadable)));
        }
    }

    /// The node says ok once it has stored the whole request, and can refuse it only before that.
    /// The transport can fail at any point.
    fn node_actions(
        &self,
        state: &State,
        member: MemberId,
        request: &[Envelope],
        actions: &mut Vec<Action>,
    ) {
        let is_stored = usize::from(state.handled[member.index()]) == request.len();
        actions.push(if is_stored {
            Action::Reply(member, Outcome::Ok)
        } else {
            Action::Store(member)
        });

        let mut may_refuse = self.may_fail(state) && !is_stored;
        if self.switches.of(member).refuses_after_storing() {
            // Dropped assumption: a refusal says nothing of what was stored.
            may_refuse = self.may_fail(state);
        }
        let mut may_be_lost = self.may_fail(state);
        if self.switches.of(member).refuses_for_ever() {
            // Dropped assumption: a resend can fail after the last fault too.
            let can_fail = !is_stored && state.members[member.index()].is_resending();
            may_refuse |= can_fail;
            may_be_lost |= can_fail;
        }
        if may_refuse {
            actions.push(Action::Reply(member, Outcome::Refused));
        }
        if may_be_lost {
            actions.push(Action::Reply(member, Outcome::Unknown));
        }
        if self.switches.of(member).settles_by_query() && self.may_fail(state) {
            // Mistake: one of the replies that prove nothing is treated apart.
            actions.push(Action::Settle(member));
        }
    }

    /// A member that is not waiting for a reply publishes, receives and follows up in any order.
    fn member_actions(&self, state: &State, member: &Member, actions: &mut Vec<Action>) {
        let id = member.id;
        if member.has(Status::ToPublish) || member.has(Status::Published) {
            actions.push(Action::Publish(id, None));
        }
        if let Some(next) = member.oldest(Status::ToPublish)
            && self.may_fail(state)
        {
            actions.push(Action::Publish(id, Some(Fault::BuildFails)));
            if next.guard.is_some() {
                actions.push(Action::Publish(id, Some(Fault::Unreadable)));
            }
        }
        if member.cursor < state.log.end() {
            actions.push(Action::Receive(id));
            if self.switches.of(id).misses_envelopes() && self.may_fail(state) {
                // Dropped assumption: a read can have a gap.
                actions.push(Action::Skip(id, Gap::Read));
            }
            if self.switches.of(id).saves_cursor_first() && self.may_fail(state) {
                // Dropped assumption: a crash can come inside a step.
                actions.push(Action::Skip(id, Gap::Crash));
            }
        }
        // The newest envelope is early only if an unread one lies before it.
        if member.cursor.next() < state.log.end() {
            actions.push(Action::Stream(id));
        }
        if member.has(Status::Committed) {
            actions.push(Action::FollowUp(id));
        }
    }

    /// The member whose step this is, or whose request it is about.
    fn member_of(&self, action: Action) -> Option<MemberId> {
        match action {
            Action::Call(intent, _) => Some(self.caller(intent)),
            Action::Publish(id, _)
            | Action::Store(id)
            | Action::Reply(id, _)
            | Action::Receive(id)
            | Action::Stream(id)
            | Action::FollowUp(id)
            | Action::Crash(id)
            | Action::Skip(id, _)
            | Action::StoreLate(id)
            | Action::Settle(id) => Some(id),
            Action::Peer => None,
        }
    }

    /// Whether the bounds allow one more fault.
    fn may_fail(&self, state: &State) -> bool {
        state.faults < self.bounds.faults
    }

    /// Whether a member at `epoch` still has the keys of `message` (INT-9).
    fn can_read(&self, message: Envelope, epoch: u8) -> bool {
        epoch.checked_sub(message.epoch).is_some_and(|age| age <= self.bounds.window)
    }

    fn history(&self, state: &State) -> History {
        History::up_to(self, &state.log, state.log.end())
    }
}
