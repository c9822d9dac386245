//! The `callbacks` model: members sync groups, and their hosts write back from inside a callback.
//!
//! # The protocol
//!
//! A *host* application registers a callback to learn when a group's field changes. It often
//! answers by writing to the group, so the callback re-enters the client that called it. The client
//! must report every change, in order, without waiting for itself.
//!
//! A client reads messages in *rounds*. A round is a sync, or the handling of one streamed message,
//! and it holds a lock. A change reaches the host in these steps.
//!
//! 1. **Record.** A message's transaction commits, and its change is recorded.
//! 2. **Hand over.** The round ends, puts the recorded changes behind those that already wait, and
//!    frees its lock.
//! 3. **Report.** The callback runs for one change at a time, and the round waits until none is
//!    left. A round that ends while a report is running returns at once, since it may be that
//!    callback's own write.
//! 4. **Time out.** A callback that takes too long is abandoned, and the changes that wait are
//!    dropped. It is not cancelled, so it may still write.
//! 5. **Catch up.** If the host may have missed the present value, the next round that has nothing
//!    else to report gives it that value.
//!
//! # The model
//!
//! A field holds a set of letters. A *peer* adds letters at any time, and may also write the same
//! value again or clear it. Each host wants a letter of its own in the field. A read can fail, a
//! transaction can roll back, something can fail after a commit, a callback can turn slow, and a
//! member can crash. Each of those is a *fault*, and the bounds limit their number. A guarded write
//! is one atomic step, and there is no clock: a slow callback can time out at any moment.
//!
//! This file gives the bounds, the state, the actions and the transitions. Read on in this order:
//!
//! | File | Holds |
//! |---|---|
//! | `terms.rs` | Values, reports and faults |
//! | `reporter.rs` | What an implementation must do |
//! | `rounds.rs` | The syncs, streams and locks around it |
//! | `host.rs` | What a host must do, and how writes reach a group |
//! | `properties/`, `observer/` | The claims, and the account of the past that they need |
//! | `mistakes.rs`, `designs.rs` | What can go wrong, and the designs and scenarios that show it |
//! | `bounds.rs` | How bounds follow each other |
//! | `events.rs`, `picture.rs` | The words and the diagrams of a trace |
//!
//! A branch that asks `switches` a question is a mistake, which the reference design never makes.
//! Skip those branches, and what remains is the protocol.

mod bounds;
mod designs;
mod events;
mod host;
mod mistakes;
mod observer;
mod picture;
mod properties;
mod reporter;
mod rounds;
mod terms;

use std::ops::{Index, IndexMut};

use crate::define::{List, MemberId, MemberSwitches, Place, Protocol, Story, View};
use crate::{choices, settings};
pub use designs::callbacks;
pub use events::Event;
pub use mistakes::Switches;
use observer::Observer;
pub use reporter::{Client, Output, Reporter};
use rounds::RoundKind;
pub use terms::{Fault, ReplicaId, Report, Value};

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// Members with a callback; one more, the peer, only writes
        members: u8 [1..=2],
        /// Groups, which all members share
        groups: u8 [1..=2],
        /// The peer's writes, each of one more letter, at any time to any group
        changes: u8 [0..=4],
        /// What a callback does
        host: Host,
        /// Whether members join groups whose field has a value already
        welcome: bool,
        /// Whether messages also arrive on a stream
        stream: bool,
        /// Failed reads and transactions, slow callbacks and crashes, in all
        faults: u8 [0..=3],
        /// The peer's writes that add no letter: each repeats the value, or clears the field
        rewrites: u8 [0..=2],
        /// Whether the field is still absent in the welcome
        empty_welcome: bool,
        /// Whether the search follows a design that starts a report on top of a running one
        overlap: bool,
    }
}

/// How many messages a member may fall behind before writes wait for it.
const MAX_LAG: usize = 3;

choices! {
    /// What a host does with a report.
    pub enum Host {
        /// It does nothing
        Listen,
        /// It merges its own letter into the value, and writes the result back
        Merge,
        /// It adds its own letter to the next group
        Cross,
    }
}

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// By member, then group.
    replicas: List<Replica, 4>,
    /// Each group's field at the end of its log.
    fields: [Value; 2],
    /// How many letters the peer has added.
    changes: u8,
    /// How many other writes it has made.
    rewrites: u8,
    /// How many faults have happened.
    faults: u8,
}

