//! What a user can do with a group.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lockstep_reference::components::*;
use lockstep_reference::intents::{Guard, IntentId};
use lockstep_reference::mls::{Error, Options, Outcome, Request, Update};
use lockstep_reference::node::Config;

use crate::{Network, add, app_data, apply, assert_agree, refused};

const TAGS: ComponentId = ComponentId(0xC000);

fn register_and_write() -> Vec<Update> {
    let entry = Entry::new(ComponentType::ByteSet, [Policy::ALLOW, Policy::DENY, Policy::ADMIN]);
    let insert = [Mutation::Insert(Key::Bytes(b"red"), &[])];
    vec![
        Update::register(TAGS, &entry).unwrap(),
        Update::delta(TAGS, Shape::ByteSet, &insert).unwrap(),
    ]
}

#[tokio::test]
async fn members_come_talk_leave_and_return() {
    let network = Network::start().await;
    let alice = network.create();
    apply(&alice, Request::Send("before".into())).await;
    let bob = network.invite(&alice, Options::default()).await;
    let carol = network.invite(&bob, Options::default()).await;
    let [a, b, c] = [&alice, &bob, &carol].map(|group| group.client().inbox());
    apply(&carol, Request::Send("hello".into())).await;
    apply(&alice, Request::name("Lunch")).await;
    apply(&bob, Request::RotateKeys).await;
    apply(&bob, Request::Add(vec![c, c])).await;
    assert_agree(&[&alice, &bob, &carol]).await;
    assert_eq!(
        (bob.state().unwrap().name(), bob.state().unwrap().members),
        (Some("Lunch"), vec![a, b, c])
    );

    assert_eq!(
        bob.run(Request::Remove(vec![c])).await.unwrap(),
        refused("InsufficientPermissions")
    );
    apply(&alice, Request::Update(vec![Update::admin(b, true).unwrap()])).await;
    bob.sync().await.unwrap();
    assert_eq!(
        bob.run(Request::Remove(vec![a])).await.unwrap(),
        refused("InsufficientPermissions")
    );
    apply(&bob, Request::Remove(vec![c])).await;
    apply(&alice, Request::Send("secret".into())).await;
    assert!(matches!(carol.sync().await, Err(Error::Removed)));
    assert!(matches!(carol.run(Request::RotateKeys).await, Err(Error::Removed)));

    add(&alice, carol.client()).await;
    apply(&carol, Request::Send("back".into())).await;
    assert_agree(&[&alice, &bob, &carol]).await;
    let heard = |group: &lockstep_reference::mls::Group| -> Vec<_> {
        group
            .messages()
            .unwrap()
            .into_iter()
            .map(|message| (message.sender, message.body))
            .collect()
    };
    assert_eq!(heard(&bob), [(c, "hello".into()), (a, "secret".into()), (c, "back".into())]);
    assert_eq!(heard(&carol), [(c, "hello".into()), (c, "back".into())]);
    let stranger = InboxId([7; 32]);
    assert!(
        matches!(alice.run(Request::Add(vec![stranger])).await, Err(Error::NoKeyPackage(who)) if who == stranger)
    );
}

#[tokio::test]
async fn a_guard_is_checked_on_queueing_and_on_building() {
    let network = Network::start().await;
    let alice = network.create();
    let bob = network.invite(&alice, Options::default()).await;
    apply(&alice, Request::app_data("a", Some(Guard::Absent))).await;
    for intent in [Some(IntentId(1)), None] {
        let superseded = Outcome::Superseded {
            group: bob.id(),
            intent,
            expected: None,
            actual: Some("a".into()),
        };
        assert_eq!(bob.run(Request::app_data("b", Some(Guard::Absent))).await.unwrap(), superseded);
    }
    apply(&bob, Request::app_data("x".repeat(8192), Some(Guard::Equals("a".into())))).await;
    assert_eq!(
        bob.run(Request::app_data("x".repeat(8193), None)).await.unwrap(),
        refused("too_long")
    );
    assert_eq!(
        bob.run(Request::name("x".repeat(101))).await.unwrap(),
        refused("TooManyCharacters")
    );
    assert_agree(&[&alice, &bob]).await;
}

#[tokio::test]
async fn register_then_write_needs_the_floor_and_that_order() {
    let network = Network::start().await;
    let hardened = network.create();
    let legacy = hardened.client().create_group_with(Rules::Core).unwrap();
    let bob = network.invite(&hardened, Options::default()).await;
    assert_eq!(
        legacy.run(Request::Update(register_and_write())).await.unwrap(),
        refused("UnknownComponent")
    );
    let backwards = register_and_write().into_iter().rev().collect();
    assert_eq!(
        hardened.run(Request::Update(backwards)).await.unwrap(),
        refused("WriteBeforeRegister")
    );
    assert_eq!(
        bob.run(Request::Update(register_and_write())).await.unwrap(),
        refused("InsufficientPermissions")
    );

    let epoch = hardened.state().unwrap().epoch;
    apply(&hardened, Request::Update(register_and_write())).await;
    assert_agree(&[&hardened, &bob]).await;
    let state = bob.state().unwrap();
    assert_eq!((state.epoch, state.dictionary.get(TAGS)), (epoch + 1, Some(&b"\x04\x03red"[..])));

    let delete =
        Update::delta(TAGS, Shape::ByteSet, &[Mutation::Delete(Key::Bytes(b"red"))]).unwrap();
    assert_eq!(
        bob.run(Request::Update(vec![delete])).await.unwrap(),
        refused("InsufficientPermissions")
    );
    for update in register_and_write() {
        apply(&legacy, Request::Update(vec![update])).await;
    }
}

