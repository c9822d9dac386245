//! What a subscription remembers of the log, so as to tell it from another (CON-17 to CON-19).
//!
//! A log only grows, and a backup is a prefix of it. So a node that still has the newest envelope
//! that was read from a sequence has the older ones too, and one query vouches for every topic.
//! Only if it does not is each topic checked by itself, by replaying its last envelope.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::Ending;
use crate::cores::subscribe::{Add, Binding, Position, Topic};

/// Stands for what was published in an envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest(pub(crate) [u8; 32]);

/// An envelope that the node should have.
#[derive(Clone, Debug)]
pub(crate) struct Landmark {
    pub(crate) topic: Topic,
    pub(crate) position: Position,
    /// A cursor that the caller supplied has none.
    digest: Option<Digest>,
}

/// What a query for a landmark found at its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Found(Digest),
    /// Nothing is there, or the query failed.
    NotFound,
    /// The node has no such query.
    Unimplemented,
}

/// What to do with an envelope from the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Deliver,
    /// Tell the caller that the node lacks this position of the topic, and then deliver.
    DeliverAfterMissing(Position),
    /// The caller has had it, or it will be replayed.
    Discard,
}

#[derive(Clone, Debug)]
pub(super) struct Landmarks {
    binding: Binding,
    /// The true cursors. The stream follows a topic that is in doubt from further back.
    topics: BTreeMap<Topic, SmallVec<[Mark; 1]>>,
    /// For each sequence, the envelope that vouches for its trusted marks. None of them is above
    /// it. It outlives its topic's removal.
    newest: BTreeMap<u32, Landmark>,
    /// Whether `newest` has yet to be queried on this call.
    newest_is_due: bool,
    /// The topics with supplied marks: those that await a query, and those that await its answer.
    supplied: BTreeSet<Topic>,
    queried: BTreeSet<Topic>,
    /// The topics with a mark that the next end of catch-up moves on.
    in_doubt: BTreeSet<Topic>,
}

/// One entry of a topic's cursor.
#[derive(Clone, Copy, Debug)]
struct Mark {
    position: Position,
    digest: Option<Digest>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The caller gave it, and the node has not been asked.
    Supplied,
    /// It is a position of the log that `newest` was read from.
    Trusted,
    /// The topic is followed from just below it, so its envelope should come first.
    Expected,
    /// A later envelope came first. The topic waits to be replayed from 0, with all others that do.
    Skipped,
    /// The node lacks it, and the replay from 0 has come as far as `seen`.
    Replaying { seen: u64 },
    /// The node lacks it, and its history ended at `seen`.
    Watching { seen: u64 },
}

impl Landmarks {
    pub(super) fn new(binding: Binding) -> Self {
        Self {
            binding,
            topics: BTreeMap::new(),
            newest: BTreeMap::new(),
            newest_is_due: false,
            supplied: BTreeSet::new(),
            queried: BTreeSet::new(),
            in_doubt: BTreeSet::new(),
        }
    }

    /// Takes the caller's cursor in place of all that was known of the topic.
    pub(super) fn follow(&mut self, add: &Add) {
        self.forget(&add.topic);
        let kind = add.topic.as_bytes().first().map(|&kind| u32::from(kind));
        for position in add.cursor.iter() {
            // On v3 a topic has only the sequence that is numbered like its kind.
            let applies = self.binding == Binding::D14n || Some(position.sequence) == kind;
            if applies && position.id > 0 {
                let mark = Mark { position, digest: None, state: State::Supplied };
                self.topics.entry(add.topic.clone()).or_default().push(mark);
                self.supplied.insert(add.topic.clone());
            }
        }
    }

    pub(super) fn forget(&mut self, topic: &Topic) {
        self.topics.remove(topic);
        self.supplied.remove(topic);
        self.queried.remove(topic);
        self.in_doubt.remove(topic);
    }

    /// The next call may reach another log, and no open query will be answered.
    pub(super) fn call_ended(&mut self) {
        self.newest_is_due = !self.newest.is_empty();
        self.supplied.append(&mut self.queried);
    }

