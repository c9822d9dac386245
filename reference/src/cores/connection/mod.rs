//! The client side of Subscribe (spec/connection.md).
//!
//! A [`Connection`] is one call. A [`Subscription`] follows topics over as many calls as it takes.
//! Neither pushes a request at its transport: the transport asks for the next one when it has room.
//! So a request stream that is full can never keep a client from reading (CON-5).
//!
//! ```
//! use std::time::Duration;
//!
//! use lockstep_reference::connection::{
//!     Connection, ConnectionInput as Input, ConnectionOutput as Output, Outgoing,
//! };
//! use lockstep_reference::subscribe::{Frame, Mutate, Request};
//!
//! let now = Duration::ZERO;
//! let mut connection = Connection::new(Mutate::default(), now);
//! assert_eq!(connection.step(now, Input::Frame(Some(Frame::Ping(7)))), []);
//!
//! let first = Outgoing::Request(Request::Mutate(Mutate::default()));
//! assert_eq!(connection.step(now, Input::Room), [Output::Send(first), Output::Opened]);
//! let pong = Outgoing::Request(Request::Pong(7));
//! assert_eq!(connection.step(now, Input::Room), [Output::Send(pong)]);
//! ```

mod backoff;
mod call;
#[cfg(feature = "client")]
mod checked;
mod ending;
#[cfg(feature = "client")]
mod landmarks;
#[cfg(feature = "client")]
mod link_watch;
mod notice;
pub(crate) mod size;
mod subscription;

pub use call::{
    Closed, Connection, Input as ConnectionInput, Outgoing, Output as ConnectionOutput,
};
#[cfg(feature = "client")]
pub(crate) use checked::{
    CheckedSubscription, Input as CheckedInput, LogCheck, Output as CheckedOutput, QUERY_TIMEOUT,
};
pub use ending::Ending;
#[cfg(feature = "client")]
pub(crate) use landmarks::{Answer, Digest, Landmark};
#[cfg(feature = "client")]
pub(crate) use link_watch::{LinkOrder, LinkWatch};
pub use notice::Notice;
pub use subscription::{Input as SubscriptionInput, Output as SubscriptionOutput, Subscription};
