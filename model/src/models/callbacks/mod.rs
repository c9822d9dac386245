//! The `callbacks` model: members sync groups, and their hosts write back from inside a callback.
//!
//! This file is the bounds, the state and the enabled actions. `steps` holds what the group, its
//! rounds and its hosts do, and [`Reporter`] is what an implementation does.

mod designs;
mod events;
mod observer;
mod picture;
mod properties;
mod reporter;
mod steps;
mod terms;

use strum::{Display, EnumString, VariantNames};

use crate::define::{List, MemberId, Named, Place, Protocol, Story, View};
use crate::settings;
pub use designs::{Switches, callbacks};
pub use events::Event;
use observer::Observer;
pub use reporter::{Reporter, Told};
pub use terms::{Hitch, Report, Seat, Value};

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
    }
}

/// What a host does with a report.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Host {
    /// Nothing.
    Listen,
    /// It merges its own letter into the value, and writes the result back.
    Merge,
    /// It adds its own letter to the next group.
    Cross,
}

impl Named for Host {}

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// By member, then group.
    replicas: List<Replica, 4>,
    /// Each group's field at the end of its log.
    fields: [Value; 2],
    changes: u8,
    faults: u8,
    /// Whether a write has taken a letter away. Only properties read it.
    lost_update: bool,
}

