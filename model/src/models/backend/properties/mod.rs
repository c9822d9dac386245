//! The claims of spec/backend.md.
//!
//! Each claim is followed by the predicate that states it, and then by its witness: a situation
//! that a search must reach, or the claim might hold only because nothing put it to the test.

mod delivery;
mod storage;

use super::{Action, Backend};
use crate::define::Property;

pub(super) fn all() -> Vec<Property<Backend>> {
    vec![
        delivery::no_gap(),
        delivery::exactly_once(),
        delivery::fenced_by_applied(),
        delivery::fair_catch_up(),
        storage::topic_prefix(),
        storage::boundary_is_closed(),
        storage::ids_unique(),
        storage::no_deadlock(),
        delivery::every_envelope_arrives(),
        storage::holes_close(),
    ]
}

/// What the claims about "in the end" assume.
const FAIRNESS: (&str, fn(&Action) -> bool) = (
    "open publishes commit, replicas catch up, the tailer and the stream go on, and the client reconnects",
    is_fair,
);

/// Progress must not depend on a fault, a further publish or a further Update.
fn is_fair(action: &Action) -> bool {
    use Action::*;
    !matches!(action, Draw(_) | LockFirst | Abort(_) | Fail | Update | Failover | Prune(_))
}
