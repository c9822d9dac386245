//! What the model's members have sent and been given, from which their node is rebuilt.
//!
//! A member of the model reads the node directly, and an adapter learns of it only through ops.

use lockstep_model::define::{Set, Story};
use lockstep_model::models::intents;
use lockstep_model::models::membership::{self as model, IntentId, MemberId, Membership, Node};
use lockstep_model::models::membership::{OUTSIDER, Origin, Position, Request};

use super::{member_named, package};
use crate::areas::membership::bridge::{intent_name, kind, name, names, number};
use crate::areas::membership::node::GROUP;
use crate::areas::membership::protocol::{Entry, Envelope, Introduction, Welcome};

#[derive(Default)]
pub(super) struct Knowledge {
    /// As much of the log as any member has read. Some member reads each envelope before any reads the next.
    log: Vec<Sealed>,
    /// Every envelope that has been sent, in both forms.
    sent: Vec<(Envelope, Sealed)>,
    welcomes: Vec<(Welcome, model::Welcome)>,
    /// Each member's welcome log, as far as it has been given that.
    inboxes: [Vec<model::Welcome>; 4],
}

/// An envelope, and the commit that began its epoch.
type Sealed = (intents::Envelope, Position);

impl Knowledge {
    /// The node as `reader` may take it to be. Envelopes that nobody has read come last.
    pub(super) fn node(&self, reader: MemberId) -> Option<Node> {
        let mut node = Node::default();
        let sent = self.sent.iter().map(|(_, sealed)| sealed);
        for &(envelope, sealed_in) in self.log.iter().chain(sent) {
            if node.is_full() {
                return None;
            }
            node.store(envelope, sealed_in, &mut Story::muted());
        }
        for &welcome in &self.inboxes[reader.index()] {
            if node.is_full() {
                return None;
            }
            node.store_welcome(welcome);
        }
        if node.is_full() { None } else { Some(node) }
    }

    pub(super) fn learn_envelope(&mut self, position: u64, envelope: &Envelope) -> Option<()> {
        if position <= self.log.len() as u64 {
            return Some(());
        }
        if position != self.log.len() as u64 + 1 {
            return None;
        }
        let sealed = if envelope.lineage == GROUP {
            self.sent.iter().find(|(sent, _)| sent == envelope)?.1
        } else {
            let junk = intents::Envelope {
                kind: intents::Kind::Commit,
                sender: OUTSIDER,
                intent: IntentId(31),
                build: position as u8,
                epoch: envelope.epoch.try_into().ok()?,
                change: intents::Change::Forbidden,
                references: Set::default(),
            };
            // No epoch begins there, so nobody has its keys.
            (junk, Position(position as u8))
        };
        self.log.push(sealed);
        Some(())
    }

    pub(super) fn learn_entry(&mut self, to: MemberId, entry: &Entry) -> Option<()> {
        let known = self.inboxes[to.index()].len() as u64;
        if entry.position <= known {
            return Some(());
        }
        let welcome = match &entry.welcome {
            _ if entry.position != known + 1 || known > 20 => return None,
            None => {
                let anchor = Position(entry.position as u8);
                model::Welcome { to, anchor, origin: Origin::Garbage, ..Default::default() }
            }
            Some(welcome) if welcome.lineage == GROUP => {
                self.welcomes.iter().find(|(sent, _)| sent == welcome)?.1
            }
            Some(forged) if forged.epoch > 24 || forged.anchor > 24 => return None,
            Some(forged) => model::Welcome {
                to,
                package: package(forged.package)?,
                author: member_named(&forged.author)?,
                anchor: Position(forged.anchor as u8),
                // Only their number matters.
                commits: (1..=forged.epoch as u8).map(Position).collect(),
                origin: Origin::Forged,
            },
        };
        self.inboxes[to.index()].push(welcome);
        Some(())
    }

    /// Notes that the last envelope of `node` is sent, and gives it in the protocol's form.
    pub(super) fn send(&mut self, model: &Membership, node: &Node, nonce: u64) -> Envelope {
        let at = node.log.end();
        let built = node.log[at];
        let mut envelope = Envelope {
            kind: kind(&built),
            sender: name(built.sender),
            intent: intent_name(built.intent),
            nonce,
            lineage: GROUP.into(),
            epoch: built.epoch.into(),
            add: [].into(),
            remove: [].into(),
        };
        match model.call(built.intent).request {
            Request::Add(other) => envelope.add = [name(other)].into(),
            Request::Remove(other) => envelope.remove = [name(other)].into(),
            Request::Message | Request::Rotate => {}
        }
        self.sent.push((envelope.clone(), (built, node.sealed_in(at))));
        envelope
    }

    /// Notes that `owed` is sent, and gives it in the protocol's form.
    pub(super) fn send_welcome(
        &mut self,
        model: &Membership,
        node: &Node,
        owed: model::Welcome,
    ) -> Welcome {
        let chain = model::introductions(model, node, &owed).into_iter().map(|link| Introduction {
            adder: name(link.sponsor),
            added: [name(link.newcomer)].into(),
            epoch: link.epoch.into(),
        });
        let welcome = Welcome {
            version: 0,
            to: name(owed.to),
            package: number(owed.package),
            author: name(owed.author),
            lineage: GROUP.into(),
            epoch: owed.epoch().into(),
            members: names(model.members_after(node, owed.commits)),
            anchor: owed.anchor.0.into(),
            introductions: chain.collect(),
        };
        self.welcomes.push((welcome.clone(), owed));
        welcome
    }
}
