//! A model of your own, with the whole command line of `lockstep`.
//!
//! Inviters fetch Bob's key package and send him a welcome for it. Bob rotates the package now and
//! then. May he delete the old private key at once?
//!
//! `cargo run -p lockstep-model --all-features --example key_package -- list`

// The macros declare public items.
#![allow(unreachable_pub)]

use std::process::ExitCode;

use lockstep_model::define::{Definition, List, MemberId, MemberSwitches, Place, Property};
use lockstep_model::define::{Protocol, Story, View};
use lockstep_model::{Model, choices, events, settings, switches};

const MAX_INVITERS: usize = 3;

/// Bob is the only member that can run a design of his own.
const BOB: MemberId = MemberId(0);
const INVITERS: [&str; MAX_INVITERS] = ["Alice", "Carol", "Dave"];

choices! {
    /// How an inviter comes by a key package.
    pub enum Inviter {
        /// It asks the node for the newest
        Fetching,
        /// It has kept the first from an earlier invitation
        Caching,
    }
}

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// How often Bob rotates his key package
        rotations: u8 [0..=3],
        /// Those who invite him, each once
        inviters: Vec<Inviter> [1..=MAX_INVITERS],
    }
}

switches! {
    /// Keep the private keys of earlier packages
    keep_old_keys => deletes_old_keys,
    /// Keep a package's private key after joining by it
    keep_used_key => deletes_used_key,
}

