//! A node whose log is not the one that the members have read (INT-31).

use std::path::Path;

use lockstep_reference::mls::{Error, Group, Options, Outcome, Request, Stall};
use lockstep_reference::node::{Config, Node};
use tonic::transport::Endpoint;

use crate::gate::{Fate, Gate};
use crate::{Network, add, apply, assert_agree, send, texts, ticket};

async fn node_on(file: &Path) -> (Node, Endpoint) {
    let mut config = Config::default();
    config.listen.set_port(0);
    config.db = Some(file.display().to_string());
    let node = Node::start(config).await.unwrap();
    let endpoint = format!("http://{}", node.address()).try_into().unwrap();
    (node, endpoint)
}

async fn assert_stops(group: &Group) {
    let held = (group.state().unwrap(), texts(group));
    let outcome = group.run(send("into the void")).await.unwrap();
    assert!(
        matches!(outcome, Outcome::Stalled { cause: Stall::LogLost(id), .. } if id == group.id()),
        "{outcome:?}"
    );
    assert!(matches!(group.sync().await, Err(Error::LogLost(id)) if id == group.id()));
    assert_eq!((group.state().unwrap(), texts(group)), held);
}

#[tokio::test]
async fn members_stop_at_an_empty_log_and_go_on_when_theirs_is_back() {
    let network = Network::start().await;
    let gate = Gate::open(&network.endpoint).await;
    let alice = gate.member(Options::default()).create_group().unwrap();
    let bob = add(&alice, &gate.member(Options::default())).await;
    apply(&alice, Request::name("ahead of bob")).await;

    let empty = Network::start().await;
    gate.lead_to(&empty.endpoint);
    for group in [&alice, &bob] {
        assert_stops(group).await;
    }
    // Bob gives the node his key package again, and joins a new group on it.
    assert!(matches!(bob.client().sync().await, Err(Error::Groups(_))));
    let new = empty.create();
    apply(&new, Request::Add(vec![bob.client().inbox()])).await;
    assert!(matches!(bob.client().sync().await, Err(Error::Groups(errors)) if errors.len() == 1));
    assert_eq!(bob.client().group(new.id()).unwrap().state().unwrap(), new.state().unwrap());

    gate.lead_to(&network.endpoint);
    assert_agree(&[&alice, &bob]).await;
    assert_eq!(texts(&bob).len(), 2);
}

#[tokio::test]
async fn a_member_ahead_of_a_backup_stops_although_the_log_has_grown_again() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("node");
    let backup = directory.path().join("backup");
    let (node, endpoint) = node_on(&file).await;
    let gate = Gate::open(&endpoint).await;
    let alice = gate.member(Options::default()).create_group().unwrap();
    let bob = add(&alice, &gate.member(Options::default())).await;
    node.shutdown().await;
    let copy = format!("VACUUM INTO '{}'", backup.display());
    rusqlite::Connection::open(&file).unwrap().execute_batch(&copy).unwrap();

    let (node, endpoint) = node_on(&file).await;
    gate.lead_to(&endpoint);
    apply(&alice, send("lost")).await;
    let mut stream = alice.client().stream().unwrap();
    let (_restored, endpoint) = node_on(&backup).await;
    gate.lead_to(&endpoint);
    node.shutdown().await;

    for text in ["one", "two"] {
        apply(&bob, send(text)).await;
    }
    assert_stops(&alice).await;
    let error = stream.next().await.unwrap_err();
    assert!(
        matches!(&error, Error::Groups(errors) if matches!(errors[&alice.id()], Error::LogLost(_))),
        "{error}"
    );
}

#[tokio::test]
async fn an_attempt_that_was_acknowledged_and_lost_is_sent_again() {
    let network = Network::start().await;
    let gate = Gate::open(&network.endpoint).await;
    let alice = network.create();
    let bob = add(&alice, &gate.member(Options::default())).await;
    gate.rule(|call| if call.is_send() { Fate::Swallow } else { Fate::Pass });
    let queued = ticket(bob.run(send("m")).await);
    assert!(matches!(bob.sync().await, Err(Error::Node(_))));
    gate.heal();
    assert_eq!(bob.client().wait(queued).await.unwrap(), Outcome::Applied);
    alice.sync().await.unwrap();
    assert_eq!(texts(&alice), ["m"]);
}

#[tokio::test]
async fn a_welcome_that_was_acknowledged_and_lost_is_sent_again() {
    let network = Network::start().await;
    let gate = Gate::open(&network.endpoint).await;
    let alice = gate.member(Options::default()).create_group().unwrap();
    let bob = network.open(Options::default());
    bob.register().await.unwrap();
    gate.rule(|call| if call.method == "SendWelcomeMessages" { Fate::Swallow } else { Fate::Pass });
    apply(&alice, Request::Add(vec![bob.inbox()])).await;
    gate.heal();
    // A repeat is given only a moment, which a busy machine may not keep to.
    for _ in 0..16 {
        alice.sync().await.unwrap();
    }
    bob.sync().await.unwrap();
    assert_eq!(bob.group(alice.id()).unwrap().state().unwrap(), alice.state().unwrap());
}
