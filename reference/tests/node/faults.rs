//! Readers that stop, callers that hang up, and a store that fails.

use std::time::Duration;

use futures_util::future::join_all;
use lockstep_reference::node::Node;
use lockstep_reference::node::store::StoreError;
use tokio::time::advance;

use crate::harness::*;
use crate::rigged::Rigged;

/// Publishes messages of 2 MiB on topic `a`, and sees each arrive on a healthy stream.
pub(crate) async fn flood(peer: &Peer, messages: usize) {
    let mut healthy = peer.follow("a").await;
    for index in 0..messages {
        peer.publish_padded(&format!("a{index}"), 2 * MIB).await.unwrap();
        healthy.expect(&format!("0:a{index}")).await;
        healthy.received.clear();
    }
}

fn unavailable() -> StoreError {
    StoreError::Unavailable("rigged".to_owned())
}

#[tokio::test]
async fn a_stalled_reader_slows_nobody_and_is_aborted_without_a_gap() {
    let _clock = freeze_clock();
    on_both(async |peer| {
        let mut stalled = peer.follow("a").await;
        flood(&peer, 48).await;
        for index in 0.. {
            match stalled.word().await.as_str() {
                "Aborted" => break,
                word => assert_eq!(word, format!("0:a{index}")),
            }
        }
        assert!(stalled.received.len() < 10, "{} were kept", stalled.received.len());
    })
    .await;
}

#[tokio::test]
async fn a_reader_that_resumes_in_time_loses_nothing_and_a_later_one_is_ended() {
    let _clock = freeze_clock();
    on_both(async |peer| {
        let (mut early, mut late) = (peer.follow("a").await, peer.follow("a").await);
        flood(&peer, 12).await;
        advance(K / 2).await;
        early.expect(&String::from_iter((0..12).map(|index| format!("0:a{index} ")))).await;
        advance(K / 2 + Duration::from_secs(1)).await;
        assert_refused::<()>(Err(late.failure().await), Code::Unavailable, "stopped reading");
        early.sync().await;
    })
    .await;
}

#[tokio::test]
async fn a_stalled_reader_with_256_waves_causes_few_reads() {
    let _clock = freeze_clock();
    let peer = Peer::new(Binding::V3).await;
    let topics = (0..=u8::MAX).map(|byte| Topic::new(vec![0, byte]));
    peer.store.scans.hold();
    let mut stalled = peer.open().await;
    for (topic, mutate_id) in topics.zip(1..) {
        peer.publisher.publish(&topic, &vec![b' '; MIB / 4]).await.unwrap();
        let adds = vec![Add { topic, cursor: Cursor::default() }];
        stalled.mutate(Mutate { adds, mutate_id, ..Mutate::default() });
    }
    stalled.sync().await;
    peer.store.scans.release();

    // Waves on another stream give the stalled one all the turns that it could want.
    let mut healthy = peer.open().await;
    for mutate_id in 1..=256 {
        healthy.mutate(Mutate { history_only: true, ..add(mutate_id, "A") });
        healthy.expect(&format!("Live(A) Complete({mutate_id})")).await;
    }
    let reads = peer.store.scans.begun() - 256;
    assert!(reads < 32, "{reads} pages were read for a client that does not read");

    for _ in 0..3 * 256 {
        stalled.word().await;
    }
    assert_eq!(stalled.received.len(), 256);
}

#[tokio::test]
async fn a_closing_flush_delivers_every_frame_before_ok() {
    on_both(async |peer| {
        flood(&peer, 8).await;
        let mut stream = peer.open().await;
        stream.mutate(add(1, "a"));
        stream.half_close();
        stream.expect("1:a0 1:a1 1:a2 1:a3 1:a4 1:a5 1:a6 1:a7 Live(a) Complete(1) Ok").await;
    })
    .await;
}

