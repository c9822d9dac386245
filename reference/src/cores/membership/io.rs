//! What a membership and its shell say to each other.

use super::{Group, Standing};
use crate::cores::intents::{CallError, Guard, IntentId, Reply};

/// Something that a membership must act on. An input that needs the MLS group lends it.
#[non_exhaustive]
pub enum Input<'a, G: Group> {
    /// A caller wants `change`, if the field passes `guard`. The answer is [`Output::Queued`],
    /// [`Output::Refused`] or [`Output::Inactive`].
    Call {
        /// Read for the guard.
        group: &'a G,
        /// What the caller wants.
        change: G::Change,
        /// What the caller expects the field to hold.
        guard: Option<Guard>,
    },
    /// Take one publishing step, which may give [`Output::Send`].
    Publish {
        /// Builds the attempt.
        group: &'a mut G,
    },
    /// The request that a publishing step started has ended.
    Reply(Reply),
    /// The next envelope of the log. It may give [`Output::Stopped`] or [`Output::MessageLost`].
    Receive {
        /// Opens the envelope, and stores what it does.
        group: &'a mut G,
        /// Its place in the log.
        position: u64,
        /// Its bytes.
        envelope: &'a G::Envelope,
        /// Whether it came with the mark that only this member can make (MEM-23).
        has_own_mark: bool,
    },
    /// The node has said ok to an owed welcome. No other reply needs a step, because it leaves the
    /// welcome owed (MEM-6).
    Welcomed {
        /// The Add that the welcome belongs to.
        intent: IntentId,
        /// Those for whom the node has taken it.
        newcomers: &'a [G::Member],
    },
    /// A sync has read the log to its end. It may give [`Output::RepeatWelcomes`].
    Synced,
    /// The group's state is now that of a welcome, which begins a stay.
    Joined {
        /// The welcome's epoch.
        epoch: u64,
        /// The position of the commit that added the member, if the welcome tells.
        anchor: Option<u64>,
    },
    /// Waiting intents have been put back into the queue. They end if the member has stopped.
    Settle,
}

/// Something that the shell must do, once it has saved the membership and the queue.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Output<E> {
    /// Tell the caller that its call has made this intent.
    Queued(IntentId),
    /// Tell the caller that its call has made no intent.
    Refused(CallError),
    /// Tell the caller that nothing was done, because the member has this standing.
    Inactive(Standing),
    /// Send these envelopes in one request, each with the member's mark, and answer with [`Input::Reply`].
    Send(Vec<E>),
    /// The envelope has left the member with this standing, and has ended its open intents. In the
    /// same save, put back any that are stored apart, and step with [`Input::Settle`]. After a fork,
    /// give the mailbox [`StateLost`](super::MailboxInput::StateLost) too.
    Stopped(Standing),
    /// The envelope is a message of this member that it has no record of. The member stays active.
    /// In the same save, give the mailbox [`StateLost`](super::MailboxInput::StateLost).
    MessageLost,
    /// Send each welcome of the [`outbox`](super::Membership::outbox) again, to those in its `sent_to`.
    RepeatWelcomes,
}
