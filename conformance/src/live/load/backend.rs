//! The same two workloads, on `xmtp.backend.v1`.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use lockstep_reference::backend::{Request, Update};
use lockstep_reference::wire::backend::subscribe_response::Response;
use lockstep_reference::wire::backend::{ClientEnvelope, LimitsConfiguration, SubscribeResponse};
use tokio::sync::{broadcast, mpsc};
use tokio::task::JoinSet;
use tonic::Streaming;
use tonic::transport::Endpoint;

use super::catch_up::{self, BATCH_BYTES, PUBLISHERS};
use super::live::{self, STREAMS_A_CONNECTION};
use super::{Figure, PATIENCE};
use crate::harness::Error;
use crate::live::backend::BackendTester;
use crate::live::backend::api::{Answer, Api};
use crate::live::backend::envelopes::Group;
use crate::live::node::target::describe;

/// A server of `xmtp.backend.v1` to put under load. It publishes to fresh topics, and what it publishes stays
/// there. It waits when it meets a rate limit, and that time is in its figures.
pub struct BackendLoad {
    url: String,
    endpoint: Endpoint,
    limits: LimitsConfiguration,
}

/// An open stream, read by a task of its own that answers its Pings.
struct Follower {
    /// For each frame with envelopes, how many it had. An Applied counts as 0.
    counts: mpsc::UnboundedReceiver<Result<usize, String>>,
    _reader: JoinSet<()>,
}

impl BackendLoad {
    /// Takes the server and its certificate from `settings`, and reads its limits.
    pub async fn connect(settings: &BackendTester) -> Result<Self, Error> {
        let (endpoint, limits) = settings.probe().await?;
        Ok(Self { url: settings.url.clone(), endpoint, limits })
    }

    /// As [`Load::catch_up`](super::Load::catch_up). A replay ends with its last envelope.
    pub async fn catch_up(
        &self,
        envelopes: usize,
        bytes: usize,
        topics: usize,
    ) -> Result<Vec<Figure>, Error> {
        let limit = self.limits.max_update_adds.min(self.limits.max_stream_topics);
        if topics > limit as usize {
            return Err(self.problem(format!("it takes at most {limit} topics in one Update")));
        }
        let groups: Vec<_> = (0..topics.max(1)).map(|_| Group::fresh()).collect();
        let api = Api::new(&self.endpoint, PATIENCE);
        let batch =
            (BATCH_BYTES / bytes.max(1)).clamp(1, 500).min(self.limits.max_publish_topics as usize);
        let publishes = stream::iter((0..envelopes).step_by(batch)).map(|first| {
            let numbers = first..envelopes.min(first + batch);
            self.publish(
                &api,
                numbers.map(|number| groups[number % groups.len()].message_of(bytes)).collect(),
            )
        });
        publishes.buffer_unordered(PUBLISHERS).try_collect::<()>().await?;

        catch_up::time_replays(envelopes, async || {
            let started = Instant::now();
            let mut follower = self.follow(&Api::new(&self.endpoint, PATIENCE), &groups).await?;
            let mut count = self.next(&mut follower).await?;
            while count < envelopes {
                count += self.next(&mut follower).await?;
            }
            Ok(started.elapsed())
        })
        .await
    }

    /// As [`Load::live`](super::Load::live).
    pub async fn live(
        &self,
        streams: usize,
        bytes: usize,
        time: Duration,
    ) -> Result<Vec<Figure>, Error> {
        let groups: Vec<_> = (0..streams.max(1)).map(|_| Group::fresh()).collect();
        let mut followers = Vec::new();
        for groups in groups.chunks(STREAMS_A_CONNECTION) {
            let api = Api::new(&self.endpoint, PATIENCE);
            for group in groups.chunks(1) {
                let mut follower = self.follow(&api, group).await?;
                self.next(&mut follower).await?;
                followers.push(follower);
            }
        }

        let api = Api::new(&self.endpoint, PATIENCE);
        live::time_publishes(time, async |_| {
            let chosen = fastrand::usize(..groups.len());
            let request = vec![groups[chosen].message_of(bytes)];
            live::time_both(self.publish(&api, request), self.next(&mut followers[chosen])).await
        })
        .await
    }

    async fn publish(&self, api: &Api, envelopes: Vec<ClientEnvelope>) -> Result<(), Error> {
        self.answered("a publish", api.publish(&envelopes).await).map(drop)
    }

    async fn follow(&self, api: &Api, groups: &[Group]) -> Result<Follower, Error> {
        let adds = groups.iter().map(|group| group.above(0)).collect();
        let update = Request::Update(Update { id: 1, adds, removes: Vec::new() });
        let pings = broadcast::Sender::new(1);
        let frames = api.subscribe(|| {
            let pongs = stream::unfold(pings.subscribe(), |mut pings| async {
                Some((Request::Pong(pings.recv().await.ok()?), pings))
            });
            stream::iter([update.clone()]).chain(pongs).map(|request| (&request).into())
        });
        let frames = self.answered("a stream", frames.await)?;
        let (sender, counts) = mpsc::unbounded_channel();
        let mut reader = JoinSet::new();
        reader.spawn(read(frames, pings, sender));
        Ok(Follower { counts, _reader: reader })
    }

    async fn next(&self, follower: &mut Follower) -> Result<usize, Error> {
        match tokio::time::timeout(PATIENCE, follower.counts.recv()).await {
            Ok(Some(count)) => {
                count.map_err(|status| self.problem(format!("a stream ended: {status}")))
            }
            _ => Err(self.problem(format!("nothing came in {PATIENCE:?}"))),
        }
    }

    fn answered<T>(&self, what: &str, answer: Answer<T>) -> Result<T, Error> {
        let answer = answer.map_err(|stop| self.problem(stop.failure.message))?;
        answer.map_err(|status| self.problem(format!("{what} fails with {}", describe(&status))))
    }

    fn problem(&self, problem: String) -> Error {
        Error::Node { url: self.url.clone(), problem }
    }
}

async fn read(
    mut frames: Streaming<SubscribeResponse>,
    pings: broadcast::Sender<u64>,
    counts: mpsc::UnboundedSender<Result<usize, String>>,
) {
    let status = loop {
        match frames.message().await.map(|frame| frame.map(|frame| frame.response)) {
            Ok(Some(Some(Response::Ping(ping)))) => _ = pings.send(ping.nonce),
            Ok(Some(Some(Response::Applied(_)))) => _ = counts.send(Ok(0)),
            Ok(Some(Some(Response::Messages(messages)))) => {
                _ = counts.send(Ok(messages.envelopes.len()))
            }
            Ok(Some(_)) => {}
            Ok(None) => break "OK".into(),
            Err(status) => break describe(&status),
        }
    };
    counts.send(Err(status)).ok();
}
