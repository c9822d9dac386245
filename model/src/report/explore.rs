//! A model in stateright's Explorer, with sentences for actions and a diagram of the path.
//!
//! The Explorer sees a model only through [`Explorable`], so it is compiled once for all of them.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use stateright::{Model, Path, Property};

use super::{Trace, render};
use crate::check::schedule::{after, enabled};
use crate::check::{Query, UsageError};
use crate::define::{Definition, Invariant, Protocol, Story, View, sentence};

/// The entry that stands for every invariant from the last of [`VERDICTS`] on, if there are more.
const THE_REST: &str = "all the other invariants";

pub(crate) fn serve<P: Protocol>(
    definition: Definition<P>,
    query: &Query,
    address: SocketAddr,
) -> Result<(SocketAddr, String), UsageError> {
    let plan = definition.plan(query)?;
    let trace = Trace::new(&plan, 0, &Vec::new().into());
    let heading = format!("{}\nBounds: {}", trace.origin(), trace.bounds());
    let invariants = plan.properties.iter().filter_map(|it| Some((it.name, it.invariant()?)));
    let scenario = Scenario {
        protocol: plan.protocol(0),
        invariants: invariants.collect(),
        definition: definition.clone(),
        query: query.clone(),
    };
    let explored = Explored { scenario: Arc::new(scenario), heading: heading.clone() };
    Ok((explored.serve(address)?, heading))
}

/// One scenario of one design.
struct Scenario<P: Protocol> {
    definition: Definition<P>,
    query: Query,
    protocol: P,
    /// Liveness is left out, because stateright's `eventually` is unsound.
    invariants: Vec<(&'static str, Invariant<P>)>,
}

/// A scenario without its types. An action is named by its place among those that are enabled.
trait Explorable: Send + Sync {
    fn invariants(&self) -> Vec<&'static str>;
    fn initial(&self) -> Snapshot;
    /// What each enabled action would do.
    fn sentences(&self, state: &Snapshot) -> Vec<String>;
    fn after(&self, state: &Snapshot, action: usize) -> Snapshot;
    fn view(&self, state: &Snapshot) -> View;
    fn diagram(&self, actions: &[usize]) -> Option<String>;
}

#[derive(Clone)]
struct Snapshot {
    state: Arc<dyn Any + Send + Sync>,
    fingerprint: u64,
    /// The invariants that this state breaks, or that the step to it broke, by their places.
    broken: Vec<usize>,
}

impl<P: Protocol> Scenario<P> {
    /// The end of a run, of which `states` and `actions` need to hold only the last step.
    fn snapshot(&self, states: &[P::State], actions: &[P::Action]) -> Snapshot {
        let state = states[actions.len()].clone();
        let mut broken: Vec<_> = (0..self.invariants.len()).collect();
        broken.retain(|&it| !self.invariants[it].1.admits_end(&self.protocol, states, actions));
        let fingerprint = ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(&state);
        Snapshot { state: Arc::new(state), fingerprint, broken }
    }

    fn state<'s>(&self, snapshot: &'s Snapshot) -> &'s P::State {
        snapshot.state.downcast_ref().expect("a scenario is given only its own states")
    }
}

impl<P: Protocol> Explorable for Scenario<P> {
    fn invariants(&self) -> Vec<&'static str> {
        self.invariants.iter().map(|&(name, _)| name).collect()
    }

    fn initial(&self) -> Snapshot {
        self.snapshot(&[self.protocol.initial()], &[])
    }

    fn sentences(&self, state: &Snapshot) -> Vec<String> {
        let state = self.state(state);
        let mut sentences = Vec::new();
        for action in enabled(&self.protocol, state) {
            let mut story = Story::recorded();
            self.protocol.step(&mut state.clone(), action, &mut story);
            sentences.push(sentence(&story.into_events()));
        }
        sentences
    }

    fn after(&self, state: &Snapshot, action: usize) -> Snapshot {
        let state = self.state(state);
        let action = enabled(&self.protocol, state)[action];
        self.snapshot(&[state.clone(), after(&self.protocol, state, action)], &[action])
    }

    fn view(&self, state: &Snapshot) -> View {
        View::of(&self.protocol, self.state(state))
    }

    fn diagram(&self, places: &[usize]) -> Option<String> {
        let mut state = self.protocol.initial();
        let mut actions = Vec::new();
        for &place in places {
            let action = enabled(&self.protocol, &state)[place];
            state = after(&self.protocol, &state, action);
            actions.push(action);
        }
        let plan = self.definition.plan(&self.query).ok()?;
        Some(render::diagram(&Trace::new(&plan, 0, &actions.into())))
    }
}

