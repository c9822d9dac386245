//! The claims of spec/subscribe.md.
//!
//! `frames.rs` says what the node may send, `endings.rs` when a stream may and must end,
//! `liveness.rs` what must come in the end, and `storage.rs` what the node keeps. They judge by the
//! observer's books, and call none of the rules that they judge.

mod endings;
mod frames;
mod liveness;
mod storage;

use super::observer::Observation;
use super::{Action, Frame, Seam, State};
use crate::define::Property;

pub(super) fn all() -> Vec<Property<Seam>> {
    vec![
        frames::exactly_once(),
        frames::no_gap(),
        frames::live_order(),
        frames::wave_order(),
        frames::seam(),
        frames::tags(),
        frames::markers(),
        liveness::other_topics_flow(),
        liveness::every_wave_ends(),
        liveness::every_envelope_arrives(),
        liveness::half_close_ends(),
        endings::ends_for_a_cause(),
        endings::ends_when_it_must(),
        endings::failed_read(),
        storage::nothing_left_behind(),
        storage::ids_in_order(),
    ]
}

/// What has ever gone wrong in a way that the rest of the state does not show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Violations {
    frames: frames::Violations,
    /// The goals of liveness need this, because only an ending with a cause excuses them.
    ends_without_cause: bool,
}

/// Shows one step, and the frames that it sent, to the observer. It changes nothing in `after` but
/// the observer and the violations, and no transition reads those.
pub(super) fn observe(
    model: &Seam,
    before: &State,
    action: Action,
    frames: &[Frame],
    after: &mut State,
) {
    after.observer.record_action(model, before, action);
    for seen in frames.iter().flat_map(|frame| Observation::all_in(frame, action)) {
        after.violations.frames = after.violations.frames.judge(after, seen);
        after.observer.record(seen);
    }
    after.violations.ends_without_cause |= endings::lacks_cause(model, before, action, after);
}

/// Whether the store owes the wave with this id an answer.
fn is_reading(state: &State, wave: u8) -> bool {
    state.session.waves.iter().any(|reading| reading.id == wave)
}

/// The store has an envelope above the floor of a live topic.
fn owes_a_live_topic(state: &State) -> bool {
    let mut owed = state.stored.iter().filter_map(|&envelope| state.observer.awaiting(envelope));
    owed.any(|topic| topic.is_live())
}
