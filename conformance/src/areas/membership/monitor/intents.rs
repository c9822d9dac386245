//! What the caller of each intent may and must be told.

use super::publish::has_nothing_to_do;
use super::{Member, Saved, Seen};
use crate::areas::membership::protocol::{Action, Answer, Change, Outcome, Standing};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Stop, require};

#[derive(Clone)]
pub(super) struct Intent {
    pub(super) name: String,
    pub(super) change: Change,
    /// Whether it has an attempt whose echo has not come.
    pub(super) is_published: bool,
    /// The epoch of the attempt that the member has read to take effect.
    pub(super) took_effect_in: Option<u64>,
    /// Whether a request of it has ended without an ok, which level core may count as a failure.
    pub(super) may_have_failed: bool,
    pub(super) is_from_before_start: bool,
    /// Whether it is, or is older than, a message that is built again although it may have been read.
    is_in_doubt: bool,
    is_built_again: bool,
}

impl Intent {
    /// Whether it is ToPublish or Published.
    pub(super) fn is_open(&self, view: &Answer) -> bool {
        self.took_effect_in.is_none() && view.intents.get(&self.name) == Some(&Outcome::Unknown)
    }
}

impl Saved {
    pub(super) fn intent_mut(&mut self, name: &str) -> Option<&mut Intent> {
        self.intents.iter_mut().rfind(|intent| intent.name == name)
    }

    pub(super) fn lose_track_up_to(&mut self, name: &str) {
        let place = self.intents.iter().position(|intent| intent.name == name);
        for intent in self.intents.iter_mut().take(place.map_or(0, |place| place + 1)) {
            intent.is_in_doubt = true;
            intent.is_built_again |= intent.name == name;
        }
    }
}

impl Member {
    pub(super) fn observe_call(&mut self, seen: &Seen, name: &str, change: &Change) -> Judged {
        let Seen { before, after, rules, .. } = *seen;
        if before.is_active() {
            let rule = if has_nothing_to_do(change, before) { "MEM-9" } else { "MEM-1" };
            require!(!after.refused, rule, "{} is active, and refuses a call", self.name);
        } else if rules.is_hardened {
            require!(
                after.refused && !after.intents.contains_key(name),
                "MEM-19",
                "{} is not active, and takes a call",
                self.name
            );
        }
        if !after.refused {
            self.saved.intents.push(Intent {
                name: name.into(),
                change: change.clone(),
                is_published: false,
                took_effect_in: None,
                may_have_failed: false,
                is_from_before_start: false,
                is_in_doubt: false,
                is_built_again: false,
            });
        }
        Ok(())
    }

    pub(super) fn observe_results(&self, seen: &Seen) -> Judged {
        let Seen { before, after, .. } = *seen;
        for (index, intent) in self.saved.intents.iter().enumerate() {
            let name = &intent.name;
            let Some(&new) = after.intents.get(name) else {
                let rule = if seen.has_joined() { "MEM-14" } else { "INT-2" };
                return Err(Stop::breach(rule, format!("{} has no intent {name}", self.name)));
            };
            match before.intents.get(name) {
                None | Some(Outcome::Unknown) if intent.took_effect_in.is_some() => {
                    self.check_effective(seen, intent, new)?;
                }
                None | Some(Outcome::Unknown) => self.check_open(seen, index, new)?,
                Some(&old) => {
                    let rule = if seen.has_joined() { "MEM-14" } else { "INT-1" };
                    require!(new == old, rule, "{name} was {old}, and now is {new}");
                }
            }
        }
        if after.intents.len() > self.saved.intents.len() {
            let mut names = after.intents.keys();
            let stray = names.find(|&name| self.saved.intents.iter().all(|i| i.name != *name));
            let stray = excerpt(stray.map_or("", String::as_str));
            return Err(Stop::breach("INT-2", format!("no accepted call made the intent {stray}")));
        }
        Ok(())
    }

