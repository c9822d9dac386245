//! How fast history is replayed.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt};
use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::Notice;

use super::{Figure, Load, body, fresh_topics};
use crate::harness::Error;

pub(super) const BATCH_BYTES: usize = 512 << 10;
pub(super) const PUBLISHERS: usize = 4;
const ROUNDS: usize = 5;
/// No further replay starts after this long.
const ENOUGH: Duration = Duration::from_secs(30);

impl Load {
    /// Deals `envelopes` of `bytes` to `topics` in turn, and times up to five replays of them all,
    /// each from opening a stream to its last CatchupComplete. With no envelopes, it times subscribing.
    pub async fn catch_up(
        &self,
        envelopes: usize,
        bytes: usize,
        topics: usize,
    ) -> Result<Vec<Figure>, Error> {
        let topics = fresh_topics(topics.max(1));
        let publisher = self.publisher();
        let batch = (BATCH_BYTES / bytes.max(1)).clamp(1, 500);
        let publish = |first: usize| {
            let numbers = first..envelopes.min(first + batch);
            let messages: Vec<_> =
                numbers.map(|n| (topics[n % topics.len()].clone(), body(n, bytes))).collect();
            let publisher = publisher.clone();
            // Signing takes as long as the node does, so it gets a thread of its own.
            let call = tokio::spawn(async move { publisher.publish_all(&messages).await });
            self.published(async { call.await.expect("a publish does not panic") })
        };
        let batches = futures_util::stream::iter((0..envelopes).step_by(batch));
        batches.map(publish).buffer_unordered(PUBLISHERS).try_collect::<()>().await?;

        time_replays(envelopes, async || {
            let adds = topics.iter().map(|topic| self.add(topic)).collect();
            let started = Instant::now();
            let mut count = 0;
            let mut subscriber =
                Subscriber::start(self.endpoints[0].1.clone(), self.settings.binding, adds);
            loop {
                match self.next(&mut subscriber).await? {
                    Notice::Envelope(_) => count += 1,
                    Notice::CaughtUp => break,
                    _ => {}
                }
            }
            let elapsed = started.elapsed();
            if count != envelopes {
                return Err(self.problem(format!("a replay held {count} of {envelopes} envelopes")));
            }
            // The node must have let go of this stream before the next is timed.
            subscriber.close();
            while subscriber.next().await.is_some() {}
            Ok(elapsed)
        })
        .await
    }
}

/// Makes replays of so many envelopes, each of which says how long it took.
pub(super) async fn time_replays(
    envelopes: usize,
    replay: impl AsyncFn() -> Result<Duration, Error>,
) -> Result<Vec<Figure>, Error> {
    let mut seconds = Vec::new();
    let end = Instant::now() + ENOUGH;
    while seconds.len() < ROUNDS && Instant::now() < end {
        seconds.push(replay().await?.as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    let median = seconds[seconds.len() / 2];
    Ok(vec![
        Figure { name: "replays", value: seconds.len() as f64 },
        Figure { name: "median_seconds", value: median },
        Figure { name: "fastest_seconds", value: seconds[0] },
        Figure { name: "slowest_seconds", value: seconds[seconds.len() - 1] },
        Figure { name: "envelopes_per_second", value: envelopes as f64 / median },
    ])
}
