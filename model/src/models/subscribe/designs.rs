//! The safeguards, the designs that lack some, and the scenarios that are searched by default.

use super::{Binding, Bounds, Move, Seam, properties};
use crate::define::{Definition, Design, Scenario};
use crate::switches;

switches! {
    /// Hold a topic's live envelopes while a wave owns it (SUB-15)
    gate,
    /// Watch a wave's topics before its ceiling is read (SUB-9)
    gate_before_ceiling,
    /// Read the ceiling of every originator, not of a cached list (SUB-9)
    fresh_originators,
    /// Make the ids of a sequence visible in order (SUB-32)
    ordered_commits,
    /// Drop held envelopes that the scan has sent (SUB-10)
    dedupe_fold,
    /// Drop live envelopes that the scan has sent (SUB-10)
    dedupe_live,
    /// Merge the fold across topics (SUB-12)
    sorted_fold,
    /// Send held envelopes under the wave's tag, not live afterwards (SUB-11)
    fold_in_wave,
    /// Send only rows of topics that the wave still owns (SUB-14)
    scan_checks_owner,
    /// Open only topics that the wave still owns (SUB-16)
    open_checks_owner,
    /// Drop queued envelopes of topics that are no longer watched (SUB-4)
    drop_leftovers,
    /// Keep sending live envelopes while a wave is open (SUB-17)
    live_during_waves,
    /// Acknowledge a Mutate that starts no wave (SUB-5)
    acknowledge_every_mutate,
    /// Acknowledge a wave that has lost all its topics (SUB-18)
    complete_emptied_wave,
    /// Finish open waves after a half-close (SUB-21)
    drain_on_half_close,
    /// End the stream if the live queue overflows (SUB-28)
    fail_on_overflow,
    /// End the stream if a read fails (SUB-27)
    fail_on_read_error,
}

/// Two topics of one sequence, on which nothing fails.
fn calm(binding: Binding, envelopes: u8, moves: &[Move]) -> Bounds {
    Bounds {
        binding,
        topics: 2,
        sequences: 1,
        envelopes,
        moves: moves.into(),
        page: 1,
        queue: envelopes,
        read_failures: false,
        slow_commits: false,
    }
}

