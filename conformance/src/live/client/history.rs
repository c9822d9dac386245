//! What a case saw. The monitor reads nothing else.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::subscribe::{Frame, Request};
use lockstep_reference::wire::ContentType;

use crate::areas::client_protocol::{Action, CallResult, Host, View};

/// A member's name.
pub(super) type Who = &'static str;

/// Words to follow what happens in the judged group at `index`. The first group needs none.
pub(super) fn in_group(index: usize) -> String {
    if index == 0 { String::new() } else { format!(" in group {}", index + 1) }
}

/// A whole run in one group, after its faults have stopped and every member has read the log to its
/// end. Each time in it is a position, which the node counts across all groups.
#[derive(Clone, Debug)]
pub(super) struct History {
    pub(super) creator: Who,
    /// The schedule in words. Other fields name a step by its index.
    pub(super) steps: Vec<String>,
    /// No two of these write the same value.
    pub(super) calls: Vec<Call>,
    pub(super) log: Vec<Entry>,
    /// The group in each epoch since the setup, as the witness found it.
    pub(super) epochs: Vec<Epoch>,
    /// A member that has sent nothing, and has read the log one commit at a time.
    pub(super) witness: Account,
    /// All the others, whether or not they are in the group.
    pub(super) members: Vec<Account>,
    /// What the witness shows, those of the setup too.
    pub(super) messages: Vec<Message>,
    pub(super) welcomes: Vec<Welcome>,
    pub(super) other_adds: Vec<OtherAdd>,
    pub(super) looks: Vec<Look>,
    /// The rounds of syncs after which members still published, if they never came to rest.
    pub(super) restless_after: Option<usize>,
    /// The last position in the log before the case's own steps.
    pub(super) end_of_setup: u64,
    /// The last position in the log before the last messages.
    pub(super) rested_at: u64,
    /// The step at which each member sent a last message, to show that messages still cross.
    pub(super) probed: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) who: Who,
    pub(super) group: Bytes,
    pub(super) action: Action,
    pub(super) result: CallResult,
    pub(super) step: usize,
    /// For an Add, a Remove or a guarded write: an epoch that its member had reached when it began,
    /// or else 0.
    pub(super) epoch: u64,
    /// For an Add: the time when it began.
    pub(super) begun_at: u64,
    /// Whether it began while another call of its member was running.
    pub(super) overlaps: bool,
    /// The faults that its member had met before it began, but for those of other groups.
    pub(super) earlier_faults: usize,
    /// For a call that makes an intent, once it has been seen to be final.
    pub(super) end: Option<End>,
    /// A failed query or a crash may have ended it before the member had accepted it (INT-2).
    pub(super) may_be_unaccepted: bool,
    /// Its process has crashed since, so nobody can be asked how it ended.
    pub(super) is_orphan: bool,
    /// For an Add that is applied: the recipient of each welcome for which the node had told its
    /// member ok, since the setup, when that outcome was first seen.
    pub(super) welcomed: Vec<Who>,
}

/// How things stood just after a call was first seen to be final.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub(super) at: u64,
    /// Counted as `earlier_faults` are.
    pub(super) faults: usize,
}

/// An Add that was called in another group. A welcome does not show its group, so one from `adder`
/// to `newcomer` that is first sent at such a time may be of this Add.
#[derive(Clone, Debug)]
pub(super) struct OtherAdd {
    pub(super) adder: Who,
    pub(super) newcomer: Who,
    pub(super) during: RangeInclusive<u64>,
}

/// What a member showed after one of its calls, in the middle of the run.
#[derive(Clone, Debug)]
pub(super) struct Look {
    pub(super) who: Who,
    pub(super) step: usize,
    pub(super) view: View,
    pub(super) at: u64,
    /// When the call began, if it was a sync that succeeded with nothing in its way.
    pub(super) synced_at: Option<u64>,
    /// Whether nothing can have changed the member while the adapter read its fields.
    pub(super) is_still: bool,
}

/// An envelope, as far as a node can read it.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) position: u64,
    /// Nobody, for one that the runner made.
    pub(super) sender: Option<Who>,
    pub(super) kind: ContentType,
    pub(super) epoch: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Epoch {
    /// The commit that began it, unless that was part of the setup.
    pub(super) commit: Option<Entry>,
    pub(super) view: View,
}

/// A message, with the epochs in which it was built and stored.
#[derive(Clone, Debug)]
pub(super) struct Message {
    pub(super) text: String,
    pub(super) built_in: u64,
    pub(super) stored_in: u64,
}

/// A welcome, as far as a node can read it. Each time is the last position in the group's log then.
#[derive(Clone, Debug)]
pub(super) struct Welcome {
    pub(super) sender: Who,
    pub(super) to: Who,
    /// When its first request came.
    pub(super) asked_at: u64,
    pub(super) stored_at: Option<u64>,
    pub(super) is_acknowledged: bool,
}

/// A member's files were replaced by a copy. Each time is the last position in the group's log then.
#[derive(Clone, Copy, Debug)]
pub(super) struct Restore {
    pub(super) copied_at: u64,
    pub(super) restored_at: u64,
}

impl Restore {
    /// Whether the envelope at `position` was stored in the time that the member has lost.
    pub(super) fn has_lost(self, position: u64) -> bool {
        self.copied_at < position && position <= self.restored_at
    }
}

/// One member at the end.
#[derive(Clone, Debug)]
pub(super) struct Account {
    pub(super) who: Who,
    pub(super) inbox: String,
    /// It is empty if the member does not hold the group. What its stream and its callback have had
    /// from other groups is left out.
    pub(super) view: View,
    /// What it showed before each crash, where that is known. Only `streamed` and `reports` count.
    pub(super) before_crashes: Vec<View>,
    /// When it last crashed.
    pub(super) crashed_at: Option<u64>,
    pub(super) restore: Option<Restore>,
    pub(super) host: Option<Host>,
    /// Its crashes, and its requests that failed, but for those of other groups.
    pub(super) faults: usize,
    pub(super) streams: Vec<Stream>,
}

/// One Subscribe call.
#[derive(Clone, Debug, Default)]
pub(super) struct Stream {
    pub(super) requests: Vec<Request>,
    /// The frames that were let through.
    pub(super) frames: Vec<Frame>,
    pub(super) silenced: bool,
    pub(super) ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    /// The node or the runner ended it.
    ByNode,
    /// The client did, this long after the last frame.
    ByClient(Duration),
}
