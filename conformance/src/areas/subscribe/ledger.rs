//! What a stream owes its client, topic by topic and lane by lane.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::format::{Add, Binding, Cursor, Envelope, Frame, Mutate, Sequence};
use super::store::{Store, is_deliverable};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, require};

pub(super) const LIVE: Id = Id(0);

#[derive(Clone, PartialEq)]
pub(super) struct Ledger {
    pub(super) binding: Binding,
    level: Level,
    pub(super) topics: BTreeMap<Hex, Registration>,
    pub(super) waves: BTreeMap<Id, Wave>,
    /// Removed `history_only` topics, whose replay may go on until their wave ends.
    pub(super) lingering: BTreeMap<Hex, Registration>,
    /// The other removed topics, whose live envelopes may be on their way. The cursor, if it is
    /// known, covers what was stored by the time of the remove.
    leftovers: BTreeMap<Hex, Option<Cursor>>,
    /// The last ids of the live lane.
    live: Cursor,
}

#[derive(Clone, PartialEq)]
pub(super) struct Registration {
    pub(super) floor: Cursor,
    /// The wave that owns it, or `LIVE`.
    tag: Id,
    pub(super) history_only: bool,
    /// Covers what was stored before its Mutate.
    due: Cursor,
    /// Whether its wave has named it in a TopicsLive.
    pub(super) is_announced: bool,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Wave {
    /// The topics that it still owns.
    pub(super) topics: BTreeSet<Hex>,
    /// The last ids of its lane.
    last: Cursor,
    /// Covers what was stored by its start, if that is known.
    pub(super) start: Option<Cursor>,
}

impl Ledger {
    pub(super) fn new(binding: Binding, level: Level) -> Self {
        Self {
            binding,
            level,
            topics: BTreeMap::new(),
            waves: BTreeMap::new(),
            lingering: BTreeMap::new(),
            leftovers: BTreeMap::new(),
            live: Cursor::new(),
        }
    }

    /// The floor of `topic`, if its envelopes must carry `tag`.
    #[cfg(feature = "live")]
    pub(super) fn floor(&self, topic: &Hex, tag: Id) -> Option<&Cursor> {
        self.topics.get(topic).filter(|r| r.tag == tag).map(|registration| &registration.floor)
    }

    pub(super) fn is_gated(&self, topic: &Hex) -> bool {
        self.topics.get(topic).is_some_and(|r| r.tag != LIVE && !r.history_only)
    }

    /// Whether the envelope was stored after its topic's Mutate, and has yet to be sent.
    pub(super) fn is_news(&self, envelope: &Envelope) -> bool {
        let registration = self.topics.get(&envelope.topic);
        registration.is_some_and(|r| envelope.is_above(&r.floor) && envelope.is_above(&r.due))
    }

    pub(super) fn remove(&mut self, topics: &[Hex]) {
        for topic in topics {
            let Some(registration) = self.unregister(topic) else { continue };
            if registration.history_only {
                self.lingering.insert(topic.clone(), registration);
            } else {
                self.leftovers.insert(topic.clone(), None);
            }
        }
    }

    /// Notes that the node has handled a remove of `topics`, so nothing that `store` gains from now on
    /// can have been on its way.
    pub(super) fn close_leftovers(&mut self, topics: &[Hex], store: &Store) {
        for topic in topics {
            if let Some(stored) = self.leftovers.get_mut(topic) {
                stored.get_or_insert_with(|| store.newest_of(topic));
            }
        }
    }

