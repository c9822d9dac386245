//! The welcome cursor, and which welcomes a member must keep.

use std::collections::{BTreeMap, BTreeSet};

use super::{Member, Seen};
use crate::areas::membership::node::GROUP;
use crate::areas::membership::protocol::{Action, Answer, Entry, Standing, Welcome};
use crate::harness::{Judged, Stop, require};

/// What has become of a member's welcomes, by their positions.
#[derive(Clone, Default)]
pub(super) struct Inbox {
    /// When each was first given to the member without failing.
    given: BTreeMap<u64, u64>,
    /// Those that it has kept, or that its cursor has passed.
    dealt_with: BTreeSet<u64>,
    /// Those that it has joined by, or dropped.
    pub(super) gone: BTreeSet<u64>,
    /// Those of a version that it did not understand, until it has read them again.
    pub(super) unknown: BTreeSet<u64>,
    /// Those that it may have looked into before its last acknowledged upload (MEM-25).
    answered: BTreeSet<u64>,
    /// Those whose stay it may miss without breaking a guarantee.
    pub(super) excused: BTreeSet<u64>,
    /// Whether it knows that its last read left some out. It may wait for those before it joins.
    pub(super) has_more: bool,
}

impl Inbox {
    /// The node has acknowledged an upload, by a member that understands `version`.
    pub(super) fn note_upload(&mut self, version: u32) {
        let given = self.given.keys();
        self.answered.extend(given.filter(|at| version > 0 || !self.unknown.contains(at)));
    }
}

impl Member {
    /// Judges the welcome cursor, and notes what the member was given.
    pub(super) fn take_in_entries(&mut self, seen: &Seen) -> Judged {
        let Seen { before, after, op, .. } = *seen;
        let Action::ReadWelcomes { entries, end } = &op.action else {
            // A client may go back for what it could not understand before.
            let may_go_back =
                matches!(op.action, Action::Crash | Action::Upgrade | Action::Restore)
                    && !self.saved.inbox.unknown.is_empty();
            require!(
                after.welcome_cursor == before.welcome_cursor
                    || (may_go_back && after.welcome_cursor < before.welcome_cursor),
                "MEM-11",
                [before.welcome_cursor, after.welcome_cursor],
                "the welcome cursor moves although no welcome is read"
            );
            return Ok(());
        };

        let new = &entries[entries.partition_point(|e| e.position <= before.welcome_cursor)..];
        require!(
            after.welcome_cursor == before.welcome_cursor
                || new.iter().any(|entry| entry.position == after.welcome_cursor),
            "MEM-11",
            "the welcome cursor moves from {} to {}, which is no later welcome of the answer",
            before.welcome_cursor,
            after.welcome_cursor
        );
        let mut may_stop = false;
        for (index, entry) in new.iter().enumerate() {
            let Entry { position, welcome, busy } = entry;
            let is_passed = *position <= after.welcome_cursor;
            let inbox = &mut self.saved.inbox;
            if *busy {
                require!(
                    !is_passed || inbox.given.contains_key(position),
                    "MEM-11",
                    "the welcome cursor passes the welcome at {position}, which failed for the moment"
                );
                may_stop = true;
                continue;
            }
            inbox.given.entry(*position).or_insert(op.now);
            if welcome.as_ref().is_some_and(|welcome| welcome.version > self.version) {
                inbox.unknown.insert(*position);
                may_stop = true;
            }
            // How many it takes in at once is open at level core.
            if !is_passed && !may_stop && (index == 0 || seen.rules.is_hardened) {
                let rule = if index > 0 { "MEM-16" } else { "MEM-11" };
                let message = format!("the welcome cursor stops before the welcome at {position}");
                return Err(Stop::breach(rule, message));
            }
        }
        self.saved.inbox.has_more = !end || new.iter().any(|entry| entry.busy);
        Ok(())
    }

    pub(super) fn was_given(&self, position: u64) -> bool {
        self.saved.inbox.given.contains_key(&position)
    }

