//! The whole state graph, for liveness, deadlock, witnesses and coverage.

use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Budget, CutOff, NO_ROOM};
use crate::protocol::Protocol;
use crate::story::Story;

/// Every reachable state and transition. States are numbered in breadth-first order, and are
/// compared whole, so this traversal shares no hash collision with stateright's.
pub struct Graph<P: Protocol> {
    states: IndexSet<P::State, ahash::RandomState>,
    pub(super) transitions: DiGraph<(), P::Action>,
    /// The last step of a shortest path to each state.
    reached_by: Vec<Option<(NodeIndex, P::Action)>>,
    /// Whether all of a state's transitions are present.
    expanded: Vec<bool>,
    pub(super) cut_off: Option<CutOff>,
}

impl<P: Protocol> Graph<P> {
    /// Explores without limits.
    pub fn explore(protocol: &P) -> Self {
        Self::within(protocol, &Budget::default())
    }

    pub(super) fn within(protocol: &P, budget: &Budget) -> Self {
        let mut graph = Self {
            states: IndexSet::default(),
            transitions: DiGraph::new(),
            reached_by: Vec::new(),
            expanded: Vec::new(),
            cut_off: None,
        };
        graph.add(protocol.initial(), None);
        let mut actions = Vec::new();
        while let Some(state) = graph.states.get_index(graph.expanded.len()).cloned() {
            if let Err(reason) = budget.admit(graph.expanded.len()) {
                graph.cut_off = Some(reason);
                break;
            }
            let from = NodeIndex::new(graph.expanded.len());
            let has_room = protocol.has_room(&state);
            graph.expanded.push(has_room);
            if has_room {
                protocol.actions(&state, &mut actions);
            } else {
                graph.cut_off = Some(NO_ROOM);
            }
            for action in actions.drain(..) {
                let mut next = state.clone();
                protocol.step(&mut next, action, &mut Story::muted());
                let to = graph.add(next, Some((from, action)));
                graph.transitions.add_edge(from, to, action);
            }
        }
        graph
    }

    fn add(&mut self, state: P::State, step: Option<(NodeIndex, P::Action)>) -> NodeIndex {
        let (index, new) = self.states.insert_full(state);
        if new {
            self.transitions.add_node(());
            self.reached_by.push(step);
        }
        NodeIndex::new(index)
    }

    /// The number of unique states visited.
    pub fn state_count(&self) -> usize {
        self.expanded.len()
    }

    /// The state with this number.
    pub fn state(&self, number: usize) -> &P::State {
        &self.states[number]
    }

    /// Every transition, as the number of its source state and its action, nearest first.
    pub fn transitions(&self) -> impl Iterator<Item = (usize, P::Action)> {
        let edges = self.transitions.raw_edges().iter();
        edges.map(|edge| (edge.source().index(), edge.weight))
    }

    /// The last step of [`path_to`](Self::path_to) this state, with the number of its source.
    pub fn reached_by(&self, number: usize) -> Option<(usize, P::Action)> {
        self.reached_by[number].map(|(from, action)| (from.index(), action))
    }

    /// A shortest schedule to the state with this number.
    pub fn path_to(&self, number: usize) -> Vec<P::Action> {
        let steps = std::iter::successors(self.reached_by[number], |(from, _)| {
            self.reached_by[from.index()]
        });
        let mut path: Vec<_> = steps.map(|(_, action)| action).collect();
        path.reverse();
        path
    }

    /// A shortest schedule to a state that satisfies `wanted`.
    pub(super) fn find(&self, wanted: impl Fn(&P::State) -> bool) -> Option<Vec<P::Action>> {
        self.states.iter().position(wanted).map(|number| self.path_to(number))
    }

    pub(super) fn is_expanded(&self, node: NodeIndex) -> bool {
        self.expanded.get(node.index()) == Some(&true)
    }
}
