//! Which welcome a member may and must join by: the table under "Joining".
//!
//! Where the specification can be read in two ways, a member must join only if both readings say
//! so, and must not only if neither does.

use std::collections::BTreeSet;

use super::receive::Stay;
use super::welcomes::is_old;
use super::{Member, Seen};
use crate::areas::membership::node::{GROUP, Leaves};
use crate::areas::membership::protocol::{Action, Answer, Standing, Welcome};
use crate::harness::{Judged, Stop, require};

/// A welcome that the member could open, and that it has or is being given.
struct Candidate<'a> {
    position: u64,
    welcome: &'a Welcome,
    /// Whether the table's last row fits it, by any reading.
    is_due: bool,
    /// Whether the log has ever shown its anchor, or it has none.
    is_anchored: bool,
}

impl Member {
    pub(super) fn observe_joining(&mut self, seen: &Seen) -> Judged {
        let Seen { before, after, .. } = *seen;
        let candidates = self.candidates(seen);
        if !seen.has_joined() {
            require!(
                before.joined == 0 || before.is_active() || !after.is_active(),
                "MEM-11",
                "{} is active again by the welcome at {}, which it has joined by before",
                self.name,
                before.joined
            );
            seen.check_group_is(before)?;
            return self.check_need_not_join(seen, &candidates);
        }

        let position = after.joined;
        let welcome = seen.node.welcome(&self.name, position);
        if let Some(welcome) = welcome {
            require!(
                !is_old(before, welcome),
                "MEM-13",
                "{} holds epoch {}, and joins by a welcome to epoch {}",
                self.name,
                before.epoch,
                welcome.epoch
            );
        }
        let Some(chosen) = candidates.iter().find(|candidate| candidate.position == position)
        else {
            let message =
                format!("it joins by the entry at {position}, which it cannot have opened");
            return Err(Stop::breach("MEM-11", message));
        };
        self.check_may_join(seen, chosen.welcome)?;
        let passed_over = passed_over(before, chosen, &candidates);
        require!(
            passed_over.is_none() || !seen.rules.is_hardened,
            "MEM-16",
            [passed_over, position],
            "{} chooses the wrong welcome",
            self.name
        );
        // A stay is missed for good cause if this was the right choice, or its welcome was not due.
        for candidate in candidates.iter().filter(|other| other.welcome.epoch < after.epoch) {
            if before.kept.contains(&candidate.position)
                && !is_old(before, candidate.welcome)
                && (passed_over.is_none() || !candidate.is_due)
                && !before.is_active()
            {
                self.saved.inbox.excused.insert(candidate.position);
            }
        }
        self.join(seen, position, chosen.welcome)
    }

