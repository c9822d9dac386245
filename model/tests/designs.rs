//! Every design gets the verdict that it is known for, by a schedule of a known length.

use std::collections::BTreeSet;

use lockstep_model::{Model, Query, UsageError, Verdict, models};

/// Model, design, the property that it breaks, and the length of the shortest schedule.
const FAULTY: &[(&str, &str, &str, usize)] = &[
    ("intents", "forget-on-send-error", "agreement", 6),
    ("intents", "no-resend-after-crash", "every-intent-resolves", 3),
    ("intents", "drop-own-proposals", "agreement", 12),
    ("intents", "no-epoch-check", "agreement", 12),
    ("intents", "double-publish", "agreement", 8),
    ("intents", "stream-advances-cursor", "agreement", 9),
    ("intents", "trust-refusal", "at-most-once", 8),
    ("intents", "reapply-swept-write", "at-most-once", 14),
    ("intents", "sweep-shipped-proposal", "acceptable-to-shipped", 5),
    ("intents", "trust-stale-echo", "truthful-result", 15),
    ("intents", "resend-readable-message", "truthful-result", 10),
    ("intents", "no-message-dedup", "at-most-once", 15),
    ("intents", "show-streamed-message", "truthful-result", 18),
    ("intents", "stream-repeats-message", "at-most-once", 5),
    ("intents", "message-overtakes", "message-order", 23),
    ("intents", "queue-in-memory", "queue-survives", 2),
    ("intents", "stuck-on-garbage", "cursor-advances", 2),
    ("intents", "shipped", "agreement", 6),
    ("intents", "current", "agreement", 10),
    ("intents", "settle-by-query", "agreement", 11),
    ("intents", "rebuild-and-remember", "truthful-result", 5),
    ("intents", "gap-in-reads", "agreement", 6),
    ("intents", "torn-step", "agreement", 6),
    ("intents", "false-refusal", "agreement", 6),
    ("intents", "dropped-resend", "every-intent-resolves", 7),
    ("intents", "endless-refusal", "every-intent-resolves", 6),
    ("guard", "unguarded", "no-lost-update", 7),
    ("guard", "preflight-only", "no-lost-update", 7),
    ("guard", "superseded-as-processed", "truthful-result", 6),
    ("guard", "no-expect-absent", "no-lost-update", 7),
    ("guard", "unreadable-passes", "no-lost-update", 7),
    ("guard", "sweep-past-guard", "no-lost-update", 8),
    ("guard", "unreadable-as-mismatch", "superseded-means-mismatch", 2),
    ("guard", "mismatch-costs-attempt", "only-faults-cost-attempts", 6),
    ("guard", "superseded-blocks-queue", "every-intent-resolves", 10),
    ("guard", "shipped", "no-lost-update", 8),
    ("guard", "current", "no-lost-update", 8),
    ("guard", "guard-on-empty", "refused-for-cause", 1),
    ("seam", "ceiling-before-gate", "no-gap", 5),
    ("seam", "no-gate", "seam", 4),
    ("seam", "no-fold-dedup", "exactly-once", 6),
    ("seam", "unsorted-fold", "wave-order", 9),
    ("seam", "stale-wave-opens-gate", "no-gap", 7),
    ("seam", "stale-originator-list", "no-gap", 6),
    ("seam", "out-of-order-commit", "no-gap", 8),
    ("seam", "drop-on-overflow", "no-gap", 8),
    ("seam", "complete-after-scan-error", "no-gap", 3),
    ("seam", "no-live-dedup", "exactly-once", 6),
    ("seam", "fold-as-live", "live-order", 12),
    ("seam", "stale-wave-sends", "tags", 5),
    ("seam", "leftover-live", "no-gap", 7),
    ("seam", "pause-live", "other-topics-flow", 7),
    ("seam", "silent-mutate", "markers", 2),
    ("seam", "orphan-wave", "every-wave-ends", 2),
    ("seam", "hasty-close", "markers", 2),
    ("seam", "history-goes-live", "tags", 6),
    ("seam", "shipped", "no-gap", 6),
    ("seam", "lagging-replica", "no-gap", 4),
    ("seam", "partial-feed", "no-gap", 5),
    ("seam", "pruned-history", "no-gap", 5),
    ("connection", "pong-before-mutate", "mutate-first", 5),
    ("connection", "open-swallows-close", "truthful-open", 1),
    ("connection", "blocking-pong", "no-deadlock", 9),
    ("connection", "any-frame-clears-deadline", "deaf-peer-reaped", 7),
    ("connection", "no-watchdog", "every-message-arrives", 5),
    ("connection", "resume-from-wave-mark", "no-gap", 8),
    ("connection", "resume-from-start", "no-repeat", 9),
    ("connection", "no-pong", "pings-answered", 6),
    ("connection", "pong-behind-mutates", "pongs-go-first", 7),
    ("connection", "add-on-next-call", "mutate-in-place", 5),
    ("connection", "watchdog-misses-pings", "healthy-call-kept", 11),
    ("connection", "no-reconnect", "dials-again", 4),
    ("connection", "one-cursor-filter", "wire-order", 7),
    ("connection", "no-filter", "no-repeat", 8),
    ("connection", "no-node-ping", "idle-call-pinged", 2),
    ("connection", "deadline-outlives-pong", "answering-peer-kept", 7),
    ("connection", "node-leaves-gap", "no-gap", 5),
    ("callbacks", "dispatch-under-lock", "no-deadlock", 4),
    ("callbacks", "lost-on-post-process-error", "every-change-reported", 5),
    ("callbacks", "silent-welcome", "every-change-reported", 3),
    ("callbacks", "failed-read-as-clear", "only-real-changes", 5),
    ("callbacks", "report-before-commit", "only-real-changes", 6),
    ("callbacks", "no-timeout", "sync-ends", 3),
    ("callbacks", "dropped-batch", "latest-value-reported", 3),
    ("callbacks", "late-unguarded-write", "no-lost-update", 9),
    ("callbacks", "non-idempotent-merge", "comes-to-rest", 19),
    ("callbacks", "idempotent-only-merge", "comes-to-rest", 59),
    ("callbacks", "nested-reorder", "reports-in-order", 12),
    ("callbacks", "overlapping-reports", "one-at-a-time", 8),
    ("callbacks", "background-reports", "round-awaits-batch", 4),
    ("callbacks", "shared-timer", "timeout-is-exact", 5),
    ("callbacks", "shipped", "every-change-reported", 2),
    ("callbacks", "current", "latest-value-reported", 3),
    ("registry", "lookahead-split-order", "one-registry", 4),
    ("registry", "lookahead-by-reference", "agreement", 6),
    ("registry", "lookahead-remove-registry", "stays-migrated", 4),
    ("registry", "lookahead-ungated", "agreement", 6),
    ("registry", "lookahead-no-pause", "old-client-pauses", 6),
    ("registry", "committer-authority", "no-write-without-authority", 3),
    ("registry", "early-revocation", "valid-commit-accepted", 11),
    ("registry", "unregister-drops-value", "all-or-nothing", 11),
    ("registry", "await-missing-proposal", "every-commit-judged", 5),
    ("membership", "welcome-before-echo", "no-welcome-without-add", 5),
    ("membership", "welcome-lost-in-crash", "every-listed-member-joins", 5),
    ("membership", "welcome-sent-once", "every-listed-member-joins", 5),
    ("membership", "add-succeeds-at-echo", "truthful-result", 3),
    ("membership", "removed-adder-stops", "every-listed-member-joins", 8),
    ("membership", "repeat-change", "ends-for-cause", 7),
    ("membership", "start-at-log-end", "messages-of-its-stays", 9),
    ("membership", "skip-failed-welcome", "no-welcome-lost", 13),
    ("membership", "stuck-on-invalid-welcome", "ends-active-with-leaf", 11),
    ("membership", "kept-welcome-lost-in-crash", "no-welcome-lost", 6),
    ("membership", "old-welcome-replaces", "good-state-kept", 16),
    ("membership", "old-welcome-revives", "active-only-with-leaf", 19),
    ("membership", "ignore-second-welcome", "ends-active-with-leaf", 17),
    ("membership", "rejoin-erases-messages", "messages-of-its-stays", 14),
    ("membership", "join-before-removal", "messages-of-its-stays", 12),
    ("membership", "drop-early-welcome", "ends-active-with-leaf", 17),
    ("membership", "join-in-log-order", "stays-in-order", 22),
    ("membership", "trust-any-author", "good-state-kept", 14),
    ("membership", "trust-only-old-members", "ends-active-with-leaf", 19),
    ("membership", "drop-welcome-on-lag", "no-welcome-lost", 6),
    ("membership", "overlook-removal", "active-only-with-leaf", 4),
    ("membership", "intents-outlive-removal", "every-intent-ends", 6),
    ("membership", "show-late-message", "messages-of-its-stays", 6),
    ("membership", "show-message-of-old-stay", "truthful-result", 14),
    ("membership", "single-use-key-package", "keys-kept", 6),
    ("membership", "retire-before-upload", "keys-kept", 3),
    ("membership", "erase-keys-by-timer", "keys-kept", 7),
    ("membership", "hoard-keys", "spent-keys-erased", 3),
    ("membership", "silent-fork", "fork-reported", 5),
    ("membership", "fork-never-heals", "forked-member-returns", 18),
    ("membership", "heal-past-anchor", "good-state-kept", 5),
    ("membership", "fork-on-suspicion", "no-false-fork", 3),
    ("membership", "fail-doubtful-intents", "truthful-result", 11),
    ("membership", "lost-key-package", "forked-member-returns", 9),
    ("membership", "reuse-lost-key", "no-key-used-twice", 8),
    ("membership", "shipped", "messages-of-its-stays", 12),
    ("membership", "current", "forked-member-returns", 17),
    ("membership", "false-first-welcome", "active-members-agree", 3),
    ("membership", "dishonest-insider", "active-members-agree", 7),
    ("membership", "slow-adder", "every-listed-member-joins", 11),
    ("backend", "no-topic-lock", "topic-prefix", 4),
    ("backend", "unsorted-locks", "no-deadlock", 4),
    ("backend", "no-barrier", "boundary-is-closed", 5),
    ("backend", "holes-last", "no-gap", 12),
    ("backend", "unfinished-holes", "no-gap", 14),
    ("backend", "two-snapshots", "no-gap", 13),
    ("backend", "no-holes", "every-envelope-arrives", 8),
    ("backend", "no-boundary", "holes-close", 6),
    ("backend", "early-recovery", "no-gap", 13),
    ("backend", "forgetful-recovery", "no-gap", 13),
    ("backend", "head-before-register", "no-gap", 10),
    ("backend", "late-switch", "no-gap", 11),
    ("backend", "no-floor", "exactly-once", 7),
    ("backend", "orphan-page", "fenced-by-applied", 6),
    ("backend", "trust-empty-page", "no-gap", 12),
    ("backend", "greedy-catch-up", "fair-catch-up", 10),
    ("backend", "trust-head", "no-gap", 11),
    ("backend", "current", "no-gap", 11),
    ("backend", "lossy-failover", "ids-unique", 5),
    ("backend", "silent-pruning", "no-gap", 12),
];

