//! What a node delivers when nothing races.

use lockstep_reference::subscribe::{Add, Cursor, Mutate, Position, Topic};

use super::{Bench, history};
use crate::harness::{Judged, Stop};

pub(super) async fn history_then_live(bench: Bench) -> Judged {
    let ([old, empty], welcome) = (bench.topics(), bench.welcome_topic());
    bench.publish_round(&[old.clone(), welcome.clone()], 3).await?;
    let stream = bench.stream();
    stream.run(bench.add(1, [&old, &empty, &welcome])).await?;
    for _ in 0..3 {
        bench.follow(&stream, [&old, &empty, &welcome]).await?;
    }
    Ok(())
}

/// One wave whose topics start at the beginning, in the middle and at the end.
pub(super) async fn cursors(bench: Bench) -> Judged {
    let (topics, stream) = (bench.topics::<3>(), bench.stream());
    let marks = bench.publish_round(&topics, 4).await?;
    bench.locate().await?;
    let starts = [&[][..], &marks[4..5], &marks[11..]];
    let adds = topics.iter().zip(starts).map(|(topic, after)| bench.after(topic, after)).collect();
    stream.run(Mutate { adds, ..bench.add(1, []) }).await?;
    bench.follow(&stream, &topics).await
}

pub(super) async fn future_cursor(bench: Bench) -> Judged {
    let ([ahead, sentinel], stream) = (bench.topics(), bench.stream());
    let mark = bench.publish(&ahead, 1).await?[0];
    bench.locate().await?;
    let position = bench.journal().position(mark);
    let cursor = position.map(|at| Position { id: at.id.saturating_add(1 << 40), ..at });
    let mut mutate = bench.add(1, [&sentinel]);
    mutate.adds.push(Add { topic: ahead.clone(), cursor: cursor.into_iter().collect() });
    stream.run(mutate).await?;
    bench.publish(&ahead, 2).await?;
    bench.follow(&stream, [&sentinel]).await
}

pub(super) async fn add_mid_stream(bench: Bench) -> Judged {
    let ([first, second], stream) = (bench.topics(), bench.stream());
    stream.run(bench.add(1, [&first])).await?;
    bench.publish(&second, 3).await?;
    bench.follow(&stream, [&first]).await?;
    stream.run(bench.add(2, [&second])).await?;
    bench.follow(&stream, [&first, &second]).await
}

pub(super) async fn overlapping_waves(bench: Bench) -> Judged {
    let (topics, stream) = (bench.topics::<6>(), bench.stream());
    bench.publish_round(&topics, 8).await?;
    let ids = [9, 2, u64::MAX];
    stream.start(ids.into_iter().zip(topics.chunks(2)).map(|(id, pair)| bench.add(id, pair)));
    stream.settle().await?;
    bench.follow(&stream, &topics).await
}

pub(super) async fn live_order(bench: Bench) -> Judged {
    let (topics, stream) = (bench.topics::<4>(), bench.stream());
    stream.run(bench.add(1, &topics)).await?;
    stream.gets(&bench.publish_round(&topics, 12).await?).await
}

/// More for each topic than one turn of a node that replays topic by topic.
pub(super) async fn wave_order(bench: Bench) -> Judged {
    let topics = bench.topics::<3>();
    bench.publish_round(&topics, 70).await?;
    bench.stream().run(bench.add(1, &topics)).await
}

/// A group and a welcome topic with one identifier.
pub(super) async fn kinds_apart(bench: Bench) -> Judged {
    let (welcome, stream) = (bench.welcome_topic(), bench.stream());
    let both = [Topic::new([&[0], &welcome.as_bytes()[1..]].concat()), welcome];
    bench.publish_round(&both, 2).await?;
    stream.run(bench.add(1, &both[..1])).await?;
    bench.publish(&both[1], 1).await?;
    bench.follow(&stream, &both[..1]).await?;
    stream.run(bench.add(2, &both[1..])).await?;
    bench.follow(&stream, &both).await
}

/// Longer than the pages of XMTP's nodes.
pub(super) async fn long_history(bench: Bench) -> Judged {
    let (topics, stream) = (bench.topics::<2>(), bench.stream());
    bench.publish_round(&topics, 300).await?;
    stream.run(bench.add(1, &topics)).await?;
    bench.follow(&stream, &topics).await
}

