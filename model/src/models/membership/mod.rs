//! The `membership` model: members add and remove each other, and newcomers join by welcomes.
//!
//! # The protocol
//!
//! An Add or a Remove is a commit, and is published as any [intent](super::intents) is. A newcomer
//! cannot read the commit that adds it, so it is sent a *welcome*, in a log of its own.
//!
//! 1. **Add.** The adder builds the commit and the welcome together, for the key package that the
//!    node hands out. It sends only the commit.
//! 2. **Echo.** If the commit wins its epoch, the welcome is *owed*. The adder sends it until the
//!    node has it, and only then is the Add applied.
//! 3. **Read.** The newcomer reads its welcomes, and *keeps* each that it can open.
//! 4. **Join.** It takes a welcome's state, and reads the group's log from the commit that added
//!    it: the *anchor*. That begins a *stay*.
//! 5. **Removal.** It reads the commit that removes it, ends its intents, and stops. A later welcome
//!    begins another stay.
//!
//! A member whose file is replaced by an old copy may meet an own commit that it has no record of. It
//! can never apply that commit, so it has *forked*. It stops as a removed member does, and comes back
//! in the same way.
//!
//! # The model
//!
//! Each member holds a member of the `intents` model, which queues, builds, resends and reads. That
//! model searches what happens within one request, so here a request is one step. Requests and replies
//! can be lost, a welcome can fail for the moment, a read can lag, and a member can crash. Each of
//! those is a *fault*. Carol may also replace her key package and be restored from a copy, and an
//! intruder may publish to her logs.
//!
//! This file gives the bounds, the state, the actions and the transitions. Read on in this order:
//!
//! | File | Holds |
//! |---|---|
//! | `calls.rs`, `node.rs` | What callers ask for, and the node's logs and key packages |
//! | `member.rs`, `publish.rs`, `receive.rs`, `join.rs`, `keys.rs` | What an implementation must do |
//! | `world.rs` | What the callers, the backups and the intruder do |
//! | `properties/`, `history.rs` | The claims, and the true history that they are judged by |
//! | `scenarios.rs` | The bounds that are searched |
//! | `mistakes.rs`, `designs.rs` | What can go wrong, and the designs that show it |
//! | `events.rs`, `picture.rs` | The words and the diagrams of a trace |
//!
//! A branch that asks `switches` a question is a mistake, which the reference design never makes.
//! Skip those branches, and what remains is the protocol.

mod calls;
mod designs;
mod events;
mod history;
mod join;
mod keys;
mod member;
mod mistakes;
mod node;
mod picture;
mod properties;
mod publish;
mod receive;
mod scenarios;
mod world;

use super::intents::{self, Intents};
pub use super::intents::{IntentId, Position};
pub use crate::define::MemberId;
use crate::define::{List, MemberSwitches, Place, Protocol, Set, Story, View};
use crate::settings;
pub use calls::{Call, RENEWAL, Request};
pub use designs::membership;
pub use events::Event;
pub use join::{Introduction, introductions};
pub use keys::Keys;
pub use member::{Ending, Member, Standing};
pub use mistakes::Switches;
pub use node::{Node, Origin, Package, Welcome, WelcomeId};
pub use world::Forgery;

const MAX_MEMBERS: usize = 4;
const MAX_CALLS: usize = 8;

