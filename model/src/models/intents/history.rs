//! What the log means: the view of a reader who holds every proposal and makes no mistake.
//!
//! Properties hold the members to it. It shares no transition with them and reads no switch, so a
//! mistake in a member cannot hide itself here.

use super::{Change, Envelope, IntentId, Intents, Kind, Log, Position, Value};
use crate::define::Set;

/// The group as the log leaves it.
pub(super) struct History {
    /// The commits that won their epochs.
    pub(super) commits: Set<Position>,
    /// The proposals of the newest epoch.
    pub(super) proposals: Set<Position>,
    /// The messages that are stored where members can read them.
    pub(super) messages: Set<Position>,
    /// What the field holds.
    pub(super) value: Value,
    /// What each intent did, by its id.
    effects: [Effect; IntentId::COUNT],
}

/// What one intent did to the group.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    /// How often a change was applied, or a message was stored where members can read it.
    pub(super) times: u8,
    /// The value that a write replaced, the last time.
    pub(super) replaced: Option<Value>,
    /// Where it first took effect: the commit that applied it, or the message itself.
    pub(super) first: Option<Position>,
}

impl History {
    /// Reads `log` from its start, as far as `end`.
    pub(super) fn up_to(model: &Intents, log: &Log, end: Position) -> Self {
        let mut history = Self {
            commits: Set::default(),
            proposals: Set::default(),
            messages: Set::default(),
            value: model.first_value(),
            effects: Default::default(),
        };
        for (at, envelope) in log.iter().take(end.index()) {
            let readable_in = envelope.epoch..=envelope.epoch + model.bounds.window;
            match envelope.kind {
                Kind::Message if readable_in.contains(&history.epoch()) => {
                    history.messages.insert(at);
                    history.take_effect(envelope, at);
                }
                Kind::Proposal if envelope.epoch == history.epoch() => {
                    history.proposals.insert(at);
                }
                Kind::Commit if history.accepts(envelope) => history.apply(log, at),
                Kind::Commit if envelope.epoch == history.epoch() => {
                    history.proposals =
                        log.left_by(*envelope, history.proposals, model.bounds.rejection);
                }
                _ => {}
            }
        }
        history
    }

    pub(super) fn epoch(&self) -> u8 {
        self.commits.len()
    }

    pub(super) fn effect(&self, intent: IntentId) -> Effect {
        self.effects[intent.index()]
    }

    pub(super) fn took_effect(&self, intent: IntentId) -> bool {
        self.effect(intent).times > 0
    }

    /// Whether a commit wins the current epoch (INT-8).
    fn accepts(&self, commit: &Envelope) -> bool {
        commit.epoch == self.epoch()
            && commit.change != Change::Forbidden
            && commit.references.is_subset(self.proposals)
    }

    fn apply(&mut self, log: &Log, at: Position) {
        for proposal in log[at].references.iter() {
            self.take_effect(&log[proposal], at);
        }
        self.take_effect(&log[at], at);
        self.commits.insert(at);
        self.proposals = Set::default();
    }

    fn take_effect(&mut self, envelope: &Envelope, at: Position) {
        let effect = &mut self.effects[envelope.intent.index()];
        effect.times += 1;
        effect.first.get_or_insert(at);
        if let Change::Write(value) = envelope.change {
            effect.replaced = Some(self.value);
            self.value = value;
        }
    }
}
