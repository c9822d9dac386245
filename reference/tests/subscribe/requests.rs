//! Which requests a session accepts, and what a Mutate does.

use std::time::Duration;

use lockstep_reference::subscribe::*;

use crate::harness::*;

#[test]
fn sub_1_started_carries_the_configured_keepalive() {
    let mut config = Config::new(Binding::V3);
    config.keepalive = Duration::from_secs(3);
    let (session, outputs) = Session::open(config, Duration::from_secs(100));
    assert_eq!(outputs, [Output::Send(Frame::Started { keepalive: Duration::from_secs(3) })]);
    assert_eq!(session.deadline(), Some(Duration::from_secs(103)));
}

#[test]
fn sub_2_an_unknown_request_is_ignored_but_an_unknown_version_is_fatal() {
    on_both(|s| {
        s.request(Request::Unknown);
        s.request(Request::Pong(1));
        s.expect(&[]);
        s.request(Request::UnknownVersion);
        s.expect_error(SubscribeError::UnknownVersion);
    });
}

#[test]
fn sub_3_a_reset_replays_and_stays_in_the_feed() {
    on_both(|s| {
        s.store("aa");
        s.follow("a");
        s.mutate(reset(1, "a"));
        s.expect(&["ReadCeiling(1)"]);
        s.finish(1);
        s.expect_frames(&["1: a1 a2", "TopicsLive(a)", "CatchupComplete(1)"]);
    });
}

#[test]
fn sub_4_a_remove_stops_envelopes_that_the_feed_has_queued() {
    on_both(|s| {
        s.follow("ab");
        s.store("ab");
        s.poll(2);
        s.mutate(remove(1, "aa"));
        s.dequeue(2);
        s.expect(&["Unwatch(a)", "CatchupComplete(1)", "0: b2"]);
    });
}

#[test]
fn sub_4_a_remove_discards_held_envelopes_and_rows_in_flight() {
    on_both(|s| {
        s.store("ab");
        s.mutate(add(1, "ab"));
        s.answer(1);
        s.publish("ab");
        s.mutate(remove(2, "a"));
        s.finish(1);
        s.expect_frames(&[
            "CatchupComplete(2)",
            "1: b2",
            "1: b4",
            "TopicsLive(b)",
            "CatchupComplete(1)",
        ]);
    });
}

#[test]
fn sub_5_a_mutate_without_a_wave_is_acknowledged_at_once() {
    on_both(|s| {
        s.mutate(add(1, "a"));
        s.take();
        s.mutate(Mutate::default());
        s.mutate(remove(2, "z"));
        s.mutate(add(3, "a"));
        s.expect(&["CatchupComplete(0)", "CatchupComplete(2)", "CatchupComplete(3)"]);
    });
}

#[test]
fn sub_6_even_adds_without_effect_need_an_id() {
    on_both(|s| {
        s.follow("a");
        s.mutate(add(0, "a"));
        s.expect_error(SubscribeError::ZeroMutateId);
    });
}

#[test]
fn sub_6_an_id_is_taken_until_its_wave_ends() {
    for clash in [add(1, "c"), remove(1, "b"), remove(1, "")] {
        on_both(|s| {
            s.mutate(add(1, "a"));
            s.finish(1);
            s.take();
            s.mutate(add(1, "b"));
            s.expect(&["Watch(b)", "ReadCeiling(1)"]);
            s.mutate(clash.clone());
            s.expect_error(SubscribeError::MutateIdInUse(1));
        });
    }
}

#[test]
fn sub_7_duplicates_use_the_lowest_cursor_on_v3_and_the_first_on_d14n() {
    for (binding, replay) in [(Binding::V3, "1: a2 a3 a4"), (Binding::D14n, "1: a3 a4")] {
        let mut s = Stream::new(binding);
        s.store("aaaa");
        s.mutate(add_from(1, &[('a', 2), ('b', 0), ('a', 1), ('a', 3)]));
        s.finish(1);
        s.expect_frames(&[replay, "TopicsLive(ab)", "CatchupComplete(1)"]);
    }
}

#[test]
fn sub_8_a_re_add_at_or_above_the_floor_has_no_effect() {
    on_both(|s| {
        s.store("aa");
        s.follow("a");
        s.mutate(add_from(1, &[('a', 2)]));
        s.mutate(add_from(2, &[('a', 9)]));
        s.publish("a");
        s.expect(&["CatchupComplete(1)", "CatchupComplete(2)", "0: a3"]);
    });
}

