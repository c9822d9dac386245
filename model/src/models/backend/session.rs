//! What the backend does for one stream.
//!
//! A registration gets each row either from a fetch or from a dispatch, and never from both at a time.
//! What is dispatched while it catches up is not kept. Its id is enough, because the row can be fetched.

use super::{Entry, Event, Frame, Head, Id, PerTopic, Switches, Topic, Update};
use crate::define::{List, Set, Story};

/// The backend's side of one stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Session {
    pub(super) registrations: PerTopic<Option<Registration>>,
    /// The topics of the Update that waits for its heads, in the order of its adds.
    unapplied: List<Topic, 3>,
    /// The registrations that catch up, in the order of their turns.
    turns: List<Topic, 3>,
    /// The read of a page that has had no answer yet.
    fetch: Option<Fetch>,
}

/// One topic's time on the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Registration {
    pub(super) stage: Stage,
    /// Its cursor, or the last id that it was sent.
    pub(super) floor: Id,
    /// The id that it must reach before it is current.
    pub(super) needed: Id,
}

/// How far a registration has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub(super) enum Stage {
    #[strum(to_string = "not applied")]
    Unapplied,
    #[strum(to_string = "catching up")]
    CatchingUp,
    /// It has passed the check, and is not current yet. Only a mistake has this stage.
    #[strum(to_string = "switching")]
    Switching,
    #[strum(to_string = "current")]
    Current,
}

/// A read of the rows of `topic` above `after`, up to `through`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fetch {
    /// The topic.
    pub topic: Topic,
    /// The registration's floor when it asked.
    pub after: Id,
    /// Its needed id at that time.
    pub through: Id,
    /// Whether that registration has been removed since.
    is_orphan: bool,
}

impl Session {
    /// Removes and registers topics. Their heads are read only afterwards, so that each row is either
    /// seen by that read or dispatched to the registration (BKD-22).
    pub fn update(
        &mut self,
        switches: &Switches,
        update: &Update,
        story: &mut Story<Event>,
    ) -> Vec<Frame> {
        for topic in update.removes.iter() {
            self.remove(topic, story);
        }
        for Entry { topic, id: cursor } in update.adds {
            if self.registrations[topic].is_some() {
                story.tell(Event::AlreadyRegistered { topic });
                continue;
            }
            let stage = Stage::Unapplied;
            self.registrations[topic] = Some(Registration { stage, floor: cursor, needed: cursor });
            self.unapplied.push(topic);
            if !switches.reads_head_first() {
                story.tell(Event::Registered { topic });
            }
        }
        if self.awaits_heads() {
            return Vec::new();
        }
        story.tell(Event::AppliedAtOnce {});
        vec![Frame::Applied(Vec::new())]
    }

    fn remove(&mut self, topic: Topic, story: &mut Story<Event>) {
        if self.registrations[topic].take().is_none() {
            return story.tell(Event::NotRegistered { topic });
        }
        self.turns.retain(|&other| other != topic);
        if let Some(fetch) = self.fetch.as_mut().filter(|fetch| fetch.topic == topic) {
            fetch.is_orphan = true;
        }
        story.tell(Event::Removed { topic });
    }

    /// Applies the Update. A registration needs what the read has found. It also needs what was dispatched
    /// before it began, which a stale read does not find (BKD-40).
    pub fn heads(
        &mut self,
        switches: &Switches,
        heads: PerTopic<Head>,
        story: &mut Story<Event>,
    ) -> Vec<Frame> {
        let mut targets = Vec::new();
        for topic in std::mem::take(&mut self.unapplied) {
            let Head { stored, dispatched } = heads[topic];
            let Some(registration) = &mut self.registrations[topic] else { continue };
            targets.push(Entry { topic, id: stored });
            story.tell(Event::Applied { topic, target: stored });

            registration.stage = Stage::CatchingUp;
            registration.needed = registration.needed.max(stored);
            // Mistake: the read is taken to be at least as fresh as the tailer.
            if dispatched > registration.needed && !switches.trusts_head() {
                registration.needed = dispatched;
                story.tell(Event::NeedsDispatched { id: dispatched });
            }
            self.schedule(switches, topic, story);
        }
        self.start_fetch();
        vec![Frame::Applied(targets)]
    }

    /// Takes the answer to the fetch. `pruned` is the highest id that was pruned from its topic.
    pub fn page(
        &mut self,
        switches: &Switches,
        ids: &[Id],
        pruned: Id,
        story: &mut Story<Event>,
    ) -> Vec<Frame> {
        let Some(fetch) = self.fetch.take() else { return Vec::new() };
        let topic = fetch.topic;
        let mut frames = Vec::new();
        if fetch.is_orphan && switches.uses_orphan_page() {
            // Mistake: a page is known by its topic alone.
            frames.extend(self.send(topic, ids, story));
        } else if fetch.is_orphan {
            story.tell(Event::PageDropped {});
        } else if ids.is_empty() {
            self.take_empty_page(switches, fetch, story);
        } else {
            // Mistake: the client cannot tell pruned rows from ids of other topics.
            if pruned > fetch.after && !switches.prunes_silently() {
                frames.push(Frame::Pruned(Entry { topic, id: pruned }));
                story.tell(Event::ToldOfPruning { topic, id: pruned });
            }
            frames.extend(self.send(topic, ids, story));
            self.end_turn(switches, topic, story);
        }
        self.start_fetch();
        frames
    }

