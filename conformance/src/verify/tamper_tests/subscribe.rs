use super::{Aimed, check_that_every_rule_can_fail};

const AIMED: &[Aimed] = &[
    (
        "subscribe-v3-nothing-after-remove",
        &[(
            r#"{"outputs":[]}"#,
            r#"{"outputs":[{"send":{"envelopes":{"envelopes":[{"topic":"00aa","id":"1"}]}}}]}"#,
        )],
    ),
    ("subscribe-v3-unknown-version", &[("INVALID_ARGUMENT", "ABORTED")]),
    ("subscribe-v3-id-in-use", &[("INVALID_ARGUMENT", "ABORTED")]),
    (
        "subscribe-v3-wave-order",
        &[(
            r#"{"topic":"00bb","sequence":0,"id":"1"},{"topic":"00aa","sequence":0,"id":"2"}"#,
            r#"{"topic":"00aa","sequence":0,"id":"2"},{"topic":"00bb","sequence":0,"id":"1"}"#,
        )],
    ),
    (
        "subscribe-v3-frames-split",
        &[(r#"]}}},{"send":{"envelopes":{"tag":"1","envelopes":["#, ",")],
    ),
    ("subscribe-v3-oversized", &[(r#""id":"2","size":26214400"#, r#""id":"1","size":26214401"#)]),
    ("subscribe-v3-add-during-history", &[("INVALID_ARGUMENT", "ABORTED")]),
    ("subscribe-v3-shutdown", &[("UNAVAILABLE", "ABORTED")]),
    ("subscribe-v3-short-topic", &[("INVALID_ARGUMENT", "ABORTED")]),
    ("subscribe-v3-silent-client-is-reaped", &[(r#"{"end":"DEADLINE_EXCEEDED"}"#, "")]),
    ("subscribe-v3-silent-client-is-reaped", &[("DEADLINE_EXCEEDED", "CANCELLED")]),
    ("subscribe-v3-unserved-kind", &[("INVALID_ARGUMENT", "ABORTED")]),
    ("subscribe-v3-overflow", &[(r#"{"end":"ABORTED"}"#, "")]),
    ("subscribe-v3-adds-past-limit", &[("RESOURCE_EXHAUSTED", "ABORTED")]),
    ("subscribe-v3-fresh-nonces", &[(r#"{"ping":"2"}"#, r#"{"ping":"1"}"#)]),
    ("subscribe-v3-no-needless-frames", &[(r#"live":["00aa","#, r#"live":["00aa","00aa","#)]),
    (
        "subscribe-v3-re-add-at-floor",
        &[(r#"{"send":{"catchup_complete":"2"}}"#, r#"{"end":"PERMISSION_DENIED"}"#)],
    ),
    ("subscribe-v3-history-is-pinned", &[(r#""ceiling":{"0":"2"}"#, r#""ceiling":{"0":"9"}"#)]),
    ("subscribe-v3-stalled-reader", &[(r#"{"end":"UNAVAILABLE"}"#, "")]),
];

#[test]
fn every_rule_of_the_monitor_can_fail() {
    check_that_every_rule_can_fail("subscribe", &["seam"], AIMED);
}
