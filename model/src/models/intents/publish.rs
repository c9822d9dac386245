//! How a member turns intents into requests, and what it makes of the replies.

use std::ops::ControlFlow;

use super::{Change, Envelope, Event, Intent, Intents, Kind, Log, Member, MemberId};
use super::{Position, Status, Value};
use crate::define::{List, Set, Story};

/// A passing failure inside one step of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hitch {
    /// The guarded field cannot be read.
    Unreadable,
    /// Nothing can be built.
    BuildFails,
}

/// How a request ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every envelope is stored.
    Ok,
    /// The node declined an envelope.
    Refused,
    /// A transport error.
    Unknown,
}

/// One build of an intent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Attempt {
    epoch: u8,
    with_proposal: bool,
    references: Set<Position>,
    /// Whether the member owes the node a send of it.
    pub(super) due: bool,
}

/// The request that a member is waiting on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sending {
    /// The intent's place in the member's list.
    slot: u8,
    resend: bool,
}

impl Intent {
    /// The envelopes of the current attempt.
    pub(super) fn envelopes(&self, sender: MemberId) -> List<Envelope, 2> {
        let Some(Attempt { epoch, with_proposal, references, .. }) = self.attempt else {
            return List::new();
        };
        let (intent, change, build) = (self.wish.intent, self.wish.change, self.builds);
        let kind = if change == Change::Message { Kind::Message } else { Kind::Commit };
        let last = Envelope { kind, sender, intent, build, epoch, change, references };
        let proposal = Envelope { kind: Kind::Proposal, references: Set::default(), ..last };
        with_proposal.then_some(proposal).into_iter().chain([last]).collect()
    }

    /// INT-14.
    fn count_failure(&mut self, model: &Intents, story: &mut Story<Event>) {
        let intent = self.wish.intent;
        self.failures += 1;
        if self.failures == model.bounds.attempts {
            self.move_to(Status::Error);
            return story.tell(Event::LastFailure { intent });
        }
        if self.status == Status::Published {
            self.move_to(Status::ToPublish);
        }
        story.tell(Event::Failure { intent });
    }

