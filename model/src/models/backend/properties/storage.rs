//! What the store and the tailer promise to any reader.

use super::FAIRNESS;
use crate::define::Property;
use crate::models::backend::{Action, Backend, Fate, Row, State};

fn rows_that_are(state: &State, fate: Fate) -> impl Iterator<Item = &Row> {
    state.store.rows.iter().filter(move |row| row.fate == fate)
}

pub(super) fn topic_prefix() -> Property<Backend> {
    let about = "No envelope becomes visible behind a later one of its topic";
    Property::every_step("topic-prefix", about, commits_extend_their_topics)
        .compares(&["rows"])
        .requirements(&["BKD-3", "BKD-34"])
        .witness("an id is visible while a lower one is open", |_, state| {
            rows_that_are(state, Fate::Open)
                .any(|open| rows_that_are(state, Fate::Committed).any(|row| row.id > open.id))
        })
}

fn commits_extend_their_topics(_: &Backend, before: &State, _: Action, after: &State) -> bool {
    let pairs = before.store.rows.iter().zip(&after.store.rows);
    pairs.filter(|(was, is)| was.fate == Fate::Open && is.fate == Fate::Committed).all(
        |(_, new)| {
            rows_that_are(before, Fate::Committed)
                .all(|old| old.topic != new.topic || old.id < new.id)
        },
    )
}

pub(super) fn boundary_is_closed() -> Property<Backend> {
    let about = "Every publish at or below the boundary has finished";
    Property::<Backend>::always("boundary-is-closed", about, |_, state| {
        rows_that_are(state, Fate::Open).all(|row| row.id > state.store.boundary)
    })
    .compares(&["rows", "boundary"])
    .requirements(&["BKD-5", "BKD-35"])
    .witness("a publish is open, and the boundary has moved", |_, state| {
        state.store.boundary > 0 && rows_that_are(state, Fate::Open).next().is_some()
    })
}

pub(super) fn ids_unique() -> Property<Backend> {
    let about = "No two envelopes that were ever visible have one id";
    Property::always("ids-unique", about, no_id_is_used_twice)
        .compares(&["rows"])
        .requirements(&["BKD-1", "BKD-41"])
        .witness("an id is drawn after an abort", |_, state| {
            rows_that_are(state, Fate::Aborted).any(|row| row.id < state.store.last_id)
        })
}

fn no_id_is_used_twice(_: &Backend, state: &State) -> bool {
    let shown =
        state.store.rows.iter().filter(|row| !matches!(row.fate, Fate::Open | Fate::Aborted));
    shown.is_sorted_by(|earlier, later| earlier.id < later.id)
}

pub(super) fn no_deadlock() -> Property<Backend> {
    let about = "No two publishes wait for each other's locks";
    Property::<Backend>::always("no-deadlock", about, |_, state| {
        let waiting = &state.store.half_locked;
        waiting.iter().all(|one| waiting.iter().all(|other| other.held == one.held))
    })
    .compares(&["locks"])
    .requirements(&["BKD-34"])
    .witness("a publish holds one lock, and waits for another", |_, state| {
        let mut waiting = state.store.half_locked.iter();
        waiting.any(|pair| rows_that_are(state, Fate::Open).any(|row| row.topic != pair.held))
    })
}

/// The tailer fails once it has too many holes, so it must not keep any for ever.
pub(super) fn holes_close() -> Property<Backend> {
    let about = "In the end the tailer has no hole left";
    Property::<Backend>::eventually(
        "holes-close",
        about,
        |_, state| state.tailer.holes.is_empty(),
        FAIRNESS,
    )
    .compares(&["rows", "boundary", "holes"])
    .requirements(&["BKD-37"])
    .witness("the tailer has the hole of a publish that has aborted", |_, state| {
        rows_that_are(state, Fate::Aborted).any(|row| state.tailer.holes.contains(row.id))
    })
}
