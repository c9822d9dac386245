//! What is no longer needed leaves the file (INT-40).

use std::fs;

use super::*;

/// The key packages whose keys the member holds, but for the spare that it has never uploaded.
pub(super) fn key_packages(member: &Engine) -> usize {
    let query = "SELECT count(*) FROM openmls_key_packages, client
                 WHERE CAST(key_package_ref AS TEXT) IS NOT spare_key_package";
    member.db.query_row(query, [], |row| row.get(0)).unwrap()
}

pub(super) fn tree_keys(member: &Engine) -> usize {
    member
        .db
        .query_row("SELECT count(*) FROM openmls_epoch_keys_pairs", [], |row| row.get(0))
        .unwrap()
}

/// Whether the member's file, or its journal, holds these bytes anywhere.
fn is_on_disk(table: &Table, name: &str, bytes: &[u8]) -> bool {
    [name.to_owned(), format!("{name}-wal")].iter().any(|file| {
        let content = fs::read(table.directory.path().join(file)).unwrap_or_default();
        content.windows(bytes.len()).any(|window| window == bytes)
    })
}

#[test]
fn a_message_that_was_refused_leaves_no_trace() {
    let mut table = Table::new(&["alice"]);
    let group = table.group;
    let stored_form = hex::encode("never to be read");
    let message = table.member("alice").message(b"never to be read").unwrap();
    let queued = table.call("alice", message, None);
    table.member("alice").scrub().unwrap();
    assert!(is_on_disk(&table, "alice", stored_form.as_bytes()));

    let alice = table.member("alice");
    while alice.next_request(group).unwrap().is_some() {
        alice.answer(group, Reply::Refused("no".into()));
    }
    alice.scrub().unwrap();
    assert_eq!(table.outcome("alice", &queued), Outcome::Refused { code: "refused".into() });
    assert!(!is_on_disk(&table, "alice", stored_form.as_bytes()));
}

#[test]
fn a_write_that_was_refused_leaves_no_trace() {
    let mut table = Table::new(&["alice"]);
    let group = table.group;
    // openmls stores bytes as a JSON array.
    let stored_form = database::to_json(b"never to be written").unwrap();
    table.call("alice", Change::Write(write("never to be written")), Some(Guard::Absent));
    table.member("alice").next_request(group).unwrap();
    assert!(is_on_disk(&table, "alice", stored_form.as_bytes()));

    let alice = table.member("alice");
    alice.answer(group, Reply::Refused("no".into()));
    while alice.next_request(group).unwrap().is_some() {
        alice.answer(group, Reply::Refused("no".into()));
    }
    alice.scrub().unwrap();
    assert!(!is_on_disk(&table, "alice", stored_form.as_bytes()));
}

#[test]
fn a_removed_member_keeps_no_key_of_the_tree() {
    let mut table = Table::new(&["alice", "bob"]);
    assert_eq!(tree_keys(&table.members["bob"]), 1);
    table.remove("bob");
    table.catch_up("bob");
    assert_eq!(tree_keys(&table.members["bob"]), 0);
}

#[test]
fn a_key_package_is_kept_until_no_welcome_can_need_it() {
    let mut table = Table::new(&["alice"]);
    let group = table.group;
    let welcome = table.add("alice", "bob");
    let bob = table.member("bob");
    let start = SystemTime::now();
    let first = bob.key_package(start).unwrap();
    bob.uploaded(&first, start).unwrap();
    assert_eq!(key_packages(bob), 1, "registering again makes no new keys");
    let query = "SELECT json_extract(CAST(key_package AS TEXT), '$.private_init_key')
                 FROM openmls_key_packages, client WHERE CAST(key_package_ref AS TEXT) != spare_key_package";
    let private_key: String = bob.db.query_row(query, [], |row| row.get(0)).unwrap();

    // However long the node lacks its successor, it may hand this one out.
    let later = start + 2 * GRACE;
    let second = bob.key_package(later).unwrap();
    bob.expire(Some(Landmark::START), later + 2 * GRACE).unwrap();
    assert_eq!(key_packages(bob), 2);

    bob.uploaded(&second, later).unwrap();
    bob.expire(Some(Landmark::START), later + GRACE / 2).unwrap();
    bob.deliver(&welcome);
    assert!(bob.join_any(group), "a late welcome is joined");
    // The log of welcomes has not been read to its end.
    bob.expire(None, later + GRACE).unwrap();
    assert_eq!(key_packages(bob), 2);
    assert!(is_on_disk(&table, "bob", &private_key.as_bytes()[..60]));

    let bob = table.member("bob");
    bob.expire(Some(bob.welcome_landmark()), later + GRACE).unwrap();
    assert_eq!(key_packages(bob), 1);
    assert!(!is_on_disk(&table, "bob", &private_key.as_bytes()[..60]));
}

#[test]
fn a_key_package_that_was_used_is_replaced_after_a_day() {
    let mut table = Table::new(&["alice"]);
    let welcome = table.add("alice", "bob");
    let bob = table.member("bob");
    let now = SystemTime::now();
    let package = bob.key_package(now).unwrap();
    bob.uploaded(&package, now).unwrap();
    assert_eq!(bob.due_key_package(now + GRACE).unwrap(), None);
    bob.deliver(&welcome);
    assert_eq!(bob.due_key_package(now).unwrap(), None);
    assert!(bob.due_key_package(now + GRACE / 29).unwrap().is_some_and(|next| next != package));
}

#[test]
fn the_file_overwrites_what_it_deletes_and_is_flushed_to_the_drive() {
    let table = Table::new(&["alice"]);
    for pragma in ["secure_delete", "fullfsync"] {
        let db = &table.members["alice"].db;
        assert!(
            db.pragma_query_value(None, pragma, |row| row.get::<_, bool>(0)).unwrap(),
            "{pragma}"
        );
    }
}
