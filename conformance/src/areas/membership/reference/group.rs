//! What an MLS library does for the pure cores, in the clear.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use lockstep_reference::intents::{self, Built, Form, Header, IntentId, Landmark, Shape, Staged};
use lockstep_reference::membership::{self as core, Admission, Group as _, Roster};
use serde::{Deserialize, Serialize};

use crate::areas::membership::protocol::{
    Change, Envelope, FIRST_PACKAGE, Introduction, Kind, Welcome,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PlainGroup {
    pub(super) name: String,
    pub(super) lineage: String,
    pub(super) epoch: u64,
    pub(super) members: BTreeSet<String>,
    pub(super) admission: Admission<String>,
    pub(super) shown: Vec<String>,
    echoes: BTreeSet<Envelope>,
    /// The key packages that its last build of an Add took.
    taken: BTreeMap<String, u64>,
    /// The welcome of the own commit that it has just applied.
    invitation: Option<Invitation>,
    /// What the runner has given to the publishing step in progress.
    #[serde(skip)]
    pub(super) nonce: u64,
    #[serde(skip)]
    pub(super) packages: BTreeMap<String, u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) intent: String,
    pub(super) change: Change,
}

/// One welcome for all the newcomers of an Add, as in MLS.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Invitation {
    welcome: Welcome,
    packages: BTreeMap<String, u64>,
}

impl Invitation {
    pub(super) fn welcome_for(&self, to: &str) -> Welcome {
        let package = self.packages.get(to).copied().unwrap_or_default();
        Welcome { to: to.into(), package, ..self.welcome.clone() }
    }
}

impl PlainGroup {
    pub(super) fn outside(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// MLS cannot decrypt a member's own envelopes.
    fn opens(&self, envelope: &Envelope) -> bool {
        envelope.lineage == self.lineage && envelope.sender != self.name
    }

    fn invite(&mut self, anchor: u64, newcomers: BTreeSet<String>) {
        let own = core::Introduction {
            sponsor: self.name.clone(),
            epoch: self.epoch,
            newcomers: newcomers.into_iter().collect(),
            signature: Vec::new(),
        };
        let introductions = self.admission.introduce(own).into_iter().map(|link| Introduction {
            adder: link.sponsor,
            added: link.newcomers.into_iter().collect(),
            epoch: link.epoch,
        });
        let welcome = Welcome {
            author: self.name.clone(),
            lineage: self.lineage.clone(),
            epoch: self.epoch,
            members: self.members.clone(),
            anchor,
            introductions: introductions.collect(),
            ..Welcome::default()
        };
        self.invitation = Some(Invitation { welcome, packages: std::mem::take(&mut self.taken) });
    }
}

impl intents::Group for PlainGroup {
    type Change = Request;
    type Envelope = Envelope;
    type Message = Envelope;
    /// No commit of these cases references one.
    type Proposal = ();
    type Reference = ();
    type Commit = Envelope;
    type Error = Infallible;

    fn epoch(&self) -> u64 {
        self.epoch
    }

    fn shape(&self, request: &Request) -> Shape {
        if request.change == Change::Message { Shape::Message } else { Shape::Commit }
    }

    fn read(&self, _: &Request) -> Result<Option<Vec<u8>>, intents::Unreadable> {
        Ok(None)
    }

    fn build(&mut self, _: IntentId, request: &Request, _: Form, _: &[&()]) -> Built<Envelope> {
        let mut envelope = Envelope {
            kind: Kind::Commit,
            sender: self.name.clone(),
            intent: request.intent.clone(),
            nonce: self.nonce,
            lineage: self.lineage.clone(),
            epoch: self.epoch,
            add: BTreeSet::new(),
            remove: BTreeSet::new(),
        };
        match &request.change {
            Change::Message => envelope.kind = Kind::Message,
            Change::Rotate => {}
            Change::Add(asked) => envelope.add = self.roster().to_add(asked.clone()),
            Change::Remove(asked) => envelope.remove = self.roster().to_remove(asked.clone()),
        }
        let is_change = matches!(request.change, Change::Add(_) | Change::Remove(_));
        if is_change && envelope.add.is_empty() && envelope.remove.is_empty() {
            return Built::Nothing;
        }
        self.taken.clear();
        for name in &envelope.add {
            let package = self.packages.get(name).copied().unwrap_or(FIRST_PACKAGE);
            self.taken.insert(name.clone(), package);
        }
        Built::Envelopes(vec![envelope])
    }

