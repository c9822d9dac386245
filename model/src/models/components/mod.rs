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
//! `judge.rs` for what an implementation does, and `properties.rs` for the claims. A branch that
//! asks `switches` a question is a mistake that some design makes, except for
//! `adopts_hardened_rules`. Skip those branches to read the protocol.

mod designs;
mod events;
mod judge;
mod mistakes;
mod picture;
mod properties;
mod terms;

use crate::define::{List, MemberId, Place, Protocol, Story, View};
use crate::settings;
pub use designs::registry;
pub use events::Event;
use judge::Judge;
pub use mistakes::Switches;
use properties::Violations;
use terms::Verdict;
pub use terms::{Batch, Change, Client, Dictionary, Policy, Proposal, Refusal, Role, Route};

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
    }
}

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
    /// Whether that member holds every proposal of the batch, once they have arrived.
    held: Option<bool>,
    /// Whether the first member to judge the commit accepted it.
    accepted: Option<bool>,
    violations: Violations,
}

impl State {
    /// The member that builds and sends every commit.
    fn alice(&self) -> &Member {
        &self.members[0]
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
    paused: bool,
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
    /// Its switches.
    pub switches: Switches,
}

impl Protocol for Registry {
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
        let Bounds { members, old_client, raised, .. } = self.bounds;
        let dictionary = Dictionary { migrated: true, entry: None, written: false, raised };
        let mut group = List::new();
        for number in 1..=members {
            let client = if old_client && number == members { Client::Old } else { Client::New };
            group.push(Member { client, dictionary, paused: false });
        }
        State {
            members: group,
            batch: Batch::new(),
            route: None,
            turn: 0,
            held: None,
            accepted: None,
            violations: Violations::default(),
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        // A batch that has been sent is judged by everyone before the next one begins.
        if let Some(route) = state.route {
            // Alice holds her own proposals, whatever arrival would say of them.
            let is_receiver = state.turn > 0;
            if route == Route::Separately && is_receiver && state.held.is_none() {
                actions.push(Action::Arrive);
            } else {
                actions.push(Action::Judge);
            }
            return;
        }

        // Members that have forked, or left the registry, no longer share these rules.
        let stored = state.alice().dictionary;
        if state.violations.forks || !stored.migrated {
            return;
        }
        if state.batch.len() < self.bounds.batch.into() {
            actions.extend(Proposal::all().map(Action::Propose));
        }
        if !state.batch.is_empty() {
            // She also sends what a careful sender would not, since receivers must agree on that
            // too.
            let route = self.plan(stored, &state.batch).unwrap_or(Route::Unchecked);
            actions.push(Action::Send(route));
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        match action {
            Action::Propose(proposal) => {
                state.batch.push(proposal);
                story.tell(Event::Proposes { proposal });
            }
            Action::Send(route) => {
                state.route = Some(route);
                story.tell(match route {
                    Route::Separately => Event::SendsSeparately {},
                    Route::ByValue => Event::SendsByValue {},
                    Route::Unchecked => Event::SendsUnchecked {},
                });
            }
            Action::Arrive => self.receive_proposals(state, story),
            Action::Judge => {
                self.receive_commit(state, story);
                self.pass_turn(state);
            }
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
        let member = MemberId(state.turn);
        let Member { client, dictionary, .. } = state.members[member.index()];
        for proposal in state.batch {
            if self.arrive(client, dictionary, proposal).is_err() {
                state.held = Some(false);
                story.tell(Event::Refuses { member, proposal });
                return;
            }
        }
        state.held = Some(true);
        story.tell(Event::Holds { member });
    }

    /// That member accepts the commit, rejects it, or pauses.
    fn receive_commit(&self, state: &mut State, story: &mut Story<Event>) {
        let member = MemberId(state.turn);
        let Member { client, dictionary: stored, .. } = state.members[member.index()];
        let judge = Judge { model: self, client, stored };
        story.tell(Event::Judges { member, client });
        if judge.looks_ahead(&state.batch) {
            story.tell(Event::LooksAhead {});
        }

        // Alice's own proposals, and those inside the commit, meet no check on arrival (REG-20).
        let held = state.held.unwrap_or(true);
        let verdict = self.commit(client, stored, &state.batch, held);
        properties::judge_verdict(state, &judge, verdict);

        let member = &mut state.members[member.index()];
        match verdict {
            Ok(dictionary) => {
                member.dictionary = dictionary;
                story.tell(Event::Accepts {});
            }
            Err(refusal) => {
                member.paused |= refusal.pauses();
                story.tell(refusal.event());
            }
        }
        if !member.paused && state.accepted.is_none() {
            state.accepted = Some(verdict.is_ok());
        }
    }

    /// Gives the turn to the next member that is not paused. After the last, a new round begins.
    fn pass_turn(&self, state: &mut State) {
        state.held = None;
        for turn in state.turn + 1..self.bounds.members {
            if !state.members[usize::from(turn)].paused {
                state.turn = turn;
                return;
            }
        }
        state.batch.clear();
        state.route = None;
        state.turn = 0;
        state.accepted = None;
    }
}
