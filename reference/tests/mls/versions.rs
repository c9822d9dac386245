//! Envelopes of a version that the client does not know (MEM-12).

use lockstep_reference::mls::{Error, Group, Options, Outcome, Request, Stall};
use lockstep_reference::node::store::Draft;
use lockstep_reference::subscribe::{Binding, Topic};

use crate::gate::{Fate, Gate};
use crate::{Network, add, apply};

/// Stores `count` envelopes whose only field has a number that no version has.
async fn store_unknown(network: &Network, kind: u8, identifier: &[u8], count: usize) {
    let topic = Topic::new([&[kind], identifier].concat());
    let draft =
        |_| Draft { topic: topic.clone(), digest: None, seal: Box::new(|_| vec![0x7a, 0].into()) };
    network.store.append(Binding::V3, kind.into(), (0..count).map(draft).collect()).await.unwrap();
}

#[tokio::test]
async fn a_group_is_read_up_to_an_unknown_envelope_and_pauses_there() {
    let network = Network::start().await;
    let alice = network.create();
    let bob = network.invite(&alice, Options::default()).await;
    apply(&alice, Request::Send("before".into())).await;
    store_unknown(&network, 0, &alice.id().0, 1).await;

    assert!(matches!(bob.sync().await, Err(Error::Paused)));
    assert_eq!(bob.messages().unwrap().len(), 1);
    // The member's other groups go on.
    add(&network.create(), bob.client()).await;
}

#[tokio::test]
async fn a_full_page_of_unknown_welcomes_hides_no_later_one() {
    let network = Network::start().await;
    let (alice, bob) = (network.create(), network.open(Options::default()));
    store_unknown(&network, 1, &bob.inbox().0, 100).await;
    assert_eq!(add(&alice, &bob).await.state().unwrap(), alice.state().unwrap());
}

#[tokio::test]
async fn a_welcome_of_an_unknown_version_is_joined_once_it_is_understood() {
    let network = Network::start().await;
    let gate = Gate::open(&network.endpoint).await;
    let bob = gate.member(Options::default());
    let first = network.create();
    bob.register().await.unwrap();
    apply(&first, Request::Add(vec![bob.inbox()])).await;

    gate.rule(|call| {
        if call.method == "QueryWelcomeMessages" { Fate::HideFirstVersion } else { Fate::Pass }
    });
    let second = network.create();
    apply(&second, Request::Add(vec![bob.inbox()])).await;
    bob.sync().await.unwrap();
    assert_eq!(bob.groups().iter().map(Group::id).collect::<Vec<_>>(), [second.id()]);

    gate.heal();
    bob.sync().await.unwrap();
    assert_eq!(bob.group(first.id()).unwrap().state().unwrap(), first.state().unwrap());
}

#[tokio::test]
async fn a_request_of_a_paused_group_says_why_it_waits() {
    let network = Network::start().await;
    let alice = network.create();
    store_unknown(&network, 0, &alice.id().0, 1).await;
    let Ok(Outcome::Stalled { ticket, cause: Stall::Paused }) =
        alice.run(Request::RotateKeys).await
    else {
        panic!("it is not stalled");
    };
    assert!(matches!(alice.client().wait(ticket).await, Err(Error::Paused)));
}
