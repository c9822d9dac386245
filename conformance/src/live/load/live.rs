//! How soon a publish reaches a live stream.

use std::time::{Duration, Instant};

use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::Notice;
use tonic::transport::Channel;

use super::{Figure, Load, body, fresh_topics};
use crate::harness::Error;

/// Below the limits that HTTP/2 servers usually set.
const STREAMS_A_CONNECTION: usize = 100;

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

        let end = Instant::now() + time;
        let mut answers = Vec::new();
        let mut deliveries = Vec::new();
        while answers.is_empty() || Instant::now() < end {
            let chosen = fastrand::usize(..topics.len());
            let body = body(answers.len(), bytes);
            let started = Instant::now();
            let answer = async {
                self.published(publisher.publish(&topics[chosen], &body))
                    .await
                    .map(|()| started.elapsed())
            };
            let delivery =
                async { self.next(&mut subscribers[chosen]).await.map(|_| started.elapsed()) };
            let (answer, delivery) = tokio::try_join!(answer, delivery)?;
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
}

/// By nearest rank, in milliseconds.
fn percentile(name: &'static str, sorted: &[Duration], percent: usize) -> Figure {
    let rank = (sorted.len() * percent).div_ceil(100);
    Figure { name, value: sorted[rank - 1].as_secs_f64() * 1e3 }
}
