//! What a queue and its shell say to each other.

use super::{CallError, Group, Guard, Intent, IntentId, Reply};

/// Something that a member's queue must act on. An input that needs the MLS group lends it.
#[non_exhaustive]
pub enum Input<'a, G: Group> {
    /// A caller wants `change`, if the field passes `guard` (INT-2, GRD-2). The answer is
    /// [`Output::Queued`] or [`Output::Refused`].
    Call {
        /// Read for the guard.
        group: &'a G,
        /// What the caller wants.
        change: G::Change,
        /// What the caller expects the field to hold.
        guard: Option<Guard>,
    },
    /// Take one publishing step, which may give [`Output::Send`]. While a request is in flight it
    /// does nothing.
    Publish {
        /// Builds the attempt.
        group: &'a mut G,
    },
    /// The request in flight has ended. Not even `Ok` makes an intent Committed: only its echo does.
    Reply(Reply),
    /// The next envelope of the log. Positions ascend, and may have holes.
    Receive {
        /// Opens the envelope, and stores what it does.
        group: &'a mut G,
        /// Its place in the log.
        position: u64,
        /// Its bytes.
        envelope: &'a G::Envelope,
    },
    /// The next envelope of the log is to be passed without being opened.
    Skip {
        /// Its place in the log.
        position: u64,
    },
    /// A stream has brought an envelope, perhaps ahead of its turn. It may give [`Output::Sync`].
    Streamed {
        /// Its place in the log.
        position: u64,
        /// Its bytes.
        envelope: &'a G::Envelope,
    },
    /// The log has been read to its end. An attempt that had an ok reply and no echo is sent again,
    /// because the node may have lost what it acknowledged (INT-31).
    EndOfLog,
    /// The follow-up work of this intent is done (INT-15). Only a Committed intent changes.
    FollowedUp(IntentId),
    /// [`SpentKeys`](super::SpentKeys) needs a renewal (INT-30). This change, which no caller has
    /// asked for and which begins an epoch, goes ahead of every intent unless a renewal is queued already.
    Renew(G::Change),
    /// Nobody may have been able to read this Published intent's message, so it is built again, at
    /// no cost (MEM-27).
    Rebuild(IntentId),
    /// The member will never learn whether this intent took effect. It may be ToPublish or Published, or
    /// have just ended in Error, if its caller has not been told that.
    Abandon(IntentId),
    /// The member has been removed, which ends every intent that has not taken effect (MEM-19). A
    /// Committed intent keeps its follow-up work (MEM-8).
    Removed,
    /// As [`Removed`](Self::Removed), with a fork as the cause (MEM-24).
    Forked,
    /// The member has joined the group again. Intent numbers are still never reused.
    Rejoined {
        /// The position from which it reads on.
        cursor: u64,
    },
    /// Give up the intents that are in a final state, so that the queue stays small.
    TakeFinal,
    /// Give up the intents that wait to be built, so that a long backlog can be stored apart.
    TakeWaiting,
    /// Return to its place an intent that [`TakeWaiting`](Self::TakeWaiting) gave.
    PutBack(Intent<G::Change, G::Envelope>),
}

/// Something that the shell must do, once it has saved the queue.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Output<C, E> {
    /// Tell the caller that its call has made this intent.
    Queued(IntentId),
    /// Tell the caller that its call has made no intent.
    Refused(CallError),
    /// Send these envelopes in one request, and answer with [`Input::Reply`].
    Send(Vec<E>),
    /// Fetch the log from the cursor, and pass each envelope to [`Input::Receive`].
    Sync,
    /// Keep these intents, which [`Input::TakeFinal`] or [`Input::TakeWaiting`] has removed.
    Taken(Vec<Intent<C, E>>),
}
