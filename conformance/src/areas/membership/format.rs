//! The JSON of `membership` vectors. docs/kinds/membership.md explains each field.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::protocol::{Change, Kind, Outcome, Setup, Standing};
use crate::harness::json::{is_default, variant};

/// A group and a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MembershipInput")]
pub(crate) struct Input {
    pub(crate) setup: Setup,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) numbering: Numbering,
    pub(crate) steps: Vec<Step>,
}

/// How the node numbers the entries of each log. By default they count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "MembershipNumbering")]
pub(crate) struct Numbering {
    /// Every position is above this.
    pub(crate) after: u64,
    /// The positions that are left out before each entry.
    pub(crate) gap: u32,
}

/// One move of the runner. A step that does not apply does nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "MembershipStep")]
pub(crate) enum Step {
    /// A caller asks for something.
    Call {
        member: String,
        intent: String,
        #[serde(deserialize_with = "variant")]
        change: Change,
    },
    /// The member takes one publishing step, and its request ends.
    Publish {
        member: String,
        #[serde(default, skip_serializing_if = "is_default")]
        delivery: Delivery,
    },
    /// The member is given the envelope after its cursor.
    Receive {
        member: String,
        /// In its place, the envelope that many before it.
        #[serde(default, skip_serializing_if = "is_default")]
        back: u32,
    },
    /// The member is given envelopes until the log ends or its cursor stops.
    CatchUp { member: String },
    /// The member sends the welcomes that it owes, and learns what became of each.
    SendWelcomes {
        member: String,
        #[serde(default, skip_serializing_if = "is_default")]
        delivery: Delivery,
        /// The welcomes whose request is lost, whatever `delivery` says.
        #[serde(default, skip_serializing_if = "is_default")]
        except: Vec<Addressee>,
    },
    /// The member is given the welcomes after its welcome cursor.
    ReadWelcomes {
        member: String,
        /// No more than this many.
        #[serde(default, skip_serializing_if = "is_default")]
        most: Option<u32>,
        /// The one, counted from 0, that fails for the moment.
        #[serde(default, skip_serializing_if = "is_default")]
        busy: Option<u32>,
        /// From the start of its welcome log.
        #[serde(default, skip_serializing_if = "is_default")]
        again: bool,
    },
    /// The member decides on its kept welcomes.
    Join {
        member: String,
        /// The newest envelopes that the node does not show.
        #[serde(default, skip_serializing_if = "is_default")]
        lag: u32,
    },
    /// The member makes a key package.
    NewPackage { member: String },
    /// The member uploads a key package, if it has cause to.
    Upload {
        member: String,
        #[serde(default, skip_serializing_if = "is_default")]
        delivery: Delivery,
    },
    /// The member erases the private keys that it may.
    EraseKeys { member: String },
    /// One round of everything that the member has to do, without faults.
    Sync { member: String },
    /// The member loses its memory.
    Crash { member: String },
    /// The member restarts as a client that understands welcomes of version 1.
    Upgrade { member: String },
    /// What the member has saved is copied.
    Backup { member: String },
    /// The member restarts from the last copy.
    Restore { member: String },
    /// The clock advances.
    Wait { seconds: u32 },
    /// The node stores the oldest envelope of a `delayed` request.
    StoreDelayed {},
    /// The runner publishes as a member. Under the name of one of the adapter's, that is an
    /// envelope which the member has lost.
    Peer {
        sender: String,
        intent: String,
        kind: Kind,
        #[serde(default, skip_serializing_if = "is_default")]
        add: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        remove: Vec<String>,
        /// How many epochs ago it was built.
        #[serde(default, skip_serializing_if = "is_default")]
        age: u32,
    },
    /// The sender of a `peer` step's message builds it again, in the current epoch.
    Rebuild { intent: String },
    /// An intruder has the node store each envelope of an intent once more.
    Copy { intent: String },
    /// The node stores the welcome of a `peer` step's Add, even if it has that one already.
    Welcome {
        intent: String,
        to: String,
        #[serde(default, skip_serializing_if = "is_default")]
        flaw: Option<Flaw>,
    },
    /// An intruder publishes an envelope that nobody can open.
    Junk {
        sender: String,
        kind: Kind,
        /// The epoch that it claims, counted from the group's.
        #[serde(default, skip_serializing_if = "is_default")]
        lead: i32,
    },
    /// An intruder appends bytes that are no welcome.
    Garbage { to: String },
    /// An intruder appends a welcome for a key package that the member has never made.
    Misaddress {
        to: String,
        /// Which of those packages it is for.
        #[serde(default, skip_serializing_if = "is_default")]
        package: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        next_version: bool,
    },
    /// An intruder appends a welcome for a group of its own that has this group's id.
    Forge(Forgery),
}

