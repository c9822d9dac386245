//! A subscription that passes on nothing from a log that it has not checked (CON-17 to CON-19).

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::landmarks::{Answer, Digest, Landmark, Landmarks, Verdict};
use super::{Ending, Notice, Subscription, SubscriptionInput, SubscriptionOutput};
use crate::cores::subscribe::{Add, Binding, Envelope, Topic};

/// How long the queries may hold up the stream. One that takes longer has found nothing.
pub(crate) const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

/// Stands between a [`Subscription`] and its caller.
///
/// Read no frame while it [`is_holding`](Self::is_holding). After [`Notice::Ended`] it has no more
/// outputs.
#[derive(Clone, Debug)]
pub(crate) struct CheckedSubscription {
    subscription: Subscription,
    /// `None` if the caller checks the log by itself.
    landmarks: Option<Landmarks>,
    digest: fn(Binding, &Envelope) -> Digest,
    binding: Binding,
    /// The subscription's notices that have not been judged, in its order.
    held: VecDeque<Notice>,
    is_querying: bool,
    phase: Phase,
    /// The time of the step that is being taken, and its outputs so far.
    now: Duration,
    out: Vec<Output>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Open,
    /// The half-close waits until the log is checked, because the check may need further Mutates.
    Closing,
    Ended,
}

#[derive(Clone, Debug)]
pub(crate) enum Input {
    Subscription(SubscriptionInput),
    /// An answer to each landmark of [`Output::Query`], in their order.
    Answered(Vec<(Landmark, Answer)>),
}

#[derive(Clone, Debug)]
pub(crate) enum Output {
    /// A notice among these has passed the check.
    Subscription(SubscriptionOutput),
    /// Look these up on the call's channel. Drop the queries if the call ends first.
    Query(Vec<Landmark>),
}

/// Whether a subscription checks that the node's log is the one that it has read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogCheck {
    On,
    #[cfg_attr(not(feature = "mls"), expect(dead_code))]
    Off,
}

impl CheckedSubscription {
    pub(crate) fn open(
        topics: Vec<Add>,
        binding: Binding,
        check: LogCheck,
        digest: fn(Binding, &Envelope) -> Digest,
        seed: u64,
        now: Duration,
    ) -> (Self, Vec<Output>) {
        let mut landmarks = None;
        if check == LogCheck::On {
            let landmarks = landmarks.insert(Landmarks::new(binding));
            for add in &topics {
                landmarks.follow(add);
            }
        }
        let (subscription, outputs) = Subscription::open(topics, seed, now);
        let checked = Self {
            subscription,
            landmarks,
            digest,
            binding,
            held: VecDeque::new(),
            is_querying: false,
            phase: Phase::Open,
            now,
            out: Vec::new(),
        };
        (checked, outputs.into_iter().map(Output::Subscription).collect())
    }

    /// Handles `input`, and then passes on every notice that can be judged.
    pub(crate) fn step(&mut self, now: Duration, input: Input) -> Vec<Output> {
        if self.phase == Phase::Ended {
            return Vec::new();
        }
        self.now = now;
        match input {
            Input::Subscription(SubscriptionInput::Add(adds)) => self.add(adds),
            Input::Subscription(SubscriptionInput::Remove(topics)) => self.remove(topics),
            Input::Subscription(SubscriptionInput::Close) => self.phase = Phase::Closing,
            Input::Subscription(other) => self.step_subscription(other),
            Input::Answered(answers) => self.answered(answers),
        }
        self.judge_held();
        if self.phase == Phase::Closing {
            self.close_when_checked();
        }
        std::mem::take(&mut self.out)
    }

