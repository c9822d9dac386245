//! Streams with many envelopes, many topics or many requests.

use fastrand::Rng;

use super::schedule::Schedule;
use crate::areas::subscribe::format::{Envelope, Input, Mutate, Reply, Request, Step};
use crate::harness::json::Hex;
use crate::harness::random::{near, one_in, pick};

const EVERYTHING: Step = Step::Batch { count: u32::MAX };

/// Many envelopes in a scan, in a fold and in a live batch.
pub(super) fn backlog(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 3, 2, 8_000);
    let topics = schedule.topics.clone();
    // The first wave shows the node's own page size.
    schedule.store(&topics[0]);
    let wave = schedule.add(&topics[..1]);
    schedule.push(Step::Finish { wave });

    let mut counts = [100, 256, pick(schedule.rng, &[500, 1_000, 1_025])];
    counts.rotate_left(schedule.rng.u32(..3) as usize);
    let [scanned, held, live] = counts.map(|count| near(schedule.rng, count + 1));
    if one_in(schedule.rng, 3) {
        let past_limit = schedule.rng.i8(-1..=1);
        schedule.store_many(&topics[1..], 1_001, Some(past_limit));
    } else {
        schedule.store_many(&topics[1..], scanned, None);
        store_large(&mut schedule, &topics[1]);
    }
    let wave = schedule.add(&topics[1..]);
    schedule.push(Step::Answer { wave });
    schedule.store_many(&topics[1..], held, None);
    store_large(&mut schedule, &topics[2]);
    if schedule.rng.bool() {
        let rows = Some(near(schedule.rng, 100) as usize);
        schedule.push(Step::Reply(Reply { rows, ..Reply::default() }));
    }
    if !one_in(schedule.rng, 4) {
        schedule.push(EVERYTHING);
    }
    schedule.push(Step::Finish { wave });
    schedule.push(EVERYTHING);
    schedule.store_many(&topics, live, None);
    store_large(&mut schedule, &topics[0]);
    schedule.push(EVERYTHING);
    schedule.input
}

/// Perhaps stores envelopes that a node which splits its frames at 2 MiB must split.
fn store_large(schedule: &mut Schedule, topic: &Hex) {
    for _ in 0..pick(schedule.rng, &[0, 3]) {
        let size = pick(schedule.rng, &[1 << 20, 2 << 20]);
        let envelope = Envelope { size: near(schedule.rng, size), ..schedule.envelope(topic) };
        schedule.push(Step::Store { envelope });
    }
}

/// Thousands of envelopes of one topic are held, and then as many come live.
pub(super) fn flood(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1, 10_000);
    let topics = schedule.topics.clone();
    schedule.store(&topics[0]);
    let wave = schedule.add(&topics);
    schedule.push(Step::Answer { wave });
    for _ in 0..2 {
        let count = near(schedule.rng, 4_100);
        schedule.store_many(&topics, count, None);
        schedule.push(EVERYTHING);
        schedule.push(Step::Finish { wave });
    }
    schedule.input
}

/// One scan takes over a thousand short pages.
pub(super) fn pages(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1, 2_000);
    schedule.input.page = Some(1);
    let topics = schedule.topics.clone();
    let count = near(schedule.rng, 1_030);
    schedule.store_many(&topics, count, None);
    let wave = schedule.add(&topics);
    schedule.push(Step::Finish { wave });
    schedule.input
}

/// The ceiling, or one page, cannot be read for a long time. A node that retries must not take that
/// for the end of the scan.
pub(super) fn outage(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1, 100);
    schedule.input.page = Some(2);
    let topics = schedule.topics.clone();
    schedule.store_many(&topics, 7, None);
    let wave = schedule.add(&topics);
    for _ in 0..schedule.rng.u32(..3) {
        schedule.push(Step::Answer { wave });
    }
    let ms = schedule.keepalive() / 4;
    for _ in 0..pick(schedule.rng, &[12, 40, 110]) {
        schedule.push(Step::Fail { wave });
        schedule.push(Step::Idle { ms });
    }
    schedule.input
}

