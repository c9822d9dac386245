//! Each way in which a node can answer for the log that a subscriber has read (CON-17 to CON-19).

use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::{Ending, Notice};
use lockstep_reference::subscribe::{Add, Binding, Cursor, Envelope, Frame, Position};
use tonic::Status;

use crate::mock::{Call, Mock};
use crate::{at, catch_up, envelope, from_id, from_start, topic};

fn a3() -> Envelope {
    envelope(1, 3, b"a3")
}

fn b5() -> Envelope {
    envelope(2, 5, b"b5")
}

fn replaced(number: u8, id: u64) -> Notice {
    Notice::Ended(Ending::LogReplaced { topic: topic(number), position: at(id) })
}

fn missing(number: u8, id: u64) -> Notice {
    Notice::CursorMissing { topic: topic(number), position: at(id) }
}

/// A subscriber that has read `a3` and `b5`, and its second call.
async fn reconnected(mock: &mut Mock) -> (Subscriber, Call) {
    let topics = vec![from_start(1), from_start(2)];
    let mut subscriber = Subscriber::with_dialer(mock.dialer(), Binding::V3, topics);
    let mut first = mock.accept().await;
    first.mutate().await;
    first.replay(1, &[a3(), b5()]);
    assert_eq!(catch_up(&mut subscriber).await.len(), 3);
    first.send_raw(Err(Status::unavailable("restarting")));

    let mut second = mock.accept().await;
    assert_eq!(second.mutate().await.adds, [from_id(1, 3), from_id(2, 5)]);
    (subscriber, second)
}

