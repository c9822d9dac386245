//! Adding, removing and joining (spec/membership.md).
//!
//! A member reads two kinds of log, and this core has a part for each and one between them:
//!
//! 1. A [`Membership`] follows one group's log. It stands in front of that group's
//!    [`Queue`], and knows whether the member is still active, which welcomes it owes, and whether
//!    it has lost state.
//! 2. The [`Mailbox`] follows the member's welcome log, and the key packages that open it.
//! 3. A [`Welcome`] that was read is kept until its [`Verdict`] lets the member join by it.
//!    [`choose`] picks among several, and [`Input::Joined`] begins the new stay.
//!
//! Cryptography is left to a [`Group`], and the network and storage to the caller. Save a
//! membership together with its queue and the group's own state, after each step.

mod admission;
mod group;
mod io;
mod joining;
mod key_packages;
mod mailbox;
mod outbox;
mod receive;
mod stop;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use admission::{Admission, Introduction};
pub use group::{Group, Roster};
pub use io::{Input, Output};
pub use joining::{Held, Verdict, Welcome, choose};
pub use mailbox::{GRACE, Mailbox, MailboxInput, MailboxOutput, Reading};
pub use outbox::Owed;
use stop::abandon_if_failed;

use super::intents::{self, Intent, IntentId, Outcome, Shape, State};

/// The queue of intents that goes with a membership of `G`.
pub type Queue<G> = intents::Queue<
    <G as intents::Group>::Change,
    <G as intents::Group>::Envelope,
    <G as intents::Group>::Proposal,
>;

/// What a step gives: at most one output, or the group's passing failure.
type Stepped<G> =
    Result<Option<Output<<G as intents::Group>::Envelope>>, <G as intents::Group>::Error>;

/// Where a member stands in a group that it holds, as far as it has read the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It reads and sends.
    Active,
    /// It has read its removal. It neither reads nor sends until it is added again (MEM-18).
    Removed,
    /// The group has applied a commit of this member that the member has lost, as when its file is
    /// restored from a backup. It neither reads nor sends until it is removed and added again (MEM-24).
    Forked,
}

/// One member's place in one group, through all its stays.
///
/// `M` names a member, and `W` is a welcome as it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership<M, W> {
    stay: Stay<M>,
    /// Oldest first. They outlast the stay in which they came to be owed (MEM-8).
    outbox: Vec<Owed<M, W>>,
    /// The syncs since the member started, or last sent a welcome.
    #[serde(skip)]
    syncs: u64,
    /// No envelope of this intent, or of a later one, can be in the log without the member's
    /// knowledge. Older intents were read from a file, which may be an old copy. `None` means that
    /// nothing has been queued since the member started.
    #[serde(skip)]
    first_accounted_for: Option<IntentId>,
}

/// What a member knows of its latest stay. A join replaces all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stay<M> {
    standing: Standing,
    first_epoch: u64,
    /// The members that were removed within the window, each with the first epoch that lacked it.
    departures: Vec<(M, u64)>,
    /// The epochs in which the log has shown a message of this member that it has no record of.
    lost_epochs: BTreeSet<u64>,
}

impl<M> Stay<M> {
    fn begin(first_epoch: u64) -> Self {
        Self {
            standing: Standing::Active,
            first_epoch,
            departures: Vec::new(),
            lost_epochs: BTreeSet::new(),
        }
    }
}

impl<M: Clone + Ord, W> Membership<M, W> {
    /// A member that has just created a group. One that joins goes on with [`Input::Joined`].
    pub fn new() -> Self {
        Self { stay: Stay::begin(0), outbox: Vec::new(), syncs: 0, first_accounted_for: None }
    }