    fn candidates<'a>(&self, seen: &Seen<'a>) -> Vec<Candidate<'a>> {
        let Seen { before, op, node, .. } = *seen;
        let mut positions = before.kept.clone();
        let mut anchors = &BTreeSet::new();
        match &op.action {
            Action::ReadWelcomes { entries, .. } => {
                positions.extend(entries.iter().map(|entry| entry.position));
            }
            Action::Join { anchors: shown } => anchors = shown,
            _ => {}
        }
        let mut candidates = Vec::new();
        for position in positions.into_iter().filter(|&position| self.was_given(position)) {
            let Some(welcome) = node.welcome(&self.name, position) else { continue };
            if welcome.version > self.version || !before.keys.contains(&welcome.package) {
                continue;
            }
            let is_due = before.kept.contains(&position)
                && !before.is_active()
                && !self.saved.inbox.unknown.contains(&position)
                && !is_old(before, welcome)
                && !self.may_be_barred(before, welcome)
                && (welcome.anchor == 0 || anchors.contains(&welcome.anchor));
            let is_anchored = welcome.anchor == 0 || self.anchors_shown.contains(&welcome.anchor);
            candidates.push(Candidate { position, welcome, is_due, is_anchored });
        }
        candidates
    }

    /// Whether the table's second or third row may fit `welcome`, for a member that holds `view`.
    pub(super) fn may_be_barred(&self, view: &Answer, welcome: &Welcome) -> bool {
        view.standing.is_some()
            && (self.has_passed_anchor(view, welcome) || !is_surely_vouched_for(view, welcome))
    }

    fn has_passed_anchor(&self, view: &Answer, welcome: &Welcome) -> bool {
        welcome.anchor != 0 && welcome.anchor <= self.cursor_of(view)
    }

    /// How far it has read as a member.
    fn cursor_of(&self, view: &Answer) -> u64 {
        self.saved.stay.stopped_at.map_or(view.cursor, |stopped| stopped.min(view.cursor))
    }

    fn check_need_not_join(&self, seen: &Seen, candidates: &[Candidate]) -> Judged {
        if !matches!(seen.op.action, Action::Join { .. }) || self.saved.inbox.has_more {
            return Ok(());
        }
        let is_hardened = seen.rules.is_hardened;
        let mut due = candidates.iter().filter(|candidate| candidate.is_due);
        let Some(due) = due.find(|due| is_hardened || due.welcome.lineage == GROUP) else {
            return Ok(());
        };
        let is_beside_a_bad_one = candidates.iter().any(|candidate| !candidate.is_due);
        let rule = match seen.before.standing {
            _ if is_hardened && (is_beside_a_bad_one || due.welcome.lineage != GROUP) => "MEM-17",
            Some(Standing::Forked) if !is_hardened => return Ok(()),
            Some(Standing::Forked) => "MEM-25",
            Some(_) => "MEM-14",
            None => "MEM-1",
        };
        let message = format!("{} does not join by the welcome at {}", self.name, due.position);
        Err(Stop::breach(rule, message))
    }

    fn check_may_join(&self, seen: &Seen, welcome: &Welcome) -> Judged {
        let Seen { before, rules, .. } = *seen;
        let name = &self.name;
        if !rules.is_hardened {
            // The guarantees judge what comes of a true welcome, and say nothing of a forged one.
            return Ok(());
        }
        let is_held = before.standing.is_some();
        let is_vouched_for = is_held && may_be_vouched_for(before, welcome);

        require!(
            !is_held || is_vouched_for,
            "MEM-17",
            "{name} joins by a welcome whose author, {}, is not vouched for",
            welcome.author
        );
        require!(
            !is_held || !self.has_passed_anchor(before, welcome),
            "MEM-17",
            "{name} joins by a welcome whose anchor is not above its cursor"
        );
        require!(!before.is_active(), "MEM-15", "{name} joins by a welcome while it is active");
        require!(
            welcome.anchor == 0 || self.anchors_shown.contains(&welcome.anchor),
            "MEM-17",
            "{name} joins before the node's log has shown the anchor"
        );
        Ok(())
    }

    fn join(&mut self, seen: &Seen, position: u64, welcome: &Welcome) -> Judged {
        let Seen { before, after, node, .. } = *seen;
        // A removed member may have read on, which does no harm until it passes the Add.
        let add = node.in_epoch(welcome.epoch).map_or(u64::MAX, |epoch| epoch.begun_at);
        let cursor = match welcome.anchor {
            0 if after.cursor == before.cursor && before.cursor <= add => before.cursor,
            0 => self.cursor_of(before),
            anchor => anchor,
        };
        seen.check_group_is(&Answer {
            standing: Some(Standing::Active),
            lineage: welcome.lineage.clone(),
            epoch: welcome.epoch,
            members: welcome.members.clone(),
            cursor,
            joined: position,
            added_by: welcome.author.clone(),
            shown: before.shown.clone(),
            ..Answer::default()
        })?;

        self.is_misled |= welcome.lineage != GROUP;
        let saved = &mut self.saved;
        saved.stay = Stay::new(welcome.epoch, Leaves::new(&welcome.members, welcome.epoch));
        saved.stay.introductions = welcome.introductions.clone();
        saved.stays.insert(welcome.epoch, false);
        saved.inbox.gone.insert(position);
        for attempt in saved.attempts.values_mut() {
            attempt.is_of_this_stay = false;
            attempt.is_awaited = false;
        }
        Ok(())
    }
}

/// The position of a welcome that MEM-16 prefers to the `chosen` one, if there is any.
fn passed_over(view: &Answer, chosen: &Candidate, candidates: &[Candidate]) -> Option<u64> {
    let earlier = candidates.iter().filter(|other| other.welcome.epoch < chosen.welcome.epoch);
    let earlier: Vec<_> = earlier.filter(|other| other.is_due).collect();
    if view.standing.is_some() {
        return earlier.first().map(|other| other.position);
    }

    // An anchor that the log showed once, and does not show now, may or may not count.
    let mut preferred = None;
    for first in candidates.iter().filter(|candidate| candidate.is_anchored) {
        let rival = if is_in_circle(first, chosen) {
            earlier.iter().copied().find(|other| is_in_circle(first, other))
        } else {
            Some(first)
        };
        preferred = Some(rival?.position);
        if first.is_due {
            break;
        }
    }
    preferred
}

/// Whether a first join may choose `other`, if `first` is the first kept welcome.
fn is_in_circle(first: &Candidate, other: &Candidate) -> bool {
    first.position == other.position || first.welcome.members.contains(&other.welcome.author)
}

/// Whether introductions lead to the author in their order, each from a later epoch than the last.
fn is_surely_vouched_for(view: &Answer, welcome: &Welcome) -> bool {
    let mut vouched: BTreeSet<_> = view.members.iter().collect();
    let mut last_epoch = view.epoch;
    for link in &welcome.introductions {
        if (last_epoch + 1..=welcome.epoch).contains(&link.epoch) && vouched.contains(&link.adder) {
            vouched.extend(&link.added);
            last_epoch = link.epoch;
        }
    }
    vouched.contains(&welcome.author)
}

/// Whether introductions from after the epoch of `view` lead to the author in any order.
fn may_be_vouched_for(view: &Answer, welcome: &Welcome) -> bool {
    let mut vouched: BTreeSet<_> = view.members.iter().collect();
    loop {
        let known = vouched.len();
        for link in &welcome.introductions {
            if link.epoch > view.epoch && vouched.contains(&link.adder) {
                vouched.extend(&link.added);
            }
        }
        if vouched.len() == known {
            return vouched.contains(&welcome.author);
        }
    }
}
