//! Judges each member by what it was given and what it answers, and the whole group in the end.
//!
//! A member's answer shows its state, so each op is judged by the answer before it and the answer
//! after it. The monitor keeps only what no answer shows. At level core it follows whichever legal
//! choice the member has made.

mod adding;
mod end;
mod intents;
mod joining;
mod keys;
mod publish;
mod receive;
mod welcomes;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::node::{GROUP, Leaves, Node, Stored};
use super::protocol::{Action, Answer, Envelope, FIRST_PACKAGE, Kind, Op, Reply, Setup, Standing};
use crate::harness::{Judged, Level, Stop, require};
use adding::Owed;
use intents::Intent;
use keys::Keys;
use publish::Attempt;
use receive::Stay;
use welcomes::Inbox;

#[derive(Clone)]
pub(super) struct Monitor {
    rules: Rules,
    /// Shared, because the walk copies the monitor at every step and changes one member.
    members: BTreeMap<String, Rc<Member>>,
    /// The intents that have taken effect in the true group, or that a member has shown.
    effective: BTreeSet<String>,
    /// The intents that a member with all its state has reported as failed.
    failed: BTreeSet<String>,
    is_over: bool,
}

#[derive(Clone, Copy)]
struct Rules {
    is_hardened: bool,
    window: u64,
    grace: u64,
}

#[derive(Clone)]
struct Member {
    name: String,
    /// Its last answer.
    view: Answer,
    saved: Saved,
    backup: Option<Rc<(Answer, Saved)>>,
    /// The newest version of welcome that it understands.
    version: u32,
    /// The anchors that the node's log has shown it.
    anchors_shown: BTreeSet<u64>,
    /// Whether it has been restored, or has read an own envelope that it did not build.
    has_lost_state: bool,
    /// Whether it has joined a forged group, which breaks an assumption.
    is_misled: bool,
}

/// What a member must have saved, and so what a restore takes back.
#[derive(Clone, Default)]
struct Saved {
    /// Its present or last stay.
    stay: Stay,
    /// The first epoch of each stay that it has joined, and whether it forked in it.
    stays: BTreeMap<u64, bool>,
    /// Oldest first.
    intents: Vec<Intent>,
    attempts: BTreeMap<Envelope, Attempt>,
    /// The welcomes of its Adds, by epoch and newcomer.
    owed: BTreeMap<(u64, String), Owed>,
    inbox: Inbox,
    keys: Keys,
}

/// One op of one member, and what came of it.
struct Seen<'a> {
    op: &'a Op,
    before: &'a Answer,
    after: &'a Answer,
    node: &'a Node,
    rules: Rules,
}

impl Monitor {
    pub(super) fn new(setup: &Setup, level: Level) -> Self {
        let rules = Rules {
            is_hardened: level == Level::Hardened,
            window: setup.window.into(),
            grace: setup.grace.into(),
        };
        let members = setup.members.iter();
        Self {
            rules,
            members: members
                .map(|name| (name.clone(), Rc::new(Member::new(name, setup))))
                .collect(),
            effective: BTreeSet::new(),
            failed: BTreeSet::new(),
            is_over: false,
        }
    }

    pub(super) fn view(&self, member: &str) -> &Answer {
        &self.members[member].view
    }

    pub(super) fn has_backup(&self, member: &str) -> bool {
        self.members[member].backup.is_some()
    }

    pub(super) fn welcomes_owed(&self, member: &str) -> usize {
        self.members[member].saved.unsent().count()
    }

    pub(super) fn owes_upload(&self, member: &str) -> bool {
        self.members[member].saved.keys.awaits_upload()
    }

    /// Whether a member has gone on after a fork. Level core allows that, and then promises nothing.
    pub(super) fn is_over(&self) -> bool {
        self.is_over
    }

    /// The node has stored an envelope, which may make untrue what a member has reported.
    pub(super) fn observe_stored(&mut self, stored: &Stored) -> Judged {
        let Envelope { intent, kind, sender, .. } = &*stored.envelope;
        if !stored.takes_effect || intent.is_empty() || self.is_over {
            return Ok(());
        }
        let is_first = self.effective.insert(intent.clone());
        // A message may be in the log twice, since its readers show it only once.
        let is_excused = *kind == Kind::Message
            || self.members.get(sender).is_some_and(|member| member.has_lost_state);
        require!(is_first || is_excused, "INT-10", "{intent} took effect twice");
        self.check_failure_is_true(intent)
    }

