//! How a member publishes its intents, and sends the welcomes that its Adds owe.
//!
//! One idea runs through this file: a welcome is a promise that a commit has won. So it is never sent
//! before the commit's echo, and never given up after it.

use super::member::change_for;
use super::{Delivery, Event, IntentId, Member, Membership, Node, Origin, Position, Request};
use super::{RENEWAL, Standing, Welcome};
use crate::define::{Set, Story};
use crate::models::intents::{Change, Envelope, Intent, Operation, Outcome, Status};

impl Member {
    /// One publishing step of the queue, with the request that it starts and the reply to that.
    pub fn publish(
        &mut self,
        model: &Membership,
        node: &mut Node,
        delivery: Delivery,
        story: &mut Story<Event>,
    ) {
        if let Some(envelope) = self.build(model, node, story) {
            self.send(model, node, envelope, delivery, story);
        }
        self.report(model, node, story);
    }

    /// Whether a publishing step would start a request.
    pub(super) fn would_send(mut self, model: &Membership, node: &Node) -> bool {
        self.open_intents().next().is_some()
            && self.build(model, node, &mut Story::muted()).is_some()
    }

    /// Gives the envelope to send, which is a resend or a new build. A new Add has its welcome made
    /// with it, for the key package that the node hands out now.
    fn build(
        &mut self,
        model: &Membership,
        node: &Node,
        story: &mut Story<Event>,
    ) -> Option<Envelope> {
        let is_resend = self.queue.intents.iter().any(Intent::is_due);
        self.renew_lost_keys(model, story);
        self.review_waiting_intents(model, node);
        story.retell(Event::of_queue, |story| {
            self.queue.publish(&model.intents, &node.log, None, story);
        });
        let envelope = self.queue.request()?[0];
        if let Request::Add(newcomer) = model.call(envelope.intent).request
            && !is_resend
        {
            let package = node.packages[newcomer.index()];
            self.prepared_for = Some(package);
            story.tell(Event::WelcomePrepared { newcomer, package });
        }
        Some(envelope)
    }

    /// A message must not use a key that a lost one has spent, so a new epoch goes ahead of it (MEM-27).
    fn renew_lost_keys(&mut self, model: &Membership, story: &mut Story<Event>) {
        let has_message = self.open_intents().any(|intent| {
            intent.status == Status::ToPublish && intent.operation.change == Change::Message
        });
        let is_renewing = self.open_intents().any(|intent| intent.id() == RENEWAL);
        if has_message && !is_renewing && self.has_lost_key(model, self.queue.epoch()) {
            let operation = Operation { intent: RENEWAL, change: Change::Rotate, replaces: None };
            self.queue.call(&model.intents, operation, None, &mut Story::muted());
            self.queue.intents.rotate_right(1);
            story.tell(Event::Renews { member: self.id(), intent: RENEWAL });
        }
    }

    /// Another member may have made the same change since the call, so each build looks at the
    /// members again (MEM-9).
    fn review_waiting_intents(&mut self, model: &Membership, node: &Node) {
        let members = self.members(model, node);
        let switches = model.switches(self.id());
        for intent in &mut self.queue.intents {
            if intent.status != Status::ToPublish {
                continue;
            }
            let mut change = change_for(model.call(intent.id()).request, members);
            let was_needed = intent.operation.change != Change::Nothing;
            if switches.repeats_change() && was_needed && change == Change::Nothing {
                // Mistake: the commit is built as at the call. MLS rejects a second leaf for one
                // member, and the removal of a leaf that is not there.
                change = Change::Forbidden;
            }
            intent.operation.change = change;
            // Every build has bytes of its own, even in a file that has lost count of them.
            intent.builds = intent.builds.max(last_build(node, intent.id()));
        }
    }

    /// The node stores the envelope, unless the request is lost, and the queue takes the reply.
    fn send(
        &mut self,
        model: &Membership,
        node: &mut Node,
        envelope: Envelope,
        delivery: Delivery,
        story: &mut Story<Event>,
    ) {
        let member = self.id();
        let mut outcome = Outcome::Unknown;
        if delivery == Delivery::RequestLost {
            story.tell(Event::RequestLost { member });
        } else {
            let at = node.store(envelope, self.start_of_epoch(envelope.epoch), story);
            if delivery == Delivery::ReplyLost {
                story.tell(Event::ReplyLost { member });
            } else {
                outcome = Outcome::Ok;
                if model.switches(member).welcomes_before_echo() {
                    // Mistake: stored is taken to mean applied.
                    let commits = self.queue.applied.iter().chain([at]).collect();
                    self.owe_welcome(model, node, at, commits, story);
                }
            }
        }
        story.retell(Event::of_queue, |story| self.queue.reply(&model.intents, outcome, story));
    }

    /// The commit that began one of its epochs, or 0 for the first.
    fn start_of_epoch(&self, epoch: u8) -> Position {
        self.queue.applied.iter().take(epoch.into()).last().unwrap_or_default()
    }

    /// If the own commit at `anchor` is an Add, its welcome is owed from now on (MEM-5). The welcome
    /// names that position, so that the newcomer knows where to read from (MEM-10).
    pub(super) fn owe_welcome(
        &mut self,
        model: &Membership,
        node: &Node,
        anchor: Position,
        commits: Set<Position>,
        story: &mut Story<Event>,
    ) {
        if let Some(Request::Add(to)) = model.request_at(node, anchor)
            && let Some(package) = self.prepared_for.take()
        {
            let author = self.id();
            self.owed.push(Welcome { to, package, author, anchor, commits, origin: Origin::Add });
            story.tell(Event::WelcomeOwed { newcomer: to });
        }
    }

    /// Sends an owed welcome. It stays owed until the node has said ok (MEM-6), whatever has become
    /// of the adder or the newcomer since (MEM-8).
    pub fn send_welcome(
        &mut self,
        model: &Membership,
        node: &mut Node,
        anchor: Position,
        delivery: Delivery,
        story: &mut Story<Event>,
    ) {
        let member = self.id();
        let switches = model.switches(member);
        let Some(&welcome) = self.owed.iter().find(|owed| owed.anchor == anchor) else { return };
        if switches.stops_welcoming_when_inactive() && self.standing != Standing::Active {
            // Mistake: a group in which the member is not active is not worked on at all.
            story.tell(Event::WelcomeWithheld { member, newcomer: welcome.to });
            return;
        }

        story.tell(Event::SendsWelcome { member, newcomer: welcome.to });
        if delivery != Delivery::RequestLost {
            story.tell(Event::WelcomeStored { welcome: node.store_welcome(welcome) });
        }
        match delivery {
            Delivery::Ok => {}
            Delivery::RequestLost => story.tell(Event::RequestLost { member }),
            Delivery::ReplyLost => story.tell(Event::ReplyLost { member }),
        }

        // Mistake, if the switch is off: one try is taken to be enough.
        if delivery == Delivery::Ok || switches.sends_welcome_once() {
            self.owed.retain(|owed| owed.anchor != anchor);
            self.report(model, node, story);
        } else {
            story.tell(Event::StillOwed {});
        }
    }
}

/// The highest build of an intent that the log holds, or 0.
fn last_build(node: &Node, intent: IntentId) -> u8 {
    let builds = node.log.iter().filter(|(_, envelope)| envelope.intent == intent);
    builds.map(|(_, envelope)| envelope.build).max().unwrap_or(0)
}
