//! Schedules as data: their `steps`, how they are drawn from a seed (`draw`), how they are played
//! (`player`), and how those that were `saved` are read again. The monitor alone knows what is right.
//! A `search` plays them for a run, and has `shrink` cut down those that fail.

mod draw;
mod player;
pub(super) mod saved;
mod search;
mod shrink;
mod steps;

pub(super) use self::draw::FAMILIES;
#[cfg(test)]
pub(super) use self::player::{FEATURES, play, setup};
pub(super) use self::search::{Search, play_saved};
#[cfg(test)]
pub(super) use self::shrink::shrink;
pub(super) use self::steps::Schedule;
