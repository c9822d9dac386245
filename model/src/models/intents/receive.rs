//! How a member reads the log.

use super::{Change, Envelope, Event, Intents, Kind, Log, Member, Position, Status};
use crate::define::{Set, Story};

impl Member {
    /// Processes the envelope after the cursor, which always advances (INT-12).
    pub fn receive(&mut self, model: &Intents, log: &Log, story: &mut Story<Event>) {
        self.cursor = self.cursor.next();
        let (at, envelope) = (self.cursor, log[self.cursor]);
        story.tell(Event::Reads { member: self.id, at });

        let own = envelope.sender == self.id;
        match (envelope.kind, self.attempt_with(envelope)) {
            (Kind::Garbage, _) => story.tell(Event::Unreadable {}),
            (Kind::Proposal, _) => self.proposal(model, envelope, story),
            (Kind::Commit, Some(slot)) => self.own_commit(model, log, slot, story),
            (Kind::Message, Some(slot)) => self.own_message(model, envelope, slot, story),
            // MLS cannot decrypt a member's own envelope.
            (kind, None) if own => story.tell(Event::Unrecognised { kind }),
            (Kind::Commit, None) => self.commit(model, log, story),
            (Kind::Message, None) => {
                self.message(model, envelope, model.switches.dedupe_messages, story)
            }
        }
    }

    /// Meets an envelope ahead of its turn (INT-13, INT-28).
    pub fn stream(
        &mut self,
        model: &Intents,
        at: Position,
        envelope: Envelope,
        story: &mut Story<Event>,
    ) {
        let (member, kind, switches) = (self.id, envelope.kind, &model.switches);
        if kind != Kind::Message || envelope.sender == member {
            return story.tell(Event::Streamed { member, kind, at });
        }
        story.tell(Event::StreamedMessage { member, at });
        if !switches.stream_only_wakes_sync || !switches.stream_keeps_cursor {
            let dedupe = switches.dedupe_messages && switches.dedupe_stream;
            self.message(model, envelope, dedupe || self.streamed == at, story);
            if !dedupe {
                self.streamed = at;
            }
        }
        if !switches.stream_keeps_cursor {
            self.cursor = at;
            story.tell(Event::CursorJumps { at });
        }
    }

    /// The intent whose current attempt holds these bytes.
    fn attempt_with(&self, envelope: Envelope) -> Option<usize> {
        self.intents.iter().position(|intent| intent.envelopes(self.id).contains(&envelope))
    }

    /// INT-8 and INT-24.
    fn proposal(&mut self, model: &Intents, proposal: Envelope, story: &mut Story<Event>) {
        let own = proposal.sender == self.id;
        if proposal.epoch != self.epoch() {
            story.tell(Event::StaleProposal {});
        } else if own && !model.switches.keep_own_proposals {
            story.tell(Event::OwnProposalDropped {});
        } else {
            self.proposals.insert(self.cursor);
            story.tell(if own { Event::OwnProposalHeld {} } else { Event::ProposalHeld {} });
        }
    }

    /// INT-8.
    fn commit(&mut self, model: &Intents, log: &Log, story: &mut Story<Event>) {
        let commit = log[self.cursor];
        if commit.epoch != self.epoch() {
            story.tell(Event::StaleCommit {});
        } else if commit.change == Change::Forbidden {
            story.tell(Event::InvalidCommit {});
        } else if !commit.references.is_subset(self.proposals) {
            story.tell(Event::MissingProposal {});
        } else {
            story.tell(Event::CommitApplied { sender: commit.sender });
            self.apply(model, log, story);
        }
    }

    /// INT-6, INT-7 and INT-19.
    fn own_commit(&mut self, model: &Intents, log: &Log, slot: usize, story: &mut Story<Event>) {
        let commit = log[self.cursor];
        let intent = commit.intent;
        if commit.epoch != self.epoch() && model.switches.check_echo_epoch {
            self.intents[slot].move_to(Status::ToPublish);
            story.tell(Event::RaceLost { intent });
        } else if commit.change == Change::Forbidden {
            self.intents[slot].move_to(Status::Error);
            story.tell(Event::OwnCommitInvalid { intent });
        } else {
            self.intents[slot].move_to(Status::Committed);
            story.tell(Event::OwnCommitApplied { intent });
            self.apply(model, log, story);
        }
    }

    /// Applies the commit at the cursor.
    fn apply(&mut self, model: &Intents, log: &Log, story: &mut Story<Event>) {
        for carried in log.carried_by(log[self.cursor]) {
            if let Change::Write(value) = carried.change {
                self.value = value;
            }
            // INT-25.
            if let Some(slot) = self.attempt_with(carried)
                && model.switches.credit_swept_write
            {
                self.intents[slot].move_to(Status::Committed);
                story.tell(Event::SweptWrite { intent: carried.intent });
            }
        }
        self.applied.insert(self.cursor);
        self.proposals = Set::default();
    }

    /// INT-9 and INT-10.
    fn message(
        &mut self,
        model: &Intents,
        message: Envelope,
        dedupe: bool,
        story: &mut Story<Event>,
    ) {
        if !model.can_read(message, self.epoch()) {
            story.tell(Event::NoKeys {});
        } else if self.shown.contains(&message.intent) && dedupe {
            story.tell(Event::ShownBefore {});
        } else {
            // Only a design that repeats messages can fill the list, and by then it holds a repeat.
            if !self.shown.is_full() {
                self.shown.push(message.intent);
            }
            story.tell(Event::Shown { sender: message.sender });
        }
    }

    /// INT-9 and INT-27.
    fn own_message(
        &mut self,
        model: &Intents,
        message: Envelope,
        slot: usize,
        story: &mut Story<Event>,
    ) {
        let (switches, intent) = (&model.switches, message.intent);
        let (age, window) = (self.epoch() - message.epoch, model.bounds.window);
        let too_old = if switches.exact_message_window { age > window } else { age >= window };
        if too_old && switches.check_message_window {
            self.intents[slot].move_to(Status::ToPublish);
            story.tell(Event::MessageTooOld { intent });
        } else {
            self.intents[slot].move_to(Status::Committed);
            story.tell(match age == window {
                true => Event::MessageJustInTime { intent },
                false => Event::MessageDelivered { intent },
            });
        }
    }
}