/// One member's copy of one group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Replica {
    id: ReplicaId,
    /// Whether the member has processed its welcome.
    joined: bool,
    /// Its copy of the field.
    value: Value,
    /// What the field holds after each message that is still to be processed.
    inbox: List<Value, { MAX_LAG + 1 }>,
    /// The sync that holds the group's mutex.
    sync: Option<Round>,
    /// The stream that holds the group's commit lock. A sync needs that lock for each of its steps.
    stream: Option<Round>,
    /// The changes on their way to the host.
    reporter: Reporter,
    /// The callbacks that are running. A correct reporter never starts a second. If there are more,
    /// only the newest moves.
    callbacks: List<Callback, 4>,
    /// The callers of the rounds that wait for reports to end. A correct reporter has at most one.
    waiters: List<Caller, 4>,
    /// The values that abandoned callbacks were merging into. They may still write.
    abandoned: List<Value, 4>,
    /// What the host is owed. Only properties read it.
    observer: Observer,
}

/// One sync, or the handling of one streamed message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Round {
    caller: Caller,
    /// The value that a write is based on, until it has been tried.
    write: Option<Value>,
    /// Whether it has ended, and still holds its lock.
    ended: bool,
}

/// Who started a round, and waits for it to return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Caller {
    /// The application, or an abandoned callback: nothing else waits for it.
    #[default]
    Application,
    /// The running callback of this replica.
    Callback(ReplicaId),
}

/// One run of a host's callback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Callback {
    report: Report,
    stage: Stage,
}

/// How far a running callback has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Stage {
    /// It has its report, and has done nothing yet.
    #[default]
    Starting,
    /// It may go on at any time, or never.
    Slow,
    /// It waits for the sync that makes its write.
    Writing,
    /// That sync has returned.
    Returning,
}

impl Index<ReplicaId> for State {
    type Output = Replica;

    fn index(&self, id: ReplicaId) -> &Replica {
        self.replicas.iter().find(|replica| replica.id == id).expect("every id has a replica")
    }
}

impl IndexMut<ReplicaId> for State {
    fn index_mut(&mut self, id: ReplicaId) -> &mut Replica {
        self.replicas.iter_mut().find(|replica| replica.id == id).expect("every id has a replica")
    }
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The peer adds a letter to a group's field.
    PeerWrites(u8),
    /// The peer sends a message that leaves a group's field as it is.
    PeerRepeats(u8),
    /// The peer clears a group's field.
    PeerClears(u8),
    /// A sync starts by processing the welcome.
    Join(ReplicaId),
    /// The application starts a sync.
    Sync(ReplicaId),
    /// A sync processes the next message.
    Process(ReplicaId, Option<Fault>),
    /// A sync that has caught up tries its write.
    Write(ReplicaId),
    /// A sync that has nothing left to do ends.
    EndSync(ReplicaId),
    /// A stream takes the commit lock, and processes one message.
    Stream(ReplicaId),
    /// That stream is done with its message.
    EndStream(ReplicaId),
    /// The callback starts its write, or returns.
    Run(ReplicaId),
    /// The callback turns slow. A fault.
    Stall(ReplicaId),
    /// A slow callback goes on.
    Resume(ReplicaId),
    /// A slow callback has used up its time.
    Expire(ReplicaId),
    /// The oldest abandoned callback starts its write after all.
    RunLate(ReplicaId),
    /// A member loses its memory, and restarts. A fault.
    Crash(MemberId),
}

impl Action {
    /// Whether it counts against the bound on faults.
    fn is_fault(self) -> bool {
        matches!(self, Self::Process(_, Some(_)) | Self::Stall(_) | Self::Crash(_))
    }
}

/// The transition system.
#[derive(Clone)]
pub struct Callbacks {
    /// Its bounds.
    pub bounds: Bounds,
    switches: MemberSwitches<Switches>,
}

