//! How a member reads the log.
//!
//! Every member judges the same envelopes in the same order by the same rules, and so all apply the
//! same commits. An author is no exception: it learns what became of an attempt from its echo.

use super::{Change, Envelope, Event, Intents, Kind, Log, Member, Position, Rejection};
use super::{Status, mistakes};
use crate::define::{Set, Story};

impl Member {
    /// Processes the envelope after the cursor. The cursor advances whatever that envelope is, or
    /// one bad envelope would stop the group for ever (INT-12).
    pub fn receive(&mut self, model: &Intents, log: &Log, story: &mut Story<Event>) {
        let next = self.cursor.next();
        if model.switches.of(self.id).stalls_at_garbage() && log[next].kind == Kind::Garbage {
            // Mistake: a malformed envelope is taken for a passing failure, and tried again.
            story.tell(Event::Stalls { member: self.id, at: next });
            return;
        }

        self.cursor = next;
        let envelope = log[self.cursor];
        story.tell(Event::Reads { member: self.id, at: self.cursor });

        match (envelope.kind, self.slot_of_attempt_with(model, envelope)) {
            (Kind::Garbage, _) => story.tell(Event::Unreadable {}),
            (Kind::Proposal, _) => self.receive_proposal(model, envelope, story),
            (Kind::Commit, Some(slot)) => self.receive_own_commit(model, log, slot, story),
            (Kind::Message, Some(slot)) => self.receive_own_message(model, envelope, slot, story),
            // MLS cannot decrypt a member's own envelope, so without its attempt it is of no use.
            (kind, None) if envelope.sender == self.id => story.tell(Event::Unrecognised { kind }),
            (Kind::Commit, None) => self.receive_commit(model, log, story),
            (Kind::Message, None) => self.receive_message(model, envelope, story),
        }
    }

    /// Meets an envelope ahead of its turn, and changes nothing (INT-13, INT-28). What an envelope
    /// means depends on the commits before it, which the member has not read yet.
    pub fn stream(
        &mut self,
        model: &Intents,
        at: Position,
        envelope: Envelope,
        story: &mut Story<Event>,
    ) {
        if envelope.kind != Kind::Message || envelope.sender == self.id {
            story.tell(Event::Streamed { member: self.id, kind: envelope.kind, at });
            return;
        }
        story.tell(Event::StreamedMessage { member: self.id, at });

        if model.switches.of(self.id).moves_cursor_on_stream() {
            // Mistake: the message is processed as if it were the next.
            mistakes::jump_to_streamed_message(self, model, at, envelope, story);
        } else if model.switches.of(self.id).shows_streamed_message() {
            // Mistake: the message is shown at once.
            mistakes::show_ahead_of_turn(self, model, at, envelope, story);
        }
    }

    /// The intent whose current attempt holds these bytes, if the envelope is an echo.
    fn slot_of_attempt_with(&self, model: &Intents, envelope: Envelope) -> Option<usize> {
        let slot = self.intents.iter().position(|it| it.envelopes(self.id).contains(&envelope));
        if model.switches.of(self.id).rebuilds_after_error() {
            // Alternative: the attempts that were set aside count too.
            return slot.or_else(|| mistakes::slot_of_former_attempt(self, model, envelope));
        }
        slot
    }

    /// Holds a proposal of the current epoch, since a commit may reference it (INT-8). That goes
    /// for the member's own proposal too, which a peer may sweep (INT-24).
    fn receive_proposal(&mut self, model: &Intents, proposal: Envelope, story: &mut Story<Event>) {
        if proposal.epoch != self.epoch() {
            story.tell(Event::StaleProposal {});
            return;
        }
        let is_own = proposal.sender == self.id;
        if model.switches.of(self.id).drops_own_proposals() && is_own {
            // Mistake: the author alone will reject a commit that references it.
            story.tell(Event::OwnProposalDropped {});
            return;
        }

        self.proposals.insert(self.cursor);
        if is_own {
            story.tell(Event::OwnProposalHeld {});
        } else {
            story.tell(Event::ProposalHeld {});
        }
    }

    /// Applies another member's commit if it is for the current epoch, is valid, and references
    /// only proposals that are held (INT-8). So the first such commit in the log wins the epoch.
    fn receive_commit(&mut self, model: &Intents, log: &Log, story: &mut Story<Event>) {
        let commit = log[self.cursor];
        if commit.epoch != self.epoch() {
            story.tell(Event::StaleCommit {});
        } else if commit.change == Change::Forbidden {
            story.tell(Event::InvalidCommit {});
            self.evict(model, log, story);
        } else if !commit.references.is_subset(self.proposals) {
            story.tell(Event::MissingProposal {});
            self.evict(model, log, story);
        } else {
            story.tell(Event::CommitApplied { sender: commit.sender });
            self.apply_commit(model, log, story);
        }
    }

    /// The echo of a commit tells its author who won the epoch (INT-6). If another commit did,
    /// everyone skips this one, so the intent is built again, and no failure is counted (INT-7).
    fn receive_own_commit(
        &mut self,
        model: &Intents,
        log: &Log,
        slot: usize,
        story: &mut Story<Event>,
    ) {
        if model.switches.of(self.id).ignores_echo_epoch() {
            // Mistake: any echo is taken for a win.
            self.settle_own_commit(model, log, slot, story);
            return;
        }

        let commit = log[self.cursor];
        if commit.epoch == self.epoch() {
            self.settle_own_commit(model, log, slot, story);
        } else {
            self.intents[slot].move_to(Status::ToPublish);
            story.tell(Event::RaceLost { intent: commit.intent });
        }
    }

