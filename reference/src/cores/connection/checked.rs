//! A subscription that passes on nothing from a log that it has not checked (CON-17 to CON-19).

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::landmarks::{Answer, Digest, Landmark, Landmarks, Verdict};
use super::{Closed, Ending, Notice, Subscription};
use crate::cores::subscribe::{Add, Binding, Envelope, Topic};

/// How long the queries may hold up the stream. One that takes longer has found nothing.
pub(crate) const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

/// Stands between a [`Subscription`] and its caller.
///
/// Frames, requests and time go straight to [`subscription`](Self::subscription). After each of
/// them, take every [`next_notice`](Self::next_notice) and then the
/// [`next_queries`](Self::next_queries). Read no frame while it [`is_holding`](Self::is_holding).
/// Drop open queries with their call, and drop everything after [`Notice::Ended`].
#[derive(Clone, Debug)]
pub(crate) struct CheckedSubscription {
    pub(crate) subscription: Subscription,
    /// `None` if the caller checks the log by itself.
    landmarks: Option<Landmarks>,
    digest: fn(Binding, &Envelope) -> Digest,
    binding: Binding,
    /// The subscription's notices that have not been judged, in its order.
    held: VecDeque<Notice>,
    ready: VecDeque<Notice>,
    queries: Queries,
    closing: bool,
}

#[derive(Clone, Debug)]
enum Queries {
    None,
    Unsent(Vec<Landmark>),
    Sent,
}

/// Whether a subscription checks that the node's log is the one that it has read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogCheck {
    On,
    #[cfg_attr(not(feature = "mls"), expect(dead_code))]
    Off,
}

impl CheckedSubscription {
    pub(crate) fn new(
        topics: Vec<Add>,
        binding: Binding,
        check: LogCheck,
        digest: fn(Binding, &Envelope) -> Digest,
        seed: u64,
        now: Duration,
    ) -> Self {
        let mut landmarks = None;
        if check == LogCheck::On {
            let landmarks = landmarks.insert(Landmarks::new(binding));
            for add in &topics {
                landmarks.follow(add);
            }
        }
        Self {
            subscription: Subscription::new(topics, seed, now),
            landmarks,
            digest,
            binding,
            held: VecDeque::new(),
            ready: VecDeque::new(),
            queries: Queries::None,
            closing: false,
        }
    }

    /// See [`Subscription::add`].
    pub(crate) fn add(&mut self, adds: Vec<Add>) -> Result<(), Closed> {
        if let Some(landmarks) = &mut self.landmarks {
            for add in &adds {
                landmarks.follow(add);
            }
        }
        self.restart(adds)
    }

    /// See [`Subscription::remove`].
    pub(crate) fn remove(&mut self, topics: Vec<Topic>) -> Result<(), Closed> {
        if let Some(landmarks) = &mut self.landmarks {
            for topic in &topics {
                landmarks.forget(topic);
            }
        }
        let removed = topics.iter().cloned().collect();
        self.held.retain(|notice| !notice.is_about(&removed));
        self.subscription.remove(topics)
    }

    /// Half-closes once the log is checked, because the check may need further Mutates.
    pub(crate) fn close(&mut self) {
        self.closing = true;
    }

    /// The landmarks to look up on the call's channel.
    pub(crate) fn next_queries(&mut self) -> Option<Vec<Landmark>> {
        let Queries::Unsent(landmarks) = &mut self.queries else { return None };
        let landmarks = std::mem::take(landmarks);
        self.queries = Queries::Sent;
        Some(landmarks)
    }

    /// Takes an answer to each of those queries, in their order.
    pub(crate) fn answered(&mut self, answers: Vec<(Landmark, Answer)>) {
        self.queries = Queries::None;
        let Some(landmarks) = &mut self.landmarks else { return };
        match landmarks.answered(answers) {
            Ok(topics) => self.replay(&topics),
            Err(ending) => self.end(ending),
        }
    }

    /// Whether notices wait for an answer.
    pub(crate) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// The oldest notice that has passed the check.
    pub(crate) fn next_notice(&mut self) -> Option<Notice> {
        self.take_notices();
        while self.ready.is_empty() && self.judge_oldest() {}
        if self.ready.is_empty() && self.closing {
            self.close_when_checked();
        }
        self.ready.pop_front()
    }