    /// Whether [`start_queries`](Self::start_queries) has any to give.
    pub(super) fn has_queries(&self) -> bool {
        self.newest_is_due || !self.supplied.is_empty()
    }

    /// Whether a query must be answered before an envelope of `topic` is judged.
    pub(super) fn needs_query(&self, topic: &Topic) -> bool {
        self.newest_is_due || self.supplied.contains(topic)
    }

    /// Whether a replay has yet to show what the node has.
    pub(super) fn is_in_doubt(&self) -> bool {
        !self.in_doubt.is_empty()
    }

    /// At most two landmarks a sequence: the newest that was read, and the highest supplied.
    pub(super) fn start_queries(&mut self) -> Vec<Landmark> {
        let mut landmarks = Vec::new();
        if self.newest_is_due {
            self.newest_is_due = false;
            landmarks.extend(self.newest.values().cloned());
        }
        self.queried.append(&mut self.supplied);
        let mut highest = BTreeMap::new();
        for topic in &self.queried {
            for mark in self.topics.get(topic).into_iter().flatten() {
                keep_highest(&mut highest, topic, mark);
            }
        }
        landmarks.extend(highest.into_values());
        landmarks
    }

    /// Takes the answers in the order of the queries, and gives the topics that must be replayed.
    ///
    /// # Errors
    ///
    /// [`Ending::LogReplaced`] if the node has another envelope in a landmark's place.
    pub(super) fn answered(
        &mut self,
        answers: Vec<(Landmark, Answer)>,
    ) -> Result<BTreeSet<Topic>, Ending> {
        let mut replays = BTreeSet::new();
        let mut unconfirmed = BTreeSet::new();
        for (landmark, answer) in answers {
            let sequence = landmark.position.sequence;
            match (landmark.digest, answer) {
                (_, Answer::Unimplemented) => {}
                (Some(read), Answer::Found(found)) if read == found => {}
                (Some(_), Answer::Found(_)) => {
                    self.newest.remove(&sequence);
                    if let Some(ending) = self.replaced(&landmark) {
                        return Err(ending);
                    }
                }
                (Some(_), Answer::NotFound) => self.doubt(sequence, &mut replays),
                (None, Answer::Found(found)) => self.learn(&landmark, found),
                (None, Answer::NotFound) => _ = unconfirmed.insert(sequence),
            }
        }
        for topic in std::mem::take(&mut self.queried) {
            for mark in self.topics.get_mut(&topic).into_iter().flatten() {
                if unconfirmed.contains(&mark.position.sequence) {
                    mark.state = State::Expected;
                    replays.insert(topic.clone());
                } else {
                    mark.state = State::Trusted;
                }
            }
        }
        self.in_doubt.extend(replays.iter().cloned());
        Ok(replays)
    }

    /// Judges the next envelope that the stream has for `topic`.
    ///
    /// # Errors
    ///
    /// [`Ending::LogReplaced`] if the log that was read cannot have had it there.
    pub(super) fn judge(
        &mut self,
        topic: &Topic,
        position: Position,
        digest: Digest,
    ) -> Result<Verdict, Ending> {
        let read = Mark { position, digest: Some(digest), state: State::Trusted };
        let marks = self.topics.entry(topic.clone()).or_default();
        let mark = marks.iter_mut().find(|mark| mark.position.sequence == position.sequence);
        let verdict = match mark {
            Some(mark) => {
                let verdict = mark.judge(topic, read)?;
                if mark.state != State::Trusted {
                    return Ok(verdict);
                }
                verdict
            }
            None => {
                marks.push(read);
                Verdict::Deliver
            }
        };
        keep_highest(&mut self.newest, topic, &read);
        Ok(verdict)
    }

    /// Every replay has ended. Gives the positions that did not show up in theirs, whose topics
    /// must now be replayed from 0.
    pub(super) fn caught_up(&mut self) -> Vec<(Topic, Position)> {
        let mut missing = Vec::new();
        for topic in std::mem::take(&mut self.in_doubt) {
            for mark in self.topics.get_mut(&topic).into_iter().flatten() {
                match mark.state {
                    State::Expected | State::Skipped => {
                        mark.state = State::Replaying { seen: 0 };
                        missing.push((topic.clone(), mark.position));
                        self.in_doubt.insert(topic.clone());
                    }
                    State::Replaying { seen } => mark.state = State::Watching { seen },
                    State::Supplied | State::Trusted | State::Watching { .. } => {}
                }
            }
        }
        missing
    }

