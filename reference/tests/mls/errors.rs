//! One group's trouble stops no other (INT-32), and no lasting error vanishes (INT-39).

use lockstep_reference::mls::{Error, Group, GroupId, Options, Outcome, Request};
use tokio::sync::mpsc;
use tonic::Code;

use crate::gate::{Fate, Gate};
use crate::{Network, add, apply, on, send, texts, ticket};

/// Bob's gate, and two groups that he is in: the creator's handle and his own for each.
async fn two_groups(network: &Network) -> (Gate, [Group; 2], [Group; 2]) {
    let gate = Gate::open(&network.endpoint).await;
    let bob = gate.member(Options::default());
    let theirs = [network.create(), network.create()];
    let his = [add(&theirs[0], &bob).await, add(&theirs[1], &bob).await];
    (gate, theirs, his)
}

fn assert_names(error: Error, bad: GroupId) {
    assert!(error.to_string().contains(&hex::encode(bad.0)), "{error}");
    let Error::Groups(errors) = error else { panic!("{error}") };
    assert_eq!(Vec::from_iter(errors.keys()), [&bad]);
    assert!(matches!(&errors[&bad], Error::Node(status) if status.code() == Code::Internal));
}

#[tokio::test]
async fn a_bad_group_is_named_and_the_others_sync() {
    let network = Network::start().await;
    let (gate, [bad, good], his) = two_groups(&network).await;
    let bob = his[0].client();
    let id = bad.id();
    gate.rule(move |call| if call.queries(id) { Fate::Fail(Code::Internal) } else { Fate::Pass });
    apply(&good, send("m")).await;
    let new = network.create();
    apply(&new, Request::Add(vec![bob.inbox()])).await;

    assert_names(bob.sync().await.unwrap_err(), id);
    assert_eq!(texts(&his[1]), ["m"]);
    assert_eq!(bob.group(new.id()).unwrap().state().unwrap(), new.state().unwrap());
}

#[tokio::test]
async fn groups_sync_although_the_welcomes_fail() {
    let network = Network::start().await;
    let (gate, [theirs, _], [his, _]) = two_groups(&network).await;
    gate.fail("QueryWelcomeMessages", Code::Internal);
    apply(&theirs, send("m")).await;
    assert!(matches!(his.client().sync().await, Err(Error::Node(_))));
    assert_eq!(texts(&his), ["m"]);
}

#[tokio::test]
async fn a_stream_names_a_bad_group_and_goes_on() {
    let network = Network::start().await;
    let (gate, [bad, good], his) = two_groups(&network).await;
    let id = bad.id();
    gate.rule(move |call| if call.queries(id) { Fate::Fail(Code::Internal) } else { Fate::Pass });
    let mut stream = his[0].client().stream().unwrap();
    apply(&bad, send("delayed")).await;
    assert_names(stream.next().await.unwrap_err(), id);

    let new = network.create();
    apply(&new, Request::Add(vec![his[0].client().inbox()])).await;
    for group in [good, new] {
        apply(&group, send("m")).await;
        assert_eq!(stream.next().await.unwrap().group, group.id());
    }
    gate.heal();
    assert_eq!(stream.next().await.unwrap().body, b"delayed");
}

#[tokio::test]
async fn no_call_waits_on_another_groups_request() {
    let network = Network::start().await;
    let (gate, [stuck, good], his) = two_groups(&network).await;
    let id = stuck.id();
    let (hung, mut hangs) = mpsc::unbounded_channel();
    gate.rule(move |call| {
        if !call.queries(id) {
            return Fate::Pass;
        }
        hung.send(()).ok();
        Fate::Hang
    });
    let bob = his[0].client().clone();
    let mut stream = bob.stream().unwrap();
    let sync = tokio::spawn(async move { bob.sync().await });
    hangs.recv().await.unwrap();

    apply(&his[1], send("out")).await;
    apply(&good, send("in")).await;
    for text in ["out", "in"] {
        assert_eq!(stream.next().await.unwrap().body, text.as_bytes());
    }
    assert!(!sync.is_finished());
}

#[tokio::test]
async fn a_stream_that_the_node_refuses_says_so() {
    let network = Network::start().await;
    let (gate, _, his) = two_groups(&network).await;
    for code in [Code::PermissionDenied, Code::Internal] {
        gate.fail("Subscribe", code);
        let error = his[0].client().stream().unwrap().next().await.unwrap_err();
        assert!(matches!(&error, Error::Node(status) if status.code() == code), "{error}");
    }
}

#[tokio::test]
async fn a_stream_that_is_dropped_lets_go_of_the_file() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("bob");
    let alice = network.create();
    let mut stream = network.invite(&alice, on(&path)).await.client().stream().unwrap();
    apply(&alice, send("m")).await;
    stream.next().await.unwrap();
    drop(stream);
    assert_eq!(texts(&network.open(on(&path)).group(alice.id()).unwrap()), ["m"]);
}

#[tokio::test]
async fn a_refusal_that_blocks_the_queue_is_an_error() {
    let network = Network::start().await;
    let (gate, _, [bob, _]) = two_groups(&network).await;
    gate.fail("SendGroupMessages", Code::Unavailable);
    let first = ticket(bob.run(send("one")).await);
    gate.fail("SendGroupMessages", Code::InvalidArgument);
    let second = ticket(bob.queue(send("two")).await);
    for error in [bob.sync().await.unwrap_err(), bob.client().wait(second).await.unwrap_err()] {
        let is_blocked = matches!(&error, Error::Blocked { group, reason } if *group == bob.id() && reason == "by the gate");
        assert!(is_blocked, "{error}");
    }

    gate.heal();
    bob.sync().await.unwrap();
    assert_eq!(bob.client().outcome(first).unwrap(), Outcome::Applied);
    assert_eq!(texts(&bob), ["one", "two"]);
}
