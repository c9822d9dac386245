//! The client around the reporter: its syncs and streams, their locks, and its crashes.

use super::{Callbacks, Caller, Event, Fault, Output, ReplicaId, Round, Stage, State, Value};
use crate::define::{MemberId, Story};

/// The two kinds of round.
#[derive(Clone, Copy)]
pub(super) enum RoundKind {
    Sync,
    Stream,
}

impl Round {
    /// A round that only reads.
    pub(super) const READING: Self =
        Self { caller: Caller::Application, write: None, ended: false };

    /// A sync that catches up, and then tries a write that is based on `reported`.
    pub(super) fn writing(caller: Caller, reported: Value) -> Self {
        Self { caller, write: Some(reported), ended: false }
    }
}

impl Callbacks {
    /// A member's first sync of a group processes the welcome.
    pub(super) fn join(&self, state: &mut State, id: ReplicaId, story: &mut Story<Event>) {
        let replica = &mut state[id];
        replica.joined = true;
        replica.sync = Some(Round::READING);
        story.tell(Event::Joins { seat: id, value: replica.value });
        replica.observer.change(Value::absent(), replica.value);
        replica.reporter.join(self, replica.value, story);
    }

    /// Processes the next message, in one storage transaction.
    pub(super) fn process(
        &self,
        state: &mut State,
        id: ReplicaId,
        fault: Option<Fault>,
        story: &mut Story<Event>,
    ) {
        let replica = &mut state[id];
        let old = replica.value;
        let new = replica.inbox[0];
        story.tell(Event::Processes { seat: id, new });
        match fault {
            None => {}
            Some(Fault::Unreadable) => story.tell(Event::ReadFails {}),
            Some(Fault::Rollback) => story.tell(Event::RollsBack {}),
            Some(Fault::AfterCommit) => story.tell(Event::FailsAfterCommit {}),
        }

        // After a rollback the message stays in the inbox, and is tried again.
        if fault != Some(Fault::Rollback) {
            replica.inbox.remove(0);
            replica.value = new;
        }
        // The host is owed every committed change that could be read.
        if matches!(fault, None | Some(Fault::AfterCommit)) {
            replica.observer.change(old, new);
        }
        replica.reporter.message(self, old, new, fault, story);
    }

    /// Ends a round. The reporter says whether it frees its lock, and whether it returns at once.
    pub(super) fn end_round(
        &self,
        state: &mut State,
        id: ReplicaId,
        kind: RoundKind,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        let replica = &mut state[id];
        let lock = match kind {
            RoundKind::Sync => {
                story.tell(Event::SyncEnds { seat: id });
                &mut replica.sync
            }
            RoundKind::Stream => {
                story.tell(Event::StreamEnds { seat: id });
                &mut replica.stream
            }
        };
        let round = lock.unwrap_or(Round::READING);
        replica.observer.round_ends();
        let outputs = replica.reporter.end_round(self, replica.value, story);

        if outputs.contains(&Output::Unlock) {
            *lock = None;
        } else {
            *lock = Some(Round { ended: true, ..round });
        }
        if outputs.contains(&Output::Done) {
            state.return_to(round.caller);
        } else {
            replica.waiter = Some(round.caller);
        }
        state.carry_out(id, &outputs);
        outputs
    }
}

impl State {
    /// Starts callbacks and wakes the round that waits, as the reporter of `id` has said.
    pub(super) fn carry_out(&mut self, id: ReplicaId, outputs: &[Output]) {
        for &output in outputs {
            let replica = &mut self[id];
            replica.observer.observe(output, replica.value);
            match output {
                Output::Call(_) => replica.callback = Some(Stage::Starting),
                Output::Drained => {
                    replica.callback = None;
                    // A round that kept its lock past its end frees it now.
                    replica.sync.take_if(|round| round.ended);
                    replica.stream.take_if(|round| round.ended);
                    if let Some(caller) = replica.waiter.take() {
                        self.return_to(caller);
                    }
                }
                Output::Unlock | Output::Done | Output::Expired => {}
            }
        }
    }

    /// A round returns. If it was a callback's write, that callback can now return too.
    fn return_to(&mut self, caller: Caller) {
        if let Caller::Callback(id) = caller {
            self[id].callback = Some(Stage::Returning);
        }
    }

    /// A crash ends a member's rounds and callbacks in every group. What was committed stays.
    pub(super) fn crash(&mut self, member: MemberId) {
        for replica in &mut self.replicas {
            if replica.id.member == member {
                replica.observer.crash(replica.callback.is_some());
                replica.reporter.crash();
                replica.sync = None;
                replica.stream = None;
                replica.callback = None;
                replica.waiter = None;
                replica.abandoned.clear();
            }
        }
    }
}
