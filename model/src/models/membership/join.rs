//! How a member reads its welcomes, and which of them it joins by.
//!
//! The welcome log and the group's log say nothing about each other's order. So reading a welcome only
//! saves it. A member joins later, once its own state shows that its last stay has ended.

use super::{Event, Member, MemberId, Membership, Node, Origin, Position, Replica, Request};
use super::{Standing, Welcome, WelcomeId};
use crate::define::{Set, Story};

/// What a kept welcome is to the state that the member holds.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    /// The member is in that epoch, or past it.
    Old,
    /// Nothing shows that it continues this group. Only the member's caller could accept it.
    Unproven,
    /// It is for a later stay, and the member has not read the end of this one.
    Early,
    /// It is a way in.
    Joinable,
}

impl Member {
    /// The welcomes for it after its welcome cursor.
    pub fn unread_welcomes(&self, node: &Node) -> Set<WelcomeId> {
        let own = node.welcomes().filter(|(_, welcome)| welcome.to == self.id());
        own.map(|(id, _)| id).filter(|&id| id > self.welcome_cursor).collect()
    }

    /// Reads its welcome log. The welcome cursor passes a welcome only once it has been kept, or can
    /// never be opened (MEM-11).
    pub fn read_welcomes(
        &mut self,
        model: &Membership,
        node: &Node,
        failing: Option<WelcomeId>,
        story: &mut Story<Event>,
    ) {
        let switches = model.switches(self.id());
        story.tell(Event::ReadsWelcomes { member: self.id() });
        for id in self.unread_welcomes(node).iter() {
            if failing == Some(id) {
                story.tell(Event::WelcomeFails { welcome: id });
                if switches.skips_failed_welcome() {
                    // Mistake: the next success will move the cursor past this one.
                    continue;
                }
                return;
            }

            let welcome = &node[id];
            if welcome.origin == Origin::Garbage {
                story.tell(Event::WelcomeInvalid { welcome: id });
                if switches.stalls_at_invalid_welcome() {
                    // Mistake: it is taken for a passing failure, and tried again.
                    return;
                }
            } else if self.keys.held.contains(welcome.package) {
                self.kept.insert(id);
                story.tell(Event::WelcomeKept { welcome: id });
            } else {
                story.tell(Event::WelcomeLocked { welcome: id, package: welcome.package });
                self.doubt_upload(model, story);
            }
            self.welcome_cursor = id;
        }
        if failing.is_none() {
            self.erase_spent_keys(model, node, story);
        }
    }

    /// Looks at its kept welcomes, and joins by the best of them, if the node's log shows its anchor.
    pub fn decide(
        &mut self,
        model: &Membership,
        node: &Node,
        replica: Replica,
        story: &mut Story<Event>,
    ) {
        let switches = model.switches(self.id());
        story.tell(Event::Decides { member: self.id() });
        for id in self.kept.iter() {
            match self.verdict(model, node, &node[id]) {
                Verdict::Old => self.drop_welcome(id, Event::WelcomeOld { welcome: id }, story),
                Verdict::Unproven => story.tell(Event::WelcomeUnproven { welcome: id }),
                Verdict::Early if switches.drops_early_welcome() => {
                    // Mistake: an active member is taken to need no welcome.
                    self.drop_welcome(id, Event::WelcomeDropped { welcome: id }, story);
                }
                Verdict::Early
                    if switches.expires_early_welcome() && replica == Replica::Lagging =>
                {
                    // Mistake: one answer is taken to prove that the removal will never come.
                    story.tell(Event::AnchorMissing { welcome: id });
                    self.drop_welcome(id, Event::WelcomeDropped { welcome: id }, story);
                }
                Verdict::Early => story.tell(Event::WelcomeEarly { welcome: id }),
                Verdict::Joinable => {}
            }
        }

        let Some(id) = self.choose(model, node) else { return };
        if replica == Replica::Lagging {
            story.tell(Event::AnchorMissing { welcome: id });
            if switches.drops_welcome_on_lag() {
                // Mistake: one answer is taken to prove that the commit does not exist.
                self.drop_welcome(id, Event::WelcomeDropped { welcome: id }, story);
            }
            return;
        }
        self.join(model, node, id, story);
    }

    fn drop_welcome(&mut self, id: WelcomeId, reason: Event, story: &mut Story<Event>) {
        self.kept.remove(id);
        story.tell(reason);
    }

    /// The kept welcome to join by. A member can never go back to an earlier stay, so that is the one
    /// with the earliest epoch (MEM-16).
    pub(super) fn choose(&self, model: &Membership, node: &Node) -> Option<WelcomeId> {
        let joinable = self.kept.iter().filter(|&id| {
            self.keys.held.contains(node[id].package)
                && self.verdict(model, node, &node[id]) == Verdict::Joinable
        });
        let first = joinable.clone().next()?;
        if model.switches(self.id()).joins_in_log_order() {
            // Mistake: the node's order of the welcomes is taken for the order of the stays.
            return Some(first);
        }
        if self.standing != Standing::Outside {
            return joinable.min_by_key(|&id| node[id].epoch());
        }

        // With no state of its own, a member has only the first welcome to say which group this is.
        let members = model.members_after(node, node[first].commits);
        let related = joinable.filter(|&id| id == first || members.contains(node[id].author));
        related.min_by_key(|&id| node[id].epoch())
    }

