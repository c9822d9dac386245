//! The mistakes that a design can make. None of this is the protocol.
//!
//! Each row of the table is `safeguard => mistake`. A transition asks for the mistake by its name,
//! in a branch of its own. The branches that take more than a line or two are below.

use super::session::Step;
use super::terms::LIVE;
use super::{Binding, Cursor, Envelope, Envelopes, Event, Frame, Sequence, Topic};
use crate::define::Set;
use crate::switches;

switches! {
    /// Hold a topic's live envelopes while a wave owns it (SUB-15)
    gate => skips_gate,
    /// Watch a wave's topics before its ceiling is read (SUB-9)
    gate_before_ceiling => gates_after_ceiling,
    /// Read the ceiling of every originator, not of a cached list (SUB-9)
    fresh_originators => caches_originators,
    /// Make the ids of a sequence visible in order (SUB-32)
    ordered_commits => commits_out_of_order,
    /// Drop held envelopes that the scan has sent (SUB-10)
    dedupe_fold => repeats_in_fold,
    /// Drop live envelopes that the scan has sent (SUB-10)
    dedupe_live => repeats_live,
    /// Merge the fold across topics (SUB-12)
    sorted_fold => folds_topic_by_topic,
    /// Send held envelopes under the wave's tag, not live afterwards (SUB-11)
    fold_in_wave => folds_as_live,
    /// Send only rows of topics that the wave still owns (SUB-14)
    scan_checks_owner => sends_lost_topics,
    /// Open only topics that the wave still owns (SUB-16)
    open_checks_owner => opens_lost_topics,
    /// Drop queued envelopes of topics that are no longer watched (SUB-4)
    drop_leftovers => sends_leftovers,
    /// Keep sending live envelopes while a wave is open (SUB-17)
    live_during_waves => pauses_live_topics,
    /// Acknowledge a Mutate that starts no wave (SUB-5)
    acknowledge_every_mutate => omits_acknowledgement,
    /// Acknowledge a wave that has lost all its topics (SUB-18)
    complete_emptied_wave => forgets_emptied_wave,
    /// Finish open waves after a half-close (SUB-21)
    drain_on_half_close => closes_mid_wave,
    /// End the stream if the live queue overflows (SUB-28)
    fail_on_overflow => ignores_overflow,
    /// End the stream if a read fails (SUB-27)
    fail_on_read_error => completes_after_failed_read,
    /// End a history_only registration with its wave (SUB-19)
    end_history_only => keeps_history_topics,

    /// Assume that the live feed follows every sequence; off, it leaves out the last
    feed_covers_all => feed_skips_sequence,
    /// Assume that reads are at least as fresh as the feed; off, they go to a replica that lags
    fresh_reads => reads_lagging_replica,
    /// Assume that history is retained; off, only the newest envelope of a topic can be read
    keep_history => prunes_history,
}

/// `commits_out_of_order`: a write waits only for the earlier writes of its own topic.
pub(super) fn is_first_of_its_topic(envelope: Envelope, uncommitted: &[Envelope]) -> bool {
    !uncommitted.iter().any(|other| other.topic == envelope.topic && other.precedes(envelope))
}

/// `prunes_history`: a topic's envelope goes as soon as it has a successor.
pub(super) fn prune(rows: &mut Envelopes) {
    let all = *rows;
    rows.retain(|row| !all.iter().any(|&other| other.topic == row.topic && row.precedes(other)));
}

/// `gates_after_ceiling`: the feed starts to carry a wave's topics only when its scan has begun.
pub(super) fn watch_late(step: &mut Step, wave: u8) {
    for registration in step.session.topics.iter_mut().flatten() {
        if registration.owner == Some(wave) && !registration.history_only {
            registration.watched = true;
        }
    }
}

/// `caches_originators`: on d14n, the ceiling covers only the originators that had published when
/// the stream read its first ceiling, and those that the wave's cursors name.
pub(super) fn omit_uncached_originators(step: &mut Step, wave: u8, ceiling: &mut Cursor) {
    if step.binding != Binding::D14n {
        return;
    }
    let originators: Set<Sequence> = Sequence::all().filter(|&one| ceiling.id(one) > 0).collect();
    let cached = *step.session.cached_originators.get_or_insert(originators);
    let plan = step.session.wave(wave).plan;
    for sequence in originators.iter() {
        let named = plan.iter().flatten().any(|cursor| cursor.id(sequence) > 0);
        if !cached.contains(sequence) && !named {
            ceiling.0[sequence.index()] = 0;
            step.story.tell(Event::NotCached { sequence });
        }
    }
}

/// `repeats_in_fold` and `repeats_live`: what is at or below a floor is sent too.
pub(super) fn send_ignoring_floors(step: &mut Step, tag: u8, envelopes: Envelopes) {
    for envelope in envelopes {
        step.mark_sent(tag, envelope);
    }
    step.frames.push(Frame::Envelopes(tag, envelopes));
}

/// `opens_lost_topics`: the topics that a wave started with, and that any wave owns now.
pub(super) fn planned_topics(step: &mut Step, wave: u8) -> Set<Topic> {
    let plan = step.session.wave(wave).plan;
    let planned = Topic::all().filter(|topic| plan[topic.index()].is_some());
    planned.filter(|&topic| step.session.owner(topic).is_some()).collect()
}

/// `folds_as_live`: the wave ends first, and what it held follows in the live lane.
pub(super) fn open_then_send_live(step: &mut Step, wave: u8, topics: Set<Topic>) {
    let held = step.take_fold(topics);
    step.open(wave, topics);
    step.send(LIVE, held);
}

/// `pauses_live_topics`: what was held for live topics goes out once no wave is open.
pub(super) fn resume_live_topics(step: &mut Step) {
    if step.session.waves.is_empty() {
        let paused = step.session.take_held(Topic::all().collect());
        step.send(LIVE, paused);
    }
}

/// `keeps_history_topics`: `history_only` is forgotten when the wave ends.
pub(super) fn watch_history_topics(step: &mut Step, topics: Set<Topic>) {
    for topic in topics.iter() {
        if let Some(registration) = &mut step.session.topics[topic.index()] {
            registration.history_only = false;
            registration.watched = true;
        }
    }
}