#[tokio::test]
async fn concurrent_map_deltas_both_apply() {
    let network = Network::start().await;
    let alice = network.create();
    let bob = network.invite(&alice, Options::default()).await;
    let entry = Entry::new(ComponentType::ByteMap, [Policy::ALLOW; 3]);
    apply(&alice, Request::Update(vec![Update::register(TAGS, &entry).unwrap()])).await;
    bob.sync().await.unwrap();

    let put = |key: &[u8]| {
        Update::delta(TAGS, Shape::ByteMap, &[Mutation::Insert(Key::Bytes(key), b"v")]).unwrap()
    };
    tokio::join!(
        apply(&alice, Request::Update(vec![put(b"a")])),
        apply(&bob, Request::Update(vec![put(b"b")]))
    );
    assert_eq!(
        bob.run(Request::Update(vec![put(b"c"), put(b"c")])).await.unwrap(),
        refused("DuplicateProposal")
    );
    assert_agree(&[&alice, &bob]).await;
    assert_eq!(bob.state().unwrap().dictionary.get(TAGS), Some(&b"\x08\x01a\x01v\x01b\x01v"[..]));
}

#[tokio::test]
async fn an_outage_leaves_the_outcome_unknown() {
    let network = Network::start().await;
    let offline = Arc::new(AtomicBool::new(true));
    let (mut options, is_offline) = (Options::default(), offline.clone());
    options.lose = Some(Arc::new(move |_| is_offline.load(Ordering::Relaxed).then_some(0)));
    let alice = network.create();
    let bob = network.invite(&alice, options).await;

    let Outcome::Unknown(ticket) = bob.run(Request::app_data("b", None)).await.unwrap() else {
        panic!()
    };
    for _ in 0..10 {
        assert!(matches!(bob.sync().await, Err(Error::Node(_))));
    }
    assert_eq!(bob.client().outcome(ticket).unwrap(), Outcome::Unknown(ticket));
    offline.store(false, Ordering::Relaxed);
    assert_eq!(bob.client().wait(ticket).await.unwrap(), Outcome::Applied);
    assert_agree(&[&alice, &bob]).await;
    assert_eq!(app_data(&alice).unwrap(), "b");

    network.node.shutdown().await;
    assert!(matches!(alice.run(Request::RotateKeys).await, Ok(Outcome::Unknown(_))));
}

#[tokio::test]
async fn a_request_is_judged_by_the_present_group_and_not_a_stale_one() {
    let network = Network::start().await;
    let alice = network.create();
    let bob = network.invite(&alice, Options::default()).await;
    let carol = network.invite(&bob, Options::default()).await.client().inbox();
    apply(&alice, Request::Remove(vec![carol])).await;
    assert_eq!(alice.state().unwrap().members.len(), 2);

    // Bob has not heard that he is an admin, and the outage must not make that a refusal.
    apply(&alice, Request::Update(vec![Update::admin(bob.client().inbox(), true).unwrap()])).await;
    network.node.shutdown().await;
    let Outcome::Unknown(ticket) = bob.run(Request::Remove(vec![carol])).await.unwrap() else {
        panic!()
    };
    for _ in 0..5 {
        assert!(matches!(bob.sync().await, Err(Error::Node(_))));
    }
    assert_eq!(bob.client().outcome(ticket).unwrap(), Outcome::Unknown(ticket));
}

#[tokio::test]
async fn a_request_that_can_never_be_sent_blocks_nothing() {
    let network = Network::start().await;
    let alice = network.create();
    let floor = Request::Write(ComponentId::FLOOR, "101.0.0".into(), None);
    assert_eq!(alice.run(floor).await.unwrap(), refused("ProtocolVersionTooLow"));
    let entry = Entry::new(ComponentType::Bytes, [Policy::ALLOW; 3]);
    let huge = vec![Update::register(TAGS, &entry).unwrap(), Update::set(TAGS, vec![0; 1 << 20])];
    assert_eq!(alice.run(Request::Update(huge)).await.unwrap(), refused("too_long"));
    apply(&alice, Request::RotateKeys).await;
}

#[tokio::test]
async fn a_stream_follows_groups_that_are_joined_later() {
    let network = Network::start().await;
    let bob = network.open(Options::default());
    bob.register().await.unwrap();
    let mut stream = bob.stream().unwrap();
    for alice in [network.create(), network.create()] {
        apply(&alice, Request::Add(vec![bob.inbox()])).await;
        for body in ["first", "after a commit"] {
            let send = async {
                apply(&alice, Request::Send(body.into())).await;
                apply(&alice, Request::RotateKeys).await;
            };
            let message = tokio::join!(stream.next(), send).0.unwrap();
            assert_eq!((message.group, message.body), (alice.id(), body.into()));
        }
    }
}

#[tokio::test]
async fn a_stream_of_several_groups_stays_inside_the_limit_on_mutates() {
    let directory = tempfile::tempdir().unwrap();
    let (mut config, trace) = (Config::default(), directory.path().join("trace"));
    config.limits.mutates_per_second = 2;
    config.record = Some(trace.clone());
    let network = Network::with(config).await;
    let (groups, bob) = ([(); 3].map(|()| network.create()), network.open(Options::default()));
    for group in &groups {
        add(group, &bob).await;
    }
    let last = groups.iter().max_by_key(|group| group.id()).unwrap();
    apply(last, Request::Send("hello".into())).await;

    assert_eq!(bob.stream().unwrap().next().await.unwrap().body, b"hello");
    assert_eq!(std::fs::read_to_string(trace).unwrap().matches(r#""event":"open""#).count(), 1);
}
