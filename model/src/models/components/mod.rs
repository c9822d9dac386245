//! The `registry` model: members judge batches of proposals against the component registry.
//!
//! The dictionary is cut down to the registry, one application component X and the version floor.
//! Alice builds any batch and sends it, every member judges it, and the next round begins. Members
//! judge alone, so they do so in turn. Rounds go on for ever, over finitely many dictionaries.

mod designs;
mod events;
mod judge;
mod picture;
mod properties;
mod terms;

use crate::define::{List, MemberId, Place, Protocol, Story, View};
use crate::settings;
pub use designs::{Switches, registry};
pub use events::Event;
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
    /// Whether the members before it accepted the commit.
    accepted: Option<bool>,
    seen: Offences,
}

/// One member of the group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Member {
    /// What it runs.
    pub client: Client,
    /// Its copy of the dictionary.
    pub dictionary: Dictionary,
    paused: bool,
}

/// What has gone wrong so far. Only properties read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Offences {
    fork: bool,
    stages_differ: bool,
    unauthorised: bool,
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
        let member = |number| Member {
            client: if old_client && number == members { Client::Old } else { Client::New },
            dictionary: Dictionary { migrated: true, entry: None, written: false, raised },
            paused: false,
        };
        let members = (1..=members).map(member).collect();
        let (batch, seen) = Default::default();
        State { members, batch, route: None, turn: 0, held: None, accepted: None, seen }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        match state.route {
            // Alice holds her own proposals, whatever arrival would say of them.
            Some(Route::Separately) if state.held.is_none() && state.turn > 0 => {
                actions.push(Action::Arrive)
            }
            Some(_) => actions.push(Action::Judge),
            // Members that have forked, or left the registry, no longer share these rules.
            None if state.seen.fork || !state.members[0].dictionary.migrated => {}
            None => {
                if state.batch.len() < self.bounds.batch.into() {
                    actions.extend(Proposal::all().map(Action::Propose));
                }
                if !state.batch.is_empty() {
                    let plan = self.plan(state.members[0].dictionary, &state.batch);
                    actions.push(Action::Send(plan.unwrap_or(Route::Unchecked)));
                }
            }
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        let member = MemberId(state.turn);
        let Member { client, dictionary, .. } = state.members[member.index()];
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
            Action::Arrive => {
                let refused = state
                    .batch
                    .iter()
                    .find(|&&proposal| self.arrive(client, dictionary, proposal).is_err());
                state.held = Some(refused.is_none());
                story.tell(refused.map_or(Event::Holds { member }, |&proposal| Event::Refuses {
                    member,
                    proposal,
                }));
            }
            Action::Judge => self.judge_and_pass_on(state, story),
        }
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(state, view);
    }

    fn place(&self, before: &State, _: Action, event: &Event) -> Place {
        picture::place(before, event)
    }
}

impl Registry {
    fn judge_and_pass_on(&self, state: &mut State, story: &mut Story<Event>) {
        let member = MemberId(state.turn);
        let judge = &mut state.members[member.index()];
        let stored = judge.dictionary;
        story.tell(Event::Judges { member, client: judge.client });
        if self.needs_lookahead(judge.client, stored, &state.batch) {
            story.tell(Event::LooksAhead {});
        }
        state.seen.stages_differ |= self.stages_differ(judge.client, stored, &state.batch);
        let verdict = self.commit(judge.client, stored, &state.batch, state.held != Some(false));
        story.tell(verdict.map_or_else(Refusal::event, |_| Event::Accepts {}));

        match verdict {
            Err(Refusal::StoredFloorTooHigh | Refusal::NewFloorTooHigh) => judge.paused = true,
            Ok(dictionary) => {
                judge.dictionary = dictionary;
                state.seen.unauthorised |= !properties::is_authorised(stored, &state.batch);
            }
            Err(_) => {}
        }
        if !judge.paused {
            let accepted = verdict.is_ok();
            state.seen.fork |= *state.accepted.get_or_insert(accepted) != accepted;
        }

        state.held = None;
        let mut later = state.turn + 1..self.bounds.members;
        match later.find(|&turn| !state.members[usize::from(turn)].paused) {
            Some(turn) => state.turn = turn,
            None => (state.batch, state.route, state.turn, state.accepted) = Default::default(),
        }
    }
}
