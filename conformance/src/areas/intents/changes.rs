//! What one op has changed in a member. The monitor judges only this, so that the cost of a step
//! does not grow with the group's history.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::format::{Answer, Envelope, Refusal, State, refusal_or_empty};
use crate::harness::{Judged, Stop, require};

/// An [`Answer`] that gives only what is new, as the lines of an intent log do.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Changes {
    pub(super) send: Vec<Envelope>,
    #[serde(deserialize_with = "refusal_or_empty")]
    pub(super) refused: Option<Refusal>,
    pub(super) cursor: Option<u32>,
    pub(super) applied: Vec<u32>,
    /// The field, if the answer speaks of it.
    pub(super) value: Option<Option<String>>,
    pub(super) shown: Vec<String>,
    /// Whether a message that was shown before has moved in the list.
    #[serde(skip)]
    pub(super) reorders_shown: bool,
    pub(super) intents: BTreeMap<String, State>,
    pub(super) found: BTreeMap<String, Option<String>>,
}

impl Changes {
    /// The difference between two answers of `member`. It fails if the second takes something back.
    pub(super) fn between(member: &str, before: &Answer, after: &Answer) -> Judged<Self> {
        let Some(applied) = after.applied.strip_prefix(before.applied.as_slice()) else {
            let message = format!("{member} has changed the commits that it had applied");
            return Err(Stop::breach("INT-5", message).showing(&before.applied, &after.applied));
        };
        let mut changes = Self {
            send: after.send.clone(),
            refused: after.refused,
            cursor: Some(after.cursor),
            applied: applied.into(),
            value: Some(after.value.clone()),
            ..Self::default()
        };
        changes.compare_shown(member, &before.shown, &after.shown)?;

        // Both maps are in the order of their names, so one pass pairs them.
        let mut earlier = before.intents.iter().peekable();
        for (intent, state) in &after.intents {
            let was = earlier.next_if(|(name, _)| *name == intent).map(|(_, was)| was);
            if was != Some(state) {
                changes.intents.insert(intent.clone(), *state);
            }
        }
        if let Some((intent, _)) = earlier.next() {
            return Err(Stop::breach("INT-2", format!("{intent} has vanished")));
        }

        for intent in before.found.keys().chain(after.found.keys()) {
            let found = after.found.get(intent);
            if found != before.found.get(intent) {
                changes.found.insert(intent.clone(), found.cloned().flatten());
            }
        }
        Ok(changes)
    }

    fn compare_shown(&mut self, member: &str, before: &[String], after: &[String]) -> Judged {
        if let Some(new) = after.strip_prefix(before) {
            self.shown = new.into();
            return Ok(());
        }
        self.reorders_shown = true;
        let mut earlier: BTreeSet<_> = before.iter().collect();
        for intent in after {
            if !earlier.remove(intent) {
                self.shown.push(intent.clone());
            }
        }
        require!(earlier.is_empty(), "INT-9", "{member} no longer shows {earlier:?}");
        Ok(())
    }

    /// Whether `found` gives `value` for `intent`. An entry that is null or empty may be left out.
    pub(super) fn reports(&self, intent: &str, value: Option<&str>) -> bool {
        match self.found.get(intent) {
            Some(found) => found.as_deref() == value,
            None => value.is_none_or(str::is_empty),
        }
    }
}
