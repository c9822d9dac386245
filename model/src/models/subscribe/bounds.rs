//! Bounds that depend on each other.

use super::{Binding, Bounds, Move};
use crate::define::Fitting;

/// The most that the bound `envelopes` accepts.
const MAX_ENVELOPES: u8 = 6;

/// Keeps what a scenario is for within reach, or says that it is not.
pub(super) fn fit(fitting: &mut Fitting<Bounds>) {
    fit_queue(fitting);
    fit_page(fitting);
    check_sequences(fitting);
    check_commits(fitting);
    check_moves(fitting);
}

/// The queue can overflow only if there are more envelopes than it holds. A scenario in which it
/// cannot is about streams that go on, and one in which it can is about that overflow.
fn fit_queue(fitting: &mut Fitting<Bounds>) {
    let Bounds { envelopes, queue, .. } = fitting.bounds;
    let is_about_overflow = fitting.scenario.queue < fitting.scenario.envelopes;
    if !is_about_overflow {
        if !fitting.is_given("queue") {
            fitting.bounds.queue = queue.max(envelopes);
        }
        return;
    }
    if queue < envelopes {
        return;
    }
    // Each envelope multiplies the states by about ten, so the search grows by one at most.
    let can_grow = !fitting.is_given("envelopes") && envelopes < MAX_ENVELOPES;
    if can_grow && queue == envelopes {
        fitting.bounds.envelopes += 1;
    } else {
        fitting.warn("the queue never overflows, as it has room for every envelope");
    }
}

/// A scan reads a second page only if there are more envelopes than a page holds.
fn fit_page(fitting: &mut Fitting<Bounds>) {
    let Bounds { envelopes, page, .. } = fitting.bounds;
    let is_about_paging = fitting.scenario.page < fitting.scenario.envelopes;
    if !is_about_paging || page < envelopes {
        return;
    }
    if !fitting.is_given("page") && envelopes > 1 {
        fitting.bounds.page = envelopes - 1;
    } else {
        fitting.warn("no scan reads a second page, as one has room for every envelope");
    }
}

/// On v3 a sequence is a topic kind. There are two, and each topic has one.
fn check_sequences(fitting: &mut Fitting<Bounds>) {
    let Bounds { binding, topics, sequences, .. } = fitting.bounds;
    let kinds = topics.min(2);
    if binding == Binding::V3 && sequences > kinds {
        fitting.warn(format!(
            "v3 uses only {kinds} of the {sequences} sequences, one for each topic kind"
        ));
    }
}

fn check_commits(fitting: &mut Fitting<Bounds>) {
    if fitting.bounds.slow_commits && fitting.bounds.envelopes < 2 {
        fitting.warn("no write can overtake another, which takes two envelopes");
    }
}

fn check_moves(fitting: &mut Fitting<Bounds>) {
    let moves = &fitting.bounds.moves;
    let made = moves.iter().take_while(|&&request| request != Move::Close);
    let adds_nothing = made.clone().all(|&request| request == Move::Remove);
    let goes_on_after_close = made.count() + 1 < moves.len();
    if adds_nothing {
        fitting.warn("no move adds a topic, so nothing is read or delivered");
    }
    if goes_on_after_close {
        fitting.warn("the moves after close are never made, as no request follows a half-close");
    }
}
