//! One member: what it stores, and the steps that touch neither the node nor the log.

use super::guard::guard_for;
use super::publish::Sending;
use super::{Event, Fault, Intent, IntentId, Intents, MemberId, Operation, Position, Status};
use super::{Value, mistakes};
use crate::define::{List, Set, Story};

/// A member of the group. All but `sending` survives a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Member {
    /// Who it is.
    pub id: MemberId,
    /// The last position that it has processed.
    pub cursor: Position,
    /// The commits that it has applied. Their number is its epoch.
    pub applied: Set<Position>,
    /// Its copy of the field.
    pub value: Value,
    /// The messages that it has shown, in order.
    pub shown: List<IntentId, 12>,
    /// Its intents, oldest first. An intent's index here is called its slot.
    pub intents: List<Intent, 3>,
    /// The proposals of this epoch that it holds.
    pub(super) proposals: Set<Position>,
    /// The last envelope that a stream brought, in a design that knows repeats only by position.
    pub(super) streamed: Position,
    /// The request to the node that it is waiting on.
    pub(super) sending: Option<Sending>,
}

impl Member {
    /// A member at epoch 0, whose field holds `value`.
    pub fn new(id: MemberId, value: Value) -> Self {
        Self { id, value, ..Self::default() }
    }

    /// The number of commits that it has applied.
    pub fn epoch(&self) -> u8 {
        self.applied.len()
    }

    /// Its oldest intent in this state.
    pub(super) fn oldest(&self, status: Status) -> Option<&Intent> {
        self.intents.iter().find(|intent| intent.status == status)
    }

    /// Whether any of its intents is in this state.
    pub(super) fn has(&self, status: Status) -> bool {
        self.oldest(status).is_some()
    }

    /// Queues an intent for a call (INT-2). If the call's guard does not pass even now, the call is
    /// refused and leaves no intent (GRD-2, GRD-13).
    pub fn call(
        &mut self,
        model: &Intents,
        operation: Operation,
        fault: Option<Fault>,
        story: &mut Story<Event>,
    ) {
        let Operation { intent, change, replaces } = operation;
        story.tell(Event::Called { member: self.id, change, intent });
        match replaces {
            Some(Value::ABSENT) => story.tell(Event::ExpectsAbsent {}),
            Some(value) => story.tell(Event::Expects { value }),
            None => {}
        }

        let guard = guard_for(operation, model.switches.of(self.id));
        if let Some(expected) = guard {
            let Some(found) = self.read_field(fault) else {
                story.tell(Event::CallUnreadable {});
                return;
            };
            if found != expected {
                story.tell(Event::CallSuperseded { found });
                return;
            }
        }
        let status = Status::ToPublish;
        self.intents.push(Intent { operation, status, guard, ..Intent::default() });
    }

    /// What the field holds, or `None` if it cannot be read. An absent field can be read.
    pub(super) fn read_field(&self, fault: Option<Fault>) -> Option<Value> {
        if fault == Some(Fault::Unreadable) { None } else { Some(self.value) }
    }

    /// Does the follow-up work of every Committed intent, such as sending welcomes (INT-15).
    pub fn follow_up(&mut self, story: &mut Story<Event>) {
        for intent in &mut self.intents {
            if intent.status == Status::Committed {
                intent.move_to(Status::Processed);
                story.tell(Event::FollowedUp { member: self.id, intent: intent.id() });
            }
        }
    }

    /// Loses the request that it was waiting on. The attempt was saved, and is still due, so the
    /// next publishing step resends it (INT-21).
    pub fn crash(&mut self, model: &Intents, story: &mut Story<Event>) {
        if self.sending.is_some() {
            story.tell(Event::CrashedSending { member: self.id });
        } else {
            story.tell(Event::Crashed { member: self.id });
        }
        self.sending = None;

        if model.switches.of(self.id).loses_bytes_in_crash() {
            // Mistake: the bytes were only in memory.
            mistakes::lose_unacknowledged_bytes(self, story);
        }
        if model.switches.of(self.id).loses_queue_in_crash() {
            // Mistake: an intent is first saved when it is built.
            mistakes::lose_unbuilt_intents(self, story);
        }
    }
}
