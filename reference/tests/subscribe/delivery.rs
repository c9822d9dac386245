//! What reaches the client, in which lane, and in what order.

use lockstep_reference::subscribe::*;

use crate::harness::*;

#[test]
fn sub_9_an_envelope_arrives_once_whenever_it_is_stored() {
    on_both(|s| {
        s.publish("aa");
        s.mutate(add_from(1, &[('a', 1)]));
        s.expect(&["Watch(a)", "ReadCeiling(1)"]);
        s.publish("a");
        s.answer(1);
        s.publish("a");
        s.expect(&["Scan(1)"]);
        s.answer(1);
        s.expect(&["1: a2 a3", "1: a4", "TopicsLive(a)", "CatchupComplete(1)"]);
        s.publish("a");
        s.expect(&["0: a5"]);
    });
}

#[test]
fn sub_9_a_superseded_wave_cannot_raise_the_new_floor() {
    on_both(|s| {
        s.store("aab");
        s.mutate(add_from(1, &[('a', 1), ('b', 0)]));
        s.answer(1);
        s.mutate(reset(2, "a"));
        s.finish(1);
        s.expect_frames(&["1: b3", "TopicsLive(b)", "CatchupComplete(1)"]);
        s.finish(2);
        s.expect_frames(&["2: a1 a2", "TopicsLive(a)", "CatchupComplete(2)"]);
    });
}

#[test]
fn sub_9_a_sequence_that_the_cursor_does_not_name_starts_from_0() {
    let mut s = Stream::new(Binding::D14n);
    for sequence in [100, 100, 200] {
        s.store_in(sequence, topic('a'), Some(1));
    }
    let adds = vec![Add { topic: topic('a'), cursor: cursor(&[(100, 1)]) }];
    s.mutate(Mutate { adds, ..add(1, "") });
    s.finish(1);
    s.expect_frames(&["1: a2@100 a1@200", "TopicsLive(a)", "CatchupComplete(1)"]);
}

#[test]
fn sub_10_a_lagging_feed_repeats_nothing() {
    on_both(|s| {
        s.store("aa");
        s.follow("a");
        s.publish("a");
        s.expect(&["0: a3"]);
    });
}

#[test]
fn sub_10_a_cursor_in_the_future_suppresses_live_envelopes() {
    on_both(|s| {
        s.mutate(add_from(1, &[('a', 3), ('b', u64::MAX)]));
        s.answer(1);
        s.publish("a");
        s.finish(1);
        s.publish("aaab");
        s.expect_frames(&["TopicsLive(ab)", "CatchupComplete(1)", "0: a4"]);
    });
}

#[test]
fn sub_11_live_ids_ascend_across_topics() {
    on_both(|s| {
        s.follow("abA");
        s.publish("baAzab");
        s.expect(&["0: b1 a2 A1 a4 b5"]);
    });
}

#[test]
fn sub_12_sub_13_wave_ids_ascend_across_topics_pages_and_the_fold() {
    on_both_with(
        |config| config.page_rows = 3,
        |s| {
            s.store("Abaab");
            s.mutate(add(1, "abA"));
            s.answer(1);
            s.publish("Abab");
            s.finish(1);
            s.expect_frames(&[
                "1: b1 a2 a3",
                "1: b4 A1",
                "1: b5 a6 b7 A2",
                "TopicsLive(abA)",
                "CatchupComplete(1)",
            ]);
        },
    );
}

#[test]
fn sub_14_sub_17_waves_and_live_topics_keep_their_own_lanes_and_pace() {
    on_both(|s| {
        s.follow("c");
        s.mutate(add(1, "a"));
        s.mutate(add(2, "b"));
        s.publish("abc");
        s.expect_frames(&["0: c3"]);
        s.finish(2);
        s.publish("ab");
        s.expect_frames(&["2: b2", "TopicsLive(b)", "CatchupComplete(2)", "0: b5"]);
        s.finish(1);
        s.expect_frames(&["1: a1 a4", "TopicsLive(a)", "CatchupComplete(1)"]);
    });
}

#[test]
fn sub_15_an_envelope_that_misses_the_fold_is_sent_live() {
    on_both(|s| {
        s.mutate(add(1, "a"));
        s.answer(1);
        s.store("aa");
        s.poll(2);
        s.dequeue(1);
        s.finish(1);
        s.dequeue(1);
        s.expect_frames(&["1: a1", "TopicsLive(a)", "CatchupComplete(1)", "0: a2"]);
    });
}

