//! The whole state graph, for liveness and for the shortest schedules to a state.

use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};
use rayon::prelude::*;

use super::Query;
use super::budget::{Budget, CutOff, NO_ROOM};
use super::coverage::Stepper;
use super::fingerprint::Fingerprints;
use crate::define::Protocol;

/// The states that are expanded at once.
const BATCH: usize = 1024;

/// Fewer states than this are not worth handing to another thread.
const SHARE: usize = 32;

type Step<P> = (<P as Protocol>::Action, Result<NodeIndex, Box<<P as Protocol>::State>>);

/// Every reachable state and transition. States are numbered in breadth-first order, and are
/// compared whole, so this traversal shares no hash collision with stateright's.
pub struct Graph<P: Protocol> {
    states: IndexSet<P::State, Fingerprints>,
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
        Self::within(&Stepper::plain(protocol.clone()), &Budget::new(&Query::new("")))
    }

    pub(super) fn within(stepper: &Stepper<P>, budget: &Budget) -> Self {
        Self::grow(stepper, stepper.protocol.initial(), &|_| true, budget)
    }

    /// What `first` leads to through the states that are inside. The steps of the others are left out.
    pub(super) fn part(
        protocol: &P,
        first: P::State,
        is_inside: &(dyn Fn(&P::State) -> bool + Sync),
        budget: &Budget,
    ) -> Self {
        // Its states have been counted already.
        let mut budget = budget.renewed();
        budget.states = None;
        Self::grow(&Stepper::plain(protocol.clone()), first, is_inside, &budget)
    }

    fn grow(
        stepper: &Stepper<P>,
        first: P::State,
        is_inside: &(dyn Fn(&P::State) -> bool + Sync),
        budget: &Budget,
    ) -> Self {
        let mut graph = Self {
            states: IndexSet::with_hasher(Fingerprints::FOR_LIVENESS),
            transitions: DiGraph::new(),
            reached_by: Vec::new(),
            expanded: Vec::new(),
            cut_off: None,
        };
        graph.add(first, None);
        while graph.expanded.len() < graph.states.len() {
            let batch = graph.expanded.len()..graph.states.len().min(graph.expanded.len() + BATCH);
            // The steps are taken on all cores, and only the numbering is done in order.
            let batch = batch.into_par_iter().with_min_len(SHARE);
            let steps: Vec<_> = batch.map(|from| graph.steps(stepper, from, is_inside)).collect();
            for steps in steps {
                if let Err(reason) = budget.admit(graph.expanded.len()) {
                    graph.cut_off = Some(reason);
                    return graph;
                }
                let from = NodeIndex::new(graph.expanded.len());
                graph.expanded.push(steps.is_some());
                if !stepper.protocol.has_room(&graph.states[from.index()]) {
                    graph.cut_off = Some(NO_ROOM);
                }
                for (action, to) in steps.unwrap_or_default() {
                    let to = to.unwrap_or_else(|next| graph.add(*next, Some((from, action))));
                    graph.transitions.add_edge(from, to, action);
                }
                budget.progress.states.fetch_add(1, Relaxed);
            }
            budget.progress.depth.fetch_max(graph.depth(), Relaxed);
        }
        graph
    }

    /// Each action with the state that it leads to, by number if that is known. `None` outside, and
    /// without room.
    fn steps(
        &self,
        stepper: &Stepper<P>,
        from: usize,
        is_inside: &dyn Fn(&P::State) -> bool,
    ) -> Option<Vec<Step<P>>> {
        let state = &self.states[from];
        if !stepper.protocol.has_room(state) || !is_inside(state) {
            return None;
        }
        let mut steps = Vec::new();
        for action in stepper.enabled(state) {
            let next = stepper.after(state, action);
            let known = self.states.get_index_of(&next).map(NodeIndex::new);
            steps.push((action, known.ok_or_else(|| next.into())));
        }
        Some(steps)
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

    /// The length of a shortest schedule to the last state visited.
    pub(super) fn depth(&self) -> usize {
        self.path_to(self.state_count().saturating_sub(1)).len()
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
    pub(super) fn find(&self, wanted: impl Fn(&P::State) -> bool + Sync) -> Option<Vec<P::Action>> {
        let numbers = (0..self.states.len()).into_par_iter().by_exponential_blocks();
        numbers
            .find_first(|&number| wanted(&self.states[number]))
            .map(|number| self.path_to(number))
    }

    pub(super) fn is_expanded(&self, node: NodeIndex) -> bool {
        self.expanded.get(node.index()) == Some(&true)
    }
}
