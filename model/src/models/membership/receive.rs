//! How an active member reads the group's log, and the two ways in which that ends a stay.
//!
//! The queue judges commits and messages as in the `intents` model. This file has what only a change of
//! members can bring: missing keys, senders that have gone, a removal, and a fork.

use super::{Ending, Event, IntentId, Member, MemberId, Membership, Node, Position};
use super::{Request, Standing};
use crate::define::Story;
use crate::models::intents::{Kind, Status};

impl Member {
    /// Processes the envelope after the cursor.
    pub fn receive(&mut self, model: &Membership, node: &Node, story: &mut Story<Event>) {
        let member = self.id();
        let switches = model.switches(member);
        let at = self.queue.cursor.next();
        let envelope = node.log[at];
        let is_own = envelope.sender == member;

        if switches.forks_on_suspicion() && envelope.epoch > self.queue.epoch() {
            // Mistake: anyone can publish an envelope that claims a later epoch.
            self.skip(at, Event::Suspects {}, story);
            self.fork(model, story);
        } else if !self.has_keys_for(node, at) {
            self.skip(at, Event::NoKeys {}, story);
        } else if is_own && !self.has_attempt(envelope) {
            self.receive_lost_envelope(model, node, at, story);
        } else if is_own
            && envelope.kind == Kind::Message
            && self.has_lost_key(model, envelope.epoch)
        {
            self.skip(at, Event::KeyWasSpent { intent: envelope.intent }, story);
            self.build_again(envelope.intent);
        } else if !is_own && envelope.kind == Kind::Message && self.sender_has_gone(model, node, at)
        {
            self.skip(at, Event::SenderHasGone { sender: envelope.sender }, story);
        } else if switches.overlooks_removal()
            && model.request_at(node, at) == Some(Request::Remove(member))
        {
            // Mistake: the commit gives the member no keys, and is taken for one that it cannot read.
            self.skip(at, Event::RemovalOverlooked {}, story);
        } else {
            story.retell(Event::of_queue, |story| {
                self.queue.receive(&model.intents, &node.log, story);
            });
            if self.queue.applied.contains(at) {
                self.follow_commit(model, node, at, story);
            } else if is_own && envelope.kind == Kind::Commit {
                // The commit did not win, so its welcome describes a group that never was (MEM-5).
                self.prepared_for = None;
            }
            self.report(model, node, story);
        }
    }

    /// Moves the cursor over an envelope that changes nothing, for this reason.
    fn skip(&mut self, at: Position, reason: Event, story: &mut Story<Event>) {
        self.queue.cursor = at;
        story.tell(Event::Reads { member: self.id(), at });
        story.tell(reason);
    }

    /// A member has keys only for the epochs of its present stay.
    fn has_keys_for(&self, node: &Node, at: Position) -> bool {
        let epoch = node.sealed_in(at);
        epoch == self.anchor || (epoch > self.anchor && self.queue.applied.contains(epoch))
    }

    /// Whether the sender of the message at `at` has been removed since it built it. The sender has
    /// told its caller that the message failed, so nobody may show it (MEM-20).
    fn sender_has_gone(&self, model: &Membership, node: &Node, at: Position) -> bool {
        let switches = model.switches(self.id());
        let sender = node.log[at].sender;
        if switches.shows_late_message() {
            // Mistake: the keys of a past epoch are taken to be enough.
            return false;
        }
        if switches.checks_only_present_leaf() {
            // Mistake: a sender that has been added again passes.
            return !self.members(model, node).contains(sender);
        }
        self.has_removed_since(model, node, sender, node.sealed_in(at))
    }

    fn has_removed_since(
        &self,
        model: &Membership,
        node: &Node,
        member: MemberId,
        since: Position,
    ) -> bool {
        let mut later = self.queue.applied.iter().filter(|&commit| commit > since);
        later.any(|commit| model.request_at(node, commit) == Some(Request::Remove(member)))
    }

