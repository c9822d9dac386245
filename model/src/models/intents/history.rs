//! What the log means: the view of a reader who holds every proposal and makes no mistake.
//! Properties hold the members to it.

use super::{Change, IntentId, Intents, Kind, Log, Position, Value};
use crate::define::{Set, View};

pub(super) struct History {
    /// The commits that INT-8 accepts.
    pub(super) commits: Set<Position>,
    /// The proposals of the newest epoch.
    pub(super) proposals: Set<Position>,
    value: Value,
    /// By intent.
    effects: [Effect; IntentId::COUNT],
}

/// What one intent did to the group.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    /// How often a change was applied, or a message was stored where members can read it.
    pub(super) times: u8,
    /// The value that a write replaced, the last time.
    pub(super) replaced: Option<Value>,
    /// The commit that applied it, the last time.
    pub(super) at: Position,
}

impl History {
    pub(super) fn of(model: &Intents, log: &Log) -> Self {
        let mut history = Self {
            commits: Set::default(),
            proposals: Set::default(),
            value: model.first_value(),
            effects: Default::default(),
        };
        for (at, envelope) in log.iter() {
            let epoch = history.commits.len();
            match envelope.kind {
                Kind::Message if model.can_read(envelope, epoch) => {
                    history.effects[envelope.intent.index()].times += 1;
                }
                Kind::Proposal if envelope.epoch == epoch => {
                    history.proposals.insert(at);
                }
                Kind::Commit
                    if envelope.epoch == epoch
                        && envelope.change != Change::Forbidden
                        && envelope.references.is_subset(history.proposals) =>
                {
                    history.commit(log, at);
                }
                _ => {}
            }
        }
        history
    }

    fn commit(&mut self, log: &Log, at: Position) {
        for carried in log.carried_by(log[at]) {
            let effect = &mut self.effects[carried.intent.index()];
            effect.times += 1;
            effect.at = at;
            if let Change::Write(value) = carried.change {
                effect.replaced = Some(std::mem::replace(&mut self.value, value));
            }
        }
        self.commits.insert(at);
        self.proposals = Set::default();
    }

    pub(super) fn effect(&self, intent: IntentId) -> Effect {
        self.effects[intent.index()]
    }

    pub(super) fn view(&self, view: &mut View) {
        let party = "True history";
        view.list(party, "valid commits", self.commits.iter());
        view.text(party, "value", self.value);
        let effect = |(intent, effect): (IntentId, Effect)| match (effect.times, effect.replaced) {
            (0, _) => None,
            (1, Some(value)) => Some(format!("{intent} replaced {value}")),
            (1, None) => Some(format!("{intent} took effect")),
            (times, _) => Some(format!("{intent} took effect {times} times")),
        };
        view.list(party, "effects", (0..).map(IntentId).zip(self.effects).filter_map(effect));
    }
}
