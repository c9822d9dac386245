//! Connections and gRPC's framing, within the memory budget.
//!
//! tonic's own framing keeps a buffer of the largest message for as long as a call lasts, and what it
//! has passed to HTTP/2 cannot be taken back from a client that does not read.

mod body;
mod connection;
mod inbound;
mod outbound;
mod pace;
mod socket;

pub(super) use self::connection::Connection;
pub(super) use self::inbound::{Inbound, MAX_UNREAD_CALLS, Received, STREAM_WINDOW};
pub(super) use self::outbound::{Event, Outbound, trailers};
pub(super) use self::socket::{Socket, accept};

/// A gRPC message follows a compression flag and its length in four bytes.
const PREFIX_BYTES: usize = 5;