impl Protocol for Callbacks {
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
        let mut first = Value::absent();
        if self.bounds.welcome && !self.bounds.empty_welcome {
            first = first.with(b's' - b'a');
        }
        let replicas = self.seats().map(|id| Replica {
            id,
            joined: !self.bounds.welcome,
            value: first,
            observer: Observer::new(),
            ..Replica::default()
        });
        State {
            replicas: replicas.collect(),
            fields: [first; 2],
            changes: 0,
            rewrites: 0,
            faults: 0,
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for group in 0..self.bounds.groups {
            self.peer_actions(state, group, actions);
        }
        if self.may_fail(state) {
            for member in 0..self.bounds.members {
                actions.push(Action::Crash(MemberId(member)));
            }
        }
        for replica in &state.replicas {
            if replica.has_joined() {
                self.sync_actions(state, replica, actions);
                self.stream_actions(replica, actions);
                self.host_actions(state, replica, actions);
            } else {
                actions.push(Action::Join(replica.id));
            }
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        self.step_and_tell(state, action, story);
    }

    fn has_room(&self, state: &State) -> bool {
        state.replicas.iter().all(|replica| {
            replica.reporter.has_room()
                && replica.observer.has_room()
                && !replica.inbox.is_full()
                && !replica.callbacks.is_full()
                && !replica.waiters.is_full()
                && !replica.abandoned.is_full()
        })
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(self, state, view);
    }

    fn place(&self, _: &State, action: Action, event: &Event) -> Place {
        picture::place(action, event)
    }
}

impl Callbacks {
    /// Takes an action, and returns what the reporter of its replica does in it.
    pub fn step_and_tell(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        let before = *state;
        let outputs = self.transition(state, action, story);
        observer::observe(&before, action, state);
        outputs
    }

    fn transition(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        if action.is_fault() {
            state.faults += 1;
        }
        let mut outputs = Vec::new();
        match action {
            Action::PeerWrites(group) => state.peer_writes(group, story),
            Action::PeerRepeats(group) => state.peer_repeats(group, story),
            Action::PeerClears(group) => state.peer_clears(group, story),
            Action::Join(id) => self.join(state, id, story),
            Action::Sync(id) => {
                state[id].sync = Some(Round::READING);
                story.tell(Event::Syncs { seat: id });
            }
            Action::Process(id, fault) => self.process(state, id, fault, story),
            Action::Write(id) => self.write(state, id, story),
            Action::EndSync(id) => outputs = self.end_round(state, id, RoundKind::Sync, story),
            Action::Stream(id) => {
                state[id].stream = Some(Round::READING);
                story.tell(Event::Streams {});
                self.process(state, id, None, story);
            }
            Action::EndStream(id) => outputs = self.end_round(state, id, RoundKind::Stream, story),
            Action::Run(id) => outputs = self.run(state, id, story),
            Action::Stall(id) => {
                state[id].set_stage(Stage::Slow);
                story.tell(Event::Stalls { seat: id });
            }
            Action::Resume(id) => {
                state[id].set_stage(Stage::Starting);
                story.tell(Event::Resumes { seat: id });
            }
            Action::Expire(id) => outputs = self.expire(state, id, story),
            Action::RunLate(id) => self.run_late(state, id, story),
            Action::Crash(member) => {
                state.crash(member);
                story.tell(Event::Crashes { member });
            }
        }
        outputs
    }

    /// What `member` runs, in its client and in its host.
    pub fn client(&self, member: MemberId) -> Client<'_> {
        Client { bounds: &self.bounds, switches: self.switches.of(member) }
    }

    /// Every member's copy of every group.
    pub fn seats(&self) -> impl Iterator<Item = ReplicaId> {
        let groups = self.bounds.groups;
        (0..self.bounds.members).flat_map(move |member| {
            (0..groups).map(move |group| ReplicaId { member: MemberId(member), group })
        })
    }

    /// The peer writes at any time, as often as the bounds allow.
    fn peer_actions(&self, state: &State, group: u8, actions: &mut Vec<Action>) {
        if !state.can_take_write(group) {
            return;
        }
        if state.changes < self.bounds.changes {
            actions.push(Action::PeerWrites(group));
        }
        if state.rewrites < self.bounds.rewrites {
            actions.push(Action::PeerRepeats(group));
            actions.push(Action::PeerClears(group));
        }
    }

