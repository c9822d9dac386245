//! How a member turns intents into requests to the node, and what it makes of the replies.
//!
//! One idea runs through this file: an attempt that may be in the log is never given up. Only the
//! log, or a refusal that proves that nothing was stored, can say what became of it.

use std::ops::ControlFlow;

use super::guard::GuardCheck;
use super::{Attempt, Change, Envelope, Event, Fault, Intent, IntentId, Intents, Log, Member};
use super::{MemberId, Outcome, Rejection, Status, mistakes};
use crate::define::{List, Set, Story};

/// The request to the node that a member is waiting on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sending {
    /// The intent whose attempt it carries.
    slot: u8,
    /// Whether an earlier request carried the same attempt.
    resend: bool,
}

impl Member {
    /// The envelopes of the request that it is waiting on.
    pub fn request(&self) -> Option<List<Envelope, 2>> {
        let sending = self.sending?;
        Some(self.intents[usize::from(sending.slot)].envelopes(self.id))
    }

    /// Whether an earlier request carried the attempt that it is sending.
    pub(super) fn is_resending(&self) -> bool {
        self.sending.is_some_and(|sending| sending.resend)
    }

    /// One publishing step. It starts at most one request.
    pub fn publish(
        &mut self,
        model: &Intents,
        log: &Log,
        fault: Option<Fault>,
        story: &mut Story<Event>,
    ) {
        story.tell(Event::Publishes { member: self.id });

        // An attempt without an ok reply may or may not be stored. The same bytes are safe to send
        // again in either case, and a new build is not (INT-21).
        if let Some(slot) = self.intents.iter().position(Intent::is_due) {
            self.sending = Some(Sending { slot: slot as u8, resend: true });
            story.tell(Event::Resent { intent: self.intents[slot].id() });
            return;
        }

        // Intents are built oldest first (INT-3).
        for slot in 0..self.intents.len() {
            if self.take_up(model, log, slot, fault, story).is_break() {
                return;
            }
        }
    }

    /// Builds an intent if it is ToPublish, and passes over any other (INT-18, GRD-7). `Break` ends
    /// the publishing step.
    fn take_up(
        &mut self,
        model: &Intents,
        log: &Log,
        slot: usize,
        fault: Option<Fault>,
        story: &mut Story<Event>,
    ) -> ControlFlow<()> {
        let intent = &self.intents[slot];
        if model.switches.of(self.id).publishes_twice()
            && mistakes::is_open_to_second_publisher(intent)
        {
            // Mistake: a second build replaces an attempt that has been sent.
            story.tell(Event::SecondPublisher { intent: intent.id() });
            return self.build(model, log, slot, fault, story);
        }
        if model.switches.of(self.id).stops_at_superseded() && intent.status == Status::Superseded {
            // Mistake: what is queued behind it is never reached.
            return ControlFlow::Break(());
        }

        if intent.status == Status::ToPublish {
            self.build(model, log, slot, fault, story)
        } else {
            ControlFlow::Continue(())
        }
    }

    /// Builds one intent against the state at the cursor. The publishing step goes on to the next
    /// only if this one ends with nothing to send.
    fn build(
        &mut self,
        model: &Intents,
        log: &Log,
        slot: usize,
        fault: Option<Fault>,
        story: &mut Story<Event>,
    ) -> ControlFlow<()> {
        if let Some(other) = self.commit_to_wait_for(model, slot) {
            story.tell(Event::Waits { intent: other });
            return ControlFlow::Break(());
        }
        if let Some(other) = self.message_to_wait_for(model, slot) {
            story.tell(Event::KeepsOrder { intent: other });
            return ControlFlow::Break(());
        }

        let reading = self.read_field(fault);
        let intent = &mut self.intents[slot];
        match intent.check_guard(reading, model.switches.of(self.id), story) {
            GuardCheck::Pass => {}
            GuardCheck::Fail => {
                intent.count_failure(model, story);
                return ControlFlow::Break(());
            }
            GuardCheck::Supersede => {
                intent.supersede(reading, model.switches.of(self.id), story);
                if model.switches.of(self.id).stops_at_superseded() {
                    // Mistake: the mismatch ends the whole step.
                    return ControlFlow::Break(());
                }
                return ControlFlow::Continue(());
            }
        }

        if fault == Some(Fault::BuildFails) {
            story.tell(Event::BuildFails {});
            intent.count_failure(model, story);
            return ControlFlow::Break(());
        }
        if intent.change() == Change::Nothing {
            // No echo will ever come, so the intent ends here (INT-17).
            intent.move_to(Status::Processed);
            story.tell(Event::NothingToDo { intent: intent.id() });
            return ControlFlow::Continue(());
        }

        let attempt = self.new_attempt(model, log, slot);
        self.save_and_send(slot, attempt, story);
        ControlFlow::Break(())
    }

    /// Another intent whose commit is Published. An MLS library holds one pending commit, and
    /// replaces it without warning, so nothing is built until that intent has moved on (INT-23).
    fn commit_to_wait_for(&self, model: &Intents, slot: usize) -> Option<IntentId> {
        if model.switches.of(self.id).builds_behind_commit() {
            // Mistake: several commits can be pending at once.
            return None;
        }
        self.intents
            .iter()
            .filter(|other| other.operation != self.intents[slot].operation)
            .find(|other| other.status == Status::Published && other.change() != Change::Message)
            .map(Intent::id)
    }

