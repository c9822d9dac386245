//! What a node delivers when nothing races.

use lockstep_reference::subscribe::{Add, Cursor, Mutate, Position, Topic};

use super::{Fixture, history, resetting};
use crate::harness::{Judged, Stop};

pub(super) async fn history_then_live(fixture: Fixture) -> Judged {
    let [old, empty] = fixture.topics();
    let welcome = fixture.welcome_topic();
    fixture.publish_round(&[old.clone(), welcome.clone()], 3).await?;
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&old, &empty, &welcome])).await?;
    for _ in 0..3 {
        fixture.follow(&stream, [&old, &empty, &welcome]).await?;
    }
    Ok(())
}

/// One wave whose topics start at the beginning, in the middle and at the end.
pub(super) async fn cursors(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<3>();
    let stream = fixture.stream();
    let message_ids = fixture.publish_round(&topics, 4).await?;
    fixture.locate().await?;
    let starts = [&[][..], &message_ids[4..5], &message_ids[11..]];
    let adds =
        topics.iter().zip(starts).map(|(topic, after)| fixture.after(topic, after)).collect();
    stream.run(Mutate { adds, ..fixture.add(1, []) }).await?;
    fixture.follow(&stream, &topics).await
}

pub(super) async fn future_cursor(fixture: Fixture) -> Judged {
    let [ahead, sentinel] = fixture.topics();
    let stream = fixture.stream();
    let message_id = fixture.publish(&ahead, 1).await?[0];
    fixture.locate().await?;
    let position = fixture.journal().position(message_id);
    let cursor = position.map(|at| Position { id: at.id.saturating_add(1 << 40), ..at });
    let mut mutate = fixture.add(1, [&sentinel]);
    mutate.adds.push(Add { topic: ahead.clone(), cursor: cursor.into_iter().collect() });
    stream.run(mutate).await?;
    fixture.publish(&ahead, 2).await?;
    fixture.follow(&stream, [&sentinel]).await
}

pub(super) async fn add_mid_stream(fixture: Fixture) -> Judged {
    let [first, second] = fixture.topics();
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&first])).await?;
    fixture.publish(&second, 3).await?;
    fixture.follow(&stream, [&first]).await?;
    stream.run(fixture.add(2, [&second])).await?;
    fixture.follow(&stream, [&first, &second]).await
}

pub(super) async fn overlapping_waves(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<6>();
    let stream = fixture.stream();
    fixture.publish_round(&topics, 8).await?;
    let ids = [9, 2, u64::MAX];
    stream.start(ids.into_iter().zip(topics.chunks(2)).map(|(id, pair)| fixture.add(id, pair)));
    stream.settle().await?;
    fixture.follow(&stream, &topics).await
}

pub(super) async fn live_order(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<4>();
    let stream = fixture.stream();
    stream.run(fixture.add(1, &topics)).await?;
    stream.gets(&fixture.publish_round(&topics, 12).await?).await
}

/// More for each topic than one turn of a node that replays topic by topic.
pub(super) async fn wave_order(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<3>();
    fixture.publish_round(&topics, 70).await?;
    fixture.stream().run(fixture.add(1, &topics)).await
}

/// A group and a welcome topic with one identifier.
pub(super) async fn kinds_apart(fixture: Fixture) -> Judged {
    let welcome = fixture.welcome_topic();
    let stream = fixture.stream();
    let both = [Topic::new([&[0], &welcome.as_bytes()[1..]].concat()), welcome];
    fixture.publish_round(&both, 2).await?;
    stream.run(fixture.add(1, &both[..1])).await?;
    fixture.publish(&both[1], 1).await?;
    fixture.follow(&stream, &both[..1]).await?;
    stream.run(fixture.add(2, &both[1..])).await?;
    fixture.follow(&stream, &both).await
}

/// Longer than the common sizes of a page. The shorter replays end exactly where such a page does.
pub(super) async fn long_history(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<2>();
    let stream = fixture.stream();
    let message_ids = fixture.publish_round(&topics, 513).await?;
    stream.run(fixture.add(1, &topics)).await?;
    for (id, left) in [(2, 1_024), (3, 1_000)] {
        let last_seen = &message_ids[message_ids.len() - left - 2..];
        let adds = [0, 1].map(|index| fixture.after(&topics[index], &[last_seen[index]])).into();
        stream.run(resetting(Mutate { adds, ..fixture.add(id, []) })).await?;
    }
    fixture.follow(&stream, &topics).await
}

