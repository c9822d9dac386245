//! A fork reaches the application wherever it looks, and a removal and an add heal it (MEM-24, MEM-25).

use std::fs;
use std::path::PathBuf;

use lockstep_reference::mls::{Client, Error, Group, GroupId, Handler, Outcome, Request, Standing};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tonic::Code;

use crate::gate::{Fate, Gate};
use crate::{Network, add, apply, assert_agree, on, refused, send, texts, ticket};

/// Makes a copy of Bob's file, after which he replaces his key package and commits. It gives the copy.
async fn lose_a_commit(network: &Network, alice: &Group, directory: &TempDir) -> PathBuf {
    let file = directory.path().join("bob");
    let copy = directory.path().join("copy");
    network.invite(alice, on(&file)).await;
    fs::copy(&file, &copy).unwrap();
    let bob = network.open(on(&file));
    bob.register().await.unwrap();
    apply(&bob.group(alice.id()).unwrap(), Request::app_data("lost", None)).await;
    copy
}

async fn remove_and_add(alice: &Group, bob: &Client) {
    apply(alice, Request::Remove(vec![bob.inbox()])).await;
    apply(alice, Request::Add(vec![bob.inbox()])).await;
}

fn assert_names_fork(error: Error, id: GroupId) {
    let Error::Groups(errors) = error else { panic!("{error}") };
    assert!(errors.len() == 1 && matches!(errors[&id], Error::Forked(named) if named == id));
}

#[tokio::test]
async fn syncs_and_calls_tell_of_a_fork_while_other_groups_go_on() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let alice = network.create();
    let copy = lose_a_commit(&network, &alice, &directory).await;
    let queued = {
        let bob = network.open(on(&copy)).group(alice.id()).unwrap();
        ticket(bob.queue(send("from before the start")).await)
    };
    let (heard, mut values) = mpsc::unbounded_channel();
    let mut options = on(&copy);
    options.callbacks.app_data = Some(Handler::new(move |_, change| {
        heard.send(change.new).unwrap();
        async {}
    }));
    let client = network.open(options);
    let bob = client.group(alice.id()).unwrap();

    assert_eq!(bob.run(send("unsent")).await.unwrap(), refused("forked"));
    assert_eq!(bob.standing(), Standing::Forked);
    assert_eq!(client.wait(queued).await.unwrap(), Outcome::Abandoned);
    assert!(matches!(bob.sync().await, Err(Error::Forked(_))));
    assert!(matches!(bob.run(send("refused")).await, Err(Error::Forked(_))));
    let other = network.create();
    apply(&other, Request::Add(vec![client.inbox()])).await;
    apply(&other, send("elsewhere")).await;
    assert_names_fork(client.sync().await.unwrap_err(), alice.id());
    assert_eq!(texts(&client.group(other.id()).unwrap()), ["elsewhere"]);

    apply(&alice, Request::app_data("present", None)).await;
    remove_and_add(&alice, &client).await;
    client.sync().await.unwrap();
    assert_eq!(values.try_recv().unwrap().unwrap(), b"present");
    apply(&bob, send("back")).await;
    assert_agree(&[&alice, &bob]).await;
    assert_eq!(texts(&alice), ["back"]);
}

#[tokio::test]
async fn one_sync_heals_a_member_that_was_added_again_before_it_was_restored() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let alice = network.create();
    let client = network.open(on(&lose_a_commit(&network, &alice, &directory).await));
    remove_and_add(&alice, &client).await;
    apply(&alice, send("welcome back")).await;
    client.sync().await.unwrap();
    assert_eq!(texts(&client.group(alice.id()).unwrap()), ["welcome back"]);
}

#[tokio::test]
async fn a_stream_tells_of_a_fork_once_uploads_through_an_outage_and_goes_on() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let alice = network.create();
    let copy = lose_a_commit(&network, &alice, &directory).await;
    let gate = Gate::open(&network.endpoint).await;
    let (tried, mut uploads) = mpsc::unbounded_channel();
    let mut failures = 2;
    gate.rule(move |call| {
        if call.method != "UploadKeyPackage" {
            return Fate::Pass;
        }
        if failures > 0 {
            failures -= 1;
            return Fate::Fail(Code::Unavailable);
        }
        tried.send(()).ok();
        Fate::Pass
    });
    let client = gate.member(on(&copy));
    let mut stream = client.stream().unwrap();
    assert_names_fork(stream.next().await.unwrap_err(), alice.id());
    uploads.recv().await.unwrap();

    apply(&alice, send("while forked")).await;
    remove_and_add(&alice, &client).await;
    apply(&alice, send("healed")).await;
    assert_eq!(stream.next().await.unwrap().body, b"healed");
}

#[tokio::test]
async fn two_copies_that_run_at_once_lose_no_message() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let [file, copy] = ["bob", "copy"].map(|name| directory.path().join(name));
    let alice = network.create();
    add(&alice, &network.open(on(&file))).await;
    fs::copy(&file, &copy).unwrap();
    let [one, two] = [file, copy].map(|path| network.open(on(&path)).group(alice.id()).unwrap());

    tokio::join!(apply(&one, send("one")), apply(&two, send("two")));
    alice.sync().await.unwrap();
    let mut shown = texts(&alice);
    shown.sort();
    assert_eq!(shown, ["one", "two"]);
    // The later of them has had to begin an epoch, which the other cannot follow.
    let synced = tokio::join!(one.sync(), two.sync());
    assert!(matches!(synced, (Ok(()), Err(Error::Forked(_))) | (Err(Error::Forked(_)), Ok(()))));
}
