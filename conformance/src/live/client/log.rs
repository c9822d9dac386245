//! The log of a case's group, as far as a node can read it.

use bytes::Bytes;
use lockstep_reference::wire::{self, ContentType};

use super::history::{Entry, Who};
use super::network;
use super::stage::{Stage, broken, provoked};
use crate::harness::Judged;

impl Stage<'_> {
    pub(super) fn log(&self) -> Judged<Vec<Entry>> {
        let mut entries = Vec::new();
        for (position, data) in self.network.log(&self.group).map_err(broken)? {
            let header = wire::mls_header(&data).map_err(broken)?;
            entries.push(Entry {
                position,
                sender: self.sender_of(&data),
                kind: header.content_type,
                epoch: header.epoch,
            });
        }
        Ok(entries)
    }

    pub(super) fn end_of_log(&self) -> Judged<u64> {
        self.network.end_of_logs(std::slice::from_ref(&self.group)).map_err(broken)
    }

    /// The last position in any judged group's log. The node numbers all groups' envelopes together,
    /// so this serves as a clock.
    pub(super) fn now(&self) -> Judged<u64> {
        self.network.end_of_logs(&self.group_ids()).map_err(broken)
    }

    /// An envelope does not name its sender in the clear, so this asks whose gate it passed.
    fn sender_of(&self, data: &Bytes) -> Option<Who> {
        for (&who, member) in &self.members {
            if member.gate.state().sent.iter().any(|request| request.contains(data)) {
                return Some(who);
            }
        }
        None
    }

    /// Makes sure that so many of `who`'s commits came after another's for the same epoch.
    pub(super) fn lost_races(&self, who: Who, times: usize) -> Judged {
        let mut commits = self.log()?;
        commits.retain(|entry| entry.kind == ContentType::Commit);
        let lost = commits.iter().filter(|own| {
            let won = |other: &Entry| other.epoch == own.epoch && other.position < own.position;
            own.sender == Some(who) && commits.iter().any(won)
        });
        provoked(lost.count() >= times, "a commit that loses its epoch")
    }

    /// Stores envelopes that look like `kind` for `epoch`, and that nobody can open.
    pub(super) fn store_garbage(&mut self, kind: ContentType, epoch: u64, count: usize) -> Judged {
        let step =
            self.step(format!("the node stores {count} of garbage as {kind:?}{}", self.place()));
        let garbage = |number| {
            let body = format!("garbage number {number} of step {step}, which has no key");
            network::input(wire::private_message(&self.group, epoch, kind, body.as_bytes()))
        };
        self.network.store((0..count).map(garbage).collect()).map_err(broken)
    }
}
