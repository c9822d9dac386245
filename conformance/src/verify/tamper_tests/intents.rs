use super::{Aimed, check_that_every_rule_can_fail};

const AIMED: &[Aimed] = &[
    (
        "guard-same-value-is-published",
        &[(r#""intents":{"i1":"to_publish"}"#, r#""refused":"superseded""#)],
    ),
    ("guard-size-past-limit", &[("too_long", "superseded")]),
    (
        "intents-nothing-holds-nothing-up",
        &[(r#""intent":"i2""#, r#""intent":"i1""#), ("processed", "published")],
    ),
];

#[test]
fn every_rule_of_the_monitor_can_fail() {
    check_that_every_rule_can_fail("intents", &["intents", "guard"], AIMED);
}