pub(super) async fn many_topics(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<1_100>();
    let stream = fixture.stream();
    let some: Vec<_> = topics.iter().step_by(25).chain(topics.last()).cloned().collect();
    fixture.publish_round(&some, 1).await?;
    stream.run(fixture.add(1, &topics)).await?;
    fixture.follow(&stream, &some).await
}

/// Together they are more than one frame should hold.
pub(super) async fn large_messages(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    fixture.publish_via(0, &vec![topic.clone(); 5], 500_000).await?;
    stream.run(fixture.add(1, [&topic])).await?;
    fixture.follow(&stream, [&topic]).await
}

/// The same scene, judged at the hardened level.
pub(super) use large_messages as frame_size;

/// A topic without history tempts a node to send an empty frame.
pub(super) use history_then_live as no_needless_frames;

pub(super) async fn streams_apart(fixture: Fixture) -> Judged {
    let [shared, left_only, right_only] = fixture.topics();
    let left = fixture.stream();
    let right = fixture.stream();
    left.run(fixture.add(1, [&shared, &left_only])).await?;
    right.run(fixture.add(1, [&shared, &right_only])).await?;
    let message_ids = fixture.publish_round(&[left_only, right_only, shared.clone()], 1).await?;
    left.gets(&message_ids[2..]).await?;
    right.gets(&message_ids[2..]).await?;
    left.run(super::remove(2, &shared)).await?;
    fixture.follow(&right, [&shared]).await?;
    left.run(fixture.add(3, [&shared])).await?;
    left.half_close();
    left.ends("SUB-21").await?;
    fixture.follow(&right, [&shared]).await
}

pub(super) async fn resume(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let first = fixture.stream();
    first.run(fixture.add(1, [&topic])).await?;
    let had = fixture.publish(&topic, 2).await?;
    first.gets(&had).await?;
    drop(first);
    fixture.publish(&topic, 2).await?;
    let second = fixture.stream();
    second.run(Mutate { adds: vec![fixture.after(&topic, &had)], ..fixture.add(1, []) }).await?;
    fixture.follow(&second, [&topic]).await
}

/// Nothing stays registered: no live frame comes, and a later add replays.
pub(super) async fn history_only(fixture: Fixture) -> Judged {
    let [topic, sentinel] = fixture.topics();
    let stream = fixture.stream();
    fixture.publish(&topic, 3).await?;
    stream.run(fixture.add(1, [&sentinel])).await?;
    stream.run(history(fixture.add(2, [&topic]))).await?;
    fixture.publish(&topic, 1).await?;
    fixture.follow(&stream, [&sentinel]).await?;
    stream.run(fixture.add(3, [&topic])).await
}

pub(super) async fn empty_cursor(fixture: Fixture) -> Judged {
    replay_unnamed(&fixture, 0).await
}

/// It finds a stale list of originators only if the node has nothing of this one yet.
pub(super) async fn unnamed_originator(fixture: Fixture) -> Judged {
    let other = second_originator(&fixture)?;
    replay_unnamed(&fixture, 0).await?;
    replay_unnamed(&fixture, other).await
}

async fn replay_unnamed(fixture: &Fixture, originator: usize) -> Judged {
    let topic = fixture.topic();
    fixture.publish_via(originator, &[topic.clone(), topic.clone()], 0).await?;
    fixture.locate().await?;
    let adds = vec![Add { topic, cursor: Cursor::default() }];
    fixture.stream().run(Mutate { adds, ..fixture.add(1, []) }).await
}

/// Each originator has its own place in the cursor, and its own order.
pub(super) async fn vector_cursor(fixture: Fixture) -> Judged {
    second_originator(&fixture)?;
    let topics = fixture.topics::<2>();
    let stream = fixture.stream();
    let mut had = Vec::new();
    for originator in 0..fixture.originators() {
        let message_ids = fixture.publish_via(originator, &[&topics[..]; 3].concat(), 0).await?;
        had.push(message_ids[2 * (originator % 3)]);
    }
    fixture.locate().await?;
    let mut mutate = fixture.add(1, &topics[1..]);
    mutate.adds.push(fixture.after(&topics[0], &had));
    stream.run(mutate).await?;
    for originator in 0..fixture.originators() {
        stream.gets(&fixture.publish_via(originator, &topics, 0).await?).await?;
    }
    Ok(())
}

fn second_originator(fixture: &Fixture) -> Judged<usize> {
    if fixture.originators() > 1 {
        Ok(1)
    } else {
        Err(Stop::skipped("it needs a second originator"))
    }
}
