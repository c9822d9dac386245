//! What a subscription tells its caller.

use super::Ending;
use crate::cores::subscribe::{Envelope, Position, Topic};

/// What a subscription tells its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A call has taken its first Mutate.
    Connected,
    /// The next envelope of a topic. Its position is the cursor to resume that topic from.
    Envelope(Envelope),
    /// Every topic has had its history on this call.
    CaughtUp,
    /// A call has failed, and another will follow.
    Disconnected(Ending),
    /// The last call has ended: after a half-close, or because another would fail too.
    Ended(Ending),
    /// The node has no envelope at a topic's cursor: it has lost or pruned it, or lags behind.
    /// Envelopes that came after it may be gone too. The topic is still followed (CON-18).
    CursorMissing {
        /// The topic.
        topic: Topic,
        /// The entry of its cursor.
        position: Position,
    },
    /// The node sent envelopes whose topic or position cannot be read, as those of a later version
    /// of the protocol may be. They are left out of the envelopes that follow (CON-22).
    Unreadable {
        /// How many the frame held.
        envelopes: usize,
    },
}

#[cfg(feature = "client")]
impl Notice {
    /// Whether removing or restarting `topics` outdates it.
    pub(crate) fn is_about(&self, topics: &std::collections::BTreeSet<Topic>) -> bool {
        match self {
            Self::Envelope(Envelope { topic, .. }) | Self::CursorMissing { topic, .. } => {
                topics.contains(topic)
            }
            _ => false,
        }
    }
}
