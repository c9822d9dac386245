//! What a node accepts, ignores and refuses.

use lockstep_reference::subscribe::{Add, Mutate, Position, Request, Topic};

use super::{Bench, history, remove, resetting};
use crate::areas::subscribe::format::Ending;
use crate::harness::{Judged, Stop, require};

pub(super) async fn started_first(bench: Bench) -> Judged {
    bench.stream().until("SUB-1", "Started, unprompted,", |seen| seen.frames > 0).await
}

pub(super) async fn any_request_first(bench: Bench) -> Judged {
    for first in [Request::Ping(1), Request::Pong(1), Request::Mutate(Mutate::default())] {
        let stream = bench.stream();
        stream.send([first]);
        stream.run(bench.add(1, [&bench.topic()])).await?;
    }
    Ok(())
}

pub(super) async fn unknown_request(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.send([Request::Unknown]);
    stream.run(bench.add(1, [&bench.topic()])).await
}

pub(super) async fn unknown_version(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.send([Request::UnknownVersion]);
    stream.ends("SUB-2").await
}

/// None of these starts a wave.
pub(super) async fn acknowledgements(bench: Bench) -> Judged {
    let stream = bench.stream();
    let empty = |mutate_id| Mutate { mutate_id, ..Mutate::default() };
    stream.start([empty(7), remove(3, &bench.topic()), empty(0), empty(u64::MAX), empty(3)]);
    stream.settle().await?;
    stream.ping(1).await
}

pub(super) async fn id_zero(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.start([bench.add(0, [&bench.topic()])]);
    stream.ends("SUB-6").await
}

pub(super) async fn id_reuse(bench: Bench) -> Judged {
    let (topics, stream) = (bench.topics::<2>(), bench.stream());
    bench.publish_round(&topics, 2).await?;
    stream.run(bench.add(5, [&topics[0]])).await?;
    stream.run(bench.add(5, [&topics[1]])).await
}

pub(super) async fn duplicate_adds(bench: Bench) -> Judged {
    let topic = bench.topic();
    let marks = bench.publish(&topic, 4).await?;
    bench.locate().await?;
    for order in [[0, 2], [2, 0]] {
        let adds = order.map(|index| bench.after(&topic, &[marks[index]])).into();
        bench.stream().run(Mutate { adds, ..bench.add(1, []) }).await?;
    }
    Ok(())
}

pub(super) async fn re_add(bench: Bench) -> Judged {
    let (topic, stream) = (bench.topic(), bench.stream());
    let marks = bench.publish(&topic, 3).await?;
    stream.run(bench.add(1, [&topic])).await?;
    for (id, mark) in [(2, marks[2]), (3, marks[0])] {
        stream
            .run(Mutate { adds: vec![bench.after(&topic, &[mark])], ..bench.add(id, []) })
            .await?;
    }
    bench.follow(&stream, [&topic]).await
}

pub(super) async fn reset(bench: Bench) -> Judged {
    let (topic, stream) = (bench.topic(), bench.stream());
    bench.publish(&topic, 3).await?;
    stream.run(bench.add(1, [&topic])).await?;
    stream.run(resetting(bench.add(2, [&topic]))).await?;
    bench.follow(&stream, [&topic]).await
}

pub(super) async fn remove_topic(bench: Bench) -> Judged {
    let ([gone, kept], stream) = (bench.topics(), bench.stream());
    stream.run(bench.add(1, [&gone, &kept])).await?;
    bench.follow(&stream, [&gone, &kept]).await?;
    stream.run(remove(2, &gone)).await?;
    let late = bench.publish(&gone, 1).await?[0];
    // The live lane is in order, so it would come before this.
    bench.follow(&stream, [&kept]).await?;
    let came = stream.seen(|seen| seen.delivered.iter().any(|&(_, mark)| mark == late));
    require!(!came, "SUB-4", "a message published after the remove's CatchupComplete is sent");
    Ok(())
}

pub(super) async fn replay_after_remove(bench: Bench) -> Judged {
    let (topic, stream) = (bench.topic(), bench.stream());
    bench.publish(&topic, 3).await?;
    stream.run(bench.add(1, [&topic])).await?;
    stream.run(remove(2, &topic)).await?;
    bench.publish(&topic, 1).await?;
    stream.run(bench.add(3, [&topic])).await?;
    bench.follow(&stream, [&topic]).await
}

pub(super) async fn bad_topics(bench: Bench) -> Judged {
    let (unserved, short) = (Topic::new(vec![0xff; 17]), Topic::new(vec![0]));
    let good = bench.topic();
    let adds = [bench.add(1, [&good, &unserved]), bench.add(1, [&short])];
    for mutate in adds.into_iter().chain([remove(1, &unserved), remove(1, &short)]) {
        let stream = bench.stream();
        stream.start([mutate]);
        stream.ends("SUB-25").await?;
    }
    Ok(())
}

/// d14n serves these kinds, and v3 refuses them. The monitors know which.
pub(super) async fn topic_kinds(bench: Bench) -> Judged {
    for kind in 2..=5 {
        let topic = Topic::new([&[kind], &bench.welcome_topic().as_bytes()[1..]].concat());
        let stream = bench.stream();
        stream.start([bench.add(1, [&topic])]);
        stream.is_refused().await?;
    }
    Ok(())
}

/// A node may refuse it. If it reads the cursor as signed, it replays everything.
pub(super) async fn huge_cursor(bench: Bench) -> Judged {
    let (topic, stream) = (bench.topic(), bench.stream());
    let mark = bench.publish(&topic, 1).await?[0];
    bench.locate().await?;
    let position = bench.journal().position(mark);
    let cursor = position.map(|at| Position { id: u64::MAX, ..at }).into_iter().collect();
    stream.start([Mutate { adds: vec![Add { topic, cursor }], ..bench.add(1, []) }]);
    stream.is_refused().await.map(drop)
}

pub(super) async fn history_of_live_topic(bench: Bench) -> Judged {
    let (topic, stream) = (bench.topic(), bench.stream());
    stream.run(bench.add(1, [&topic])).await?;
    stream.start([history(bench.add(2, [&topic]))]);
    stream.ends("SUB-20").await
}

/// They are all of one topic, so a node that serves them has little to do.
pub(super) async fn too_many_adds(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.allow(Ending::ResourceExhausted);
    let add = Add { topic: bench.topic(), cursor: Default::default() };
    stream.start([Mutate { adds: vec![add; 100_001], ..bench.add(1, []) }]);
    match stream.is_refused().await? {
        true => Ok(()),
        false => Err(Stop::inconclusive("the node serves 100,001 adds, so no limit was met")),
    }
}
