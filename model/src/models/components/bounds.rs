//! Bounds that depend on each other.
//!
//! None of them can make up for another without losing something else, so the verdict only says
//! what is out of reach.

use super::Bounds;
use crate::define::Fitting;

pub(super) fn fit(fitting: &mut Fitting<Bounds>) {
    let Bounds { members, old_client, batch, raised, .. } = fitting.bounds;
    if batch == 1 {
        fitting.warn("with batch=1 no commit both registers X and writes it");
    }
    if members == 2 && old_client {
        fitting.warn("with members=2 the only receiver is the old client, unless old_client=off");
    }
    if raised && old_client && !fitting.scenario.raised {
        fitting.warn("with raised=on the old client pauses at once, and judges no commit");
    }
}
