//! What callers ask for, and whom that makes a member.

use std::fmt;
use std::str::FromStr;

use super::MAX_CALLS;
use super::{ALICE, BOB, CAROL, DAVE, IntentId, MemberId, Membership, Node, OUTSIDER, Position};
use crate::define::{Meaning, Named, Set};

/// The key update that Carol queues by herself after a restore (MEM-27). It has no caller.
pub const RENEWAL: IntentId = IntentId(MAX_CALLS as u8);

/// One call, such as `alice-adds-carol`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    /// The member that is asked.
    pub caller: MemberId,
    /// What it is asked for.
    pub request: Request,
}

/// What a caller can ask for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    /// Send a message.
    Message,
    /// Commit without changing the members, as a key update does.
    Rotate,
    /// Give this member a leaf.
    Add(MemberId),
    /// Take this member's leaf away.
    Remove(MemberId),
}

impl Request {
    /// Whether a group of these members is already as it asks.
    pub(super) fn is_met_by(self, members: Set<MemberId>) -> bool {
        match self {
            Self::Add(member) => members.contains(member),
            Self::Remove(member) => !members.contains(member),
            Self::Message | Self::Rotate => false,
        }
    }
}

impl Membership {
    /// The call that makes this intent.
    pub fn call(&self, intent: IntentId) -> Call {
        if intent == RENEWAL {
            return Call { caller: CAROL, request: Request::Rotate };
        }
        self.bounds.calls[intent.index()]
    }

    /// Everyone who takes part.
    pub fn everyone(&self) -> impl Iterator<Item = MemberId> {
        let mut calls = self.bounds.calls.iter();
        let names_dave = calls.any(|call| {
            call.caller == DAVE
                || matches!(call.request, Request::Add(DAVE) | Request::Remove(DAVE))
        });
        (0..if names_dave { 4 } else { 3 }).map(MemberId)
    }

    /// The members of epoch 0.
    pub fn founders(&self) -> Set<MemberId> {
        (0..self.bounds.founders).map(MemberId).collect()
    }

    /// What the envelope at `at` asks for, unless it is the intruder's.
    pub fn request_at(&self, node: &Node, at: Position) -> Option<Request> {
        let envelope = &node.log[at];
        if envelope.sender == OUTSIDER { None } else { Some(self.call(envelope.intent).request) }
    }

    /// The members of a group that has applied these commits.
    pub fn members_after(&self, node: &Node, commits: Set<Position>) -> Set<MemberId> {
        let mut members = self.founders();
        for at in commits.iter() {
            match self.request_at(node, at) {
                Some(Request::Add(member)) => {
                    members.insert(member);
                }
                Some(Request::Remove(member)) => members.remove(member),
                Some(Request::Message | Request::Rotate) => {}
                // This is not the group, but one that a forged welcome describes.
                None => members = Set::from_iter([OUTSIDER, CAROL]),
            }
        }
        members
    }
}

impl Named for Call {
    fn meanings() -> Vec<Meaning> {
        vec![
            Meaning::new("alice-sends", "Alice sends a message; bob, carol and dave can too"),
            Meaning::new("alice-rotates", "She commits without changing the members"),
            Meaning::new("alice-adds-carol", "She gives another member a leaf"),
            Meaning::new("alice-removes-carol", "She takes another member's leaf away"),
        ]
    }

    fn accepts() -> String {
        "one of WHO-sends, WHO-rotates, WHO-adds-WHOM, WHO-removes-WHOM, with alice, bob, carol or dave".into()
    }
}

impl FromStr for Call {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        for caller in [ALICE, BOB, CAROL, DAVE] {
            let mut requests = vec![Request::Message, Request::Rotate];
            for other in [ALICE, BOB, CAROL, DAVE].into_iter().filter(|&other| other != caller) {
                requests.extend([Request::Add(other), Request::Remove(other)]);
            }
            let mut calls = requests.into_iter().map(|request| Self { caller, request });
            if let Some(call) = calls.find(|call| call.to_string() == name) {
                return Ok(call);
            }
        }
        Err(())
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let caller = self.caller;
        let name = match self.request {
            Request::Message => format!("{caller}-sends"),
            Request::Rotate => format!("{caller}-rotates"),
            Request::Add(member) => format!("{caller}-adds-{member}"),
            Request::Remove(member) => format!("{caller}-removes-{member}"),
        };
        f.write_str(&name.to_lowercase())
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message => f.write_str("send a message"),
            Self::Rotate => f.write_str("update its keys"),
            Self::Add(member) => write!(f, "add {member}"),
            Self::Remove(member) => write!(f, "remove {member}"),
        }
    }
}
