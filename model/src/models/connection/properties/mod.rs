//! The claims of spec/connection.md, and those of spec/subscribe.md about the node's timers.
//!
//! Time passes only while nothing else can move. So "as soon as it can" is said here as "before time
//! passes".
//!
//! Some claims forbid a kind of output. A function below each such claim says which: it looks at one
//! output of the client, and at what was observed before it. No state holds the outputs, so
//! `Violations` remembers whether that function has ever said yes.

mod calls;
mod delivery;
mod requests;
mod timers;

use super::observer::Observer;
use super::{Action, Connection, Cursors, Fault, Link, Output};
use crate::define::{Property, Set, Topic};

pub(super) fn all() -> Vec<Property<Connection>> {
    vec![
        requests::mutate_first(),
        calls::truthful_open(),
        delivery::no_deadlock(),
        timers::deaf_peer_reaped(),
        delivery::no_gap(),
        delivery::no_repeat(),
        delivery::every_message_arrives(),
        delivery::wire_order(),
        delivery::keeps_reading(),
        delivery::truthful_catch_up(),
        delivery::catch_up_ends(),
        requests::pings_answered(),
        requests::pongs_go_first(),
        requests::mutate_in_place(),
        calls::healthy_call_kept(),
        calls::silent_call_ended(),
        calls::truthful_ending(),
        calls::dials_again(),
        timers::idle_call_pinged(),
        timers::answering_peer_kept(),
    ]
}

/// For each function of the same name, whether it has ever been true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Violations {
    precedes_first_mutate: bool,
    answers_no_ping: bool,
    overtakes_pong: bool,
    is_wrong_mutate: bool,
    opens_falsely: bool,
    leaves_gap: bool,
    is_unwanted: bool,
    catches_up_falsely: bool,
}

/// The violations so far, and those of one more output of the client.
pub(super) fn judge_output(seen: &Observer, log: &[Topic], output: Output) -> Violations {
    let mut violations = seen.violations;
    violations.precedes_first_mutate |= requests::precedes_first_mutate(seen, output);
    violations.answers_no_ping |= requests::answers_no_ping(seen, output);
    violations.overtakes_pong |= requests::overtakes_pong(seen, output);
    violations.is_wrong_mutate |= requests::is_wrong_mutate(seen, output);
    violations.opens_falsely |= calls::opens_falsely(seen, output);
    violations.leaves_gap |= delivery::leaves_gap(seen, log, output);
    violations.is_unwanted |= delivery::is_unwanted(seen, log, output);
    violations.catches_up_falsely |= delivery::catches_up_falsely(seen, output);
    violations
}

/// What the liveness properties assume.
const KEEP_GOING: (&str, fn(&Action) -> bool) =
    ("client, node and clock keep going; a link that has failed need not recover", |action| {
        use Action::*;
        matches!(action, Dial | Pull | Serve(_) | Complete(_) | Read | Tick)
    });

/// The ids of the messages of `topic`, in order.
pub(super) fn ids_of(log: &[Topic], topic: Topic) -> impl Iterator<Item = u8> {
    (1..).zip(log).filter(move |&(_, &logged)| logged == topic).map(|(id, _)| id)
}

/// The topics that a Mutate with these cursors adds.
pub(super) fn added_by(cursors: Cursors) -> Set<Topic> {
    Topic::all().filter(|topic| cursors[topic.index()].is_some()).collect()
}

/// Whether what the node sends reaches the client.
fn carries_frames(link: &Link) -> bool {
    matches!(link.fault, None | Some(Fault::Stalled))
}