/// The creator of the group.
pub const ALICE: MemberId = MemberId(0);
/// The member in whose name an insider forges.
pub const BOB: MemberId = MemberId(1);
/// The member that replaces its key package, is restored from a copy, and is the intruder's target.
pub const CAROL: MemberId = MemberId(2);
/// A fourth member, who is there only if a call names him.
pub const DAVE: MemberId = MemberId(3);
/// Somebody who has never been a member.
pub const OUTSIDER: MemberId = MemberId::PEER;

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// How many of Alice, Bob and Carol are in the group from the start
        founders: u8 [1..=3],
        /// The calls, in the order in which they are made
        calls: Vec<Call> [1..=8],
        /// Calls that may be waiting at once for the node to store them
        overlap: u8 [1..=8],
        /// Lost requests and replies, welcomes that fail for the moment, lagging reads and crashes, in all
        faults: u8 [0..=6],
        /// Past epochs whose messages can still be read
        window: u8 [1..=3],
        /// How often Carol may replace her key package
        packages: u8 [0..=3],
        /// Whether Carol's file may be copied, and once be replaced by that copy
        restore: bool,
        /// What an intruder publishes to Carol's logs, in order
        intruder: Vec<Forgery> [0..=3],
    }
}

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// What the node has stored.
    pub node: Node,
    /// The members, Alice first, whether or not they are in the group.
    pub members: List<Member, MAX_MEMBERS>,
    /// The copy of Carol's file, until it is put back.
    copy: Option<Member>,
    /// Once it has been put back: her envelopes of which it has no record.
    lost: Option<Set<Position>>,
    /// How many calls have been made.
    calls: u8,
    /// How many key packages Carol has made after her first.
    packages: u8,
    /// How many moves the intruder has made.
    forgeries: u8,
    /// How many faults have happened.
    faults: u8,
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A caller asks its member for something.
    Call(IntentId),
    /// A member takes one publishing step, and its request, if any, meets this fate.
    Publish(MemberId, Delivery),
    /// A member processes the envelope after its cursor.
    Receive(MemberId),
    /// A member sends the welcome that it owes for the Add at this position.
    SendWelcome(MemberId, Position, Delivery),
    /// A member reads its welcome log to the end. If a welcome is named, that one fails for the moment.
    ReadWelcomes(MemberId, Option<WelcomeId>),
    /// A member decides on its kept welcomes, and joins by at most one.
    Join(MemberId, Replica),
    /// A member makes a new key package.
    NewPackage(MemberId),
    /// A member uploads its newest key package.
    Upload(MemberId, Delivery),
    /// The time passes that a member allows for late welcomes.
    GracePasses(MemberId),
    /// A member loses its memory, and restarts. A fault.
    Crash(MemberId),
    /// A member's file is copied.
    Backup(MemberId),
    /// A member's file is replaced by the copy, and the member restarts.
    Restore(MemberId),
    /// The intruder makes its next move.
    Intrude,
}

/// What becomes of a request. Anything but `Ok` is a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It is stored and acknowledged.
    Ok,
    /// It never reaches the node.
    RequestLost,
    /// It is stored, and the member is not told.
    ReplyLost,
}

/// Who answers a member that looks for an anchor in the group's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replica {
    /// It has the whole log.
    Current,
    /// It does not have the anchor yet. A fault.
    Lagging,
}

impl Action {
    /// Whether it counts against the bound on faults.
    fn is_fault(self) -> bool {
        match self {
            Self::Publish(_, delivery)
            | Self::SendWelcome(_, _, delivery)
            | Self::Upload(_, delivery) => delivery != Delivery::Ok,
            Self::ReadWelcomes(_, failing) => failing.is_some(),
            Self::Join(_, replica) => replica == Replica::Lagging,
            Self::Crash(_) => true,
            Self::Call(_)
            | Self::Receive(_)
            | Self::NewPackage(_)
            | Self::GracePasses(_)
            | Self::Backup(_)
            | Self::Restore(_)
            | Self::Intrude => false,
        }
    }
}

/// The transition system.
#[derive(Clone)]
pub struct Membership {
    /// Its bounds.
    pub bounds: Bounds,
    switches: MemberSwitches<Switches>,
    /// The rules for intents, which every member follows without a mistake.
    intents: Intents,
}

impl Protocol for Membership {
    type Bounds = Bounds;
    type Switches = Switches;
    type State = State;
    type Action = Action;
    type Event = Event;

    const PARTIES: &[&str] = picture::PARTIES;

    fn new(bounds: Bounds, switches: Switches) -> Self {
        let intents = Intents::new(scenarios::of_queues(&bounds), intents::Switches::default());
        Self { bounds, switches: MemberSwitches::new(switches), intents }
    }