    /// GRD-3 and GRD-13. `Err` says that the write must not be built, and whether the publishing
    /// step goes on.
    fn check_guard(
        &mut self,
        model: &Intents,
        reading: Option<Value>,
        story: &mut Story<Event>,
    ) -> Result<(), ControlFlow<()>> {
        let (switches, intent) = (&model.switches, self.wish.intent);
        let Some(expected) = self.guard.filter(|_| switches.guard_on_publish) else {
            return Ok(());
        };
        story.tell(match reading {
            Some(found) if found == expected => Event::GuardPasses { found },
            Some(found) => Event::GuardFails { found },
            None => Event::GuardUnreadable {},
        });
        let fails = match reading {
            Some(found) if found == expected => return Ok(()),
            None if !switches.unreadable_fails => return Ok(()),
            Some(_) => !switches.mismatch_is_final,
            None => switches.unreadable_is_no_mismatch,
        };
        if fails {
            self.count_failure(model, story);
            return Err(ControlFlow::Break(()));
        }
        self.found = reading;
        self.move_to(Status::Superseded);
        story.tell(Event::Superseded { intent });
        if !switches.keep_superseded {
            self.move_to(Status::Processed);
            story.tell(Event::NothingToDo { intent });
        }
        Err(if switches.skip_superseded {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    }
}

impl Member {
    /// The envelopes of the request that it is waiting on.
    pub fn request(&self) -> Option<List<Envelope, 2>> {
        self.sending.map(|sending| self.intents[usize::from(sending.slot)].envelopes(self.id))
    }

    /// One publishing step. It starts at most one request.
    pub fn publish(
        &mut self,
        model: &Intents,
        log: &Log,
        hitch: Option<Hitch>,
        story: &mut Story<Event>,
    ) {
        let switches = &model.switches;
        story.tell(Event::Publishes { member: self.id });

        // INT-21.
        let due = |intent: &Intent| intent.attempt.is_some_and(|attempt| attempt.due);
        if let Some(slot) = self.intents.iter().position(due) {
            self.sending = Some(Sending { slot: slot as u8, resend: true });
            return story.tell(Event::Resent { intent: self.intents[slot].wish.intent });
        }

        for slot in 0..self.intents.len() {
            let intent = &self.intents[slot];
            match intent.status {
                Status::ToPublish => {}
                // A second publisher read this row while it was still ToPublish.
                Status::Published if !switches.single_publisher && intent.builds == 1 => {
                    story.tell(Event::SecondPublisher { intent: intent.wish.intent });
                }
                Status::Superseded if !switches.skip_superseded => return,
                _ => continue,
            }
            // INT-23.
            let in_flight = |other: &&Intent| {
                other.status == Status::Published
                    && other.wish.change != Change::Message
                    && other.wish != intent.wish
            };
            if let Some(other) = self.intents.iter().find(in_flight)
                && switches.one_commit_in_flight
            {
                return story.tell(Event::Waits { intent: other.wish.intent });
            }
            if self.build(model, log, slot, hitch, story).is_break() {
                return;
            }
        }
    }

    /// Builds one intent, and says whether the publishing step goes on to the next.
    fn build(
        &mut self,
        model: &Intents,
        log: &Log,
        slot: usize,
        hitch: Option<Hitch>,
        story: &mut Story<Event>,
    ) -> ControlFlow<()> {
        let (switches, epoch) = (&model.switches, self.epoch());
        let row = &mut self.intents[slot];
        let (intent, change) = (row.wish.intent, row.wish.change);

        let reading = (hitch != Some(Hitch::Unreadable)).then_some(self.value);
        if let Err(flow) = row.check_guard(model, reading, story) {
            return flow;
        }
        if hitch == Some(Hitch::BuildFails) {
            story.tell(Event::BuildFails {});
            row.count_failure(model, story);
            return ControlFlow::Break(());
        }
        if change == Change::Nothing {
            row.move_to(Status::Processed);
            story.tell(Event::NothingToDo { intent });
            return ControlFlow::Continue(());
        }

        // INT-20, INT-26 and GRD-14.
        let (alone, sweeps) = match row.guard {
            Some(_) => (switches.guarded_write_alone, !switches.guarded_write_alone),
            None => (false, !switches.leave_peer_proposals && change != Change::Message),
        };
        let with_proposal = model.bounds.migrated && matches!(change, Change::Write(_)) && !alone;
        let references =
            if sweeps { log.of_others(self.proposals, self.id) } else { Set::default() };

        row.move_to(Status::Published);
        row.builds += 1;
        row.attempt = Some(Attempt { epoch, with_proposal, references, due: true });
        self.sending = Some(Sending { slot: slot as u8, resend: false });
        story.tell(match change {
            Change::Message => Event::SentMessage { intent, epoch },
            _ if with_proposal => Event::SentProposalAndCommit { intent, epoch },
            _ => Event::SentCommit { intent, epoch },
        });
        ControlFlow::Break(())
    }

    /// Ends the request that it is waiting on.
    pub fn reply(&mut self, model: &Intents, outcome: Outcome, story: &mut Story<Event>) {
        let Some(Sending { slot, resend }) = self.sending.take() else { return };
        let row = &mut self.intents[usize::from(slot)];
        let Some(attempt) = &mut row.attempt else { return };
        let (switches, intent) = (&model.switches, row.wish.intent);
        // INT-22.
        let conclusive = !(resend || attempt.with_proposal) || !switches.doubt_refusals;
        match outcome {
            Outcome::Ok => attempt.due = false,
            Outcome::Refused if conclusive => row.count_failure(model, story),
            _ if !switches.keep_attempt => {
                story.tell(Event::AttemptErased {});
                row.count_failure(model, story);
            }
            Outcome::Refused => story.tell(Event::RefusalDoubted { intent }),
            Outcome::Unknown => story.tell(Event::AttemptKept { intent }),
        }
    }
}
