//! The test cases of XIP-83, by their numbers. Cases 8 and 11 are about the client.

use std::time::Duration;

use tokio::time::advance;

use crate::harness::*;

/// Timers round up to the millisecond.
const MOMENT: Duration = Duration::from_millis(2);

#[tokio::test]
async fn case_01_started_comes_first() {
    on_both(async |peer| {
        peer.publish("a1").await;
        let mut stream = Stream::dial(peer.node.address(), peer.binding).await;
        stream.mutate(add(1, "a"));
        assert_eq!(stream.frame().await.unwrap(), Some(Frame::Started { keepalive: K }));
        stream.expect("1:a1").await;
        assert_eq!(stream.headers.contains_key("subscribed"), peer.binding == Binding::V3);
    })
    .await;
}

#[tokio::test]
async fn case_02_an_idle_stream_is_pinged_every_interval() {
    let _clock = freeze_clock();
    on_both(async |peer| {
        let mut stream = peer.follow("a").await;
        for nonce in 1..=3 {
            advance(K + MOMENT).await;
            stream.expect(&format!("Ping({nonce})")).await;
            stream.send(Request::Pong(nonce));
            stream.sync().await;
        }
    })
    .await;
}

#[tokio::test]
async fn case_03_traffic_postpones_the_ping() {
    let _clock = freeze_clock();
    on_both(async |peer| {
        let mut stream = peer.follow("a").await;
        for body in ["a1", "a2", "a3"] {
            advance(K - MOMENT).await;
            peer.publish(body).await;
            stream.expect(&format!("0:{body}")).await;
        }
        advance(K + MOMENT).await;
        stream.expect("Ping(1)").await;
    })
    .await;
}

#[tokio::test]
async fn case_04_a_silent_client_is_reaped() {
    let _clock = freeze_clock();
    on_both(async |peer| {
        let mut stream = peer.follow("a").await;
        advance(K + MOMENT).await;
        stream.expect("Ping(1)").await;
        advance(K - MOMENT).await;
        stream.send(Request::Pong(2));
        stream.sync().await;
        advance(2 * MOMENT).await;
        stream.expect("DeadlineExceeded").await;
    })
    .await;
}

#[tokio::test]
async fn case_05_a_client_ping_is_answered() {
    on_both(async |peer| {
        let mut stream = peer.open().await;
        stream.send(Request::Ping(u64::MAX));
        stream.expect(&format!("Pong({})", u64::MAX)).await;
    })
    .await;
}

#[tokio::test]
async fn case_06_an_add_catches_up_from_its_cursor() {
    on_both(async |peer| {
        let mut stream = peer.follow("a").await;
        peer.publish("c1 c2 c3").await;
        let mut mutate = add(2, "c");
        mutate.adds[0].cursor =
            Cursor::from_iter([0, 100].map(|sequence| Position { sequence, id: 1 }));
        stream.mutate(mutate);
        stream.expect("2:c2 2:c3 Live(c) Complete(2)").await;
        peer.publish("c4 a1").await;
        stream.expect("0:c4 0:a1").await;
    })
    .await;
}

#[tokio::test]
async fn case_07_a_remove_is_acknowledged_and_stops_delivery() {
    on_both(async |peer| {
        let mut stream = peer.follow("ab").await;
        stream.mutate(remove(2, "a"));
        stream.expect("Complete(2)").await;
        peer.publish("a1 b1").await;
        stream.expect("0:b1").await;
    })
    .await;
}

#[tokio::test]
async fn case_09_markers_show_the_live_boundary() {
    on_both(async |peer| {
        peer.publish("a1 a2 B1").await;
        let mut stream = peer.open().await;
        stream.mutate(add(1, "a"));
        stream.expect("1:a1 1:a2 Live(a) Complete(1)").await;
        peer.publish("a3").await;
        stream.expect("0:a3").await;
        stream.mutate(add(5, "B"));
        stream.expect("5:B1 Live(B) Complete(5)").await;
    })
    .await;
}

#[tokio::test]
async fn case_10_a_bounded_catch_up_ends_with_ok() {
    on_both(async |peer| {
        peer.publish("a1 a2").await;
        peer.store.scans.hold();
        let mut stream = peer.open().await;
        stream.mutate(Mutate { history_only: true, ..add(1, "a") });
        stream.half_close();
        peer.store.scans.until(|scans| scans.waiting == 1).await;
        peer.publish("a3").await;
        peer.store.scans.release();
        stream.expect("1:a1 1:a2 Live(a) Complete(1) Ok").await;
    })
    .await;
}

