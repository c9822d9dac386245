use super::{Aimed, check_that_every_rule_can_fail};

const AIMED: &[Aimed] = &[
    (
        "connection-v3-wire-order",
        &[(
            r#"{"envelope":{"topic":"00bb","sequence":0,"id":"1"}},{"envelope":{"topic":"00aa","sequence":0,"id":"2"}}"#,
            r#"{"envelope":{"topic":"00aa","sequence":0,"id":"2"}},{"envelope":{"topic":"00bb","sequence":0,"id":"1"}}"#,
        )],
    ),
    (
        "connection-v3-wire-order",
        &[(r#"{"envelope":{"topic":"00bb""#, r#"{"envelope":{"topic":"00cc""#)],
    ),
    ("connection-v3-wire-order", &[(r#""mutate_id":"1""#, r#""mutate_id":"0""#)]),
    ("connection-v3-junk-is-skipped#8", &[("[]", r#"[{"disconnected":"junk"}]"#)]),
    ("connection-v3-junk-is-skipped#4", &[("[]", r#"[{"disconnected":"marker"}]"#)]),
    ("connection-v3-pings-are-not-silence#7", &[("[]", r#"[{"disconnected":"silent"}]"#)]),
    ("connection-v3-unanswered-ping#1", &[(r#"{"disconnected":"silent"}"#, ""), (r#""dial""#, "")]),
    ("connection-v3-changes-in-place", &[(r#""removes":["00aa"]"#, r#""removes":[]"#)]),
    ("connection-v3-any-ending-reconnects", &[("disconnected", "ended")]),
    ("connection-v3-gives-up-on-unimplemented", &[("ended", "disconnected")]),
    ("connection-v3-starts-at-cursor", &[(r#"{"0":"2"}"#, "{}"), (r#""id":"3""#, r#""id":"2""#)]),
    ("connection-v3-caught-up-after-history", &[(r#""connected""#, r#""connected","caught_up""#)]),
    ("connection-v3-reports-are-due", &[(r#""caught_up""#, "")]),
    ("connection-v3-half-close-flushes", &[(r#""half_close""#, "")]),
    ("connection-v3-pong-goes-first", &[(r#"{"pong":"1"}"#, r#"{"mutate":{}}"#)]),
    ("connection-v3-wake-replaces-a-dead-call", &[(r#"{"disconnected":"silent"}"#, "")]),
];

#[test]
fn every_rule_of_the_monitor_can_fail() {
    check_that_every_rule_can_fail("connection", &["connection"], AIMED);
}
