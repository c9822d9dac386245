//! The format of a schedule. Any list of steps is valid, so that any of them can be left out.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::harness::json::{self, is_default};
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE};
use crate::live::client::history::Who;

const MOST_STEPS: usize = 1_000;

/// The most faults that one step may plan. A client may pause twice as long after each.
pub(super) const MOST_FAULTS: u8 = 7;

/// The `input` of a case of the kind `client`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::live::client) struct Schedule {
    /// Whether the group is migrated before the first step, if the adapter can do that.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) migrated: bool,
    pub(super) steps: Vec<Step>,
}

/// Alice, Bob and Carol are in the group from the start.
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
pub(super) enum Step {
    Send {
        who: Member,
        text: String,
    },
    Queue {
        who: Member,
        text: String,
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
    /// Adds Carol or Dave.
    Add {
        who: Member,
        #[serde(default = "dave")]
        whom: Member,
    },
    /// Carol or Dave processes the welcomes.
    Join {
        #[serde(default = "dave")]
        who: Member,
    },
    /// Alice removes Carol or Dave.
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
    /// The next `times` of `who`'s requests of one sort meet that fault.
    Fault {
        who: Member,
        fault: Fault,
        times: u8,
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
    /// Waits until the stream has yielded what the others have sent since `who` last made a call.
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
        if schedule
            .steps
            .iter()
            .any(|step| matches!(step, Step::Fault { times, .. } if *times > MOST_FAULTS))
        {
            return Err(format!("input.steps: `times` is at most {MOST_FAULTS}"));
        }
        Ok(schedule)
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
