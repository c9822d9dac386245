//! A topic's time on the stream.

use super::{Cursor, Topic};

#[derive(Clone, Debug)]
pub(super) struct Registration {
    pub(super) state: State,
    /// The add's cursor, raised by each delivery. Nothing at or below it is sent (SUB-10).
    pub(super) floor: Cursor,
    /// The [`weight`] of its add.
    pub(super) weight: usize,
}

/// What an add counts towards [`Limits::topic_bytes`](super::Limits::topic_bytes), each time.
pub(super) fn weight((topic, cursor): (&Topic, &Cursor)) -> usize {
    32 + topic.as_bytes().len() + 16 * cursor.iter().len()
}

/// The states of the specification's diagram. A wave goes by its `mutate_id`, which no other
/// unfinished wave has (SUB-6).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// This wave replays the topic, and holds its live envelopes.
    Gated(u64),
    /// This wave replays the topic, and then drops it.
    History(u64),
    /// Envelopes are sent as they arrive.
    Live,
}

impl State {
    pub(super) fn owner(self) -> Option<u64> {
        match self {
            Self::Gated(wave) | Self::History(wave) => Some(wave),
            Self::Live => None,
        }
    }

    /// Whether the live feed must carry the topic.
    pub(super) fn is_watched(self) -> bool {
        !matches!(self, Self::History(_))
    }
}
