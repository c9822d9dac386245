//! Deals the cases of a run to the jobs that play them, and hands their results back in order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::harness::CaseResult;

pub(super) struct Queue {
    state: Mutex<State>,
    has_result: Condvar,
}

struct State {
    /// The indexes of the cases that no job has begun.
    waiting: Range<usize>,
    /// A panic is passed on like a result, or else the wait for that case would never end.
    results: BTreeMap<usize, thread::Result<CaseResult>>,
}

impl Queue {
    pub(super) fn new(cases: usize) -> Self {
        let state = State { waiting: 0..cases, results: BTreeMap::new() };
        Self { state: Mutex::new(state), has_result: Condvar::new() }
    }

    /// Has `play` play the first case that is waiting, and says whether there was one.
    pub(super) fn play_next(&self, play: impl FnOnce(usize) -> CaseResult) -> bool {
        let Some(index) = self.state().waiting.next() else { return false };
        let result = catch_unwind(AssertUnwindSafe(|| play(index)));
        self.state().results.insert(index, result);
        self.has_result.notify_all();
        true
    }

    /// Gives the result of a case. Until it is there, `play` plays those that are waiting.
    pub(super) fn result(
        &self,
        index: usize,
        mut play: impl FnMut(usize) -> CaseResult,
    ) -> CaseResult {
        while !self.state().results.contains_key(&index) && self.play_next(&mut play) {}
        let mut state = self.state();
        loop {
            if let Some(result) = state.results.remove(&index) {
                return result.unwrap_or_else(|panic| resume_unwind(panic));
            }
            state = self.has_result.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// No further case begins.
    pub(super) fn close(&self) {
        self.state().waiting = 0..0;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
