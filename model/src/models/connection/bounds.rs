//! The bounds that depend on each other.

use super::Bounds;
use crate::define::Fitting;

/// Every scenario has enough messages for any number of topics, so there is nothing to move. Only a
/// query that gives `messages` can leave too few.
pub(super) fn fit(fitting: &mut Fitting<Bounds>) {
    let Bounds { topics, add, add_again, messages, .. } = fitting.bounds;
    if add_again && messages == 0 {
        fitting.warn("without a message the caller never adds a topic again");
    }
    if topics + u8::from(add) > 1 && messages < 2 {
        fitting.warn("with fewer than two messages no topic can overtake another");
    }
}
