//! The `registry` model: members judge batches of proposals against the component registry.
//!
//! A group keeps its state in a dictionary of components. One of them, the registry, says who may
//! write each of the others. Every member judges every commit alone, so two that judge one
//! differently have forked. A proposal travels inside its commit, or ahead of it. In that case each
//! receiver checks it on arrival, and can accept the commit only if it holds the proposal.
//!
//! Today an entry of the registry takes no effect in the commit that inserts it, and that is the
//! design `reference`. The hardened rules *look ahead*, so that one commit can register a component
//! and write it. Old clients would reject such a commit. So those rules apply only once the group's
//! version *floor* has been raised, and a client that is below the floor pauses instead of judging.
//!
//! The model cuts the dictionary down to the registry, one application component X and the floor.
//! Alice builds any batch and sends it, every member judges it, and the next round begins. Members
//! judge alone, so they do so in turn. Rounds go on for ever, over finitely many dictionaries.
//!
//! This file gives the bounds, the state, the actions and the transitions of a round. Read on in
//! `judge.rs` for what an implementation does, and `properties/` for the claims. A branch that
//! asks `switches` a question is a mistake that some design makes, except for
//! `adopts_hardened_rules`. Skip those branches to read the protocol.

mod bounds;
mod designs;
mod events;
mod judge;
mod mistakes;
mod oracle;
mod picture;
mod properties;
mod terms;

use crate::define::{List, MemberId, MemberSwitches, Place, Protocol, Story, View};
use crate::settings;
pub use designs::registry;
pub use events::Event;
use judge::Judge;
pub use mistakes::Switches;
use terms::Entries;
pub use terms::{
    Batch, Change, Client, Dictionary, Policy, Proposal, Refusal, Role, Route, Verdict,
};

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// Members of the group
        members: u8 [2..=4],
        /// Whether the last member runs a client from before the hardened rules
        old_client: bool,
        /// Proposals in one batch
        batch: u8 [1..=4],
        /// Whether the floor starts at the version of the hardened rules
        raised: bool,
        /// Whether a commit that Alice would not accept references its proposals, or carries them
        unchecked_references: bool,
    }
}

/// The member that builds and sends every commit.
const SENDER: MemberId = MemberId(0);

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// The members, Alice first.
    pub members: List<Member, 4>,
    /// The batch that is being built or judged.
    pub batch: Batch,
    /// How it was sent, once it has been.
    pub route: Option<Route>,
    /// The member whose turn it is.
    pub turn: u8,
}

impl State {
    /// The member that builds and sends every commit.
    fn alice(&self) -> &Member {
        &self.members[SENDER.index()]
    }

    /// The member whose turn it is.
    pub fn mover(&self) -> &Member {
        &self.members[usize::from(self.turn)]
    }
}

/// One member of the group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Member {
    /// What it runs.
    pub client: Client,
    /// Its copy of the dictionary.
    pub dictionary: Dictionary,
    /// Whether it has stopped at a floor above its version.
    pub paused: bool,
    /// What it made of this round's standalone proposals, once they have arrived.
    pub arrival: Option<Verdict>,
    /// What it made of this round's commit, once it has judged it.
    pub verdict: Option<Verdict>,
    /// The entries for X that it judged that commit by.
    entries: Entries,
}

impl Member {
    fn forget_last_round(&mut self) {
        self.arrival = None;
        self.verdict = None;
        self.entries = Entries::default();
    }
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Alice puts one more proposal in the batch.
    Propose(Proposal),
    /// She sends the batch.
    Send(Route),
    /// The member whose turn it is meets the batch's standalone proposals.
    Arrive,
    /// That member judges the commit.
    Judge,
}

/// The transition system.
#[derive(Clone)]
pub struct Registry {
    /// Its bounds.
    pub bounds: Bounds,
    /// The switches of each member.
    pub switches: MemberSwitches<Switches>,
}

impl Protocol for Registry {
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
        let Bounds { members, old_client, raised, .. } = self.bounds;
        let dictionary = Dictionary { migrated: true, entry: None, written: false, raised };
        let mut group = List::new();
        for number in 1..=members {
            let client = if old_client && number == members { Client::Old } else { Client::New };
            group.push(Member { client, dictionary, ..Member::default() });
        }
        State { members: group, batch: Batch::new(), route: None, turn: 0 }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        // A batch that has been sent is judged by everyone before the next one begins.
        if let Some(route) = state.route {
            // Alice holds her own proposals, whatever arrival would say of them.
            let is_receiver = state.turn > 0;
            if route.is_by_reference() && is_receiver && state.mover().arrival.is_none() {
                actions.push(Action::Arrive);
            } else {
                actions.push(Action::Judge);
            }
            return;
        }

