//! The client's file as users keep it.

use serde_json::{Value, json};

use super::*;
use crate::cores::intents::{Form, SpentKeys, State};

/// A dump of a lone member's file. It has sent "hello" and written "old". Its guarded write of
/// "new" is built and not yet echoed, and "bye" waits behind that.
const VERSION_1: &str = include_str!("version-1.sql");

/// A member that found itself removed with two messages queued. It has registered
/// twice, and has read a message of its adder.
const VERSION_1_REMOVED: &str = include_str!("version-1-removed.sql");

fn open_dump(directory: &TempDir, dump: &str) -> (Engine, GroupId) {
    let path = directory.path().join("member");
    Connection::open(&path).unwrap().execute_batch(dump).unwrap();
    drop(Engine::open(Some(&path), None, Callbacks::default()).unwrap());
    // What is tested is the file that the migration has left.
    let member = Engine::open(Some(&path), None, Callbacks::default()).unwrap();
    let group = *member.groups.keys().next().unwrap();
    (member, group)
}

fn bodies(member: &Engine, group: GroupId) -> Vec<Vec<u8>> {
    member.messages(group).unwrap().into_iter().map(|message| message.body).collect()
}

#[test]
fn a_file_of_version_1_finishes_its_intents() {
    let directory = tempfile::tempdir().unwrap();
    let (mut alice, group) = open_dump(&directory, VERSION_1);
    let states: Vec<_> =
        alice.snapshot.borrow().groups[&group].unfinished.values().copied().collect();
    assert_eq!(states, [State::Published, State::ToPublish]);
    assert_eq!(alice.state(group).unwrap().app_data(), Some("old"));
    // The write that is built has spent a key of this epoch.
    let spent = alice.record(group).unwrap().pending.spent_keys;
    assert_eq!(spent, SpentKeys { application: 0, handshake: 1 });

    echo(&mut alice, group);
    for intent in (1..=4).map(IntentId) {
        assert_eq!(alice.outcome(Ticket { group, intent }).unwrap(), Outcome::Applied);
    }
    assert_eq!(alice.state(group).unwrap().app_data(), Some("new"));
    assert_eq!(bodies(&alice, group), [&b"hello"[..], b"bye"]);
}

#[test]
fn a_removed_member_of_version_1_ends_its_intents_and_replaces_its_key_packages() {
    let directory = tempfile::tempdir().unwrap();
    let (mut bob, group) = open_dump(&directory, VERSION_1_REMOVED);
    assert!(matches!(bob.landmark(group), Err(Error::Removed)));
    assert_eq!(bob.unfinished(group), []);
    for intent in [1, 2].map(IntentId) {
        let removed = Outcome::Refused { code: "removed".into() };
        assert_eq!(bob.outcome(Ticket { group, intent }).unwrap(), removed);
    }
    assert_eq!(bodies(&bob, group), [b"hello"]);
    assert_eq!(secrets::tree_keys(&bob), 0);

    let now = SystemTime::now();
    let package = bob.due_key_package(now).unwrap().unwrap();
    bob.uploaded(&package, now).unwrap();
    assert_eq!(secrets::key_packages(&bob), 3);
    bob.expire(Some(Landmark::START), now + GRACE).unwrap();
    assert_eq!(secrets::key_packages(&bob), 1);
}

#[test]
fn a_record_of_version_1_keeps_its_held_proposals_and_knows_its_own() {
    let mut table = Table::new(&["alice"]);
    let group = table.group;
    table.as_peer(|group| group.propose(&write("theirs")).ok().unwrap());
    let queued = table.call("alice", Change::Write(write("mine")), None);
    let request = table.member("alice").next_request(group).unwrap().unwrap();
    table.store(request[0].clone());
    table.catch_up("alice");

    let record = &mut table.member("alice").held(group).unwrap().record;
    let mut old = json!({ "queue": record.queue, "extras": record.pending });
    let held = old["queue"].as_object_mut().unwrap().remove("held").unwrap();
    let pairs = held.as_array().unwrap().iter().map(|held| json!([held["proposal"], held["own"]]));
    old["extras"]["held"] = pairs.collect::<Value>();
    let old = migration::record_of_version_2(&old.to_string(), SpentKeys::default()).unwrap();
    let Record { queue, pending, .. } =
        migration::record_of_version_3(old, Standing::Active).unwrap();
    assert_eq!(queue.proposals().count(), 2);
    assert_eq!(json!(queue), json!(record.queue));
    record.queue = queue;
    record.pending = pending;

    // Her own commit never reaches the log, so only the sweep can apply her write.
    table.sweep(Vec::new());
    table.catch_up("alice");
    assert_eq!(table.outcome("alice", &queued), Outcome::Applied);
    table.settle();
}

