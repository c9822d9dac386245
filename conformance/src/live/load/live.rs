//! How soon a publish reaches a live stream.

use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::Notice;
use tonic::transport::Channel;

use super::{Figure, Load, body, fresh_topics};
use crate::harness::Error;

/// Below the limits that HTTP/2 servers usually set.
pub(super) const STREAMS_A_CONNECTION: usize = 100;

impl Load {
    /// Opens `streams` with a topic each. Then, for `time`, publishes `bytes` to one at random and
    /// waits for both the answer and the delivery. Both are timed from the start of the publish.
    pub async fn live(
        &self,
        streams: usize,
        bytes: usize,
        time: Duration,
    ) -> Result<Vec<Figure>, Error> {
        let topics = fresh_topics(streams.max(1));
        let publisher = self.publisher();
        let mut subscribers = Vec::new();
        for topics in topics.chunks(STREAMS_A_CONNECTION) {
            let channel = self.endpoints[0].1.connect_lazy();
            for topic in topics {
                let channel = channel.clone();
                let adds = vec![self.add(topic)];
                let dial = move || Channel::clone(&channel);
                subscribers.push(Subscriber::with_dialer(dial, self.settings.binding, adds));
            }
        }
        for subscriber in &mut subscribers {
            while self.next(subscriber).await? != Notice::CaughtUp {}
        }

        time_publishes(time, async |number| {
            let chosen = fastrand::usize(..topics.len());
            let body = body(number, bytes);
            let answer = self.published(publisher.publish(&topics[chosen], &body));
            time_both(answer, self.next(&mut subscribers[chosen])).await
        })
        .await
    }
}

/// How long a publish takes to be answered, and to be delivered.
pub(super) async fn time_both<T>(
    answer: impl Future<Output = Result<(), Error>>,
    delivery: impl Future<Output = Result<T, Error>>,
) -> Result<(Duration, Duration), Error> {
    let started = Instant::now();
    tokio::try_join!(answer.map_ok(|()| started.elapsed()), delivery.map_ok(|_| started.elapsed()))
}

/// Makes numbered publishes for `time`, each of which gives its two times.
pub(super) async fn time_publishes(
    time: Duration,
    mut publish: impl AsyncFnMut(usize) -> Result<(Duration, Duration), Error>,
) -> Result<Vec<Figure>, Error> {
    let end = Instant::now() + time;
    let mut answers = Vec::new();
    let mut deliveries = Vec::new();
    while answers.is_empty() || Instant::now() < end {
        let (answer, delivery) = publish(answers.len()).await?;
        answers.push(answer);
        deliveries.push(delivery);
    }
    answers.sort();
    deliveries.sort();
    Ok(vec![
        Figure { name: "publishes", value: answers.len() as f64 },
        percentile("publish_p50_ms", &answers, 50),
        percentile("publish_p99_ms", &answers, 99),
        percentile("delivery_p50_ms", &deliveries, 50),
        percentile("delivery_p99_ms", &deliveries, 99),
    ])
}

/// By nearest rank, in milliseconds.
fn percentile(name: &'static str, sorted: &[Duration], percent: usize) -> Figure {
    let rank = (sorted.len() * percent).div_ceil(100);
    Figure { name, value: sorted[rank - 1].as_secs_f64() * 1e3 }
}
