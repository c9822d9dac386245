//! The node side of Subscribe (XIP-83), as specified in `spec/subscribe.md`.
//!
//! A [`Session`] is one stream. A shell gives it every [`Input`] and carries out every [`Output`],
//! in order. The shell owns the socket, the clock, the store and the live feed.
//!
//! A Mutate that adds topics starts a *wave*, which takes them from history to live traffic:
//!
//! | Stage | Input | Outputs |
//! |---|---|---|
//! | Gate | [`Request::Mutate`] | [`Output::Watch`], then [`Output::ReadCeiling`] |
//! | Ceiling | [`Input::Ceiling`] | [`Output::Scan`] |
//! | Scan | [`Input::Page`] | The page's envelopes, then the next [`Output::Scan`] |
//! | Fold, open | The last page | Its envelopes, the held ones, TopicsLive, CatchupComplete |
//!
//! ```
//! use std::time::Duration;
//!
//! use lockstep_reference::subscribe::*;
//!
//! let now = Duration::ZERO;
//! let (mut session, _started) = Session::open(Config::new(Binding::V3), now);
//!
//! let topic = Topic::new(vec![0x00, 0xab]);
//! let adds = vec![Add { topic: topic.clone(), cursor: Cursor::default() }];
//! let mutate = Mutate { adds, mutate_id: 7, ..Mutate::default() };
//! let outputs = session.step(now, Input::Request(Request::Mutate(mutate)));
//! let [Output::Watch(_), Output::ReadCeiling(read)] = outputs[..] else { panic!() };
//!
//! // The store is empty, and the first envelope arrives while the wave is open.
//! session.step(now, Input::Ceiling { read, ceiling: Cursor::default() });
//! let position = Position { sequence: 0, id: 1 };
//! let envelope = Envelope { topic: topic.clone(), position, payload: "hello".into() };
//! assert_eq!(session.step(now, Input::Live(vec![envelope.clone()])), []);
//!
//! assert_eq!(
//!     session.step(now, Input::Page { read, rows: vec![], more: false }),
//!     [
//!         Output::Send(Frame::Envelopes { tag: 7, envelopes: vec![envelope] }),
//!         Output::Send(Frame::TopicsLive(vec![topic])),
//!         Output::Send(Frame::CatchupComplete(7)),
//!     ]
//! );
//! ```

mod config;
mod cursor;
mod delivery;
mod error;
mod frame;
mod io;
mod liveness;
mod outbox;
mod plan;
mod rate;
mod registration;
mod scan;
mod session;
mod topic;
mod wave;
mod writes;

pub use config::{Binding, Config, Limits};
pub use cursor::{Cursor, Position};
pub use error::{Status, SubscribeError};
pub use frame::{Add, Envelope, Frame, Mutate, Request};
pub use io::{Input, Output};
pub use scan::{ReadId, Row, Scan};
pub use session::Session;
pub use topic::Topic;
pub use writes::WriteQueue;
