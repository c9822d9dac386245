//! The client's file as users keep it.

use super::*;
use crate::intents::State;

/// A dump of a lone member's file. It has sent "hello" and written "old". Its guarded write of
/// "new" is built and not yet echoed, and "bye" waits behind that.
const VERSION_1: &str = include_str!("version-1.sql");

#[test]
fn a_file_of_version_1_finishes_its_intents() {
    let directory = tempfile::tempdir().unwrap();
    Connection::open(directory.path().join("alice")).unwrap().execute_batch(VERSION_1).unwrap();
    let mut alice =
        Engine::open(Some(&directory.path().join("alice")), Callbacks::default()).unwrap();
    let [group] = alice.groups()[..] else { panic!("there is one group") };
    let states: Vec<_> =
        alice.record(group).unwrap().queue.intents().iter().map(Intent::state).collect();
    assert_eq!(states, [State::Published, State::ToPublish]);
    assert_eq!(alice.state(group).unwrap().app_data(), Some("old"));

    let tickets = alice.unfinished(group).unwrap();
    echo(&mut alice, group);
    for ticket in tickets {
        assert_eq!(alice.outcome(ticket).unwrap(), Outcome::Applied);
    }
    assert_eq!(alice.state(group).unwrap().app_data(), Some("new"));
    let bodies: Vec<_> =
        alice.messages(Some(group), 0).unwrap().into_iter().map(|(_, m)| m.body).collect();
    assert_eq!(bodies, [&b"hello"[..], b"bye"]);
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
    while let Some(request) = member.publish(group).unwrap() {
        member.reply(group, Reply::Ok).unwrap();
        for envelope in request {
            member.receive(group, member.cursor(group).unwrap() + 1, &envelope).unwrap();
        }
        member.follow_up(group).unwrap();
    }
}
