//! The client around the reporter: its syncs and streams, their locks, and its crashes.

use super::{
    Callback, Callbacks, Caller, Event, Fault, Output, ReplicaId, Round, Stage, State, Value,
};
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

    /// A sync that catches up, and then tries a write that is based on `basis`.
    pub(super) fn writing(caller: Caller, basis: Value) -> Self {
        Self { caller, write: Some(basis), ended: false }
    }
}

impl Callbacks {
    /// A member's first sync of a group processes the welcome.
    pub(super) fn join(&self, state: &mut State, id: ReplicaId, story: &mut Story<Event>) {
        let replica = &mut state[id];
        replica.joined = true;
        replica.sync = Some(Round::READING);
        story.tell(Event::Joins { seat: id, value: replica.value });
        replica.reporter.join(self.client(id.member), replica.value, story);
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
        replica.reporter.message(self.client(id.member), old, new, fault, story);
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
        let outputs = replica.reporter.end_round(self.client(id.member), replica.value, story);

        // Outputs take effect in order, so a lock that goes after a report starts goes too late.
        let mut before_reports = outputs.iter().take_while(|out| !matches!(out, Output::Call(_)));
        if before_reports.any(|&output| output == Output::Unlock) {
            *lock = None;
        } else {
            *lock = Some(Round { ended: true, ..round });
        }
        if outputs.contains(&Output::Done) {
            state.return_to(round.caller);
        } else {
            replica.waiters.push(round.caller);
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
            match output {
                Output::Call(report) => {
                    // A state whose list is full has no room, so the search ends there.
                    replica.callbacks.try_push(Callback { report, stage: Stage::Starting });
                }
                Output::Drained => {
                    // A round that kept its lock past its end frees it now.
                    replica.sync.take_if(|round| round.ended);
                    replica.stream.take_if(|round| round.ended);
                    if let Some(caller) = replica.waiters.pop() {
                        self.return_to(caller);
                    }
                }
                Output::Unlock | Output::Done | Output::Expired => {}
            }
        }
    }

    /// A round returns. If it was a callback's write, that callback can now return too.
    fn return_to(&mut self, caller: Caller) {
        let Caller::Callback(id) = caller else { return };
        let mut callbacks = self[id].callbacks.iter_mut();
        if let Some(writer) = callbacks.rfind(|callback| callback.stage == Stage::Writing) {
            writer.stage = Stage::Returning;
        }
    }

    /// A crash ends a member's rounds and callbacks in every group. What was committed stays.
    pub(super) fn crash(&mut self, member: MemberId) {
        for replica in &mut self.replicas {
            if replica.id.member == member {
                replica.reporter.crash();
                replica.sync = None;
                replica.stream = None;
                replica.callbacks.clear();
                replica.waiters.clear();
                replica.abandoned.clear();
            }
        }
    }
}