    /// Where the stream must take up `topic`, so that every envelope not yet judged comes again.
    pub(super) fn restart(&self, topic: &Topic) -> Add {
        let marks = self.topics.get(topic).into_iter().flatten();
        Add { topic: topic.clone(), cursor: marks.map(Mark::floor).collect() }
    }

    /// Nothing vouches for the sequence any more, so each of its topics must show its own mark.
    fn doubt(&mut self, sequence: u32, replays: &mut BTreeSet<Topic>) {
        self.newest.remove(&sequence);
        for (topic, marks) in &mut self.topics {
            for mark in marks {
                if mark.is_trusted_in(sequence) {
                    mark.state = State::Expected;
                    replays.insert(topic.clone());
                }
            }
        }
    }

    /// Gives a supplied cursor the digest of its envelope, for the calls to come.
    fn learn(&mut self, landmark: &Landmark, digest: Digest) {
        let Landmark { topic, position, .. } = landmark;
        let read = Mark { position: *position, digest: Some(digest), state: State::Trusted };
        keep_highest(&mut self.newest, topic, &read);
        for mark in self.topics.get_mut(topic).into_iter().flatten() {
            if mark.position == *position {
                mark.digest = Some(digest);
            }
        }
    }

    /// Names the highest cursor that `landmark` vouched for: its own, unless the caller has given
    /// that up. If the caller has given them all up, the new log does no harm.
    fn replaced(&self, landmark: &Landmark) -> Option<Ending> {
        let mut highest = BTreeMap::new();
        for (topic, marks) in &self.topics {
            for mark in marks {
                if mark.is_trusted_in(landmark.position.sequence) {
                    keep_highest(&mut highest, topic, mark);
                }
            }
        }
        let Landmark { topic, position, .. } = highest.into_values().next()?;
        Some(Ending::LogReplaced { topic, position })
    }
}

impl Mark {
    fn is_trusted_in(&self, sequence: u32) -> bool {
        self.state == State::Trusted && self.position.sequence == sequence
    }

    fn floor(&self) -> Position {
        let id = match self.state {
            State::Supplied | State::Trusted | State::Skipped => self.position.id,
            State::Expected => self.position.id - 1,
            State::Replaying { seen } | State::Watching { seen } => seen,
        };
        Position { id, ..self.position }
    }

    /// The stream gives nothing at or below the floor.
    fn judge(&mut self, topic: &Topic, read: Self) -> Result<Verdict, Ending> {
        let is_new = read.position.id > self.position.id;
        let is_here = read.position.id == self.position.id;
        let verdict = match (self.state, self.digest) {
            (State::Skipped, _) => return Ok(Verdict::Discard),
            (State::Expected, Some(_)) if is_new => {
                self.state = State::Skipped;
                return Ok(Verdict::Discard);
            }
            // With no digest, a replay from 0 could not tell old envelopes from others.
            (State::Expected, None) if is_new => Verdict::DeliverAfterMissing(self.position),
            _ if is_new => Verdict::Deliver,
            (State::Expected, None) if is_here => Verdict::Discard,
            (_, Some(_)) if is_here && self.digest == read.digest => Verdict::Discard,
            // A supplied cursor need not be an id of its own topic, so history below it is no proof.
            (State::Replaying { .. }, None) if !is_here => {
                self.state = State::Replaying { seen: read.position.id };
                return Ok(Verdict::Discard);
            }
            _ => return Err(Ending::LogReplaced { topic: topic.clone(), position: self.position }),
        };
        *self = read;
        Ok(verdict)
    }
}

fn keep_highest(highest: &mut BTreeMap<u32, Landmark>, topic: &Topic, mark: &Mark) {
    let Mark { position, digest, .. } = *mark;
    if highest.get(&position.sequence).is_none_or(|known| known.position.id < position.id) {
        highest.insert(position.sequence, Landmark { topic: topic.clone(), position, digest });
    }
}
