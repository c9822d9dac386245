//! What a stream owes its client, topic by topic and lane by lane.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::format::{Add, Binding, Cursor, Envelope, Frame, Mutate, Sequence};
use super::store::Store;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, require};

const LIVE: Id = Id(0);

#[derive(Clone, PartialEq)]
pub(super) struct Ledger {
    binding: Binding,
    level: Level,
    topics: BTreeMap<Hex, Registration>,
    waves: BTreeMap<Id, Wave>,
    /// The last ids of the live lane.
    live: Cursor,
    /// The removed topics, if their leftover live envelopes are tolerated (SUB-4).
    pub(super) leftovers: Option<BTreeSet<Hex>>,
}

#[derive(Clone, PartialEq)]
struct Registration {
    floor: Cursor,
    /// The wave that owns it, or `LIVE`.
    tag: Id,
    history_only: bool,
    /// Covers what was stored before its Mutate.
    due: Cursor,
    announced: Announced,
}

/// Whether a TopicsLive has named a topic. That frame has no tag, so it may have meant an earlier
/// registration whose replay goes on.
#[derive(Clone, Copy, PartialEq)]
enum Announced {
    No,
    Perhaps,
    Yes,
}

#[derive(Clone, Default, PartialEq)]
struct Wave {
    /// The last ids of its lane.
    last: Cursor,
    /// Removed `history_only` topics, whose replay may go on.
    lingering: BTreeMap<Hex, Registration>,
}

/// Whether a node accepts a Mutate.
pub(super) enum Validity {
    Valid,
    /// It may refuse it or not.
    Open,
    /// It must refuse it, by this requirement.
    Invalid(&'static str),
}

impl Ledger {
    pub(super) fn new(binding: Binding, level: Level) -> Self {
        Self {
            binding,
            level,
            topics: BTreeMap::new(),
            waves: BTreeMap::new(),
            live: Cursor::new(),
            leftovers: None,
        }
    }

    pub(super) fn open_waves(&self) -> impl Iterator<Item = Id> {
        self.waves.keys().copied()
    }

    pub(super) fn has_topics(&self, wave: Id) -> bool {
        self.topics.values().any(|registration| registration.tag == wave)
    }

    /// The floor of `topic`, if its envelopes must carry `tag`.
    #[cfg(feature = "live")]
    pub(super) fn floor(&self, topic: &Hex, tag: Id) -> Option<&Cursor> {
        self.topics.get(topic).filter(|r| r.tag == tag).map(|registration| &registration.floor)
    }

    pub(super) fn validity(&self, mutate: &Mutate) -> Validity {
        let Mutate { mutate_id, removes, adds, history_only } = mutate;
        let named = removes.iter().chain(adds.iter().map(|add| &add.topic));
        // A topic's first byte is its kind. A node must serve some kinds, and may serve more.
        let (last_served, last_possible) = match self.binding {
            Binding::V3 => (1, 1),
            Binding::D14n => (5, 254),
        };
        let removed: BTreeSet<_> = removes.iter().collect();
        let mut not_removed = adds.iter().filter(|add| !removed.contains(&add.topic));

        // The id tags the wave's frames, so it must differ from the live tag and from open waves'.
        if (*mutate_id == LIVE && !adds.is_empty()) || self.waves.contains_key(mutate_id) {
            Validity::Invalid("SUB-6")
        } else if named.clone().any(|topic| topic.0.len() < 2 || topic.0[0] > last_possible) {
            Validity::Invalid("SUB-25")
        } else if not_removed.any(|add| self.overlaps(add, *history_only)) {
            Validity::Invalid("SUB-20")
        } else if named.clone().any(|topic| topic.0[0] > last_served)
            || adds.iter().any(|add| self.may_refuse(add))
        {
            Validity::Open
        } else {
            Validity::Valid
        }
    }

    /// Whether the topic is registered already, and one of the two adds is `history_only`.
    fn overlaps(&self, add: &Add, history_only: bool) -> bool {
        self.topics
            .get(&add.topic)
            .is_some_and(|registered| registered.history_only || history_only)
    }

    /// Whether a replay of the topic may still be running, or the cursor overflows a signed integer.
    fn may_refuse(&self, add: &Add) -> bool {
        self.topics.get(&add.topic).is_some_and(|registration| registration.history_only)
            || self.waves.values().any(|wave| wave.lingering.contains_key(&add.topic))
            || add.cursor.iter().any(|(sequence, id)| sequence.0 >= 1 << 31 || id.0 >= 1 << 63)
    }

    /// Whether an add starts a replay: its topic is new, or on v3 its cursor is below the floor.
    fn replays(&self, Add { topic, cursor }: &Add) -> bool {
        let Some(registered) = self.topics.get(topic) else { return true };
        if self.binding != Binding::V3 {
            return false;
        }
        let sequence = Sequence(topic.0[0].into());
        let id = |cursor: &Cursor| cursor.get(&sequence).copied().unwrap_or_default();
        id(cursor) < id(&registered.floor)
    }

    pub(super) fn remove(&mut self, topics: &[Hex]) {
        for topic in topics {
            let Some(registration) = self.topics.remove(topic) else { continue };
            if !registration.history_only {
                if let Some(removed) = &mut self.leftovers {
                    removed.insert(topic.clone());
                }
            } else if let Some(wave) = self.waves.get_mut(&registration.tag) {
                wave.lingering.insert(topic.clone(), registration);
            }
        }
    }

