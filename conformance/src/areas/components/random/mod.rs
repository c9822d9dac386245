//! Random questions. The reference's answer is their expectation, so none is drawn whose answer the
//! specification leaves open, unless its kind accepts each answer. That holds for any part of one too.
//!
//! The bytes are written here from spec/components.md, so they owe nothing to the reference's encoders.

mod collections;
mod commits;
mod draft;
mod encodings;
mod entries;
mod group;
mod proposals;
mod protobuf;
mod scalars;
mod wire;

use fastrand::Rng;

pub(super) use commits::{BATCH, COMMIT, SELECT};
pub(super) use encodings::{DECODE, DELTA, MLS_ENCODE};
pub(super) use entries::{ENTRY_ENCODE, ENTRY_VALIDATE};
pub(super) use proposals::{POLICY, PROPOSAL};

use super::format::Component;
use crate::harness::Family;

const fn family<Input>(
    name: &'static str,
    requirements: &'static [&'static str],
    schedules: u32,
    draw: fn(&mut Rng) -> Input,
) -> Family<Input> {
    Family { name, requirements, schedules, draw }
}

fn component(id: u16) -> Component {
    Component(lockstep_reference::components::ComponentId(id))
}

/// A number below `end`, which must not be 0.
fn below(rng: &mut Rng, end: usize) -> usize {
    // A `usize` would be drawn differently on a 32-bit machine.
    rng.u32(..end as u32) as usize
}

fn shuffle<T>(rng: &mut Rng, items: &mut [T]) {
    for last in 1..items.len() {
        items.swap(last, below(rng, last + 1));
    }
}
