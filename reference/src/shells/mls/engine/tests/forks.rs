//! A member whose file is replaced by an older copy (MEM-23 to MEM-27).

use std::fs;

use super::*;
use crate::cores::components::{Key, Mutation, Shape};
use crate::cores::intents::Form;
use crate::shells::wire::{ContentType, private_message};

impl Table {
    pub(super) fn back_up(&mut self, name: &str) -> Vec<u8> {
        self.members.remove(name);
        let backup = fs::read(self.directory.path().join(name)).unwrap();
        self.restart(name);
        backup
    }

    pub(super) fn restore(&mut self, name: &str, backup: &[u8]) {
        self.members.remove(name);
        fs::write(self.directory.path().join(name), backup).unwrap();
        self.restart(name);
    }

    /// Bob commits, is restored to before that, and reads the log.
    fn fork_bob(&mut self) -> Vec<u8> {
        let backup = self.back_up("bob");
        self.commit_alone("bob", Change::RotateKeys, None);
        self.restore("bob", &backup);
        self.sync("bob");
        assert_eq!(self.standing("bob"), Standing::Forked);
        backup
    }

    /// Alice removes Bob, `adder` adds him, and all agree again.
    fn heal_bob(&mut self, adder: &str) {
        self.remove("bob");
        let welcome = self.add(adder, "bob");
        assert!(self.offer("bob", &welcome));
        assert_eq!(self.standing("bob"), Standing::Active);
        self.say("bob", "back");
        self.settle();
        assert_eq!(self.texts("alice").last().unwrap(), "back");
    }
}

#[test]
fn a_fork_ends_each_open_intent_truthfully_and_outlasts_a_restart() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    let inherited = table.call("bob", Change::Write(write("lost")), Some(Guard::Absent));
    let backup = table.back_up("bob");
    table.settle();
    table.restore("bob", &backup);
    let held = table.members["bob"].state(group).unwrap();

    let unsent = table.queue_text("bob", "unsent");
    table.sync("bob");
    table.restart("bob");
    assert_eq!(table.standing("bob"), Standing::Forked);
    assert_eq!(table.members["bob"].state(group).unwrap(), held);
    assert_eq!(table.outcome("bob", &inherited), Outcome::Abandoned);
    assert_eq!(table.outcome("bob", &unsent), Outcome::Refused { code: "forked".into() });
    let call = table.member("bob").call(group, Change::RotateKeys, None, None);
    assert!(matches!(call, Err(Error::Forked(id)) if id == group));

    table.heal_bob("alice");
    assert_eq!(table.outcome("bob", &inherited), Outcome::Abandoned);
    assert_eq!(table.texts("alice"), ["back"]);
}

#[test]
fn a_message_that_was_sent_before_the_fork_was_read_is_abandoned() {
    let mut table = Table::new(&["alice", "bob"]);
    let backup = table.back_up("bob");
    // Its proposal is what he meets first.
    table.commit_alone("bob", Change::Write(write("lost")), None);
    table.restore("bob", &backup);
    let sent = table.queue_text("bob", "sent");
    table.publish("bob");
    table.sync("bob");
    assert_eq!(table.outcome("bob", &sent), Outcome::Abandoned);
    table.catch_up("alice");
    assert_eq!(table.texts("alice"), ["sent"], "so it must not have been reported as failed");
}

#[test]
fn a_copy_that_holds_the_attempt_applies_its_commit_and_sends_its_welcome() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    table.restart("carol");
    let package = Blob(table.member("carol").key_package(SystemTime::now()).unwrap());
    table.call("bob", Change::Add(vec![package]), None);
    table.publish("bob");
    let backup = table.back_up("bob");
    table.commit_alone("bob", Change::RotateKeys, None);
    table.publish("bob");
    table.catch_up("bob");

    table.restore("bob", &backup);
    table.sync("bob");
    assert_eq!(table.standing("bob"), Standing::Forked);
    let welcome = table.members["bob"].outbox(group).unwrap().remove(0);
    assert!(table.offer("carol", &welcome));
    table.heal_bob("carol");
}