/// For each property that no design of its model is known for: the model, a design or a switch to turn
/// off, a scenario in which that breaks the property, and the property.
const ALSO_BROKEN: &[(&str, &str, &str, &str)] = &[
    ("intents", "keep_attempt", "race", "follows-the-log"),
    ("intents", "keep_attempt", "race", "same-value"),
    ("intents", "stream_only_wakes_sync", "window", "messages-shown"),
    ("intents", "keep_attempt", "race", "effect-reported"),
    ("intents", "single_publisher", "race", "legal-transitions"),
    ("intents", "mismatch_is_final", "guarded", "only-faults-cost-attempts"),
    ("intents", "unreadable_fails", "guarded", "faults-cost-attempts"),
    ("intents", "guard_writes", "guarded", "refused-for-cause"),
    ("intents", "skip_superseded", "restore", "publishes-in-order"),
    ("intents", "guarded_write_alone", "guarded", "sends-what-was-asked"),
    ("intents", "save_bytes", "race", "resent-for-cause"),
    ("intents", "exact_message_window", "window", "rebuilt-for-cause"),
    ("intents", "guard_on_publish", "guarded", "no-lost-update"),
    ("intents", "unreadable_is_no_mismatch", "guarded", "superseded-means-mismatch"),
    ("guard", "keep_attempt", "swap", "agreement"),
    ("guard", "check_echo_epoch", "aba", "follows-the-log"),
    ("guard", "check_echo_epoch", "aba", "same-value"),
    ("guard", "stream_only_wakes_sync", "messages", "messages-shown"),
    ("guard", "keep_message_order", "messages", "message-order"),
    ("guard", "credit_swept_write", "peer", "at-most-once"),
    ("guard", "credit_swept_write", "peer", "effect-reported"),
    ("guard", "superseded-as-processed", "aba", "legal-transitions"),
    ("guard", "unreadable-passes", "migrated", "faults-cost-attempts"),
    ("guard", "unguarded", "swap", "refused-for-cause"),
    ("guard", "save_queue", "swap", "queue-survives"),
    ("guard", "superseded-blocks-queue", "aba", "publishes-in-order"),
    ("guard", "sweep-past-guard", "migrated", "sends-what-was-asked"),
    ("guard", "save_bytes", "swap", "resent-for-cause"),
    ("guard", "exact_message_window", "messages", "rebuilt-for-cause"),
    ("guard", "leave_peer_proposals", "peer", "acceptable-to-shipped"),
    ("guard", "skip_garbage", "garbage", "cursor-advances"),
    ("seam", "hasty-close", "half-close", "ends-for-a-cause"),
    ("seam", "drop-on-overflow", "half-close", "ends-when-it-must"),
    ("seam", "complete-after-scan-error", "half-close", "failed-read"),
    ("seam", "hasty-close", "half-close", "half-close-ends"),
    ("seam", "drop-on-overflow", "faults", "every-envelope-arrives"),
    ("seam", "history-goes-live", "v3-any", "nothing-left-behind"),
    ("seam", "out-of-order-commit", "commits", "ids-in-order"),
    ("connection", "blocking-pong", "mutate", "keeps-reading"),
    ("connection", "resume-from-wave-mark", "resume", "truthful-catch-up"),
    ("connection", "no-watchdog", "resume", "catch-up-ends"),
    ("connection", "no-watchdog", "resume", "silent-call-ended"),
    ("connection", "watchdog-misses-pings", "resume", "truthful-ending"),
    ("callbacks", "overlapping-reports", "nested", "round-returns-at-once"),
    ("callbacks", "dispatch-under-lock", "welcome", "no-lock-held"),
    ("callbacks", "dropped-batch", "paths", "catch-up-when-due"),
    ("callbacks", "late-unguarded-write", "paths", "writes-are-guarded"),
    ("callbacks", "non-idempotent-merge", "paths", "writes-only-to-merge"),
    ("registry", "lookahead-ungated", "mixed", "invalid-commit-refused"),
    ("registry", "lookahead-ungated", "mixed", "true-cause"),
    ("registry", "lookahead-no-pause", "raised", "pauses-at-the-floor"),
    ("registry", "committer-authority", "raised", "holds-what-is-permitted"),
    ("registry", "lookahead-split-order", "raised", "one-set-of-rules"),
    ("registry", "lookahead-by-reference", "raised", "careful-sender"),
    ("registry", "await-missing-proposal", "standalone", "judged-once"),
    ("membership", "silent-fork", "restore", "active-members-agree"),
    ("membership", "intents-outlive-removal", "removal", "stopping-ends-intents"),
];

