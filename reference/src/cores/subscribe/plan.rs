//! Decides what a Mutate does before any of it is done, so that a refused one changes nothing
//! (SUB-26).

use indexmap::map::Entry;
use indexmap::{IndexMap, IndexSet};

use super::registration::{Registration, State, weight};
use super::wave::Wave;
use super::{Add, Binding, Config, Cursor, Limits, Mutate, Position, SubscribeError, Topic};

/// The parts of a valid Mutate that take effect, in the order in which it named them.
pub(super) struct Plan {
    pub(super) mutate_id: u64,
    /// The registrations that end, by a remove or by a re-add.
    pub(super) ends: IndexSet<Topic>,
    /// The registrations that then begin. If there are any, they form a wave.
    pub(super) begins: IndexMap<Topic, Cursor>,
    /// The state in which they begin.
    pub(super) state: State,
}

impl Plan {
    pub(super) fn new(
        mutate: Mutate,
        config: &Config,
        topics: &IndexMap<Topic, Registration>,
        waves: &IndexMap<u64, Wave>,
        registered_weight: usize,
    ) -> Result<Self, SubscribeError> {
        let Config { binding, limits, .. } = config;
        check_size(&mutate, limits)?;
        let Mutate { adds, removes, history_only, mutate_id } = mutate;

        if mutate_id == 0 && !adds.is_empty() {
            return Err(SubscribeError::ZeroMutateId);
        }
        if waves.contains_key(&mutate_id) {
            return Err(SubscribeError::MutateIdInUse(mutate_id));
        }
        for topic in removes.iter().chain(adds.iter().map(|add| &add.topic)) {
            check_topic(topic, *binding)?;
        }

        let mut ends: IndexSet<_> =
            removes.into_iter().filter(|t| topics.contains_key(t)).collect();
        let mut begins = distinct(adds, *binding);
        let mut unchanged = IndexSet::new();
        for (topic, cursor) in &begins {
            // Removes come first, so a topic that this Mutate removes is not registered (SUB-3).
            if let Some(registration) = topics.get(topic).filter(|_| !ends.contains(topic)) {
                check_overlap(topic, registration.state, history_only)?;
                if rewinds(cursor, &registration.floor, *binding) {
                    ends.insert(topic.clone());
                } else {
                    unchanged.insert(topic.clone());
                }
            }
        }
        if !unchanged.is_empty() {
            begins.retain(|topic, _| !unchanged.contains(topic));
            begins.shrink_to_fit();
        }

        if topics.len() - ends.len() + begins.len() > limits.topics {
            return Err(SubscribeError::TooManyTopics(limits.topics));
        }
        let kept = registered_weight - ends.iter().map(|t| topics[t].weight).sum::<usize>();
        let in_waves: usize = waves.values().map(|wave| wave.weight).sum();
        let added: usize = begins.iter().map(weight).sum();
        if kept + in_waves + 2 * added > limits.topic_bytes {
            return Err(SubscribeError::TooManyTopicBytes(limits.topic_bytes));
        }
        if !begins.is_empty() && waves.len() >= limits.waves {
            return Err(SubscribeError::TooManyWaves(limits.waves));
        }
        let state = if history_only { State::History(mutate_id) } else { State::Gated(mutate_id) };
        Ok(Self { mutate_id, ends, begins, state })
    }
}

/// A Mutate that is too large is refused whole, because cutting it would drop topics (SUB-29).
fn check_size(mutate: &Mutate, limits: &Limits) -> Result<(), SubscribeError> {
    if mutate.adds.len() > limits.adds {
        return Err(SubscribeError::TooManyAdds(limits.adds));
    }
    let entries: usize = mutate.adds.iter().map(|add| add.cursor.iter().len()).sum();
    if entries > limits.cursor_entries {
        return Err(SubscribeError::TooManyCursorEntries(limits.cursor_entries));
    }
    Ok(())
}

/// A topic is a byte for its kind, which the binding must serve, and then an identifier (SUB-25).
fn check_topic(topic: &Topic, binding: Binding) -> Result<(), SubscribeError> {
    match *topic.as_bytes() {
        [] | [_] => Err(SubscribeError::TopicTooShort(topic.clone())),
        [kind, ..] if binding.serves(kind) => Ok(()),
        _ => Err(SubscribeError::UnservedTopicKind(topic.clone())),
    }
}

/// Checks an add of a topic that is registered and in `state`. A topic has one registration, so it
/// cannot be both followed and read as `history_only` (SUB-20).
fn check_overlap(topic: &Topic, state: State, history_only: bool) -> Result<(), SubscribeError> {
    match state {
        State::History(_) => Err(SubscribeError::AddDuringHistory(topic.clone())),
        _ if history_only => Err(SubscribeError::HistoryOfRegisteredTopic(topic.clone())),
        _ => Ok(()),
    }
}

/// One cursor per topic: the lowest on v3, and the first on d14n (SUB-7).
fn distinct(adds: Vec<Add>, binding: Binding) -> IndexMap<Topic, Cursor> {
    let mut cursors = IndexMap::with_capacity(adds.len());
    for Add { topic, mut cursor } in adds {
        if let (Binding::V3, &[kind, ..]) = (binding, topic.as_bytes()) {
            let sequence = kind.into();
            cursor = Cursor::from_iter([Position { sequence, id: cursor.id(sequence) }]);
        }
        match cursors.entry(topic) {
            Entry::Vacant(first) => _ = first.insert(cursor),
            Entry::Occupied(mut earlier) if rewinds(&cursor, earlier.get(), binding) => {
                earlier.insert(cursor);
            }
            Entry::Occupied(_) => {}
        }
    }
    // A wave keeps this table, and repeats must not make it keep their room.
    cursors.shrink_to_fit();
    cursors
}

/// Whether adding a topic again at `cursor` takes it back from `current` (SUB-7, SUB-8).
fn rewinds(cursor: &Cursor, current: &Cursor, binding: Binding) -> bool {
    match binding {
        // `distinct` leaves a v3 cursor with exactly the entry of its topic's own sequence.
        Binding::V3 => cursor.iter().any(|entry| entry.id < current.id(entry.sequence)),
        Binding::D14n => false,
    }
}
