//! What a node accepts and ignores.

use lockstep_reference::subscribe::{Mutate, Request};

use super::{Fixture, history, remove, resetting};
use crate::harness::Judged;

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

/// None of these starts a wave.
pub(super) async fn acknowledgements(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    let empty = |mutate_id| Mutate { mutate_id, ..Mutate::default() };
    stream.start([empty(7), remove(3, &fixture.topic()), empty(0), empty(u64::MAX), empty(3)]);
    stream.settle().await?;
    stream.ping(1).await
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
    for order in [[0, 2, 1], [2, 0, 1], [1, 2, 0]] {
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
    fixture.publish(&gone, 1).await?;
    // The live lane is in order, so that would come before this.
    fixture.follow(&stream, [&kept]).await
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

/// The remove comes first, so the topic is no longer registered when its history is asked for.
pub(super) async fn history_after_remove(fixture: Fixture) -> Judged {
    let [topic, sentinel] = fixture.topics();
    let stream = fixture.stream();
    fixture.publish(&topic, 3).await?;
    stream.run(fixture.add(1, [&topic, &sentinel])).await?;
    stream.run(history(resetting(fixture.add(2, [&topic])))).await?;
    stream.run(history(fixture.add(3, [&topic]))).await?;
    fixture.publish(&topic, 1).await?;
    fixture.follow(&stream, [&sentinel]).await
}
