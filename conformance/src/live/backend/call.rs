//! One stream to a live backend, under the monitor.
//!
//! Frames are judged only while the case waits for them, and so when its publishes have all been answered.
//! A Ping is answered as soon as it comes.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use lockstep_reference::backend::{self as core, Mark, Request, Update};
use lockstep_reference::subscribe::Topic;
use lockstep_reference::wire::backend::subscribe_response::Response;
use lockstep_reference::wire::backend::subscribe_static_response::Response as StaticResponse;
use lockstep_reference::wire::backend::{
    CatchupTarget, LimitsConfiguration, ServerEnvelope, retry_delay,
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status};

use super::api::LEAST_DELAY;
use super::rig::Rig;
use crate::areas::backend::Monitor;
use crate::areas::backend::format::{self, Frame, Limits};
use crate::areas::subscribe::wire::ending;
use crate::harness::json::Id;
use crate::harness::{Judged, Stop};
use crate::live::node::target::describe;

pub(super) struct Call {
    pub(super) monitor: Monitor,
    /// The frames that have been judged.
    pub(super) frames: Vec<Frame>,
    /// `None` on a static stream, and after a half-close.
    requests: Option<UnboundedSender<Request>>,
    events: UnboundedReceiver<Event>,
    answers_pings: bool,
    last_update: u64,
    _reader: JoinSet<()>,
}

enum Event {
    /// Any frame but Messages.
    Frame(Frame),
    Messages(Vec<ServerEnvelope>),
    End(Status),
}

impl Rig {
    pub(super) async fn subscribe(&self) -> Judged<Call> {
        self.subscribe_answering(true).await
    }

    pub(super) async fn subscribe_answering(&self, answers_pings: bool) -> Judged<Call> {
        let latest = Arc::new(Mutex::new(None));
        let frames = self.api.subscribe(|| {
            let (sender, requests) = unbounded_channel();
            *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(sender);
            UnboundedReceiverStream::new(requests).map(|request: Request| (&request).into())
        });
        let frames = frames.await?.map(|frames| frames.map(|frame| Ok(frame?.response.map(event))));
        let requests = latest.lock().unwrap_or_else(PoisonError::into_inner).take();
        Ok(Call::new(Monitor::new(limits(&self.limits), None), frames, requests, answers_pings))
    }

    pub(super) async fn subscribe_static(&self, topics: &[Mark]) -> Judged<Call> {
        let frames = self.api.subscribe_static(topics).await?;
        let frames = frames.map(|frames| frames.map(|frame| Ok(frame?.response.map(static_event))));
        let topics: Vec<_> = topics.iter().map(Into::into).collect();
        Ok(Call::new(Monitor::new(limits(&self.limits), Some(&topics)), frames, None, false))
    }
}

