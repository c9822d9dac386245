//! Which welcomes a member joins without asking, and what it does with the others.

use super::*;
use crate::cores::components::Dictionary;
use crate::cores::membership::{Held, Verdict, Welcome};

impl Table {
    /// `name` commits `change`, and nobody else reads it yet.
    pub(super) fn commit_alone(&mut self, name: &str, change: Change, guard: Option<Guard>) {
        self.catch_up(name);
        let queued = self.call(name, change, guard);
        self.publish(name);
        self.catch_up(name);
        // An Add is not applied until its welcome is sent.
        let group = self.group;
        assert!(self.members[name].head(group).is_none());
        assert!(!matches!(self.outcome(name, &queued), Outcome::Refused { .. }));
    }

    /// Alice removes a member.
    pub(super) fn remove(&mut self, name: &str) {
        let inbox = self.members[name].identity.inbox;
        self.commit_alone("alice", Change::Remove(vec![inbox.0]), None);
    }

    /// Returns the welcome, which is not delivered yet.
    pub(super) fn add(&mut self, adder: &str, name: &str) -> OwedWelcome {
        if !self.members.contains_key(name) {
            self.restart(name);
        }
        let package = Blob(self.member(name).key_package(SystemTime::now()).unwrap());
        self.commit_alone(adder, Change::Add(vec![package]), None);
        self.members[adder].outbox(self.group).unwrap().pop().unwrap()
    }

    /// Reads as far as the member can, takes the welcome, and says whether it has joined by any.
    pub(super) fn offer(&mut self, name: &str, welcome: &OwedWelcome) -> bool {
        let group = self.group;
        while self.members[name].groups.contains_key(&group)
            && matches!(self.receive(name), Ok(true))
        {}
        self.member(name).deliver(welcome);
        self.member(name).join_any(group)
    }

    pub(super) fn inviters(&self, name: &str) -> Vec<components::InboxId> {
        self.members[name].snapshot.borrow().invitations.iter().map(|it| it.invited_by).collect()
    }

    /// A stranger makes a group of its own under this one's id, and welcomes Bob to a late epoch of it.
    pub(super) fn welcome_of_a_stranger(&mut self) -> (components::InboxId, OwedWelcome) {
        let mut stranger = Table::new(&["stranger"]);
        let engine = stranger.member("stranger");
        let inbox = engine.identity.inbox;
        let dictionary = Dictionary::default_preset(inbox, [(inbox, 1)]).unwrap();
        let provider = Provider::new(&engine.db, &engine.crypto);
        let extensions = create::migrated_extensions(&dictionary).unwrap();
        engine.identity.create_group(&provider, self.group, extensions).unwrap();
        let copy = "INSERT INTO groups SELECT ?, ?, mark, admission, inviter FROM groups";
        let record = database::to_json(&Record::new()).unwrap();
        engine.db.execute(copy, rusqlite::params![self.group.0, record]).unwrap();
        stranger.restart("stranger");
        stranger.group = self.group;
        stranger.log.clear();
        for _ in 0..9 {
            stranger.commit_alone("stranger", Change::RotateKeys, None);
        }
        stranger.members.insert("bob".into(), self.members.remove("bob").unwrap());
        let welcome = stranger.add("stranger", "bob");
        self.members.insert("bob".into(), stranger.members.remove("bob").unwrap());
        (inbox, welcome)
    }
}

#[test]
fn a_welcome_back_waits_for_the_upgrade_of_a_paused_member() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    let newer = Version::new(101, 0, 0);
    for name in ["alice", PEER] {
        table.member(name).client.version = newer.clone();
    }
    let raise = Change::Write(Update::set(ComponentId::FLOOR, "101.0.0"));
    table.commit_alone("alice", raise, Some(Guard::Equals("100.0.0".into())));
    table.remove("bob");
    let welcome = table.add("alice", "bob");

    assert!(matches!(table.receive("bob"), Err(Error::Paused)));
    assert!(!table.offer("bob", &welcome));
    table.member("bob").expire(None, SystemTime::now() + 2 * GRACE).unwrap();

    table.restart("bob");
    table.member("bob").client.version = newer;
    while let Ok(true) = table.receive("bob") {}
    assert!(table.member("bob").join_any(group));
    table.settle();
}

#[test]
fn an_old_welcome_does_not_undo_a_removal() {
    let mut table = Table::new(&["alice", "bob"]);
    table.remove("bob");
    let delayed = table.add("alice", "bob");
    table.remove("bob");
    let welcome = table.add("alice", "bob");
    assert!(table.offer("bob", &welcome));

    table.remove("bob");
    for old in [welcome, delayed] {
        assert!(!table.offer("bob", &old));
        assert_eq!(table.inviters("bob"), []);
    }
}

#[test]
fn a_strangers_welcome_replaces_nothing_and_hides_no_real_one() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    table.remove("bob");
    table.catch_up("bob");
    let held = table.members["bob"].state(group).unwrap();

    let (stranger, forged) = table.welcome_of_a_stranger();
    assert!(!table.offer("bob", &forged));
    assert_eq!(table.members["bob"].state(group).unwrap(), held);
    assert_eq!(table.inviters("bob"), [stranger]);

    let real = table.add("alice", "bob");
    assert!(table.offer("bob", &real));
    let invited_by = table.members["bob"].snapshot.borrow().groups[&group].invited_by;
    assert_eq!(invited_by, Some(table.members["alice"].identity.inbox));
    table.settle();

    table.member("bob").expire(None, SystemTime::now() + GRACE).unwrap();
    assert_eq!(table.inviters("bob"), []);
}

