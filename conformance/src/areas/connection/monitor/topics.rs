//! What the caller follows, what it has had, and what the client has asked the node for.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::super::log::{Log, Row, id_in, lower, raise};
use crate::areas::subscribe::format::{Add, Cursor, Envelope, Mutate};
use crate::harness::json::Hex;
use crate::harness::{Judged, Level, Stop, require};

#[derive(Clone)]
pub(super) struct Topics {
    level: Level,
    followed: BTreeMap<Hex, Followed>,
    /// The highest ids that the caller has had from the live lane.
    live_mark: Cursor,
    /// The envelopes that the client has read since the last one that it passed on.
    wire: VecDeque<Envelope>,
    /// What the Mutates of this call add up to.
    asked: BTreeSet<Hex>,
    /// The topics that the caller has removed during this call.
    removed: BTreeSet<Hex>,
    /// The topics whose history may be still to come.
    behind: BTreeSet<Hex>,
    /// The topics that no `caught_up` of this call has covered.
    unreported: BTreeSet<Hex>,
}

#[derive(Clone)]
struct Followed {
    /// The caller needs nothing up to here (CON-12).
    had: Cursor,
    /// It must get nothing up to here (CON-13).
    cursor: Cursor,
    /// The coarsest record of progress that XIP-83 allows. It lets nothing up to here repeat (CON-26).
    mark: Cursor,
    /// The lowest cursor that the caller has given. It has had nothing up to here.
    start: Cursor,
    /// The cursor with which the caller has added it again, until the client's next add of it.
    rewind: Option<Cursor>,
    /// Whether the call began with it, and the caller has not named it since.
    is_initial: bool,
    /// Whether the caller has named it twice on this call. Old frames and old Mutates for it may then
    /// be under way, and nothing tells them from new ones.
    is_restarted: bool,
    is_live: bool,
    /// The number of the call's first Mutate that adds it, and where the log ended then.
    first_add: Option<(u64, Row)>,
}

impl Followed {
    /// A client that asks the node for the caller's lower cursor has chosen to start over. It then
    /// owes the caller what lies between that cursor and the earlier ones.
    fn start_over_if_asked(&mut self, topic: &Hex, asked: &Cursor, log: &Log) {
        let Some(given) = self.rewind.take() else { return };
        for (&sequence, &start) in &self.start {
            let from = id_in(&given, sequence.0);
            let is_lacking = log.next(topic, sequence.0, from).is_some_and(|next| next.id <= start);
            if is_lacking && id_in(asked, sequence.0) == from {
                self.had.insert(sequence, from);
            }
        }
        lower(&mut self.start, &given);
    }
}

impl Topics {
    pub(super) fn new(adds: &[Add], level: Level) -> Self {
        let mut topics = Self {
            level,
            followed: BTreeMap::new(),
            live_mark: Cursor::new(),
            wire: VecDeque::new(),
            asked: BTreeSet::new(),
            removed: BTreeSet::new(),
            behind: BTreeSet::new(),
            unreported: BTreeSet::new(),
        };
        topics.add(adds);
        topics
    }

    pub(super) fn is_empty(&self) -> bool {
        self.followed.is_empty()
    }

    pub(super) fn add(&mut self, adds: &[Add]) {
        for Add { topic, cursor } in adds {
            let Some(followed) = self.followed.get_mut(topic) else {
                self.follow(topic, cursor);
                continue;
            };
            // The client may start over from a lower cursor, or go on from where it is.
            for (sequence, id) in cursor {
                raise(&mut followed.had, sequence.0, *id);
            }
            lower(&mut followed.mark, cursor);
            followed.cursor = cursor.clone();
            if let Some(earlier) = followed.rewind.take() {
                lower(&mut followed.start, &earlier);
            }
            if followed.first_add.is_some() && !followed.is_restarted {
                followed.rewind = Some(cursor.clone());
            } else {
                lower(&mut followed.start, cursor);
            }
            followed.is_initial = false;
            followed.is_restarted = true;
        }
    }

    fn follow(&mut self, topic: &Hex, cursor: &Cursor) {
        let followed = Followed {
            had: cursor.clone(),
            cursor: cursor.clone(),
            mark: cursor.clone(),
            start: cursor.clone(),
            rewind: None,
            is_initial: false,
            is_restarted: self.removed.contains(topic),
            is_live: false,
            first_add: None,
        };
        self.followed.insert(topic.clone(), followed);
        self.behind.insert(topic.clone());
        self.unreported.insert(topic.clone());
    }

    pub(super) fn remove(&mut self, topics: &[Hex]) {
        for topic in topics {
            if self.followed.remove(topic).is_some() {
                self.removed.insert(topic.clone());
                self.behind.remove(topic);
                self.unreported.remove(topic);
            }
        }
    }

    pub(super) fn dial(&mut self) {
        for followed in self.followed.values_mut() {
            // XIP-83 resumes a live topic from the live mark, which may be below the topic's history.
            if followed.is_live || followed.is_restarted {
                lower(&mut followed.mark, &self.live_mark);
            }
            if let Some(cursor) = followed.rewind.take() {
                lower(&mut followed.start, &cursor);
            }
            followed.is_initial = true;
            followed.is_restarted = false;
            followed.is_live = false;
            followed.first_add = None;
        }
        self.asked.clear();
        self.removed.clear();
        self.behind = self.followed.keys().cloned().collect();
        self.unreported = self.behind.clone();
    }

