//! A member's key packages, and when their private keys go.
//!
//! The node hands one package to any number of adders, and an adder may be slow. So no use of a package
//! shows that it was the last (MEM-21). Only time does, once the node hands out another.

use super::{Delivery, Event, Member, Membership, Node, Package};
use crate::define::{Set, Story};

/// A member's key packages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Keys {
    /// Those whose private keys it has.
    pub held: Set<Package>,
    /// The one that it wants the node to hand out.
    pub newest: Package,
    /// Whether the node has said ok to that one.
    pub is_uploaded: bool,
    /// Those of `held` for which no further welcome can come.
    pub spent: Set<Package>,
}

impl Default for Keys {
    fn default() -> Self {
        let first = Package::default();
        Self {
            held: Set::from_iter([first]),
            newest: first,
            is_uploaded: true,
            spent: Set::default(),
        }
    }
}

impl Keys {
    /// Those that it has replaced, and for which it still expects welcomes.
    pub(super) fn waiting(self) -> impl Iterator<Item = Package> {
        self.held.iter().filter(move |&it| it != self.newest && !self.spent.contains(it))
    }
}

impl Member {
    /// Makes a key package, and saves its keys before the node can hand it out.
    pub fn new_package(&mut self, package: Package, story: &mut Story<Event>) {
        self.keys.held.insert(package);
        self.keys.newest = package;
        self.keys.is_uploaded = false;
        story.tell(Event::NewPackage { member: self.id(), package });
    }

    /// Uploads its newest key package. It does so again until the node has said ok.
    pub fn upload(&mut self, node: &mut Node, delivery: Delivery, story: &mut Story<Event>) {
        let member = self.id();
        story.tell(Event::Uploads { member, package: self.keys.newest });
        if delivery != Delivery::RequestLost {
            node.packages[member.index()] = self.keys.newest;
        }
        match delivery {
            Delivery::Ok => self.keys.is_uploaded = true,
            Delivery::RequestLost => story.tell(Event::RequestLost { member }),
            Delivery::ReplyLost => story.tell(Event::ReplyLost { member }),
        }
    }

    /// Its file may be an old copy, so the node may hand out a package whose keys are lost. No Add
    /// could bring the member back by that one (MEM-25).
    pub(super) fn doubt_upload(&mut self, model: &Membership, story: &mut Story<Event>) {
        if model.switches(self.id()).trusts_old_upload() {
            // Mistake: the file is believed, which says that the node has the newest package.
            return;
        }
        self.keys.is_uploaded = false;
        story.tell(Event::UploadDue {});
    }

    /// Every welcome for a replaced package has had time to reach the node. That time counts only from
    /// the node's ok to the successor, because until then it may go on handing out the old one (MEM-22).
    pub fn grace_passes(&mut self, model: &Membership, story: &mut Story<Event>) {
        let switches = model.switches(self.id());
        story.tell(Event::GracePasses { member: self.id() });
        // Mistake, if the switch is off: the time counts from when the successor was made.
        if !self.keys.is_uploaded && !switches.retires_before_upload() {
            return;
        }

        for package in self.keys.waiting() {
            if switches.erases_keys_by_timer() {
                // Mistake: a welcome that the node has stored may not have been read or joined by.
                self.keys.held.remove(package);
                story.tell(Event::KeysErased { package });
            } else {
                self.keys.spent.insert(package);
                story.tell(Event::PackageSpent { package });
            }
        }
    }

    /// The welcome log has just been read to its end, so only a kept welcome can need a spent package
    /// (MEM-22). The keys of the others are of use to nobody but a thief (INT-40).
    pub(super) fn erase_spent_keys(
        &mut self,
        model: &Membership,
        node: &Node,
        story: &mut Story<Event>,
    ) {
        if model.switches(self.id()).hoards_keys() {
            // Mistake: old keys open old welcomes for ever.
            return;
        }
        for package in self.keys.spent.iter() {
            if self.kept.iter().any(|id| node[id].package == package) {
                story.tell(Event::KeysNeeded { package });
            } else {
                self.keys.held.remove(package);
                self.keys.spent.remove(package);
                story.tell(Event::KeysErased { package });
            }
        }
    }
}
