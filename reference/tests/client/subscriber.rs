//! A subscription across calls.

use std::time::Duration;

use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::{
    Closed, Ending, Notice, Outgoing, Subscription, SubscriptionInput as Input,
    SubscriptionOutput as Output,
};
use lockstep_reference::node::{Config, Node};
use lockstep_reference::subscribe::{Add, Binding, Cursor, Envelope, Frame, Request, Topic};
use lockstep_reference::wire::{self, Publisher};
use tokio::time::Instant;
use tonic::Status;
use tonic::transport::Endpoint;

use crate::mock::{Call, Mock};
use crate::{BINDINGS, K, from_start, topic};

async fn node(binding: Binding) -> (Node, Endpoint, Publisher) {
    let mut config = Config::default();
    config.listen.set_port(0);
    let node = Node::start(config).await.unwrap();
    let endpoint = Endpoint::try_from(format!("http://{}", node.address())).unwrap();
    let publisher = Publisher::new(endpoint.connect_lazy(), binding, 100);
    (node, endpoint, publisher)
}

async fn next_envelope(subscriber: &mut Subscriber) -> Envelope {
    loop {
        if let Notice::Envelope(envelope) = subscriber.next().await.unwrap() {
            return envelope;
        }
    }
}

/// Accepts a call, and returns it with the adds of its first Mutate.
async fn accept(mock: &mut Mock) -> (Call, Vec<Add>) {
    let mut call = mock.accept().await;
    call.send(Frame::Started { keepalive: K });
    let Some(Request::Mutate(mutate)) = call.request().await else { panic!() };
    (call, mutate.adds)
}

#[tokio::test]
async fn a_new_subscriber_resumes_from_saved_positions() {
    for binding in BINDINGS {
        let (_node, endpoint, publisher) = node(binding).await;
        for body in ["one", "two"] {
            publisher.publish(&topic(1), body.as_bytes()).await.unwrap();
        }
        let mut first = Subscriber::start(endpoint.clone(), binding, vec![from_start(1)]);
        let cursor = Cursor::from_iter([next_envelope(&mut first).await.position]);
        drop(first);

        let mut second =
            Subscriber::start(endpoint, binding, vec![Add { topic: topic(1), cursor }]);
        assert_eq!(wire::body(binding, &next_envelope(&mut second).await).unwrap(), "two");
        second.close();
        assert_eq!(second.add(vec![from_start(2)]), Err(Closed));
        assert_eq!(second.next().await, Some(Notice::CaughtUp));
        assert_eq!(
            [second.next().await, second.next().await],
            [Some(Notice::Ended(Ending::Finished)), None]
        );
    }
}

#[tokio::test]
async fn a_change_of_topics_discards_the_notices_that_it_outdates() {
    let (_node, endpoint, publisher) = node(Binding::D14n).await;
    for (number, body) in [(1, "a1"), (1, "a2"), (2, "b1"), (1, "a3")] {
        publisher.publish(&topic(number), body.as_bytes()).await.unwrap();
    }
    let mut subscriber =
        Subscriber::start(endpoint, Binding::D14n, vec![from_start(1), from_start(2)]);
    // The history came in one frame, so the rest of it is waiting behind this envelope.
    next_envelope(&mut subscriber).await;
    subscriber.remove(vec![topic(2)]).unwrap();
    subscriber.add(vec![from_start(1)]).unwrap();

    let mut bodies = Vec::new();
    while let Some(Notice::Envelope(envelope)) = subscriber.next().await {
        bodies.push(wire::body(Binding::D14n, &envelope).unwrap());
    }
    assert_eq!(bodies, ["a1", "a2", "a3"]);
}

#[tokio::test]
async fn a_refused_topic_ends_the_subscription_with_the_reason() {
    let (_node, endpoint, _) = node(Binding::V3).await;
    let bad = Add { topic: Topic::new(vec![0xff, 1]), cursor: Cursor::default() };
    let mut subscriber = Subscriber::start(endpoint, Binding::V3, vec![bad]);
    assert_eq!(subscriber.next().await, Some(Notice::Connected));
    let Some(Notice::Ended(Ending::Status { code: 3, message })) = subscriber.next().await else {
        panic!()
    };
    assert!(message.contains("ff01"), "{message}");
}

#[tokio::test(start_paused = true)]
async fn xip_case_11_waking_replaces_a_dead_call_and_resumes() {
    for binding in BINDINGS {
        let (_node, endpoint, publisher) = {
            tokio::time::resume();
            node(binding).await
        };
        publisher.publish(&topic(1), b"before").await.unwrap();
        let envelope =
            next_envelope(&mut Subscriber::start(endpoint, binding, vec![from_start(1)])).await;
        tokio::time::pause();

        let mut mock = Mock::start(binding);
        let mut subscriber = Subscriber::with_dialer(mock.dialer(), binding, vec![from_start(1)]);
        let (mut dead, _) = accept(&mut mock).await;
        dead.send(Frame::Envelopes { tag: 1, envelopes: vec![envelope.clone()] });
        assert_eq!(next_envelope(&mut subscriber).await, envelope);

        let woken = Instant::now();
        subscriber.wake();
        assert_eq!(dead.request().await, Some(Request::Ping(1)));
        assert_eq!(subscriber.next().await, Some(Notice::Disconnected(Ending::Silent)));
        let (_, adds) = accept(&mut mock).await;
        assert_eq!(adds, [Add { topic: topic(1), cursor: Cursor::from_iter([envelope.position]) }]);
        assert!((5_100..5_210).contains(&woken.elapsed().as_millis()));
    }
}

#[tokio::test(start_paused = true)]
async fn clients_that_fail_together_do_not_return_together() {
    let mut mock = Mock::start(Binding::V3);
    let _subscribers: Vec<_> =
        (0..20).map(|_| Subscriber::with_dialer(mock.dialer(), Binding::V3, Vec::new())).collect();
    for _ in 0..20 {
        accept(&mut mock).await.0.send_raw(Err(Status::unavailable("restarting")));
    }
    let failed = Instant::now();
    let mut calls = Vec::new();
    let mut waits = Vec::new();
    for _ in 0..20 {
        calls.push(mock.accept().await);
        waits.push(failed.elapsed().as_millis());
    }
    assert!(100 <= waits[0] && waits[0] + 10 < waits[19] && waits[19] <= 201, "{waits:?}");
}

fn numbered(number: u32) -> Add {
    Add { topic: Topic::new(number.to_be_bytes().to_vec()), cursor: Cursor::default() }
}

#[test]
fn many_topics_are_split_over_mutates() {
    let now = Duration::ZERO;
    let (mut subscription, _) = Subscription::open((0..25_000).map(numbered).collect(), 0, now);
    assert_eq!(subscription.step(now, Input::Add((25_000..36_000).map(numbered).collect())), []);
    let mut mutates = Vec::new();
    while let Some(Output::Send(Outgoing::Request(Request::Mutate(mutate)))) =
        subscription.step(now, Input::Room).first()
    {
        mutates.push((mutate.mutate_id, mutate.adds.len()));
    }
    assert_eq!(mutates, [(1, 10_000), (2, 10_000), (3, 5_000), (4, 10_000), (5, 1_000)]);
}
