//! The scenarios to search, and the designs to search them with.
//!
//! A design lists the switches that it turns off. `breaks` names a property that it violates, and a
//! scenario that shows the violation.

use super::{Bounds, Callbacks, Host, Switches, properties};
use crate::define::Definition;

/// What libxmtp lacks at the revision that spec/README.md names.
const SHIPPED: &[&str] =
    &["report_welcome", "survive_late_failure", "timeout", "catch_up", "one_queue"];

/// The `callbacks` model.
pub fn callbacks() -> Definition<Callbacks> {
    Definition::new(
        "callbacks",
        "Hosts are told of changes, and write back from inside the callback",
        Switches::default(),
    )
    .properties(properties::all())
    .scenario(
        "welcome",
        "A member joins and listens, through two faults",
        Bounds {
            members: 1,
            groups: 1,
            changes: 2,
            host: Host::Listen,
            welcome: true,
            stream: false,
            faults: 2,
        },
    )
    .scenario(
        "paths",
        "A host writes back, while syncs and a stream bring changes",
        Bounds {
            members: 1,
            groups: 1,
            changes: 2,
            host: Host::Merge,
            welcome: false,
            stream: true,
            faults: 1,
        },
    )
    .scenario(
        "echo",
        "A host answers one change",
        Bounds {
            members: 1,
            groups: 1,
            changes: 1,
            host: Host::Merge,
            welcome: false,
            stream: false,
            faults: 0,
        },
    )
    .scenario(
        "rivals",
        "Two hosts answer one change",
        Bounds {
            members: 2,
            groups: 1,
            changes: 1,
            host: Host::Merge,
            welcome: false,
            stream: false,
            faults: 0,
        },
    )
    .scenario(
        "merge",
        "Two hosts merge into one field, through a fault",
        Bounds {
            members: 2,
            groups: 1,
            changes: 2,
            host: Host::Merge,
            welcome: false,
            stream: false,
            faults: 1,
        },
    )
    .scenario(
        "two-groups",
        "Three changes, and callbacks on two groups that each write to the other",
        Bounds {
            members: 1,
            groups: 2,
            changes: 3,
            host: Host::Cross,
            welcome: false,
            stream: false,
            faults: 0,
        },
    )
    .deep_scenario(
        "deep",
        "Two hosts join and merge two changes, with streams and two faults",
        Bounds {
            members: 2,
            groups: 1,
            changes: 2,
            host: Host::Merge,
            welcome: true,
            stream: true,
            faults: 2,
        },
    )
    .wide_scenario(
        "wide",
        "Two hosts and two groups, with four changes and three faults",
        Bounds {
            members: 2,
            groups: 2,
            changes: 4,
            host: Host::Merge,
            welcome: true,
            stream: true,
            faults: 3,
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
    .design("shipped", "All of libxmtp's choices together", SHIPPED)
    .breaks("every-change-reported", "welcome")
}
