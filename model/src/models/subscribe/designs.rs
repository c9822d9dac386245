//! The model's definition: the scenarios that are searched, and the designs that are compared.

use super::{Binding, Bounds, Move, Seam, Switches, bounds, properties};
use crate::define::Definition;
use crate::models::sources::XMTPD;

/// The `seam` model.
pub fn seam() -> Definition<Seam> {
    let about = "A Subscribe stream joins each topic's history to its live traffic";
    let model = Definition::new("seam", about, Switches::default())
        .revision(XMTPD)
        .properties(properties::all())
        .gravest(&["no-gap", "every-envelope-arrives", "exactly-once", "every-wave-ends"])
        .dependent_bounds(bounds::fit);
    with_designs(with_scenarios(model))
}

fn with_scenarios(model: Definition<Seam>) -> Definition<Seam> {
    use Binding::*;
    use Move::*;
    model
        .scenario(
            "d14n-overlap",
            "Two originators; a second wave takes a topic from the first",
            Bounds { sequences: 2, ..calm(D14n, 3, &[All, Reset]) },
        )
        .scenario(
            "d14n-fold",
            "One originator; two waves each hold an envelope",
            calm(D14n, 2, &[All, Reset]),
        )
        .scenario(
            "d14n-any",
            "Two originators; any two requests",
            Bounds { sequences: 2, page: 2, ..calm(D14n, 2, &[Any, Any]) },
        )
        .scenario(
            "v3-overlap",
            "Any request, a re-add below the floor included, follows a wave of two topics",
            calm(V3, 3, &[All, Any]),
        )
        .scenario(
            "v3-kinds",
            "Two topic kinds; a topic is added, removed and added again",
            Bounds { sequences: 2, ..calm(V3, 2, &[Add, Remove, Any]) },
        )
        .scenario(
            "faults",
            "Reads fail and the live queue overflows",
            Bounds { queue: 1, read_failures: true, ..calm(D14n, 3, &[Add, Add]) },
        )
        .scenario(
            "commits",
            "Two writes are in progress at once",
            Bounds { slow_commits: true, ..calm(V3, 2, &[All]) },
        )
        .scenario(
            "v3-any",
            "Any three requests, and reads that fail",
            Bounds { read_failures: true, ..calm(V3, 1, &[Any; 3]) },
        )
        .scenario(
            "half-close",
            "The client half-closes after two adds; reads fail and the live queue overflows",
            Bounds { queue: 1, read_failures: true, ..calm(V3, 2, &[Add, Add, Close]) },
        )
        .scenario(
            "pages",
            "A wave of three topics reads a full page, and then another",
            Bounds { topics: 3, page: 2, ..calm(D14n, 3, &[All]) },
        )
        .deep_scenario(
            "deep-d14n",
            "Three topics, five envelopes and three waves",
            Bounds { topics: 3, ..calm(D14n, 5, &[All, Reset, Reset]) },
        )
        .deep_scenario(
            "deep-v3",
            "Three topics, five envelopes and three waves, one of which takes a topic from another",
            Bounds { topics: 3, ..calm(V3, 5, &[All, Resume, Add]) },
        )
        .deep_scenario(
            "deep-originators",
            "Two originators, three envelopes and any second and third request",
            Bounds { sequences: 2, ..calm(D14n, 3, &[All, Any, Any]) },
        )
        .wide_scenario(
            "wide-d14n",
            "Three topics and originators, six envelopes, four requests and failures",
            Bounds {
                topics: 3,
                sequences: 3,
                page: 2,
                queue: 3,
                read_failures: true,
                slow_commits: true,
                ..calm(D14n, 6, &[Any; 4])
            },
        )
        .wide_scenario(
            "wide-v3",
            "Three topics of one kind, six envelopes and four requests",
            Bounds { topics: 3, slow_commits: true, ..calm(V3, 6, &[Any; 4]) },
        )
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

/// Each design makes one mistake, and names the property that catches it.
fn with_designs(model: Definition<Seam>) -> Definition<Seam> {
    model
        .design(
            "ceiling-before-gate",
            "The ceiling is read before the topic is gated",
            &["gate_before_ceiling"],
        )
        .breaks("no-gap", "v3-overlap")
        .design("no-gate", "Live envelopes overtake a topic's history", &["gate"])
        .breaks("seam", "v3-overlap")
        .design("no-fold-dedup", "The fold repeats what the scan sent", &["dedupe_fold"])
        .breaks("exactly-once", "v3-overlap")
        .design("unsorted-fold", "The fold is not merged across topics", &["sorted_fold"])
        .breaks("wave-order", "d14n-fold")
        .design(
            "stale-wave-opens-gate",
            "An old wave completes a topic that a newer one owns",
            &["open_checks_owner"],
        )
        .breaks("no-gap", "d14n-fold")
        .design(
            "stale-originator-list",
            "Replay covers only cached originators",
            &["fresh_originators"],
        )
        .breaks("no-gap", "d14n-fold")
        .seen("no-gap", XMTPD, "node-unnamed-originator")
        .design("out-of-order-commit", "Ids become visible out of order", &["ordered_commits"])
        .breaks("no-gap", "commits")
        .design(
            "drop-on-overflow",
            "A full live queue drops an envelope and the stream goes on",
            &["fail_on_overflow"],
        )
        .breaks("no-gap", "faults")
        .design(
            "complete-after-scan-error",
            "A wave whose read failed is acknowledged all the same",
            &["fail_on_read_error"],
        )
        .breaks("no-gap", "faults")
        .design("no-live-dedup", "A lagging feed repeats what the scan sent", &["dedupe_live"])
        .breaks("exactly-once", "v3-overlap")
        .design(
            "fold-as-live",
            "Held envelopes go out live, behind newer ones of other topics",
            &["fold_in_wave"],
        )
        .breaks("live-order", "d14n-fold")
        .design(
            "stale-wave-sends",
            "An old wave sends rows of a topic that it has lost",
            &["scan_checks_owner"],
        )
        .breaks("tags", "d14n-fold")
        .design(
            "leftover-live",
            "A queued envelope goes out live after its topic became history_only",
            &["drop_leftovers"],
        )
        .breaks("no-gap", "v3-overlap")
        .design("pause-live", "Live topics wait while any wave is open", &["live_during_waves"])
        .breaks("other-topics-flow", "faults")
        .design(
            "silent-mutate",
            "A Mutate that starts no wave is not acknowledged",
            &["acknowledge_every_mutate"],
        )
        .breaks("markers", "v3-kinds")
        .design(
            "orphan-wave",
            "A wave that loses all its topics is forgotten",
            &["complete_emptied_wave"],
        )
        .breaks("every-wave-ends", "v3-kinds")
        .design(
            "hasty-close",
            "A half-close ends the stream with OK although a wave is open",
            &["drain_on_half_close"],
        )
        .breaks("markers", "v3-overlap")
        .design(
            "history-goes-live",
            "A history_only topic stays on the stream after its wave",
            &["end_history_only"],
        )
        .breaks("tags", "v3-any")
        .design("shipped", "All of xmtpd's choices together", &["fresh_originators"])
        .breaks("no-gap", "d14n-fold")
        .alternative(
            "lagging-replica",
            "Reads go to a replica that is behind the feed",
            &["fresh_reads"],
        )
        .breaks("no-gap", "d14n-fold")
        .alternative("partial-feed", "The live feed leaves a sequence out", &["feed_covers_all"])
        .breaks("no-gap", "d14n-any")
        .alternative("pruned-history", "Old envelopes go while a client is away", &["keep_history"])
        .breaks("no-gap", "d14n-fold")
}
