//! Races. A tester cannot hold a wave open, so each case tries until it has proof that its race
//! took place, and is inconclusive otherwise.

use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::try_join_all;
use lockstep_reference::subscribe::{Mutate, Request, Topic};

use super::{Fixture, history, remove, resetting};
use crate::harness::{Judged, Stop};
use crate::live::node::stream::{Seen, Stream};

const TRIES: u64 = 25;

/// The history that keeps a wave busy.
const HISTORY: usize = 40;

pub(super) async fn seam(fixture: Fixture) -> Judged {
    let [topic, sentinel] = fixture.topics();
    let stream = fixture.stream();
    fixture.publish(&topic, HISTORY).await?;
    stream.run(fixture.add(1, [&sentinel])).await?;
    let both = [topic.clone(), sentinel];
    let resets = async {
        for id in 2..2 + 8 * TRIES {
            stream.run(resetting(fixture.add(id, [&topic]))).await?;
            if id > TRIES && fixture.journal().has_race() {
                break;
            }
        }
        Ok(())
    };
    under_traffic(&fixture, &both, resets).await?;
    fixture.follow(&stream, &both).await?;
    provoked(fixture.journal().has_race(), "no publish fell inside a wave")
}

/// A Pong proves that the Mutate before it was handled. So a live frame between that Pong and the
/// CatchupComplete did not wait for the wave.
pub(super) async fn other_topics_flow(fixture: Fixture) -> Judged {
    let [topic, live] = fixture.topics();
    let stream = fixture.stream();
    fixture.publish_via(0, &vec![topic.clone(); HISTORY], 4_000).await?;
    stream.run(fixture.add(1, [&live])).await?;
    let flowed = |seen: &Seen, id| {
        let at = |markers: &[(u64, usize)]| markers.iter().find(|m| m.0 == id).map(|m| m.1);
        let during = at(&seen.pongs).zip(at(&seen.completed));
        let during = during.and_then(|(from, to)| seen.delivered.get(from..to));
        during.is_some_and(|delivered| delivered.iter().any(|&(tag, _)| tag == 0))
    };
    let resets = async {
        for id in 2..2 + 8 * TRIES {
            stream.send([Request::Mutate(resetting(fixture.add(id, [&topic]))), Request::Ping(id)]);
            stream.settle().await?;
            if stream.seen(|seen| flowed(seen, id)) {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let flowed = under_traffic(&fixture, std::slice::from_ref(&live), resets).await?;
    fixture.follow(&stream, [&live]).await?;
    provoked(flowed, "no live frame fell inside a wave")
}

pub(super) async fn id_collision(fixture: Fixture) -> Judged {
    refused_during_wave(&fixture, |topic| {
        [fixture.add(1, [topic]), fixture.add(1, [&fixture.topic()])]
    })
    .await
}

pub(super) async fn id_collision_without_adds(fixture: Fixture) -> Judged {
    refused_during_wave(&fixture, |topic| [fixture.add(1, [topic]), remove(1, &fixture.topic())])
        .await
}

pub(super) async fn add_during_history(fixture: Fixture) -> Judged {
    refused_during_wave(&fixture, |topic| {
        [history(fixture.add(1, [topic])), fixture.add(2, [topic])]
    })
    .await
}

pub(super) async fn remove_mid_wave(fixture: Fixture) -> Judged {
    cut_short(&fixture, remove).await
}

pub(super) async fn reset_mid_wave(fixture: Fixture) -> Judged {
    cut_short(&fixture, |id, topic| resetting(fixture.add(id, [topic]))).await
}

/// If ids become visible out of order (SUB-32), a live subscriber misses some.
pub(super) async fn concurrent_writes(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<8>();
    let stream = fixture.stream();
    stream.run(fixture.add(1, &topics)).await?;
    fixture.publish_alone().await;
    let write = async |topic| {
        for _ in 0..10 {
            fixture.publish(topic, 1).await?;
        }
        Judged::Ok(())
    };
    try_join_all(topics.iter().map(write).collect::<Vec<_>>()).await?;
    fixture.follow(&stream, &topics).await
}

/// The second Mutate must be refused, unless the first one's wave has ended by then.
async fn refused_during_wave(fixture: &Fixture, pair: impl Fn(&Topic) -> [Mutate; 2]) -> Judged {
    let topic = fixture.topic();
    fixture.publish(&topic, HISTORY).await?;
    for _ in 0..TRIES {
        let stream = fixture.stream();
        stream.start(pair(&topic));
        if stream.is_refused().await? {
            return Ok(());
        }
    }
    provoked(false, "each wave ended before the next Mutate was handled")
}

/// Takes one of a wave's two topics from it. It has worked if the wave ends without all of that
/// topic's history.
async fn cut_short(fixture: &Fixture, second: impl Fn(u64, &Topic) -> Mutate) -> Judged {
    let topics = fixture.topics::<2>();
    let history = fixture.publish_round(&topics, HISTORY / 2).await?.len();
    let replayed =
        |stream: &Stream| stream.seen(|s| s.delivered.iter().filter(|d| d.0 == 1).count());
    for _ in 0..TRIES {
        let stream = fixture.stream();
        stream.start([fixture.add(1, &topics), second(2, &topics[0])]);
        stream.settle().await?;
        if replayed(&stream) < history {
            fixture.publish(&topics[0], 1).await?;
            return fixture.follow(&stream, &topics[1..]).await;
        }
    }
    provoked(false, "each wave ended before the next Mutate was handled")
}

/// Publishes to `topics`, one message after another, for as long as `work` takes.
async fn under_traffic<T>(
    fixture: &Fixture,
    topics: &[Topic],
    work: impl Future<Output = Judged<T>>,
) -> Judged<T> {
    fixture.publish_alone().await;
    let done = AtomicBool::new(false);
    let traffic = async {
        for topic in topics.iter().cycle().take(1_000) {
            if done.load(Ordering::Relaxed) {
                break;
            }
            fixture.publish(topic, 1).await?;
        }
        Ok(())
    };
    let work = async {
        let result = work.await;
        done.store(true, Ordering::Relaxed);
        result
    };
    let (traffic, result) = tokio::join!(traffic, work);
    traffic.and(result)
}

pub(super) fn provoked(race_took_place: bool, otherwise: &str) -> Judged {
    if race_took_place { Ok(()) } else { Err(Stop::inconclusive(otherwise)) }
}
