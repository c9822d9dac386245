//! What a removal ends (MEM-19), what it does not (MEM-8), and the way back (MEM-17).

use std::fs;

use futures_util::FutureExt;
use lockstep_reference::mls::{Error, Options, Outcome, Request};
use tonic::Code;

use crate::gate::{Fate, Gate};
use crate::{Network, add, apply, assert_agree, on, refused, send, texts, ticket};

#[tokio::test]
async fn a_removal_ends_the_requests_and_their_tickets_outlast_a_rejoin() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("bob");
    let gate = Gate::open(&network.endpoint).await;
    let alice = network.create();
    let bob = add(&alice, &gate.member(on(&path))).await;
    gate.fail("SendGroupMessages", Code::Unavailable);
    let mut tickets =
        vec![ticket(bob.run(send("sent")).await), ticket(bob.queue(Request::name("n")).await)];
    apply(&alice, Request::Remove(vec![bob.client().inbox()])).await;
    gate.heal();

    tickets.push(ticket(bob.queue(send("queued")).await));
    assert_eq!(bob.run(send("last")).await.unwrap(), refused("removed"));
    assert!(matches!(bob.run(send("too late")).await, Err(Error::Removed)));
    drop(bob);

    let bob = add(&alice, &gate.member(on(&path))).await;
    assert_eq!(bob.invited_by(), Some(alice.client().inbox()));
    assert_eq!(alice.invited_by(), None);
    for ticket in tickets {
        assert_eq!(bob.client().wait(ticket).await.unwrap(), refused("removed"));
    }
    apply(&bob, send("back")).await;
    assert_agree(&[&alice, &bob]).await;
    assert_eq!(texts(&alice), ["back"]);
}

#[tokio::test]
async fn a_removed_member_still_sends_the_welcomes_that_it_owes() {
    let network = Network::start().await;
    let gate = Gate::open(&network.endpoint).await;
    let alice = network.create();
    let bob = add(&alice, &gate.member(Options::default())).await;
    let carol = network.open(Options::default());
    let dave = network.open(Options::default());
    tokio::try_join!(carol.register(), dave.register()).unwrap();

    let unreachable = carol.inbox().0;
    gate.rule(move |call| {
        // A welcome names all its newcomers, and only the request's first field says whom it is for.
        let is_for_carol = call.request.windows(32).take(16).any(|key| key == unreachable);
        if call.method == "SendWelcomeMessages" && is_for_carol {
            Fate::Fail(Code::Internal)
        } else {
            Fate::Pass
        }
    });
    let adding = ticket(bob.run(Request::Add(vec![carol.inbox(), dave.inbox()])).await);
    apply(&bob, send("not held up")).await;
    add(&bob, &network.open(Options::default())).await;
    assert_eq!(bob.unfinished().unwrap().len(), 1, "a later Add has finished");
    dave.sync().await.unwrap();
    assert_eq!(texts(&dave.group(alice.id()).unwrap()), ["not held up"]);

    apply(&alice, Request::Remove(vec![bob.client().inbox()])).await;
    assert!(matches!(bob.sync().await, Err(Error::Node(_))));
    assert_eq!(bob.unfinished().unwrap().len(), 1);
    gate.heal();
    assert!(matches!(bob.sync().await, Err(Error::Removed)));
    assert_eq!(bob.unfinished().unwrap(), []);
    assert_eq!(bob.client().outcome(adding).unwrap(), Outcome::Applied);
    carol.sync().await.unwrap();
    assert_agree(&[&alice, &carol.group(alice.id()).unwrap()]).await;
}

#[tokio::test]
async fn a_removed_member_repeats_a_welcome_that_was_acknowledged_and_lost() {
    let network = Network::start().await;
    let gate = Gate::open(&network.endpoint).await;
    let alice = network.create();
    let bob = add(&alice, &gate.member(Options::default())).await;
    let carol = network.open(Options::default());
    carol.register().await.unwrap();
    gate.fail("SendWelcomeMessages", Code::Unavailable);
    ticket(bob.run(Request::Add(vec![carol.inbox()])).await);
    apply(&alice, Request::Remove(vec![bob.client().inbox()])).await;
    gate.rule(|call| if call.method == "SendWelcomeMessages" { Fate::Swallow } else { Fate::Pass });
    assert!(matches!(bob.sync().await, Err(Error::Removed)));
    gate.heal();
    // A repeat is given only a moment, which a busy machine may not keep to.
    for _ in 0..16 {
        assert!(matches!(bob.sync().await, Err(Error::Removed)));
    }
    carol.sync().await.unwrap();
    assert_agree(&[&alice, &carol.group(alice.id()).unwrap()]).await;
}

