//! The mistakes that a design can make. None of this is the protocol.
//!
//! Each row of the table is `safeguard => mistake`. A transition asks for the mistake by its name,
//! in a branch of its own. The branches that take more than a line or two are below.

use super::{Cause, Client, Event, LIVE, Output};
use crate::define::Story;
use crate::switches;

switches! {
    /// Send nothing ahead of the initial Mutate (CON-1)
    mutate_first => overtakes_first_mutate,
    /// Report a call as open only once it has taken that Mutate (CON-2)
    truthful_open => reports_failed_call_as_open,
    /// Answer each Ping with a Pong (CON-4)
    answer_pings => ignores_pings,
    /// Keep reading while a Pong waits for room (CON-5)
    pong_never_blocks => blocks_on_pong,
    /// Send an added topic on the open call (CON-6)
    mutate_in_place => defers_adds,
    /// End a call after three keepalives of silence (CON-8)
    watchdog => waits_for_ever,
    /// Take a Ping too as a sign of life (CON-8)
    ping_resets_watchdog => counts_pings_as_silence,
    /// Let a Pong overtake the Mutates that wait (CON-10)
    pong_overtakes => sends_mutates_before_pongs,
    /// Resume each topic from its own last message (CON-12)
    cursor_per_topic => resumes_from_wave_mark,
    /// Compare a message with the cursor of its own topic only (CON-12)
    filter_per_topic => filters_by_highest_cursor,
    /// Remember across calls what the caller has had (CON-13)
    drop_repeats => forgets_deliveries,
    /// Drop a message that is at or below its topic's cursor (CON-13)
    filter_by_cursor => passes_everything_on,
    /// Start another call when one fails (CON-14)
    reconnect => gives_up,
    /// On the node, ping an idle call (SUB-22)
    node_pings => never_pings,
    /// On the node, drop the Pong deadline when the Pong comes (SUB-23)
    pong_clears_deadline => keeps_deadline_after_pong,
    /// On the node, let only a Pong clear the Pong deadline (SUB-23)
    only_pong_clears_deadline => takes_any_request_for_pong,

    /// Assume that the node sends every message above a cursor; off, it leaves out the first (SUB-9)
    node_leaves_no_gap => node_skips_first_message,
}

/// `forgets_deliveries`: a new call asks for every topic from its start.
pub(super) fn rewind_topics(client: &mut Client) {
    for followed in client.topics.iter_mut().flatten() {
        followed.cursor = 0;
    }
}

/// `resumes_from_wave_mark`: a message of one topic marks all the topics of its wave with its id.
pub(super) fn raise_wave_mark(client: &mut Client, tag: u8, id: u8) {
    if tag == LIVE {
        return;
    }
    for followed in client.topics.iter_mut().flatten() {
        if followed.tag == tag {
            followed.wave_mark = followed.wave_mark.max(id);
        }
    }
}

/// `resumes_from_wave_mark`: a new call starts each topic from that mark. That would be sound only if
/// the node merged the replays of a wave's topics.
pub(super) fn skip_to_wave_marks(client: &mut Client) {
    for followed in client.topics.iter_mut().flatten() {
        followed.cursor = followed.cursor.max(followed.wave_mark);
    }
}

/// `filters_by_highest_cursor`: the highest id that the caller has had of any topic.
pub(super) fn highest_cursor(client: &Client) -> u8 {
    client.topics.iter().flatten().map(|followed| followed.cursor).max().unwrap_or(0)
}

/// `reports_failed_call_as_open`: opening succeeds, and the failure shows only afterwards.
pub(super) fn open_then_fail(cause: Cause, story: &mut Story<Event>) -> Vec<Output> {
    story.tell(Event::Opened {});
    story.tell(Event::NeverOpened {});
    vec![Output::Connected, Output::Disconnected(cause)]
}
