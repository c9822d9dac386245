//! The members that the runner plays, and the intruder.

use std::collections::BTreeSet;

use super::Driver;
use crate::areas::membership::Membership;
use crate::areas::membership::format::{Anchor, Flaw, Forgery};
use crate::areas::membership::node::GROUP;
use crate::areas::membership::protocol::{Envelope, Introduction, Kind, Welcome};
use crate::harness::{Judged, Subject};

/// The lineage of envelopes that nobody can open.
const JUNK: &str = "junk";

/// A position that no log reaches, and that JavaScript still holds exactly.
const BEYOND: u64 = (1 << 53) - 1;

/// No member makes a key package with this number, or a higher one.
const NEVER_MADE: u64 = 1 << 30;

#[derive(Clone)]
pub(super) struct PeerWelcome {
    intent: String,
    welcome: Welcome,
    is_sent: bool,
}

impl<S: Subject<Membership>> Driver<S> {
    /// An envelope that changes no member, if `sender` had a leaf `age` epochs ago.
    pub(super) fn build(
        &mut self,
        sender: &str,
        intent: &str,
        kind: Kind,
        age: u32,
    ) -> Option<Envelope> {
        let epoch = self.node.epoch().checked_sub(age.into())?;
        if !self.node.in_epoch(epoch)?.leaves.has(sender) {
            return None;
        }
        Some(Envelope { intent: intent.into(), ..self.envelope(sender, kind, GROUP, epoch) })
    }

    /// Publishes `envelope` with those of the changes that are possible in its epoch.
    pub(super) fn publish_as_peer(
        &mut self,
        mut envelope: Envelope,
        add: &[String],
        remove: &[String],
    ) -> Judged {
        let Some(epoch) = self.node.in_epoch(envelope.epoch) else { return Ok(()) };
        envelope.add = add.iter().filter(|name| !epoch.leaves.has(name)).cloned().collect();
        envelope.remove = remove.iter().filter(|name| epoch.leaves.has(name)).cloned().collect();
        envelope.remove.remove(&envelope.sender);
        let Some(anchor) = self.store(envelope.clone())? else { return Ok(()) };
        if envelope.add.is_empty() || !self.node.log()[&anchor].takes_effect {
            return Ok(());
        }

        let epoch = self.node.epoch();
        let mut introductions = self.introductions_of(&envelope.sender);
        let adder = envelope.sender.clone();
        introductions.push(Introduction { adder, added: envelope.add.clone(), epoch });
        for to in envelope.add.iter().filter(|name| self.members.contains(name)) {
            let welcome = Welcome {
                version: 0,
                to: to.clone(),
                package: self.node.package_of(to),
                author: envelope.sender.clone(),
                lineage: GROUP.into(),
                epoch,
                members: self.node.leaves().names(),
                anchor,
                introductions: introductions.clone(),
            };
            let intent = envelope.intent.clone();
            self.peer_welcomes.push(PeerWelcome { intent, welcome, is_sent: false });
        }
        Ok(())
    }

    /// Publishes another attempt of a peer's message, as MEM-27 may have it do.
    pub(super) fn rebuild_as_peer(&mut self, intent: &str) -> Judged {
        let mut log = self.node.log().values().map(|stored| &stored.envelope);
        let Some(first) = log.find(|envelope| envelope.intent == intent) else { return Ok(()) };
        if first.kind != Kind::Message || self.members.contains(&first.sender) {
            return Ok(());
        }
        let sender = first.sender.clone();
        if let Some(envelope) = self.build(&sender, intent, Kind::Message, 0) {
            self.store(envelope)?;
        }
        Ok(())
    }

