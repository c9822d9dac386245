//! Races. A tester cannot hold a wave open, so each case tries until it has proof that its race
//! took place, and is inconclusive otherwise.

use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::try_join_all;
use lockstep_reference::subscribe::{Mutate, Request, Topic};

use super::{Bench, history, remove, resetting};
use crate::harness::{Judged, Stop};
use crate::live::node::stream::{Seen, Stream};

const TRIES: u64 = 25;

/// The history that keeps a wave busy.
const HISTORY: usize = 40;

pub(super) async fn seam(bench: Bench) -> Judged {
    let ([topic, sentinel], stream) = (bench.topics(), bench.stream());
    bench.publish(&topic, HISTORY).await?;
    stream.run(bench.add(1, [&sentinel])).await?;
    let both = [topic.clone(), sentinel];
    let resets = async {
        for id in 2..2 + 8 * TRIES {
            stream.run(resetting(bench.add(id, [&topic]))).await?;
            if id > TRIES && bench.journal().has_race() {
                break;
            }
        }
        Ok(())
    };
    under_traffic(&bench, &both, resets).await?;
    bench.follow(&stream, &both).await?;
    provoked(bench.journal().has_race(), "no publish fell inside a wave")
}

/// A Pong proves that the Mutate before it was handled. So a live frame between that Pong and the
/// CatchupComplete did not wait for the wave.
pub(super) async fn other_topics_flow(bench: Bench) -> Judged {
    let ([topic, live], stream) = (bench.topics(), bench.stream());
    bench.publish_via(0, &vec![topic.clone(); HISTORY], 4_000).await?;
    stream.run(bench.add(1, [&live])).await?;
    let flowed = |seen: &Seen, id| {
        let at = |markers: &[(u64, usize)]| markers.iter().find(|m| m.0 == id).map(|m| m.1);
        let during = at(&seen.pongs).zip(at(&seen.completed));
        let during = during.and_then(|(from, to)| seen.delivered.get(from..to));
        during.is_some_and(|delivered| delivered.iter().any(|&(tag, _)| tag == 0))
    };
    let resets = async {
        for id in 2..2 + 8 * TRIES {
            stream.send([Request::Mutate(resetting(bench.add(id, [&topic]))), Request::Ping(id)]);
            stream.settle().await?;
            if stream.seen(|seen| flowed(seen, id)) {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let flowed = under_traffic(&bench, std::slice::from_ref(&live), resets).await?;
    bench.follow(&stream, [&live]).await?;
    provoked(flowed, "no live frame fell inside a wave")
}

pub(super) async fn id_collision(bench: Bench) -> Judged {
    refused_during_wave(&bench, |topic| [bench.add(1, [topic]), bench.add(1, [&bench.topic()])])
        .await
}

pub(super) async fn id_collision_without_adds(bench: Bench) -> Judged {
    refused_during_wave(&bench, |topic| [bench.add(1, [topic]), remove(1, &bench.topic())]).await
}

pub(super) async fn add_during_history(bench: Bench) -> Judged {
    refused_during_wave(&bench, |topic| [history(bench.add(1, [topic])), bench.add(2, [topic])])
        .await
}

pub(super) async fn remove_mid_wave(bench: Bench) -> Judged {
    cut_short(&bench, remove).await
}

pub(super) async fn reset_mid_wave(bench: Bench) -> Judged {
    cut_short(&bench, |id, topic| resetting(bench.add(id, [topic]))).await
}

/// If ids become visible out of order (SUB-32), a live subscriber misses some.
pub(super) async fn concurrent_writes(bench: Bench) -> Judged {
    let (topics, stream) = (bench.topics::<8>(), bench.stream());
    stream.run(bench.add(1, &topics)).await?;
    bench.publish_alone().await;
    let write = async |topic| {
        for _ in 0..10 {
            bench.publish(topic, 1).await?;
        }
        Judged::Ok(())
    };
    try_join_all(topics.iter().map(write).collect::<Vec<_>>()).await?;
    bench.follow(&stream, &topics).await
}

/// The second Mutate must be refused, unless the first one's wave has ended by then.
async fn refused_during_wave(bench: &Bench, pair: impl Fn(&Topic) -> [Mutate; 2]) -> Judged {
    let topic = bench.topic();
    bench.publish(&topic, HISTORY).await?;
    for _ in 0..TRIES {
        let stream = bench.stream();
        stream.start(pair(&topic));
        if stream.is_refused().await? {
            return Ok(());
        }
    }
    provoked(false, "each wave ended before the next Mutate was handled")
}

/// Takes one of a wave's two topics from it. It has worked if the wave ends without all of that
/// topic's history.
async fn cut_short(bench: &Bench, second: impl Fn(u64, &Topic) -> Mutate) -> Judged {
    let topics = bench.topics::<2>();
    let history = bench.publish_round(&topics, HISTORY / 2).await?.len();
    let replayed =
        |stream: &Stream| stream.seen(|s| s.delivered.iter().filter(|d| d.0 == 1).count());
    for _ in 0..TRIES {
        let stream = bench.stream();
        stream.start([bench.add(1, &topics), second(2, &topics[0])]);
        stream.settle().await?;
        if replayed(&stream) < history {
            bench.publish(&topics[0], 1).await?;
            return bench.follow(&stream, &topics[1..]).await;
        }
    }
    provoked(false, "each wave ended before the next Mutate was handled")
}

/// Publishes to `topics`, one message after another, for as long as `work` takes.
async fn under_traffic<T>(
    bench: &Bench,
    topics: &[Topic],
    work: impl Future<Output = Judged<T>>,
) -> Judged<T> {
    bench.publish_alone().await;
    let done = AtomicBool::new(false);
    let traffic = async {
        for topic in topics.iter().cycle().take(1_000) {
            if done.load(Ordering::Relaxed) {
                break;
            }
            bench.publish(topic, 1).await?;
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
