//! One stream.

use std::collections::VecDeque;
use std::mem::take;
use std::time::Duration;

use super::keepalive::Keepalive;
use super::rate::Bucket;
use super::registrations::Registrations;
use super::validity::{check_count, check_static, check_update};
use super::{BackendError, Config, Fetch, Frame, Head, Input, Mark, Output, Request, Update};
use crate::cores::subscribe::{Envelope, Topic};

/// About what a session and the live feed keep for one topic.
const TOPIC_BYTES: usize = 320;

/// The server side of one Subscribe or SubscribeStatic call.
#[derive(Clone, Debug)]
pub struct Session {
    config: Config,
    is_static: bool,
    has_ended: bool,
    registrations: Registrations,
    /// The id of the last Update that has come.
    last_update: u64,
    /// The Update that waits for its heads: its id, and the topics that it has registered.
    unapplied: Option<(u64, Vec<Topic>)>,
    /// Those behind it, since Updates are applied in order (BKD-22).
    waiting: VecDeque<Update>,
    /// Since when every page has lacked an envelope that is stored.
    lags_since: Option<Duration>,
    keepalive: Keepalive,
    updates: Bucket,
    pings: Bucket,
    /// Those of the step in progress.
    outputs: Vec<Output>,
}

impl Session {
    /// Begins a Subscribe call. Started does not wait for a request (BKD-20).
    pub fn open(config: Config, now: Duration) -> (Self, Vec<Output>) {
        let mut session = Self::new(config, false, now);
        session
            .send(now, Frame::Started { keepalive: session.config.keepalive, targets: Vec::new() });
        let outputs = session.finish_step(now, Ok(()));
        (session, outputs)
    }

    /// Begins a SubscribeStatic call. Its Started has the targets, and so waits for the heads (BKD-30).
    pub fn open_static(config: Config, topics: Vec<Mark>, now: Duration) -> (Self, Vec<Output>) {
        let mut session = Self::new(config, true, now);
        let result = check_static(&topics, &session.config.limits)
            .and_then(|()| session.begin(now, Update { id: 0, adds: topics, removes: Vec::new() }));
        let outputs = session.finish_step(now, result);
        (session, outputs)
    }

    fn new(config: Config, is_static: bool, now: Duration) -> Self {
        let limits = &config.limits;
        Self {
            updates: Bucket::full(limits.updates_per_second, limits.update_burst, now),
            pings: Bucket::full(limits.pings_per_second, limits.ping_burst, now),
            config,
            is_static,
            has_ended: false,
            registrations: Registrations::default(),
            last_update: 0,
            unapplied: None,
            waiting: VecDeque::new(),
            lags_since: None,
            keepalive: Keepalive::default(),
            outputs: Vec::new(),
        }
    }

    /// Takes one input at the time `now`, which never goes back. A session that has ended ignores it.
    pub fn step(&mut self, now: Duration, input: Input) -> Vec<Output> {
        if self.has_ended {
            return Vec::new();
        }
        let result = match input {
            // A static call has one request, and is half-closed from its start.
            Input::Request(_) | Input::HalfClose if self.is_static => Ok(()),
            Input::Request(request) => self.handle_request(now, request),
            // No catch-up is finished for a client that has said that it is done (BKD-29).
            Input::HalfClose => {
                self.has_ended = true;
                return vec![Output::End(Ok(()))];
            }
            Input::Heads(heads) => self.handle_heads(now, heads),
            Input::Page(page) => self.handle_page(now, page),
            Input::Live(mut envelopes) => {
                envelopes.retain(|envelope| self.registrations.take_live(envelope));
                self.send_runs(now, envelopes.into_iter().map(|envelope| [envelope]));
                Ok(())
            }
            // To go on after any of these would leave a gap (BKD-24).
            Input::ReadFailed => Err(BackendError::ReadFailed),
            Input::Overflow => Err(BackendError::Overflow),
            Input::Interrupted => Err(BackendError::Interrupted),
            Input::Tick => Ok(()),
        };
        self.finish_step(now, result)
    }

    /// When the shell must step it with [`Input::Tick`], if nothing else happens first.
    pub fn deadline(&self) -> Option<Duration> {
        if self.has_ended { None } else { self.keepalive.deadline(&self.config) }
    }

    /// About how many bytes it holds, with what the live feed keeps for it.
    pub fn memory(&self) -> usize {
        let waiting =
            self.waiting.iter().map(|update| 1 + update.adds.len() + update.removes.len());
        (self.registrations.entries() + waiting.sum::<usize>()) * TOPIC_BYTES
    }

