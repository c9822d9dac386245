//! A model of your own, with the same checking and diagrams as the built-in ones.
//!
//! Inviters fetch Bob's key package and send him a welcome for it. Bob rotates the package now and
//! then. May he delete the old private key at once?
//!
//! `cargo run -p lockstep-model --example key_package -- counterexample.svg`

// The macros declare public items.
#![allow(unreachable_pub)]

use lockstep_model::define::{Definition, Place, Property, Protocol, Story, View};
use lockstep_model::{Format, Model, Query, Verdict, events, settings, switches};

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// How often Bob rotates his key package
        rotations: u8 [0..=3],
    }
}

switches! {
    /// Keep the private keys of earlier packages
    keep_old_keys,
}

events! {
    Fetched { package: u8 } [] "Alice fetches package {package}",
    Invited { package: u8 } [] "Alice sends a welcome for package {package}",
    Rotated { package: u8 } [] "Bob uploads package {package}",
    Delivered {} [] "Bob gets the welcome",
    Joined {} [] "he opens it, and joins",
    LockedOut { package: u8 } [] "he has deleted the key of package {package}",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Invitation {
    NotBegun,
    Fetched(u8),
    Sent(u8),
    Joined,
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    package: u8,
    invitation: Invitation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    /// The invitation takes its next step.
    Proceed,
    Rotate,
}

#[derive(Clone)]
struct KeyPackages(Bounds, Switches);

impl Protocol for KeyPackages {
    type Bounds = Bounds;
    type Switches = Switches;
    type State = State;
    type Action = Action;
    type Event = Event;

    fn new(bounds: Bounds, switches: Switches) -> Self {
        Self(bounds, switches)
    }

    fn initial(&self) -> State {
        State { package: 0, invitation: Invitation::NotBegun }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let is_over = matches!(state.invitation, Invitation::Joined | Invitation::Lost);
        actions.extend((!is_over).then_some(Action::Proceed));
        actions.extend((state.package < self.0.rotations).then_some(Action::Rotate));
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        match (action, state.invitation) {
            (Action::Rotate, _) => {
                state.package += 1;
                story.tell(Event::Rotated { package: state.package });
            }
            (_, Invitation::Fetched(package)) => {
                state.invitation = Invitation::Sent(package);
                story.tell(Event::Invited { package });
            }
            (_, Invitation::Sent(package)) => {
                let opens = package == state.package || self.1.keep_old_keys;
                state.invitation = if opens { Invitation::Joined } else { Invitation::Lost };
                story.tell(Event::Delivered {});
                story.tell(if opens { Event::Joined {} } else { Event::LockedOut { package } });
            }
            _ => {
                state.invitation = Invitation::Fetched(state.package);
                story.tell(Event::Fetched { package: state.package });
            }
        }
    }

    fn view(&self, state: &State, view: &mut View) {
        view.number("Node", "package", state.package);
        view.text("Alice", "invitation", format!("{:?}", state.invitation));
    }

    fn place(&self, _: &State, _: Action, event: &Event) -> Place {
        match event {
            Event::Fetched { .. } => Place::between("Node", "Alice"),
            Event::Invited { .. } => Place::between("Alice", "Node"),
            Event::Rotated { .. } => Place::between("Bob", "Node"),
            Event::Delivered {} => Place::between("Node", "Bob"),
            Event::Joined {} | Event::LockedOut { .. } => Place::at("Bob"),
        }
    }

    const PARTIES: &[&str] = &["Alice", "Node", "Bob"];
}

fn model() -> Model {
    let opens = Property::<KeyPackages>::always(
        "welcome-opens",
        "Bob can open every welcome",
        |_, state: &State| state.invitation != Invitation::Lost,
    );
    let joins = Property::eventually(
        "bob-joins",
        "An invitation ends with Bob in the group",
        |_, state: &State| state.invitation == Invitation::Joined,
        ("the invitation goes on", |action| *action == Action::Proceed),
    );
    let definition = Definition::<KeyPackages>::new(
        "key-packages",
        "Welcomes race rotation",
        Switches::default(),
    )
    .scenario("rotate", "Two rotations", Bounds { rotations: 2 })
    .design("delete-at-once", "A rotation deletes the old key", &["keep_old_keys"])
    .property(opens.witness(
        "a welcome is stale",
        |_, state: &State| matches!(state.invitation, Invitation::Sent(package) if package < state.package),
    ))
    .property(joins);
    Model::new(definition)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = model();
    for design in ["reference", "delete-at-once"] {
        let report = model.check(&Query::new(design))?;
        println!("{design}: {}, in {} states", report.verdict, report.states);
        assert_eq!(report.verdict == Verdict::Holds, design == "reference");
        let Some(violation) = report.violations.first() else { continue };
        println!("\n{violation}");
        for path in std::env::args().skip(1) {
            std::fs::write(&path, violation.render(Format::of(path.as_ref())?))?;
        }
    }
    Ok(())
}
