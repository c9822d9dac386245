//! Races. A tester cannot hold a wave open, so each case tries until it has proof that its race
//! took place, with a history that grows.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::try_join_all;
use lockstep_reference::subscribe::{Mutate, Request, Topic};
use tokio::time::{Instant, timeout};

use super::{Fixture, history, remove, resetting};
use crate::harness::{Judged, Status, Stop, require};
use crate::live::node::journal::MessageId;
use crate::live::node::stream::{Seen, Stream};

/// From which try on the history has how many messages.
const HISTORY: [(u64, usize); 3] = [(1, 40), (11, 240), (17, 800)];
const TRIES: u64 = 20;

/// The resets of a topic under traffic, in the case about the seam.
const SEAMS: u64 = 30;

/// The waves that must outlast a live message, before a node is blamed for holding that back.
const ENOUGH_HELD: usize = 3;

/// Counts a case's tries, and publishes the history that keeps its waves busy.
struct Tries<'a> {
    fixture: &'a Fixture,
    topics: &'a [Topic],
    made: u64,
    history: usize,
}

impl<'a> Tries<'a> {
    fn new(fixture: &'a Fixture, topics: &'a [Topic]) -> Self {
        Self { fixture, topics, made: 0, history: 0 }
    }

    /// Gives a fresh `mutate_id`. A node may finish each wave before it does anything else, and then
    /// the race does not exist, so the case is skipped.
    async fn next(&mut self) -> Judged<u64> {
        if self.made == TRIES {
            return Err(Stop::skipped(
                "it needs something to happen during a wave, and even the node's long waves end first",
            ));
        }
        self.made += 1;
        if let Some(&(_, due)) = HISTORY.iter().find(|(from, _)| *from == self.made) {
            self.grow_to(due).await?;
        }
        Ok(100 + self.made)
    }

    async fn grow_to(&mut self, history: usize) -> Judged {
        let more = history.saturating_sub(self.history);
        self.fixture.publish_round(self.topics, more / self.topics.len()).await?;
        self.history += more;
        Ok(())
    }
}

pub(super) async fn seam(fixture: Fixture) -> Judged {
    let both = fixture.topics::<2>();
    let [topic, sentinel] = &both;
    let stream = fixture.stream();
    stream.run(fixture.add(1, [sentinel])).await?;
    let mut tries = Tries::new(&fixture, &both[..1]);
    let resets = async {
        let mut has_raced = false;
        for id in 2.. {
            if !has_raced {
                tries.next().await?;
            } else if id > SEAMS {
                break;
            }
            stream.start([resetting(fixture.add(id, [topic]))]);
            let late = fixture.publish(topic, 1).await?[0];
            has_raced |= stream.seen(|seen| seen.completion(id).is_none());
            stream.settle().await?;
            has_raced |= stream.seen(|seen| seen.delivered.contains(&(id, late)));
            // A message that the seam has lost shows only as a gap before a later one.
            fixture.follow(&stream, [topic]).await?;
        }
        Ok(())
    };
    under_traffic(&fixture, &both, resets).await?;
    fixture.follow(&stream, &both).await
}

