//! The scenarios to search, and the designs to search them with.
//!
//! A design lists the switches that it turns off. `breaks` names a property that it violates, and a
//! scenario that shows the violation. A mistake of the store or the tailer has no vector, because the
//! runner plays those.

use super::Publish::{A, Any, B, C, Either, Pair};
use super::Wish::{AddA, AddAll, AddB, RemoveA, ResumeA};
use super::{Backend, Bounds, Publish, Switches, Wish, properties};
use crate::define::Definition;
use crate::models::sources::XMTP_BACKEND;

/// What XMTP's backend lacks at the revisions that spec/README.md names.
const CURRENT: &[&str] =
    &["need_dispatched", "recall_dispatched", "skip_lost_ids", "report_pruning"];

/// The `backend` model.
pub fn backend() -> Definition<Backend> {
    let about = "Publishes commit out of order, and a tailer and a stream deliver each topic whole";
    let model = Definition::new("backend", about, Switches::default())
        .revision(XMTP_BACKEND)
        .properties(properties::all())
        .also_holds_with(&[("history_lasts", "off")])
        .gravest(&[
            "no-gap",
            "every-envelope-arrives",
            "ids-unique",
            "topic-prefix",
            "exactly-once",
        ]);
    with_designs(with_scenarios(model))
}

/// Everything reads the primary, a row at a time, and nothing fails.
fn plain(publishes: &[Publish], updates: &[Wish]) -> Bounds {
    Bounds {
        publishes: publishes.into(),
        updates: updates.into(),
        replicas: 0,
        page: 1,
        aborts: 0,
        outages: 0,
    }
}

fn with_scenarios(model: Definition<Backend>) -> Definition<Backend> {
    model
        .scenario(
            "holes",
            "Three publishes on two topics commit in any order, and one may abort",
            Bounds { page: 2, aborts: 1, ..plain(&[A, Either, Either], &[AddAll]) },
        )
        .scenario(
            "cut",
            "Two holes are filled, and a page holds only one",
            plain(&[A, B, C, B], &[AddB]),
        )
        .scenario(
            "replica",
            "One replica lags, and the tailer fails",
            Bounds { replicas: 1, outages: 1, ..plain(&[A, Either, A], &[AddA]) },
        )
        .scenario(
            "servers",
            "Two servers are behind the replica's address, and the tailer fails",
            Bounds { replicas: 2, outages: 1, ..plain(&[A, A], &[AddA]) },
        )
        .scenario(
            "pairs",
            "Two publishes each lock two topics, after one that locks the second",
            Bounds { page: 2, aborts: 1, ..plain(&[B, Pair, Pair], &[AddA]) },
        )
        .scenario(
            "churn",
            "A topic is removed, added from its newest envelope, and added again",
            plain(&[A, A], &[AddA, RemoveA, ResumeA, AddA]),
        )
        .scenario(
            "turns",
            "Two topics catch up a row at a time, and one is removed twice",
            plain(&[A, A, B], &[AddAll, RemoveA, RemoveA]),
        )
        .deep_scenario(
            "deep",
            "Four publishes on any topics, a replica, an abort and a failure",
            Bounds { replicas: 1, aborts: 1, outages: 1, ..plain(&[A, Any, Any, Any], &[AddAll]) },
        )
        .deep_scenario(
            "deep-servers",
            "Three publishes on two topics, two servers, an abort, a failure and a removal",
            Bounds {
                replicas: 2,
                aborts: 1,
                outages: 1,
                ..plain(&[A, Either, Either], &[AddAll, RemoveA, AddA])
            },
        )
        .wide_scenario(
            "wide",
            "Five publishes, two servers, two aborts and two failures",
            Bounds {
                replicas: 2,
                page: 2,
                aborts: 2,
                outages: 2,
                ..plain(&[Any, Pair, Any, Any, Pair], &[AddB, AddAll, RemoveA, ResumeA])
            },
        )
}

fn with_designs(model: Definition<Backend>) -> Definition<Backend> {
    model
        .design("no-topic-lock", "Two publishes on one topic commit in any order", &["topic_locks"])
        .breaks("topic-prefix", "churn")
        .without_vector()
        .design(
            "unsorted-locks",
            "A publish locks its topics in the order of its request",
            &["sorted_locks"],
        )
        .breaks("no-deadlock", "pairs")
        .without_vector()
        .design("no-barrier", "The boundary moves while a publish is open", &["barrier"])
        .breaks("boundary-is-closed", "holes")
        .without_vector()
        .design(
            "holes-last",
            "The tailer reads past its mark before it probes its holes",
            &["holes_first"],
        )
        .breaks("no-gap", "holes")
        .without_vector()
        .design(
            "unfinished-holes",
            "The tailer reads on although the page was full before the last hole",
            &["finish_holes"],
        )
        .breaks("no-gap", "cut")
        .without_vector()
        .design(
            "two-snapshots",
            "The tailer probes its holes in one snapshot, and reads on in another",
            &["one_snapshot"],
        )
        .breaks("no-gap", "holes")
        .without_vector()
        .design("no-holes", "The tailer takes a missing id for an abort", &["keep_holes"])
        .breaks("every-envelope-arrives", "holes")
        .without_vector()
        .design(
            "no-boundary",
            "Nothing closes the hole of a publish that has aborted",
            &["move_boundary"],
        )
        .breaks("holes-close", "holes")
        .without_vector()
        .design(
            "early-recovery",
            "Streams are admitted before the replica shows the new boundary",
            &["await_boundary"],
        )
        .breaks("no-gap", "replica")
        .without_vector()
        .design(
            "forgetful-recovery",
            "A tailer that starts again does not know what was dispatched",
            &["recall_dispatched"],
        )
        .breaks("no-gap", "servers")
        .without_vector()
        .design(
            "head-before-register",
            "A topic's head is read before it is registered",
            &["register_first"],
        )
        .breaks("no-gap", "churn")
        .design(
            "late-switch",
            "A row is dispatched between the check and the switch to current",
            &["atomic_switch"],
        )
        .breaks("no-gap", "churn")
        .design(
            "no-floor",
            "A row that was fetched is sent again when it is dispatched",
            &["check_floor"],
        )
        .breaks("exactly-once", "churn")
        .design("orphan-page", "The page of a removed registration is sent", &["check_generation"])
        .breaks("fenced-by-applied", "churn")
        .design(
            "trust-empty-page",
            "An empty page from a stale server ends the catch-up",
            &["retry_empty_page"],
        )
        .breaks("no-gap", "servers")
        .design(
            "greedy-catch-up",
            "One topic is finished before the next is begun",
            &["take_turns"],
        )
        .breaks("fair-catch-up", "turns")
        .design(
            "trust-head",
            "A stale server gives a head below what has been dispatched",
            &["need_dispatched"],
        )
        .breaks("no-gap", "servers")
        .design("current", "XMTP's backend, as its drafts and source describe it", CURRENT)
        .breaks("no-gap", "servers")
        .without_vector()
        .alternative(
            "lossy-failover",
            "A failover loses a commit, and its id is drawn again",
            &["commits_last", "skip_lost_ids"],
        )
        .breaks("ids-unique", "servers")
        .alternative(
            "silent-pruning",
            "An envelope is pruned, and no read says so",
            &["history_lasts", "report_pruning"],
        )
        .breaks("no-gap", "churn")
}
