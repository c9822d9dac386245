//! XMTP's gRPC APIs, and the translation between them and the types of [`subscribe`].
//!
//! The modules hold the messages, clients and servers generated from `proto/`. The functions speak
//! Subscribe on either binding, over a call made with [`RawCodec`].
//!
//! An [`Envelope::payload`] is an encoded `GroupMessage`, `WelcomeMessage` or `OriginatorEnvelope`.
//! It is stored in that form, so a frame is built by concatenation.
//!
//! ```
//! use lockstep_reference::subscribe::{Binding, Frame};
//! use lockstep_reference::wire;
//!
//! let bytes = wire::encode_frame(Binding::V3, &Frame::CatchupComplete(1));
//! assert_eq!(bytes[..], [0x0a, 0x04, 0x32, 0x02, 0x08, 0x01]);
//! assert_eq!(wire::decode_frame(Binding::V3, bytes), Ok(Some(Frame::CatchupComplete(1))));
//! ```
//!
//! [`subscribe`]: crate::subscribe
//! [`Envelope::payload`]: crate::subscribe::Envelope::payload

pub mod backend;
mod codec;
mod frame;
pub(crate) mod mls;
pub(crate) mod payload;
#[cfg(feature = "node")]
mod pieces;
mod publisher;
mod request;
pub(crate) mod signature;
pub(crate) mod topic;

#[allow(missing_docs, unreachable_pub, clippy::all)]
mod packages {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}

use tonic::codegen::http::uri::PathAndQuery;

pub use self::codec::RawCodec;
#[cfg(feature = "client")]
pub(crate) use self::frame::decode_frame_counting;
pub use self::frame::{decode_frame, encode_frame};
#[cfg(feature = "node")]
pub use self::mls::installation_key;
pub use self::mls::{ContentType, MlsError, MlsHeader, mls_header, private_message};
pub use self::packages::xmtp::identity::api::v1 as identity;
pub use self::packages::xmtp::identity::associations;
pub use self::packages::xmtp::mls::api::v1 as v3;
pub use self::packages::xmtp::mls::message_contents;
pub use self::packages::xmtp::xmtpv4::{envelopes, message_api as d14n, metadata_api as metadata};
pub use self::payload::{body, published};
#[cfg(feature = "node")]
pub(crate) use self::pieces::frame_pieces;
pub use self::publisher::Publisher;
pub use self::request::{decode_request, encode_request};
pub use self::signature::Payer;
use crate::cores::subscribe::Binding;

/// The largest gRPC message, which a receiver must accept: 25 MiB.
pub const MAX_MESSAGE_BYTES: usize = 25 << 20;

/// An encoded `FileDescriptorSet` of all the packages, for gRPC reflection.
#[cfg(feature = "node")]
pub(crate) const FILE_DESCRIPTOR_SET: &[u8] =
    include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The path of a binding's Subscribe method.
pub fn subscribe_path(binding: Binding) -> PathAndQuery {
    PathAndQuery::from_static(match binding {
        Binding::V3 => "/xmtp.mls.api.v1.MlsApi/Subscribe",
        Binding::D14n => "/xmtp.xmtpv4.message_api.QueryApi/Subscribe",
    })
}

/// Why bytes are not a Subscribe request or frame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WireError {
    /// They are not the protobuf encoding of one.
    #[error(transparent)]
    Malformed(#[from] prost::DecodeError),
}