    /// Judges each welcome that the member has passed or stopped keeping in this op.
    pub(super) fn observe_kept(&mut self, seen: &Seen) -> Judged {
        let Seen { before, after, op, .. } = *seen;
        if let Some(position) = after.kept.iter().find(|&&position| !self.was_given(position)) {
            let message = format!("it keeps a welcome at {position}, which it has not read");
            return Err(Stop::breach("MEM-11", message));
        }

        // Those above the cursor will be delivered again.
        let mut due: BTreeSet<_> = before.kept.range(..=after.welcome_cursor).copied().collect();
        let mut reread = BTreeSet::new();
        if let Action::ReadWelcomes { entries, .. } = &op.action {
            let mut is_after_a_failure = false;
            for entry in entries.iter().filter(|entry| entry.position > before.welcome_cursor) {
                is_after_a_failure |= entry.busy;
                if entry.position <= after.welcome_cursor
                    || after.kept.contains(&entry.position)
                    || (seen.rules.is_hardened && !is_after_a_failure)
                {
                    due.insert(entry.position);
                }
            }
            if self.version > 0 {
                let unknown = self.saved.inbox.unknown.iter().copied();
                reread.extend(unknown.filter(|at| *at <= after.welcome_cursor || due.contains(at)));
                self.saved.inbox.unknown.retain(|position| !reread.contains(position));
                due.extend(&reread);
            }
        }

        for position in due {
            let Some(welcome) = seen.node.welcome(&self.name, position) else { continue };
            if self.saved.inbox.unknown.contains(&position) {
                // Whether it is lost shows when a later client has read. Level core may lose it.
                self.saved.inbox.excused.insert(position);
                continue;
            }
            if self.saved.inbox.dealt_with.insert(position) {
                self.meet(seen, position, welcome);
            }
            if after.kept.contains(&position) {
                self.saved.inbox.gone.remove(&position);
            } else if self.saved.inbox.gone.insert(position) {
                self.check_may_drop(seen, position, welcome, reread.contains(&position))?;
            }
        }
        Ok(())
    }

    /// The member has looked into a welcome for the first time.
    fn meet(&mut self, seen: &Seen, position: u64, welcome: &Welcome) {
        let Seen { before, after, .. } = *seen;
        if !before.keys.contains(&welcome.package) {
            self.saved.keys.must_upload |= !self.saved.inbox.answered.contains(&position);
            if !self.saved.keys.is_missed(welcome.package, seen) {
                self.saved.inbox.excused.insert(position);
            }
        }
        // It had joined a later stay before it was given this one's welcome (MEM-3).
        let held = if position > after.joined { after } else { before };
        if is_old(held, welcome) {
            self.saved.inbox.excused.insert(position);
        }
    }

    fn check_may_drop(
        &mut self,
        seen: &Seen,
        position: u64,
        welcome: &Welcome,
        is_reread: bool,
    ) -> Judged {
        let Seen { before, after, node, .. } = *seen;
        if is_old(after, welcome) || !before.keys.contains(&welcome.package) {
            return Ok(());
        }
        let has_a_copy =
            after.kept.iter().any(|&kept| node.welcome(&self.name, kept) == Some(welcome));
        // A member cannot tell a forgery, but only there can an expiry do no harm.
        let may_have_expired = welcome.lineage != GROUP
            && self.saved.inbox.given.get(&position).is_some_and(|&given| given < seen.op.now);
        if has_a_copy
            || may_have_expired
            || self.may_be_barred(after, welcome)
            || self.may_be_barred(before, welcome)
        {
            self.saved.inbox.excused.insert(position);
            return Ok(());
        }
        // At level core, the end shows whether a guarantee has suffered.
        if !seen.rules.is_hardened {
            return Ok(());
        }

        let is_unshown = welcome.anchor != 0 && !self.anchors_shown.contains(&welcome.anchor);
        let rule = match after.standing {
            _ if is_reread || position > after.welcome_cursor => "MEM-12",
            Some(Standing::Active) => "MEM-15",
            _ if welcome.lineage != GROUP => "MEM-17",
            _ if is_unshown && matches!(seen.op.action, Action::Join { .. }) => "MEM-17",
            Some(Standing::Removed) => "MEM-14",
            Some(Standing::Forked) => "MEM-25",
            None => "MEM-11",
        };
        let message = format!("{} does not keep the welcome at {position}", self.name);
        Err(Stop::breach(rule, message))
    }
}

/// Whether a member that holds `view` must never join by `welcome` (MEM-13).
pub(super) fn is_old(view: &Answer, welcome: &Welcome) -> bool {
    view.standing.is_some() && welcome.epoch <= view.epoch
}