#[tokio::test]
async fn streams_that_open_among_publishers_get_everything_once() {
    on_both(async |peer| {
        let bodies = |letter| Vec::from_iter((0..50).map(|index| format!("{letter}{index}")));
        let publishers = ['a', 'b', 'C'].map(async |l| peer.publish(&bodies(l).join(" ")).await);
        let readers = (0..12).map(async |delay| {
            peer.store.appends.until(|appends| appends.begun >= 4 * delay).await;
            let mut stream = peer.open().await;
            stream.mutate(add(1, "abC"));
            let mut words = Vec::new();
            for _ in 0..152 {
                words.push(stream.word().await);
            }
            for letter in ['a', 'b', 'C'] {
                let delivered = words.iter().filter_map(|word| Some(word.split_once(':')?.1));
                let delivered: Vec<_> = delivered.filter(|body| body.starts_with(letter)).collect();
                assert_eq!(delivered, bodies(letter));
            }
            stream.sync().await;
        });
        tokio::join!(join_all(publishers), join_all(readers));
    })
    .await;
}

#[tokio::test]
async fn a_read_is_retried() {
    on_both(async |peer| {
        peer.publish("a1").await;
        peer.store.scans.fail(2, unavailable());
        let mut stream = peer.open().await;
        stream.mutate(add(1, "a"));
        stream.expect("1:a1 Live(a) Complete(1)").await;
        assert_eq!(peer.store.scans.begun(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_read_that_keeps_failing_sends_nothing() {
    let _clock = freeze_clock();
    on_both(async |peer| {
        peer.publish("a1").await;
        peer.store.scans.fail(7, unavailable());
        let mut stream = peer.open().await;
        stream.mutate(add(1, "a"));
        for attempts in 1..7 {
            peer.store.scans.until(|scans| scans.begun == attempts).await;
            advance(Duration::from_secs(4)).await;
        }
        stream.expect("Unavailable").await;
    })
    .await;
}

#[tokio::test]
async fn a_read_that_cannot_succeed_is_not_retried() {
    on_both(async |peer| {
        peer.store.scans.fail(1, StoreError::Failed("rigged".to_owned()));
        let mut stream = peer.open().await;
        stream.mutate(add(1, "a"));
        stream.expect("Unavailable").await;
    })
    .await;
}

#[tokio::test]
async fn a_read_ends_with_its_wave_and_with_its_stream() {
    on_both(async |peer| {
        let scans = &peer.store.scans;
        scans.hold();
        let mut stream = peer.open().await;
        stream.mutate(add(1, "a"));
        stream.mutate(add(2, "b"));
        scans.until(|scans| scans.waiting == 2).await;
        stream.mutate(remove(3, "a"));
        stream.expect("Complete(1) Complete(3)").await;
        scans.until(|scans| scans.waiting == 1).await;
        drop(stream);
        scans.until(|scans| scans.waiting == 0).await;
    })
    .await;
}

#[tokio::test]
async fn a_publisher_that_hangs_up_does_not_block_the_next() {
    on_both(async |peer| {
        let mut stream = peer.follow("a").await;
        peer.store.appends.hold();
        tokio::select! {
            () = peer.publish("a1") => panic!("acknowledged before it was stored"),
            () = peer.store.appends.until(|appends| appends.waiting == 1) => {}
        }
        // A round trip on the same connection, so the node has seen the call end.
        assert!(peer.publisher.publish(&Topic::new(vec![0]), b"").await.is_err());
        peer.store.appends.release();
        peer.publish("a2").await;
        stream.expect("0:a1 0:a2").await;
    })
    .await;
}

#[tokio::test]
async fn a_failed_write_is_reported_and_does_not_block_the_next() {
    on_both(async |peer| {
        let mut stream = peer.follow("a").await;
        peer.store.appends.fail(1, unavailable());
        assert_refused(peer.publish_padded("a1", 2).await, Code::Unavailable, "store");
        peer.store.appends.fail(1, StoreError::Failed("rigged".to_owned()));
        assert_refused(peer.publish_padded("a2", 2).await, Code::Internal, "store");
        peer.publish("a3").await;
        stream.expect("0:a3").await;
    })
    .await;
}

#[tokio::test]
async fn streams_end_with_the_feed() {
    let (store, _) = Rigged::open().await;
    let (feeder, feed) = tokio::sync::mpsc::channel(1);
    let node = Node::with_store(config(), store, feed).await.unwrap();
    let mut stream = Stream::open(node.address(), Binding::V3).await;
    drop(feeder);
    stream.expect("Unavailable").await;
}
