//! An intent: the durable record of one call, and the attempt that was last built for it.

use super::{Change, Envelope, Event, IntentId, Intents, Kind, MemberId, Position, Value};
use crate::define::{List, Set, Story};

/// The record of one accepted call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Intent {
    /// What its caller asked for.
    pub operation: Operation,
    /// Its state.
    pub status: Status,
    /// The reading that failed the guard (GRD-15).
    pub found: Option<Value>,
    /// The value that the field must hold whenever this write is built.
    pub(super) guard: Option<Value>,
    /// Its failed builds and conclusive refusals. The count is never reset.
    pub(super) failures: u8,
    /// How often it was built. Envelopes carry this number, so no two builds give the same bytes.
    pub(in crate::models) builds: u8,
    /// Present exactly while the intent is Published.
    pub(super) attempt: Option<Attempt>,
}

/// What a caller asks of its member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Operation {
    /// Its name.
    pub intent: IntentId,
    /// What it asks for.
    pub change: Change,
    /// The value that the caller means to replace. Only properties read this after the call, so a
    /// design can drop the guard and still be held to it.
    pub replaces: Option<Value>,
}

/// The six states of an intent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display)]
pub enum Status {
    /// Waiting to be built.
    #[default]
    ToPublish,
    /// Built and saved for sending. This says nothing about the network.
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

/// One build of an intent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Attempt {
    /// The epoch that it was built in.
    pub(super) epoch: u8,
    /// Whether a proposal of the same write travels ahead of the commit.
    pub(super) with_proposal: bool,
    /// The proposals that its commit references.
    pub(super) references: Set<Position>,
    /// Whether the member still owes the node a send of it, because none had an ok reply.
    pub(super) due: bool,
}

impl Intent {
    pub(in crate::models) fn id(&self) -> IntentId {
        self.operation.intent
    }

    pub(super) fn change(&self) -> Change {
        self.operation.change
    }

    /// Whether it has an attempt that the node has not acknowledged.
    pub(in crate::models) fn is_due(&self) -> bool {
        self.attempt.is_some_and(|attempt| attempt.due)
    }

    /// The envelopes of the current attempt, in the order in which they are sent.
    pub(in crate::models) fn envelopes(&self, sender: MemberId) -> List<Envelope, 2> {
        let mut envelopes = List::new();
        let Some(attempt) = self.attempt else {
            return envelopes;
        };
        let last = Envelope {
            kind: if self.change() == Change::Message { Kind::Message } else { Kind::Commit },
            sender,
            intent: self.id(),
            build: self.builds,
            epoch: attempt.epoch,
            change: self.change(),
            references: attempt.references,
        };
        if attempt.with_proposal {
            // It is only the commit of a forbidden change that is invalid.
            let change = match last.change {
                Change::Forbidden => Change::Write(Value::written_by(self.id())),
                other => other,
            };
            envelopes.push(Envelope {
                kind: Kind::Proposal,
                change,
                references: Set::default(),
                ..last
            });
        }
        envelopes.push(last);
        envelopes
    }

    /// Every transition erases the attempt. Publishing saves a new one afterwards.
    pub(in crate::models) fn move_to(&mut self, status: Status) {
        self.status = status;
        self.attempt = None;
    }

    /// Counts a failed build or a conclusive refusal (INT-14). Neither put anything in the log, so
    /// it is safe to build again, and true to report an Error.
    pub(super) fn count_failure(&mut self, model: &Intents, story: &mut Story<Event>) {
        self.failures += 1;
        if self.failures == model.bounds.attempts {
            self.move_to(Status::Error);
            story.tell(Event::LastFailure { intent: self.id() });
            return;
        }
        if self.status == Status::Published {
            self.move_to(Status::ToPublish);
        }
        story.tell(Event::Failure { intent: self.id() });
    }
}