    /// Applies an own commit that no rival beat (INT-6). If it is invalid, the others skip it and
    /// another build would be no better, so the intent ends in Error (INT-19).
    fn settle_own_commit(
        &mut self,
        model: &Intents,
        log: &Log,
        slot: usize,
        story: &mut Story<Event>,
    ) {
        let commit = log[self.cursor];
        // A proposal that it took along may have been evicted since.
        let lacks_proposal = model.bounds.rejection != Rejection::Whole
            && !commit.references.is_subset(self.proposals);
        if commit.change == Change::Forbidden || lacks_proposal {
            self.intents[slot].move_to(Status::Error);
            story.tell(Event::OwnCommitInvalid { intent: commit.intent });
            self.evict(model, log, story);
        } else {
            self.intents[slot].move_to(Status::Committed);
            story.tell(Event::OwnCommitApplied { intent: commit.intent });
            self.apply_commit(model, log, story);
        }
    }

    /// Where the bounds say so, the rejected commit at the cursor takes its proposals with it.
    fn evict(&mut self, model: &Intents, log: &Log, story: &mut Story<Event>) {
        let left = log.left_by(log[self.cursor], self.proposals, model.bounds.rejection);
        if left != self.proposals {
            self.proposals = left;
            story.tell(Event::Evicted {});
        }
    }

    /// Applies the commit at the cursor. That starts a new epoch, in which no proposal is held.
    fn apply_commit(&mut self, model: &Intents, log: &Log, story: &mut Story<Event>) {
        for carried in log.carried_by(log[self.cursor]) {
            if let Change::Write(value) = carried.change {
                self.value = value;
            }
            self.credit_swept_write(model, carried, story);
        }
        self.applied.insert(self.cursor);
        self.proposals = Set::default();
    }

    /// If a peer's commit carried this member's proposal, the write has taken effect. Its own
    /// commit has lost the epoch, but building it again would apply the write twice (INT-25).
    fn credit_swept_write(&mut self, model: &Intents, carried: Envelope, story: &mut Story<Event>) {
        if model.switches.of(self.id).overlooks_swept_write() {
            // Mistake: the intent goes on waiting for its own commit.
            return;
        }
        if let Some(slot) = self.slot_of_attempt_with(model, carried) {
            self.intents[slot].move_to(Status::Committed);
            story.tell(Event::SweptWrite { intent: carried.intent });
        }
    }

    /// Processes another member's message.
    fn receive_message(&mut self, model: &Intents, message: Envelope, story: &mut Story<Event>) {
        if model.switches.of(self.id).shows_every_attempt() {
            // Mistake: a message that was built twice is shown twice.
            mistakes::show_even_if_repeated(self, model, message, story);
            return;
        }
        self.show_once(model, message, story);
    }

    /// Shows a message whose keys are at hand (INT-9). Several attempts of one message can be
    /// readable, so it is the intent that identifies it, and not the bytes (INT-10).
    pub(super) fn show_once(
        &mut self,
        model: &Intents,
        message: Envelope,
        story: &mut Story<Event>,
    ) {
        if !model.can_read(message, self.epoch()) {
            story.tell(Event::NoKeys {});
        } else if self.shown.contains(&message.intent) {
            story.tell(Event::ShownBefore {});
        } else {
            self.show(message, story);
        }
    }

    /// Hands a message to the application.
    pub(super) fn show(&mut self, message: Envelope, story: &mut Story<Event>) {
        // Only a design that repeats messages can fill the list, and by then it holds a repeat.
        if !self.shown.is_full() {
            self.shown.push(message.intent);
        }
        story.tell(Event::Shown { sender: message.sender });
    }

    /// The echo of a message tells its sender whether the others could read it, because they meet
    /// it in the same epoch. If they could not, it is built again (INT-9).
    fn receive_own_message(
        &mut self,
        model: &Intents,
        message: Envelope,
        slot: usize,
        story: &mut Story<Event>,
    ) {
        let intent = message.intent;
        let age = self.epoch() - message.epoch;
        // A message that is exactly as old as the window is still read (INT-27).
        let is_at_edge = age == model.bounds.window;
        let mut is_too_old = age > model.bounds.window;

        if model.switches.of(self.id).trusts_stale_echo() {
            // Mistake: stored is taken to mean delivered.
            is_too_old = false;
        } else if model.switches.of(self.id).resends_at_window_edge() && is_at_edge {
            // Mistake: the sender's window is one epoch shorter than the readers'.
            is_too_old = true;
        }

        if is_too_old {
            self.intents[slot].move_to(Status::ToPublish);
            story.tell(Event::MessageTooOld { intent });
            return;
        }
        self.intents[slot].move_to(Status::Committed);
        if is_at_edge {
            story.tell(Event::MessageJustInTime { intent });
        } else {
            story.tell(Event::MessageDelivered { intent });
        }
    }
}