    pub(super) fn observe(&mut self, op: &Op, after: Answer, node: &Node) -> Judged {
        let member = self.members.get_mut(&op.member).expect("a valid case names its members");
        let member = Rc::make_mut(member);
        if let Action::Restore = op.action {
            member.restore();
        }
        let before = std::mem::take(&mut member.view);
        let seen = Seen { op, before: &before, after: &after, node, rules: self.rules };
        if !self.rules.is_hardened && member.goes_on_after_a_fork(&seen) {
            member.view = before;
            self.is_over = true;
            return Ok(());
        }
        member.observe(&seen)?;

        let mut news = after.shown[before.shown.len()..].to_vec();
        self.effective.extend(news.iter().cloned());
        for intent in before.open_intents().filter(|&intent| after.intents[intent].is_error()) {
            // One that has lost state cannot know, and the hardened rules say what it reports.
            if !member.has_lost_state {
                self.failed.insert(intent.clone());
                news.push(intent.clone());
            }
        }
        member.view = after;
        if let Action::Backup = op.action {
            member.backup = Some(Rc::new((member.view.clone(), member.saved.clone())));
        }
        for intent in &news {
            self.check_failure_is_true(intent)?;
        }
        Ok(())
    }

    fn check_failure_is_true(&self, intent: &str) -> Judged {
        let is_untrue = self.failed.contains(intent) && self.effective.contains(intent);
        require!(!is_untrue, "INT-11", "{intent} is reported as failed, yet took effect");
        Ok(())
    }
}

impl Member {
    fn new(name: &str, setup: &Setup) -> Self {
        let mut view = Answer { keys: BTreeSet::from([FIRST_PACKAGE]), ..Answer::default() };
        let mut saved = Saved::default();
        if setup.founders.contains(name) {
            view.standing = Some(Standing::Active);
            view.lineage = GROUP.into();
            view.epoch = setup.epoch;
            view.members = setup.founders.clone();
            saved.stay = Stay::new(setup.epoch, Leaves::new(&setup.founders, setup.epoch));
            saved.stays.insert(setup.epoch, false);
        }
        Self {
            name: name.into(),
            view,
            saved,
            backup: None,
            version: 0,
            anchors_shown: BTreeSet::new(),
            has_lost_state: false,
            is_misled: false,
        }
    }

    fn restore(&mut self) {
        if let Some(backup) = &self.backup {
            self.view = backup.0.clone();
            self.saved = backup.1.clone();
            self.has_lost_state = true;
        }
    }

    fn observe(&mut self, seen: &Seen) -> Judged {
        seen.check_outputs_fit_the_op()?;
        match &seen.op.action {
            Action::Call { intent, change } => self.observe_call(seen, intent, change)?,
            Action::Publish { nonce, packages } => self.observe_publish(seen, *nonce, packages)?,
            Action::SendWelcomes => self.observe_sent_welcomes(seen)?,
            Action::Reply { replies } => self.observe_replies(seen, replies),
            Action::Join { anchors } => self.anchors_shown.extend(anchors),
            Action::Crash | Action::Restore => self.restart(seen),
            Action::Upgrade => {
                self.version = 1;
                self.restart(seen);
            }
            _ => {}
        }
        self.take_in_entries(seen)?;
        match &seen.op.action {
            Action::Receive { position, envelope } if *position > seen.before.cursor => {
                self.observe_receive(seen, *position, envelope)?;
            }
            Action::Join { .. } | Action::ReadWelcomes { .. } => self.observe_joining(seen)?,
            _ => seen.check_group_is(seen.before)?,
        }
        self.observe_kept(seen)?;
        self.observe_keys(seen)?;
        self.observe_results(seen)
    }

