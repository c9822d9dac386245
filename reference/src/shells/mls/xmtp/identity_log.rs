//! Which installations an inbox has at each entry of its identity log.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::identity_update::{self, Action, Flaw, Member};
use super::{Installation, Objection, Obstacle, owner};
use crate::cores::components::InboxId;

/// XMTP's nodes take 256 updates for an inbox. Each costs time for every member that it has.
const MAX_ENTRIES: usize = 1024;
const MAX_MEMBERS: usize = 1024;

/// An inbox's log, as far as it has been read and verified.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::shells::mls) struct IdentityLog {
    entries: Vec<Entry>,
    /// `None` until the inbox is created.
    state: Option<State>,
    /// Each in hex. No update may use one again, or an old grant could undo a revocation.
    signatures: BTreeSet<String>,
    /// Why the update after the last entry cannot be applied, if one has been tried.
    flaw: Option<Flaw>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    sequence_id: u64,
    gained: Vec<Installation>,
    lost: Vec<Installation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    /// It alone may revoke.
    recovery: Member,
    /// Each with the member that added it.
    members: Vec<(Member, Option<Member>)>,
}

/// The logs that one judgement needs. An inbox that is left out has an empty one.
#[derive(Default)]
pub(in crate::shells::mls) struct Logs(pub(in crate::shells::mls) BTreeMap<InboxId, IdentityLog>);

impl IdentityLog {
    /// The sequence id of the last entry, or 0.
    pub(in crate::shells::mls) fn latest(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.sequence_id)
    }

    /// Takes in what the node has after [`latest`](Self::latest), up to the first flaw.
    pub(in crate::shells::mls) fn extend<'a>(
        &mut self,
        inbox: InboxId,
        updates: impl IntoIterator<Item = (u64, &'a [u8])>,
    ) {
        for (sequence_id, update) in updates {
            if sequence_id > self.latest() {
                self.flaw = self.append(inbox, sequence_id, update).err();
                if self.flaw.is_some() {
                    return;
                }
            }
        }
    }

    /// The installations of the last entry.
    pub(in crate::shells::mls) fn installations(&self) -> BTreeSet<Installation> {
        self.state.as_ref().map(State::installations).unwrap_or_default()
    }

    pub(in crate::shells::mls) fn has_ever_had(&self, installation: &Installation) -> bool {
        self.entries.iter().any(|entry| entry.gained.contains(installation))
    }

    /// What keeps the log from being read further, if anything.
    pub(in crate::shells::mls) fn obstacle(&self, inbox: InboxId) -> Option<Obstacle> {
        self.flaw.map(|flaw| match flaw {
            Flaw::UnknownScheme => Obstacle::SignatureScheme(inbox),
            Flaw::Invalid => Obstacle::IdentityLog(inbox),
        })
    }

    /// Whether `update` could be the next entry. A node may store one that cannot, and nothing can
    /// follow that.
    pub(in crate::shells::mls) fn would_take(&self, inbox: InboxId, update: &[u8]) -> bool {
        self.flaw.is_none() && self.clone().append(inbox, u64::MAX, update).is_ok()
    }

    fn append(&mut self, inbox: InboxId, sequence_id: u64, update: &[u8]) -> Result<(), Flaw> {
        let update = identity_update::verify(inbox, update)?;
        let signatures: Vec<_> = update.signatures.iter().map(hex::encode).collect();
        if signatures.iter().any(|signature| self.signatures.contains(signature)) {
            return Err(Flaw::Invalid);
        }
        let mut state = self.state.clone();
        for (action, authority) in update.actions {
            state = Some(match state {
                None => State::create(inbox, action, authority)?,
                Some(state) => state.apply(action, authority)?,
            });
        }
        let state = state.ok_or(Flaw::Invalid)?;
        if self.entries.len() == MAX_ENTRIES || state.members.len() > MAX_MEMBERS {
            return Err(Flaw::Invalid);
        }

        let before = self.installations();
        let after = state.installations();
        self.entries.push(Entry {
            sequence_id,
            gained: after.difference(&before).copied().collect(),
            lost: before.difference(&after).copied().collect(),
        });
        self.state = Some(state);
        self.signatures.extend(signatures);
        Ok(())
    }

    /// `None` unless an entry has exactly this sequence id.
    fn installations_at(&self, sequence_id: u64) -> Option<BTreeSet<Installation>> {
        let mut installations = BTreeSet::new();
        for entry in &self.entries {
            installations.extend(&entry.gained);
            for lost in &entry.lost {
                installations.remove(lost);
            }
            if entry.sequence_id == sequence_id {
                return Some(installations);
            }
        }
        None
    }
}