#[test]
fn sub_16_topics_live_names_the_owned_topics_in_the_order_of_their_adds() {
    on_both(|s| {
        s.follow("e");
        s.mutate(add(1, "dcebda"));
        s.mutate(remove(2, "c"));
        s.finish(1);
        s.expect_frames(&["CatchupComplete(2)", "TopicsLive(dba)", "CatchupComplete(1)"]);
    });
}

#[test]
fn sub_18_emptied_waves_end_at_once_and_oldest_first() {
    on_both(|s| {
        s.mutate(add(2, "a"));
        s.mutate(history(1, "b"));
        s.answer(2);
        s.take();
        s.mutate(remove(3, "ba"));
        s.expect(&[
            "Unwatch(a)",
            "Cancel(2)",
            "CatchupComplete(2)",
            "Cancel(1)",
            "CatchupComplete(1)",
            "CatchupComplete(3)",
        ]);
    });
}

#[test]
fn sub_19_history_only_replays_and_leaves_nothing_registered() {
    on_both(|s| {
        s.store("aa");
        s.mutate(history(1, "a"));
        s.finish(1);
        s.expect(&["ReadCeiling(1)", "Scan(1)", "1: a1 a2", "TopicsLive(a)", "CatchupComplete(1)"]);
        s.mutate(add_from(2, &[('a', 2)]));
        s.expect(&["Watch(a)", "ReadCeiling(2)"]);
    });
}

#[test]
fn sub_19_a_leftover_live_envelope_does_not_hide_history() {
    on_both(|s| {
        s.follow("a");
        s.publish("a");
        s.store("a");
        s.poll(1);
        s.take();
        s.mutate(Mutate { history_only: true, ..reset(1, "a") });
        s.dequeue(1);
        s.finish(1);
        s.expect_frames(&["1: a1 a2", "TopicsLive(a)", "CatchupComplete(1)"]);
    });
}

#[test]
fn sub_30_frames_split_at_2_mib_and_a_larger_envelope_travels_alone() {
    const MIB: usize = 1 << 20;
    on_both(|s| {
        s.follow("a");
        for size in [3 * MIB, MIB, MIB, 1, 3 * MIB, 1] {
            s.store_in(0, topic('a'), Some(size));
        }
        s.publish("");
        s.expect(&["0: a1", "0: a2 a3", "0: a4", "0: a5", "0: a6"]);
        s.mutate(reset(1, "a"));
        s.finish(1);
        let frames = ["1: a1", "1: a2 a3", "1: a4", "1: a5", "1: a6"];
        s.expect_frames(&[&frames[..], &["TopicsLive(a)", "CatchupComplete(1)"]].concat());
    });
}

#[test]
fn sub_30_topics_live_splits_too() {
    on_both_with(
        |config| config.frame_bytes = 4,
        |s| {
            s.mutate(add(1, "abc"));
            s.finish(1);
            s.expect_frames(&["TopicsLive(ab)", "TopicsLive(c)", "CatchupComplete(1)"]);
        },
    );
}

#[test]
fn sub_31_a_page_of_unusable_rows_advances_the_scan() {
    on_both_with(
        |config| config.page_rows = 2,
        |s| {
            for size in [None, None, Some(1)] {
                s.store_in(0, topic('a'), size);
            }
            s.mutate(history(1, "a"));
            s.finish(1);
            s.expect_frames(&["1: a3", "TopicsLive(a)", "CatchupComplete(1)"]);
        },
    );
}

#[test]
fn sub_31_an_envelope_above_25_mib_is_skipped_in_scan_fold_and_live() {
    let publish = |s: &mut Stream| {
        s.store_in(0, topic('a'), Some((25 << 20) + 1));
        s.store_in(0, topic('a'), Some(25 << 20));
        s.publish("");
    };
    on_both(|s| {
        publish(s);
        s.mutate(add(1, "a"));
        s.answer(1);
        publish(s);
        s.finish(1);
        publish(s);
        s.expect_frames(&["1: a2", "1: a4", "TopicsLive(a)", "CatchupComplete(1)", "0: a6"]);
    });
}