#[test]
fn a_member_that_the_lost_commit_added_can_heal_the_fork() {
    let mut table = Table::new(&["alice", "bob"]);
    let backup = table.back_up("bob");
    let welcome = table.add("bob", "carol");
    assert!(table.offer("carol", &welcome));
    table.restore("bob", &backup);
    table.heal_bob("carol");
}

#[test]
fn a_copy_from_before_a_join_or_from_between_two_stays_forks_and_heals() {
    let mut table = Table::new(&["alice"]);
    let first = table.add("alice", "bob");
    let before_joining = table.back_up("bob");
    assert!(table.offer("bob", &first));
    table.remove("bob");
    table.sync("bob");
    let while_removed = table.back_up("bob");
    let second = table.add("alice", "bob");
    assert!(table.offer("bob", &second));
    table.say("alice", "second stay");
    table.commit_alone("bob", Change::RotateKeys, None);

    for backup in [while_removed, before_joining] {
        table.restore("bob", &backup);
        table.member("bob").deliver(&first);
        table.member("bob").deliver(&second);
        table.sync("bob");
        assert_eq!(table.standing("bob"), Standing::Forked);
        assert_eq!(table.texts("bob"), ["second stay"]);
    }
    table.heal_bob("alice");
}

#[test]
fn a_member_that_is_restored_twice_is_healed_twice() {
    let mut table = Table::new(&["alice", "bob"]);
    let backup = table.fork_bob();
    table.heal_bob("alice");
    table.restore("bob", &backup);
    table.sync("bob");
    assert_eq!(table.standing("bob"), Standing::Forked);
    table.heal_bob(PEER);
}

/// libxmtp#3893. No commit may remove a super admin, so the creator must first lose that role.
#[test]
fn a_forked_creator_is_healed_by_another_super_admin() {
    let mut table = Table::new(&["bob", "alice"]);
    let promote = [Mutation::Insert(Key::Inbox(InboxId(table.inbox("alice"))), &[])];
    let promote = Update::delta(ComponentId::SUPER_ADMINS, Shape::InboxSet, &promote).unwrap();
    table.commit_alone("bob", Change::Update(vec![promote]), None);
    table.fork_bob();
    let demote = [Mutation::Delete(Key::Inbox(InboxId(table.inbox("bob"))))];
    let demote = Update::delta(ComponentId::SUPER_ADMINS, Shape::InboxSet, &demote).unwrap();
    table.commit_alone("alice", Change::Update(vec![demote]), None);
    table.heal_bob("alice");
}

#[test]
fn a_forked_member_joins_by_no_old_or_foreign_welcome() {
    let mut table = Table::new(&["alice"]);
    let old = table.add("alice", "bob");
    assert!(table.offer("bob", &old));
    table.fork_bob();
    table.members["bob"].db.execute_batch("DELETE FROM seen_welcomes").unwrap();
    let (stranger, forged) = table.welcome_of_a_stranger();
    assert!(!table.offer("bob", &old));
    assert!(!table.offer("bob", &forged));
    assert_eq!(table.standing("bob"), Standing::Forked);
    assert_eq!(table.inviters("bob"), [stranger]);
    table.heal_bob("alice");
}

#[test]
fn a_welcome_for_keys_that_the_copy_lacks_makes_an_upload_due_once() {
    let mut table = Table::new(&["alice"]);
    let now = SystemTime::now();
    table.restart("bob");
    let held = table.member("bob").key_package(now).unwrap();
    table.member("bob").uploaded(&held, now).unwrap();
    let backup = table.back_up("bob");
    for later in [GRACE, 2 * GRACE] {
        table.member("bob").key_package(now + later).unwrap();
    }
    let welcome = table.add("alice", "bob");

    table.restore("bob", &backup);
    assert_eq!(table.member("bob").due_key_package(now).unwrap(), None);
    assert!(!table.offer("bob", &welcome));
    table.restart("bob");
    assert_eq!(table.member("bob").due_key_package(now).unwrap(), Some(held.clone()));
    table.member("bob").uploaded(&held, now).unwrap();
    assert!(!table.offer("bob", &welcome));
    assert_eq!(table.member("bob").due_key_package(now).unwrap(), None);
    table.heal_bob("alice");
}