fn violated(model: &str, query: Query) -> Vec<&'static str> {
    let report = Model::named(model).unwrap().check(&query).unwrap();
    report.violations.iter().map(|violation| violation.property).collect()
}

#[test]
fn every_faulty_design_is_found() {
    let mut found = Vec::new();
    for model in models() {
        for design in model.info().designs.iter().filter(|design| design.breaks.is_some()) {
            let report = model.check(&Query::new(design.name).first_violation()).unwrap();
            let violation = report.violations.first().expect(design.name);
            let length = violation.trace.steps.len();
            found.push((model.name(), design.name, violation.property, length));
        }
    }
    assert_eq!(found, FAULTY);
}

#[test]
fn every_sound_design_holds_and_reaches_every_witness() {
    for model in models() {
        for design in model.info().designs.iter().filter(|design| design.breaks.is_none()) {
            let report = model.check(&Query::new(design.name)).unwrap();
            assert_eq!(report.verdict, Verdict::Holds, "{:#?}", report.violations);
            assert!(report.properties.iter().all(|p| p.witnessed), "{:#?}", report.properties);
        }
    }
}

#[test]
fn every_property_can_fail_in_its_own_model() {
    let mut broken: BTreeSet<_> =
        FAULTY.iter().map(|&(model, _, property, _)| (model, property)).collect();
    for &(model, mistake, scenario, property) in ALSO_BROKEN {
        let is_design = FAULTY.iter().any(|row| (row.0, row.1) == (model, mistake));
        let query = if is_design {
            Query::new(mistake)
        } else {
            Query::new("reference").set(mistake, "off")
        };
        let query = query.set("scenario", scenario).property(property).after_violation(1);
        assert_eq!(violated(model, query), [property], "{mistake} in {model}");
        broken.insert((model, property));
    }
    for info in models().iter().map(Model::info) {
        for property in info.properties.iter().filter(|property| property.kind != "witness") {
            let name = property.name;
            assert!(broken.contains(&(info.name, name)), "nothing breaks {name} in {}", info.name);
        }
    }
}

