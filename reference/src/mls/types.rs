//! What a client tells its user.

use std::fmt;

use crate::components::{ComponentId, Dictionary, InboxId};
use crate::intents::{self, Failure, Guard, Intent, IntentId};

/// Names a group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(pub [u8; 16]);

impl fmt::Debug for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// Names a queued request. It stays valid across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// Its group.
    pub group: GroupId,
    /// Its intent.
    pub intent: IntentId,
}

/// What became of a request. Every answer but `Unknown` stays true for ever (INT-11).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It took effect, or had nothing to do.
    Applied,
    /// It never takes effect, because the field did not hold what its guard expected.
    Superseded {
        /// Its group.
        group: GroupId,
        /// Its intent, unless the guard failed before one was made.
        intent: Option<IntentId>,
        /// What the guard expected. `None` is an absent field.
        expected: Option<Vec<u8>>,
        /// What the field held.
        actual: Option<Vec<u8>>,
    },
    /// It never takes effect.
    Refused {
        /// A name for the cause that never changes, such as `InsufficientPermissions`.
        code: String,
    },
    /// It may still take effect. [`Client::wait`](super::Client::wait) finds out.
    Unknown(Ticket),
}

impl Outcome {
    pub(super) fn of<C, E>(group: GroupId, intent: &Intent<C, E>) -> Self {
        match intent.outcome() {
            intents::Outcome::Unknown => Self::Unknown(Ticket { group, intent: intent.id() }),
            intents::Outcome::Applied => Self::Applied,
            intents::Outcome::Superseded { found } => {
                Self::superseded(group, Some(intent.id()), intent.guard(), found)
            }
            intents::Outcome::Failed(Failure::BuildFailed(code) | Failure::Invalid(code)) => {
                Self::Refused { code }
            }
            intents::Outcome::Failed(other) => Self::Refused { code: other.code().into() },
        }
    }

    pub(super) fn superseded(
        group: GroupId,
        intent: Option<IntentId>,
        guard: Option<&Guard>,
        actual: Option<Vec<u8>>,
    ) -> Self {
        let expected =
            if let Some(Guard::Equals(value)) = guard { Some(value.clone()) } else { None };
        Self::Superseded { group, intent, expected, actual }
    }
}

/// An application message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Its group.
    pub group: GroupId,
    /// Its author, as MLS authenticated it.
    pub sender: InboxId,
    /// What it says.
    pub body: Vec<u8>,
}

/// A group at the member's cursor.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupState {
    /// The number of commits applied.
    pub epoch: u64,
    /// Two members agree exactly if this is equal. Equal epochs and values prove nothing (INT-5).
    pub epoch_authenticator: Vec<u8>,
    /// The members.
    pub members: Vec<InboxId>,
    /// Every component.
    pub dictionary: Dictionary,
}

impl GroupState {
    /// The app data, unless it is absent.
    pub fn app_data(&self) -> Option<&str> {
        self.text(ComponentId::APP_DATA)
    }

    /// The name, unless it is absent.
    pub fn name(&self) -> Option<&str> {
        self.text(ComponentId::NAME)
    }

    fn text(&self, id: ComponentId) -> Option<&str> {
        str::from_utf8(self.dictionary.get(id)?).ok()
    }
}