struct Explored {
    scenario: Arc<dyn Explorable>,
    /// The design and the bounds.
    heading: String,
}

/// The Explorer prints states and actions with `Debug`, so each carries what that takes.
#[derive(Clone)]
struct Shown {
    snapshot: Snapshot,
    scenario: Arc<dyn Explorable>,
}

#[derive(Clone, PartialEq)]
struct LabelledAction(usize, String);

impl Explored {
    fn serve(self, address: SocketAddr) -> Result<SocketAddr, UsageError> {
        // stateright panics on a failed bind, and cannot say which port it got.
        let bound = TcpListener::bind(address).and_then(|listener| listener.local_addr());
        let bound =
            bound.map_err(|error| UsageError::Listen { address, cause: error.to_string() })?;
        let server = std::thread::spawn(move || drop(self.checker().serve(bound)));
        while TcpStream::connect(bound).is_err() {
            if server.is_finished() {
                let cause = "another program took the port".into();
                return Err(UsageError::Listen { address, cause });
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(bound)
    }

    fn show(&self, snapshot: Snapshot) -> Shown {
        Shown { snapshot, scenario: Arc::clone(&self.scenario) }
    }
}

impl Model for Explored {
    type State = Shown;
    type Action = LabelledAction;

    fn init_states(&self) -> Vec<Shown> {
        vec![self.show(self.scenario.initial())]
    }

    fn actions(&self, shown: &Shown, actions: &mut Vec<LabelledAction>) {
        let sentences = self.scenario.sentences(&shown.snapshot).into_iter().enumerate();
        actions.extend(sentences.map(|(place, sentence)| LabelledAction(place, sentence)));
    }

    fn next_state(&self, shown: &Shown, action: LabelledAction) -> Option<Shown> {
        Some(self.show(self.scenario.after(&shown.snapshot, action.0)))
    }

    fn format_step(&self, shown: &Shown, action: LabelledAction) -> Option<String> {
        let next = self.scenario.after(&shown.snapshot, action.0);
        let names = self.scenario.invariants();
        let mut lines: Vec<_> =
            next.broken.iter().map(|&place| format!("VIOLATED: {}", names[place])).collect();
        let next = self.scenario.view(&next);
        let changes = next.changes(&self.scenario.view(&shown.snapshot));
        lines.push("This step changed:".into());
        lines.extend(changes.into_iter().map(|line| format!("  {line}")));
        lines.push("\nNow:".into());
        lines.extend(next.lines().into_iter().map(|line| format!("  {line}")));
        lines.push(format!("\n{}", self.heading));
        Some(lines.join("\n"))
    }

    fn as_svg(&self, path: Path<Shown, LabelledAction>) -> Option<String> {
        let places: Vec<_> = path.into_actions().into_iter().map(|action| action.0).collect();
        self.scenario.diagram(&places)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let mut names = self.scenario.invariants();
        let verdicts = VERDICTS.as_flattened();
        if names.len() > verdicts.len() {
            names[verdicts.len() - 1] = THE_REST;
        }
        names
            .into_iter()
            .zip(verdicts)
            .map(|(name, &holds)| Property::always(name, holds))
            .collect()
    }
}

type Holds = fn(&Explored, &Shown) -> bool;

macro_rules! verdicts {
    ($($row:literal)*) => { [$(verdicts!(@ $row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
    (@ $row:literal: $($column:literal)*) => { [$(holds::<{ 16 * $row + $column }>),*] };
}

/// A stateright property is a plain function, so each place needs one of its own.
const VERDICTS: [[Holds; 16]; 16] = verdicts!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

fn holds<const PLACE: usize>(_: &Explored, shown: &Shown) -> bool {
    let last = VERDICTS.as_flattened().len() - 1;
    shown.snapshot.broken.iter().all(|&broken| broken.min(last) != PLACE)
}

impl Hash for Shown {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.snapshot.fingerprint.hash(hasher);
        self.snapshot.broken.hash(hasher);
    }
}

/// stateright itself tells states apart by their fingerprints.
impl PartialEq for Shown {
    fn eq(&self, other: &Self) -> bool {
        self.snapshot.fingerprint == other.snapshot.fingerprint
            && self.snapshot.broken == other.snapshot.broken
    }
}

impl fmt::Debug for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.scenario.view(&self.snapshot).lines().join("\n"))
    }
}

impl fmt::Debug for LabelledAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}
