//! The format of a schedule. Any list of steps is valid, so that any of them can be left out.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::harness::json::{self, is_default};
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE};
use crate::live::client::history::Who;

const MOST_STEPS: usize = 1_000;

/// The most faults that one step may plan. A client may pause twice as long after each.
pub(super) const MOST_FAULTS: u8 = 7;

pub(super) const MOST_GROUPS: u8 = 4;

/// The most times that a schedule is played.
const MOST_PLAYS: u8 = 20;

/// The `input` of a case of the kind `client`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::live::client) struct Schedule {
    /// Whether the first group is migrated before the first step, if the adapter can do that.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) migrated: bool,
    /// Whether Bob has a change callback, if the adapter has those.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) callback: bool,
    /// For a failure that does not come every time: it is played until it fails, at most so often.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) plays: Option<u8>,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(flatten)]
    pub(super) act: Act,
    /// From 1. Without it, an outage is for all groups, and any other step for the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) group: Option<u8>,
}

/// Alice, Bob and Carol are in the first group from the start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Member {
    Alice,
    Bob,
    Carol,
    Dave,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Act {
    Send {
        who: Member,
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    },
    Queue {
        who: Member,
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    },
    /// Makes the call for `who`'s last message again. Without a key, that is a second message.
    Again {
        who: Member,
    },
    /// Queues so many messages, or sends them if the adapter cannot queue.
    Burst {
        who: Member,
        count: u8,
    },
    Write {
        who: Member,
        value: String,
    },
    /// A guarded write. Without `expected`, it expects the value that `who` shows.
    Swap {
        who: Member,
        value: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expected: Option<String>,
    },
    Rename {
        who: Member,
        name: String,
    },
    Sync {
        who: Member,
    },
    /// Sets up the step's group, unless that is there already.
    Create {
        who: Member,
        #[serde(default)]
        with: Vec<Member>,
        #[serde(default, skip_serializing_if = "is_default")]
        migrated: bool,
    },
    /// Nobody adds or removes a group's creator, or Bob in the first group.
    Add {
        who: Member,
        #[serde(default = "dave")]
        whom: Member,
        /// Others, for the same call.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        also: Vec<Member>,
    },
    /// Processes the welcomes.
    Join {
        #[serde(default = "dave")]
        who: Member,
    },
    /// The group's creator removes that member.
    Remove {
        whom: Member,
    },

    /// The request of `who`'s next call is held.
    Hold {
        who: Member,
    },
    /// The node stores the proposal of the held request, and not yet its commit.
    Split {
        who: Member,
    },
    /// The node stores the held request, and does not reply yet.
    Store {
        who: Member,
    },
    /// The node stores what is left of the held request, and replies.
    Release {
        who: Member,
    },
    /// The held request ends in a transport error, whatever has been stored of it.
    Drop {
        who: Member,
    },
    /// The node stores what it had not stored of the last request that a drop or a kill has ended.
    Arrive {
        who: Member,
    },
    /// The schedule goes on while `who`'s next call runs.
    Overlap {
        who: Member,
    },
    /// The next `times` of `who`'s requests of one sort meet that fault.
    Fault {
        who: Member,
        fault: Fault,
        times: u8,
    },
    /// All of `who`'s requests of one sort meet that fault, until it recovers.
    Outage {
        who: Member,
        fault: Fault,
    },
    /// Ends every fault that is planned for `who`'s queries and requests.
    Recover {
        who: Member,
    },
    /// The node stores so many envelopes that nobody can open.
    Garbage {
        count: u8,
    },
    /// The node stores so many welcomes for `who` that nobody can open.
    GarbageWelcomes {
        who: Member,
        count: u8,
    },
    /// The node stores the newest of the welcomes from `who` that it has delayed.
    Deliver {
        who: Member,
    },
    /// Kills the adapter, and opens every member again.
    Kill {},

    Stream {
        who: Member,
    },
    /// Ends the Subscribe call with UNAVAILABLE.
    Break {
        who: Member,
    },
    /// Waits until the stream has yielded what the others have sent since it was opened.
    Listen {
        who: Member,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fault {
    LostRequest,
    LostReply,
    Refusal,
    FailedQuery,
    /// A query sees the log as it was at this step.
    LaggingQuery,
    FailedWelcome,
    LostWelcomeReply,
    RefusedWelcome,
    /// The node says ok, and stores the welcome at a later step.
    DelayedWelcome,
    FailedWelcomeQuery,
    /// A query sees the welcome log as it was at this step.
    LaggingWelcomeQuery,
    FailedDial,
}

/// The member that a step is about, if it names none.
fn dave() -> Member {
    Member::Dave
}

impl Schedule {
    pub(in crate::live::client) fn parse(input: &Value) -> Result<Self, String> {
        let schedule: Self = json::parse("input", input)?;
        if schedule.steps.len() > MOST_STEPS {
            return Err(format!("input.steps: a schedule has at most {MOST_STEPS} steps"));
        }
        if schedule.plays.is_some_and(|plays| !(1..=MOST_PLAYS).contains(&plays)) {
            return Err(format!("input.plays: it is from 1 to {MOST_PLAYS}"));
        }
        for (index, step) in schedule.steps.iter().enumerate() {
            step.check().map_err(|problem| format!("input.steps[{index}]: {problem}"))?;
        }
        Ok(schedule)
    }
}

impl Step {
    pub(super) fn group(&self) -> u8 {
        self.group.unwrap_or(1)
    }

    fn check(&self) -> Result<(), String> {
        if !(1..=MOST_GROUPS).contains(&self.group()) {
            return Err(format!("`group` is from 1 to {MOST_GROUPS}"));
        }
        match self.act {
            Act::Fault { times, .. } if times > MOST_FAULTS => {
                Err(format!("`times` is at most {MOST_FAULTS}, and an `outage` lasts longer"))
            }
            Act::Outage { fault, .. } if !fault.can_last() => {
                Err("a lag, a delay or a failed dial cannot be an outage".into())
            }
            _ => Ok(()),
        }
    }
}

impl Fault {
    /// Whether a client can tell that it has met this, and so stop waiting for it to end.
    fn can_last(self) -> bool {
        !matches!(
            self,
            Self::LaggingQuery
                | Self::LaggingWelcomeQuery
                | Self::DelayedWelcome
                | Self::FailedDial
        )
    }
}

impl Member {
    pub(super) fn name(self) -> Who {
        match self {
            Self::Alice => ALICE,
            Self::Bob => BOB,
            Self::Carol => CAROL,
            Self::Dave => DAVE,
        }
    }
}