    /// The needed id is that of a row, so the server lags. The registration keeps its turn (BKD-39).
    fn take_empty_page(&mut self, switches: &Switches, fetch: Fetch, story: &mut Story<Event>) {
        story.tell(Event::PageEmpty {});
        if switches.trusts_empty_page()
            && let Some(registration) = &mut self.registrations[fetch.topic]
        {
            // Mistake: the range is taken to have no more rows.
            registration.floor = fetch.through;
            self.end_turn(switches, fetch.topic, story);
        }
    }

    /// One that has more to fetch goes behind all that wait (BKD-31).
    fn end_turn(&mut self, switches: &Switches, topic: Topic, story: &mut Story<Event>) {
        self.turns.retain(|&other| other != topic);
        self.schedule(switches, topic, story);
        if switches.keeps_turn() && self.turns.last() == Some(&topic) {
            // Mistake: one topic is finished before the next is begun.
            self.turns.rotate_right(1);
        }
    }

    /// A registration turns current in the same step as the check, so no dispatch comes between (BKD-39).
    fn schedule(&mut self, switches: &Switches, topic: Topic, story: &mut Story<Event>) {
        let Some(registration) = &mut self.registrations[topic] else { return };
        if registration.floor < registration.needed {
            self.turns.push(topic);
            story.tell(Event::Queued { topic, needed: registration.needed });
        } else if switches.switches_late() {
            // Mistake: the check is made outside the tailer's lock.
            registration.stage = Stage::Switching;
            story.tell(Event::Checked { topic });
        } else {
            self.switch(topic, story);
        }
    }

    /// Makes a registration current.
    pub fn switch(&mut self, topic: Topic, story: &mut Story<Event>) {
        if let Some(registration) = &mut self.registrations[topic] {
            registration.stage = Stage::Current;
            story.tell(Event::TurnsCurrent { topic });
        }
    }

    fn start_fetch(&mut self) {
        let Some(&topic) = self.turns.first().filter(|_| self.fetch.is_none()) else { return };
        self.fetch = self.registrations[topic].map(|Registration { floor, needed, .. }| Fetch {
            topic,
            after: floor,
            through: needed,
            is_orphan: false,
        });
    }

    /// Takes what the tailer dispatches (BKD-39).
    pub fn dispatched(
        &mut self,
        switches: &Switches,
        entries: &[Entry],
        story: &mut Story<Event>,
    ) -> Vec<Frame> {
        let mut sent = Vec::new();
        for &entry in entries {
            let Some(registration) = &mut self.registrations[entry.topic] else { continue };
            match registration.stage {
                // Mistake: the topic is not registered yet.
                Stage::Unapplied if switches.reads_head_first() => {}
                // The tailer may lag behind a fetch, or behind the client's cursor.
                Stage::Current if entry.id <= registration.floor && !switches.ignores_floor() => {
                    story.tell(Event::BelowFloor { entry });
                }
                Stage::Current => {
                    registration.floor = entry.id;
                    sent.push(entry);
                    story.tell(Event::SentLive { entry });
                }
                _ if entry.id > registration.needed => {
                    registration.needed = entry.id;
                    story.tell(Event::NeededRaised { entry });
                }
                _ => {}
            }
        }
        if sent.is_empty() { Vec::new() } else { vec![Frame::Messages(sent)] }
    }

    fn send(&mut self, topic: Topic, ids: &[Id], story: &mut Story<Event>) -> Option<Frame> {
        let &last = ids.last()?;
        if let Some(registration) = &mut self.registrations[topic] {
            registration.floor = last;
        }
        story.tell(Event::SentPage { ids: ids.iter().copied().collect() });
        Some(Frame::Messages(ids.iter().map(|&id| Entry { topic, id }).collect()))
    }

    /// Whether an Update waits for its heads.
    pub fn awaits_heads(&self) -> bool {
        !self.unapplied.is_empty()
    }

    /// The topics whose heads it waits for.
    pub fn unapplied(&self) -> &[Topic] {
        &self.unapplied
    }

    /// The fetch that it waits for.
    pub fn fetch(&self) -> Option<Fetch> {
        self.fetch
    }

    /// The registrations that have passed the check, and are not current.
    pub fn switching(&self) -> Set<Topic> {
        let is_switching = |it: Registration| it.stage == Stage::Switching;
        let topics = Topic::ALL.into_iter();
        topics.filter(|&topic| self.registrations[topic].is_some_and(is_switching)).collect()
    }
}
