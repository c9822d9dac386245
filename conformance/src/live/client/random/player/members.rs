//! The steps that make groups, and change who is in them.

use super::Player;
use crate::areas::client_protocol::Action;
use crate::harness::Judged;
use crate::live::client::group::BOB;
use crate::live::client::history::Who;
use crate::live::client::random::steps::Member;

impl Player<'_, '_> {
    /// A member whose request is held is left out.
    pub(super) fn create(
        &mut self,
        number: u8,
        creator: Who,
        with: &[Member],
        migrated: bool,
    ) -> Judged {
        self.open(creator)?;
        if !self.becomes_idle(creator)? {
            return Ok(());
        }
        let mut others = Vec::new();
        for who in with.iter().map(|member| member.name()) {
            self.open(who)?;
            if who != creator && !others.contains(&who) && self.becomes_idle(who)? {
                others.push(who);
            }
        }
        let id =
            self.stage.set_up_another(creator, &others, migrated && self.supports("migrated"))?;
        self.groups.insert(number, id);
        Ok(())
    }

    pub(super) fn add(&mut self, who: Who, members: &[Member]) -> Judged {
        if !self.holds(who)? {
            return Ok(());
        }
        let mut newcomers = Vec::new();
        for whom in members.iter().map(|member| member.name()) {
            if whom == who || self.is_permanent(whom) || newcomers.contains(&whom) {
                continue;
            }
            if !self.is_open(whom) || (self.is_free(who)? && !self.lists(who, whom)?) {
                self.open(whom)?;
                newcomers.push(whom);
            }
        }
        if newcomers.is_empty() {
            return Ok(());
        }
        self.call(who, Action::Add { inboxes: self.stage.inboxes(&newcomers) })
    }

    pub(super) fn join(&mut self, who: Who) -> Judged {
        if self.stage.is_welcomed(who) && self.becomes_idle(who)? {
            self.stage.join(who)?;
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, whom: Who) -> Judged {
        let creator = self.creator();
        if self.is_permanent(whom) || !self.is_free(creator)? || !self.lists(creator, whom)? {
            return Ok(());
        }
        self.excuse_from_streams(whom);
        self.call(creator, Action::Remove { inboxes: self.stage.inboxes(&[whom]) })
    }

    /// Of the present group. It is the one that may remove others.
    pub(super) fn creator(&self) -> Who {
        self.stage.groups[self.stage.group_number() - 1].creator
    }

    fn is_permanent(&self, who: Who) -> bool {
        who == self.creator() || (who == BOB && self.stage.group_number() == 1)
    }

    fn open(&mut self, who: Who) -> Judged {
        if self.is_open(who) { Ok(()) } else { self.stage.open(who, None) }
    }

    /// A client may refuse to add a member that it lists, or to remove one that it does not.
    fn lists(&mut self, who: Who, whom: Who) -> Judged<bool> {
        let Some(inbox) = self.stage.members.get(whom).map(|it| it.inbox.clone()) else {
            return Ok(false);
        };
        Ok(self.stage.read(who)?.members.contains(&inbox))
    }
}
