//! What a member does before it builds a commit. `moved` is as in [`Group::validate`].

use super::{Error, Group, InboxId, Proposed};

/// How a sender's own proposals may reach the others (REG-35).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Travel {
    /// Inside the commit, and separately too.
    Standalone,
    /// Inside the commit only, because receivers would not hold one of them.
    ByValue,
}

impl Group<'_> {
    /// Whether a commit of the sender's `own` proposals may be built, and how they travel
    /// (REG-27, REG-35, REG-36).
    pub fn plan(&self, own: &[Proposed], moved: &[InboxId]) -> Result<Travel, Error> {
        for proposed in own {
            proposed.proposal.check_size()?;
        }
        self.rehearse(own, moved)?;
        if own.iter().all(|&proposed| self.admit(proposed).is_ok()) {
            Ok(Travel::Standalone)
        } else {
            Ok(Travel::ByValue)
        }
    }

    /// The indices of the `held` proposals that can go into one commit, ahead of the sender's `own`
    /// (REG-36). Of two that conflict, the earlier is taken. The commit is tried once for each.
    pub fn select(&self, held: &[Proposed], own: &[Proposed], moved: &[InboxId]) -> Vec<usize> {
        let mut selected = Vec::new();
        let mut body = own.to_vec();
        for (index, &proposed) in held.iter().enumerate() {
            body.insert(selected.len(), proposed);
            if self.rehearse(&body, moved).is_ok() {
                selected.push(index);
            } else {
                body.remove(selected.len());
            }
        }
        selected
    }

    /// Judges a commit as its receivers will.
    fn rehearse(&self, body: &[Proposed], moved: &[InboxId]) -> Result<(), Error> {
        let changes = self.apply(body.iter().map(|proposed| proposed.proposal))?;
        self.validate(body, moved, &changes)
    }
}