#[tokio::test]
async fn a_welcome_from_another_log_of_the_group_is_only_an_invitation() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("carol");
    let copy = directory.path().join("copy");
    let alice = network.create();
    let bob = network.invite(&alice, Options::default()).await;
    let inbox = bob.client().inbox();
    let carol = network.invite(&alice, on(&path)).await;
    apply(&alice, Request::Remove(vec![inbox])).await;
    carol.sync().await.unwrap();
    drop(carol);
    bob.client().sync().await.unwrap();
    let held = bob.state().unwrap();

    // A copy of Carol goes on in a log of her own, and only its welcome reaches the real node.
    fs::copy(&path, &copy).unwrap();
    let gate = Gate::open(&network.endpoint).await;
    gate.keep_sends_apart();
    let forked = gate.member(on(&copy)).group(alice.id()).unwrap();
    assert_eq!(forked.run(Request::Add(vec![inbox])).await.unwrap(), Outcome::Applied);

    bob.client().sync().await.unwrap();
    assert_eq!(bob.state().unwrap(), held);
    let [invitation] = &bob.client().invitations()[..] else { panic!("there is one invitation") };
    assert_eq!((invitation.group, invitation.invited_by), (alice.id(), forked.client().inbox()));

    add(&alice, bob.client()).await;
    assert_agree(&[&alice, &bob]).await;
    bob.client().decline(invitation).await.unwrap();
    assert!(matches!(bob.client().accept(invitation).await, Err(Error::UnknownInvitation)));
}

/// libxmtp#4085 and #2548.
#[tokio::test]
async fn streams_and_syncs_that_race_give_each_message_of_two_stays_once() {
    let network = Network::start().await;
    let alice = network.create();
    let bob = network.open(Options::default());
    bob.register().await.unwrap();
    let mut streams = [bob.stream().unwrap(), bob.stream().unwrap()];
    for text in ["first stay", "second stay"] {
        apply(&alice, Request::Add(vec![bob.inbox()])).await;
        apply(&alice, send(text)).await;
        tokio::try_join!(bob.sync(), bob.sync()).unwrap();
        apply(&alice, Request::Remove(vec![bob.inbox()])).await;
        apply(&alice, send("away")).await;
    }
    apply(&alice, Request::Add(vec![bob.inbox()])).await;
    apply(&alice, send("by the streams alone")).await;
    for stream in &mut streams {
        for text in ["first stay", "second stay", "by the streams alone"] {
            assert_eq!(stream.next().await.unwrap().body, text.as_bytes());
        }
    }
    assert_eq!(bob.invitations(), []);
}

#[tokio::test]
async fn a_sync_reads_a_group_that_another_sync_has_joined_under_it() {
    let network = Network::start().await;
    let alice = network.create();
    let bob = network.open(Options::default());
    let mut overtaken = Box::pin(bob.sync());
    assert!((&mut overtaken).now_or_never().is_none());
    let group = add(&alice, &bob).await;
    apply(&alice, send("unread")).await;
    overtaken.await.unwrap();
    assert_eq!(texts(&group), ["unread"]);
}

/// libxmtp#409 and #3945.
#[tokio::test]
async fn an_add_takes_all_its_newcomers_or_none_and_ignores_members() {
    let network = Network::start().await;
    let alice = network.create();
    let bob = network.open(Options::default());
    let unregistered = network.open(Options::default()).inbox();
    bob.register().await.unwrap();
    let added = alice.run(Request::Add(vec![bob.inbox(), unregistered])).await;
    assert!(matches!(added, Err(Error::NoKeyPackage(inbox)) if inbox == unregistered));
    apply(&alice, Request::Remove(vec![unregistered])).await;
    assert_eq!(alice.state().unwrap().epoch, 0);

    // Neither creator has registered, and both use Bob's one key package.
    let other = network.create();
    for group in [&alice, &other] {
        for _ in 0..2 {
            apply(group, Request::Add(vec![bob.inbox(), group.client().inbox()])).await;
        }
        assert_eq!(group.state().unwrap().epoch, 1);
    }
    bob.sync().await.unwrap();
    assert_eq!(bob.groups().len(), 2);
}

#[tokio::test]
async fn a_read_that_lags_makes_a_joiner_skip_no_stay() {
    let network = Network::start().await;
    let gate = Gate::open(&network.endpoint).await;
    let alice = network.create();
    let bob = gate.member(Options::default());
    bob.register().await.unwrap();
    apply(&alice, Request::Add(vec![bob.inbox()])).await;
    apply(&alice, send("first stay")).await;
    apply(&alice, Request::Remove(vec![bob.inbox()])).await;
    apply(&alice, Request::Add(vec![bob.inbox()])).await;

    // The node shows the later anchor, and then answers for the earlier with an empty log.
    let id = alice.id();
    let mut queries = 0;
    gate.rule(move |call| {
        queries += usize::from(call.queries(id));
        if call.queries(id) && queries == 2 { Fate::Swallow } else { Fate::Pass }
    });
    assert!(bob.sync().await.unwrap_err().is_outage());
    bob.sync().await.unwrap();
    assert_eq!(texts(&bob.group(id).unwrap()), ["first stay"]);
}
