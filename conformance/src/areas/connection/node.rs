//! The runner's node, and the link to it, for one call.

use std::collections::{BTreeMap, VecDeque};

use super::format::Condition;
use crate::areas::subscribe::Store;
use crate::areas::subscribe::format::{
    Binding, Cursor, Envelope, Frame, Mutate, Request, Sequence,
};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, require};

#[derive(Clone, Default)]
pub(super) struct Node {
    pub(super) condition: Condition,
    /// On their way to the client. `None` is a frame of an unknown kind.
    pub(super) frames: VecDeque<Option<Frame>>,
    /// Each registered topic's floor and tag.
    pub(super) topics: BTreeMap<Hex, (Cursor, Id)>,
    pub(super) waves: Vec<Id>,
    pub(super) half_closed: bool,
    pings: u64,
}

impl Node {
    pub(super) fn loses_frames(&self) -> bool {
        matches!(self.condition, Condition::Deaf | Condition::Silent)
    }

    pub(super) fn send(&mut self, frame: Option<Frame>) {
        if !self.loses_frames() {
            self.frames.push_back(frame);
        }
    }

    pub(super) fn ping(&mut self) {
        self.pings += 1;
        self.send(Some(Frame::Ping(Id(self.pings))));
    }

    pub(super) fn handle(&mut self, request: &Request, binding: Binding) -> Judged {
        match request {
            _ if self.condition == Condition::Silent => {}
            Request::Mutate(mutate) => self.mutate(mutate, binding)?,
            Request::Ping(nonce) => self.send(Some(Frame::Pong(*nonce))),
            _ => {}
        }
        Ok(())
    }

    fn mutate(
        &mut self,
        Mutate { mutate_id: id, removes, adds, .. }: &Mutate,
        binding: Binding,
    ) -> Judged {
        let valid = (*id != Id(0) || adds.is_empty()) && !self.waves.contains(id);
        require!(valid, "SUB-6", "the client may not use the mutate id {id} here");
        self.topics.retain(|topic, _| !removes.contains(topic));
        for add in adds {
            let replays = match self.topics.get(&add.topic) {
                None => true,
                Some((floor, _)) => binding == Binding::V3 && is_below(&add.cursor, floor),
            };
            if replays {
                self.topics.insert(add.topic.clone(), (add.cursor.clone(), *id));
            }
        }
        let starts_wave = *id != Id(0) && self.topics.values().any(|(_, tag)| tag == id);
        if starts_wave {
            self.waves.push(*id);
        } else {
            self.send(Some(Frame::CatchupComplete(*id)));
        }
        Ok(())
    }

    /// Sends at most `most` envelopes of the chosen topics of one lane, in one frame.
    pub(super) fn serve(
        &mut self,
        tag: Id,
        chosen: impl Fn(&Hex) -> bool,
        most: usize,
        store: &Store,
    ) {
        let lane = self.topics.iter().filter(|(topic, (_, lane))| *lane == tag && chosen(topic));
        let due = lane
            .flat_map(|(topic, (floor, _))| store.of_topic(topic).filter(|e| e.is_above(floor)));
        let mut envelopes: Vec<Envelope> = due.cloned().collect();
        envelopes.sort_by_key(Envelope::position);
        envelopes.truncate(most);
        for Envelope { topic, sequence, id, .. } in &envelopes {
            self.topics.entry(topic.clone()).or_default().0.insert(Sequence(*sequence), *id);
        }
        if !envelopes.is_empty() {
            self.send(Some(Frame::Envelopes { tag, envelopes }));
        }
    }

    pub(super) fn complete(&mut self, wave: Id, store: &Store) {
        let Some(index) = self.waves.iter().position(|&open| open == wave) else { return };
        self.waves.remove(index);
        self.serve(wave, |_| true, usize::MAX, store);
        let mut live = Vec::new();
        for (topic, (_, tag)) in self.topics.iter_mut().filter(|(_, (_, tag))| *tag == wave) {
            *tag = Id(0);
            live.push(topic.clone());
        }
        if !live.is_empty() {
            self.send(Some(Frame::TopicsLive(live)));
        }
        self.send(Some(Frame::CatchupComplete(wave)));
    }
}

/// Whether `cursor` is behind `floor` in some sequence.
fn is_below(cursor: &Cursor, floor: &Cursor) -> bool {
    floor.iter().any(|(sequence, id)| cursor.get(sequence).copied().unwrap_or_default() < *id)
}
