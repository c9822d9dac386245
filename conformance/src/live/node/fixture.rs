//! What a case works with: fresh topics, publishers, streams and a journal.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use lockstep_reference::subscribe::{Add, Binding, Cursor, Mutate, Position, Topic};
use lockstep_reference::wire::Publisher;
use tokio::sync::OwnedMutexGuard;
use tonic::Code;
use tonic::transport::Channel;

use super::journal::{Journal, MessageId};
use super::stream::Stream;
use super::target::{Target, describe};
use crate::harness::{Judged, Stop};

/// The most messages in one request.
const BATCH: usize = 50;

/// A message of this size is published alone, and may pass a node's limit.
const LARGE: usize = 1 << 16;

/// h2 closes a connection on which many small frames wait to be read, and allows them in proportion
/// to this window. With one so wide, a stream's own window stops the node first.
const CONNECTION_WINDOW: u32 = 1 << 30;

#[derive(Clone)]
pub(super) struct Fixture(Arc<Shared>);

struct Shared {
    target: Arc<Target>,
    /// A connection of the case's own to each originator.
    channels: Vec<Channel>,
    publishers: Vec<Publisher>,
    journal: Mutex<Journal>,
    /// Held by a case that publishes alone.
    turn: Mutex<Option<OwnedMutexGuard<()>>>,
}

impl Fixture {
    pub(super) fn new(target: Arc<Target>) -> Self {
        let binding = target.settings.binding;
        let mut channels = Vec::new();
        let mut publishers = Vec::new();
        for (id, endpoint) in &target.originators {
            let channel =
                endpoint.clone().initial_connection_window_size(CONNECTION_WINDOW).connect_lazy();
            channels.push(channel.clone());
            publishers.push(Publisher::new(channel, binding, *id));
        }
        let journal = Mutex::new(Journal::new(binding));
        Self(Arc::new(Shared { target, channels, publishers, journal, turn: Mutex::default() }))
    }

    pub(super) fn binding(&self) -> Binding {
        self.0.target.settings.binding
    }

    pub(super) fn keepalive(&self) -> Duration {
        self.0.target.keepalive
    }

    pub(super) fn patience(&self) -> Duration {
        self.0.target.settings.timeout
    }

    pub(super) fn hold(&self) -> Duration {
        self.0.target.settings.hold.unwrap_or(3 * self.keepalive())
    }

    /// The node itself is originator 0 here.
    pub(super) fn originators(&self) -> usize {
        self.0.publishers.len()
    }

    /// The sequence in which the node itself stores a topic's messages.
    pub(super) fn own_sequence(&self, topic: &Topic) -> u32 {
        match self.binding() {
            Binding::V3 => topic.as_bytes()[0].into(),
            _ => self.0.target.settings.node_id,
        }
    }

    /// Sleeps for `duration`, not counting the time in which the tester or the node is stalled.
    pub(super) async fn outwait(&self, duration: Duration) {
        self.0.target.pulse.outwait(duration).await;
    }

    pub(super) fn channel(&self) -> Channel {
        self.0.channels[0].clone()
    }

