//! A model in stateright's Explorer, with sentences for actions and a diagram of the path.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use stateright::{Model, Path, Property};

use super::trace::view;
use super::{Trace, render};
use crate::check::schedule::{after, enabled};
use crate::check::{OwnDesign, Plan, UsageError};
use crate::define::{Invariant, Protocol, Scenario, Story, sentence};

pub(crate) fn serve<P: Protocol>(
    plan: &Plan<P>,
    address: SocketAddr,
) -> Result<SocketAddr, UsageError> {
    // stateright panics on a failed bind, and cannot say which port it got.
    let bound = TcpListener::bind(address).and_then(|listener| listener.local_addr());
    let bound = bound.map_err(|error| UsageError::Listen { address, cause: error.to_string() })?;

    let explored = Explored {
        protocol: Arc::new(plan.protocol(0)),
        names: (plan.model, plan.design),
        scenario: plan.scenarios[0].clone(),
        switches: plan.switches.clone(),
        members: plan.members.clone(),
        invariants: plan.properties.iter().filter_map(|p| Some((p.name, p.invariant()?))).collect(),
    };
    let server = std::thread::spawn(move || drop(explored.checker().serve(bound)));
    while TcpStream::connect(bound).is_err() {
        if server.is_finished() {
            return Err(UsageError::Listen {
                address,
                cause: "another program took the port".into(),
            });
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(bound)
}

struct Explored<P: Protocol> {
    protocol: Arc<P>,
    names: (&'static str, &'static str),
    scenario: Scenario<P::Bounds>,
    switches: P::Switches,
    members: Vec<OwnDesign<P::Switches>>,
    /// Liveness is left out, because stateright's `eventually` is unsound.
    invariants: Vec<(&'static str, Invariant<P>)>,
}

/// The Explorer prints states and actions with `Debug`, so each carries what that takes.
#[derive(Clone)]
struct Shown<P: Protocol> {
    state: P::State,
    protocol: Arc<P>,
    /// The invariants that this state breaks, or that the step to it broke.
    broken: Vec<&'static str>,
}

#[derive(Clone, PartialEq)]
struct LabelledAction<A>(A, String);

impl<P: Protocol> Explored<P> {
    /// The end of a run, of which `states` and `actions` need to hold only the last step.
    fn show(&self, states: &[P::State], actions: &[P::Action]) -> Shown<P> {
        let broken = self
            .invariants
            .iter()
            .filter(|(_, invariant)| !invariant.admits_end(&self.protocol, states, actions));
        Shown {
            state: states[actions.len()].clone(),
            protocol: Arc::clone(&self.protocol),
            broken: broken.map(|&(name, _)| name).collect(),
        }
    }
}

impl<P: Protocol> Model for Explored<P> {
    type State = Shown<P>;
    type Action = LabelledAction<P::Action>;

    fn init_states(&self) -> Vec<Shown<P>> {
        vec![self.show(&[self.protocol.initial()], &[])]
    }

    fn actions(&self, Shown { state, protocol, .. }: &Shown<P>, actions: &mut Vec<Self::Action>) {
        for action in enabled(&**protocol, state) {
            let mut story = Story::recorded();
            protocol.step(&mut state.clone(), action, &mut story);
            actions.push(LabelledAction(action, sentence(&story.into_events())));
        }
    }

    fn next_state(
        &self,
        Shown { state, protocol, .. }: &Shown<P>,
        action: Self::Action,
    ) -> Option<Shown<P>> {
        Some(self.show(&[state.clone(), after(&**protocol, state, action.0)], &[action.0]))
    }

    fn format_step(
        &self,
        Shown { state, protocol, .. }: &Shown<P>,
        action: Self::Action,
    ) -> Option<String> {
        let next = self.show(&[state.clone(), after(&**protocol, state, action.0)], &[action.0]);
        let mut lines: Vec<_> =
            next.broken.iter().map(|name| format!("VIOLATED: {name}")).collect();
        let next = view(&**protocol, &next.state);
        lines.push("This step changed:".into());
        lines.extend(
            next.changes(&view(&**protocol, state)).into_iter().map(|line| format!("  {line}")),
        );
        lines.push("\nNow:".into());
        lines.extend(next.lines().into_iter().map(|line| format!("  {line}")));
        Some(lines.join("\n"))
    }

    fn as_svg(&self, path: Path<Shown<P>, Self::Action>) -> Option<String> {
        let plan = Plan::<P> {
            model: self.names.0,
            design: self.names.1,
            switches: self.switches.clone(),
            members: self.members.clone(),
            concerning: None,
            scenarios: vec![self.scenario.clone()],
            properties: Vec::new(),
            witnesses: false,
            has_own_bounds: false,
            demands_witnesses: false,
            given: Vec::new(),
            notes: Vec::new(),
            suspect: false,
        };
        let actions: Vec<_> = path.into_actions().into_iter().map(|labelled| labelled.0).collect();
        Some(render::diagram(&Trace::new(&plan, 0, &actions.into())))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        // A stateright property is a plain function, so each index needs one of its own.
        fn holds<P: Protocol, const N: usize>(model: &Explored<P>, state: &Shown<P>) -> bool {
            !state.broken.contains(&model.invariants[N].0)
        }
        macro_rules! each {
            ($($n:literal)*) => { [$(holds::<P, $n> as fn(&Self, &Shown<P>) -> bool),*] };
        }
        let functions = each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);
        let named = self.invariants.iter().zip(functions);
        named.map(|(&(name, _), holds)| Property::always(name, holds)).collect()
    }
}

impl<P: Protocol> Hash for Shown<P> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.state.hash(hasher);
        self.broken.hash(hasher);
    }
}

impl<P: Protocol> PartialEq for Shown<P> {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state && self.broken == other.broken
    }
}

impl<P: Protocol> fmt::Debug for Shown<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&view(&*self.protocol, &self.state).lines().join("\n"))
    }
}

impl<A> fmt::Debug for LabelledAction<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}