    fn take_notices(&mut self) {
        while let Some(notice) = self.subscription.next_notice() {
            match notice {
                Notice::Disconnected(ending) if self.closing => self.end(ending),
                Notice::Ended(ending) => self.end(ending),
                Notice::Disconnected(_) => {
                    self.call_ended();
                    self.held.push_back(notice);
                }
                _ => self.held.push_back(notice),
            }
        }
    }

    /// What the call left unchecked is asked for again on the next.
    fn call_ended(&mut self) {
        self.queries = Queries::None;
        if let Some(landmarks) = &mut self.landmarks {
            landmarks.call_ended();
        }
        let mut unjudged = BTreeSet::new();
        for notice in &self.held {
            if let Notice::Envelope(envelope) = notice {
                unjudged.insert(envelope.topic.clone());
            }
        }
        self.held.retain(|notice| *notice != Notice::CaughtUp);
        self.replay(&unjudged);
    }

    /// Judges the oldest held notice. Says `false` if there is none, or if it must wait.
    fn judge_oldest(&mut self) -> bool {
        let Some(notice) = self.held.front() else { return false };
        if self.must_wait(notice) {
            self.start_queries();
            return false;
        }
        match self.held.pop_front() {
            Some(Notice::Envelope(envelope)) => self.judge_envelope(envelope),
            Some(Notice::CaughtUp) => self.judge_caught_up(),
            other => self.ready.extend(other),
        }
        true
    }

    fn must_wait(&self, notice: &Notice) -> bool {
        let Some(landmarks) = &self.landmarks else { return false };
        match notice {
            Notice::Envelope(envelope) => {
                self.is_querying() || landmarks.needs_query(&envelope.topic)
            }
            Notice::CaughtUp => self.is_querying() || landmarks.has_queries(),
            _ => false,
        }
    }

    fn judge_envelope(&mut self, envelope: Envelope) {
        if let Some(landmarks) = &mut self.landmarks {
            let digest = (self.digest)(self.binding, &envelope);
            match landmarks.judge(&envelope.topic, envelope.position, digest) {
                Ok(Verdict::Deliver) => {}
                Ok(Verdict::DeliverAfterMissing(position)) => {
                    let topic = envelope.topic.clone();
                    self.ready.push_back(Notice::CursorMissing { topic, position });
                }
                Ok(Verdict::Discard) => return,
                Err(ending) => return self.end(ending),
            }
        }
        self.ready.push_back(Notice::Envelope(envelope));
    }

    fn judge_caught_up(&mut self) {
        let missing = self.landmarks.as_mut().map(Landmarks::caught_up).unwrap_or_default();
        if missing.is_empty() {
            self.ready.push_back(Notice::CaughtUp);
            return;
        }
        self.replay(&missing.iter().map(|(topic, _)| topic.clone()).collect());
        for (topic, position) in missing {
            self.ready.push_back(Notice::CursorMissing { topic, position });
        }
    }

    fn close_when_checked(&mut self) {
        if self.subscription.has_call() {
            self.start_queries();
            if self.is_querying() || self.landmarks.as_ref().is_some_and(Landmarks::is_in_doubt) {
                return;
            }
        }
        self.subscription.close();
        // Between calls, that has ended the subscription.
        self.take_notices();
    }

    fn is_querying(&self) -> bool {
        !matches!(self.queries, Queries::None)
    }

    fn start_queries(&mut self) {
        if !self.is_querying()
            && let Some(landmarks) = &mut self.landmarks
            && landmarks.has_queries()
        {
            self.queries = Queries::Unsent(landmarks.start_queries());
        }
    }

    fn replay(&mut self, topics: &BTreeSet<Topic>) {
        let Some(landmarks) = &self.landmarks else { return };
        let adds = topics.iter().map(|topic| landmarks.restart(topic)).collect();
        // The half-close waits for the check, so only a subscription that has ended refuses.
        self.restart(adds).ok();
    }

    fn restart(&mut self, adds: Vec<Add>) -> Result<(), Closed> {
        if !adds.is_empty() {
            let topics = adds.iter().map(|add| add.topic.clone()).collect();
            self.held.retain(|notice| !notice.is_about(&topics) && *notice != Notice::CaughtUp);
        }
        self.subscription.add(adds)
    }

    /// What is still held is above the caller's cursors, so a later subscription will get it.
    fn end(&mut self, ending: Ending) {
        self.held.clear();
        self.ready.push_back(Notice::Ended(ending));
    }
}