    /// A message of an earlier epoch that is Published, if the intent in `slot` is a message too. The
    /// earlier one may turn out too old to read where the later one is not, and its second build would
    /// then come last (INT-33). Messages of one epoch grow old together, so they need not wait.
    fn message_to_wait_for(&self, model: &Intents, slot: usize) -> Option<IntentId> {
        if model.switches.of(self.id).lets_messages_overtake() {
            // Mistake: the order of the requests is taken for the order in which they are read.
            return None;
        }
        if self.intents[slot].change() != Change::Message {
            return None;
        }
        self.intents
            .iter()
            .filter(|other| other.change() == Change::Message)
            .find(|other| other.attempt.is_some_and(|attempt| attempt.epoch < self.epoch()))
            .map(Intent::id)
    }

    /// Chooses the form in which an intent travels.
    ///
    /// In a migrated group an unguarded write is a proposal and then a commit (INT-20). A guarded
    /// write is a commit only, because a peer that swept its proposal would check no guard
    /// (GRD-14).
    ///
    /// No commit references a proposal. A shipped author could not resolve the reference (INT-26),
    /// and the proposal could change the field after a guard was checked (GRD-14).
    fn new_attempt(&self, model: &Intents, log: &Log, slot: usize) -> Attempt {
        let intent = &self.intents[slot];
        let is_guarded = intent.guard.is_some();
        let is_commit = intent.change() != Change::Message;
        let is_write = match intent.change() {
            Change::Write(_) => true,
            Change::Forbidden => model.bounds.rejection != Rejection::Whole,
            Change::Message | Change::Rotate | Change::Nothing => false,
        };
        let can_be_proposed = model.bounds.migrated && is_write;
        let mut attempt = Attempt {
            epoch: self.epoch(),
            with_proposal: can_be_proposed && !is_guarded,
            references: Set::default(),
            due: true,
        };

        if model.switches.of(self.id).sweeps_peer_proposals() && is_commit && !is_guarded {
            // Mistake: the commit takes the others' proposals along.
            mistakes::sweep(&mut attempt, self, log);
        }
        if model.switches.of(self.id).mixes_guarded_write_with_proposals() && is_guarded {
            // Mistake: a guarded write can be swept, and sweeps.
            attempt.with_proposal = can_be_proposed;
            mistakes::sweep(&mut attempt, self, log);
        }
        attempt
    }

    /// Saves an attempt before its request leaves, so that the echo is recognised even after a
    /// crash (INT-4). The group's state does not change until that echo.
    fn save_and_send(&mut self, slot: usize, attempt: Attempt, story: &mut Story<Event>) {
        let intent = &mut self.intents[slot];
        intent.move_to(Status::Published);
        intent.builds += 1;
        intent.attempt = Some(attempt);

        self.sending = Some(Sending { slot: slot as u8, resend: false });
        let epoch = attempt.epoch;
        if intent.change() == Change::Message {
            story.tell(Event::SentMessage { intent: intent.id(), epoch });
        } else if attempt.with_proposal {
            story.tell(Event::SentProposalAndCommit { intent: intent.id(), epoch });
        } else {
            story.tell(Event::SentCommit { intent: intent.id(), epoch });
        }
    }

    /// Ends the request that it is waiting on.
    pub fn reply(&mut self, model: &Intents, outcome: Outcome, story: &mut Story<Event>) {
        let Some(sending) = self.sending.take() else { return };
        let intent = &mut self.intents[usize::from(sending.slot)];
        let Some(attempt) = &mut intent.attempt else { return };

        // A refusal proves that nothing is stored only for the first send of one envelope.
        // Otherwise an earlier send, or the first envelope of two, may be in the log (INT-22).
        let is_conclusive = !sending.resend && !attempt.with_proposal;
        match outcome {
            // Stored is not yet applied, so the intent stays Published until its echo.
            Outcome::Ok => attempt.due = false,
            Outcome::Refused if is_conclusive => intent.count_failure(model, story),
            Outcome::Refused | Outcome::Unknown => {
                keep_attempt(intent, model, self.id, outcome, story)
            }
        }
    }

    /// Mistake: a query is taken to say for good whether the attempt is stored. An earlier send of it may
    /// still be on its way (INT-22).
    pub(super) fn settle_by_query(&mut self, model: &Intents, log: &Log, story: &mut Story<Event>) {
        let Some(sending) = self.sending.take() else { return };
        let intent = &mut self.intents[usize::from(sending.slot)];
        let is_stored =
            intent.envelopes(self.id).iter().all(|own| log.envelopes().any(|it| it == own));
        match &mut intent.attempt {
            Some(attempt) if is_stored => {
                attempt.due = false;
                story.tell(Event::QueryFinds { member: self.id });
            }
            _ => {
                story.tell(Event::QueryMisses { member: self.id });
                intent.count_failure(model, story);
            }
        }
    }
}

/// After a reply that proves nothing, the attempt stays due and no failure is counted (INT-21).
fn keep_attempt(
    intent: &mut Intent,
    model: &Intents,
    member: MemberId,
    outcome: Outcome,
    story: &mut Story<Event>,
) {
    if model.switches.of(member).trusts_every_refusal() && outcome == Outcome::Refused {
        // Mistake: the refusal is taken as conclusive.
        intent.count_failure(model, story);
        return;
    }
    if model.switches.of(member).forgets_attempt() {
        // Mistake: an error is taken to mean that nothing was stored.
        mistakes::forget_attempt(intent, model, story);
        return;
    }
    if model.switches.of(member).rebuilds_after_error() {
        // Alternative: the intent is built anew, and whichever attempt takes effect is recognised.
        story.tell(Event::AttemptSetAside {});
        intent.count_failure(model, story);
        return;
    }

    if outcome == Outcome::Refused {
        story.tell(Event::RefusalDoubted { intent: intent.id() });
    } else {
        story.tell(Event::AttemptKept { intent: intent.id() });
    }
}