    /// The table of spec/membership.md, under "Joining".
    fn verdict(&self, model: &Membership, node: &Node, welcome: &Welcome) -> Verdict {
        if self.standing == Standing::Outside {
            return Verdict::Joinable;
        }
        if let Some(verdict) = self.mistaken_verdict(model, node, welcome) {
            return verdict;
        }

        if welcome.epoch() <= self.queue.epoch() {
            Verdict::Old
        } else if !self.vouches_for(model, node, welcome) || welcome.anchor <= self.queue.cursor {
            Verdict::Unproven
        } else if self.standing == Standing::Active {
            Verdict::Early
        } else {
            Verdict::Joinable
        }
    }

    /// Where a faulty design departs from that table. None of this is the protocol.
    fn mistaken_verdict(
        &self,
        model: &Membership,
        node: &Node,
        welcome: &Welcome,
    ) -> Option<Verdict> {
        let switches = model.switches(self.id());
        let is_active = self.standing == Standing::Active;
        let is_later = welcome.epoch() > self.queue.epoch();

        // Mistake: a group that is held is taken to need no welcome.
        if switches.ignores_second_welcome() {
            return Some(Verdict::Old);
        }
        // Mistake: only a removal that the member has read lets a welcome replace its state.
        if switches.stays_forked() && self.standing == Standing::Forked && is_later {
            return Some(Verdict::Early);
        }
        // Mistake: a member that has read past the anchor without meeting its removal is taken to have
        // forked. But any member can publish junk, and name that as the anchor.
        if switches.replaces_past_anchor()
            && is_active
            && is_later
            && welcome.anchor <= self.queue.cursor
            && self.vouches_for(model, node, welcome)
        {
            return Some(Verdict::Joinable);
        }

        // The rest are mistakes about the order of true welcomes, and are modelled for those alone.
        let is_let_in = match (is_active, is_later) {
            (true, true) => switches.joins_before_removal(),
            (true, false) => switches.lets_old_welcome_replace(),
            (false, false) => switches.lets_old_welcome_revive(),
            (false, true) => false,
        };
        if is_let_in && welcome.origin == Origin::Add { Some(Verdict::Joinable) } else { None }
    }

    /// Whether the welcome's author is a member in the state that this one holds, or has been brought
    /// in by those members since (MEM-17). An earlier introduction does not count, because its newcomer
    /// may have been removed again.
    fn vouches_for(&self, model: &Membership, node: &Node, welcome: &Welcome) -> bool {
        let switches = model.switches(self.id());
        if switches.trusts_any_author() {
            // Mistake: the group's id is taken to name the group.
            return true;
        }
        let mut trusted = self.members(model, node);
        if switches.ignores_introductions() {
            // Mistake: whoever joined while the member was away is a stranger.
            return trusted.contains(welcome.author);
        }

        for Introduction { epoch, sponsor, newcomer } in introductions(model, node, welcome) {
            if epoch > self.queue.epoch() && trusted.contains(sponsor) {
                trusted.insert(newcomer);
            }
        }
        trusted.contains(welcome.author)
    }

    /// Takes a welcome's state in place of its own, and will read on from the anchor (MEM-10). Its
    /// messages, its results and the welcomes that it owes stay (MEM-14, MEM-8).
    fn join(&mut self, model: &Membership, node: &Node, id: WelcomeId, story: &mut Story<Event>) {
        let switches = model.switches(self.id());
        let welcome = node[id];
        let mut cursor = welcome.anchor;
        if switches.starts_at_log_end() {
            // Mistake: what lies between the Add and the join is never read.
            cursor = node.log.end();
        } else if switches.never_rewinds_cursor() {
            // Mistake: what it has passed with the old keys is not read with the new ones.
            cursor = cursor.max(self.queue.cursor);
        }

        let was_held = self.standing != Standing::Outside;
        self.kept.remove(id);
        self.standing = Standing::Active;
        self.anchor = welcome.anchor;
        self.stays.insert(welcome.anchor);
        self.lost_epochs = Set::default();
        self.queue.applied = welcome.commits;
        self.queue.cursor = cursor;
        if was_held {
            story.tell(Event::Rejoins { welcome: id, epoch: welcome.epoch(), cursor });
        } else {
            story.tell(Event::Joins { welcome: id, epoch: welcome.epoch(), cursor });
        }

        if switches.erases_messages_on_rejoin() && !self.queue.shown.is_empty() {
            // Mistake: the group is deleted and made anew.
            self.queue.shown.clear();
            story.tell(Event::MessagesErased {});
        }
        if switches.spends_key_package() {
            // Mistake: MLS's rule that a key package serves once, although the node hands it out again.
            self.keys.held.remove(welcome.package);
            story.tell(Event::KeysErased { package: welcome.package });
        }
    }
}

/// An adder's signed word that it added a member.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Introduction {
    /// The epoch that the Add began.
    pub epoch: u8,
    /// The adder.
    pub sponsor: MemberId,
    /// The member that it added.
    pub newcomer: MemberId,
}

/// The introductions that travel with a welcome, oldest first: how the author came to be a member, back
/// to a founder, and last the author's own. Signatures cannot be forged, so the log gives them.
pub fn introductions(model: &Membership, node: &Node, welcome: &Welcome) -> Vec<Introduction> {
    let mut chain = Vec::new();
    if welcome.origin != Origin::Add {
        return chain;
    }
    let commits: Vec<Position> = welcome.commits.iter().collect();
    let mut newcomer = welcome.to;
    for (index, &at) in commits.iter().enumerate().rev() {
        if model.request_at(node, at) == Some(Request::Add(newcomer)) {
            let sponsor = node.log[at].sender;
            chain.push(Introduction { epoch: index as u8 + 1, sponsor, newcomer });
            newcomer = sponsor;
        }
    }
    chain.reverse();
    chain
}
