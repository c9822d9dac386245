//! The model's definition: the scenarios that are searched, and the designs that are compared.

use super::{Bounds, Connection, Switches, bounds, properties};
use crate::define::Definition;
use crate::models::sources::XIP_83;

/// The `connection` model.
pub fn connection() -> Definition<Connection> {
    let about = "A client follows topics over a link that can stall, go silent or break";
    let model = Definition::new("connection", about, Switches::default())
        .revision(XIP_83)
        .properties(properties::all())
        .gravest(&["no-gap", "no-deadlock", "every-message-arrives", "no-repeat"])
        .dependent_bounds(bounds::fit);
    with_designs(with_scenarios(model))
}

fn with_scenarios(model: Definition<Connection>) -> Definition<Connection> {
    model
        .scenario(
            "resume",
            "Two topics are replayed in any order, through two link faults",
            Bounds { topics: 2, add: false, add_again: false, messages: 3, faults: 2 },
        )
        .scenario(
            "mutate",
            "The caller adds a second topic at any time",
            Bounds { topics: 1, add: true, add_again: false, messages: 3, faults: 2 },
        )
        .scenario(
            "add-again",
            "The caller moves a topic's cursor past messages that are still on their way",
            Bounds { topics: 1, add: false, add_again: true, messages: 2, faults: 1 },
        )
        .scenario(
            "two-changes",
            "The caller changes its topics twice, so that one Mutate can wait behind another",
            Bounds { topics: 1, add: true, add_again: true, messages: 2, faults: 1 },
        )
        .deep_scenario(
            "deep",
            "Three topics, four messages and three faults",
            Bounds { topics: 2, add: true, add_again: false, messages: 4, faults: 3 },
        )
        .wide_scenario(
            "wide",
            "Three topics, two changes of them, six messages and four faults",
            Bounds { topics: 2, add: true, add_again: true, messages: 6, faults: 4 },
        )
}

/// Each design makes one mistake, and names the property that catches it.
fn with_designs(model: Definition<Connection>) -> Definition<Connection> {
    model
        .design(
            "pong-before-mutate",
            "The client answers a Ping before it has sent its first Mutate",
            &["mutate_first"],
        )
        .breaks("mutate-first", "resume")
        .design(
            "open-swallows-close",
            "Opening succeeds although the first Mutate was never taken",
            &["truthful_open"],
        )
        .breaks("truthful-open", "resume")
        .design(
            "blocking-pong",
            "A Pong waits on a full request queue and stops all reading",
            &["pong_never_blocks"],
        )
        .breaks("no-deadlock", "mutate")
        .design(
            "any-frame-clears-deadline",
            "The node takes any request for the Pong",
            &["only_pong_clears_deadline"],
        )
        .breaks("deaf-peer-reaped", "mutate")
        .design("no-watchdog", "Nothing notices a silent link", &["watchdog"])
        .breaks("every-message-arrives", "resume")
        .design(
            "resume-from-wave-mark",
            "A wave's topics resume from one mark, against a node that replays topic by topic",
            &["cursor_per_topic"],
        )
        .breaks("no-gap", "resume")
        .design(
            "resume-from-start",
            "A new call starts from the caller's first cursors",
            &["drop_repeats"],
        )
        .breaks("no-repeat", "resume")
        .design("no-pong", "The client does not answer Pings", &["answer_pings"])
        .breaks("pings-answered", "resume")
        .design(
            "pong-behind-mutates",
            "A Pong waits until every Mutate has gone",
            &["pong_overtakes"],
        )
        .breaks("pongs-go-first", "mutate")
        .design("add-on-next-call", "An added topic waits for the next call", &["mutate_in_place"])
        .breaks("mutate-in-place", "mutate")
        .design(
            "watchdog-misses-pings",
            "The watchdog takes a call that brings only Pings for a dead one",
            &["ping_resets_watchdog"],
        )
        .breaks("healthy-call-kept", "resume")
        .design("no-reconnect", "The client does not dial again", &["reconnect"])
        .breaks("dials-again", "resume")
        .design(
            "one-cursor-filter",
            "A message is dropped as a repeat if any topic has passed its id",
            &["filter_per_topic"],
        )
        .breaks("wire-order", "resume")
        .design(
            "no-filter",
            "The client trusts the node to send nothing that the caller has had",
            &["filter_by_cursor"],
        )
        .breaks("no-repeat", "add-again")
        .design("no-node-ping", "The node never pings", &["node_pings"])
        .breaks("idle-call-pinged", "resume")
        .design(
            "deadline-outlives-pong",
            "The node keeps its Pong deadline after the Pong has come",
            &["pong_clears_deadline"],
        )
        .breaks("answering-peer-kept", "resume")
        .alternative("node-leaves-gap", "The node leaves a message out", &["node_leaves_no_gap"])
        .breaks("no-gap", "resume")
}