    /// A sync processes every message, then tries its write if it has one, and then ends.
    fn sync_actions(&self, state: &State, replica: &Replica, actions: &mut Vec<Action>) {
        let id = replica.id;
        let has_unread = !replica.inbox.is_empty();
        let Some(sync) = replica.sync else {
            // A sync that would do nothing is left out, so that a run can come to rest.
            let is_useful =
                has_unread || replica.reporter.owes_catch_up(self.client(id.member), replica.value);
            if is_useful && replica.waiters.is_empty() {
                actions.push(Action::Sync(id));
            }
            return;
        };
        // Each step of a sync needs the commit lock, which a stream may hold.
        if sync.ended || replica.stream.is_some() {
            return;
        }

        if has_unread {
            actions.push(Action::Process(id, None));
            if self.may_fail(state) {
                for fault in [Fault::Unreadable, Fault::Rollback, Fault::AfterCommit] {
                    actions.push(Action::Process(id, Some(fault)));
                }
            }
        } else if sync.write.is_none() {
            actions.push(Action::EndSync(id));
        } else if state.can_take_write(id.group) {
            actions.push(Action::Write(id));
        }
    }

    /// A stream does not need the group's mutex, so it can take a message in the middle of a sync.
    fn stream_actions(&self, replica: &Replica, actions: &mut Vec<Action>) {
        match replica.stream {
            None if self.bounds.stream && !replica.inbox.is_empty() => {
                actions.push(Action::Stream(replica.id));
            }
            Some(round) if !round.ended => actions.push(Action::EndStream(replica.id)),
            _ => {}
        }
    }

    /// A callback's write is a sync, so it must wait for the mutex of the group that it writes to.
    fn host_actions(&self, state: &State, replica: &Replica, actions: &mut Vec<Action>) {
        let id = replica.id;
        let target = &state[self.target(id)];
        let can_write = target.joined && target.sync.is_none();
        match replica.stage() {
            Some(Stage::Starting) => {
                if can_write || self.value_to_answer(state, id).is_none() {
                    actions.push(Action::Run(id));
                }
                if self.may_fail(state) {
                    actions.push(Action::Stall(id));
                }
            }
            Some(Stage::Slow) => actions.push(Action::Resume(id)),
            Some(Stage::Returning) => actions.push(Action::Run(id)),
            Some(Stage::Writing) | None => {}
        }
        if replica.reporter.can_expire(self.client(id.member), replica.is_slow()) {
            actions.push(Action::Expire(id));
        }
        if can_write && !replica.abandoned.is_empty() {
            actions.push(Action::RunLate(id));
        }
    }

    /// Whether the bounds allow one more fault.
    fn may_fail(&self, state: &State) -> bool {
        state.faults < self.bounds.faults
    }
}

impl State {
    /// A group's field at the end of its log.
    pub fn field(&self, group: u8) -> Value {
        self.fields[usize::from(group)]
    }

    /// Writes wait for a member that lags too far, which keeps an endless exchange finite.
    fn can_take_write(&self, group: u8) -> bool {
        let mut copies = self.replicas.iter().filter(|replica| replica.id.group == group);
        copies.all(|replica| replica.inbox.len() < MAX_LAG)
    }
}

impl Replica {
    /// Whether the member has processed its welcome.
    pub fn has_joined(&self) -> bool {
        self.joined
    }

    /// Its copy of the field.
    pub fn value(&self) -> Value {
        self.value
    }

    /// Its reporter.
    pub fn reporter(&self) -> Reporter {
        self.reporter
    }

    /// The value that the write of its sync is based on, until that has been tried.
    pub fn pending_write(&self) -> Option<Value> {
        self.sync?.write
    }

    /// Whether a callback is running that has yet to answer its report, and is not slow.
    pub fn is_starting(&self) -> bool {
        self.stage() == Some(Stage::Starting)
    }

    /// Whether the running callback is slow.
    pub fn is_slow(&self) -> bool {
        self.stage() == Some(Stage::Slow)
    }

    fn stage(&self) -> Option<Stage> {
        self.callbacks.last().map(|callback| callback.stage)
    }

    fn set_stage(&mut self, stage: Stage) {
        if let Some(callback) = self.callbacks.last_mut() {
            callback.stage = stage;
        }
    }
}