#[test]
fn a_swept_guarded_write_is_also_misreported() {
    let violated = violated("guard", Query::new("sweep-past-guard").set("scenario", "migrated"));
    assert!(violated.contains(&"truthful-result"), "{violated:?}");
}

#[test]
fn aba_is_a_witness_and_no_violation() {
    let query = Query::new("reference").set("scenario", "aba");
    let report = Model::named("guard").unwrap().check(&query).unwrap();
    assert_eq!(report.verdict, Verdict::Holds);
    assert_eq!((report.witnesses[0].name, report.witnesses[0].trace.steps.len()), ("aba", 17));
}

#[test]
fn a_bound_past_what_the_model_can_represent_names_the_maximum() {
    let query = Query::new("reference").set("topics", "4");
    let error = Model::named("seam").unwrap().check(&query).unwrap_err();
    let accepts = "a number from 1 to 3".into();
    assert_eq!(error, UsageError::BadValue { key: "topics", value: "4".into(), accepts });
}

#[test]
fn the_extremes_of_every_bound_can_be_searched() {
    for model in models() {
        let mut tried = 0;
        for bound in &model.info().scenarios[0].bounds {
            let numbers = bound.accepts.strip_prefix("a number from ").unwrap_or_default();
            for value in numbers.split(" to ").filter(|value| !value.is_empty()) {
                let query = Query::new("reference").set(bound.key, value).max_states(5_000);
                let report = model.check(&query).unwrap();
                assert_ne!(report.verdict, Verdict::Violated, "{}={value}", bound.key);
                tried += 1;
            }
        }
        assert!(tried > 0, "no bound of {} was tried", model.name());
    }
}