events! {
    Fetched { inviter: &'static str, package: u8 } [] "{inviter} fetches package {package}",
    Invited { inviter: &'static str, package: u8 } [] "{inviter} sends a welcome for package {package}",
    Rotated { package: u8 } [] "Bob uploads package {package}",
    Delivered { inviter: &'static str } [] "Bob gets {inviter}'s welcome",
    Joined {} [] "he opens it, and joins",
    LockedOut { package: u8 } [] "he has deleted the key of package {package}",
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Invitation {
    #[default]
    NotBegun,
    Holding(u8),
    Sent(u8),
    Joined,
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    /// The package that the node hands out.
    package: u8,
    /// The packages whose private keys Bob has.
    keys: List<u8, 4>,
    /// By inviter.
    invitations: List<Invitation, MAX_INVITERS>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    /// This inviter's invitation takes its next step.
    Proceed(usize),
    Rotate,
}

#[derive(Clone)]
struct KeyPackages {
    bounds: Bounds,
    switches: MemberSwitches<Switches>,
}

impl Protocol for KeyPackages {
    type Bounds = Bounds;
    type Switches = Switches;
    type State = State;
    type Action = Action;
    type Event = Event;

    const PARTIES: &[&str] = &["Alice", "Carol", "Dave", "Node", "Bob"];

    fn new(bounds: Bounds, switches: Switches) -> Self {
        Self { bounds, switches: MemberSwitches::new(switches) }
    }

    fn members(&self) -> &'static [&'static str] {
        &["Bob"]
    }

    fn set_switches(&mut self, member: MemberId, switches: Switches) {
        self.switches.set(member, switches);
    }

    fn initial(&self) -> State {
        let invitations = self.bounds.inviters.iter().map(|inviter| match inviter {
            Inviter::Fetching => Invitation::NotBegun,
            Inviter::Caching => Invitation::Holding(0),
        });
        State { package: 0, keys: List::from_iter([0]), invitations: invitations.collect() }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (inviter, invitation) in state.invitations.iter().enumerate() {
            if !matches!(invitation, Invitation::Joined | Invitation::Lost) {
                actions.push(Action::Proceed(inviter));
            }
        }
        if state.package < self.bounds.rotations {
            actions.push(Action::Rotate);
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        let Action::Proceed(index) = action else { return self.rotate(state, story) };
        let inviter = INVITERS[index];
        state.invitations[index] = match state.invitations[index] {
            Invitation::NotBegun => {
                story.tell(Event::Fetched { inviter, package: state.package });
                Invitation::Holding(state.package)
            }
            Invitation::Holding(package) => {
                story.tell(Event::Invited { inviter, package });
                Invitation::Sent(package)
            }
            Invitation::Sent(package) => {
                story.tell(Event::Delivered { inviter });
                self.open(state, package, story)
            }
            over @ (Invitation::Joined | Invitation::Lost) => over,
        };
    }

    /// It makes no difference which inviter has come how far.
    fn canonicalize(&self, state: &mut State) {
        state.invitations.sort();
    }

    fn view(&self, state: &State, view: &mut View) {
        view.number("Node", "package", state.package);
        view.list("Bob", "keys", state.keys);
        for (inviter, invitation) in INVITERS.iter().zip(state.invitations) {
            view.text(inviter, "invitation", format!("{invitation:?}"));
        }
    }

    fn place(&self, _: &State, _: Action, event: &Event) -> Place {
        match event {
            Event::Fetched { inviter, .. } => Place::between("Node", inviter),
            Event::Invited { inviter, .. } => Place::between(inviter, "Node"),
            Event::Rotated { .. } => Place::between("Bob", "Node"),
            Event::Delivered { .. } => Place::between("Node", "Bob"),
            Event::Joined {} | Event::LockedOut { .. } => Place::at("Bob"),
        }
    }
}

impl KeyPackages {
    fn rotate(&self, state: &mut State, story: &mut Story<Event>) {
        if self.switches.of(BOB).deletes_old_keys() {
            // Mistake: a welcome for an old package may be on its way.
            state.keys.clear();
        }
        state.package += 1;
        state.keys.push(state.package);
        story.tell(Event::Rotated { package: state.package });
    }

    fn open(&self, state: &mut State, package: u8, story: &mut Story<Event>) -> Invitation {
        if !state.keys.contains(&package) {
            story.tell(Event::LockedOut { package });
            return Invitation::Lost;
        }
        if self.switches.of(BOB).deletes_used_key() {
            // Mistake: another inviter may have the same package.
            state.keys.retain(|&key| key != package);
        }
        story.tell(Event::Joined {});
        Invitation::Joined
    }
}

fn welcome_opens() -> Property<KeyPackages> {
    let about = "Bob can open every welcome";
    Property::<KeyPackages>::always("welcome-opens", about, |_, state| {
        !state.invitations.contains(&Invitation::Lost)
    })
    .compares(&["keys", "invitation"])
    .witness("a welcome is for an old package", |_, state| {
        (0..state.package).any(|old| state.invitations.contains(&Invitation::Sent(old)))
    })
}

fn bob_joins() -> Property<KeyPackages> {
    Property::<KeyPackages>::eventually(
        "bob-joins",
        "Every invitation ends with Bob in its group",
        |_, state| state.invitations.iter().all(|&it| it == Invitation::Joined),
        ("the invitations go on", |action| matches!(action, Action::Proceed(_))),
    )
    .witness("he has joined", |_, state| state.invitations.contains(&Invitation::Joined))
}

fn model() -> Model {
    use Inviter::{Caching, Fetching};
    let definition = Definition::new("key-packages", "Welcomes race rotation", Switches::default())
        .scenario("rotate", "Two rotations", Bounds { rotations: 2, inviters: vec![Fetching] })
        .scenario(
            "crowd",
            "Two inviters share a package",
            Bounds { rotations: 1, inviters: vec![Fetching, Caching] },
        )
        .properties([welcome_opens(), bob_joins()])
        .design("delete-at-once", "A rotation deletes the old key", &["keep_old_keys"])
        .breaks("welcome-opens", "rotate")
        .design("single-use", "Joining deletes the key", &["keep_used_key"])
        .breaks("welcome-opens", "crowd");
    Model::new(definition)
}

fn main() -> ExitCode {
    lockstep_model::cli::main([model()])
}