        // The model ends where members no longer share an epoch, or the group has no registry.
        let stored = state.alice().dictionary;
        let mut active = state.members.iter().filter(|member| !member.paused);
        if active.any(|member| member.dictionary != stored) || !stored.migrated {
            return;
        }
        if state.batch.len() < self.bounds.batch.into() {
            actions.extend(Proposal::all().map(Action::Propose));
        }
        if !state.batch.is_empty() {
            // She also sends what a careful sender would not, since receivers must agree on that
            // too.
            let route = match self.plan(stored, &state.batch) {
                Ok(route) => route,
                Err(_) if self.bounds.unchecked_references => Route::UncheckedSeparately,
                Err(_) => Route::Unchecked,
            };
            actions.push(Action::Send(route));
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        match action {
            Action::Propose(proposal) => {
                for member in &mut state.members {
                    member.forget_last_round();
                }
                state.batch.push(proposal);
                story.tell(Event::Proposes { proposal });
            }
            Action::Send(route) => {
                state.route = Some(route);
                story.tell(match route {
                    Route::Separately => Event::SendsSeparately {},
                    Route::ByValue => Event::SendsByValue {},
                    Route::Unchecked => Event::SendsUnchecked {},
                    Route::UncheckedSeparately => Event::SendsUncheckedSeparately {},
                });
            }
            Action::Arrive => self.receive_proposals(state, story),
            Action::Judge => self.receive_commit(state, story),
        }
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(state, view);
    }

    fn place(&self, before: &State, _: Action, event: &Event) -> Place {
        picture::place(before, event)
    }
}

/// The transitions.
impl Registry {
    /// The member whose turn it is checks each standalone proposal.
    fn receive_proposals(&self, state: &mut State, story: &mut Story<Event>) {
        let id = MemberId(state.turn);
        let member = &mut state.members[id.index()];
        for proposal in state.batch {
            if let Err(refusal) = self.arrive(id, member.client, member.dictionary, proposal) {
                member.arrival = Some(Err(refusal));
                story.tell(Event::Refuses { member: id, proposal });
                return;
            }
        }
        member.arrival = Some(Ok(()));
        story.tell(Event::Holds { member: id });
    }

    /// That member accepts the commit, rejects it, or pauses. Then its turn is over.
    fn receive_commit(&self, state: &mut State, story: &mut Story<Event>) {
        let id = MemberId(state.turn);
        let member = &mut state.members[id.index()];
        let Member { client, dictionary: stored, .. } = *member;
        let judge = Judge { switches: self.switches.of(id), client, stored };
        story.tell(Event::Judges { member: id, client });
        if judge.looks_ahead(&state.batch) {
            story.tell(Event::LooksAhead {});
        }

        // Alice's own proposals, and those inside the commit, meet no check on arrival (REG-20).
        let held = member.arrival.is_none_or(|arrival| arrival.is_ok());
        let result = self.commit(id, client, stored, &state.batch, held);
        if judge.switches.awaits_missing_proposals() && result == Err(Refusal::MissingProposal) {
            // Mistake: it fetches the proposal again, and will only refuse it again.
            member.arrival = None;
            story.tell(Event::AwaitsProposal {});
            return;
        }

        member.entries = judge.entries(&state.batch);
        match result {
            Ok(dictionary) => {
                member.verdict = Some(Ok(()));
                member.dictionary = dictionary;
                story.tell(Event::Accepts {});
            }
            Err(refusal) => {
                member.verdict = Some(Err(refusal));
                member.paused |= refusal.pauses();
                story.tell(refusal.event());
            }
        }
        self.pass_turn(state);
    }

    /// Gives the turn to the next member that is not paused. After the last, a new round begins.
    fn pass_turn(&self, state: &mut State) {
        for turn in state.turn + 1..self.bounds.members {
            if !state.members[usize::from(turn)].paused {
                state.turn = turn;
                return;
            }
        }
        state.batch.clear();
        state.route = None;
        state.turn = 0;
    }
}
