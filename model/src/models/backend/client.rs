//! The client: what it asks for, and an account of what it is sent.
//!
//! Properties judge the account. It shares no rule with the session and reads no switch, so a mistake
//! cannot hide itself here.

use super::{Entry, Event, Fate, Frame, Id, PerTopic, Store, Topic, Update, Wish};
use crate::define::{List, Set, Story};

/// One client, through all of its streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Client {
    /// How many of its Updates it has sent.
    pub(super) updates: u8,
    pub(super) topics: PerTopic<Option<Interest>>,
    /// Whether an envelope has come before its topic's Applied, or after that of its removal.
    pub(super) has_had_stray: bool,
    /// Whether a topic has had two frames of history while another waited for one.
    pub(super) has_starved: bool,
}

/// A topic that the client has added, and not removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Interest {
    /// It is owed every envelope above this id: its first cursor, or what it was told is pruned.
    pub(super) owed_above: Id,
    /// The slots of the rows that it has been sent, in order. Ids would not tell a row from one that has
    /// taken its id.
    pub(super) received: List<u8, 7>,
    /// The last id that it has been sent, or else its first cursor.
    pub(super) cursor: Id,
    /// Its target on this stream, from its Applied on.
    pub(super) target: Option<Id>,
    /// The topics that have had a frame of history while it has waited for its next.
    passed_by: Set<Topic>,
}

impl Interest {
    pub(super) fn is_waiting(&self) -> bool {
        self.target.is_some_and(|target| self.cursor < target)
    }
}

pub(super) fn update_for(wish: Wish, store: &Store) -> Update {
    let mut update = Update::default();
    match wish {
        Wish::AddA => update.adds.push(Entry { topic: Topic::A, id: 0 }),
        Wish::AddB => update.adds.push(Entry { topic: Topic::B, id: 0 }),
        Wish::AddAll => update.adds.extend(Topic::ALL.map(|topic| Entry { topic, id: 0 })),
        Wish::ResumeA => {
            update.adds.push(Entry { topic: Topic::A, id: store.head(store.primary(), Topic::A) });
        }
        Wish::RemoveA => _ = update.removes.insert(Topic::A),
    }
    update
}

impl Client {
    /// The Update with which it opens a new stream.
    pub(super) fn resumption(&self) -> Update {
        let adds = Topic::ALL
            .into_iter()
            .filter_map(|topic| Some(Entry { topic, id: self.topics[topic]?.cursor }));
        Update { adds: adds.collect(), ..Update::default() }
    }

    /// An Update that removes a topic adds none, and so its Applied comes in the same step.
    pub(super) fn send(&mut self, update: &Update, story: &mut Story<Event>) {
        for topic in update.removes.iter() {
            self.topics[topic] = None;
            story.tell(Event::Removes { topic });
        }
        for Entry { topic, id: cursor } in update.adds {
            self.topics[topic].get_or_insert(Interest {
                owed_above: cursor,
                cursor,
                ..Interest::default()
            });
            story.tell(Event::Adds { topic, cursor });
        }
    }

    pub(super) fn lose_stream(&mut self) {
        for topic in Topic::ALL {
            if let Some(interest) = &mut self.topics[topic] {
                interest.target = None;
                interest.passed_by = Set::default();
            }
        }
    }

    pub(super) fn receive(&mut self, frame: &Frame, store: &Store) {
        match frame {
            Frame::Applied(targets) => {
                for target in targets {
                    if let Some(interest) = &mut self.topics[target.topic] {
                        interest.target = Some(target.id);
                    }
                }
            }
            Frame::Messages(entries) => {
                self.count_turns(entries);
                for &entry in entries {
                    self.take(entry, store);
                }
            }
            Frame::Pruned(pruned) => {
                if let Some(interest) = &mut self.topics[pruned.topic] {
                    interest.owed_above = interest.owed_above.max(pruned.id);
                }
            }
        }
    }

    fn take(&mut self, entry: Entry, store: &Store) {
        let interest = self.topics[entry.topic].as_mut().filter(|it| it.target.is_some());
        let slot =
            store.rows.iter().position(|row| row.id == entry.id && row.fate == Fate::Committed);
        let (Some(interest), Some(slot)) = (interest, slot) else {
            self.has_had_stray = true;
            return;
        };
        interest.received.try_push(slot as u8);
        interest.cursor = entry.id;
    }

    fn count_turns(&mut self, entries: &[Entry]) {
        let history = entries
            .iter()
            .filter(|entry| self.topics[entry.topic].is_some_and(|it| Some(entry.id) <= it.target));
        let served: Set<Topic> = history.map(|entry| entry.topic).collect();
        for topic in Topic::ALL {
            let Some(interest) = self.topics[topic].as_mut().filter(|it| it.is_waiting()) else {
                continue;
            };
            if served.contains(topic) {
                interest.passed_by = Set::default();
                continue;
            }
            for other in served.iter() {
                self.has_starved |= !interest.passed_by.insert(other);
            }
        }
    }

    pub(super) fn has_room(&self) -> bool {
        Topic::ALL.iter().all(|&topic| self.topics[topic].is_none_or(|it| !it.received.is_full()))
    }
}
