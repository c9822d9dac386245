//! One member: what it stores, and the steps that touch neither the node nor the log.

use super::publish::{Attempt, Sending};
use super::{Change, Event, Hitch, IntentId, Intents, MemberId, Position, Value};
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
    /// Its intents, oldest first.
    pub intents: List<Intent, 3>,
    /// The proposals of this epoch that it holds.
    pub(super) proposals: Set<Position>,
    /// The last envelope that a stream brought, in a design that knows repeats only by position.
    pub(super) streamed: Position,
    pub(super) sending: Option<Sending>,
}

/// The six states of an intent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display)]
pub enum Status {
    /// Waiting to be built.
    #[default]
    ToPublish,
    /// Built and saved for sending.
    Published,
    /// It took effect.
    Committed,
    /// It took effect and its follow-up work is done, or it had nothing to do.
    Processed,
    /// Its guard did not match.
    Superseded,
    /// It failed.
    Error,
}

/// A call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wish {
    /// Its name.
    pub intent: IntentId,
    /// What it asks for.
    pub change: Change,
    /// The value that the caller means to replace. Only properties read this after the call, so a
    /// design can drop the guard and still be held to it.
    pub replaces: Option<Value>,
}

/// The record of one accepted call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Intent {
    /// The call.
    pub wish: Wish,
    /// Its state.
    pub status: Status,
    /// The reading that failed the guard (GRD-15).
    pub found: Option<Value>,
    /// The state before the last transition. Only properties read it.
    pub(super) was: Option<Status>,
    pub(super) guard: Option<Value>,
    pub(super) failures: u8,
    pub(super) builds: u8,
    /// Present exactly while the intent is Published.
    pub(super) attempt: Option<Attempt>,
}

impl Intent {
    /// Every transition erases the attempt. Publishing saves a new one afterwards.
    pub(super) fn move_to(&mut self, status: Status) {
        self.was = Some(std::mem::replace(&mut self.status, status));
        self.attempt = None;
    }
}

impl Member {
    /// A member at epoch 0, whose field holds `value`.
    pub fn new(id: MemberId, value: Value) -> Self {
        Self {
            id,
            cursor: Position(0),
            applied: Set::default(),
            value,
            shown: List::new(),
            intents: List::new(),
            proposals: Set::default(),
            streamed: Position(0),
            sending: None,
        }
    }

    /// The number of commits that it has applied.
    pub fn epoch(&self) -> u8 {
        self.applied.len()
    }

    pub(super) fn has(&self, status: Status) -> bool {
        self.intents.iter().any(|intent| intent.status == status)
    }

    /// Queues an intent, unless its guard stops it (INT-2, GRD-2).
    pub fn call(
        &mut self,
        Intents { switches, .. }: &Intents,
        wish: Wish,
        hitch: Option<Hitch>,
        story: &mut Story<Event>,
    ) {
        let Wish { intent, change, replaces } = wish;
        story.tell(Event::Called { member: self.id, change, intent });
        match replaces {
            Some(Value::ABSENT) => story.tell(Event::ExpectsAbsent {}),
            Some(value) => story.tell(Event::Expects { value }),
            None => {}
        }
        let guard = replaces.filter(|&value| {
            switches.guard_writes && (switches.expect_absent || value != Value::ABSENT)
        });
        match guard {
            Some(_) if hitch == Some(Hitch::Unreadable) => story.tell(Event::CallUnreadable {}),
            Some(expected) if expected != self.value => {
                story.tell(Event::CallSuperseded { found: self.value });
            }
            _ => self.intents.push(Intent {
                wish,
                status: Status::ToPublish,
                found: None,
                was: None,
                guard,
                failures: 0,
                builds: 0,
                attempt: None,
            }),
        }
    }

    /// Finishes every Committed intent (INT-15).
    pub fn follow_up(&mut self, story: &mut Story<Event>) {
        for intent in self.intents.iter_mut().filter(|intent| intent.status == Status::Committed) {
            intent.move_to(Status::Processed);
            story.tell(Event::FollowedUp { member: self.id, intent: intent.wish.intent });
        }
    }

    /// Loses what was only in memory.
    pub fn crash(&mut self, model: &Intents, story: &mut Story<Event>) {
        story.tell(match self.sending.take() {
            Some(_) => Event::CrashedSending { member: self.id },
            None => Event::Crashed { member: self.id },
        });
        if !model.switches.save_bytes {
            for intent in &mut self.intents {
                if let Some(attempt) = intent.attempt.as_mut().filter(|attempt| attempt.due) {
                    attempt.due = false;
                    story.tell(Event::BytesLost { intent: intent.wish.intent });
                }
            }
        }
    }
}