pub(super) async fn many_topics(bench: Bench) -> Judged {
    let (topics, stream) = (bench.topics::<600>(), bench.stream());
    let some: Vec<_> = topics.iter().step_by(13).chain(topics.last()).cloned().collect();
    bench.publish_round(&some, 1).await?;
    stream.run(bench.add(1, &topics)).await?;
    bench.follow(&stream, &some).await
}

/// Together they are more than one frame should hold.
pub(super) async fn large_messages(bench: Bench) -> Judged {
    let (topic, stream) = (bench.topic(), bench.stream());
    bench.publish_via(0, &vec![topic.clone(); 5], 500_000).await?;
    stream.run(bench.add(1, [&topic])).await?;
    bench.follow(&stream, [&topic]).await
}

/// The same scene, judged at the hardened level.
pub(super) use large_messages as frame_size;

pub(super) async fn streams_apart(bench: Bench) -> Judged {
    let [shared, left_only, right_only] = bench.topics();
    let (left, right) = (bench.stream(), bench.stream());
    left.run(bench.add(1, [&shared, &left_only])).await?;
    right.run(bench.add(1, [&shared, &right_only])).await?;
    let marks = bench.publish_round(&[left_only, right_only, shared.clone()], 1).await?;
    left.gets(&marks[2..]).await?;
    right.gets(&marks[2..]).await?;
    left.run(super::remove(2, &shared)).await?;
    bench.follow(&right, [&shared]).await
}

pub(super) async fn resume(bench: Bench) -> Judged {
    let (topic, first) = (bench.topic(), bench.stream());
    first.run(bench.add(1, [&topic])).await?;
    let had = bench.publish(&topic, 2).await?;
    first.gets(&had).await?;
    drop(first);
    bench.publish(&topic, 2).await?;
    let second = bench.stream();
    second.run(Mutate { adds: vec![bench.after(&topic, &had)], ..bench.add(1, []) }).await?;
    bench.follow(&second, [&topic]).await
}

/// Nothing stays registered: no live frame comes, and a later add replays.
pub(super) async fn history_only(bench: Bench) -> Judged {
    let ([topic, sentinel], stream) = (bench.topics(), bench.stream());
    bench.publish(&topic, 3).await?;
    stream.run(bench.add(1, [&sentinel])).await?;
    stream.run(history(bench.add(2, [&topic]))).await?;
    bench.publish(&topic, 1).await?;
    bench.follow(&stream, [&sentinel]).await?;
    stream.run(bench.add(3, [&topic])).await
}

pub(super) async fn empty_cursor(bench: Bench) -> Judged {
    replay_unnamed(&bench, 0).await
}

/// It finds a stale list of originators only if the node has nothing of this one yet.
pub(super) async fn unnamed_originator(bench: Bench) -> Judged {
    let other = second_originator(&bench)?;
    replay_unnamed(&bench, 0).await?;
    replay_unnamed(&bench, other).await
}

async fn replay_unnamed(bench: &Bench, originator: usize) -> Judged {
    let topic = bench.topic();
    bench.publish_via(originator, &[topic.clone(), topic.clone()], 0).await?;
    bench.locate().await?;
    let adds = vec![Add { topic, cursor: Cursor::default() }];
    bench.stream().run(Mutate { adds, ..bench.add(1, []) }).await
}

/// Each originator has its own place in the cursor, and its own order.
pub(super) async fn vector_cursor(bench: Bench) -> Judged {
    second_originator(&bench)?;
    let (topics, stream) = (bench.topics::<2>(), bench.stream());
    let mut had = Vec::new();
    for originator in 0..bench.originators() {
        let marks = bench.publish_via(originator, &[&topics[..]; 3].concat(), 0).await?;
        had.push(marks[2 * (originator % 3)]);
    }
    bench.locate().await?;
    let mut mutate = bench.add(1, &topics[1..]);
    mutate.adds.push(bench.after(&topics[0], &had));
    stream.run(mutate).await?;
    for originator in 0..bench.originators() {
        stream.gets(&bench.publish_via(originator, &topics, 0).await?).await?;
    }
    Ok(())
}

fn second_originator(bench: &Bench) -> Judged<usize> {
    if bench.originators() > 1 { Ok(1) } else { Err(Stop::skipped("it needs a second originator")) }
}