/// One member's copy of one group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Replica {
    seat: Seat,
    joined: bool,
    value: Value,
    /// What the field holds after each message that is still to be processed.
    inbox: List<Value, 3>,
    /// The sync that holds the group's mutex.
    sync: Option<Round>,
    /// The stream that holds the group's commit lock. A sync needs that lock for each of its steps.
    stream: Option<Round>,
    reporter: Reporter,
    /// The running callback, and who waits for the reports to end.
    callback: Option<Stage>,
    waiter: Option<Caller>,
    /// The values that abandoned callbacks were given. They may still act on them.
    abandoned: List<Value, 3>,
    observer: Observer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Round {
    caller: Caller,
    /// The value that a write is based on, until it has been tried.
    write: Option<Value>,
    /// Whether it has ended, and still holds its lock.
    ended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Caller {
    /// The application, or an abandoned callback: nothing else waits for it.
    Application,
    /// The running callback of this seat.
    Callback(Seat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Starting,
    /// It may go on at any time, or never.
    Slow,
    Writing,
    Returning,
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The peer adds a letter to a group's field.
    PeerWrites(u8),
    /// A sync starts by processing the welcome.
    Join(Seat),
    /// The application starts a sync.
    Sync(Seat),
    /// A sync processes the next message. A hitch is a fault.
    Process(Seat, Option<Hitch>),
    /// A sync that has caught up tries its write.
    Write(Seat),
    /// A sync that has nothing left to do ends.
    EndSync(Seat),
    /// A stream takes the commit lock, and processes one message.
    Stream(Seat),
    /// That stream is done with its message.
    EndStream(Seat),
    /// The callback starts its write, or returns.
    Run(Seat),
    /// The callback turns slow. A fault.
    Stall(Seat),
    /// A slow callback goes on.
    Resume(Seat),
    /// A slow callback has used up its time.
    Expire(Seat),
    /// The oldest abandoned callback starts its write after all.
    RunLate(Seat),
    /// A member loses its memory, and restarts. A fault.
    Crash(MemberId),
}

impl Action {
    fn is_fault(self) -> bool {
        matches!(self, Self::Process(_, Some(_)) | Self::Stall(_) | Self::Crash(_))
    }

    /// Whether it is taken in the end if it stays enabled.
    fn is_fair(self) -> bool {
        !self.is_fault()
            && !matches!(
                self,
                Self::PeerWrites(_) | Self::Stream(_) | Self::Resume(_) | Self::RunLate(_)
            )
    }
}

/// The transition system.
#[derive(Clone)]
pub struct Callbacks {
    /// Its bounds.
    pub bounds: Bounds,
    switches: Switches,
}

impl Protocol for Callbacks {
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
        let first =
            if self.bounds.welcome { Value::default().with(b's' - b'a') } else { Value::default() };
        let replica = |seat| Replica {
            seat,
            joined: !self.bounds.welcome,
            value: first,
            inbox: List::new(),
            sync: None,
            stream: None,
            reporter: Reporter::default(),
            callback: None,
            waiter: None,
            abandoned: List::new(),
            observer: Observer { latest: Some(Value::default()), ..Observer::default() },
        };
        let replicas = self.seats().map(replica).collect();
        State { replicas, fields: [first; 2], changes: 0, faults: 0, lost_update: false }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let mut offer = |enabled: bool, action: Action| {
            if enabled && (!action.is_fault() || state.faults < self.bounds.faults) {
                actions.push(action);
            }
        };
        for group in 0..self.bounds.groups {
            offer(
                state.changes < self.bounds.changes && state.has_room(group),
                Action::PeerWrites(group),
            );
        }
        (0..self.bounds.members).for_each(|member| offer(true, Action::Crash(MemberId(member))));
        for replica in &state.replicas {
            let Replica { seat, joined, value, sync, stream, callback, .. } = *replica;
            if !joined {
                offer(true, Action::Join(seat));
                continue;
            }
            let unread = !replica.inbox.is_empty();
            let useful = unread || replica.reporter.is_behind(self, value);
            offer(useful && sync.is_none() && replica.waiter.is_none(), Action::Sync(seat));
            if let (Some(Round { write, ended: false, .. }), None) = (sync, stream) {
                offer(unread, Action::Process(seat, None));
                for hitch in [Hitch::Unreadable, Hitch::Rollback, Hitch::AfterCommit] {
                    offer(unread, Action::Process(seat, Some(hitch)));
                }
                offer(
                    !unread && write.is_some() && state.has_room(seat.group),
                    Action::Write(seat),
                );
                offer(!unread && write.is_none(), Action::EndSync(seat));
            }
            offer(self.bounds.stream && unread && stream.is_none(), Action::Stream(seat));
            offer(stream.is_some_and(|round| !round.ended), Action::EndStream(seat));

            let can_write =
                state[self.target(seat)].joined && state[self.target(seat)].sync.is_none();
            let writes = replica
                .reporter
                .running
                .is_some_and(|reported| self.wants_to_write(state, seat, reported));
            let starting = callback == Some(Stage::Starting);
            offer(
                starting && (can_write || !writes) || callback == Some(Stage::Returning),
                Action::Run(seat),
            );
            offer(starting, Action::Stall(seat));
            offer(callback == Some(Stage::Slow), Action::Resume(seat));
            offer(callback == Some(Stage::Slow) && self.switches.timeout, Action::Expire(seat));
            offer(can_write && !replica.abandoned.is_empty(), Action::RunLate(seat));
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        self.step_and_tell(state, action, story);
    }

    fn has_room(&self, state: &State) -> bool {
        let reports =
            |Replica { reporter, .. }: &Replica| reporter.recorded.len() + reporter.waiting.len();
        state
            .replicas
            .iter()
            .all(|replica| reports(replica) < 8 && !replica.observer.owed.is_full())
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(self, state, view);
    }

    fn place(&self, _: &State, action: Action, event: &Event) -> Place {
        picture::place(action, event)
    }
}

impl Callbacks {
    /// Every member's copy of every group.
    pub fn seats(&self) -> impl Iterator<Item = Seat> {
        let groups = self.bounds.groups;
        (0..self.bounds.members).flat_map(move |member| {
            (0..groups).map(move |group| Seat { member: MemberId(member), group })
        })
    }
}

impl State {
    /// Writes wait for a member that lags by a full inbox, which keeps an endless exchange finite.
    fn has_room(&self, group: u8) -> bool {
        self.replicas.iter().all(|replica| replica.seat.group != group || !replica.inbox.is_full())
    }
}

impl std::ops::Index<Seat> for State {
    type Output = Replica;

    fn index(&self, seat: Seat) -> &Replica {
        self.replicas.iter().find(|replica| replica.seat == seat).expect("every seat has a replica")
    }
}

impl std::ops::IndexMut<Seat> for State {
    fn index_mut(&mut self, seat: Seat) -> &mut Replica {
        self.replicas
            .iter_mut()
            .find(|replica| replica.seat == seat)
            .expect("every seat has a replica")
    }
}
