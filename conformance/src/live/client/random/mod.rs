//! Schedules as data: their `steps`, how they are drawn from a seed (`draw`), how they are played
//! (`player`), and how those that were `saved` are read again. The monitor alone knows what is right.

mod draw;
mod player;
pub(super) mod saved;
mod steps;

pub(super) use self::draw::FAMILIES;
pub(super) use self::player::{FEATURES, play, setup};
pub(super) use self::steps::Schedule;
