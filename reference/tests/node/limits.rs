//! A client may reach each limit, and is refused promptly when it passes one.

use lockstep_reference::wire::MAX_MESSAGE_BYTES;

use crate::harness::*;

/// Adds of distinct topics with 32-byte identifiers, each with a cursor of `entries` entries.
fn many(mutate_id: u64, adds: usize, entries: u32) -> Mutate {
    let add = |index: usize| Add {
        topic: Topic::new(format!("\0{mutate_id:16}{index:16}")),
        cursor: (0..entries).map(|sequence| Position { sequence, id: 1 }).collect(),
    };
    Mutate { adds: (0..adds).map(add).collect(), mutate_id, ..Mutate::default() }
}

async fn expect_complete(stream: &mut Stream, mutate_id: u64) {
    while stream.frame().await.unwrap().unwrap() != Frame::CatchupComplete(mutate_id) {}
}

async fn expect_exhausted(stream: &mut Stream, cause: &str) {
    assert_refused::<()>(Err(stream.failure().await), Code::ResourceExhausted, cause);
}

#[tokio::test]
async fn a_mutate_may_have_100_000_adds() {
    on_both(async |peer| {
        let mut stream = peer.open().await;
        stream.mutate(many(1, 100_000, 1));
        expect_complete(&mut stream, 1).await;
        stream.mutate(many(2, 100_001, 1));
        expect_exhausted(&mut stream, "100000 adds").await;
    })
    .await;
}

#[tokio::test]
async fn a_mutate_may_have_1_000_000_cursor_entries() {
    let peer = Peer::new(Binding::D14n).await;
    let mut stream = peer.open().await;
    let mut mutate = many(1, 100_000, 10);
    stream.mutate(mutate.clone());
    expect_complete(&mut stream, 1).await;
    mutate.adds[0] = many(1, 1, 11).adds.remove(0);
    stream.mutate(mutate);
    expect_exhausted(&mut stream, "1000000 cursor entries").await;
}

#[tokio::test]
async fn a_stream_may_have_1_000_000_topics_even_all_in_open_waves() {
    let peer = Peer::new(Binding::D14n).await;
    peer.store.scans.hold();
    let _clock = freeze_clock();
    let mut stream = peer.open().await;
    for mutate_id in 1..=10 {
        stream.mutate(many(mutate_id, 100_000, 2));
        stream.sync().await;
    }
    stream.mutate(many(11, 1, 0));
    expect_exhausted(&mut stream, "1000000 topics").await;
}

#[tokio::test]
async fn long_topics_are_bounded_in_bytes() {
    on_both_with(
        |config| config.limits.topic_bytes = MIB,
        async |peer| {
            let mut stream = peer.open().await;
            let mut mutate = add(1, "a");
            mutate.adds[0].topic = Topic::new(vec![0; MIB]);
            stream.mutate(mutate);
            expect_exhausted(&mut stream, "bytes of topics").await;
        },
    )
    .await;
}

#[tokio::test]
async fn a_stream_may_have_256_waves() {
    on_both(async |peer| {
        peer.store.scans.hold();
        let mut stream = peer.open().await;
        (1..=256).for_each(|mutate_id| stream.mutate(many(mutate_id, 1, 0)));
        stream.sync().await;
        stream.mutate(many(257, 1, 0));
        expect_exhausted(&mut stream, "256 unfinished waves").await;
    })
    .await;
}

#[tokio::test]
async fn gated_envelopes_are_bounded() {
    on_both_with(
        |config| config.limits.gated_bytes = MIB,
        async |peer| {
            let mut stream = peer.follow("s").await;
            peer.store.scans.hold();
            stream.mutate(add(2, "a"));
            stream.sync().await;
            peer.publish_padded("a1", MIB / 2).await.unwrap();
            peer.publish("s1").await;
            stream.expect("0:s1").await;
            peer.publish_padded("a2", MIB / 2).await.unwrap();
            expect_exhausted(&mut stream, "waiting for waves").await;
        },
    )
    .await;
}

#[tokio::test]
async fn a_second_may_have_1_000_mutates_and_1_000_pings() {
    let _clock = freeze_clock();
    on_both(async |peer| {
        for (request, answer, cause) in [
            (Request::Mutate(remove(1, "a")), "Complete(1) ", "1000 Mutates"),
            (Request::Ping(1), "Pong(1) ", "1000 Pings"),
        ] {
            let mut stream = peer.open().await;
            (0..1_000).for_each(|_| stream.send(request.clone()));
            stream.expect(&answer.repeat(1_000)).await;
            stream.send(request);
            expect_exhausted(&mut stream, cause).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_request_that_is_too_large_or_malformed_ends_its_stream() {
    on_both(async |peer| {
        let mut stream = peer.open().await;
        stream.send_bytes(vec![0; MAX_MESSAGE_BYTES + 1]);
        expect_exhausted(&mut stream, "too large").await;

        let mut stream = peer.open().await;
        stream.send_bytes(vec![0x0a, 0x05]);
        assert_refused::<()>(Err(stream.failure().await), Code::InvalidArgument, "decode");
    })
    .await;
}

#[tokio::test]
async fn what_is_accepted_can_be_framed() {
    let _clock = freeze_clock();
    on_both(async |peer| {
        let mut stream = peer.follow("a").await;
        let unframeable = peer.publish_padded("a0", MAX_MESSAGE_BYTES - 196).await;
        assert_refused(unframeable, Code::ResourceExhausted, "could not be sent");
        let too_large = peer.publish_padded("a0", MAX_MESSAGE_BYTES - 2).await;
        assert_refused(too_large, Code::ResourceExhausted, "too large");

        peer.publish_padded("a1", MAX_MESSAGE_BYTES - 420).await.unwrap();
        stream.expect("0:a1").await;
        stream.mutate(Mutate { removes: vec![topic('a')], ..add(u64::MAX, "a") });
        stream.expect(&format!("{}:a1 Live(a)", u64::MAX)).await;
    })
    .await;
}

#[tokio::test]
async fn frames_are_split_at_2_mib() {
    on_both(async |peer| {
        for body in ["a1", "a2", "a3"] {
            peer.publish_padded(body, MIB - 1_000).await.unwrap();
        }
        let mut stream = peer.open().await;
        stream.mutate(add(1, "a"));
        for count in [2, 1] {
            let frame = stream.frame().await.unwrap().unwrap();
            assert!(
                matches!(frame, Frame::Envelopes { envelopes, .. } if envelopes.len() == count)
            );
        }
    })
    .await;
}
