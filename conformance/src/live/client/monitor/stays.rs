//! When each member had a leaf, as the witness saw it (spec/membership.md, "Terms").

use lockstep_reference::wire::ContentType;

use crate::live::client::history::{Account, Entry, History, Message, Who};

/// The time for which a member had one leaf.
pub(super) struct Stay<'a> {
    pub(super) first_epoch: u64,
    /// The commit that began it, unless that was part of the setup.
    pub(super) add: Option<&'a Entry>,
    pub(super) removal: Option<&'a Entry>,
}

impl Stay<'_> {
    pub(super) fn covers(&self, epoch: u64) -> bool {
        self.first_epoch <= epoch && self.removal.is_none_or(|removal| epoch <= removal.epoch)
    }

    /// Whether an envelope was built in this stay, and stored after it.
    fn is_outlived_by(&self, built_in: u64, position: u64) -> bool {
        self.covers(built_in) && self.removal.is_some_and(|removal| removal.position < position)
    }
}

impl History {
    pub(super) fn stays(&self, member: &Account) -> Vec<Stay<'_>> {
        let mut stays: Vec<Stay> = Vec::new();
        let mut had_leaf = false;
        for epoch in &self.epochs {
            let has_leaf = epoch.view.members.contains(&member.inbox);
            let commit = epoch.commit.as_ref();
            if has_leaf && !had_leaf {
                stays.push(Stay { first_epoch: epoch.view.epoch, add: commit, removal: None });
            } else if let Some(stay) = stays.last_mut().filter(|_| had_leaf && !has_leaf) {
                stay.removal = commit;
            }
            had_leaf = has_leaf;
        }
        stays
    }

    /// The stay that has not ended, if the member has a leaf.
    pub(super) fn present_stay(&self, member: &Account) -> Option<Stay<'_>> {
        self.stays(member).pop().filter(|stay| stay.removal.is_none())
    }

    /// Whether it has been in the group since the setup, with all its state.
    pub(super) fn has_stayed(&self, member: &Account) -> bool {
        member.restore.is_none() && self.present_stay(member).is_some_and(|stay| stay.add.is_none())
    }

    pub(super) fn was_removed(&self, who: Who) -> bool {
        self.stays_of(who).iter().any(|stay| stay.removal.is_some())
    }

    pub(super) fn was_restored(&self, who: Who) -> bool {
        self.everyone().any(|member| member.who == who && member.restore.is_some())
    }

    /// The own commit in `stay` that a restored member has lost, and cannot read past.
    pub(super) fn lost_commit(&self, member: &Account, stay: &Stay) -> Option<&Entry> {
        let restore = member.restore?;
        self.epochs.iter().filter_map(|epoch| epoch.commit.as_ref()).find(|commit| {
            commit.sender == Some(member.who)
                && restore.has_lost(commit.position)
                && stay.covers(commit.epoch)
        })
    }

    /// Whether the log has a message that `who` built before a removal, and that is stored after it.
    pub(super) fn has_a_late_message(&self, who: Who) -> bool {
        let stays = self.stays_of(who);
        self.envelopes_of(who)
            .any(|entry| stays.iter().any(|it| it.is_outlived_by(entry.epoch, entry.position)))
    }

    /// Whether the witness has shown a message although its sender's leaf had gone (MEM-20).
    pub(super) fn is_late(&self, message: &Message) -> bool {
        let Some(sender) = self.sender_of(message) else { return false };
        let stays = self.stays_of(sender);
        stays.iter().any(|stay| stay.covers(message.built_in) && !stay.covers(message.stored_in))
    }

    /// Nobody, for a message of the setup.
    pub(super) fn sender_of(&self, message: &Message) -> Option<Who> {
        let call = self.calls.iter().find(|call| call.action.message() == Some(&message.text));
        call.map(|call| call.who)
    }

    /// The envelopes in which `who` has sent messages.
    pub(super) fn envelopes_of(&self, who: Who) -> impl Iterator<Item = &Entry> {
        self.log.iter().filter(move |entry| {
            entry.kind == ContentType::Application && entry.sender == Some(who)
        })
    }

    fn stays_of(&self, who: Who) -> Vec<Stay<'_>> {
        let member = self.everyone().find(|member| member.who == who);
        member.map(|member| self.stays(member)).unwrap_or_default()
    }
}