impl Call {
    /// A frame of a kind that is unknown here is `None`.
    fn new(
        monitor: Monitor,
        frames: Result<
            impl Stream<Item = Result<Option<Event>, Status>> + Send + Unpin + 'static,
            Status,
        >,
        requests: Option<UnboundedSender<Request>>,
        answers_pings: bool,
    ) -> Self {
        // A weak sender does not keep the request stream from its half-close.
        let pongs = requests.as_ref().filter(|_| answers_pings).map(UnboundedSender::downgrade);
        let (sender, events) = unbounded_channel();
        let mut frames = match frames {
            Ok(frames) => frames.left_stream(),
            Err(status) => stream::iter([Err(status)]).right_stream(),
        };
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            let status = loop {
                let event = match frames.next().await {
                    Some(Ok(Some(event))) => event,
                    Some(Ok(None)) => continue,
                    Some(Err(status)) => break status,
                    None => break Status::ok(""),
                };
                if let Event::Frame(Frame::Ping(nonce)) = event
                    && let Some(pongs) = pongs.as_ref().and_then(|pongs| pongs.upgrade())
                {
                    pongs.send(Request::Pong(nonce.0)).ok();
                }
                sender.send(event).ok();
            };
            sender.send(Event::End(status)).ok();
        });
        Self {
            monitor,
            frames: Vec::new(),
            requests,
            events,
            answers_pings,
            last_update: 0,
            _reader: reader,
        }
    }

    pub(super) fn send(&mut self, request: Request) {
        self.monitor.request(&format::Request::from(&request));
        if let Request::Update(update) = &request {
            self.last_update = update.id;
        }
        // A stream that has ended says so in its last event.
        if let Some(requests) = &self.requests {
            requests.send(request).ok();
        }
    }

    /// Sends an Update with the next id.
    pub(super) fn update(&mut self, adds: &[Mark], removes: &[Topic]) {
        self.send(Request::Update(Update {
            id: self.last_update + 1,
            adds: adds.into(),
            removes: removes.into(),
        }));
    }

    pub(super) fn add(&mut self, adds: &[Mark]) {
        self.update(adds, &[]);
    }

    pub(super) fn half_close(&mut self) {
        self.monitor.half_close();
        self.requests = None;
    }

    /// Waits until all that is owed has come: every answer, every envelope, and any ending.
    pub(super) async fn settle(&mut self, rig: &Rig) -> Judged {
        let mut deadline = Instant::now() + rig.api.timeout;
        loop {
            let settled = self.monitor.check_settled(&rig.log);
            if settled.is_ok() || !self.take_next(rig, deadline).await? {
                return settled;
            }
            // A long catch-up has time for as long as it moves.
            if matches!(self.frames.last(), Some(Frame::Messages(marks)) if !marks.is_empty()) {
                deadline = Instant::now() + rig.api.timeout;
            }
        }
    }

    /// Waits until `has_happened`, and says whether it has within `time` and before the stream ended.
    pub(super) async fn within(
        &mut self,
        rig: &Rig,
        time: Duration,
        has_happened: impl Fn(&Self) -> bool,
    ) -> Judged<bool> {
        let deadline = Instant::now() + time;
        while !has_happened(self) {
            if !self.take_next(rig, deadline).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// K, once Started has come.
    pub(super) fn keepalive(&self) -> Duration {
        match self.frames.first() {
            Some(&Frame::Started { keepalive_ms, .. }) => {
                Duration::from_millis(keepalive_ms.into())
            }
            _ => Duration::ZERO,
        }
    }

    /// The targets that were given last.
    pub(super) fn targets(&self) -> Vec<Id> {
        let targets = self.frames.iter().rev().find_map(|frame| match frame {
            Frame::Started { targets, .. } | Frame::Applied { targets, .. } => Some(targets),
            _ => None,
        });
        targets.into_iter().flatten().map(|target| target.id).collect()
    }

    /// Judges the next event, and says whether there was one by the deadline.
    async fn take_next(&mut self, rig: &Rig, deadline: Instant) -> Judged<bool> {
        let frame = match timeout_at(deadline, self.events.recv()).await {
            Ok(Some(Event::Frame(frame))) => frame,
            Ok(Some(Event::Messages(envelopes))) => {
                let marks = envelopes.iter().map(|envelope| Ok((&rig.check(envelope)?).into()));
                Frame::Messages(marks.collect::<Judged<_>>()?)
            }
            Ok(Some(Event::End(status))) => return self.end(rig, &status).map(|()| true),
            Ok(None) | Err(_) => return Ok(false),
        };
        self.monitor
            .frame(&frame, &rig.log)
            .map_err(|stop| stop.during(format!("frame {}", self.frames.len() + 1)))?;
        if let Frame::Ping(nonce) = frame
            && self.answers_pings
        {
            self.monitor.request(&format::Request::Pong(nonce));
        }
        self.frames.push(frame);
        Ok(true)
    }

    fn end(&mut self, rig: &Rig, status: &Status) -> Judged {
        if let Some(delay) = retry_delay(status) {
            rig.retry_after.get_or_init(|| delay.clamp(LEAST_DELAY, Duration::from_secs(60)));
            return Err(Stop::inconclusive(format!(
                "the backend's rate limit ends the stream: {}",
                describe(status)
            )));
        }
        let judged = self.monitor.end(ending(status.code()));
        // On a machine that stalls, the tester's own Pong can be late.
        if judged.is_err() && status.code() == Code::DeadlineExceeded {
            rig.retry_after.get_or_init(|| LEAST_DELAY);
        }
        judged.map_err(|stop| stop.during(format!("the status {}", describe(status))))
    }
}

fn event(response: Response) -> Event {
    Event::Frame(match response {
        Response::Started(started) => {
            Frame::Started { keepalive_ms: started.keepalive_interval_ms, targets: Vec::new() }
        }
        Response::Applied(applied) => {
            Frame::Applied { id: Id(applied.id), targets: marks(applied.added_targets) }
        }
        Response::Messages(messages) => return Event::Messages(messages.envelopes),
        Response::Ping(ping) => Frame::Ping(Id(ping.nonce)),
        Response::Pong(pong) => Frame::Pong(Id(pong.nonce)),
    })
}

fn static_event(response: StaticResponse) -> Event {
    Event::Frame(match response {
        StaticResponse::Started(started) => Frame::Started {
            keepalive_ms: started.keepalive_interval_ms,
            targets: marks(started.targets),
        },
        StaticResponse::Messages(messages) => return Event::Messages(messages.envelopes),
        StaticResponse::Keepalive(_) => Frame::Keepalive,
    })
}

fn marks(targets: Vec<CatchupTarget>) -> Vec<format::Mark> {
    targets.into_iter().map(|target| (&core::Mark::from(target)).into()).collect()
}

fn limits(published: &LimitsConfiguration) -> Limits {
    Limits {
        max_update_adds: published.max_update_adds,
        max_update_removes: published.max_update_removes,
        max_stream_topics: published.max_stream_topics,
        max_static_topics: published.max_static_topics,
        ..Limits::default()
    }
}
