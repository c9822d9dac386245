//! Why a unary call fails.

use tonic::{Code, Status};

use super::store::StoreError;
use crate::subscribe::Position;
use crate::wire::{MAX_MESSAGE_BYTES, MlsError};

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

    #[error("more than {0} envelopes in one publish")]
    TooManyEnvelopes(usize),
    #[error("once stored, this could not be sent in a message of {MAX_MESSAGE_BYTES} bytes")]
    Unframeable,
    #[error("the response would be larger than {MAX_MESSAGE_BYTES} bytes, so ask for less")]
    ResponseTooLarge,

    // What the database said goes to the log, and not to clients.
    #[error("the store is unavailable")]
    StoreUnavailable,
    #[error("the store failed")]
    StoreFailed,
    #[error("the node was interrupted")]
    Interrupted,
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        if error.is_passing() { Self::StoreUnavailable } else { Self::StoreFailed }
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::TooManyEnvelopes(_) | Refusal::Unframeable | Refusal::ResponseTooLarge => {
                Code::ResourceExhausted
            }
            Refusal::StoreUnavailable | Refusal::Interrupted => Code::Unavailable,
            Refusal::StoreFailed => Code::Internal,
            _ => Code::InvalidArgument,
        };
        tracing::debug!(?code, %refusal, "refused");
        Self::new(code, refusal.to_string())
    }
}
