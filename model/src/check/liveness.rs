//! Liveness under weak fairness. stateright's `eventually` misses cycles, so it is not used.
//!
//! A schedule that never reaches the goal ends up inside one strongly connected component of the
//! states that miss it. It is fair if each fair action is either taken inside the component or
//! disabled somewhere in it. A deadlock is the smallest case: one state with no way forward.

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::NodeIndex;
use petgraph::visit::{EdgeRef, NodeFiltered};

use super::Graph;
use super::schedule::Schedule;
use crate::define::{Property, Protocol, Rule};

/// A fair schedule that stays away from the property's goal for ever, with the shortest way into its loop.
/// A property of another kind has none.
pub(crate) fn counterexample<P: Protocol>(
    graph: &Graph<P>,
    protocol: &P,
    property: &Property<P>,
) -> Option<Schedule<P::Action>> {
    let &Rule::Eventually { ref goal, fair, .. } = &property.rule else { return None };
    let nodes = graph.transitions.node_indices();
    let missing: Vec<bool> = nodes
        .map(|node| {
            graph.is_expanded(node) && !goal.admits_state(protocol, graph.state(node.index()))
        })
        .collect();
    let subgraph = NodeFiltered::from_fn(&graph.transitions, |node| missing[node.index()]);

    let mut components = kosaraju_scc(&subgraph);
    for nodes in &mut components {
        nodes.sort();
    }
    components.sort_by_key(|nodes| nodes[0]);
    components.iter().find_map(|nodes| {
        let component = Component { graph, nodes };
        let cycle = component.cycle(&component.duties(fair)?);
        let mut actions = graph.path_to(nodes[0].index());
        let repeats_from = Some(actions.len());
        actions.extend(cycle);
        Some(Schedule { actions, repeats_from })
    })
}

/// States that can all reach each other, in ascending order.
struct Component<'a, P: Protocol> {
    graph: &'a Graph<P>,
    nodes: &'a [NodeIndex],
}

/// A place that a fair loop must visit, and the step that it must take there, if any.
type Duty<A> = (NodeIndex, Option<(A, NodeIndex)>);

impl<P: Protocol> Component<'_, P> {
    fn contains(&self, node: NodeIndex) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    /// What a loop through the first state owes to the fair actions enabled there. `None` if one
    /// of them is enabled throughout and always leaves the component.
    fn duties(&self, fair: fn(&P::Action) -> bool) -> Option<Vec<Duty<P::Action>>> {
        let mut duties = Vec::new();
        for edge in self.graph.transitions.edges(self.nodes[0]) {
            if fair(edge.weight()) {
                duties.push(self.duty(*edge.weight())?);
            }
        }
        // Nearest first, which tends to give the shorter loop.
        duties.sort_by_key(|&(node, _)| node);
        Some(duties)
    }

    /// The first state in which `action` is disabled, or can be taken without leaving the component.
    fn duty(&self, action: P::Action) -> Option<Duty<P::Action>> {
        for &node in self.nodes {
            match self.graph.transitions.edges(node).find(|edge| *edge.weight() == action) {
                None => return Some((node, None)),
                Some(edge) if self.contains(edge.target()) => {
                    return Some((node, Some((action, edge.target()))));
                }
                Some(_) => {}
            }
        }
        None
    }

    /// A loop from the first state that meets every duty. Steps that change nothing are left out.
    fn cycle(&self, duties: &[Duty<P::Action>]) -> Vec<P::Action> {
        let mut actions = Vec::new();
        let mut at = self.nodes[0];
        for &(node, step) in duties {
            actions.extend(self.route(at, node));
            at = node;
            if let Some((action, target)) = step.filter(|&(_, target)| target != node) {
                actions.push(action);
                at = target;
            }
        }
        actions.extend(self.route(at, self.nodes[0]));
        actions
    }

    fn route(&self, from: NodeIndex, to: NodeIndex) -> Vec<P::Action> {
        let transitions = &self.graph.transitions;
        let inside = NodeFiltered::from_fn(transitions, |node| self.contains(node));
        let (_, nodes) = astar(&inside, from, |node| node == to, |_| 1, |_| 0)
            .expect("the states of a component reach each other");
        let edges = nodes.windows(2).filter_map(|pair| transitions.find_edge(pair[0], pair[1]));
        edges.map(|edge| transitions[edge]).collect()
    }
}
