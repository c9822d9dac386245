//! The server side of Subscribe in `xmtp.backend.v1`, as specified in `spec/backend.md`.
//!
//! A [`Session`] is one stream. A shell gives it every [`Input`] and carries out every [`Output`],
//! in order. The shell owns the socket, the clock, the store and the live feed.
//!
//! | Stage of a registration | Input | Outputs |
//! |---|---|---|
//! | Registered | [`Request::Update`] | [`Output::Watch`], then [`Output::ReadHeads`] |
//! | Applied | [`Input::Heads`] | [`Frame::Applied`], then [`Output::Fetch`] if there is history |
//! | Catching up | [`Input::Page`] | The page's envelopes, then the next [`Output::Fetch`] |
//! | Current | [`Input::Live`] | The envelopes above its floor |
//!
//! ```
//! use std::time::Duration;
//!
//! use lockstep_reference::backend::*;
//! use lockstep_reference::subscribe::{Envelope, Position, Topic};
//!
//! let now = Duration::ZERO;
//! let (mut session, _started) = Session::open(Config::default(), now);
//!
//! let topic = Topic::new(vec![0; 33]);
//! let adds = vec![Mark { topic: topic.clone(), id: 0 }];
//! session.step(now, Input::Request(Request::Update(Update { id: 1, adds, removes: vec![] })));
//!
//! // The first envelope is dispatched before the head has been read, so it is fetched.
//! let envelope = Envelope { topic, position: Position { sequence: 0, id: 1 }, payload: "hi".into() };
//! assert_eq!(session.step(now, Input::Live(vec![envelope.clone()])), []);
//! let outputs = session.step(now, Input::Heads(vec![Head::default()]));
//! assert!(matches!(outputs[..], [Output::Send(Frame::Applied { .. }), Output::Fetch(_)]));
//!
//! let outputs = session.step(now, Input::Page(vec![vec![envelope.clone()]]));
//! assert_eq!(outputs, [Output::Send(Frame::Messages(vec![envelope]))]);
//! ```

mod config;
mod error;
mod frame;
mod io;
mod keepalive;
mod rate;
mod registrations;
mod session;
mod validity;

pub use config::{Config, Limits};
pub use error::{BackendError, Status};
pub use frame::{Frame, Mark, Request, Update};
pub use io::{Fetch, Head, Input, Output, Range};
pub use session::Session;
pub use validity::{Kind, check_count, check_mark};
