//! What a node accepts, ignores and refuses.

use lockstep_reference::subscribe::{Add, Mutate, Position, Request, Topic};

use super::{Fixture, history, remove, resetting};
use crate::areas::subscribe::format::Ending;
use crate::harness::{Judged, Stop, require};

pub(super) async fn started_first(fixture: Fixture) -> Judged {
    fixture.stream().until("SUB-1", "Started, unprompted,", |seen| seen.frames > 0).await
}

pub(super) async fn any_request_first(fixture: Fixture) -> Judged {
    for first in [Request::Ping(1), Request::Pong(1), Request::Mutate(Mutate::default())] {
        let stream = fixture.stream();
        stream.send([first]);
        stream.run(fixture.add(1, [&fixture.topic()])).await?;
    }
    Ok(())
}

pub(super) async fn unknown_request(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.send([Request::Unknown]);
    stream.run(fixture.add(1, [&fixture.topic()])).await
}

pub(super) async fn unknown_version(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.send([Request::UnknownVersion]);
    stream.ends("SUB-2").await
}

/// None of these starts a wave.
pub(super) async fn acknowledgements(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    let empty = |mutate_id| Mutate { mutate_id, ..Mutate::default() };
    stream.start([empty(7), remove(3, &fixture.topic()), empty(0), empty(u64::MAX), empty(3)]);
    stream.settle().await?;
    stream.ping(1).await
}

pub(super) async fn id_zero(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.start([fixture.add(0, [&fixture.topic()])]);
    stream.ends("SUB-6").await
}

pub(super) async fn id_reuse(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<2>();
    let stream = fixture.stream();
    fixture.publish_round(&topics, 2).await?;
    stream.run(fixture.add(5, [&topics[0]])).await?;
    stream.run(fixture.add(5, [&topics[1]])).await
}

pub(super) async fn duplicate_adds(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let message_ids = fixture.publish(&topic, 4).await?;
    fixture.locate().await?;
    for order in [[0, 2], [2, 0]] {
        let adds = order.map(|index| fixture.after(&topic, &[message_ids[index]])).into();
        fixture.stream().run(Mutate { adds, ..fixture.add(1, []) }).await?;
    }
    Ok(())
}

pub(super) async fn re_add(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    let message_ids = fixture.publish(&topic, 3).await?;
    stream.run(fixture.add(1, [&topic])).await?;
    for (id, message_id) in [(2, message_ids[2]), (3, message_ids[0])] {
        stream
            .run(Mutate { adds: vec![fixture.after(&topic, &[message_id])], ..fixture.add(id, []) })
            .await?;
    }
    fixture.follow(&stream, [&topic]).await
}

pub(super) async fn reset(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    fixture.publish(&topic, 3).await?;
    stream.run(fixture.add(1, [&topic])).await?;
    stream.run(resetting(fixture.add(2, [&topic]))).await?;
    fixture.follow(&stream, [&topic]).await
}

pub(super) async fn remove_topic(fixture: Fixture) -> Judged {
    let [gone, kept] = fixture.topics();
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&gone, &kept])).await?;
    fixture.follow(&stream, [&gone, &kept]).await?;
    stream.run(remove(2, &gone)).await?;
    let late = fixture.publish(&gone, 1).await?[0];
    // The live lane is in order, so it would come before this.
    fixture.follow(&stream, [&kept]).await?;
    let came = stream.seen(|seen| seen.delivered.iter().any(|&(_, message_id)| message_id == late));
    require!(!came, "SUB-4", "a message published after the remove's CatchupComplete is sent");
    Ok(())
}

pub(super) async fn replay_after_remove(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    fixture.publish(&topic, 3).await?;
    stream.run(fixture.add(1, [&topic])).await?;
    stream.run(remove(2, &topic)).await?;
    fixture.publish(&topic, 1).await?;
    stream.run(fixture.add(3, [&topic])).await?;
    fixture.follow(&stream, [&topic]).await
}

pub(super) async fn bad_topics(fixture: Fixture) -> Judged {
    let unserved = Topic::new(vec![0xff; 17]);
    let short = Topic::new(vec![0]);
    let good = fixture.topic();
    let adds = [fixture.add(1, [&good, &unserved]), fixture.add(1, [&short])];
    for mutate in adds.into_iter().chain([remove(1, &unserved), remove(1, &short)]) {
        let stream = fixture.stream();
        stream.start([mutate]);
        stream.ends("SUB-25").await?;
    }
    Ok(())
}

/// d14n serves these kinds, and v3 refuses them. The monitors know which.
pub(super) async fn topic_kinds(fixture: Fixture) -> Judged {
    for kind in 2..=5 {
        let topic = Topic::new([&[kind], &fixture.welcome_topic().as_bytes()[1..]].concat());
        let stream = fixture.stream();
        stream.start([fixture.add(1, [&topic])]);
        stream.is_refused().await?;
    }
    Ok(())
}

/// A node may refuse it. If it reads the cursor as signed, it replays everything.
pub(super) async fn huge_cursor(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    let message_id = fixture.publish(&topic, 1).await?[0];
    fixture.locate().await?;
    let position = fixture.journal().position(message_id);
    let cursor = position.map(|at| Position { id: u64::MAX, ..at }).into_iter().collect();
    stream.start([Mutate { adds: vec![Add { topic, cursor }], ..fixture.add(1, []) }]);
    stream.is_refused().await.map(drop)
}

pub(super) async fn history_of_live_topic(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&topic])).await?;
    stream.start([history(fixture.add(2, [&topic]))]);
    stream.ends("SUB-20").await
}

/// They are all of one topic, so a node that serves them has little to do.
pub(super) async fn too_many_adds(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.allow(Ending::ResourceExhausted);
    let add = Add { topic: fixture.topic(), cursor: Default::default() };
    stream.start([Mutate { adds: vec![add; 100_001], ..fixture.add(1, []) }]);
    if !stream.is_refused().await? {
        return Err(Stop::inconclusive("the node serves 100,001 adds, so no limit was met"));
    }
    Ok(())
}