    /// Starts what is due, or ends the stream.
    fn finish_step(&mut self, now: Duration, result: Result<(), BackendError>) -> Vec<Output> {
        match result.and_then(|()| self.keepalive.poll(now, &self.config, self.is_static)) {
            Ok(frame) => {
                if let Some(frame) = frame {
                    self.send(now, frame);
                }
                if let Some(ranges) = self.registrations.start_fetch() {
                    let is_retry = self.lags_since.is_some();
                    self.outputs.push(Output::Fetch(Fetch { ranges, is_retry }));
                }
            }
            Err(error) => {
                self.has_ended = true;
                self.outputs.push(Output::End(Err(error)));
            }
        }
        take(&mut self.outputs)
    }

    fn handle_request(&mut self, now: Duration, request: Request) -> Result<(), BackendError> {
        match request {
            Request::Update(update) => {
                if !self.updates.take(now) {
                    return Err(BackendError::Rate("Updates"));
                }
                check_update(&update, self.last_update, &self.config.limits)?;
                self.last_update = update.id;
                self.waiting.push_back(update);
                self.begin_waiting(now)?;
            }
            Request::Ping(nonce) => {
                if !self.pings.take(now) {
                    return Err(BackendError::Rate("Pings"));
                }
                self.send(now, Frame::Pong(nonce));
            }
            Request::Pong(nonce) => self.keepalive.note_pong(nonce),
            Request::Unset => return Err(BackendError::UnsetRequest),
        }
        Ok(())
    }

    fn begin_waiting(&mut self, now: Duration) -> Result<(), BackendError> {
        while self.unapplied.is_none()
            && let Some(update) = self.waiting.pop_front()
        {
            self.begin(now, update)?;
        }
        Ok(())
    }

    /// Removes and registers an Update's topics. Their heads are read only afterwards, so that each envelope
    /// is either seen by that read or dispatched to the registration (BKD-22).
    fn begin(&mut self, now: Duration, update: Update) -> Result<(), BackendError> {
        let Update { id, mut adds, mut removes } = update;
        removes.retain(|topic| self.registrations.remove(topic));
        self.registrations.compact();
        adds.retain(|add| self.registrations.add(add));
        if !self.is_static {
            let limit = self.config.limits.stream_topics;
            check_count(self.registrations.len(), limit, "topics on one stream")?;
        }

        if !removes.is_empty() {
            self.outputs.push(Output::Unwatch(removes));
        }
        if adds.is_empty() {
            self.send(now, Frame::Applied { id, targets: Vec::new() });
            return Ok(());
        }
        let topics: Vec<_> = adds.into_iter().map(|add| add.topic).collect();
        self.outputs.push(Output::Watch(topics.clone()));
        self.outputs.push(Output::ReadHeads(topics.clone()));
        self.unapplied = Some((id, topics));
        Ok(())
    }

    fn handle_heads(&mut self, now: Duration, heads: Vec<Head>) -> Result<(), BackendError> {
        let Some((id, topics)) = self.unapplied.take() else { return Ok(()) };
        if heads.len() != topics.len() {
            return Err(BackendError::ReadFailed);
        }
        let mut targets = Vec::new();
        for (topic, head) in topics.into_iter().zip(heads) {
            self.registrations.begin(&topic, head);
            targets.push(Mark { topic, id: head.stored });
        }
        if self.is_static {
            self.send(now, Frame::Started { keepalive: self.config.keepalive, targets });
        } else {
            self.send(now, Frame::Applied { id, targets });
        }
        self.begin_waiting(now)
    }

    fn handle_page(&mut self, now: Duration, page: Vec<Vec<Envelope>>) -> Result<(), BackendError> {
        let progress = self.registrations.take_page(page, self.config.frame_bytes);
        if !progress.lags || !progress.runs.is_empty() {
            self.lags_since = None;
        }
        self.send_runs(now, progress.runs);
        // A client that is told nothing would wait for ever on a store that has lost the envelope.
        if progress.lags
            && now.saturating_sub(*self.lags_since.get_or_insert(now)) >= self.config.pong_wait
        {
            return Err(BackendError::StoreLags);
        }
        Ok(())
    }

    /// Packs runs of envelopes into frames, and splits none of them.
    fn send_runs<R>(&mut self, now: Duration, runs: impl IntoIterator<Item = R>)
    where
        R: AsRef<[Envelope]> + IntoIterator<Item = Envelope>,
    {
        let mut frame = Vec::new();
        let mut bytes = 0;
        for run in runs {
            let more: usize = run.as_ref().iter().map(|envelope| envelope.payload.len()).sum();
            if bytes + more > self.config.frame_bytes && !frame.is_empty() {
                self.send(now, Frame::Messages(take(&mut frame)));
                bytes = 0;
            }
            bytes += more;
            frame.extend(run);
        }
        if !frame.is_empty() {
            self.send(now, Frame::Messages(frame));
        }
    }

    fn send(&mut self, now: Duration, frame: Frame) {
        self.keepalive.note_frame(now);
        self.outputs.push(Output::Send(frame));
    }
}