/// Many topics in one Mutate, all of which then get an envelope.
pub(super) fn topics(rng: &mut Rng) -> Input {
    let count = pick(rng, &[1_100, 2_100]);
    let mut schedule = Schedule::new(rng, count, 3, 10_000);
    let topics = schedule.topics.clone();
    // Every scan names every topic, so the history is short.
    for _ in 0..12 {
        let topic = schedule.topic();
        schedule.store(&topic);
    }
    for topic in [topics.first(), topics.last(), topics.iter().max()].into_iter().flatten() {
        schedule.store(topic);
    }
    let wave = schedule.add(&topics);
    schedule.push(Step::Finish { wave });
    schedule.remove(&topics[count as usize / 20..]);
    publish_to_all(&mut schedule, &topics);

    let mut again = schedule.adding(&topics);
    for add in &mut again.adds {
        add.cursor = schedule.newest(&add.topic);
    }
    let wave = again.mutate_id;
    schedule.send(Request::Mutate(again));
    schedule.push(Step::Finish { wave });
    publish_to_all(&mut schedule, &topics);
    schedule.input
}

fn publish_to_all(schedule: &mut Schedule, topics: &[Hex]) {
    for kind in [0, 1] {
        let of_kind = Vec::from_iter(topics.iter().filter(|topic| topic[0] == kind).cloned());
        if !of_kind.is_empty() {
            schedule.store_many(&of_kind, of_kind.len() as u32, None);
        }
    }
    schedule.push(EVERYTHING);
}

/// Hundreds of waves, and of Pings each way, on a stream that is never large or fast. Its clock
/// passes 2^32 ms.
pub(super) fn long(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 3, 2, 1_000);
    let keepalive = pick(schedule.rng, &[20_000_000, 86_400_000]);
    schedule.input.setup.keepalive_ms = keepalive;
    let topics = schedule.topics.clone();
    // One wave stays open throughout.
    schedule.store(&topics[0]);
    schedule.add(&topics[..1]);
    for _ in 0..270 {
        let topic = pick(schedule.rng, &topics[1..]);
        let mut reset = schedule.adding(std::slice::from_ref(&topic));
        reset.adds[0].cursor = schedule.newest(&topic);
        reset.removes.push(topic.clone());
        let wave = reset.mutate_id;
        schedule.store(&topic);
        schedule.send(Request::Mutate(reset));
        schedule.push(Step::Finish { wave });
        schedule.ping();
        schedule.push(Step::Idle { ms: keepalive });
    }
    // Deadlines still work so late.
    schedule.push(Step::Flush {});
    schedule.push(Step::Wait { ms: 13 * keepalive });
    schedule.input
}

/// Hundreds of waves lose their topic in the middle of a read, so that whatever that leaks runs out.
pub(super) fn cancels(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1, 10);
    let topics = schedule.topics.clone();
    schedule.store(&topics[0]);
    for _ in 0..270 {
        for answered_reads in 0..2 {
            let wave = schedule.add(&topics);
            for _ in 0..answered_reads {
                schedule.push(Step::Answer { wave });
            }
            schedule.remove(&topics);
            schedule.push(Step::Finish { wave });
        }
        schedule.push(Step::Idle { ms: 1_000 });
    }
    schedule.add(&topics);
    schedule.store(&topics[0]);
    schedule.input
}

/// The same for `history_only` waves. Each has a topic of its own, and they are fewer than the usual
/// limit on waves, so that those which never end give a node no cause to end the stream.
pub(super) fn histories(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 140, 1, 200);
    for topic in schedule.topics.clone() {
        schedule.store(&topic);
        let history = Mutate { history_only: true, ..schedule.adding(&[topic]) };
        let wave = history.mutate_id;
        schedule.pace();
        schedule.send(Request::Mutate(history));
        schedule.push(Step::Finish { wave });
    }
    schedule.input
}
