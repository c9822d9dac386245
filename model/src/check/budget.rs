//! When a search gives up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::reduction::Reductions;
use super::{Progress, Query};
use crate::define::{Property, Protocol};

/// Why a search left states out.
pub(crate) type CutOff = &'static str;

pub(super) const NO_ROOM: CutOff = "a state outgrew what the model can represent";
pub(super) const CUT_SHORT: CutOff =
    "the search for further violations was cut short; a state limit extends it";
pub(crate) const NO_SCHEDULE: CutOff =
    "an invariant was violated, but the search has no schedule to show";
pub(super) const UNSOUND_SYMMETRY: CutOff = "an invariant was violated, but there is no schedule to show, as the model's symmetry is unsound; search without it";
pub(super) const STATE_LIMIT: CutOff = "the state limit was reached";

/// The states between two looks at the clock, which costs about as much as visiting one.
pub(super) const STRIDE: usize = 256;

/// The states that are searched breadth first before a space counts as large.
pub(super) const SMALL: usize = 10_000;

#[derive(Clone)]
pub(crate) struct Budget {
    pub(super) states: Option<usize>,
    /// If a schedule is known already, the most steps that a shorter one has.
    pub(super) steps: Option<usize>,
    pub(super) after_violation: usize,
    deadline: Option<Instant>,
    pub(super) allowed: Reductions,
    pub(super) progress: Arc<Progress>,
    /// Set by the first violation, in any scenario.
    pub(super) violated: Arc<AtomicBool>,
}

impl Budget {
    /// Its clock starts now.
    pub(crate) fn new(query: &Query) -> Self {
        Self {
            states: query.max_states,
            steps: None,
            after_violation: query.after_violation,
            deadline: query.time.and_then(|time| Instant::now().checked_add(time)),
            allowed: Reductions { renames: query.symmetry, prioritizes: query.symmetry },
            progress: Arc::clone(&query.progress),
            violated: Arc::default(),
        }
    }

    /// The same limits and clock, for the search of another design.
    pub(super) fn renewed(&self) -> Self {
        Self { violated: Arc::default(), ..self.clone() }
    }

    /// A design that forks can have no end of states. So where a search of one must not stop at its
    /// first violation, it gets a limit, unless it has one. Liveness is swept on one thread only.
    pub(crate) fn bounded_for<P: Protocol>(&self, properties: &[&Property<P>]) -> Self {
        let safety_only = properties.iter().all(|p| p.invariant().is_some());
        let limit = if safety_only { 30_000_000 } else { 6_000_000 };
        Self { states: self.states.or(Some(limit)), ..self.clone() }
    }

    /// The same, with no more than these many states.
    pub(super) fn at_most(&self, states: usize) -> Self {
        Self { states: Some(self.states.map_or(states, |own| own.min(states))), ..self.clone() }
    }

    /// Whether to search breadth first from the start, since a violation is known or the limit is low.
    pub(super) fn wants_shortest(&self) -> bool {
        self.violated.load(Ordering::Relaxed)
            || self.steps.is_some()
            || self.states.is_some_and(|limit| limit <= SMALL)
    }

    /// Whether a search that has visited `states` may visit one more.
    pub(crate) fn admit(&self, states: usize) -> Result<(), CutOff> {
        match self.states {
            Some(limit) if states >= limit => Err(STATE_LIMIT),
            None if states >= self.after_violation && self.violated.load(Ordering::Relaxed) => {
                Err(CUT_SHORT)
            }
            _ if states.is_multiple_of(STRIDE) => self.has_time(),
            _ => Ok(()),
        }
    }

    pub(crate) fn has_time(&self) -> Result<(), CutOff> {
        if let Some(reason) = self.progress.stopped.get() {
            return Err(reason);
        }
        if self.deadline.is_some_and(|at| Instant::now() >= at) {
            return Err("the time limit was reached");
        }
        Ok(())
    }
}
