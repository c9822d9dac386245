use super::{Aimed, check_that_every_rule_can_fail};

const AIMED: &[Aimed] = &[
    (
        "connection-v3-wire-order",
        &[(
            r#"{"envelope":{"topic":"00bb","sequence":0,"id":"1"}},{"envelope":{"topic":"00aa","sequence":0,"id":"2"}}"#,
            r#"{"envelope":{"topic":"00aa","sequence":0,"id":"2"}},{"envelope":{"topic":"00bb","sequence":0,"id":"1"}}"#,
        )],
    ),
    ("connection-v3-junk-is-skipped", &[("[]", r#"[{"disconnected":"junk"}]"#)]),
    ("connection-v3-half-close-flushes", &[(r#""half_close""#, "")]),
    ("connection-v3-pong-goes-first", &[(r#"{"pong":"1"}"#, r#"{"mutate":{}}"#)]),
    ("connection-v3-wake-replaces-a-dead-call", &[(r#"{"disconnected":"silent"}"#, "")]),
];

#[test]
fn every_rule_of_the_monitor_can_fail() {
    check_that_every_rule_can_fail("connection", &["connection"], AIMED);
}
