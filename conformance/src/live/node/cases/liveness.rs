//! Pings, deadlines and endings. Here the passing of time is what is tested.

use std::time::Duration;

use lockstep_reference::subscribe::Request;
use tokio::time::{Instant, sleep};

use super::{Bench, history};
use crate::areas::subscribe::slack;
use crate::harness::Judged;
use crate::live::node::stream::{Manner, Stream};

pub(super) async fn client_ping(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.send([7, 0, 7].map(Request::Ping));
    stream.ping(u64::MAX).await
}

pub(super) async fn half_close(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.run(bench.add(1, [&bench.topic()])).await?;
    stream.half_close();
    stream.ends("SUB-21").await
}

/// The half-close follows the Mutates at once, and their waves must still finish.
pub(super) async fn bounded_catch_up(bench: Bench) -> Judged {
    let (topics, stream) = (bench.topics::<2>(), bench.stream());
    bench.publish_round(&topics, 20).await?;
    stream.start([history(bench.add(1, &topics[..1])), bench.add(2, &topics[1..])]);
    stream.half_close();
    stream.ends("SUB-21").await
}

pub(super) async fn idle_ping(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.run(bench.add(1, [&bench.topic()])).await?;
    pinged(&bench, &stream, 1).await?;
    pinged(&bench, &stream, 2).await
}

pub(super) async fn traffic_postpones_ping(bench: Bench) -> Judged {
    let (topic, stream) = (bench.topic(), bench.stream());
    stream.run(bench.add(1, [&topic])).await?;
    let end = Instant::now() + longest(&bench);
    while Instant::now() < end {
        bench.follow(&stream, [&topic]).await?;
        sleep(bench.keepalive() / 5).await;
    }
    Ok(())
}

pub(super) async fn requests_do_not_postpone_ping(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.ping(1).await?;
    chattering(&bench, &stream, pinged(&bench, &stream, 1)).await
}

pub(super) async fn silent_client(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.behave(Manner::NoPongs);
    stream.run(bench.add(1, [&bench.topic()])).await?;
    pinged(&bench, &stream, 1).await?;
    reaped(&bench, &stream).await
}

/// Neither a Pong with another nonce nor any other request keeps the stream.
pub(super) async fn wrong_pong(bench: Bench) -> Judged {
    let stream = bench.stream();
    stream.behave(Manner::WrongPongs);
    stream.ping(1).await?;
    pinged(&bench, &stream, 1).await?;
    chattering(&bench, &stream, reaped(&bench, &stream)).await
}

pub(super) async fn stays_open(bench: Bench) -> Judged {
    let (topic, stream) = (bench.topic(), bench.stream());
    stream.run(bench.add(1, [&topic])).await?;
    // Only an ending cuts this short, and the monitors judge that.
    stream.within(bench.hold(), "SUB-26", "", |_| false).await.ok();
    stream.ping(1).await?;
    bench.follow(&stream, [&topic]).await
}

/// The longest that one of the node's timers may take.
fn longest(bench: &Bench) -> Duration {
    2 * bench.keepalive() + Duration::from_millis(slack(bench.keepalive().as_millis() as u64))
}

async fn pinged(bench: &Bench, stream: &Stream, times: usize) -> Judged {
    stream.within(longest(bench), "SUB-22", "a Ping", |seen| seen.pings >= times).await
}

async fn reaped(bench: &Bench, stream: &Stream) -> Judged {
    let what = "the end of a stream whose Ping has no Pong";
    stream.within(longest(bench), "SUB-23", what, |seen| seen.ended.is_some()).await
}

/// Sends requests that draw no answer, until `wait` is over.
async fn chattering(bench: &Bench, stream: &Stream, wait: impl Future<Output = Judged>) -> Judged {
    let chatter = async {
        loop {
            stream.send([Request::Unknown, Request::Pong(1 << 50)]);
            sleep(bench.keepalive() / 5).await;
        }
    };
    tokio::select! {
        judged = wait => judged,
        never = chatter => never,
    }
}
