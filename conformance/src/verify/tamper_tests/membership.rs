use super::{Aimed, check_that_every_rule_can_fail};

const AIMED: &[Aimed] = &[
    ("membership-add-and-join", &[(r#""package":1"#, r#""package":2"#)]),
    ("membership-add-and-join", &[(r#""author":"carol""#, r#""author":"bob""#)]),
    ("membership-add-and-join", &[(r#""i2":"applied""#, r#""i2":"unknown""#)]),
    ("membership-add-and-join", &[(r#""i1":"unknown""#, r#""i1":"failed""#)]),
    ("membership-add-and-join", &[(r#""nonce":1"#, r#""nonce":9"#)]),
    ("membership-no-proof-of-a-fork", &[("applied", "unknown")]),
    ("membership-package-of-the-build", &[(r#""i1":"unknown""#, r#""i1":"applied""#)]),
    ("membership-welcome-is-sent-until-ok", &[(r#""welcomes""#, r#""ignored""#)]),
    ("membership-removed-adder-still-welcomes", &[(r#""welcomes""#, r#""ignored""#)]),
    ("membership-report-libxmtp-409", &[(r#""keys":[1],"shown""#, r#""shown""#)]),
    ("membership-lost-message-then-removal", &[("abandoned", "removed")]),
    ("membership-removal-before-the-second-build", &[("abandoned", "removed")]),
    ("membership-failing-welcome-holds-nothing-up", &[(r#""i1":"applied""#, r#""i1":"unknown""#)]),
    ("membership-late-message#4", &[(r#"["m1"]"#, r#"["m1","m2"]"#)]),
    ("membership-early-welcome-is-kept", &[(r#""kept":[1],"#, "")]),
    ("membership-unknown-version-is-read-again", &[(r#""kept":[1],"#, "")]),
    ("membership-stays-in-order", &[(r#""welcome_cursor":3"#, r#""welcome_cursor":1"#)]),
    ("membership-lost-add-is-resent#4", &[(r#""send""#, r#""ignored""#)]),
    ("membership-newcomer-owed-twice", &[(r#""intent":"i2""#, r#""intent":"i1""#)]),
    ("membership-two-adders", &[("applied", "unknown")]),
];

#[test]
fn every_rule_of_the_monitor_can_fail() {
    check_that_every_rule_can_fail("membership", &["membership"], AIMED);
}
