//! Subscribe over gRPC: tokio shells round the cores of [`connection`](crate::connection).
//!
//! Use a [`Subscriber`] to follow topics through outages, or a [`Stream`] for one call.
//!
//! ```no_run
//! use lockstep_reference::client::Subscriber;
//! use lockstep_reference::connection::Notice;
//! use lockstep_reference::subscribe::{Add, Binding, Cursor, Topic};
//! use tonic::transport::Endpoint;
//!
//! # async fn follow() {
//! let node = Endpoint::from_static("http://127.0.0.1:5556");
//! let topic = Add { topic: Topic::new(vec![0x00, 0xab]), cursor: Cursor::default() };
//! let mut subscriber = Subscriber::start(node, Binding::V3, vec![topic]);
//! while let Some(notice) = subscriber.next().await {
//!     match notice {
//!         // Save this position with the envelope's effects, and resume from it next time.
//!         Notice::Envelope(envelope) => println!("{} is at {:?}", envelope.topic, envelope.position),
//!         Notice::Connected | Notice::CaughtUp => {}
//!         trouble => eprintln!("{trouble:?}"),
//!     }
//! }
//! # }
//! ```

mod call;
mod clock;
mod io;
mod query;
mod queue;
mod stream;
mod subscriber;

pub use stream::{ProbeError, Stream, StreamHandle};
pub use subscriber::Subscriber;