    /// The member has read that `intent` took effect, and had not told its caller before this op.
    fn check_effective(&self, seen: &Seen, intent: &Intent, new: Outcome) -> Judged {
        let name = &intent.name;
        let is_add = matches!(intent.change, Change::Add(_));
        let is_owed = self.saved.unsent().any(|owed| owed.intent == *name);
        match new {
            Outcome::Applied => {
                require!(
                    !(is_owed && seen.rules.is_hardened),
                    "MEM-7",
                    "{name} is applied while a welcome of it is owed"
                );
            }
            Outcome::Unknown if is_add => {
                let is_due = !is_owed && matches!(seen.op.action, Action::SendWelcomes);
                require!(!is_due, "INT-15", "{name} is unknown, and the node has all its welcomes");
            }
            Outcome::Unknown if intent.change == Change::Message => {
                // One that came back at the window's edge may be sent again, but for INT-27, which
                // the kind `intents` tests.
                let age = seen.after.epoch.saturating_sub(intent.took_effect_in.unwrap_or(0));
                require!(age >= seen.rules.window, "INT-9", "{name} is unknown after its echo");
            }
            Outcome::Unknown => {
                return Err(Stop::breach("INT-6", format!("{name} is unknown after its echo")));
            }
            Outcome::Removed | Outcome::Failed | Outcome::Abandoned => {
                let rule = if is_add { seen.cite("MEM-7", "INT-11") } else { "INT-11" };
                return Err(Stop::breach(rule, format!("{name} took effect, and is {new}")));
            }
        }
        Ok(())
    }

    /// The intent at `index` was ToPublish or Published, and has not taken effect in this op.
    fn check_open(&self, seen: &Seen, index: usize, new: Outcome) -> Judged {
        let Seen { before, after, rules, .. } = *seen;
        let intent = &self.saved.intents[index];
        let name = &intent.name;
        if new == Outcome::Applied {
            return self.check_had_nothing_to_do(seen, index);
        }
        if rules.is_hardened && before.is_active() && !after.is_active() {
            return self.check_ended_with_the_stay(after, intent, new);
        }
        let is_between_stays = !after.is_active() || seen.has_joined();
        let has_failed = new == Outcome::Failed && intent.may_have_failed;
        require!(
            new == Outcome::Unknown || has_failed || (is_between_stays && !rules.is_hardened),
            if has_nothing_to_do(&intent.change, before) { "MEM-9" } else { "INT-1" },
            "{name} is {new}, and nothing has ended it"
        );
        Ok(())
    }

    fn check_had_nothing_to_do(&self, seen: &Seen, index: usize) -> Judged {
        let Seen { before, after, .. } = *seen;
        let Intent { name, change, .. } = &self.saved.intents[index];
        require!(
            before.standing != Some(Standing::Removed) || after.is_active(),
            "MEM-18",
            "{name} is applied although {} is removed",
            self.name
        );
        require!(
            after.is_active() && has_nothing_to_do(change, after),
            "INT-11",
            "{name} is applied, although {} has not read that it took effect",
            self.name
        );
        // An older intent may add or remove the very members, and so give this one something to do.
        for older in self.saved.intents[..index].iter().filter(|older| older.is_open(after)) {
            require!(
                older.is_published,
                "MEM-9",
                "{name} is found to have nothing to do before the turn of {}",
                older.name
            );
        }
        Ok(())
    }

    fn check_ended_with_the_stay(&self, after: &Answer, intent: &Intent, new: Outcome) -> Judged {
        let is_forked = after.standing == Some(Standing::Forked);
        let is_abandoned = if is_forked {
            intent.is_published || intent.is_from_before_start
        } else {
            intent.is_from_before_start && !self.saved.stay.lost_epochs.is_empty()
        };
        let (rule, expected) = match (is_forked, is_abandoned) {
            _ if intent.is_built_again => ("MEM-27", Outcome::Abandoned),
            (true, true) => ("MEM-24", Outcome::Abandoned),
            (true, false) => ("MEM-24", Outcome::Failed),
            (false, true) => ("MEM-26", Outcome::Abandoned),
            (false, false) => ("MEM-19", Outcome::Removed),
        };
        require!(
            new == expected || (new == Outcome::Abandoned && intent.is_in_doubt),
            rule,
            [expected, new],
            "{} has the wrong result when {} stops",
            intent.name,
            self.name
        );
        Ok(())
    }
}