/// The same, after neither the query nor the replay has shown `b5`. Wave 3 replays its topic from 0.
async fn without_b5(mock: &mut Mock) -> (Subscriber, Call) {
    let (mut subscriber, mut call) = reconnected(mock).await;
    call.replay(1, &[]);
    mock.query().await.answer(&[]);
    assert_eq!(call.mutate().await.adds, [from_id(1, 2), from_id(2, 4)]);
    call.replay(2, &[a3()]);
    assert_eq!(call.mutate().await.adds, [from_start(2)]);
    assert!(matches!(subscriber.next().await, Some(Notice::Disconnected(_))));
    assert_eq!(subscriber.next().await, Some(Notice::Connected));
    assert_eq!(subscriber.next().await, Some(missing(2, 5)));
    (subscriber, call)
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_log_costs_one_query_and_no_mutate() {
    let mut mock = Mock::with_queries();
    let (mut subscriber, mut call) = reconnected(&mut mock).await;
    let a6 = envelope(1, 6, b"a6");
    call.replay(1, std::slice::from_ref(&a6));
    let query = mock.query().await;
    assert_eq!(query.request.group_id, topic(2).as_bytes()[1..]);
    assert_eq!(query.request.paging_info.unwrap().id_cursor, 4);
    query.answer(&[b5()]);
    assert_eq!(catch_up(&mut subscriber).await, [Notice::Envelope(a6), Notice::CaughtUp]);
    subscriber.close();
    assert_eq!(call.request().await, None);
    assert!(!mock.has_query());
}

#[tokio::test(start_paused = true)]
async fn many_supplied_cursors_cost_one_query() {
    let mut mock = Mock::with_queries();
    let topics = (1..=200).map(|number| from_id(number, number.into())).collect();
    let mut subscriber = Subscriber::with_dialer(mock.dialer(), Binding::V3, topics);
    let mut call = mock.accept().await;
    call.mutate().await;
    call.replay(1, &[]);
    mock.query().await.answer(&[envelope(200, 200, b"last")]);
    assert_eq!(catch_up(&mut subscriber).await, [Notice::CaughtUp]);
    assert!(!mock.has_query());

    // The query has given the cursor a digest.
    call.send_raw(Err(Status::unavailable("restarting")));
    let mut call = mock.accept().await;
    call.mutate().await;
    call.replay(1, &[]);
    mock.query().await.answer(&[envelope(200, 200, b"other")]);
    assert_eq!(catch_up(&mut subscriber).await, [replaced(200, 200)]);
}

#[tokio::test(start_paused = true)]
async fn nothing_of_another_log_is_delivered() {
    let mut mock = Mock::with_queries();
    let (mut subscriber, call) = reconnected(&mut mock).await;
    call.replay(1, &[envelope(1, 6, b"a6")]);
    mock.query().await.answer(&[envelope(2, 5, b"other")]);
    assert_eq!(catch_up(&mut subscriber).await, [replaced(2, 5)]);
    assert_eq!(subscriber.next().await, None);
    call.cancelled().await;
}

#[tokio::test(start_paused = true)]
async fn the_ending_names_a_topic_that_is_still_followed() {
    let mut mock = Mock::with_queries();
    let (mut subscriber, mut call) = reconnected(&mut mock).await;
    subscriber.remove(vec![topic(2)]).unwrap();
    call.mutate().await;
    call.replay(1, &[envelope(1, 6, b"a6")]);
    mock.query().await.answer(&[envelope(2, 5, b"other")]);
    assert_eq!(catch_up(&mut subscriber).await, [replaced(1, 3)]);
}

#[tokio::test(start_paused = true)]
async fn a_node_without_the_query_is_trusted() {
    let mut mock = Mock::start(Binding::V3);
    let (mut subscriber, mut call) = reconnected(&mut mock).await;
    call.replay(1, &[]);
    assert_eq!(catch_up(&mut subscriber).await, [Notice::CaughtUp]);
    assert_eq!(mock.unimplemented(), 1);
    subscriber.close();
    assert_eq!(call.request().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_query_that_fails_or_hangs_is_made_up_for_by_a_replay() {
    for hangs in [false, true] {
        let mut mock = Mock::with_queries();
        let (mut subscriber, mut call) = reconnected(&mut mock).await;
        let a6 = envelope(1, 6, b"a6");
        call.replay(1, std::slice::from_ref(&a6));
        let query = mock.query().await;
        if !hangs {
            query.fail(Status::internal("a bad topic"));
        }
        assert_eq!(call.mutate().await.adds, [from_id(1, 2), from_id(2, 4)]);
        call.replay(2, &[a3(), b5(), a6.clone()]);
        assert_eq!(catch_up(&mut subscriber).await, [Notice::Envelope(a6), Notice::CaughtUp]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_query_that_fails_does_not_hide_another_log_even_from_a_caller_that_closes() {
    let mut mock = Mock::with_queries();
    let (mut subscriber, mut call) = reconnected(&mut mock).await;
    subscriber.close();
    mock.query().await.fail(Status::internal("a bad topic"));
    call.mutate().await;
    call.replay(1, &[]);
    call.replay(2, &[a3(), envelope(2, 5, b"other")]);
    assert_eq!(catch_up(&mut subscriber).await, [replaced(2, 5)]);
}

#[tokio::test(start_paused = true)]
async fn a_pruned_cursor_is_reported_and_its_topic_goes_on() {
    let mut mock = Mock::with_queries();
    let (mut subscriber, mut call) = reconnected(&mut mock).await;
    let b8 = envelope(2, 8, b"b8");
    call.replay(1, std::slice::from_ref(&b8));
    mock.query().await.answer(std::slice::from_ref(&b8));
    call.mutate().await;
    call.replay(2, &[a3(), b8.clone()]);
    assert_eq!(call.mutate().await.adds, [from_start(2)]);
    call.replay(3, std::slice::from_ref(&b8));
    let expected = [missing(2, 5), Notice::Envelope(b8), Notice::CaughtUp];
    assert_eq!(catch_up(&mut subscriber).await, expected);
}

#[tokio::test(start_paused = true)]
async fn an_envelope_below_a_missing_cursor_ends_the_subscription() {
    let mut mock = Mock::with_queries();
    let (mut subscriber, call) = without_b5(&mut mock).await;
    call.replay(3, &[]);
    assert_eq!(subscriber.next().await, Some(Notice::CaughtUp));
    call.send(Frame::Envelopes { tag: 0, envelopes: vec![envelope(2, 4, b"new")] });
    assert_eq!(subscriber.next().await, Some(replaced(2, 5)));
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_catches_up_repeats_nothing() {
    let mut mock = Mock::with_queries();
    let (mut subscriber, call) = without_b5(&mut mock).await;
    let b6 = envelope(2, 6, b"b6");
    call.replay(3, &[b5(), b6.clone()]);
    assert_eq!(catch_up(&mut subscriber).await, [Notice::Envelope(b6), Notice::CaughtUp]);
}

#[tokio::test(start_paused = true)]
async fn another_topics_landmark_does_not_vouch_for_a_missing_cursor() {
    let mut mock = Mock::with_queries();
    let (mut subscriber, call) = without_b5(&mut mock).await;
    let a9 = envelope(1, 9, b"a9");
    call.replay(3, &[]);
    call.send(Frame::Envelopes { tag: 0, envelopes: vec![a9.clone()] });
    call.send_raw(Err(Status::unavailable("restarting")));
    let mut third = mock.accept().await;
    assert_eq!(third.mutate().await.adds, [from_id(1, 9), from_start(2)]);
    third.replay(1, &[envelope(2, 4, b"new")]);
    mock.query().await.answer(std::slice::from_ref(&a9));
    assert_eq!(subscriber.next().await, Some(Notice::CaughtUp));
    assert_eq!(catch_up(&mut subscriber).await, [Notice::Envelope(a9), replaced(2, 5)]);
}

#[tokio::test(start_paused = true)]
async fn a_cursor_that_is_added_later_is_checked_too() {
    let mut mock = Mock::with_queries();
    let mut subscriber = Subscriber::with_dialer(mock.dialer(), Binding::V3, Vec::new());
    let mut call = mock.accept().await;
    call.mutate().await;
    call.replay(1, &[]);
    assert_eq!(catch_up(&mut subscriber).await, [Notice::CaughtUp]);

    subscriber.add(vec![from_id(1, 7)]).unwrap();
    assert_eq!(call.mutate().await.adds, [from_id(1, 7)]);
    call.replay(2, &[]);
    mock.query().await.answer(&[]);
    assert_eq!(call.mutate().await.adds, [from_id(1, 6)]);
    call.replay(3, &[]);
    assert_eq!(call.mutate().await.adds, [from_start(1)]);
    call.replay(4, &[a3()]);
    assert_eq!(catch_up(&mut subscriber).await, [missing(1, 7), Notice::CaughtUp]);
    call.send(Frame::Envelopes { tag: 0, envelopes: vec![envelope(1, 7, b"new")] });
    assert_eq!(subscriber.next().await, Some(replaced(1, 7)));
}

#[tokio::test(start_paused = true)]
async fn a_cursor_entry_that_v3_ignores_is_not_checked() {
    let mut mock = Mock::with_queries();
    let cursor = Cursor::from_iter([at(0), Position { sequence: 100, id: 9 }]);
    let topics = vec![Add { topic: topic(1), cursor }];
    let mut subscriber = Subscriber::with_dialer(mock.dialer(), Binding::V3, topics);
    let mut call = mock.accept().await;
    call.mutate().await;
    call.replay(1, &[]);
    assert_eq!(catch_up(&mut subscriber).await, [Notice::CaughtUp]);
    assert!(!mock.has_query());
}
