//! Liveness, and the ways in which a stream ends.

use std::time::Duration;

use lockstep_reference::subscribe::*;

use crate::harness::*;

#[test]
fn sub_22_an_idle_stream_is_pinged_after_k() {
    on_both(|s| {
        s.wait(K - INSTANT);
        s.request(Request::Unknown);
        s.expect(&[]);
        s.wait(INSTANT);
        s.expect(&["Ping(1)"]);
        s.wait(K / 2);
        s.request(Request::Pong(1));
        s.wait(K / 2);
        s.expect(&["Ping(2)"]);
    });
}

#[test]
fn sub_22_sub_24_an_outbound_frame_postpones_the_ping() {
    on_both(|s| {
        s.wait(K / 2);
        s.request(Request::Ping(u64::MAX));
        assert_eq!(s.take(), [Output::Send(Frame::Pong(u64::MAX))]);
        s.wait(K / 4);
        s.mutate(add(1, "a"));
        assert_eq!(s.session.deadline(), Some(K / 2 + K));
    });
}

#[test]
fn sub_22_timers_run_on_every_input() {
    on_both(|s| {
        s.now = K;
        s.request(Request::Unknown);
        s.expect(&["Ping(1)"]);
        s.now = 2 * K;
        s.request(Request::Pong(1));
        s.expect(&["Ping(2)"]);
    });
}

#[test]
fn sub_23_only_the_matching_pong_clears_the_deadline() {
    on_both(|s| {
        s.request(Request::Pong(1));
        s.wait(K);
        s.wait(K - INSTANT);
        s.request(Request::Pong(2));
        s.request(Request::Ping(1));
        s.mutate(Mutate::default());
        s.expect(&["Ping(1)", "Pong(1)", "CatchupComplete(0)"]);
        s.wait(INSTANT);
        s.expect_error(SubscribeError::PongOverdue(1));
    });
}

#[test]
fn sub_21_a_half_close_without_waves_ends_at_once() {
    on_both(|s| {
        s.follow("a");
        s.step(Input::HalfClose);
        s.expect(&["OK"]);
    });
}

#[test]
fn sub_21_open_waves_finish_without_pings_while_live_delivery_goes_on() {
    on_both(|s| {
        s.follow("a");
        s.mutate(history(1, "b"));
        s.wait(K);
        s.step(Input::HalfClose);
        s.request(Request::Ping(1));
        assert_eq!(s.session.deadline(), None);
        s.wait(9 * K);
        s.publish("ab");
        s.finish(1);
        s.expect_frames(&[
            "Ping(1)",
            "0: a1",
            "1: b2",
            "TopicsLive(b)",
            "CatchupComplete(1)",
            "OK",
        ]);
    });
}

#[test]
fn sub_21_ok_waits_for_the_flush() {
    on_both(|s| {
        s.follow("a");
        s.step(Input::Stalled);
        s.step(Input::HalfClose);
        s.publish("a");
        s.expect(&[]);
        s.step(Input::Drained);
        s.expect(&["OK"]);
    });
}

#[test]
fn sub_33_frames_that_stay_blocked_for_k_end_the_stream() {
    let cases = [
        (false, "", SubscribeError::ClientStalled),
        (true, "a", SubscribeError::ClientStalled),
        (true, "", SubscribeError::FlushOverdue),
    ];
    for (half_closed, open_wave, error) in cases {
        on_both(|s| {
            s.mutate(add(1, open_wave));
            s.step(Input::Stalled);
            if half_closed {
                s.step(Input::HalfClose);
            }
            s.take();
            s.wait(K - INSTANT);
            s.step(Input::Stalled);
            s.expect(&[]);
            s.wait(INSTANT);
            s.expect_error(error.clone());
        });
    }
}

#[test]
fn sub_33_draining_stops_the_stall_timer() {
    on_both(|s| {
        s.step(Input::Stalled);
        s.wait(K - INSTANT);
        s.step(Input::Drained);
        s.wait(INSTANT);
        s.expect(&["Ping(1)"]);
    });
}

