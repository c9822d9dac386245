//! Pings, deadlines and endings. Here the passing of time is what is tested.

use std::time::Duration;

use lockstep_reference::subscribe::Request;
use tokio::time::{Instant, sleep, timeout};

use super::{Fixture, history};
use crate::areas::subscribe::slack;
use crate::harness::Judged;
use crate::live::node::stream::{PongPolicy, Stream};

pub(super) async fn client_ping(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.send([7, 0, 7].map(Request::Ping));
    stream.ping(u64::MAX).await
}

pub(super) async fn half_close(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&fixture.topic()])).await?;
    stream.half_close();
    stream.ends("SUB-21").await
}

/// The half-close follows the Mutates at once, and their waves must still finish.
pub(super) async fn bounded_catch_up(fixture: Fixture) -> Judged {
    let topics = fixture.topics::<2>();
    let stream = fixture.stream();
    fixture.publish_round(&topics, 20).await?;
    stream.start([history(fixture.add(1, &topics[..1])), fixture.add(2, &topics[1..])]);
    stream.half_close();
    stream.ends("SUB-21").await
}

pub(super) async fn idle_ping(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&fixture.topic()])).await?;
    for times in 1..=3 {
        pinged(&fixture, &stream, times).await?;
    }
    Ok(())
}

pub(super) async fn traffic_postpones_ping(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&topic])).await?;
    let end = Instant::now() + with_slack(&fixture, 2);
    while Instant::now() < end {
        fixture.follow(&stream, [&topic]).await?;
        sleep(fixture.keepalive() / 5).await;
    }
    Ok(())
}

/// A Pong is an outbound frame like any other.
pub(super) async fn pongs_postpone_ping(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    let end = Instant::now() + with_slack(&fixture, 2);
    while Instant::now() < end {
        stream.ping(1).await?;
        sleep(fixture.keepalive() / 5).await;
    }
    Ok(())
}

pub(super) async fn requests_do_not_postpone_ping(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.ping(1).await?;
    chattering(&fixture, &stream, pinged(&fixture, &stream, 1)).await
}

pub(super) async fn silent_client(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.set_pong_policy(PongPolicy::Ignore);
    stream.run(fixture.add(1, [&fixture.topic()])).await?;
    pinged(&fixture, &stream, 1).await?;
    reaped(&fixture, &stream).await
}

/// The same scene, judged at the hardened level.
pub(super) use silent_client as pong_deadline;

/// Neither a Pong with another nonce nor any other request keeps the stream.
pub(super) async fn wrong_pong(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.set_pong_policy(PongPolicy::WrongNonce);
    stream.ping(1).await?;
    pinged(&fixture, &stream, 1).await?;
    chattering(&fixture, &stream, reaped(&fixture, &stream)).await
}

/// The Pong for an earlier Ping does not answer a later one.
pub(super) async fn stale_pong(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.set_pong_policy(PongPolicy::FirstNonce);
    stream.ping(1).await?;
    pinged(&fixture, &stream, 1).await?;
    pinged(&fixture, &stream, 2).await?;
    reaped(&fixture, &stream).await
}

pub(super) async fn stays_open(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&topic])).await?;
    // Only an ending cuts this short, and the monitors judge that.
    timeout(fixture.hold(), stream.wait(|_| false)).await.ok();
    stream.ping(1).await?;
    fixture.follow(&stream, [&topic]).await
}

/// So many keepalives, and what the network may add to them.
fn with_slack(fixture: &Fixture, keepalives: u32) -> Duration {
    let slack = Duration::from_millis(slack(fixture.keepalive().as_millis() as u64));
    keepalives * fixture.keepalive() + slack
}

async fn pinged(fixture: &Fixture, stream: &Stream, times: usize) -> Judged {
    stream.within(with_slack(fixture, 2), "SUB-22", "a Ping", |seen| seen.pings >= times).await
}

async fn reaped(fixture: &Fixture, stream: &Stream) -> Judged {
    let what = "the end of a stream whose Ping has no Pong";
    stream.within(with_slack(fixture, 10), "SUB-23", what, |seen| seen.ended.is_some()).await
}

/// Sends requests that draw no answer, until `wait` is over.
async fn chattering(
    fixture: &Fixture,
    stream: &Stream,
    wait: impl Future<Output = Judged>,
) -> Judged {
    let chatter = async {
        loop {
            stream.send([Request::Unknown, Request::Pong(1 << 50)]);
            sleep(fixture.keepalive() / 5).await;
        }
    };
    tokio::select! {
        judged = wait => judged,
        never = chatter => never,
    }
}
