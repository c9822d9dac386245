//! Everything that happened in one case, in order.
//!
//! A publish on v3 returns no id, so where a message is stored is known only once some stream has
//! delivered it. That is why the monitors run afterwards.

use std::collections::BTreeMap;
use std::time::Instant;

use bytes::Bytes;
use lockstep_reference::subscribe::{self as core, Binding, Topic};
use tonic::Status;

use crate::areas::subscribe::Store;
use crate::areas::subscribe::format::{Envelope, Frame, Position, Request};
use crate::areas::subscribe::wire::UnknownFrame;
use crate::harness::{Judged, Stop, require};

/// Names a published message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MessageId(usize);

#[derive(Clone)]
pub(super) struct Message {
    pub(super) topic: Topic,
    pub(super) body: Bytes,
    /// Whether it went to the node under test, which has then stored it once it says so.
    pub(super) direct: bool,
    /// The lengths of the journal when its publish began, and when it was acknowledged.
    pub(super) began: usize,
    pub(super) acknowledged: Option<usize>,
    /// As it was first delivered.
    pub(super) stored: Option<Envelope>,
}

/// What happens on a stream.
#[derive(Clone)]
pub(super) enum Event {
    /// `None` is one that cannot be decoded.
    Request(Option<Request>),
    HalfClose,
    Frame(Frame),
    UnknownFrame(UnknownFrame),
    /// The live lane has passed all that is stored.
    CaughtUp,
    /// The case is about to pass a limit, so the stream may end with any error.
    LimitExpected,
    Ended(Status),
    /// A frame that is wrong whatever came before it.
    Broken(Stop),
}

#[derive(Clone)]
pub(super) enum Entry {
    /// The message is certain to be stored from here on.
    Stored(MessageId),
    Stream {
        stream: usize,
        at_ms: u64,
        event: Event,
    },
}

#[derive(Clone)]
pub(super) struct Journal {
    pub(super) binding: Binding,
    began: Instant,
    messages: Vec<Message>,
    pub(super) entries: Vec<Entry>,
    /// Every envelope that was delivered, and which message each is.
    pub(super) store: Store,
    delivered: BTreeMap<Position, MessageId>,
    pub(super) streams: usize,
}

impl Journal {
    pub(super) fn new(binding: Binding) -> Self {
        Self {
            binding,
            began: Instant::now(),
            messages: Vec::new(),
            entries: Vec::new(),
            store: Store::default(),
            delivered: BTreeMap::new(),
            streams: 0,
        }
    }

    /// Makes up a message of at least `size` bytes, which is about to be published.
    pub(super) fn compose(&mut self, topic: Topic, size: usize, direct: bool) -> MessageId {
        let mut body = format!("lockstep {} ", self.messages.len()).into_bytes();
        body.resize(size.max(body.len()), b'.');
        self.messages.push(Message {
            topic,
            body: body.into(),
            direct,
            began: self.entries.len(),
            acknowledged: None,
            stored: None,
        });
        MessageId(self.messages.len() - 1)
    }

    pub(super) fn acknowledge(&mut self, message_id: MessageId) {
        self.messages[message_id.0].acknowledged = Some(self.entries.len());
        if self.messages[message_id.0].direct {
            self.entries.push(Entry::Stored(message_id));
        }
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = (MessageId, &Message)> {
        self.messages.iter().enumerate().map(|(index, message)| (MessageId(index), message))
    }

    pub(super) fn message(&self, message_id: MessageId) -> &Message {
        &self.messages[message_id.0]
    }

    /// The message that a frame of this journal has delivered there.
    pub(super) fn message_at(&self, position: Position) -> &Message {
        self.message(self.delivered[&position])
    }

    pub(super) fn position(&self, message_id: MessageId) -> Option<core::Position> {
        self.message(message_id).stored.as_ref().map(|envelope| envelope.position().into())
    }

    pub(super) fn note(&mut self, stream: usize, event: Event) {
        let at_ms = self.began.elapsed().as_millis() as u64;
        self.entries.push(Entry::Stream { stream, at_ms, event });
    }

    /// Says which message a delivered envelope is, and learns where that is stored.
    pub(super) fn identify(&mut self, delivered: &core::Envelope) -> Judged<MessageId> {
        let envelope = Envelope::from(delivered);
        let body = lockstep_reference::wire::body(self.binding, delivered).unwrap_or_default();
        let number = |word| str::from_utf8(word).ok()?.parse::<usize>().ok();
        let index = body.split(|&byte| byte == b' ').nth(1).and_then(number).filter(|&index| {
            self.messages.get(index).is_some_and(|m| m.body == body && m.topic == delivered.topic)
        });
        let altered = || Stop::breach("SUB-10", format!("{envelope} is not as it was published"));
        let message_id = MessageId(index.ok_or_else(altered)?);

        let first = self.messages[message_id.0].stored.as_ref();
        let now = envelope.position();
        if let Some(first) = first.map(Envelope::position) {
            require!(first == now, "SUB-10", [first, now], "{envelope} had another id before");
            return Ok(message_id);
        }
        require!(!self.delivered.contains_key(&now), "SUB-10", "{envelope} has the id of another");
        self.store.insert(envelope.clone());
        self.delivered.insert(now, message_id);
        self.messages[message_id.0].stored = Some(envelope);
        self.entries.push(Entry::Stored(message_id));
        Ok(message_id)
    }
}
