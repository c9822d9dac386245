use super::{Aimed, check_that_every_rule_can_fail};

const AIMED: &[Aimed] = &[
    ("callbacks-same-value", &[(r#"{"call":{"call":1,"old":null,"new":"a"}}"#, r#"{"done":1}"#)]),
    (
        "callbacks-other-component-malformed",
        &[(r#"{"call":{"call":1,"old":null,"new":"a"}}"#, r#"{"done":1}"#)],
    ),
    ("callbacks-unregistered", &[("[]", r#"["read"]"#)]),
];

#[test]
fn every_rule_of_the_monitor_can_fail() {
    check_that_every_rule_can_fail("callbacks", &["callbacks"], AIMED);
}
