//! How far a sender's ratchets have run ahead of its readers (INT-30).

use serde::{Deserialize, Serialize};

use super::Kind;

/// The keys that a reader skips, at most, to reach an envelope. It is openmls's default and XMTP's.
const FORWARD_DISTANCE: u32 = 1000;

/// The keys that a member has spent in this epoch on envelopes that its peers may never have read.
///
/// Every build spends a key, even if the node then refuses the envelope. An envelope whose key is
/// too far ahead is stored like any other and no peer can open it, so its echo would be a lie.
/// A new epoch begins with the default value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpentKeys {
    /// Those of messages.
    pub application: u32,
    /// Those of proposals and commits, which share a ratchet.
    pub handshake: u32,
}

impl SpentKeys {
    /// Counts the key of one more envelope. If peers might not reach that key, it returns false and
    /// the envelope must not be built.
    #[must_use]
    pub fn spend(&mut self, kind: Kind) -> bool {
        let spent = match kind {
            Kind::Message => &mut self.application,
            Kind::Proposal | Kind::Commit => &mut self.handshake,
        };
        if *spent >= FORWARD_DISTANCE {
            return false;
        }
        *spent += 1;
        true
    }

    /// Whether the last key of that kind may have been too far ahead. A member that builds only what
    /// [`spend`](Self::spend) allows never gets there.
    pub fn is_out_of_reach(&self, kind: Kind) -> bool {
        match kind {
            Kind::Message => self.application > FORWARD_DISTANCE,
            Kind::Proposal | Kind::Commit => self.handshake > FORWARD_DISTANCE,
        }
    }

    /// Notes the echo of the member's latest message, which has brought every reader up to its key.
    pub fn message_was_read(&mut self) {
        self.application = 0;
    }

    /// Whether the member should begin a new epoch now, while it still has a key for the commit.
    pub fn needs_renewal(&self) -> bool {
        let most = self.application.max(self.handshake);
        most >= FORWARD_DISTANCE / 2 && self.handshake < FORWARD_DISTANCE
    }
}