/// A wave is open from the Pong that follows its Mutate, or from its first envelope. One live frame
/// between that and the CatchupComplete shows that they do not wait for waves.
///
/// A feed may lag, so the opposite takes more: the node must be still replaying when a live message
/// has had twice the time that it takes otherwise, and that in several waves.
pub(super) async fn other_topics_flow(fixture: Fixture) -> Judged {
    let both = fixture.topics::<2>();
    let [topic, live] = &both;
    let stream = fixture.stream();
    stream.run(fixture.add(1, [live])).await?;
    fixture.publish_alone().await;
    let mut latency = Duration::ZERO;
    for _ in 0..5 {
        let began = Instant::now();
        fixture.follow(&stream, [live]).await?;
        latency = latency.max(began.elapsed());
    }

    let mut tries = Tries::new(&fixture, &both[..1]);
    let mut held = 0;
    let resets = async {
        loop {
            let id = tries.next().await?;
            stream.send([Request::Mutate(resetting(fixture.add(id, [topic]))), Request::Ping(id)]);
            replay_begins(&stream, id).await?;
            fixture.publish(live, 1).await?;
            timeout(2 * latency, stream.wait(|seen| seen.completion(id).is_some())).await.ok();
            stream.ping(0).await?;
            stream.settle().await?;
            if stream.seen(|seen| has_live_frame_in_wave(seen, id)) {
                return Ok(());
            }
            held += usize::from(stream.seen(|seen| has_pong_in_replay(seen, id)));
        }
    };
    let flowed = under_traffic(&fixture, &both[1..], resets).await;
    require!(
        held < ENOUGH_HELD || !flowed.as_ref().is_err_and(|stop| stop.status == Status::Skipped),
        "SUB-17",
        "no live frame came during any wave, although {held} waves went on long after a publish"
    );
    flowed?;
    fixture.follow(&stream, [live]).await
}

fn has_live_frame_in_wave(seen: &Seen, id: u64) -> bool {
    let pong = seen.pongs.iter().rfind(|pong| pong.0 == id).map(|pong| pong.1);
    let first = seen.delivered.iter().position(|&(tag, _)| tag == id);
    let during = pong.into_iter().chain(first).min().zip(seen.completion(id));
    let during = during.and_then(|(from, to)| seen.delivered.get(from..to));
    during.is_some_and(|delivered| delivered.iter().any(|&(tag, _)| tag == 0))
}

/// Whether the last Pong, which was asked for after the wave's first envelope, came before its last.
fn has_pong_in_replay(seen: &Seen, id: u64) -> bool {
    let after = seen.pongs.last().map_or(&[][..], |pong| &seen.delivered[pong.1..]);
    after.iter().any(|&(tag, _)| tag == id)
}

pub(super) async fn id_collision(fixture: Fixture) -> Judged {
    let [topic, other] = fixture.topics();
    refused_during_wave(&fixture, [fixture.add(2, [&topic]), fixture.add(2, [&other])]).await
}

pub(super) async fn id_collision_without_adds(fixture: Fixture) -> Judged {
    let [topic, other] = fixture.topics();
    refused_during_wave(&fixture, [fixture.add(2, [&topic]), remove(2, &other)]).await
}

pub(super) async fn add_during_history(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let pair = [history(fixture.add(2, [&topic])), fixture.add(3, [&topic])];
    refused_during_wave(&fixture, pair).await
}

pub(super) async fn history_during_history(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    refused_during_wave(&fixture, [2, 3].map(|id| history(fixture.add(id, [&topic])))).await
}

/// This is refused whether the wave has ended or not.
pub(super) async fn history_during_wave(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let pair = [fixture.add(2, [&topic]), history(fixture.add(3, [&topic]))];
    refused_during_wave(&fixture, pair).await
}

/// The node may refuse the add. If it does not, the first replay must have stopped.
pub(super) async fn add_after_cancelled_history(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<1>();
    Tries::new(&fixture, &topics).grow_to(HISTORY[1].1).await?;
    let stream = fixture.working_stream().await?;
    stream.start([
        history(fixture.add(2, &topics)),
        remove(3, &topics[0]),
        fixture.add(4, &topics),
    ]);
    if stream.is_refused().await? {
        return Ok(());
    }
    fixture.follow(&stream, &topics).await
}

/// What is published once the replay has begun must not be in it. Only a node that reads in pages
/// can get that wrong, so the history is long from the start.
pub(super) async fn history_ends_at_its_start(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<1>();
    let mut tries = Tries::new(&fixture, &topics);
    tries.grow_to(HISTORY[1].1).await?;
    fixture.publish_alone().await;
    let stream = fixture.stream();
    let mut has_raced = false;
    while !has_raced || tries.made < 3 {
        let id = tries.next().await?;
        stream.start([history(fixture.add(id, &topics))]);
        replay_begins(&stream, id).await?;
        for _ in 0..5 {
            if stream.seen(|seen| seen.completion(id).is_some()) {
                break;
            }
            has_raced = true;
            fixture.publish(&topics[0], 1).await?;
        }
        stream.settle().await?;
    }
    Ok(())
}