    fn members(&self) -> &'static [&'static str] {
        &["Alice", "Bob", "Carol", "Dave"][..self.everyone().count()]
    }

    fn set_switches(&mut self, member: MemberId, switches: Switches) {
        self.switches.set(member, switches);
    }

    fn initial(&self) -> State {
        let founders = self.founders();
        State {
            node: Node::default(),
            members: self.everyone().map(|id| Member::new(id, founders.contains(id))).collect(),
            copy: None,
            lost: None,
            calls: 0,
            packages: 0,
            forgeries: 0,
            faults: 0,
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        self.world_actions(state, actions);
        for member in &state.members {
            self.group_actions(state, member, actions);
            self.welcome_actions(state, member, actions);
            if !member.keys.is_uploaded {
                actions.extend(self.deliveries(state).map(|it| Action::Upload(member.id(), it)));
            }
            // A member with nothing in hand has nothing that a crash could take.
            if self.may_fail(state) && member.has_work() {
                actions.push(Action::Crash(member.id()));
            }
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        if action.is_fault() {
            state.faults += 1;
        }
        let State { node, members, .. } = state;
        match action {
            Action::Call(intent) => {
                state.calls += 1;
                members[self.call(intent).caller.index()].call(self, node, intent, story);
            }
            Action::Publish(id, delivery) => {
                members[id.index()].publish(self, node, delivery, story);
            }
            Action::Receive(id) => members[id.index()].receive(self, node, story),
            Action::SendWelcome(id, anchor, delivery) => {
                members[id.index()].send_welcome(self, node, anchor, delivery, story);
            }
            Action::ReadWelcomes(id, failing) => {
                members[id.index()].read_welcomes(self, node, failing, story);
            }
            Action::Join(id, replica) => members[id.index()].decide(self, node, replica, story),
            Action::NewPackage(id) => {
                state.packages += 1;
                members[id.index()].new_package(Package(state.packages), story);
            }
            Action::Upload(id, delivery) => members[id.index()].upload(node, delivery, story),
            Action::GracePasses(id) => members[id.index()].grace_passes(self, story),
            Action::Crash(id) => members[id.index()].crash(self, node, story),
            Action::Backup(id) => state.back_up(id, story),
            Action::Restore(id) => state.restore(id, story),
            Action::Intrude => self.intrude(state, story),
        }
    }

    fn has_room(&self, state: &State) -> bool {
        !state.node.is_full() && state.members.iter().all(|member| !member.owed.is_full())
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(self, state, view);
    }

    fn place(&self, _: &State, action: Action, event: &Event) -> Place {
        picture::place(self, action, event)
    }
}

impl Membership {
    /// An active member publishes and reads in any order.
    fn group_actions(&self, state: &State, member: &Member, actions: &mut Vec<Action>) {
        if member.standing != Standing::Active {
            return;
        }
        let id = member.id();
        if member.would_send(self, &state.node) {
            actions.extend(self.deliveries(state).map(|delivery| Action::Publish(id, delivery)));
        } else if member.open_intents().next().is_some() {
            actions.push(Action::Publish(id, Delivery::Ok));
        }
        if member.queue.cursor < state.node.log.end() {
            actions.push(Action::Receive(id));
        }
    }

    /// A member sends and reads welcomes whatever its standing.
    fn welcome_actions(&self, state: &State, member: &Member, actions: &mut Vec<Action>) {
        let id = member.id();
        for owed in &member.owed {
            actions
                .extend(self.deliveries(state).map(|it| Action::SendWelcome(id, owed.anchor, it)));
        }

        let unread = member.unread_welcomes(&state.node);
        if !unread.is_empty() || !member.keys.spent.is_empty() {
            actions.push(Action::ReadWelcomes(id, None));
        }
        if self.may_fail(state) {
            actions.extend(unread.iter().map(|failing| Action::ReadWelcomes(id, Some(failing))));
        }

        if !member.kept.is_empty() {
            actions.push(Action::Join(id, Replica::Current));
            // A lagging read matters only to a member that would act on its answer.
            let reads_log = member.choose(self, &state.node).is_some()
                || self.switches(id).expires_early_welcome();
            if self.may_fail(state) && reads_log {
                actions.push(Action::Join(id, Replica::Lagging));
            }
        }
    }

    /// What may become of a request now.
    fn deliveries(&self, state: &State) -> impl Iterator<Item = Delivery> {
        let count = if self.may_fail(state) { 3 } else { 1 };
        [Delivery::Ok, Delivery::RequestLost, Delivery::ReplyLost].into_iter().take(count)
    }

    /// Whether the bounds allow one more fault.
    fn may_fail(&self, state: &State) -> bool {
        state.faults < self.bounds.faults
    }

    /// The design that this member runs.
    fn switches(&self, member: MemberId) -> &Switches {
        self.switches.of(member)
    }
}