impl State {
    /// The inbox id is a hash of its first address, so nobody can create another's.
    fn create(inbox: InboxId, action: Action, signer: Member) -> Result<Self, Flaw> {
        let Action::Create { address, nonce } = action else { return Err(Flaw::Invalid) };
        if owner::inbox_of(&address, nonce) != inbox || signer != Member::Address(address) {
            return Err(Flaw::Invalid);
        }
        Ok(Self { recovery: signer.clone(), members: vec![(signer, None)] })
    }

    fn apply(mut self, action: Action, signer: Member) -> Result<Self, Flaw> {
        match action {
            Action::Add(newcomer) if self.may_add(&signer, &newcomer) => {
                self.members.retain(|(member, _)| *member != newcomer);
                self.members.push((newcomer, Some(signer)));
            }
            // An address takes the installations that it added with it, and not the addresses.
            Action::Revoke(revoked) if signer == self.recovery => {
                self.members.retain(|(member, added_by)| {
                    let was_its_installation =
                        member.is_installation() && added_by.as_ref() == Some(&revoked);
                    *member != revoked && !was_its_installation
                });
            }
            Action::ChangeRecovery(address) if signer == self.recovery => {
                self.recovery = Member::Address(address);
            }
            _ => return Err(Flaw::Invalid),
        }
        Ok(self)
    }

    /// A stolen installation must not be able to grant itself a successor.
    fn may_add(&self, signer: &Member, newcomer: &Member) -> bool {
        let belongs =
            *signer == self.recovery || self.members.iter().any(|(member, _)| member == signer);
        belongs && signer != newcomer && !(signer.is_installation() && newcomer.is_installation())
    }

    fn installations(&self) -> BTreeSet<Installation> {
        let mut installations = BTreeSet::new();
        for (member, _) in &self.members {
            if let Member::Installation(key) = member {
                installations.insert(*key);
            }
        }
        installations
    }
}

impl Member {
    fn is_installation(&self) -> bool {
        matches!(self, Self::Installation(_))
    }
}

impl Logs {
    pub(in crate::shells::mls) fn latest(&self, inbox: InboxId) -> u64 {
        self.0.get(&inbox).map_or(0, IdentityLog::latest)
    }

    /// Names at once every log that has to be read further, so that one query can get them all.
    pub(super) fn check_reach(
        &self,
        needed: impl IntoIterator<Item = (InboxId, u64)>,
    ) -> Result<(), Objection> {
        let mut missing = Vec::new();
        for (inbox, sequence_id) in needed {
            if self.latest(inbox) < sequence_id {
                match self.0.get(&inbox).and_then(|log| log.obstacle(inbox)) {
                    Some(obstacle) => return Err(obstacle.into()),
                    None => missing.push(inbox),
                }
            }
        }
        if missing.is_empty() { Ok(()) } else { Err(Objection::Missing(missing)) }
    }

    /// The installations of `inbox` at an entry of its log. A new group lists its creator with 0, which
    /// comes before the first.
    pub(super) fn at(
        &self,
        inbox: InboxId,
        sequence_id: u64,
    ) -> Result<BTreeSet<Installation>, Objection> {
        if sequence_id == 0 {
            return Ok(BTreeSet::new());
        }
        self.check_reach([(inbox, sequence_id)])?;
        let installations = self.0.get(&inbox).and_then(|log| log.installations_at(sequence_id));
        installations.ok_or(Obstacle::IdentityLog(inbox).into())
    }
}