/// What becomes of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "MembershipDelivery")]
pub(crate) enum Delivery {
    #[default]
    Ok,
    RequestLost,
    ReplyLost,
    /// Not for `publish`.
    Refused,
    /// The request is lost, and the member crashes before it learns that.
    Crash,
    /// Only for `publish`. The reply is lost, and the envelope waits for `store_delayed`.
    Delayed,
}

/// Picks out welcomes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MembershipAddressee")]
pub(crate) struct Addressee {
    pub(crate) to: String,
    /// Only the one for this epoch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) epoch: Option<u64>,
}

/// How a true welcome differs from what a hardened adder sends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "MembershipFlaw")]
pub(crate) enum Flaw {
    NoAnchor,
    NoIntroductions,
    NextVersion,
}

/// A forged welcome. Its epochs are counted from the one that `to` holds, or else the group's.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MembershipForgery")]
pub(crate) struct Forgery {
    pub(crate) to: String,
    pub(crate) author: String,
    pub(crate) lead: i32,
    pub(crate) anchor: Anchor,
    /// Its members besides those two.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) others: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) introductions: Vec<Link>,
}

/// What a forged welcome names as its anchor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "MembershipAnchor")]
pub(crate) enum Anchor {
    Absent,
    /// The envelope before the one at the member's cursor.
    BeforeCursor,
    Cursor,
    /// The last envelope of the log.
    Last,
    /// A position that the log never reaches.
    Beyond,
}

/// An introduction that a forged welcome carries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MembershipLink")]
pub(crate) struct Link {
    pub(crate) adder: String,
    pub(crate) added: Vec<String>,
    pub(crate) lead: i32,
}

/// What a case expects in the end, beyond the monitor's rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "MembershipExpect")]
pub(crate) struct Expect {
    /// Each member's standing. Null means that it does not hold the group.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) standing: BTreeMap<String, Option<Standing>>,
    /// The messages that each member has shown.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) shown: BTreeMap<String, Vec<String>>,
    /// The results that each intent may have. Null means that there is no such intent.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) intents: BTreeMap<String, Vec<Option<Outcome>>>,
}

impl Step {
    /// The adapter's member that it concerns.
    pub(super) fn member(&self) -> Option<&str> {
        match self {
            Self::Call { member, .. }
            | Self::Publish { member, .. }
            | Self::Receive { member, .. }
            | Self::CatchUp { member }
            | Self::SendWelcomes { member, .. }
            | Self::ReadWelcomes { member, .. }
            | Self::Join { member, .. }
            | Self::NewPackage { member }
            | Self::Upload { member, .. }
            | Self::EraseKeys { member }
            | Self::Sync { member }
            | Self::Crash { member }
            | Self::Upgrade { member }
            | Self::Backup { member }
            | Self::Restore { member }
            | Self::Garbage { to: member }
            | Self::Misaddress { to: member, .. }
            | Self::Forge(Forgery { to: member, .. }) => Some(member),
            Self::Wait { .. }
            | Self::StoreDelayed {}
            | Self::Peer { .. }
            | Self::Rebuild { .. }
            | Self::Copy { .. }
            | Self::Welcome { .. }
            | Self::Junk { .. } => None,
        }
    }
}