    /// Applies a Mutate that is not invalid, and says whether it starts a wave. `stored` covers
    /// what a topic held before the Mutate.
    pub(super) fn mutate(&mut self, mutate: &Mutate, stored: impl Fn(&Hex) -> Cursor) -> bool {
        let &Mutate { mutate_id: tag, history_only, .. } = mutate;
        self.remove(&mutate.removes);
        let mut starts_wave = false;
        // One rule gives SUB-7 too: a second add of a topic is a re-add.
        for add in &mutate.adds {
            if self.replays(add) {
                let registration = Registration {
                    floor: add.cursor.clone(),
                    tag,
                    history_only,
                    due: stored(&add.topic),
                    announced: Announced::No,
                };
                self.topics.insert(add.topic.clone(), registration);
                starts_wave = true;
            }
        }
        if starts_wave {
            self.waves.insert(tag, Wave::default());
        }
        starts_wave
    }

    pub(super) fn envelope(&mut self, tag: Id, envelope: &Envelope, store: &Store) -> Judged {
        let Envelope { topic, sequence, id, .. } = envelope;
        let lingering = self.waves.get_mut(&tag).and_then(|wave| wave.lingering.get_mut(topic));
        let Some(registration) = lingering.or(self.topics.get_mut(topic)) else {
            let left_over = tag == LIVE && self.leftovers.iter().any(|from| from.contains(topic));
            require!(left_over, "SUB-4", "{envelope} is sent, but its topic is not registered");
            return Ok(());
        };
        let owner = registration.tag;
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
        require!(
            registration.announced != Announced::Yes,
            "SUB-16",
            "{envelope} follows its topic's TopicsLive"
        );

        let stored = store.get(envelope.position());
        require!(
            stored == Some(envelope),
            "SUB-10",
            [stored, envelope],
            "{envelope} is not as it was stored"
        );
        let floor = registration.floor.insert(Sequence(*sequence), *id).unwrap_or_default();
        require!(
            *id > floor,
            "SUB-10",
            [json!({ "id_above": floor }), json!({ "id": id })],
            "{envelope} is sent, but the topic's floor is {floor}"
        );
        match store.next_of_topic(topic, *sequence, floor) {
            Some(next) if next.id == *id => {}
            Some(next) if next.id < *id => {
                let stop = Stop::breach("SUB-9", format!("{envelope} passes over id {}", next.id));
                return Err(stop.showing(&next.position(), &envelope.position()));
            }
            _ => return Err(Stop::breach("SUB-31", format!("{envelope} is unusable, yet sent"))),
        }
        self.check_lane_order(tag, envelope)
    }

    /// Ids ascend across all the topics of a lane. In a v3 wave, only `hardened` demands that.
    fn check_lane_order(&mut self, tag: Id, envelope: &Envelope) -> Judged {
        let Envelope { sequence, id, .. } = envelope;
        let (lane, rule) = match (self.waves.get_mut(&tag), self.binding) {
            (None, _) => (&mut self.live, "SUB-11"),
            (Some(wave), Binding::D14n) => (&mut wave.last, "SUB-12"),
            (Some(wave), Binding::V3) if self.level == Level::Hardened => {
                (&mut wave.last, "SUB-13")
            }
            (Some(_), Binding::V3) => return Ok(()),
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
        let lingers = self.waves.values().any(|wave| wave.lingering.contains_key(topic));
        match self.topics.get_mut(topic) {
            Some(registration)
                if registration.tag != LIVE && registration.announced != Announced::Yes =>
            {
                registration.announced = if lingers { Announced::Perhaps } else { Announced::Yes };
                Ok(())
            }
            _ if lingers => Ok(()),
            _ => {
                Err(Stop::breach("SUB-16", format!("TopicsLive names {topic}, which awaits none")))
            }
        }
    }

    pub(super) fn complete(&mut self, wave: Id, store: &Store) -> Judged {
        let open = self.waves.remove(&wave).is_some();
        require!(open, "SUB-5", "CatchupComplete {wave} answers no open Mutate");
        for (topic, registration) in self.topics.iter_mut().filter(|(_, r)| r.tag == wave) {
            let Registration { floor, due, announced, .. } = &*registration;
            if let Some(missing) =
                store.of_topic(topic).find(|e| e.is_above(floor) && !e.is_above(due))
            {
                let stop = Stop::breach("SUB-9", format!("wave {wave} ends without {missing}"));
                return Err(stop.showing(&missing.position(), &Frame::CatchupComplete(wave)));
            }
            require!(
                *announced != Announced::No,
                "SUB-16",
                "wave {wave} ends without a TopicsLive for {topic}"
            );
            registration.tag = LIVE;
            registration.announced = Announced::No;
        }
        // A `history_only` topic ends with its wave, and never goes live.
        self.topics
            .retain(|_, registration| registration.tag != LIVE || !registration.history_only);
        Ok(())
    }

    /// An envelope that a live topic has yet to get.
    pub(super) fn owed<'a>(&self, store: &'a Store) -> Option<&'a Envelope> {
        let mut live = self.topics.iter().filter(|(_, registration)| registration.tag == LIVE);
        live.find_map(|(topic, r)| {
            store.of_topic(topic).find(|envelope| envelope.is_above(&r.floor))
        })
    }
}