    /// Handles `input`, and steps `queue` as that requires. No input has more than one output.
    ///
    /// Give the queue its calls, publishing steps, replies and envelopes only through this method. Its
    /// other inputs go to it directly.
    ///
    /// # Errors
    ///
    /// Only [`Input::Receive`] fails, with the group's passing failure. The membership and the queue
    /// are then as they were, and the same envelope must be tried again (INT-12).
    pub fn step<G: Group<Member = M, Welcome = W>>(
        &mut self,
        queue: &mut Queue<G>,
        input: Input<G>,
    ) -> Stepped<G> {
        let doubtful = self.possible_lost_messages(queue.intents());
        let mut output = None;
        match input {
            // A member that has stopped makes no intent, sends nothing and reads no further
            // (MEM-18, MEM-19, MEM-24).
            Input::Call { .. } | Input::Publish { .. } | Input::Receive { .. }
                if self.standing() != Standing::Active =>
            {
                output = Some(Output::Inactive(self.standing()));
            }
            Input::Call { group, change, guard } => {
                output = self.call(queue, intents::Input::Call { group, change, guard })?;
            }
            Input::Publish { group } => output = self.publish(queue, group)?,
            Input::Reply(reply) => {
                queue.step::<G>(intents::Input::Reply(reply))?;
            }
            Input::Receive { group, position, envelope, has_own_mark } => {
                output = self.receive(queue, group, position, envelope, has_own_mark)?;
            }
            Input::Welcomed { intent, newcomers } => self.welcomed(intent, newcomers),
            Input::Synced => {
                if self.count_sync() {
                    output = Some(Output::RepeatWelcomes);
                }
            }
            Input::Joined { epoch, anchor } => self.join::<G>(queue, epoch, anchor)?,
            Input::Settle => {}
        }
        abandon_if_failed::<G>(queue, &doubtful)?;
        self.settle::<G>(queue)?;
        Ok(output)
    }

    /// Whether the member is active.
    pub fn standing(&self) -> Standing {
        self.stay.standing
    }

    /// What the caller of `intent` may be told. An Add is not applied while a welcome of it is owed
    /// (MEM-7).
    pub fn outcome<C, E>(&self, intent: &Intent<C, E>) -> Outcome {
        if self.owes_welcome_of(intent.id()) { Outcome::Unknown } else { intent.outcome() }
    }

    fn call<G: Group>(&mut self, queue: &mut Queue<G>, call: intents::Input<G>) -> Stepped<G> {
        Ok(match queue.step(call)? {
            Some(intents::Output::Queued(id)) => {
                self.first_accounted_for.get_or_insert(id);
                Some(Output::Queued(id))
            }
            Some(intents::Output::Refused(error)) => Some(Output::Refused(error)),
            _ => None,
        })
    }

    fn publish<G: Group>(&self, queue: &mut Queue<G>, group: &mut G) -> Stepped<G> {
        // Readers have spent this epoch's next key on the lost message, and could not open another
        // that was made with it (MEM-27).
        if self.stay.lost_epochs.contains(&group.epoch()) && has_message_to_build(queue, group) {
            queue.step::<G>(intents::Input::Renew(group.renewal()))?;
        }
        Ok(match queue.step(intents::Input::Publish { group })? {
            Some(intents::Output::Send(request)) => Some(Output::Send(request)),
            _ => None,
        })
    }

    fn join<G: Group>(
        &mut self,
        queue: &mut Queue<G>,
        epoch: u64,
        anchor: Option<u64>,
    ) -> Result<(), G::Error> {
        // No intent is sent in a later stay (MEM-19).
        self.end_open_intents::<G>(queue)?;
        self.stay = Stay::begin(epoch);
        // A cursor past the Add would skip envelopes of the new stay (MEM-10).
        let cursor = anchor.unwrap_or(queue.cursor());
        queue.step::<G>(intents::Input::Rejoined { cursor })?;
        Ok(())
    }

    /// Brings the intents into line with the standing and the outbox.
    fn settle<G: Group>(&self, queue: &mut Queue<G>) -> Result<(), G::Error> {
        if self.standing() != Standing::Active {
            self.end_open_intents::<G>(queue)?;
        }
        // Welcomes are all the follow-up work that an intent can have (INT-15, MEM-6).
        let mut finished = Vec::new();
        for intent in queue.intents() {
            // No caller waits for a renewal, and its number must be free for the next.
            let is_awaited = intent.id() != IntentId::RENEWAL && self.owes_welcome_of(intent.id());
            if intent.state() == State::Committed && !is_awaited {
                finished.push(intent.id());
            }
        }
        for id in finished {
            queue.step::<G>(intents::Input::FollowedUp(id))?;
        }
        Ok(())
    }
}

impl<M: Clone + Ord, W> Default for Membership<M, W> {
    fn default() -> Self {
        Self::new()
    }
}

fn has_message_to_build<G: Group>(queue: &Queue<G>, group: &G) -> bool {
    let mut waiting = queue.intents().iter().filter(|intent| intent.state() == State::ToPublish);
    waiting.any(|intent| group.shape(intent.change()) == Shape::Message)
}
