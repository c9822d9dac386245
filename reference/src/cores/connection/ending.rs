//! Why a call ended (CON-11).

use crate::cores::subscribe::{Position, Topic};

/// The end of one call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Ending {
    /// The node ended it with OK.
    #[error("the node closed the stream")]
    Finished,
    /// The node, or the transport on its behalf, ended it with an error.
    #[error("the stream failed with gRPC status {code}: {message}")]
    Status {
        /// The number of the gRPC status.
        code: i32,
        /// The text that came with it.
        message: String,
    },
    /// The watchdog or a probe found the link dead (CON-8, CON-15, CON-20).
    #[error("the node has gone silent")]
    Silent,
    /// The node takes no requests, and too many Pongs or changes of topics wait for it (CON-21).
    #[error("the request stream is blocked, and too many requests are waiting")]
    Backlog,
    /// The client stopped without a word from the node: it was closed between two calls, or its
    /// runtime shut down.
    #[error("the client has stopped")]
    Abandoned,
    /// The node's log is not the one that the cursors came from: it was lost, or put back to an
    /// earlier state (CON-17, CON-18). Resuming from them would skip envelopes. Go to a node that
    /// has the log, or start over with empty cursors.
    #[error(
        "the node's log is not the one that topic {topic} was read from, up to id {} of sequence {}",
        position.id,
        position.sequence
    )]
    LogReplaced {
        /// The topic on which it showed. Others of the same sequence may be affected too.
        topic: Topic,
        /// How far that topic had been read.
        position: Position,
    },
}

const INVALID_ARGUMENT: i32 = 3;
const PERMISSION_DENIED: i32 = 7;
const UNIMPLEMENTED: i32 = 12;
const UNAUTHENTICATED: i32 = 16;

impl Ending {
    /// A name for the cause that never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Status { .. } => "status",
            Self::Silent => "silent",
            Self::Backlog => "backlog",
            Self::Abandoned => "abandoned",
            Self::LogReplaced { .. } => "log_replaced",
        }
    }

    /// Whether the same requests would fail again on a new call.
    pub(super) fn is_permanent(&self) -> bool {
        match self {
            Self::Status { code, .. } => {
                matches!(
                    *code,
                    INVALID_ARGUMENT | PERMISSION_DENIED | UNIMPLEMENTED | UNAUTHENTICATED
                )
            }
            Self::LogReplaced { .. } => true,
            Self::Finished | Self::Silent | Self::Backlog | Self::Abandoned => false,
        }
    }
}