    /// The answer before a `reply` holds the request that it ends.
    fn observe_replies(&mut self, seen: &Seen, replies: &[Reply]) {
        for (welcome, reply) in seen.before.welcomes.iter().zip(replies) {
            if *reply == Reply::Ok {
                self.saved.acknowledge(welcome);
            }
        }
        if replies != [Reply::Ok] {
            self.saved.doubt(&seen.before.send);
        } else if seen.before.upload != 0 {
            self.saved.keys.acknowledge(seen.before.upload, seen.before, seen.op.now);
            self.saved.inbox.note_upload(self.version);
        }
    }

    fn restart(&mut self, seen: &Seen) {
        self.saved.doubt(&seen.before.send);
        for intent in &mut self.saved.intents {
            intent.is_from_before_start = true;
        }
    }
}

impl Seen<'_> {
    fn check_outputs_fit_the_op(&self) -> Judged {
        let Answer { refused, send, welcomes, upload, .. } = self.after;
        let action = &self.op.action;
        let stray = if *refused && !matches!(action, Action::Call { .. }) {
            "`refused`"
        } else if !send.is_empty() && !matches!(action, Action::Publish { .. }) {
            "`send`"
        } else if !welcomes.is_empty() && !matches!(action, Action::SendWelcomes) {
            "`welcomes`"
        } else if *upload != 0 && !matches!(action, Action::Upload { .. }) {
            "`upload`"
        } else {
            return Ok(());
        };
        Err(Stop::failed(format!("the answer has {stray}, which belongs to another op")))
    }

    /// The hardened rule if the case is judged by those, and else the core rule behind it.
    fn cite(&self, hardened: &'static str, core: &'static str) -> &'static str {
        if self.rules.is_hardened { hardened } else { core }
    }

    fn has_joined(&self) -> bool {
        self.after.joined != self.before.joined
    }

    /// Checks the standing, the group's state, the cursor and the messages shown.
    fn check_group_is(&self, expected: &Answer) -> Judged {
        let Self { after, op: Op { member, .. }, .. } = self;
        let rule = match (expected.standing, after.standing) {
            (Some(Standing::Removed), _) => "MEM-18",
            (Some(Standing::Forked), _) if self.before.is_active() => self.cite("MEM-23", "MEM-4"),
            (Some(Standing::Forked), _) => self.cite("MEM-24", "MEM-4"),
            (_, Some(Standing::Forked)) => self.cite("MEM-23", "MEM-1"),
            _ => "MEM-1",
        };
        require!(
            after.standing == expected.standing,
            rule,
            [expected.standing, after.standing],
            "{member} has the wrong standing"
        );
        // What a member holds when it has stopped decides which welcomes it may join by.
        let rule = match expected.standing {
            _ if self.has_joined() => "MEM-10",
            Some(Standing::Removed | Standing::Forked) => "MEM-13",
            _ => "MEM-4",
        };
        require!(
            state(after) == state(expected),
            rule,
            [state(expected), state(after)],
            "{member} holds the wrong lineage, epoch or members"
        );
        let rule = match expected.standing {
            _ if self.has_joined() => "MEM-10",
            Some(Standing::Forked) => self.cite("MEM-24", "INT-12"),
            _ => "INT-12",
        };
        require!(
            after.cursor == expected.cursor,
            rule,
            [expected.cursor, after.cursor],
            "the cursor of {member} is wrong"
        );
        if after.joined != expected.joined {
            let message = "`joined` changes only when a member joins, at `join` or `read_welcomes`";
            return Err(Stop::failed(message).showing(&expected.joined, &after.joined));
        }
        require!(
            !self.rules.is_hardened || after.added_by == expected.added_by,
            "MEM-17",
            [expected.added_by, after.added_by],
            "{member} does not name the author of the welcome that it last joined by"
        );
        let rule = match self.before.standing {
            _ if self.has_joined() && !after.shown.starts_with(&expected.shown) => "MEM-14",
            Some(Standing::Removed) if after.shown.len() > expected.shown.len() => "MEM-18",
            _ => "MEM-3",
        };
        require!(
            after.shown == expected.shown,
            rule,
            [expected.shown, after.shown],
            "{member} shows the wrong messages"
        );
        Ok(())
    }
}

fn state(view: &Answer) -> (&str, u64, &BTreeSet<String>) {
    (&view.lineage, view.epoch, &view.members)
}
