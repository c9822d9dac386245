//! Why a call ended (CON-11).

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
    /// The watchdog or a probe found the link dead (CON-8, CON-15).
    #[error("the node has gone silent")]
    Silent,
    /// The node sends Pings and takes no Pongs.
    #[error("the request stream is blocked, and too many Pongs are waiting")]
    Backlog,
    /// The client stopped without a word from the node: it was closed between two calls, or its
    /// runtime shut down.
    #[error("the client has stopped")]
    Abandoned,
}

const INVALID_ARGUMENT: i32 = 3;
const UNIMPLEMENTED: i32 = 12;

impl Ending {
    /// A name for the cause that never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Status { .. } => "status",
            Self::Silent => "silent",
            Self::Backlog => "backlog",
            Self::Abandoned => "abandoned",
        }
    }

    /// Whether the same requests would fail again on a new call.
    pub(super) fn is_permanent(&self) -> bool {
        matches!(self, Self::Status { code: INVALID_ARGUMENT | UNIMPLEMENTED, .. })
    }
}
