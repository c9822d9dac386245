//! The safeguards, the designs that lack some, and the scenarios that are searched by default.

use super::{Bounds, Callbacks, Host, properties};
use crate::define::{Definition, Design, Scenario};
use crate::switches;

switches! {
    /// Free the round's lock before the first report (CBK-3)
    unlock_first,
    /// Record a change only once its transaction has committed (CBK-2)
    record_after_commit,
    /// Record nothing unless both reads succeeded (CBK-8)
    need_both_reads,
    /// Keep a change through a failure after its commit (CBK-12)
    survive_late_failure,
    /// Count joining as a change (CBK-11)
    report_welcome,
    /// Put every batch behind the changes that already wait (CBK-5)
    one_queue,
    /// Abandon a callback that takes too long (CBK-6)
    timeout,
    /// Report the present value to a host that has missed it (CBK-13)
    catch_up,
    /// In the host, guard the write that an abandoned callback may still make (CBK-14)
    guard_late_writes,
    /// In the host, merge so that merging twice changes nothing more
    idempotent_merge,
    /// In the host, merge so that the order of the two values does not matter
    commutative_merge,
}

/// The `callbacks` model.
pub fn callbacks() -> Definition<Callbacks> {
    Definition {
        name: "callbacks",
        about: "Hosts are told of changes, and write back from inside the callback",
        safeguards: Switches::default(),
        properties: properties::all(),
        scenarios: vec![
            Scenario {
                name: "welcome",
                about: "A member joins and listens, through two faults",
                bounds: Bounds {
                    members: 1,
                    groups: 1,
                    changes: 2,
                    host: Host::Listen,
                    welcome: true,
                    stream: false,
                    faults: 2,
                },
            },
            Scenario {
                name: "paths",
                about: "A host writes back, while syncs and a stream bring changes",
                bounds: Bounds {
                    members: 1,
                    groups: 1,
                    changes: 2,
                    host: Host::Merge,
                    welcome: false,
                    stream: true,
                    faults: 1,
                },
            },
            Scenario {
                name: "echo",
                about: "A host answers one change",
                bounds: Bounds {
                    members: 1,
                    groups: 1,
                    changes: 1,
                    host: Host::Merge,
                    welcome: false,
                    stream: false,
                    faults: 0,
                },
            },
            Scenario {
                name: "rivals",
                about: "Two hosts answer one change",
                bounds: Bounds {
                    members: 2,
                    groups: 1,
                    changes: 1,
                    host: Host::Merge,
                    welcome: false,
                    stream: false,
                    faults: 0,
                },
            },
            Scenario {
                name: "merge",
                about: "Two hosts merge into one field, through a fault",
                bounds: Bounds {
                    members: 2,
                    groups: 1,
                    changes: 2,
                    host: Host::Merge,
                    welcome: false,
                    stream: false,
                    faults: 1,
                },
            },
            Scenario {
                name: "two-groups",
                about: "Three changes, and callbacks on two groups that each write to the other",
                bounds: Bounds {
                    members: 1,
                    groups: 2,
                    changes: 3,
                    host: Host::Cross,
                    welcome: false,
                    stream: false,
                    faults: 0,
                },
            },
        ],
        deep: vec![Scenario {
            name: "deep",
            about: "Two hosts join and merge two changes, with streams and two faults",
            bounds: Bounds {
                members: 2,
                groups: 1,
                changes: 2,
                host: Host::Merge,
                welcome: true,
                stream: true,
                faults: 2,
            },
        }],
        wide: vec![Scenario {
            name: "wide",
            about: "Two hosts and two groups, with four changes and three faults",
            bounds: Bounds {
                members: 2,
                groups: 2,
                changes: 4,
                host: Host::Merge,
                welcome: true,
                stream: true,
                faults: 3,
            },
        }],
        designs: vec![
            Design::REFERENCE,
            Design {
                name: "dispatch-under-lock",
                about: "The callback runs under the group's lock, and writes back",
                off: &["unlock_first"],
                breaks: Some(("no-deadlock", "paths")),
            },
            Design {
                name: "lost-on-post-process-error",
                about: "A failure after the commit discards the change",
                off: &["survive_late_failure"],
                breaks: Some(("every-change-reported", "welcome")),
            },
            Design {
                name: "silent-welcome",
                about: "Joining reports nothing",
                off: &["report_welcome"],
                breaks: Some(("every-change-reported", "welcome")),
            },
            Design {
                name: "failed-read-as-clear",
                about: "A failed read is reported as a cleared field",
                off: &["need_both_reads"],
                breaks: Some(("only-real-changes", "welcome")),
            },
            Design {
                name: "report-before-commit",
                about: "A change is recorded although its transaction rolls back",
                off: &["record_after_commit"],
                breaks: Some(("only-real-changes", "welcome")),
            },
            Design {
                name: "no-timeout",
                about: "A stuck callback stalls its sync",
                off: &["timeout"],
                breaks: Some(("sync-ends", "welcome")),
            },
            Design {
                name: "dropped-batch",
                about: "Nothing follows a timeout or a crash until the field changes again",
                off: &["catch_up"],
                breaks: Some(("latest-value-reported", "paths")),
            },
            Design {
                name: "late-unguarded-write",
                about: "An abandoned callback writes, unguarded, after a later one",
                off: &["guard_late_writes"],
                breaks: Some(("no-lost-update", "paths")),
            },
            Design {
                name: "non-idempotent-merge",
                about: "A host chases its own echo",
                off: &["idempotent_merge"],
                breaks: Some(("comes-to-rest", "echo")),
            },
            Design {
                name: "idempotent-only-merge",
                about: "Two hosts each insist on their own value",
                off: &["commutative_merge"],
                breaks: Some(("comes-to-rest", "rivals")),
            },
            Design {
                name: "nested-reorder",
                about: "A callback's own sync reports ahead of the waiting batch",
                off: &["one_queue"],
                breaks: Some(("reports-in-order", "paths")),
            },
            Design {
                name: "shipped",
                about: "All of libxmtp's choices together",
                off: &[
                    "report_welcome",
                    "survive_late_failure",
                    "timeout",
                    "catch_up",
                    "one_queue",
                ],
                breaks: Some(("every-change-reported", "welcome")),
            },
        ],
    }
}