    /// Takes in the call's Mutate with this `number`.
    pub(super) fn mutate(&mut self, mutate: &Mutate, number: u64, log: &Log) -> Judged {
        for topic in &mutate.removes {
            self.asked.remove(topic);
        }
        for Add { topic, cursor } in &mutate.adds {
            self.asked.insert(topic.clone());
            let Some(followed) = self.followed.get_mut(topic) else { continue };
            followed.start_over_if_asked(topic, cursor, log);
            if followed.first_add.is_some() || followed.is_restarted {
                continue;
            }
            followed.first_add = Some((number, log.next_row()));
            let mut needed = log.next_rows(topic, &followed.had).map(|row| log.envelope(row));
            if let Some(lost) = needed.find(|envelope| !envelope.is_above(cursor)) {
                return Err(Stop::breach("CON-12", format!("the call starts above {lost}")));
            }
        }
        Ok(())
    }

    pub(super) fn offer(&mut self, envelopes: &[Envelope]) {
        self.wire.extend(envelopes.iter().cloned());
    }

    pub(super) fn went_live(&mut self, topics: &[Hex]) {
        for topic in topics {
            if let Some(followed) = self.followed.get_mut(topic) {
                followed.is_live = true;
            }
        }
    }

    /// The caller gets `envelope`. The last `live` envelopes on the wire are known to be live ones.
    pub(super) fn deliver(&mut self, envelope: &Envelope, live: usize, log: &Log) -> Judged {
        let Envelope { topic, sequence, id, .. } = envelope;
        let Some(followed) = self.followed.get_mut(topic) else {
            let message = format!("the caller gets {envelope}, which it does not follow");
            return Err(Stop::breach("CON-25", message));
        };
        // The client may drop repeats, so the search passes over what it left out.
        let Some(index) = self.wire.iter().position(|next| next == envelope) else {
            let message = format!("the caller gets {envelope}, which is not next on the wire");
            return Err(Stop::breach("CON-3", message));
        };
        self.wire.drain(..=index);
        let is_live = self.wire.len() < live;

        let had = id_in(&followed.had, *sequence);
        let is_next = *id <= had || log.next(topic, *sequence, had) == Some(envelope);
        require!(
            is_next,
            "CON-12",
            "the caller gets {envelope}, and lacks an earlier one above id {had}"
        );
        let mark = id_in(&followed.mark, *sequence);
        require!(
            *id > mark,
            "CON-26",
            "the caller gets {envelope}, though it had reached id {mark}"
        );
        let cursor = id_in(&followed.cursor, *sequence);
        let may_repeat = self.level == Level::Core;
        require!(
            *id > cursor || may_repeat,
            "CON-13",
            "the caller gets {envelope} after id {cursor}"
        );

        raise(&mut followed.had, *sequence, *id);
        raise(&mut followed.cursor, *sequence, *id);
        if !followed.is_restarted {
            raise(&mut followed.mark, *sequence, *id);
            if is_live {
                raise(&mut self.live_mark, *sequence, *id);
            }
        }
        Ok(())
    }

    /// Whether a client that has read `envelope` has to pass it on.
    pub(super) fn is_due(&self, envelope: &Envelope) -> bool {
        let followed = self.followed.get(&envelope.topic);
        followed.is_some_and(|followed| !followed.is_restarted && envelope.is_above(&followed.had))
    }

    /// Under every reading, `caught_up` covers the topics that the call began with. If it answers the
    /// CatchupComplete of the Mutate with the number `acknowledged`, it also covers those added before.
    pub(super) fn caught_up(&mut self, acknowledged: u64, log: &Log) -> Judged {
        self.unreported.clear();
        for topic in std::mem::take(&mut self.behind) {
            let Some(followed) = self.followed.get(&topic) else { continue };
            let (number, end) = followed.first_add.unwrap_or((u64::MAX, log.next_row()));
            let is_covered =
                followed.is_initial || (number < acknowledged && !followed.is_restarted);
            if !is_covered {
                self.behind.insert(topic);
            } else if let Some(row) = log.next_rows(&topic, &followed.had).find(|&row| row < end) {
                let message = format!("the caller lacks {} at `caught_up`", log.envelope(row));
                return Err(Stop::breach("CON-30", message));
            }
        }
        Ok(())
    }

    /// An envelope that the caller has yet to get.
    pub(super) fn owed<'a>(&self, log: &'a Log) -> Option<&'a Envelope> {
        let mut rows = self.followed.iter().flat_map(|(topic, own)| log.next_rows(topic, &own.had));
        rows.next().map(|row| log.envelope(row))
    }

    /// A followed topic that the client has not asked for on this call.
    pub(super) fn unasked(&self) -> Option<&Hex> {
        self.followed.keys().find(|&topic| !self.asked.contains(topic))
    }

    pub(super) fn unreported(&self) -> Option<&Hex> {
        self.unreported.first()
    }

    /// Fails unless the node serves exactly the followed topics, and the caller has had all of each.
    pub(super) fn check_settled(&self, log: &Log) -> Judged {
        if let Some(envelope) = self.owed(log) {
            return Err(Stop::breach("CON-12", format!("the caller never gets {envelope}")));
        }
        if let Some(topic) = self.unasked() {
            return Err(Stop::breach("CON-12", format!("it never asks for topic {topic}")));
        }
        self.check_removes()
    }

    pub(super) fn check_removes(&self) -> Judged {
        for topic in self.asked.iter().filter(|&topic| !self.followed.contains_key(topic)) {
            let was_followed = self.removed.contains(topic);
            require!(was_followed, "CON-25", "it asks for topic {topic}, which is not followed");
            let may_stay = self.level == Level::Core;
            require!(may_stay, "CON-6", "the node never learns that topic {topic} is removed");
        }
        Ok(())
    }
}
