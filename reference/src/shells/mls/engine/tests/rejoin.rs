//! Adding, removing and adding again, in the situations of XMTP's public reports.

use super::*;

impl Table {
    /// Queues and sends an Add of `name`, without reading the log before or after.
    fn race_to_add(&mut self, adder: &str, name: &str) -> Outcome {
        let package = Blob(self.member(name).key_package(SystemTime::now()).unwrap());
        let queued = self.call(adder, Change::Add(vec![package]), None);
        self.publish(adder);
        queued
    }
}

/// libxmtp#449, with a member that is offline throughout and welcomes that arrive in reverse.
#[test]
fn a_member_reads_exactly_its_stays_in_whichever_order_their_welcomes_come() {
    let mut table = Table::new(&["alice"]);
    let mut welcomes = Vec::new();
    for stay in ["1", "2", "3"] {
        table.say("alice", "away");
        welcomes.push(table.add("alice", "bob"));
        table.say("alice", stay);
        if stay != "3" {
            table.remove("bob");
            table.commit_alone("alice", Change::Write(write(stay)), None);
        }
    }
    for welcome in welcomes.iter().rev() {
        table.member("bob").deliver(welcome);
    }
    table.restart("bob");
    table.sync("bob");
    assert_eq!(table.texts("bob"), ["1", "2", "3"]);
    assert_eq!(table.inviters("bob"), []);
    table.say("bob", "back");
    table.settle();
}

/// libxmtp#929, #2301 and #3760.
#[test]
fn a_removed_member_knows_it_after_a_restart_and_keeps_what_it_had() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    table.say("bob", "before");
    table.commit_alone("bob", Change::Write(write("before")), None);
    table.remove("bob");
    table.say("alice", "after");
    table.commit_alone("alice", Change::Write(write("after")), None);
    table.sync("bob");
    table.restart("bob");

    assert_eq!(table.standing("bob"), Standing::Removed);
    assert_eq!(table.texts("bob"), ["before"]);
    let state = table.members["bob"].state(group).unwrap();
    assert_eq!(state.app_data(), Some("before"));
    assert!(!state.members.contains(&InboxId(table.inbox("bob"))));
    let call = table.member("bob").call(group, Change::RotateKeys, None, None);
    assert!(matches!(call, Err(Error::Removed)));
}

#[test]
fn a_late_message_is_shown_by_nobody_although_its_leaf_is_taken_again() {
    let mut table = Table::new(&["alice", "bob"]);
    let queued = table.queue_text("bob", "late");
    table.publish("bob");
    let late = table.log.pop().unwrap();
    table.remove("bob");
    let welcomes = [table.add("alice", "carol"), table.add("alice", "bob")];
    table.log.push(late);

    assert!(table.offer("carol", &welcomes[0]));
    assert!(table.offer("bob", &welcomes[1]));
    assert_eq!(table.outcome("bob", &queued), Outcome::Refused { code: "removed".into() });
    table.say("carol", "in his old leaf");
    table.catch_up("bob");
    let epoch = table.members["bob"].state(table.group).unwrap().epoch;
    table.say("bob", "in a new one");
    table.settle();
    for name in ["alice", "bob", "carol", PEER] {
        assert_eq!(table.texts(name), ["in his old leaf", "in a new one"], "{name}");
    }
    assert_eq!(table.members["bob"].state(table.group).unwrap().epoch, epoch, "he has lost no key");
}

#[test]
fn the_loser_of_a_race_to_add_or_remove_one_member_has_nothing_to_do() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    let admin = Update::admin(InboxId(table.inbox("bob")), true).unwrap();
    table.commit_alone("alice", Change::Update(vec![admin]), None);
    table.catch_up("bob");
    table.restart("carol");

    let won = table.race_to_add("alice", "carol");
    let lost = table.race_to_add("bob", "carol");
    assert_eq!(table.members["alice"].outbox(group).unwrap(), [], "an ok reply is no echo");
    table.catch_up("bob");
    table.publish("bob");
    assert_eq!(table.outcome("bob", &lost), Outcome::Applied);
    assert_eq!(table.members["bob"].outbox(group).unwrap(), []);

    table.catch_up("alice");
    table.restart("alice");
    assert_eq!(table.outcome("alice", &won), won, "the welcome is still owed");
    let welcome = table.members["alice"].outbox(group).unwrap().remove(0);
    assert!(table.offer("carol", &welcome));
    table.settle();
    assert_eq!(table.outcome("alice", &won), Outcome::Applied);

    let removal = Change::Remove(vec![table.inbox("carol")]);
    table.members.remove("carol");
    let removals = ["alice", "bob"].map(|name| (name, table.call(name, removal.clone(), None)));
    table.publish("alice");
    table.publish("bob");
    table.settle();
    for (name, queued) in removals {
        assert_eq!(table.outcome(name, &queued), Outcome::Applied);
    }
    assert_eq!(table.members["bob"].state(group).unwrap().epoch, 4);
}

/// libxmtp#3931.
#[test]
fn a_welcome_that_meets_a_storage_error_is_read_again() {
    let mut table = Table::new(&["alice"]);
    let welcome = table.add("alice", "bob");
    let bob = table.member("bob");
    let fail = "CREATE TEMP TRIGGER full BEFORE INSERT ON invitations
                BEGIN SELECT RAISE(ABORT, 'disk full'); END";
    bob.db.execute_batch(fail).unwrap();
    let data = welcome.welcome.data.0.clone().into();
    let page = vec![
        Some(LogEntry {
            landmark: Landmark::at(1),
            data,
            metadata: Default::default(),
            init_key: None,
        }),
        Some(LogEntry {
            landmark: Landmark::at(2),
            data: "x".into(),
            metadata: Default::default(),
            init_key: None,
        }),
    ];
    let stored = bob.store_welcomes(Some(Landmark::START), page, SystemTime::now());
    assert!(matches!(stored, Err(Error::Storage(_))));
    assert_eq!(bob.welcome_landmark(), Landmark::START);

    bob.db.execute_batch("DROP TRIGGER full").unwrap();
    assert!(table.offer("bob", &welcome));
}