#[test]
fn after_a_lost_message_the_member_stays_active_and_spends_no_key_twice() {
    let mut table = Table::new(&["alice", "bob"]);
    let backup = table.back_up("bob");
    table.say("bob", "lost");
    table.restore("bob", &backup);
    table.catch_up("bob");
    table.restart("bob");
    let sent_before = table.log.len();
    table.say("bob", "after reading");
    assert_eq!(table.log.len(), sent_before + 2, "a renewal, and one attempt");

    let backup = table.back_up("bob");
    table.say("bob", "lost too");
    table.restore("bob", &backup);
    let queued = table.queue_text("bob", "before reading");
    table.publish("bob");
    table.settle();
    assert_eq!(table.outcome("bob", &queued), Outcome::Applied);
    assert_eq!(table.texts("alice"), ["lost", "after reading", "lost too", "before reading"]);
}

#[test]
fn a_removal_abandons_the_intent_that_may_be_the_lost_message() {
    let mut table = Table::new(&["alice", "bob"]);
    let inherited = table.queue_text("bob", "lost");
    let backup = table.back_up("bob");
    table.settle();
    table.remove("bob");
    table.restore("bob", &backup);
    let unsent = table.queue_text("bob", "unsent");
    table.sync("bob");
    assert_eq!(table.standing("bob"), Standing::Removed);
    assert_eq!(table.outcome("bob", &inherited), Outcome::Abandoned);
    assert_eq!(table.outcome("bob", &unsent), Outcome::Refused { code: "removed".into() });
}

#[test]
fn refusals_abandon_the_intent_that_may_be_the_lost_message() {
    let mut table = Table::new(&["alice", "bob"]);
    let inherited = table.queue_text("bob", "lost");
    let backup = table.back_up("bob");
    table.settle();
    table.restore("bob", &backup);
    table.catch_up("bob");
    let id = table.group;
    for _ in 0..3 {
        table.member("bob").next_request(id).unwrap().unwrap();
        table.member("bob").answer(id, Reply::Refused("full".into()));
    }
    assert_eq!(table.texts("alice"), ["lost"]);
    assert_eq!(table.outcome("bob", &inherited), Outcome::Abandoned);
}

#[test]
fn copies_of_own_envelopes_show_no_loss() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    let first = table.log.len();
    table.say("bob", "once");
    // A commit that every member rejects leaves its epoch open, and its attempt is erased.
    let queued = table.call("bob", Change::Write(write("invalid")), None);
    table.publish("bob");
    let invalidate = table.member("bob").transact(group, Durability::Later, |_, group, _| {
        let floor = Update::set(ComponentId::FLOOR, "200.0.0");
        let changes = [(ComponentId::FLOOR, Some("200.0.0".into()))].into();
        group.commit(Draft { updates: vec![floor], ..Draft::default() }, &changes, &[]).ok();
        Ok(())
    });
    invalidate.unwrap();
    table.catch_up("bob");
    assert!(matches!(table.outcome("bob", &queued), Outcome::Refused { .. }));

    table.log.extend_from_within(first..);
    table.restart("bob");
    table.catch_up("bob");
    assert_eq!(table.standing("bob"), Standing::Active);
    table.say("bob", "with no renewal");
    assert_eq!(table.members["bob"].state(group).unwrap().epoch, 1);
}

#[test]
fn nobody_else_can_make_a_member_believe_that_it_has_forked() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    table.say("bob", "marked");
    let his_mark = table.marks[&table.log.last().unwrap().0].clone();
    for epoch in [1, 2, u64::MAX] {
        for kind in [ContentType::Commit, ContentType::Proposal] {
            let garbage = private_message(&group.0, epoch, kind, b"garbage").to_vec();
            table.marks.insert(garbage.clone(), his_mark.clone());
            table.store(Blob(garbage));
        }
    }
    table.as_peer(|group| {
        group.try_build(&Change::RotateKeys, Form::Single, &[]).ok().unwrap().remove(0)
    });
    let mut damaged = table.log.pop().unwrap();
    *damaged.0.last_mut().unwrap() ^= 1;
    table.marks.insert(damaged.0.clone(), table.members["alice"].mark(group, &damaged).unwrap());
    table.store(damaged);

    table.catch_up("bob");
    assert_eq!(table.standing("bob"), Standing::Active);
    table.say("bob", "still here");
}