#[test]
fn the_welcomes_that_an_earlier_version_owed_stay_owed_by_their_adds() {
    let mut table = Table::new(&["alice"]);
    let group = table.group;
    let mut owed = [table.add("alice", "bob"), table.add("alice", "carol")];
    let record = table.member("alice").record(group).unwrap();
    let of_version_1 = json!({ "to": owed[0].to, "welcome": owed[0].welcome.data });
    let of_version_2 = json!({
        "to": owed[1].to,
        "sent_to": [],
        "intent": owed[1].intent,
        "welcome": owed[1].welcome.data,
        "metadata": owed[1].welcome.metadata,
    });
    let mut old =
        json!({ "queue": record.queue, "landmark": record.landmark, "pending": record.pending });
    old["pending"]["outbox"] = json!([of_version_1, of_version_2]);

    let migrated = migration::record_of_version_3(old, Standing::Active).unwrap();
    owed[0].welcome.metadata = Blob::default();
    assert_eq!(migrated.membership.outbox(), owed);
}

#[test]
fn a_message_that_is_sent_twice_is_shown_once() {
    let mut table = Table::new(&["alice"]);
    let message = table.member(PEER).message(b"once").unwrap();
    for _ in 0..2 {
        table.as_peer(|group| group.try_build(&message, Form::Single, &[]).ok().unwrap().remove(0));
    }
    table.catch_up("alice");
    assert_eq!(bodies(&table.members["alice"], table.group), [b"once"]);
}

#[test]
fn an_attempt_of_version_1_that_no_peer_can_open_is_not_believed() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("member");
    let outrun = r#"UPDATE openmls_group_data SET group_data = CAST(json_set(CAST(group_data AS TEXT),
        '$.message_secrets.secret_tree.handshake_sender_ratchets[0].EncryptionRatchet.generation',
        1010) AS BLOB) WHERE data_type = 'message_secrets'"#;
    Connection::open(&path).unwrap().execute_batch(&format!("{VERSION_1}{outrun}")).unwrap();
    let mut alice = Engine::open(Some(&path), None, Callbacks::default()).unwrap();
    let group = *alice.groups.keys().next().unwrap();
    for _ in 0..3 {
        echo(&mut alice, group);
    }
    let write = alice.outcome(Ticket { group, intent: IntentId(3) }).unwrap();
    assert_eq!(write, Outcome::Refused { code: "KeysSpent".into() });
    assert_eq!(bodies(&alice, group), [&b"hello"[..], b"bye"]);
}

#[test]
fn a_landmark_of_version_1_gains_its_digest_for_good() {
    let directory = tempfile::tempdir().unwrap();
    let (mut alice, group) = open_dump(&directory, VERSION_1);
    let confirmed = Landmark::of(alice.cursor(group), 7, b"envelope");
    alice.learn_landmark(group, confirmed).unwrap();
    alice.learn_landmark(group, Landmark::of(alice.cursor(group), 8, b"another")).unwrap();
    drop(alice);
    let alice =
        Engine::open(Some(&directory.path().join("member")), None, Callbacks::default()).unwrap();
    assert_eq!(alice.landmark(group).unwrap(), confirmed);
}

#[test]
fn a_step_writes_no_more_for_a_long_backlog() {
    let mut table = Table::new(&["alice"]);
    let group = table.group;
    let mut lengths = Vec::new();
    for queued in [1, 100] {
        for _ in 0..queued {
            let message = table.member("alice").message(b"text").unwrap();
            table.call("alice", message, None);
        }
        let alice = table.member("alice");
        let before = alice.db.total_changes();
        alice.next_request(group).unwrap().unwrap();
        let intents = alice.record(group).unwrap().queue.intents().len();
        lengths.push((intents, alice.db.total_changes() - before));
        alice.answer(group, Reply::Unknown);
        if queued == 1 {
            table.settle();
        }
    }
    assert_eq!(lengths[0], lengths[1]);
}

#[test]
fn a_group_whose_state_is_damaged_keeps_no_other_from_opening() {
    let mut table = Table::new(&["alice"]);
    let damaged = table.group;
    table.members["alice"]
        .db
        .execute_batch("UPDATE openmls_group_data SET group_data = x'00'")
        .unwrap();
    let sound = table.member("alice").create_group(Rules::Hardened).unwrap();
    table.restart("alice");
    assert!(matches!(table.members["alice"].state(damaged), Err(Error::Storage(_))));
    assert_eq!(table.members["alice"].state(sound).unwrap().epoch, 0);
}

#[cfg(unix)]
#[test]
fn a_new_file_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let table = Table::new(&["alice"]);
    for file in table.directory.path().read_dir().unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

/// Plays a node that stores each request, until there is no other.
fn echo(member: &mut Engine, group: GroupId) {
    while let Some(request) = member.next_request(group).unwrap() {
        member.answer(group, Reply::Ok);
        for envelope in request {
            member.receive(group, Landmark::at(member.cursor(group) + 1), &envelope, &[]).unwrap();
        }
    }
}
