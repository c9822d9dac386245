//! Callers that retry (INT-34), and the order of what had to be built again (INT-33).

use lockstep_reference::intents::Guard;
use lockstep_reference::mls::{Error, Options, Outcome, Request};
use tonic::Code;

use crate::gate::Gate;
use crate::{Network, add, apply, on, send, texts, ticket};

#[tokio::test]
async fn a_key_gives_one_request_and_its_first_outcome() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("bob");
    let alice = network.create();
    let bob = network.invite(&alice, on(&path)).await;
    let queued = ticket(bob.queue_once("k", send("m")).await);
    let write = Request::app_data("b", Some(Guard::Equals("a".into())));
    let superseded = bob.run_once("w", write.clone()).await.unwrap();
    assert!(matches!(superseded, Outcome::Superseded { .. }));
    drop(bob);

    let bob = network.open(on(&path)).group(alice.id()).unwrap();
    assert_eq!(ticket(bob.queue_once("k", send("m")).await), queued);
    let (one, two) = tokio::join!(bob.run_once("k", send("m")), bob.run_once("k", send("m")));
    assert_eq!([one.unwrap(), two.unwrap()], [Outcome::Applied, Outcome::Applied]);
    assert!(matches!(bob.run_once("k", send("other")).await, Err(Error::KeyReused)));
    let (one, two) = tokio::join!(bob.run_once("k2", send("m")), bob.run_once("k2", send("m")));
    assert_eq!([one.unwrap(), two.unwrap()], [Outcome::Applied, Outcome::Applied]);

    // The guard would pass now, and the first outcome stands all the same.
    apply(&bob, Request::app_data("a", None)).await;
    assert_eq!(bob.run_once("w", write).await.unwrap(), superseded);
    // Each group has keys of its own.
    let elsewhere = bob.client().create_group().unwrap();
    assert_eq!(elsewhere.run_once("k", send("other")).await.unwrap(), Outcome::Applied);

    apply(&alice, Request::Remove(vec![bob.client().inbox()])).await;
    assert_eq!(texts(&alice), ["m", "m"]);
    assert!(matches!(bob.sync().await, Err(Error::Removed)));
    assert_eq!(bob.run_once("k", send("m")).await.unwrap(), Outcome::Applied);
}

#[tokio::test]
async fn messages_keep_their_order_through_outages_and_rebuilds() {
    let network = Network::start().await;
    let gate = Gate::open(&network.endpoint).await;
    let alice = network.create();
    let bob = add(&alice, &gate.member(Options::default())).await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut sent = Vec::new();
    for number in 0..20 {
        match random.u8(..3) {
            0 => gate.fail("SendGroupMessages", Code::Unavailable),
            1 => gate.fail("QueryGroupMessages", Code::Unavailable),
            _ => gate.heal(),
        }
        sent.push(number.to_string());
        bob.run(send(&number.to_string())).await.unwrap();
        for _ in 0..random.choice([0, 1, 4]).unwrap() {
            apply(&alice, Request::RotateKeys).await;
        }
    }
    gate.heal();
    bob.sync().await.unwrap();
    alice.sync().await.unwrap();
    assert_eq!(texts(&alice), sent);
    assert_eq!(texts(&bob), sent);
}
