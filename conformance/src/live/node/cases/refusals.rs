//! What a node must refuse, and what it may. The monitors know which is which, and with what status.

use lockstep_reference::subscribe::{Add, Mutate, Position, Request, Topic};
use tonic::Code;

use super::{Fixture, history, remove};
use crate::areas::subscribe::wire;
use crate::harness::{Judged, Stop, require};
use crate::live::node::stream::Stream;

pub(super) async fn unknown_version(fixture: Fixture) -> Judged {
    for stream in [fixture.working_stream().await?, fixture.stream()] {
        stream.send([Request::UnknownVersion]);
        stream.ends("SUB-2").await?;
    }
    Ok(())
}

pub(super) async fn undecodable_request(fixture: Fixture) -> Judged {
    let stream = fixture.working_stream().await?;
    stream.send_undecodable();
    stream.start([fixture.add(2, [&fixture.topic()])]);
    stream.is_refused().await.map(drop)
}

/// The same scene, judged at the hardened level.
pub(super) use undecodable_request as undecodable_request_status;

pub(super) async fn id_zero(fixture: Fixture) -> Judged {
    let add = fixture.add(0, [&fixture.topic()]);
    offer(&fixture, [add.clone(), history(add)]).await
}

pub(super) async fn bad_topics(fixture: Fixture) -> Judged {
    let unserved = Topic::new(vec![0xff; 17]);
    let good = fixture.topic();
    let mutates = [
        fixture.add(2, [&good, &unserved]),
        fixture.add(2, [&unserved, &good]),
        history(fixture.add(2, [&unserved])),
    ];
    offer(&fixture, mutates).await
}

/// v3 refuses these kinds, and d14n may serve them.
pub(super) async fn topic_kinds(fixture: Fixture) -> Judged {
    let identifier = fixture.welcome_topic().as_bytes()[1..].to_vec();
    let topics = [2, 3, 4, 5, 0x80].map(|kind| Topic::new([&[kind], &identifier[..]].concat()));
    offer(&fixture, topics.map(|topic| fixture.add(2, [&topic]))).await
}

pub(super) async fn malformed_topics(fixture: Fixture) -> Judged {
    let unserved = Topic::new(vec![0xff; 17]);
    let short = Topic::new(vec![0]);
    offer(&fixture, [fixture.add(2, [&short]), remove(2, &unserved), remove(2, &short)]).await?;
    topic_kinds(fixture).await
}

/// A node may refuse it. If it reads the cursor as signed, it replays everything.
pub(super) async fn huge_cursor(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    fixture.publish(&topic, 1).await?;
    let sequence = fixture.own_sequence(&topic);
    let mutates = [1 << 63, u64::MAX].map(|id| {
        let cursor = [Position { sequence, id }].into_iter().collect();
        Mutate { adds: vec![Add { topic: topic.clone(), cursor }], ..fixture.add(2, []) }
    });
    offer(&fixture, mutates).await
}

pub(super) async fn history_of_live_topic(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.working_stream().await?;
    stream.run(fixture.add(2, [&topic])).await?;
    stream.start([history(fixture.add(3, [&fixture.topic(), &topic]))]);
    stream.is_refused().await.map(drop)
}

/// A welcome topic belongs to one installation. Whatever the node's policy says of each by itself,
/// it must say of them together, and later in a stream.
pub(super) async fn several_identities(fixture: Fixture) -> Judged {
    let topics = [fixture.welcome_topic(), fixture.welcome_topic(), fixture.topic()];
    let mut admitted = Vec::new();
    for topic in &topics {
        let at_first = is_admitted(&fixture.stream(), fixture.add(1, [topic])).await?;
        let stream = fixture.stream();
        stream.run(fixture.add(1, &admitted)).await?;
        let later = is_admitted(&stream, fixture.add(2, [topic])).await?;
        require!(
            at_first == later,
            "SUB-48",
            [at_first, later],
            "topic {topic} is admitted in only one of a stream's first Mutate and a later one"
        );
        if at_first {
            admitted.push(topic.clone());
        }
    }
    let together = is_admitted(&fixture.stream(), fixture.add(1, &admitted)).await?;
    require!(together, "SUB-48", "topics that are admitted one by one are refused together");
    Ok(())
}

/// They are all of one short topic, so a node that serves them has little to do. While so large a
/// request is on its way no Pong can pass it, so an ending after a Ping says nothing of the limit.
pub(super) async fn too_many_adds(fixture: Fixture) -> Judged {
    let add = Add {
        topic: Topic::new(fixture.topic().as_bytes()[..6].to_vec()),
        cursor: Default::default(),
    };
    for _ in 0..3 {
        let mutate = Mutate { adds: vec![add.clone(); 100_001], ..fixture.add(2, []) };
        let stream = fixture.working_stream().await?;
        stream.expect_limit();
        // The Pong for this Ping puts the node's own Ping off.
        stream.send([Request::Ping(2), Request::Mutate(mutate)]);
        let settled = stream.settle_within(fixture.patience().saturating_mul(10)).await;
        let Some(status) = status(&stream) else {
            settled?;
            return Err(Stop::inconclusive("the node serves 100,001 adds, so no limit was met"));
        };
        if status == Code::ResourceExhausted {
            return Ok(());
        }
        require!(
            stream.seen(|seen| seen.pings > 0),
            "SUB-29",
            ["RESOURCE_EXHAUSTED", wire::name(status)],
            "a Mutate with too many adds is refused with another status"
        );
    }
    Err(Stop::inconclusive("the request stalled for so long that the node missed a Pong"))
}

/// Sends each on a stream of its own, and waits until it is acknowledged or refused.
async fn offer(fixture: &Fixture, mutates: impl IntoIterator<Item = Mutate>) -> Judged {
    for mutate in mutates {
        let stream = fixture.working_stream().await?;
        stream.start([mutate]);
        stream.is_refused().await?;
    }
    Ok(())
}

async fn is_admitted(stream: &Stream, mutate: Mutate) -> Judged<bool> {
    let served = stream.run(mutate).await;
    match status(stream) {
        Some(Code::PermissionDenied | Code::Unauthenticated) => Ok(false),
        _ => served.map(|()| true),
    }
}

fn status(stream: &Stream) -> Option<Code> {
    stream.seen(|seen| seen.ended.as_ref().map(tonic::Status::code))
}