/// Removes race live traffic. No proof can be had that an envelope was queued at that moment.
pub(super) async fn nothing_after_remove(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<1>();
    let stream = fixture.stream();
    let removes = async {
        let mut had: Vec<MessageId> = Vec::new();
        for id in (1..TRIES).step_by(2) {
            let adds = vec![fixture.after(&topics[0], &had)];
            stream.run(Mutate { adds, ..fixture.add(id, []) }).await?;
            had = fixture.publish(&topics[0], 1).await?;
            stream.gets(&had).await?;
            stream.run(remove(id + 1, &topics[0])).await?;
        }
        stream.ping(1).await
    };
    under_traffic(&fixture, &topics, removes).await
}

pub(super) async fn remove_mid_wave(fixture: Fixture) -> Judged {
    let topics = fixture.topics();
    cut_short(&fixture, &topics, remove(2, &topics[0])).await
}

pub(super) async fn reset_mid_wave(fixture: Fixture) -> Judged {
    let topics = fixture.topics();
    cut_short(&fixture, &topics, resetting(fixture.add(2, &topics[..1]))).await
}

/// If ids become visible out of order (SUB-32), a live subscriber misses some.
pub(super) async fn concurrent_writes(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<8>();
    let stream = fixture.stream();
    stream.run(fixture.add(1, &topics)).await?;
    fixture.publish_alone().await;
    try_join_all(topics.iter().map(|topic| write_ten(&fixture, topic)).collect::<Vec<_>>()).await?;
    fixture.follow(&stream, &topics).await
}

async fn write_ten(fixture: &Fixture, topic: &Topic) -> Judged {
    for _ in 0..10 {
        fixture.publish(topic, 1).await?;
    }
    Ok(())
}

/// The second Mutate must be refused, unless the first one's wave has ended by then.
async fn refused_during_wave(fixture: &Fixture, pair: [Mutate; 2]) -> Judged {
    let topics = [pair[0].adds[0].topic.clone()];
    let mut tries = Tries::new(fixture, &topics);
    loop {
        tries.next().await?;
        let stream = fixture.working_stream().await?;
        stream.start(pair.clone());
        if stream.is_refused().await? {
            return Ok(());
        }
    }
}

/// `second` takes the first topic from a wave of both. It has worked if the wave ends without all of
/// that topic's history.
async fn cut_short(fixture: &Fixture, topics: &[Topic; 2], second: Mutate) -> Judged {
    let mut tries = Tries::new(fixture, topics);
    loop {
        tries.next().await?;
        let stream = fixture.stream();
        stream.start([fixture.add(1, topics), second.clone()]);
        stream.settle().await?;
        let replayed = stream.seen(|seen| seen.delivered.iter().filter(|d| d.0 == 1).count());
        if replayed < tries.history {
            fixture.publish(&topics[0], 1).await?;
            return fixture.follow(&stream, &topics[1..]).await;
        }
    }
}

/// Waits for the first envelope of the wave `id`, or for its end.
async fn replay_begins(stream: &Stream, id: u64) -> Judged {
    let mut looked_at = 0;
    let what = "the replay or the CatchupComplete of a Mutate";
    stream
        .until("SUB-5", what, |seen| {
            let news = &seen.delivered[std::mem::replace(&mut looked_at, seen.delivered.len())..];
            news.iter().any(|&(tag, _)| tag == id) || seen.completion(id).is_some()
        })
        .await
}

/// Publishes to `topics`, one message after another, for as long as `work` takes.
async fn under_traffic(
    fixture: &Fixture,
    topics: &[Topic],
    work: impl Future<Output = Judged>,
) -> Judged {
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
