//! The client side of Subscribe (spec/connection.md).
//!
//! A [`Connection`] is one call. A [`Subscription`] follows topics over as many calls as it takes.
//! Neither pushes a request at its transport: the transport asks for the next one when it has room.
//! So a request stream that is full can never keep a client from reading (CON-5).
//!
//! ```
//! use std::time::Duration;
//!
//! use lockstep_reference::connection::{Connection, Event, Outgoing};
//! use lockstep_reference::subscribe::{Frame, Mutate, Request};
//!
//! let now = Duration::ZERO;
//! let mut connection = Connection::new(Mutate::default(), now);
//! connection.receive(now, Some(Frame::Ping(7)));
//!
//! let first = Request::Mutate(Mutate::default());
//! assert_eq!(connection.next_request(), Some(Outgoing::Request(first)));
//! assert_eq!(connection.next_request(), Some(Outgoing::Request(Request::Pong(7))));
//! assert_eq!(connection.next_event(), Some(Event::Opened));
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

pub use call::{Closed, Connection, Event, Outgoing};
#[cfg(feature = "client")]
pub(crate) use checked::{CheckedSubscription, LogCheck, QUERY_TIMEOUT};
pub use ending::Ending;
#[cfg(feature = "client")]
pub(crate) use landmarks::{Answer, Digest, Landmark};
#[cfg(feature = "client")]
pub(crate) use link_watch::{LinkOrder, LinkWatch};
pub use notice::Notice;
pub use subscription::{Order, Subscription};