#[tokio::test]
async fn case_12_a_removed_topic_replays_when_added_again() {
    on_both(async |peer| {
        peer.publish("a1 a2").await;
        let mut stream = peer.open().await;
        stream.mutate(add(1, "a"));
        stream.expect("1:a1 1:a2 Live(a) Complete(1)").await;
        stream.mutate(remove(2, "a"));
        stream.mutate(add(3, "a"));
        stream.expect("Complete(2) 3:a1 3:a2 Live(a) Complete(3)").await;
        peer.publish("a3").await;
        stream.expect("0:a3").await;
    })
    .await;
}

#[tokio::test]
async fn case_13_duplicate_adds_are_one() {
    on_both(async |peer| {
        peer.publish("a1").await;
        let mut stream = peer.open().await;
        stream.mutate(add(1, "aa"));
        stream.expect("1:a1 Live(a) Complete(1)").await;
        stream.sync().await;
    })
    .await;
}

#[tokio::test]
async fn case_14_an_unknown_version_is_refused() {
    on_both(async |peer| {
        let mut stream = peer.open().await;
        stream.send(Request::Unknown);
        stream.sync().await;
        stream.send_bytes(vec![0x12, 0x00]);
        stream.expect("InvalidArgument").await;
    })
    .await;
}

#[tokio::test]
async fn case_15_frames_carry_the_tag_of_their_lane() {
    on_both(async |peer| {
        peer.publish("a1 b1 a2 b2").await;
        peer.store.scans.hold();
        let mut stream = peer.open().await;
        stream.mutate(add(7, "a"));
        stream.mutate(add(8, "b"));
        peer.store.scans.until(|scans| scans.waiting == 2).await;
        peer.store.scans.release();

        let mut words = Vec::new();
        for _ in 0..8 {
            words.push(stream.word().await);
        }
        words.sort_by_key(|word| word.contains(['b', '8']));
        let waves = "7:a1 7:a2 Live(a) Complete(7) 8:b1 8:b2 Live(b) Complete(8)";
        assert_eq!(words.join(" "), waves);
        peer.publish("a3 b3").await;
        stream.expect("0:a3 0:b3").await;
    })
    .await;
}

#[tokio::test]
async fn case_16_a_wave_merges_its_topics_by_id() {
    on_both(async |peer| {
        peer.publish("a1 b1 b2 a2 b3").await;
        let mut stream = peer.open().await;
        stream.mutate(add(1, "ab"));
        stream.expect("1:a1 1:b1 1:b2 1:a2 1:b3 Live(ab) Complete(1)").await;
    })
    .await;
}

#[tokio::test]
async fn case_17_live_ids_ascend_across_topics() {
    on_both(async |peer| {
        let mut stream = peer.follow("abAB").await;
        peer.publish("a1 b1 a2 b2").await;
        stream.expect("0:a1 0:b1 0:a2 0:b2").await;
        peer.publish("A1 B1 A2 B2").await;
        stream.expect("0:A1 0:B1 0:A2 0:B2").await;
        assert!(stream.received.is_sorted_by(|a, b| a.position < b.position));
    })
    .await;
}

#[tokio::test]
async fn case_18_the_seam_holds_while_a_live_topic_flows() {
    on_both(async |peer| {
        let mut stream = peer.follow("s").await;
        peer.publish("a1 a2").await;
        peer.store.scans.hold();
        stream.mutate(add(9, "a"));
        peer.store.scans.until(|scans| scans.waiting == 1).await;
        peer.publish("a3 s1 a4 s2").await;
        stream.expect("0:s1 0:s2").await;
        peer.store.scans.release();
        stream.expect("9:a1 9:a2 9:a3 9:a4 Live(a) Complete(9)").await;
        peer.publish("a5 s3").await;
        stream.expect("0:a5 0:s3").await;
    })
    .await;
}

#[tokio::test]
async fn case_19_adds_need_an_id_that_is_free() {
    on_both(async |peer| {
        let mut stream = peer.open().await;
        stream.mutate(add(0, "a"));
        stream.expect("InvalidArgument").await;

        let mut stream = peer.follow("a").await;
        peer.store.scans.hold();
        stream.mutate(add(1, "b"));
        stream.sync().await;
        stream.mutate(add(1, "c"));
        stream.expect("InvalidArgument").await;
    })
    .await;
}