    /// The introductions that lead from a founder to the present leaf of `member`.
    fn introductions_of(&self, member: &str) -> Vec<Introduction> {
        let mut chain = Vec::new();
        let mut since = self.node.leaves().since(member);
        while let Some(epoch) = since
            && let Some(begun) = self.node.in_epoch(epoch)
            && let Some(commit) = self.node.log().get(&begun.begun_at)
        {
            let Envelope { sender, add, .. } = &*commit.envelope;
            chain.push(Introduction { adder: sender.clone(), added: add.clone(), epoch });
            since = begun.leaves.since(sender);
        }
        chain.reverse();
        chain
    }

    pub(super) fn welcome_as_peer(&mut self, intent: &str, to: &str, flaw: Option<Flaw>) {
        let mut welcomes = self.peer_welcomes.iter_mut();
        let Some(peer) = welcomes.find(|peer| peer.intent == intent && peer.welcome.to == to)
        else {
            return;
        };
        peer.is_sent = true;
        let mut welcome = peer.welcome.clone();
        match flaw {
            None => {}
            Some(Flaw::NoAnchor) => welcome.anchor = 0,
            Some(Flaw::NoIntroductions) => welcome.introductions.clear(),
            Some(Flaw::NextVersion) => welcome.version = 1,
        }
        self.node.append(to, Some(welcome));
    }

    /// Sends the welcomes that no step has.
    pub(super) fn send_peer_welcomes(&mut self) {
        for peer in self.peer_welcomes.iter_mut().filter(|peer| !peer.is_sent) {
            peer.is_sent = true;
            self.node.append(&peer.welcome.to, Some(peer.welcome.clone()));
        }
    }

    pub(super) fn store_junk(&mut self, sender: &str, kind: Kind, lead: i32) {
        let epoch = self.node.epoch().saturating_add_signed(lead.into());
        let envelope = self.envelope(sender, kind, JUNK, epoch);
        self.node.store(envelope);
    }

    pub(super) fn misaddress(&mut self, to: &str, package: u32, is_next_version: bool) {
        let author = String::from("mallory");
        let welcome = Welcome {
            version: is_next_version.into(),
            to: to.into(),
            package: NEVER_MADE + u64::from(package),
            members: BTreeSet::from([to.into(), author.clone()]),
            author,
            lineage: format!("forged-{}", self.next_nonce()),
            epoch: self.node.epoch(),
            ..Welcome::default()
        };
        self.node.append(to, Some(welcome));
    }

    pub(super) fn forge(&mut self, forgery: &Forgery) {
        let Forgery { to, author, lead, anchor, others, introductions } = forgery;
        let view = self.view(to);
        let base = if view.standing.is_some() { view.epoch } else { self.node.epoch() };
        let epoch = base.saturating_add_signed((*lead).into());
        let mut read = self.node.log().range(..=view.cursor).map(|(&position, _)| position);
        let anchor = match anchor {
            Anchor::Absent => 0,
            Anchor::BeforeCursor => read.nth_back(1).unwrap_or(0),
            Anchor::Cursor => read.next_back().unwrap_or(0),
            Anchor::Last => self.node.end(),
            Anchor::Beyond => BEYOND,
        };
        let introductions = introductions.iter().map(|link| Introduction {
            adder: link.adder.clone(),
            added: link.added.iter().cloned().collect(),
            epoch: base.saturating_add_signed(link.lead.into()),
        });
        let welcome = Welcome {
            version: 0,
            to: to.clone(),
            package: self.node.package_of(to),
            author: author.clone(),
            lineage: format!("forged-{}", self.next_nonce()),
            epoch,
            members: others.iter().chain([to, author]).cloned().collect(),
            anchor,
            introductions: introductions.collect(),
        };
        self.node.append(to, Some(welcome));
    }

    fn envelope(&mut self, sender: &str, kind: Kind, lineage: &str, epoch: u64) -> Envelope {
        Envelope {
            kind,
            sender: sender.into(),
            intent: String::new(),
            nonce: self.next_nonce(),
            lineage: lineage.into(),
            epoch,
            add: BTreeSet::new(),
            remove: BTreeSet::new(),
        }
    }
}
