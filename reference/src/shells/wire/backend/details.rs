//! The details that a status can carry, inside a `google.rpc.Status`.

use std::time::Duration;

use prost::Message;
use tonic::{Code, Status};

use super::PublishError;

const PUBLISH_ERROR: &str = "xmtp.backend.v1.PublishError";
const RETRY_INFO: &str = "google.rpc.RetryInfo";

#[derive(Clone, Message)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    details: Vec<Any>,
}

#[derive(Clone, Message)]
struct Any {
    #[prost(string, tag = "1")]
    type_url: String,
    #[prost(bytes, tag = "2")]
    value: Vec<u8>,
}

#[derive(Clone, Message)]
struct RetryInfo {
    #[prost(message, optional, tag = "1")]
    retry_delay: Option<Delay>,
}

#[derive(Clone, Message)]
struct Delay {
    #[prost(uint64, tag = "1")]
    seconds: u64,
    #[prost(uint32, tag = "2")]
    nanos: u32,
}

/// Why a publish was refused, if its status says (BKD-10).
pub fn publish_error(status: &Status) -> Option<PublishError> {
    detail(status, PUBLISH_ERROR)
}

/// How long to wait, if the status is a refusal for the caller's rate. Its code does not matter.
pub fn retry_delay(status: &Status) -> Option<Duration> {
    let Delay { seconds, nanos } =
        detail::<RetryInfo>(status, RETRY_INFO)?.retry_delay.unwrap_or_default();
    Some(Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanos.into())))
}

/// A refusal for the caller's rate, as a backend or a proxy in front of one may give it.
pub fn rate_limited(delay: Duration) -> Status {
    let retry_delay = Some(Delay { seconds: delay.as_secs(), nanos: delay.subsec_nanos() });
    with_detail(
        Code::ResourceExhausted,
        "too many requests",
        RETRY_INFO,
        &RetryInfo { retry_delay },
    )
}

/// The status of a publish that is refused.
#[cfg(feature = "node")]
pub(crate) fn refused_publish(error: &PublishError) -> Status {
    with_detail(Code::InvalidArgument, &error.message, PUBLISH_ERROR, error)
}

fn detail<T: Message + Default>(status: &Status, name: &str) -> Option<T> {
    let details = RpcStatus::decode(status.details()).ok()?.details;
    let found = details.iter().find(|any| any.type_url.rsplit('/').next() == Some(name))?;
    T::decode(&found.value[..]).ok()
}

fn with_detail(code: Code, message: &str, name: &str, detail: &impl Message) -> Status {
    let any =
        Any { type_url: format!("type.googleapis.com/{name}"), value: detail.encode_to_vec() };
    let details = RpcStatus { code: code.into(), message: message.into(), details: vec![any] };
    Status::with_details(code, message, details.encode_to_vec().into())
}
