use super::{Aimed, check_that_every_rule_can_fail};

const AIMED: &[Aimed] = &[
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
    ("subscribe-v3-stalled-reader", &[(r#"{"end":"UNAVAILABLE"}"#, "")]),
];

#[test]
fn every_rule_of_the_monitor_can_fail() {
    check_that_every_rule_can_fail("subscribe", &["seam"], AIMED);
}
