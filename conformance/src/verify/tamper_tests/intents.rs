use super::{Aimed, check_that_every_rule_can_fail};

const AIMED: &[Aimed] = &[
    (
        "guard-same-value-is-published",
        &[(r#""intents":{"i1":"to_publish"}"#, r#""refused":"superseded""#)],
    ),
    (
        "guard-empty-is-not-absent",
        &[(r#""refused":"superseded""#, r#""intents":{"i1":"to_publish"}"#)],
    ),
    (
        "guard-superseded-blocks-nothing",
        &[
            (
                r#"{"kind":"message","sender":"alice","intent":"i3","build":1,"epoch":1,"change":"message"}"#,
                "",
            ),
            (r#""i3":"published""#, r#""i3":"to_publish""#),
        ],
    ),
    ("guard-size-past-limit", &[("too_long", "superseded")]),
    (
        "intents-nothing-holds-nothing-up",
        &[(r#""intent":"i2""#, r#""intent":"i1""#), ("processed", "published")],
    ),
    (
        "intents-outage-is-no-failure#23",
        &[(
            r#"{"value":"s","intents":{"i1":"published"}"#,
            r#"{"value":"s","intents":{"i1":"error"}"#,
        )],
    ),
    ("intents-invalid-own-commit", &[("error", "published")]),
    (
        "intents-invalid-commit-loses-first",
        &[(
            r#"[1],"value":"s","intents":{"i1":"to_publish""#,
            r#"[1],"value":"s","intents":{"i1":"published""#,
        )],
    ),
    ("intents-commit-follows-its-references", &[(r#""kind":"commit""#, r#""kind":"message""#)]),
    ("intents-commit-follows-its-references", &[("committed", "published")]),
    ("intents-busy-at-own-echo", &[("committed", "published")]),
    ("intents-follow-up-finishes-all", &[("processed", "committed")]),
    ("guard-reports-the-failing-value", &[(r#""i1":"b""#, r#""i1":"c""#)]),
    (
        "guard-reports-the-failing-value",
        &[(r#""c","intents":{"i1":"superseded""#, r#""c","intents":{"i1":"error""#)],
    ),
    (
        "guard-aba-passes",
        &[(r#""b","intents":{"i1":"to_publish""#, r#""b","intents":{"i1":"superseded""#)],
    ),
    (
        "guard-unreadable-spares-unguarded",
        &[(r#""published""#, r#""to_publish""#), (r#""send""#, r#""ignored""#)],
    ),
];

#[test]
fn every_rule_of_the_monitor_can_fail() {
    check_that_every_rule_can_fail("intents", &["intents", "guard"], AIMED);
}