    pub(super) fn journal(&self) -> MutexGuard<'_, Journal> {
        self.0.journal.lock().expect("no holder panics")
    }

    /// A group topic that nobody has used, whatever the seed.
    pub(super) fn topic(&self) -> Topic {
        Topic::new([&[0], &fastrand::u128(..).to_be_bytes()[..]].concat())
    }

    pub(super) fn welcome_topic(&self) -> Topic {
        let half = || fastrand::u128(..).to_be_bytes();
        Topic::new([&[1], &half()[..], &half()].concat())
    }

    pub(super) fn topics<const N: usize>(&self) -> [Topic; N] {
        std::array::from_fn(|_| self.topic())
    }

    pub(super) fn stream(&self) -> Stream {
        let mut journal = self.journal();
        journal.streams += 1;
        Stream::open(self.clone(), journal.streams - 1)
    }

    /// A stream that has served valid requests, so that an ending is the answer to what follows.
    pub(super) async fn working_stream(&self) -> Judged<Stream> {
        let stream = self.stream();
        stream.run(self.add(1, [&self.topic()])).await?;
        stream.ping(1).await?;
        Ok(stream)
    }

    /// A Mutate that adds these topics from their start.
    pub(super) fn add<'a>(
        &self,
        mutate_id: u64,
        topics: impl IntoIterator<Item = &'a Topic>,
    ) -> Mutate {
        let adds = topics.into_iter().map(|topic| self.after(topic, &[])).collect();
        Mutate { mutate_id, adds, ..Mutate::default() }
    }

    /// An add above these messages, which some stream has delivered. It names every originator, so
    /// that a node that replays only named ones fails the cases about that, and no others.
    pub(super) fn after(&self, topic: &Topic, message_ids: &[MessageId]) -> Add {
        let journal = self.journal();
        let named = self.0.target.originators.iter().filter(|_| self.binding() == Binding::D14n);
        let starts = named.map(|&(sequence, _)| Position { sequence, id: 0 });
        let cursor: Cursor =
            starts.chain(message_ids.iter().filter_map(|&m| journal.position(m))).collect();
        Add { topic: topic.clone(), cursor }
    }

    pub(super) async fn publish(&self, topic: &Topic, count: usize) -> Judged<Vec<MessageId>> {
        self.publish_round(std::slice::from_ref(topic), count).await
    }

    /// Publishes to each topic in turn, `rounds` times.
    pub(super) async fn publish_round(
        &self,
        topics: &[Topic],
        rounds: usize,
    ) -> Judged<Vec<MessageId>> {
        let all: Vec<_> = topics.iter().cycle().take(topics.len() * rounds).cloned().collect();
        self.publish_via(0, &all, 0).await
    }

    /// Publishes one message of `size` bytes to each topic, in order, through an originator.
    pub(super) async fn publish_via(
        &self,
        originator: usize,
        topics: &[Topic],
        size: usize,
    ) -> Judged<Vec<MessageId>> {
        // A node may store the welcomes of one request in any order, and may cap a request's size.
        let singly = size > LARGE || topics.iter().any(|topic| topic.as_bytes()[0] == 1);
        let mut message_ids = Vec::new();
        for topics in topics.chunks(if singly { 1 } else { BATCH }) {
            let _turn = self.take_turn().await;
            let mut batch = Vec::new();
            let mut messages = Vec::new();
            for topic in topics {
                let mut journal = self.journal();
                let message_id = journal.compose(topic.clone(), size, originator == 0);
                batch.push(message_id);
                messages.push((topic.clone(), journal.message(message_id).body.clone()));
            }
            let call = self.0.publishers[originator].publish_all(&messages);
            let answer = tokio::select! {
                biased;
                answer = call => answer,
                () = self.outwait(self.patience().saturating_mul(2)) => {
                    return Err(Stop::failed("a publish gets no answer"));
                }
            };
            answer.map_err(|status| self.refusal(originator, size, &status))?;
            for &message_id in &batch {
                self.journal().acknowledge(message_id);
            }
            message_ids.extend(batch);
        }
        Ok(message_ids)
    }

    /// Keeps the turn to publish until the case ends, so that its races are its own.
    pub(super) async fn publish_alone(&self) {
        if let Some(turn) = self.take_turn().await {
            *self.0.turn.lock().expect("no holder panics") = Some(turn);
        }
    }

    /// Publishes to each topic, and waits until `stream` has it all. Since the monitors allow no
    /// gap, the stream then has everything earlier too.
    pub(super) async fn follow<'a>(
        &self,
        stream: &Stream,
        topics: impl IntoIterator<Item = &'a Topic>,
    ) -> Judged {
        let topics: Vec<_> = topics.into_iter().cloned().collect();
        stream.gets(&self.publish_round(&topics, 1).await?).await
    }

    /// Replays every topic with a message that no stream has delivered, to learn where it is stored.
    pub(super) async fn locate(&self) -> Judged {
        let topics: BTreeSet<_> = self.unseen().into_iter().map(|(_, topic, _)| topic).collect();
        if topics.is_empty() {
            return Ok(());
        }
        let stream = self.stream();
        stream.run(self.add(1, &topics)).await?;
        let left = self.unseen();
        if let Some((_, topic, _)) = left.iter().find(|(_, _, direct)| *direct) {
            let message = format!("a message on topic {topic} is acknowledged, but not replayed");
            let stop = Stop::breach("SUB-9", message)
                .showing(&"every message", &format!("{} too few", left.len()));
            return Err(stop.during("a replay from the start"));
        }
        let remote: Vec<_> = left.into_iter().map(|(message_id, ..)| message_id).collect();
        let lost = |_| Stop::inconclusive("another originator's message did not reach the node");
        stream.gets(&remote).await.map_err(lost)
    }

    /// The acknowledged messages that no stream has delivered, each with its topic and whether it
    /// went straight to the node.
    fn unseen(&self) -> Vec<(MessageId, Topic, bool)> {
        let journal = self.journal();
        let unseen =
            journal.messages().filter(|(_, m)| m.acknowledged.is_some() && m.stored.is_none());
        unseen.map(|(message_id, m)| (message_id, m.topic.clone(), m.direct)).collect()
    }

    /// Ends the case. A message that it published and did not see must turn up now.
    pub(super) async fn audit(&self) -> Judged {
        *self.0.turn.lock().expect("no holder panics") = None;
        self.locate().await
    }

    async fn take_turn(&self) -> Option<OwnedMutexGuard<()>> {
        let has_it = self.0.turn.lock().expect("no holder panics").is_some();
        if self.binding() != Binding::V3 || has_it {
            return None;
        }
        Some(Arc::clone(&self.0.target.turn).lock_owned().await)
    }

    fn refusal(&self, originator: usize, size: usize, status: &tonic::Status) -> Stop {
        let hint = match (status.code(), self.binding()) {
            (Code::Unimplemented, binding) => format!("; does it serve {binding}?"),
            (Code::InvalidArgument, Binding::D14n) => {
                format!("; is its node id {}?", self.0.target.originators[originator].0)
            }
            _ => String::new(),
        };
        let message = format!("a publish fails with {}{hint}", describe(status));
        match status.code() {
            Code::ResourceExhausted | Code::InvalidArgument if size > LARGE => {
                Stop::skipped(message)
            }
            Code::ResourceExhausted
            | Code::Unavailable
            | Code::Aborted
            | Code::DeadlineExceeded => Stop::inconclusive(message),
            // Another originator is not the node under test.
            _ if originator > 0 => Stop::inconclusive(message),
            _ => Stop::failed(message),
        }
    }
}
