//! Pings, deadlines and endings. Here the passing of time is what is tested.

use std::time::Duration;

use lockstep_reference::subscribe::Request;
use tokio::time::{Instant, sleep};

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
    pinged(&fixture, &stream, 1).await?;
    pinged(&fixture, &stream, 2).await
}

pub(super) async fn traffic_postpones_ping(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&topic])).await?;
    let end = Instant::now() + longest(&fixture);
    while Instant::now() < end {
        fixture.follow(&stream, [&topic]).await?;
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

/// Neither a Pong with another nonce nor any other request keeps the stream.
pub(super) async fn wrong_pong(fixture: Fixture) -> Judged {
    let stream = fixture.stream();
    stream.set_pong_policy(PongPolicy::WrongNonce);
    stream.ping(1).await?;
    pinged(&fixture, &stream, 1).await?;
    chattering(&fixture, &stream, reaped(&fixture, &stream)).await
}

pub(super) async fn stays_open(fixture: Fixture) -> Judged {
    let topic = fixture.topic();
    let stream = fixture.stream();
    stream.run(fixture.add(1, [&topic])).await?;
    // Only an ending cuts this short, and the monitors judge that.
    stream.within(fixture.hold(), "SUB-26", "", |_| false).await.ok();
    stream.ping(1).await?;
    fixture.follow(&stream, [&topic]).await
}

/// The longest that one of the node's timers may take.
fn longest(fixture: &Fixture) -> Duration {
    2 * fixture.keepalive() + Duration::from_millis(slack(fixture.keepalive().as_millis() as u64))
}

async fn pinged(fixture: &Fixture, stream: &Stream, times: usize) -> Judged {
    stream.within(longest(fixture), "SUB-22", "a Ping", |seen| seen.pings >= times).await
}

async fn reaped(fixture: &Fixture, stream: &Stream) -> Judged {
    let what = "the end of a stream whose Ping has no Pong";
    stream.within(longest(fixture), "SUB-23", what, |seen| seen.ended.is_some()).await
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
