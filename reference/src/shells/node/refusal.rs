//! Why a call fails, unless a session ends it.

use tonic::{Code, Status};

use super::store::StoreError;
use crate::cores::backend::{self, BackendError};
use crate::cores::subscribe::Position;
use crate::shells::wire::backend::{PublishError, publish_error::Reason, refused_publish};
use crate::shells::wire::{MAX_MESSAGE_BYTES, MlsError};

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0} is missing or empty")]
    Missing(&'static str),
    #[error(transparent)]
    Malformed(#[from] prost::DecodeError),
    #[error(transparent)]
    Mls(#[from] MlsError),
    #[error("a topic is longer than {0} bytes")]
    TopicTooLong(usize),
    #[error("the target topic is shorter than two bytes")]
    TopicTooShort,
    #[error("the payload does not belong on a topic of kind {0}")]
    WrongTopicKind(u8),
    #[error("the envelope is for originator {target}, and this node is {node_id}")]
    WrongOriginator { target: u32, node_id: u32 },
    #[error("no key can be recovered from the payer's signature")]
    BadSignature,
    #[error("the envelopes have different payers")]
    SeveralPayers,
    #[error("depends_on names originator {0}, which is a node")]
    DependsOnNode(u32),
    #[error("depends_on names id {} of originator {}, which this node lacks", .0.id, .0.sequence)]
    DependsOnUnseen(Position),
    #[error("a retention of {0} days is neither 2 to 365 nor 4294967295")]
    Retention(u32),
    #[error("commits, proposals and identity updates belong on the chain")]
    BelongsOnChain,
    #[error("payer reports and their attestations are reserved for nodes")]
    Reserved,
    #[error("a query takes topics or originators, not both")]
    TopicsAndOriginators,
    #[error("more than {0} topics or originators in one query")]
    TooManyFilters(usize),
    #[error("more than {0} cursor entries in one query")]
    TooManyCursorEntries(usize),
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error("{}", .0.message)]
    Publish(PublishError),
    #[error("key packages can be read only with QueryNewest")]
    PagedKeyPackages,
    #[error("this node's store does not serve xmtp.backend.v1")]
    NoBackend,

    #[error("more than {0} envelopes in one publish")]
    TooManyEnvelopes(usize),
    #[error("more than {0} {1} in one request")]
    TooManyEntries(usize, &'static str),
    #[error("the request is too large: the limit is {MAX_MESSAGE_BYTES} bytes")]
    RequestTooLarge,
    #[error("the node's memory budget is used up, so try again later")]
    OutOfMemory,
    #[error("once stored, this could not be sent in a message of {MAX_MESSAGE_BYTES} bytes")]
    Unframeable,
    #[error("the response would be larger than {MAX_MESSAGE_BYTES} bytes, so ask for less")]
    ResponseTooLarge,

    #[error("compressed requests are not supported")]
    Compressed,
    #[error("the request is missing or cut short")]
    RequestBroke,
    #[error("the rest of the request did not come in time")]
    RequestStalled,

    // What the database said goes to the log, and not to clients.
    #[error("the store is unavailable")]
    StoreUnavailable,
    #[error("the store failed")]
    StoreFailed,
    #[error("the node cannot follow its store, or the store has lost envelopes")]
    FeedInterrupted,
    #[error("the node was interrupted")]
    Interrupted,
}

impl Refusal {
    /// The status on `xmtp.backend.v1`, which has codes of its own for bounds and sizes (BKD-32).
    pub(super) fn on_backend(self) -> Status {
        match self {
            Self::TooManyEnvelopes(_) => refused_publish(&too_large(self)),
            Self::TooManyEntries(..) => Status::invalid_argument(self.to_string()),
            Self::RequestTooLarge | Self::ResponseTooLarge => {
                Status::out_of_range(self.to_string())
            }
            other => other.into(),
        }
    }
}

/// What a publish is told that passes a bound as a whole (BKD-10).
pub(super) fn too_large(problem: impl ToString) -> PublishError {
    PublishError { index: None, reason: Reason::TooLarge.into(), message: problem.to_string() }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        if error.is_passing() { Self::StoreUnavailable } else { Self::StoreFailed }
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let code = match &refusal {
            Refusal::Publish(error) => return refused_publish(error),
            Refusal::Backend(error) => match error.status() {
                backend::Status::InvalidArgument => Code::InvalidArgument,
                backend::Status::ResourceExhausted => Code::ResourceExhausted,
                backend::Status::DeadlineExceeded => Code::DeadlineExceeded,
                backend::Status::Unavailable => Code::Unavailable,
            },
            Refusal::TooManyEnvelopes(_)
            | Refusal::TooManyEntries(..)
            | Refusal::RequestTooLarge
            | Refusal::OutOfMemory
            | Refusal::Unframeable
            | Refusal::ResponseTooLarge => Code::ResourceExhausted,
            Refusal::StoreUnavailable
            | Refusal::RequestStalled
            | Refusal::FeedInterrupted
            | Refusal::Interrupted => Code::Unavailable,
            Refusal::StoreFailed | Refusal::RequestBroke => Code::Internal,
            Refusal::Compressed | Refusal::NoBackend => Code::Unimplemented,
            _ => Code::InvalidArgument,
        };
        tracing::debug!(?code, %refusal, "refused");
        Self::new(code, refusal.to_string())
    }
}