    fn header(&self, envelope: &Envelope) -> Option<Header> {
        let kind = match envelope.kind {
            Kind::Message => intents::Kind::Message,
            Kind::Proposal => intents::Kind::Proposal,
            Kind::Commit => intents::Kind::Commit,
        };
        Some(Header { kind, epoch: envelope.epoch })
    }

    /// An answer lists only the messages of others.
    fn open_message(
        &mut self,
        envelope: &Envelope,
        _: Option<&Request>,
    ) -> Result<Option<Envelope>, Infallible> {
        Ok(if self.opens(envelope) { Some(envelope.clone()) } else { None })
    }

    fn has_shown(&self, message: &Envelope) -> Result<bool, Infallible> {
        Ok(self.shown.contains(&message.intent))
    }

    fn show(&mut self, message: Envelope) -> Result<(), Infallible> {
        self.shown.push(message.intent);
        Ok(())
    }

    fn open_proposal(
        &mut self,
        _: u64,
        _: &Envelope,
        _: Option<IntentId>,
    ) -> Result<Option<()>, Infallible> {
        Ok(None)
    }

    fn reference(proposal: &()) -> &() {
        proposal
    }

    fn open_commit<'a>(
        &mut self,
        envelope: &Envelope,
        own: Option<IntentId>,
        _: impl Iterator<Item = &'a ()>,
    ) -> Result<Staged<Envelope, ()>, Infallible> {
        if own.is_none() && !self.opens(envelope) {
            return Ok(Staged::Invalid("it cannot be opened".into()));
        }
        Ok(Staged::Valid { commit: envelope.clone(), references: Vec::new() })
    }

    fn apply(&mut self, position: u64, commit: Envelope, _: &[&()]) -> Result<(), Infallible> {
        self.epoch += 1;
        self.members.retain(|name| !commit.remove.contains(name));
        self.members.extend(commit.add.iter().cloned());
        if commit.sender == self.name && !commit.add.is_empty() {
            self.invite(position, commit.add);
        }
        Ok(())
    }
}

impl core::Group for PlainGroup {
    type Member = String;
    type Welcome = Invitation;

    fn own_member(&self) -> String {
        self.name.clone()
    }

    fn roster(&self) -> Roster<String> {
        self.members.iter().cloned().collect()
    }

    fn sender(&self, message: &Envelope) -> String {
        message.sender.clone()
    }

    fn take_welcome(&mut self) -> Option<(Vec<String>, Invitation)> {
        let invitation = self.invitation.take()?;
        Some((invitation.packages.keys().cloned().collect(), invitation))
    }

    fn renewal(&self) -> Request {
        Request { intent: String::new(), change: Change::Rotate }
    }

    fn note_echo(&mut self, envelope: &Envelope) -> Result<(), Infallible> {
        self.echoes.insert(envelope.clone());
        Ok(())
    }

    fn has_echoed(&self, envelope: &Envelope) -> Result<bool, Infallible> {
        Ok(self.echoes.contains(envelope))
    }
}

impl From<&Welcome> for core::Welcome<String> {
    fn from(welcome: &Welcome) -> Self {
        let introductions = welcome.introductions.iter().map(|link| core::Introduction {
            sponsor: link.adder.clone(),
            epoch: link.epoch,
            newcomers: link.added.iter().cloned().collect(),
            signature: Vec::new(),
        });
        Self {
            author: welcome.author.clone(),
            epoch: welcome.epoch,
            members: welcome.members.iter().cloned().collect(),
            anchor: if welcome.anchor == 0 { None } else { Some(Landmark::at(welcome.anchor)) },
            introductions: introductions.collect(),
        }
    }
}