#[test]
fn sub_26_sub_28_sub_34_nothing_follows_a_failure() {
    let cases = [
        (Input::Overflow, SubscribeError::FeedOverflow),
        (Input::RequestsBroke, SubscribeError::RequestsBroke),
        (Input::Shutdown, SubscribeError::Shutdown),
    ];
    for (input, error) in cases {
        on_both(|s| {
            s.follow("a");
            s.mutate(add(1, "b"));
            s.take();
            s.step(input.clone());
            s.publish("a");
            s.answer(1);
            s.request(Request::Ping(1));
            s.wait(K);
            s.expect_error(error.clone());
            assert_eq!(s.session.deadline(), None);
        });
    }
}

#[test]
fn time_neither_runs_backwards_nor_overflows() {
    let mut s = Stream::new(Binding::V3);
    s.wait(K / 2);
    s.now = Duration::ZERO;
    s.request(Request::Ping(1));
    assert_eq!(s.session.deadline(), Some(K / 2 + K));
    s.wait(Duration::MAX);
    s.expect(&["Pong(1)", "Ping(1)"]);
    assert_eq!(s.session.deadline(), None);
}

#[test]
fn every_cause_has_a_stable_code_and_the_status_of_its_requirement() {
    use SubscribeError::*;
    let causes = [
        (UnknownVersion, "INVALID_ARGUMENT unknown_version"),
        (ZeroMutateId, "INVALID_ARGUMENT zero_mutate_id"),
        (MutateIdInUse(1), "INVALID_ARGUMENT mutate_id_in_use"),
        (TopicTooShort(topic('a')), "INVALID_ARGUMENT topic_too_short"),
        (UnservedTopicKind(topic('a')), "INVALID_ARGUMENT unserved_topic_kind"),
        (HistoryOfRegisteredTopic(topic('a')), "INVALID_ARGUMENT history_of_registered_topic"),
        (AddDuringHistory(topic('a')), "INVALID_ARGUMENT add_during_history"),
        (TooManyAdds(1), "RESOURCE_EXHAUSTED too_many_adds"),
        (TooManyCursorEntries(1), "RESOURCE_EXHAUSTED too_many_cursor_entries"),
        (TooManyTopics(1), "RESOURCE_EXHAUSTED too_many_topics"),
        (TooManyTopicBytes(1), "RESOURCE_EXHAUSTED too_many_topic_bytes"),
        (TooManyWaves(1), "RESOURCE_EXHAUSTED too_many_waves"),
        (TooManyGatedBytes(1), "RESOURCE_EXHAUSTED too_many_gated_bytes"),
        (TooManyMutates(1), "RESOURCE_EXHAUSTED too_many_mutates"),
        (TooManyPings(1), "RESOURCE_EXHAUSTED too_many_pings"),
        (PongOverdue(1), "DEADLINE_EXCEEDED pong_overdue"),
        (FlushOverdue, "DEADLINE_EXCEEDED flush_overdue"),
        (FeedOverflow, "ABORTED feed_overflow"),
        (ReadFailed(1), "UNAVAILABLE read_failed"),
        (ClientStalled, "UNAVAILABLE client_stalled"),
        (RequestsBroke, "UNAVAILABLE requests_broke"),
        (Shutdown, "UNAVAILABLE shutdown"),
    ];
    for (error, expected) in causes {
        assert_eq!(format!("{} {}", error.status(), error.code()), expected);
    }
}

#[test]
fn a_message_cuts_a_long_topic_short() {
    let error = SubscribeError::UnservedTopicKind(Topic::new(vec![0xfe; 10_000]));
    let topic = "fe".repeat(40);
    assert_eq!(
        error.to_string(),
        format!("topic {topic} is of a kind that this node does not serve")
    );
}