#[test]
fn a_newcomer_that_a_stranger_reached_first_keeps_the_real_welcome() {
    let mut table = Table::new(&["alice"]);
    let group = table.group;
    let real = table.add("alice", "bob");
    let (_, forged) = table.welcome_of_a_stranger();
    table.member("bob").deliver(&forged);
    assert!(table.member("bob").join_any(group));

    assert!(!table.offer("bob", &real));
    assert_eq!(table.inviters("bob"), [table.members["alice"].identity.inbox]);
    let invitation = table.members["bob"].snapshot.borrow().invitations[0].clone();
    table.member("bob").accept(&invitation).unwrap();
    table.settle();
    assert!(matches!(table.member("bob").accept(&invitation), Err(Error::UnknownInvitation)));
}

#[test]
fn members_that_came_after_a_removal_can_bring_the_member_back() {
    let mut table = Table::new(&["alice", "bob"]);
    table.remove("bob");
    for (adder, newcomer) in [("alice", "carol"), ("carol", "dave"), ("dave", "bob")] {
        let welcome = table.add(adder, newcomer);
        assert!(table.offer(newcomer, &welcome), "{newcomer}");
    }
    table.settle();
}

#[test]
fn a_member_that_was_removed_first_cannot_bring_another_back() {
    let mut table = Table::new(&["alice", "carol", "bob"]);
    let shared = table.log.len();
    table.remove("carol");
    table.remove("bob");
    table.catch_up("bob");

    // Carol never reads her removal, and goes on with a log of her own.
    let real_log = table.log.clone();
    table.log.truncate(shared);
    for _ in 0..5 {
        table.commit_alone("carol", Change::RotateKeys, None);
    }
    let welcome = table.add("carol", "dave");
    table.log = real_log;
    let dave = table.member("dave");
    dave.deliver(&welcome);
    let invitation = dave.snapshot.borrow().invitations[0].clone();
    let welcome = join::welcome_of(&dave.db, &invitation).unwrap();
    let welcome = Welcome { anchor: None, ..welcome };

    // Her lineage begins with Alice, whom Bob knows, but from before he last saw the group.
    let known_to_bob = table.members["bob"].held_group(table.group).unwrap().unwrap();
    assert_eq!(welcome.verdict(Some(&known_to_bob)), Verdict::Foreign);
    let before_her_introduction = Held { epoch: 0, ..known_to_bob };
    assert_eq!(welcome.verdict(Some(&before_her_introduction)), Verdict::Joinable);
}

#[test]
fn a_welcome_without_metadata_is_joined_if_a_known_member_made_it() {
    let mut table = Table::new(&["alice", "bob"]);
    table.remove("bob");
    let mut welcome = table.add("alice", "bob");
    welcome.welcome.metadata = Blob::default();
    assert!(table.offer("bob", &welcome));
    table.settle();
}

#[test]
fn a_welcome_that_a_file_of_version_1_has_used_is_no_invitation() {
    let mut table = Table::new(&["alice"]);
    let welcome = table.add("alice", "bob");
    assert!(table.offer("bob", &welcome));
    let as_migrated = "UPDATE groups SET admission = '{}'; DELETE FROM seen_welcomes";
    table.members["bob"].db.execute_batch(as_migrated).unwrap();
    assert!(!table.offer("bob", &welcome));
    assert_eq!(table.inviters("bob"), []);
}

#[test]
fn a_welcome_that_is_not_understood_is_read_again_at_the_next_start() {
    let mut table = Table::new(&["alice"]);
    let mut later_version = table.add("alice", "bob");
    later_version.welcome.data.0[1] = 2;
    assert!(!table.offer("bob", &later_version));
    assert_eq!(table.members["bob"].welcome_landmark().position(), 1);
    table.restart("bob");
    assert_eq!(table.members["bob"].welcome_landmark(), Landmark::START);
}

#[test]
fn a_members_welcome_with_a_false_commit_as_its_anchor_replaces_nothing() {
    let mut table = Table::new(&["alice", "bob"]);
    let group = table.group;
    let backup = table.back_up("alice");
    let shared = table.log.len();

    // Alice removes and adds Bob in a log of her own, and gives the true log only the second commit.
    table.remove("bob");
    let forged = table.add("alice", "bob");
    let false_commit = table.log.pop().unwrap();
    table.marks.clear();
    table.log.truncate(shared);
    table.log.extend([Blob(b"in place of the removal".into()), false_commit]);
    table.restore("alice", &backup);

    let held = table.members["bob"].state(group).unwrap();
    table.member("bob").deliver(&forged);
    assert!(!table.member("bob").join_any(group), "before he has read the anchor");
    table.sync("bob");
    assert_eq!(table.members["bob"].state(group).unwrap(), held);
    assert_eq!(table.standing("bob"), Standing::Active);

    // Nor does it take the place of the true welcome, once he has been removed.
    table.remove("bob");
    table.sync("bob");
    assert_eq!(table.standing("bob"), Standing::Removed);
    let real = table.add("alice", "bob");
    assert!(table.offer("bob", &real));
    table.settle();
}

#[test]
fn a_welcome_that_waited_for_a_month_is_still_joined() {
    let mut table = Table::new(&["alice"]);
    let group = table.group;
    let welcome = table.add("alice", "bob");
    let bob = table.member("bob");
    bob.deliver(&welcome);
    assert!(!bob.join(group, &[]).unwrap(), "the node has not shown the anchor");
    bob.expire(Some(bob.welcome_landmark()), SystemTime::now() + 2 * GRACE).unwrap();
    assert!(bob.join_any(group));
}
