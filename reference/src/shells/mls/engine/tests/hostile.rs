//! Envelopes that no careful member sends, storage that fails, and a database from a later version.

use openmls::prelude::tls_codec::Serialize as _;

use super::*;
use crate::cores::components::{ComponentType, Entry, Policy};

/// Alice skips the newest envelope: her cursor passes it, and nothing else changes.
fn assert_skipped(table: &mut Table) {
    let before = table.members["alice"].state(table.group).unwrap();
    table.catch_up("alice");
    let alice = &table.members["alice"];
    assert_eq!(alice.cursor(table.group), table.log.len() as u64);
    assert_eq!(alice.state(table.group).unwrap(), before);
    assert_eq!(alice.record(table.group).unwrap().queue.proposals().count(), 0);
}

/// The peer commits `draft` with these results, and does not merge it.
fn forge(table: &mut Table, draft: Draft, changes: &[(ComponentId, &[u8])]) {
    let changes = changes.iter().map(|&(id, value)| (id, Some(value.into()))).collect();
    table.as_peer(|group| group.commit(draft, &changes, &[]).ok().unwrap());
}

#[test]
fn malformed_and_unauthorised_envelopes_are_skipped() {
    let mut table = Table::new(&["alice"]);
    table.store(Blob(b"no MLS message".into()));
    assert_skipped(&mut table);

    let floor = Update::set(ComponentId::FLOOR, "200.0.0");
    table.as_peer(|group| group.propose(&floor).ok().unwrap());
    assert_skipped(&mut table);
    forge(
        &mut table,
        Draft { updates: vec![floor], ..Draft::default() },
        &[(ComponentId::FLOOR, b"200.0.0")],
    );
    assert_skipped(&mut table);

    let mut damaged = table.log.last().unwrap().clone();
    *damaged.0.last_mut().unwrap() ^= 1;
    table.store(damaged);
    assert_skipped(&mut table);

    let alice = (table.members["alice"].identity.leaf(), openmls::prelude::LeafNodeIndex::new(0));
    forge(&mut table, Draft { removes: vec![alice], ..Draft::default() }, &[]);
    assert_skipped(&mut table);

    let queued = table.call("alice", Change::Write(write("a")), None);
    table.settle();
    assert_eq!(table.outcome("alice", &queued), Outcome::Applied);
}

#[test]
fn group_context_extensions_are_refused_standalone_and_in_a_commit() {
    let mut table = Table::new(&["alice"]);
    table.as_peer(|GroupTransaction { mls, provider, identity, .. }| {
        let extensions = mls.extensions().clone();
        let (proposal, _) =
            mls.propose_group_context_extensions(provider, extensions, &identity.signer).unwrap();
        mls.clear_pending_proposals(provider.storage()).unwrap();
        Blob(proposal.tls_serialize_detached().unwrap())
    });
    assert_skipped(&mut table);
    table.as_peer(|GroupTransaction { mls, provider, identity, .. }| {
        let extensions = mls.extensions().clone();
        let (commit, ..) =
            mls.update_group_context_extensions(provider, extensions, &identity.signer).unwrap();
        Blob(commit.tls_serialize_detached().unwrap())
    });
    assert_skipped(&mut table);
}

#[test]
fn a_key_package_that_can_expire_is_refused_by_senders_and_receivers() {
    let mut table = Table::new(&["alice"]);
    let guest = Engine::open(None, None, Callbacks::default()).unwrap();
    let (provider, Identity { signer, inbox, key, .. }) =
        (Provider::new(&guest.db, &guest.crypto), &guest.identity);
    let builder = openmls::prelude::KeyPackage::builder()
        .leaf_node_capabilities(Scheme::Plain.capabilities());
    let bundle = builder
        .build(identity::CIPHERSUITE, &provider, signer, guest.identity.credential())
        .unwrap();
    let package = bundle.key_package().clone();
    assert!(!guest.is_key_package_of(*inbox, *key, &package.tls_serialize_detached().unwrap()));

    let entering = [components::Mutation::Insert(components::Key::Inbox(*inbox), build::MEMBER)];
    let update =
        Update::delta(ComponentId::MEMBERSHIP, components::Shape::InboxMap, &entering).unwrap();
    table.as_peer(|group| {
        let stored = group.dictionary();
        let changes = components::Group::open(&stored, group.client)
            .unwrap()
            .apply([update.proposal()])
            .unwrap();
        let draft = Draft {
            updates: vec![update],
            adds: vec![(guest.identity.leaf(), package)],
            ..Draft::default()
        };
        group.commit(draft, &changes, &[]).ok().unwrap()
    });
    assert_skipped(&mut table);
}

#[test]
fn a_receiver_refuses_a_write_before_its_registration() {
    let mut table = Table::new(&["alice"]);
    let peer = components::Key::Inbox(table.members[PEER].identity.inbox);
    let promote = [components::Mutation::Insert(peer, &[])];
    let promote =
        Update::delta(ComponentId::SUPER_ADMINS, components::Shape::InboxSet, &promote).unwrap();
    table.call("alice", Change::Update(vec![promote]), None);
    table.settle();

    let id = ComponentId(0xC000);
    let entry = Entry::new(ComponentType::String, [Policy::ALLOW; 3]);
    let updates = vec![Update::set(id, "early"), Update::register(id, &entry).unwrap()];
    table.as_peer(|group| {
        let stored = group.dictionary();
        let changes = components::Group::open(&stored, group.client)
            .unwrap()
            .apply(updates.iter().map(Update::proposal));
        group.commit(Draft { updates, ..Draft::default() }, &changes.unwrap(), &[]).ok().unwrap()
    });
    assert_skipped(&mut table);
}