/// The `seam` model.
pub fn seam() -> Definition<Seam> {
    use Binding::*;
    use Move::*;
    Definition {
        name: "seam",
        about: "A Subscribe stream joins each topic's history to its live traffic",
        safeguards: Switches::default(),
        properties: properties::all(),
        scenarios: vec![
            Scenario {
                name: "d14n-overlap",
                about: "Two originators; a second wave takes a topic from the first",
                bounds: Bounds { sequences: 2, ..calm(D14n, 3, &[All, Reset]) },
            },
            Scenario {
                name: "d14n-fold",
                about: "One originator; two waves each hold an envelope",
                bounds: calm(D14n, 2, &[All, Reset]),
            },
            Scenario {
                name: "d14n-any",
                about: "Two originators; any two requests",
                bounds: Bounds { sequences: 2, page: 2, ..calm(D14n, 2, &[Any, Any]) },
            },
            Scenario {
                name: "v3-overlap",
                about: "Any request, a re-add below the floor included, follows a wave of two topics",
                bounds: calm(V3, 3, &[All, Any]),
            },
            Scenario {
                name: "v3-kinds",
                about: "Two topic kinds; a topic is added, removed and added again",
                bounds: Bounds { sequences: 2, ..calm(V3, 2, &[Add, Remove, Any]) },
            },
            Scenario {
                name: "faults",
                about: "Reads fail and the live queue overflows",
                bounds: Bounds { queue: 1, read_failures: true, ..calm(D14n, 3, &[Add, Add]) },
            },
            Scenario {
                name: "commits",
                about: "Two writes are in progress at once",
                bounds: Bounds { slow_commits: true, ..calm(V3, 2, &[All]) },
            },
        ],
        deep: vec![
            Scenario {
                name: "deep-d14n",
                about: "Three topics, four envelopes and three waves",
                bounds: Bounds { topics: 3, ..calm(D14n, 4, &[All, Reset, Reset]) },
            },
            Scenario {
                name: "deep-v3",
                about: "Three topics, five envelopes and three waves, one of which takes a topic from another",
                bounds: Bounds { topics: 3, ..calm(V3, 5, &[All, Resume, Add]) },
            },
            Scenario {
                name: "deep-originators",
                about: "Two originators, three envelopes and any second and third request",
                bounds: Bounds { sequences: 2, ..calm(D14n, 3, &[All, Any, Any]) },
            },
        ],
        wide: vec![
            Scenario {
                name: "wide-d14n",
                about: "Three topics and originators, six envelopes, four requests and failures",
                bounds: Bounds {
                    topics: 3,
                    sequences: 3,
                    page: 2,
                    queue: 3,
                    read_failures: true,
                    slow_commits: true,
                    ..calm(D14n, 6, &[Any; 4])
                },
            },
            Scenario {
                name: "wide-v3",
                about: "Three topics of one kind, six envelopes and four requests",
                bounds: Bounds { topics: 3, slow_commits: true, ..calm(V3, 6, &[Any; 4]) },
            },
        ],
        designs: vec![
            Design::REFERENCE,
            Design {
                name: "ceiling-before-gate",
                about: "The ceiling is read before the topic is gated",
                off: &["gate_before_ceiling"],
                breaks: Some(("no-gap", "v3-overlap")),
            },
            Design {
                name: "no-gate",
                about: "Live envelopes overtake a topic's history",
                off: &["gate"],
                breaks: Some(("seam", "v3-overlap")),
            },
            Design {
                name: "no-fold-dedup",
                about: "The fold repeats what the scan sent",
                off: &["dedupe_fold"],
                breaks: Some(("exactly-once", "v3-overlap")),
            },
            Design {
                name: "unsorted-fold",
                about: "The fold is not merged across topics",
                off: &["sorted_fold"],
                breaks: Some(("wave-order", "d14n-fold")),
            },
            Design {
                name: "stale-wave-opens-gate",
                about: "An old wave completes a topic that a newer one owns",
                off: &["open_checks_owner"],
                breaks: Some(("no-gap", "d14n-fold")),
            },
            Design {
                name: "stale-originator-list",
                about: "Replay covers only cached originators",
                off: &["fresh_originators"],
                breaks: Some(("no-gap", "d14n-fold")),
            },
            Design {
                name: "out-of-order-commit",
                about: "Ids become visible out of order",
                off: &["ordered_commits"],
                breaks: Some(("no-gap", "commits")),
            },
            Design {
                name: "drop-on-overflow",
                about: "A full live queue drops an envelope and the stream goes on",
                off: &["fail_on_overflow"],
                breaks: Some(("no-gap", "faults")),
            },
            Design {
                name: "complete-after-scan-error",
                about: "A wave whose read failed is acknowledged all the same",
                off: &["fail_on_read_error"],
                breaks: Some(("no-gap", "faults")),
            },
            Design {
                name: "no-live-dedup",
                about: "A lagging feed repeats what the scan sent",
                off: &["dedupe_live"],
                breaks: Some(("exactly-once", "v3-overlap")),
            },
            Design {
                name: "fold-as-live",
                about: "Held envelopes go out live, behind newer ones of other topics",
                off: &["fold_in_wave"],
                breaks: Some(("live-order", "d14n-fold")),
            },
            Design {
                name: "stale-wave-sends",
                about: "An old wave sends rows of a topic that it has lost",
                off: &["scan_checks_owner"],
                breaks: Some(("tags", "d14n-fold")),
            },
            Design {
                name: "leftover-live",
                about: "A queued envelope goes out live after its topic became history_only",
                off: &["drop_leftovers"],
                breaks: Some(("no-gap", "v3-overlap")),
            },
            Design {
                name: "pause-live",
                about: "Live topics wait while any wave is open",
                off: &["live_during_waves"],
                breaks: Some(("other-topics-flow", "faults")),
            },
            Design {
                name: "silent-mutate",
                about: "A Mutate that starts no wave is not acknowledged",
                off: &["acknowledge_every_mutate"],
                breaks: Some(("markers", "v3-kinds")),
            },
            Design {
                name: "orphan-wave",
                about: "A wave that loses all its topics is forgotten",
                off: &["complete_emptied_wave"],
                breaks: Some(("every-wave-ends", "v3-kinds")),
            },
            Design {
                name: "hasty-close",
                about: "A half-close ends the stream with OK although a wave is open",
                off: &["drain_on_half_close"],
                breaks: Some(("markers", "v3-overlap")),
            },
            Design {
                name: "shipped",
                about: "All of xmtpd's choices together",
                off: &["fresh_originators"],
                breaks: Some(("no-gap", "d14n-fold")),
            },
        ],
    }
}
