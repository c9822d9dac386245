//! What the client holds (CON-21), and what it must not pass over in silence (CON-22, CON-23).

use std::time::Duration;

use lockstep_reference::client::{Stream, Subscriber};
use lockstep_reference::connection::{
    Ending, Notice, Outgoing, Subscription, SubscriptionInput as Input,
    SubscriptionOutput as Output,
};
use lockstep_reference::subscribe::{
    Add, Binding, Cursor, Envelope, Frame, Mutate, Request, Topic,
};
use tokio::time::timeout;
use tonic::{Code, Status};

use crate::mock::{Call, Mock};
use crate::{K, catch_up, envelope, from_start, removal};

const MIB: usize = 1 << 20;
const FRAMES: u64 = 40;
/// The queue's 8 MiB, and what HTTP/2 holds on both sides.
const MOST_FRAMES_TAKEN: usize = 8 + 6;

fn large(id: u64) -> Envelope {
    envelope(1, id, &vec![0; MIB])
}

/// Sends 40 MiB, and waits until nothing more moves.
async fn flood(call: &Call) {
    for id in 1..=FRAMES {
        call.send(Frame::Envelopes { tag: 1, envelopes: vec![large(id)] });
    }
    assert!(timeout(K, call.cancelled()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_that_is_not_read_stops_at_its_byte_limit_and_loses_nothing() {
    let mut mock = Mock::start(Binding::V3);
    let mut subscriber = Subscriber::with_dialer(mock.dialer(), Binding::V3, vec![from_start(1)]);
    let mut call = mock.accept().await;
    call.mutate().await;
    flood(&call).await;
    assert!(call.frames_taken() <= MOST_FRAMES_TAKEN, "{}", call.frames_taken());
    assert_eq!(subscriber.next().await, Some(Notice::Connected));
    for id in 1..=FRAMES {
        assert!(subscriber.next().await == Some(Notice::Envelope(large(id))), "{id}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_is_not_read_stops_at_its_byte_limit_and_loses_nothing() {
    let mut mock = Mock::start(Binding::V3);
    let mut stream = Stream::open(mock.dialer()(), Binding::V3, removal(1)).await.unwrap();
    let call = mock.accept().await;
    flood(&call).await;
    assert!(call.frames_taken() <= MOST_FRAMES_TAKEN, "{}", call.frames_taken());
    for id in 1..=FRAMES {
        let expected = Frame::Envelopes { tag: 1, envelopes: vec![large(id)] };
        assert!(stream.next().await == Ok(expected), "{id}");
    }
}

#[tokio::test(start_paused = true)]
async fn waking_a_subscriber_that_is_not_read_adds_no_notices() {
    let mut mock = Mock::start(Binding::V3);
    let subscriber = Subscriber::with_dialer(mock.dialer(), Binding::V3, vec![from_start(1)]);
    let mut call = mock.accept().await;
    call.mutate().await;
    for id in 1..=2_000 {
        call.send(Frame::Envelopes { tag: 1, envelopes: vec![envelope(1, id, b"small")] });
    }
    assert!(timeout(K, call.cancelled()).await.is_err());
    subscriber.wake();
    assert!(timeout(10 * K, call.cancelled()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn mutates_that_were_given_up_do_not_pile_up() {
    let mut mock = Mock::start(Binding::V3);
    let stream = Stream::open(mock.dialer()(), Binding::V3, removal(1)).await.unwrap();
    let mut call = mock.accept().await;
    let handle = stream.handle();
    let removes = vec![Topic::new(vec![0; MIB])];
    for mutate_id in 0..60 {
        let mutate = Mutate { mutate_id, removes: removes.clone(), ..Mutate::default() };
        timeout(Duration::from_millis(10), handle.mutate(mutate)).await.ok();
    }
    handle.half_close();
    let mut requests = 0;
    while call.request().await.is_some() {
        requests += 1;
    }
    // The initial Mutate, the queue's 16 MiB, and what HTTP/2 holds.
    assert!(requests <= 1 + 16 + 6, "{requests}");
}

#[test]
fn changes_that_the_node_does_not_take_are_replaced_by_a_new_call() {
    let now = Duration::ZERO;
    let (mut subscription, _) = Subscription::open(vec![from_start(1)], 0, now);
    let topic = Topic::new(vec![0; MIB]);
    for _ in 0..20 {
        let add = Add { topic: topic.clone(), cursor: Cursor::default() };
        assert_eq!(subscription.step(now, Input::Add(vec![add])), []);
        assert_eq!(subscription.step(now, Input::Remove(vec![topic.clone()])), []);
    }
    assert_eq!(subscription.deadline(), Some(now));
    let disconnected = Output::Notice(Notice::Disconnected(Ending::Backlog));
    assert_eq!(subscription.step(now, Input::Tick), [Output::HangUp, disconnected]);

    assert_eq!(subscription.step(K, Input::Tick), [Output::Dial]);
    let only = Mutate { adds: vec![from_start(1)], mutate_id: 1, ..Mutate::default() };
    let sent = Output::Send(Outgoing::Request(Request::Mutate(only)));
    assert_eq!(subscription.step(K, Input::Room), [sent, Output::Notice(Notice::Connected)]);
    assert_eq!(subscription.step(K, Input::Room), []);
}

#[tokio::test(start_paused = true)]
async fn envelopes_that_cannot_be_read_are_counted() {
    let good = envelope(1, 1, b"good");
    let bad = Envelope { payload: vec![0x12, 0x00].into(), ..good.clone() };
    let mut mock = Mock::start(Binding::V3);

    let mut subscriber = Subscriber::with_dialer(mock.dialer(), Binding::V3, vec![from_start(1)]);
    let mut call = mock.accept().await;
    call.mutate().await;
    call.send(Frame::Envelopes { tag: 1, envelopes: vec![bad.clone(), bad.clone()] });
    call.replay(1, &[bad.clone(), good.clone()]);
    let expected = [
        Notice::Unreadable { envelopes: 2 },
        Notice::Unreadable { envelopes: 1 },
        Notice::Envelope(good.clone()),
        Notice::CaughtUp,
    ];
    assert_eq!(catch_up(&mut subscriber).await, expected);

    let mut stream = Stream::open(mock.dialer()(), Binding::V3, removal(1)).await.unwrap();
    let call = mock.accept().await;
    call.replay(1, &[bad, good.clone()]);
    assert_eq!(stream.next().await, Ok(Frame::Envelopes { tag: 1, envelopes: vec![good] }));
    assert_eq!(stream.unreadable(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_refuses_the_client_ends_the_subscription() {
    for code in [Code::PermissionDenied, Code::Unauthenticated] {
        let mut mock = Mock::start(Binding::V3);
        let mut subscriber = Subscriber::with_dialer(mock.dialer(), Binding::V3, Vec::new());
        let mut call = mock.accept().await;
        call.mutate().await;
        call.send_raw(Err(Status::new(code, "no")));
        assert_eq!(subscriber.next().await, Some(Notice::Connected));
        let ending = Ending::Status { code: code.into(), message: "no".into() };
        assert_eq!(subscriber.next().await, Some(Notice::Ended(ending)));
    }
}
