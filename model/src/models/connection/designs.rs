//! The safeguards, the designs that lack some, and the scenarios that are searched by default.

use super::{Bounds, Connection, properties};
use crate::define::{Definition, Design, Scenario};
use crate::switches;

switches! {
    /// Send nothing ahead of the initial Mutate (CON-1)
    mutate_first,
    /// Report a call as open only once it has taken that Mutate (CON-2)
    truthful_open,
    /// Keep reading while a Pong waits for room (CON-5)
    pong_never_blocks,
    /// End a call after three keepalives of silence (CON-8)
    watchdog,
    /// Resume each topic from its own last message (CON-12)
    cursor_per_topic,
    /// Remember across calls what the caller has had (CON-13)
    drop_repeats,
    /// On the node, let only a Pong clear the Pong deadline (SUB-23)
    only_pong_clears_deadline,
}

/// The `connection` model.
pub fn connection() -> Definition<Connection> {
    Definition {
        name: "connection",
        about: "A client follows topics over a link that can stall, go silent or break",
        safeguards: Switches::default(),
        properties: properties::all(),
        scenarios: vec![
            Scenario {
                name: "resume",
                about: "Two topics are replayed in any order, through two link faults",
                bounds: Bounds { topics: 2, add: false, messages: 3, faults: 2 },
            },
            Scenario {
                name: "mutate",
                about: "The caller adds a second topic at any time",
                bounds: Bounds { topics: 1, add: true, messages: 3, faults: 2 },
            },
        ],
        deep: vec![Scenario {
            name: "deep",
            about: "Three topics, four messages and three faults",
            bounds: Bounds { topics: 2, add: true, messages: 4, faults: 3 },
        }],
        wide: vec![],
        designs: vec![
            Design::REFERENCE,
            Design {
                name: "pong-before-mutate",
                about: "The client answers a Ping before it has sent its first Mutate",
                off: &["mutate_first"],
                breaks: Some(("mutate-first", "resume")),
            },
            Design {
                name: "open-swallows-close",
                about: "Opening succeeds although the first Mutate was never taken",
                off: &["truthful_open"],
                breaks: Some(("truthful-open", "resume")),
            },
            Design {
                name: "blocking-pong",
                about: "A Pong waits on a full request queue and stops all reading",
                off: &["pong_never_blocks"],
                breaks: Some(("no-deadlock", "mutate")),
            },
            Design {
                name: "any-frame-clears-deadline",
                about: "The node takes any request for the Pong",
                off: &["only_pong_clears_deadline"],
                breaks: Some(("deaf-peer-reaped", "mutate")),
            },
            Design {
                name: "no-watchdog",
                about: "Nothing notices a silent link",
                off: &["watchdog"],
                breaks: Some(("every-message-arrives", "resume")),
            },
            Design {
                name: "resume-from-wave-mark",
                about: "A wave's topics resume from one mark, against a node that replays topic by topic",
                off: &["cursor_per_topic"],
                breaks: Some(("no-gap", "resume")),
            },
            Design {
                name: "resume-from-start",
                about: "A new call starts from the caller's first cursors",
                off: &["drop_repeats"],
                breaks: Some(("no-repeat", "resume")),
            },
        ],
    }
}
