//! What a session and its shell say to each other.

use super::{BackendError, Frame, Request};
use crate::cores::subscribe::{Envelope, Topic};

/// Something that has happened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// The client has sent this.
    Request(Request),
    /// The client has ended its requests.
    HalfClose,
    /// The answer to [`Output::ReadHeads`], with one head for each topic, in order.
    Heads(Vec<Head>),
    /// The answer to [`Output::Fetch`]. It has the lowest envelopes of the first range, then those of the
    /// second, and so on. It may stop after any range, and each list after any envelope. A list is
    /// empty only if the read found nothing in that range.
    Page(Vec<Vec<Envelope>>),
    /// Either read has failed for good.
    ReadFailed,
    /// The live feed has dispatched these, of watched topics. Each topic's are in order, with none left out.
    Live(Vec<Envelope>),
    /// The live feed has had to drop envelopes for this stream.
    Overflow,
    /// The live feed has failed, or the backend is shutting down.
    Interrupted,
    /// Time has passed.
    Tick,
}

/// What the shell must do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Send this frame.
    Send(Frame),
    /// From now on, pass on what is dispatched for these topics. This must take effect before the next output.
    Watch(Vec<Topic>),
    /// Stop doing so.
    Unwatch(Vec<Topic>),
    /// Read the heads of these topics. Only one such read is open at a time.
    ReadHeads(Vec<Topic>),
    /// Read a page. Only one fetch is open at a time.
    Fetch(Fetch),
    /// End the stream, once the frames before this have been sent. Nothing follows.
    End(Result<(), BackendError>),
}

/// What a new registration learns of its topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The highest id that the read has found, or 0.
    pub stored: u64,
    /// The highest id that the feed had dispatched when the read began (BKD-40). A shell whose reads are
    /// never staler than its feed can give 0.
    pub dispatched: u64,
}

/// A read of history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetch {
    /// In the order of their turns. There is at least one.
    pub ranges: Vec<Range>,
    /// Whether the last page lacked an envelope that is stored, so that the shell should pause first.
    pub is_retry: bool,
}

/// The envelopes of one topic within two ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    /// The topic.
    pub topic: Topic,
    /// They lie above this id.
    pub after: u64,
    /// The topic has an envelope with this id, which is the last.
    pub through: u64,
}