#[test]
fn sub_8_a_re_add_below_the_floor_replays_only_on_v3() {
    let re_add = |binding| {
        let mut s = Stream::new(binding);
        s.store("aa");
        s.follow("a");
        s.mutate(add_from(1, &[('a', 1)]));
        s
    };
    re_add(Binding::D14n).expect(&["CatchupComplete(1)"]);

    let mut s = re_add(Binding::V3);
    s.finish(1);
    s.expect(&["ReadCeiling(1)", "Scan(1)", "1: a2", "TopicsLive(a)", "CatchupComplete(1)"]);
}

#[test]
fn sub_8_a_v3_re_add_takes_a_topic_from_its_wave() {
    let mut s = Stream::new(Binding::V3);
    s.store("aab");
    s.mutate(add_from(1, &[('a', 1), ('b', 0)]));
    s.mutate(add(2, "a"));
    s.finish(1);
    s.expect_frames(&["1: b3", "TopicsLive(b)", "CatchupComplete(1)"]);
    s.finish(2);
    s.expect_frames(&["2: a1 a2", "TopicsLive(a)", "CatchupComplete(2)"]);
}

#[test]
fn sub_8_on_v3_only_the_topics_own_sequence_matters() {
    let mut s = Stream::new(Binding::V3);
    s.store("AA");
    let add = |mutate_id, entries| {
        let adds = vec![Add { topic: topic('A'), cursor: cursor(entries) }];
        Mutate { adds, mutate_id, ..Mutate::default() }
    };
    s.mutate(add(1, &[(0, 9), (1, 1)]));
    s.finish(1);
    s.mutate(add(2, &[(0, 1), (1, 2)]));
    s.expect_frames(&["1: A2", "TopicsLive(A)", "CatchupComplete(1)", "CatchupComplete(2)"]);
}

#[test]
fn sub_20_history_of_a_registered_topic_is_refused() {
    for letter in ['a', 'b'] {
        on_both(|s| {
            s.follow("a");
            s.mutate(add(1, "b"));
            s.take();
            s.mutate(history(2, &letter.to_string()));
            s.expect_error(SubscribeError::HistoryOfRegisteredTopic(topic(letter)));
        });
    }
}

#[test]
fn sub_20_any_add_during_a_history_wave_is_refused() {
    for overlap in [add(2, "a"), history(2, "a")] {
        on_both(|s| {
            s.mutate(history(1, "a"));
            s.take();
            s.mutate(overlap.clone());
            s.expect_error(SubscribeError::AddDuringHistory(topic('a')));
        });
    }
}

#[test]
fn sub_20_a_remove_in_the_same_mutate_lifts_the_overlap() {
    on_both(|s| {
        s.follow("a");
        s.mutate(Mutate { history_only: true, ..reset(1, "a") });
        s.expect(&["Unwatch(a)", "ReadCeiling(1)"]);
        s.mutate(reset(2, "a"));
        s.expect(&["Watch(a)", "Cancel(1)", "CatchupComplete(1)", "ReadCeiling(2)"]);
    });
}

#[test]
fn sub_25_topics_are_checked_in_adds_and_in_removes() {
    type Refusal = Option<fn(Topic) -> SubscribeError>;
    let short: Refusal = Some(SubscribeError::TopicTooShort);
    let unserved: Refusal = Some(SubscribeError::UnservedTopicKind);
    for (binding, last) in [(Binding::V3, 1), (Binding::D14n, 5)] {
        let cases = [
            (vec![], short),
            (vec![0], short),
            (vec![last, 0], None),
            (vec![last + 1, 0], unserved),
            (vec![255, 0], unserved),
        ];
        for (bytes, refusal) in cases {
            let topic = Topic::new(bytes);
            let adds = vec![Add { topic: topic.clone(), cursor: Cursor::default() }];
            let removes = vec![topic.clone()];
            for mutate in [Mutate { adds, ..add(1, "") }, Mutate { removes, ..add(1, "") }] {
                let mut s = Stream::new(binding);
                s.mutate(mutate);
                match refusal {
                    Some(error) => s.expect_error(error(topic.clone())),
                    None => assert!(!s.take().iter().any(|o| matches!(o, Output::End(_)))),
                }
            }
        }
    }
}

#[test]
fn sub_26_a_refused_mutate_does_not_end_the_wave_that_it_would_empty() {
    on_both(|s| {
        s.follow("b");
        s.mutate(add(1, "a"));
        s.take();
        s.mutate(Mutate { removes: topics("a"), ..history(2, "b") });
        s.expect_error(SubscribeError::HistoryOfRegisteredTopic(topic('b')));
    });
}