    /// Does what the commit at `at`, which the queue has just applied, means for the members.
    fn follow_commit(
        &mut self,
        model: &Membership,
        node: &Node,
        at: Position,
        story: &mut Story<Event>,
    ) {
        if node.log[at].sender == self.id() {
            self.owe_welcome(model, node, at, self.queue.applied, story);
        }
        if model.request_at(node, at) == Some(Request::Remove(self.id())) {
            self.leave(model, story);
        }
    }

    /// Stops at its removal (MEM-18). Nothing of its own that lies further on in the log can take effect
    /// (MEM-20), so its open intents have failed (MEM-19).
    fn leave(&mut self, model: &Membership, story: &mut Story<Event>) {
        let switches = model.switches(self.id());
        self.standing = Standing::Removed;
        story.tell(Event::Removed { member: self.id() });
        if let Some(owed) = self.owed.first()
            && switches.stops_welcoming_when_inactive()
        {
            // Mistake: from here on, what it owes stays where it is.
            story.tell(Event::WelcomeWithheld { member: self.id(), newcomer: owed.to });
        }
        if switches.leaves_intents_open() {
            // Mistake: the intents wait for a sync that a removed member never makes.
            return;
        }

        self.prepared_for = None;
        for intent in self.clone().open_intents() {
            // It may be the very message that the member has no record of (MEM-26).
            let is_in_doubt = !self.lost_epochs.is_empty() && self.inherited.contains(intent.id());
            self.give_up(model, intent.id(), is_in_doubt, story);
        }
    }

    /// Meets an envelope that has its own mark, and matches no attempt. Its file is an old copy.
    fn receive_lost_envelope(
        &mut self,
        model: &Membership,
        node: &Node,
        at: Position,
        story: &mut Story<Event>,
    ) {
        let envelope = node.log[at];
        self.skip(at, Event::NoRecord { kind: envelope.kind }, story);
        if model.switches(self.id()).overlooks_fork() {
            // Mistake: it is skipped like any envelope that cannot be read.
            return;
        }

        if envelope.kind == Kind::Message {
            // A message changes no shared state, so the member can read on (MEM-26).
            self.lost_epochs.insert(envelope.epoch);
            self.doubt_upload(model, story);
        } else if envelope.epoch == self.queue.epoch() {
            // Everyone else applies this commit, and MLS cannot open it for its own author (MEM-23).
            self.fork(model, story);
        }
    }

    /// Whether readers have spent a key of this epoch on a message that the member has lost. They could
    /// not open another that was made with that key (MEM-27).
    pub(super) fn has_lost_key(&self, model: &Membership, epoch: u8) -> bool {
        if model.switches(self.id()).reuses_lost_key() {
            // Mistake: the file's count of the keys is believed.
            return false;
        }
        self.lost_epochs.contains(epoch)
    }

    /// Returns a message to ToPublish although some may have read it. So the member can no longer say
    /// that it has failed, any more than of an intent from an old file.
    fn build_again(&mut self, message: IntentId) {
        for intent in &mut self.queue.intents {
            if intent.id() == message {
                intent.move_to(Status::ToPublish);
            }
            if intent.id() <= message {
                self.inherited.insert(intent.id());
            }
        }
    }

    /// Stops, and tells the application (MEM-24).
    fn fork(&mut self, model: &Membership, story: &mut Story<Event>) {
        self.standing = Standing::Forked;
        story.tell(Event::Forked { member: self.id() });
        self.prepared_for = None;
        for intent in self.clone().open_intents() {
            // An attempt may lie further on in the log, where the member will never read it.
            let is_in_doubt =
                intent.status == Status::Published || self.inherited.contains(intent.id());
            self.give_up(model, intent.id(), is_in_doubt, story);
        }
        self.doubt_upload(model, story);
    }

    /// Ends an open intent. It has failed only if it cannot have taken effect (INT-11).
    fn give_up(
        &mut self,
        model: &Membership,
        intent: IntentId,
        mut is_in_doubt: bool,
        story: &mut Story<Event>,
    ) {
        if model.switches(self.id()).fails_doubtful_intents() {
            // Mistake: what the file does not show is taken not to have happened.
            is_in_doubt = false;
        }
        let ending = if is_in_doubt { Ending::Abandoned } else { Ending::Failed };
        self.end(intent, ending, story);
    }
}
