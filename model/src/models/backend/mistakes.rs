//! The mistakes that a design can make. None of this is the protocol.
//!
//! Each row of the table names a safeguard, which `--set` can turn off, and then the mistake that the
//! backend makes without it. The last rows are the assumptions of spec/backend.md, and the functions
//! below are what can happen without those.

use super::{Entry, Event, Fate, State, Store, Topic};
use crate::define::Story;
use crate::switches;

switches! {
    /// Lock a publish's topics until it has ended (BKD-34)
    topic_locks => skips_topic_locks,
    /// Take those locks in sorted order (BKD-34)
    sorted_locks => locks_in_request_order,
    /// Move the boundary only while no publish is open (BKD-35)
    barrier => skips_barrier,
    /// Probe the holes before reading past the mark (BKD-36)
    holes_first => reads_on_first,
    /// Read past the mark only if every hole has been probed (BKD-36)
    finish_holes => leaves_holes_unread,
    /// Probe the holes and read past the mark in one snapshot (BKD-36)
    one_snapshot => takes_two_snapshots,
    /// Keep a hole until the boundary has passed it (BKD-37)
    keep_holes => forgets_holes,
    /// Move the boundary while there is a hole above it (BKD-37)
    move_boundary => leaves_boundary_alone,
    /// After a failure, admit no stream until the replica shows the new boundary (BKD-38)
    await_boundary => resumes_early,
    /// Register a topic before reading its head (BKD-22)
    register_first => reads_head_first,
    /// Turn current in one step with the check of the needed id (BKD-39)
    atomic_switch => switches_late,
    /// Drop a dispatched row at or below the floor (BKD-39)
    check_floor => ignores_floor,
    /// Drop the page of a registration that was removed (BKD-39)
    check_generation => uses_orphan_page,
    /// Fetch again after an empty page (BKD-39)
    retry_empty_page => trusts_empty_page,
    /// Let the registrations that catch up take turns (BKD-31)
    take_turns => keeps_turn,
    /// Start the needed id at the highest id dispatched for the topic (BKD-40)
    need_dispatched => trusts_head,
    /// Take the heads as dispatched when the tailer starts again (BKD-40)
    recall_dispatched => forgets_dispatched,
    /// After a failover, move the sequence past every id that was drawn (BKD-41)
    skip_lost_ids => reuses_ids,
    /// Tell a client that reads from below a pruned id (BKD-41)
    report_pruning => prunes_silently,

    /// Assume that no commit is lost in a failover
    commits_last => loses_commits,
    /// Assume that no envelope is pruned
    history_lasts => prunes_history,
}

/// Whether the newest publish has committed, and none is under way.
pub(super) fn can_fail_over(store: &Store) -> bool {
    store.rows.last().is_some_and(|row| row.fate == Fate::Committed)
        && store.publishes_that_are(Fate::Open).is_empty()
}

/// Promotes a copy that lacks the newest publish. The replicas follow the new primary.
pub(super) fn fail_over(store: &mut Store, switches: &Switches, story: &mut Story<Event>) {
    let Some(&newest) = store.rows.last() else { return };
    for row in store.rows.iter_mut().filter(|row| row.publish == newest.publish) {
        row.fate = Fate::Lost;
        story.tell(Event::Lost { entry: Entry { topic: row.topic, id: row.id } });
        if switches.reuses_ids() {
            // Mistake: the sequence goes on from where the copy has it.
            store.last_id = store.last_id.min(row.id - 1);
        }
    }
    store.boundary = store.boundary.min(store.last_id);
    let primary = store.primary();
    store.replicas.as_mut_slice().fill(primary);
}

/// Envelopes are kept for months, so one that expires has long been dispatched and replicated. The newest of a
/// topic stays, or a read would find nothing at all.
pub(super) fn can_prune(state: &State, topic: Topic) -> bool {
    let store = &state.store;
    let mut entries = store.read(store.primary()).filter(|entry| entry.topic == topic);
    let has_successor =
        entries.nth(1).is_some_and(|next| next.id <= state.tailer.dispatched[topic]);
    let fetch = state.session.and_then(|session| session.fetch());
    has_successor
        && store.servers().all(|server| !store.lags(server))
        && fetch.is_none_or(|fetch| fetch.topic != topic || fetch.through > oldest(store, topic))
}

fn oldest(store: &Store, topic: Topic) -> u8 {
    store.read(store.primary()).find(|entry| entry.topic == topic).map_or(0, |entry| entry.id)
}

pub(super) fn prune(store: &mut Store, topic: Topic, story: &mut Story<Event>) {
    let id = oldest(store, topic);
    for row in store.rows.iter_mut().filter(|row| row.id == id) {
        row.fate = Fate::Pruned;
    }
    let primary = store.primary();
    store.replicas.as_mut_slice().fill(primary);
    story.tell(Event::Pruned { entry: Entry { topic, id } });
}
