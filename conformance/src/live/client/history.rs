//! What a case saw. The monitor reads nothing else.

use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::subscribe::{Frame, Request};
use lockstep_reference::wire::ContentType;

use crate::areas::client_protocol::{Action, CallResult, Host, View};

/// A member's name.
pub(super) type Who = &'static str;

/// A whole run, after its faults have stopped and every member has read the log to its end.
#[derive(Clone, Debug)]
pub(super) struct History {
    /// The schedule in words. Other fields name a step by its index.
    pub(super) steps: Vec<String>,
    /// No two of these write the same value, or send the same text unless they share a key.
    pub(super) calls: Vec<Call>,
    pub(super) log: Vec<Entry>,
    /// The group in each epoch since the setup, as the witness found it.
    pub(super) epochs: Vec<Epoch>,
    /// A member that has sent nothing, and has read the log one commit at a time.
    pub(super) witness: Account,
    /// The others who are in the group.
    pub(super) members: Vec<Account>,
    /// Those who were removed at some time, whether or not they came back.
    pub(super) removed: Vec<Who>,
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
    /// The faults that its member had met before it began.
    pub(super) earlier_faults: usize,
    /// A failed query or a crash may have ended it before the member had accepted it (INT-2).
    pub(super) may_be_unaccepted: bool,
    /// Its process has crashed since, so nobody can be asked how it ended.
    pub(super) is_orphan: bool,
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

/// One member at the end.
#[derive(Clone, Debug)]
pub(super) struct Account {
    pub(super) who: Who,
    pub(super) view: View,
    /// The step at which it joined.
    pub(super) joined: usize,
    pub(super) host: Option<Host>,
    /// Its crashes, and its requests that failed.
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