    /// See [`Subscription::deadline`].
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.subscription.deadline()
    }

    /// See [`Subscription::has_request`].
    pub(crate) fn has_request(&self) -> bool {
        self.subscription.has_request()
    }

    /// Whether notices wait for an answer.
    pub(crate) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    fn add(&mut self, adds: Vec<Add>) {
        if let Some(landmarks) = &mut self.landmarks {
            for add in &adds {
                landmarks.follow(add);
            }
        }
        self.restart(adds);
    }

    fn remove(&mut self, topics: Vec<Topic>) {
        if let Some(landmarks) = &mut self.landmarks {
            for topic in &topics {
                landmarks.forget(topic);
            }
        }
        let removed = topics.iter().cloned().collect();
        self.held.retain(|notice| !notice.is_about(&removed));
        self.step_subscription(SubscriptionInput::Remove(topics));
    }

    fn answered(&mut self, answers: Vec<(Landmark, Answer)>) {
        self.is_querying = false;
        let Some(landmarks) = &mut self.landmarks else { return };
        match landmarks.answered(answers) {
            Ok(topics) => self.replay(&topics),
            Err(ending) => self.end(ending),
        }
    }

    /// Holds the subscription's notices, and lets its other outputs through.
    fn step_subscription(&mut self, input: SubscriptionInput) {
        for output in self.subscription.step(self.now, input) {
            match output {
                SubscriptionOutput::Notice(notice) => self.hold(notice),
                other => self.out.push(Output::Subscription(other)),
            }
        }
    }

    fn hold(&mut self, notice: Notice) {
        match notice {
            Notice::Disconnected(ending) if self.phase == Phase::Closing => self.end(ending),
            Notice::Ended(ending) => self.end(ending),
            Notice::Disconnected(_) => {
                self.call_ended();
                self.held.push_back(notice);
            }
            _ => self.held.push_back(notice),
        }
    }

    fn pass_on(&mut self, notice: Notice) {
        self.out.push(Output::Subscription(SubscriptionOutput::Notice(notice)));
    }

    /// What the call left unchecked is asked for again on the next.
    fn call_ended(&mut self) {
        self.is_querying = false;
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

    /// Judges the held notices in order, as far as the first that must wait for a query.
    fn judge_held(&mut self) {
        while let Some(notice) = self.held.pop_front() {
            if self.must_wait(&notice) {
                self.held.push_front(notice);
                self.start_queries();
                return;
            }
            match notice {
                Notice::Envelope(envelope) => self.judge_envelope(envelope),
                Notice::CaughtUp => self.judge_caught_up(),
                other => self.pass_on(other),
            }
        }
    }

    fn must_wait(&self, notice: &Notice) -> bool {
        let Some(landmarks) = &self.landmarks else { return false };
        match notice {
            Notice::Envelope(envelope) => {
                self.is_querying || landmarks.needs_query(&envelope.topic)
            }
            Notice::CaughtUp => self.is_querying || landmarks.has_queries(),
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
                    self.pass_on(Notice::CursorMissing { topic, position });
                }
                Ok(Verdict::Discard) => return,
                Err(ending) => return self.end(ending),
            }
        }
        self.pass_on(Notice::Envelope(envelope));
    }

    fn judge_caught_up(&mut self) {
        let missing = self.landmarks.as_mut().map(Landmarks::caught_up).unwrap_or_default();
        if missing.is_empty() {
            self.pass_on(Notice::CaughtUp);
            return;
        }
        self.replay(&missing.iter().map(|(topic, _)| topic.clone()).collect());
        for (topic, position) in missing {
            self.pass_on(Notice::CursorMissing { topic, position });
        }
    }

    fn close_when_checked(&mut self) {
        if self.subscription.has_call() {
            self.start_queries();
            if self.is_querying || self.landmarks.as_ref().is_some_and(Landmarks::is_in_doubt) {
                return;
            }
        }
        self.step_subscription(SubscriptionInput::Close);
    }

    fn start_queries(&mut self) {
        if !self.is_querying
            && let Some(landmarks) = &mut self.landmarks
            && landmarks.has_queries()
        {
            self.is_querying = true;
            self.out.push(Output::Query(landmarks.start_queries()));
        }
    }

    fn replay(&mut self, topics: &BTreeSet<Topic>) {
        let Some(landmarks) = &self.landmarks else { return };
        let adds = topics.iter().map(|topic| landmarks.restart(topic)).collect();
        self.restart(adds);
    }

    fn restart(&mut self, adds: Vec<Add>) {
        if !adds.is_empty() {
            let topics = adds.iter().map(|add| add.topic.clone()).collect();
            self.held.retain(|notice| !notice.is_about(&topics) && *notice != Notice::CaughtUp);
        }
        self.step_subscription(SubscriptionInput::Add(adds));
    }

    /// What is still held is above the caller's cursors, so a later subscription will get it.
    fn end(&mut self, ending: Ending) {
        self.phase = Phase::Ended;
        self.held.clear();
        self.pass_on(Notice::Ended(ending));
    }
}