#[test]
fn a_storage_error_changes_nothing_and_the_envelope_is_tried_again() {
    let mut table = Table::new(&["alice"]);
    // One failure comes inside openmls, after the ratchet has moved, and one after all its work.
    for (event, value) in [("INSERT ON openmls_group_data", "a"), ("UPDATE ON groups", "b")] {
        table.sweep(vec![write(value)]);
        let group = table.group;
        let alice = &table.members["alice"];
        let before = (alice.cursor(group), alice.state(group).unwrap());
        let fault = format!(
            "CREATE TRIGGER fault BEFORE {event} BEGIN SELECT RAISE(FAIL, 'disk full'); END"
        );
        alice.db.execute_batch(&fault).unwrap();
        assert!(
            matches!(table.receive("alice"), Err(Error::Storage(cause)) if cause.contains("disk full"))
        );

        let alice = &table.members["alice"];
        assert_eq!((alice.cursor(group), alice.state(group).unwrap()), before);
        alice.db.execute_batch("DROP TRIGGER fault").unwrap();
        table.settle();
        assert_eq!(table.members["alice"].state(group).unwrap().app_data(), Some(value));
    }
}

#[test]
fn a_storage_error_in_a_build_costs_no_attempt() {
    let mut table = Table::new(&["alice"]);
    let queued = table.call("alice", Change::Write(write("a")), None);
    let group = table.group;
    let alice = table.member("alice");
    let fault = "CREATE TRIGGER fault BEFORE INSERT ON openmls_group_data BEGIN SELECT RAISE(FAIL, 'x'); END";
    alice.db.execute_batch(fault).unwrap();
    for _ in 0..5 {
        assert!(matches!(alice.next_request(group), Err(Error::Storage(_))));
    }
    alice.db.execute_batch("DROP TRIGGER fault").unwrap();
    table.settle();
    assert_eq!(table.outcome("alice", &queued), Outcome::Applied);
}

#[cfg(feature = "node")]
#[tokio::test]
async fn a_request_that_storage_stops_says_so() {
    use crate::shells::mls::{Client, Options, Request, Stall};

    let mut config = crate::shells::node::Config::default();
    config.listen.set_port(0);
    let node = crate::shells::node::Node::start(config).await.unwrap();
    let endpoint = format!("http://{}", node.address()).try_into().unwrap();
    let client = Client::open(endpoint, Options::default()).unwrap();
    let group = client.create_group().unwrap();
    let fault =
        "CREATE TRIGGER fault BEFORE INSERT ON messages BEGIN SELECT RAISE(FAIL, 'disk full'); END";
    client.0.engine.run(|engine| Ok(engine.db.execute_batch(fault)?)).await.unwrap();

    let Ok(Outcome::Stalled { ticket, cause }) = group.run(Request::Send("m".into())).await else {
        panic!("it is not stalled");
    };
    assert_eq!(cause, Stall::Storage("disk full".into()));
    client.0.engine.run(|engine| Ok(engine.db.execute_batch("DROP TRIGGER fault")?)).await.unwrap();
    assert_eq!(client.wait(ticket).await.unwrap(), Outcome::Applied);
}

#[test]
fn an_intent_of_an_unknown_kind_is_kept_and_skipped() {
    let mut table = Table::new(&["alice"]);
    let future = table.call("alice", Change::RotateKeys, None);
    let rename =
        r#"UPDATE backlog SET intent = replace(intent, '"rotate_keys"', '{"teleport":[1]}')"#;
    table.members["alice"].db.execute_batch(rename).unwrap();
    table.restart("alice");

    let behind = table.call("alice", Change::Write(write("a")), None);
    table.settle();
    assert_eq!(
        (table.outcome("alice", &future), table.outcome("alice", &behind)),
        (future, Outcome::Applied)
    );
    let record: String = table.members["alice"]
        .db
        .query_row("SELECT intent FROM backlog", [], |row| row.get(0))
        .unwrap();
    assert!(record.contains(r#"{"teleport":[1]}"#));
}

#[test]
fn a_floor_above_the_client_pauses_it_with_its_cursor_held() {
    let mut table = Table::new(&["alice", "bob"]);
    table.member("alice").client.version = Version::new(101, 0, 0);
    table.call(
        "alice",
        Change::Write(Update::set(ComponentId::FLOOR, "101.0.0")),
        Some(Guard::Equals("100.0.0".into())),
    );
    table.publish("alice");
    assert!(matches!(table.receive("bob"), Err(Error::Paused)));
    for name in ["bob", PEER] {
        table.member(name).client.version = Version::new(101, 0, 0);
    }
    table.settle();
    let state = table.members["bob"].state(table.group).unwrap();
    assert_eq!(state.dictionary.get(ComponentId::FLOOR), Some(&b"101.0.0"[..]));
}

#[test]
fn changes_keep_their_stored_form() {
    let stored = r#"[{"message":"00"},{"write":{"component":32777,"payload":"61"}},{"update":[{"component":32772,"payload":null}]},{"add":["01"]},{"remove":[]},"rotate_keys"]"#;
    let changes = [
        Change::Message(Blob(vec![0])),
        Change::Write(write("a")),
        Change::Update(vec![Update::remove(ComponentId::NAME)]),
        Change::Add(vec![Blob(vec![1])]),
        Change::Remove(Vec::new()),
        Change::RotateKeys,
    ];
    assert_eq!(from_json::<Vec<Change>>(stored).unwrap(), changes);
}