    /// Applies a Mutate that is not invalid, and says whether it starts a wave. `stored` covers
    /// what a topic held before the Mutate.
    pub(super) fn mutate(&mut self, mutate: &Mutate, stored: impl Fn(&Hex) -> Cursor) -> bool {
        let &Mutate { mutate_id: tag, history_only, .. } = mutate;
        self.remove(&mutate.removes);
        let mut wave = Wave::default();
        // One rule gives SUB-7 too: a second add of a topic is a re-add.
        for add @ Add { topic, cursor } in &mutate.adds {
            if !self.replays(add, tag) {
                continue;
            }
            self.unregister(topic);
            // A node that accepts the add has cancelled the earlier replay (SUB-20).
            self.lingering.remove(topic);
            self.leftovers.remove(topic);
            let registration = Registration {
                floor: cursor.clone(),
                tag,
                history_only,
                due: stored(topic),
                is_announced: false,
            };
            self.topics.insert(topic.clone(), registration);
            wave.topics.insert(topic.clone());
        }
        let starts_wave = !wave.topics.is_empty();
        if starts_wave {
            self.waves.insert(tag, wave);
        }
        starts_wave
    }

    /// Whether an add of the Mutate `tag` starts a replay: its topic is new, or has had its
    /// `history_only` replay, or on v3 the cursor is below the floor.
    fn replays(&self, Add { topic, cursor }: &Add, tag: Id) -> bool {
        let Some(registered) = self.topics.get(topic) else { return true };
        if registered.history_only && registered.tag != tag {
            return true;
        }
        let (Binding::V3, Some(&kind)) = (self.binding, topic.first()) else { return false };
        let sequence = Sequence(kind.into());
        cursor.get(&sequence).unwrap_or(&Id(0)) < registered.floor.get(&sequence).unwrap_or(&Id(0))
    }

    fn unregister(&mut self, topic: &Hex) -> Option<Registration> {
        let registration = self.topics.remove(topic)?;
        if let Some(wave) = self.waves.get_mut(&registration.tag) {
            wave.topics.remove(topic);
        }
        Some(registration)
    }

    pub(super) fn envelope(&mut self, tag: Id, envelope: &Envelope, store: &Store) -> Judged {
        let Envelope { topic, sequence, id, .. } = envelope;
        let lingering = self.lingering.get_mut(topic).filter(|r| r.tag == tag);
        let Some(registration) = lingering.or(self.topics.get_mut(topic)) else {
            return self.check_leftover(tag, envelope, store);
        };
        registration.check_tag(tag, envelope)?;
        check_stored(envelope, store, self.level)?;

        let floor = registration.floor.insert(Sequence(*sequence), *id).unwrap_or_default();
        require!(
            *id > floor,
            "SUB-10",
            [json!({ "id_above": floor }), json!({ "id": id })],
            "{envelope} is sent, but the topic's floor is {floor}"
        );
        if let Some(next) = store.next_of_topic(topic, *sequence, floor).filter(|e| e.id < *id) {
            let stop = Stop::breach("SUB-9", format!("{envelope} passes over id {}", next.id));
            return Err(stop.showing(&next.position(), &envelope.position()));
        }
        let start = self.waves.get(&tag).and_then(|wave| wave.start.as_ref());
        require!(
            !registration.history_only || start.is_none_or(|start| !envelope.is_above(start)),
            "SUB-19",
            "{envelope} is sent, but was stored after the start of the history_only wave {tag}"
        );
        self.check_lane_order(tag, envelope)
    }

    /// Judges an envelope of a topic that is not registered.
    fn check_leftover(&self, tag: Id, envelope: &Envelope, store: &Store) -> Judged {
        let on_its_way = match self.leftovers.get(&envelope.topic) {
            Some(Some(stored)) => !envelope.is_above(stored),
            Some(None) => true,
            None => false,
        };
        require!(
            on_its_way && tag == LIVE,
            "SUB-4",
            "{envelope} is sent, but its topic is not registered"
        );
        check_stored(envelope, store, self.level)?;
        require!(
            self.level == Level::Core,
            "SUB-43",
            "{envelope} is sent after its topic's remove"
        );
        Ok(())
    }

