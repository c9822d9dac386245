//! The mistakes that a design can make. None of this is the protocol.
//!
//! Each row of the table is `safeguard => mistake`. A transition asks for the mistake by its name,
//! in a branch of its own. The branches that take more than a line or two are below.

use super::{Client, Event, LIVE, Output};
use crate::define::Story;
use crate::switches;

switches! {
    /// Send nothing ahead of the initial Mutate (CON-1)
    mutate_first => overtakes_first_mutate,
    /// Report a call as open only once it has taken that Mutate (CON-2)
    truthful_open => reports_failed_call_as_open,
    /// Keep reading while a Pong waits for room (CON-5)
    pong_never_blocks => blocks_on_pong,
    /// End a call after three keepalives of silence (CON-8)
    watchdog => waits_for_ever,
    /// Resume each topic from its own last message (CON-12)
    cursor_per_topic => resumes_from_wave_mark,
    /// Remember across calls what the caller has had (CON-13)
    drop_repeats => forgets_deliveries,
    /// On the node, let only a Pong clear the Pong deadline (SUB-23)
    only_pong_clears_deadline => takes_any_request_for_pong,
}

/// `forgets_deliveries`: a new call asks for every topic from its start.
pub(super) fn rewind_topics(client: &mut Client) {
    for followed in client.topics.iter_mut().flatten() {
        followed.resume_from = 0;
    }
}

/// `resumes_from_wave_mark`: a message of one topic moves all the topics of its wave past its id.
/// That would be sound only if the node merged their replays.
pub(super) fn raise_wave_mark(client: &mut Client, tag: u8, id: u8) {
    if tag == LIVE {
        return;
    }
    for followed in client.topics.iter_mut().flatten() {
        if followed.tag == tag {
            followed.resume_from = followed.resume_from.max(id);
        }
    }
}

/// `reports_failed_call_as_open`: opening succeeds, and the failure shows only afterwards.
pub(super) fn open_then_fail(story: &mut Story<Event>) -> Vec<Output> {
    story.tell(Event::Opened {});
    story.tell(Event::NeverOpened {});
    vec![Output::Connected, Output::Disconnected]
}
