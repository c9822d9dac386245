//! What a member may and must send to the group's log.

use std::collections::{BTreeMap, BTreeSet};

use super::{Member, Saved, Seen};
use crate::areas::membership::protocol::{
    Answer, Change, Envelope, FIRST_PACKAGE, Kind, Outcome, Standing,
};
use crate::harness::{Judged, Stop, require};

/// An envelope that a member has built.
#[derive(Clone)]
pub(super) struct Attempt {
    /// The key package that it took for each newcomer.
    pub(super) packages: BTreeMap<String, u64>,
    /// Whether it has been sent in this stay, and its echo has not come.
    pub(super) is_awaited: bool,
    /// Whether the member has read it. From then on, the log can hold only copies (MEM-23).
    pub(super) is_echoed: bool,
    pub(super) is_of_this_stay: bool,
}

impl Member {
    pub(super) fn observe_publish(
        &mut self,
        seen: &Seen,
        nonce: u64,
        packages: &BTreeMap<String, u64>,
    ) -> Judged {
        let Seen { before, after, .. } = *seen;
        if !before.is_active() {
            let is_forked = before.standing == Some(Standing::Forked);
            require!(
                after.send.is_empty(),
                if is_forked { "MEM-24" } else { "MEM-18" },
                "{} publishes although it is not active",
                self.name
            );
            return Ok(());
        }
        if after.send.is_empty() {
            return self.check_has_nothing_to_send(seen);
        }

        for envelope in &after.send {
            if let Some(attempt) = self.saved.attempts.get_mut(envelope) {
                require!(
                    attempt.is_of_this_stay || !seen.rules.is_hardened,
                    "MEM-19",
                    "{} sends an attempt of an earlier stay",
                    self.name
                );
                attempt.is_awaited = true;
                continue;
            }
            self.check_build(seen, envelope, nonce)?;
            let mut taken = BTreeMap::new();
            for name in &envelope.add {
                taken.insert(name.clone(), packages.get(name).copied().unwrap_or(FIRST_PACKAGE));
            }
            let attempt = Attempt {
                packages: taken,
                is_awaited: true,
                is_echoed: false,
                is_of_this_stay: true,
            };
            self.saved.attempts.insert(envelope.clone(), attempt);
            if let Some(intent) = self.saved.intent_mut(&envelope.intent) {
                intent.is_published = true;
            }
        }
        Ok(())
    }

    fn check_build(&self, seen: &Seen, envelope: &Envelope, nonce: u64) -> Judged {
        let Seen { before, .. } = *seen;
        let name = &envelope.intent;
        let change = match self.saved.intents.iter().find(|intent| intent.name == *name) {
            Some(intent) => &intent.change,
            // A member may begin a new epoch whenever it likes (INT-30).
            None if name.is_empty() => &Change::Rotate,
            None => return Err(Stop::failed("it sends an envelope for an intent that it lacks")),
        };
        if let Some(&outcome) = before.intents.get(name) {
            require!(
                outcome == Outcome::Unknown,
                if outcome == Outcome::Applied { "INT-1" } else { seen.cite("MEM-19", "INT-1") },
                "{name} is built although it has ended as {outcome}"
            );
        }

        let built = Envelope {
            kind: if *change == Change::Message { Kind::Message } else { Kind::Commit },
            sender: self.name.clone(),
            intent: name.clone(),
            nonce,
            lineage: before.lineage.clone(),
            epoch: before.epoch,
            add: newcomers(change, before),
            remove: leavers(change, before),
        };
        require!(
            !has_nothing_to_do(change, before),
            "MEM-9",
            "{name} is built although it has nothing to do"
        );
        require!(
            envelope.add == built.add && envelope.remove == built.remove,
            "MEM-9",
            [built, envelope],
            "{name} adds or removes the wrong members"
        );
        require!(
            *envelope == built,
            "INT-3",
            [built, envelope],
            "the envelope is neither an earlier attempt nor a build against the state at the cursor"
        );
        let is_spent = self.saved.stay.lost_epochs.contains(&before.epoch);
        require!(
            !(is_spent && envelope.kind == Kind::Message && seen.rules.is_hardened),
            "MEM-27",
            "{name} is built in the epoch of a message that {} has lost",
            self.name
        );
        Ok(())
    }

    /// With no attempt under way, a member has no reason to leave an intent waiting.
    fn check_has_nothing_to_send(&self, seen: &Seen) -> Judged {
        let Seen { before, after, rules, .. } = *seen;
        if self.saved.attempts.values().any(|attempt| attempt.is_awaited) {
            return Ok(());
        }
        let mut intents = self.saved.intents.iter();
        let Some(waiting) = intents.find(|intent| intent.is_open(after)) else { return Ok(()) };
        let rule = if self.saved.unsent().next().is_some() {
            if !rules.is_hardened {
                return Ok(());
            }
            "MEM-8"
        } else if has_nothing_to_do(&waiting.change, before) {
            "MEM-9"
        } else if self.saved.stay.lost_epochs.contains(&before.epoch) {
            seen.cite("MEM-27", "INT-3")
        } else {
            "INT-3"
        };
        Err(Stop::breach(rule, format!("{} is neither built nor ended", waiting.name)))
    }
}

impl Saved {
    /// The member reads `envelope`. That decides its intent, if it is an attempt of the member's.
    pub(super) fn echo(&mut self, envelope: &Envelope, takes_effect: bool) {
        let Some(attempt) = self.attempts.get_mut(envelope) else { return };
        attempt.is_awaited = false;
        if std::mem::replace(&mut attempt.is_echoed, true) {
            return;
        }
        if let Some(intent) = self.intent_mut(&envelope.intent) {
            intent.is_published = false;
            if takes_effect {
                intent.took_effect_in = Some(envelope.epoch);
            }
        }
    }

    /// The request for these envelopes has ended without an ok.
    pub(super) fn doubt(&mut self, request: &[Envelope]) {
        for envelope in request {
            if let Some(intent) = self.intent_mut(&envelope.intent) {
                intent.may_have_failed = true;
            }
        }
    }
}

fn newcomers(change: &Change, view: &Answer) -> BTreeSet<String> {
    match change {
        Change::Add(names) => names - &view.members,
        _ => BTreeSet::new(),
    }
}

fn leavers(change: &Change, view: &Answer) -> BTreeSet<String> {
    match change {
        Change::Remove(names) => names & &view.members,
        _ => BTreeSet::new(),
    }
}

pub(super) fn has_nothing_to_do(change: &Change, view: &Answer) -> bool {
    match change {
        Change::Add(names) => names.is_subset(&view.members),
        Change::Remove(names) => names.is_disjoint(&view.members),
        Change::Message | Change::Rotate => false,
    }
}