    /// Ids ascend across all the topics of a lane.
    fn check_lane_order(&mut self, tag: Id, envelope: &Envelope) -> Judged {
        let Envelope { sequence, id, .. } = envelope;
        let (lane, rule) = match (self.waves.get_mut(&tag), self.binding) {
            (None, _) => (&mut self.live, "SUB-11"),
            (Some(wave), Binding::D14n) => (&mut wave.last, "SUB-12"),
            (Some(wave), Binding::V3) => (&mut wave.last, "SUB-13"),
        };
        let last = lane.insert(Sequence(*sequence), *id).unwrap_or_default();
        require!(
            *id > last,
            rule,
            [json!({ "id_above": last }), json!({ "id": id })],
            "{envelope} follows id {last} in lane {tag}"
        );
        Ok(())
    }

    pub(super) fn topic_live(&mut self, topic: &Hex) -> Judged {
        let owned = self.topics.get_mut(topic).filter(|registration| registration.tag != LIVE);
        let Some(registration) = owned.or(self.lingering.get_mut(topic)) else {
            let message = format!("TopicsLive names {topic}, which no wave owns");
            return Err(Stop::breach("SUB-16", message));
        };
        let is_repeat = std::mem::replace(&mut registration.is_announced, true);
        require!(
            !is_repeat || self.level == Level::Core,
            "SUB-44",
            "TopicsLive names {topic} again"
        );
        Ok(())
    }

    /// Ends `wave`. An envelope that it has not sent breaks the requirement `gap`.
    pub(super) fn complete(&mut self, wave: Id, store: &Store, gap: &'static str) -> Judged {
        let Some(Wave { topics, .. }) = self.waves.remove(&wave) else {
            let message = format!("CatchupComplete {wave} answers no open Mutate");
            return Err(Stop::breach("SUB-5", message));
        };
        self.lingering.retain(|_, registration| registration.tag != wave);
        for topic in &topics {
            let Some(registration) = self.topics.get_mut(topic) else { continue };
            let Registration { floor, due, is_announced, .. } = &*registration;
            if let Some(missing) = store.next_above(topic, floor).find(|e| !e.is_above(due)) {
                let stop = Stop::breach(gap, format!("wave {wave} ends without {missing}"));
                return Err(stop.showing(&missing.position(), &Frame::CatchupComplete(wave)));
            }
            require!(*is_announced, "SUB-16", "wave {wave} ends without a TopicsLive for {topic}");
            if registration.history_only {
                self.topics.remove(topic);
            } else {
                registration.tag = LIVE;
                registration.is_announced = false;
                // Interpretations of a trace that differ only in this can now be merged.
                registration.due.clear();
            }
        }
        Ok(())
    }

    /// An envelope that a live topic has yet to get.
    pub(super) fn owed<'a>(&'a self, store: &'a Store) -> Option<&'a Envelope> {
        let mut live = self.topics.iter().filter(|(_, registration)| registration.tag == LIVE);
        live.find_map(|(topic, registration)| store.next_above(topic, &registration.floor).next())
    }
}

impl Registration {
    fn check_tag(&self, tag: Id, envelope: &Envelope) -> Judged {
        let owner = self.tag;
        require!(
            tag != LIVE || owner == LIVE,
            "SUB-15",
            [json!({ "tag": owner }), json!({ "tag": tag })],
            "{envelope} is sent live during wave {owner}"
        );
        require!(
            tag == owner,
            "SUB-14",
            [json!({ "tag": owner }), json!({ "tag": tag })],
            "{envelope} has the tag {tag}, and must have {owner}"
        );
        require!(!self.is_announced, "SUB-16", "{envelope} follows its topic's TopicsLive");
        Ok(())
    }
}

/// Only a hardened node must skip an unusable row. Another may pass on whatever it makes of it.
fn check_stored(envelope: &Envelope, store: &Store, level: Level) -> Judged {
    let stored = store.get(envelope.position());
    if stored.is_some_and(|row| row.topic == envelope.topic && !is_deliverable(row)) {
        require!(level == Level::Core, "SUB-31", "{envelope} is unusable, yet sent");
        return Ok(());
    }
    require!(
        stored == Some(envelope),
        "SUB-10",
        [stored, envelope],
        "{envelope} is not as it was stored"
    );
    Ok(())
}
