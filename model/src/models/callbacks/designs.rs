//! The scenarios to search, and the designs to search them with.
//!
//! A design lists the switches that it turns off. `breaks` names a property that it violates, and a
//! scenario that shows the violation.

use super::{Bounds, Callbacks, Host, Switches, bounds, properties};
use crate::define::Definition;
use crate::models::sources::{LIBXMTP, LIBXMTP_REBUILT, XMTP_SPECS};

/// What libxmtp lacks at the revision that spec/README.md names.
const SHIPPED: &[&str] = &[
    "report_welcome",
    "survive_late_failure",
    "timeout",
    "catch_up",
    "one_queue",
    "one_at_a_time",
];

/// What the events of XMTP's later drafts lack. No round waits for them, so they need no timeout.
const CURRENT: &[&str] = &["wait_for_batch", "timeout", "catch_up", "unbounded_queue"];

/// What a scenario has unless it says otherwise: one host that answers one change.
const PLAIN: Bounds = Bounds {
    members: 1,
    groups: 1,
    changes: 1,
    host: Host::Merge,
    welcome: false,
    stream: false,
    faults: 0,
    rewrites: 0,
    empty_welcome: false,
    overlap: false,
};

/// The `callbacks` model.
pub fn callbacks() -> Definition<Callbacks> {
    Definition::new(
        "callbacks",
        "Hosts are told of changes, and write back from inside the callback",
        Switches::default(),
    )
    .revision(LIBXMTP)
    .properties(properties::all())
    .gravest(&[
        "no-lost-update",
        "no-deadlock",
        "sync-ends",
        "every-change-reported",
        "only-real-changes",
        "latest-value-reported",
        "reports-in-order",
        "comes-to-rest",
        "one-at-a-time",
    ])
    .dependent_bounds(bounds::fit)
    .scenario(
        "welcome",
        "A member joins and listens, through two faults",
        Bounds { changes: 2, host: Host::Listen, welcome: true, faults: 2, ..PLAIN },
    )
    .scenario(
        "paths",
        "A host writes back, while syncs and a stream bring changes",
        Bounds { changes: 2, stream: true, faults: 1, ..PLAIN },
    )
    .scenario("echo", "A host answers one change", PLAIN)
    .scenario("rivals", "Two hosts answer one change", Bounds { members: 2, ..PLAIN })
    .scenario(
        "merge",
        "Two hosts merge into one field, through a fault",
        Bounds { members: 2, changes: 2, faults: 1, ..PLAIN },
    )
    .scenario(
        "two-groups",
        "Three changes, and callbacks on two groups that each write to the other",
        Bounds { groups: 2, changes: 3, host: Host::Cross, ..PLAIN },
    )
    .scenario(
        "nested",
        "A callback's own write brings changes, and a second report would have room to run",
        Bounds { changes: 2, overlap: true, ..PLAIN },
    )
    .scenario(
        "rewrites",
        "A member joins an empty group, and the peer repeats and clears values, through two faults",
        Bounds { welcome: true, empty_welcome: true, rewrites: 2, faults: 2, ..PLAIN },
    )
    .scenario(
        "late-cross",
        "Callbacks on two groups each write to the other, through a fault",
        Bounds { groups: 2, changes: 2, host: Host::Cross, faults: 1, ..PLAIN },
    )
    .scenario(
        "two-faults",
        "A host writes back, through two faults",
        Bounds { changes: 2, faults: 2, ..PLAIN },
    )
    .deep_scenario(
        "deep",
        "Two hosts join and merge two changes, with streams and two faults",
        Bounds { members: 2, changes: 2, welcome: true, stream: true, faults: 2, ..PLAIN },
    )
    .wide_scenario(
        "wide",
        "Two hosts and two groups, with four changes and three faults",
        Bounds {
            members: 2,
            groups: 2,
            changes: 4,
            welcome: true,
            stream: true,
            faults: 3,
            ..PLAIN
        },
    )
    .design(
        "dispatch-under-lock",
        "The callback runs under the group's lock, and writes back",
        &["unlock_first"],
    )
    .breaks("no-deadlock", "paths")
    .design(
        "lost-on-post-process-error",
        "A failure after the commit discards the change",
        &["survive_late_failure"],
    )
    .breaks("every-change-reported", "welcome")
    .design("silent-welcome", "Joining reports nothing", &["report_welcome"])
    .breaks("every-change-reported", "welcome")
    .seen("every-change-reported", LIBXMTP_REBUILT, "client-callback-hears-of-joining")
    .design(
        "failed-read-as-clear",
        "A failed read is reported as a cleared field",
        &["need_both_reads"],
    )
    .breaks("only-real-changes", "welcome")
    .design(
        "report-before-commit",
        "A change is recorded although its transaction rolls back",
        &["record_after_commit"],
    )
    .breaks("only-real-changes", "welcome")
    .design("no-timeout", "A stuck callback stalls its sync", &["timeout"])
    .breaks("sync-ends", "welcome")
    .seen("sync-ends", LIBXMTP_REBUILT, "client-callback-times-out")
    .design(
        "dropped-batch",
        "Nothing follows a timeout or a crash until the field changes again",
        &["catch_up"],
    )
    .breaks("latest-value-reported", "paths")
    .design(
        "late-unguarded-write",
        "An abandoned callback writes, unguarded, after a later one",
        &["guard_late_writes"],
    )
    .breaks("no-lost-update", "paths")
    .design("non-idempotent-merge", "A host chases its own echo", &["idempotent_merge"])
    .breaks("comes-to-rest", "echo")
    .design(
        "idempotent-only-merge",
        "Two hosts each insist on their own value",
        &["commutative_merge"],
    )
    .breaks("comes-to-rest", "rivals")
    .design(
        "nested-reorder",
        "A callback's own sync reports ahead of the waiting batch",
        &["one_queue"],
    )
    .breaks("reports-in-order", "paths")
    .seen("reports-in-order", LIBXMTP_REBUILT, "client-callback-write-is-reported-last")
    .design(
        "overlapping-reports",
        "A callback's own sync reports its batch while that callback is still running",
        &["one_at_a_time"],
    )
    .breaks("one-at-a-time", "nested")
    .seen("one-at-a-time", LIBXMTP_REBUILT, "client-callback-writes-to-its-group")
    .design(
        "background-reports",
        "A round returns while its batch is still being reported",
        &["wait_for_batch"],
    )
    .breaks("round-awaits-batch", "echo")
    .design("shared-timer", "The reports of a batch share one timeout", &["timer_per_report"])
    .breaks("timeout-is-exact", "welcome")
    .design("shipped", "All of libxmtp's choices together", SHIPPED)
    .breaks("every-change-reported", "welcome")
    .design("current", "XMTP's events, as its later drafts describe them", CURRENT)
    .breaks("latest-value-reported", "paths")
    .describes(XMTP_SPECS)
    .without_vector()
}
