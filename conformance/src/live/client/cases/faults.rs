//! Lost requests, lost replies, refusals and crashes (spec/intents.md).

use super::{Case, PAIR, Setup, WINDOW, advance, expect, refuse_further_attempts, send, write};
use crate::areas::client_protocol::Action;
use crate::live::client::group::{ALICE, BOB, CAROL};
use crate::live::client::network::{Fate, Scope, WelcomeFate};
use crate::live::client::stage::provoked;

const REOPENS: Setup = Setup { uses: &["reopen"], ..PAIR };

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-commit-request-lost-once",
        requirements: &["INT-14", "INT-16"],
        setup: PAIR,
        play: |s| s.suffer(BOB, write("b"), Fate::RequestLost, Scope::Next),
    },
    Case {
        id: "client-commit-reply-lost-once",
        requirements: &["INT-5", "INT-10"],
        setup: PAIR,
        play: |s| s.suffer(BOB, write("b"), Fate::ReplyLost, Scope::Next),
    },
    Case {
        id: "client-commit-refused-once",
        requirements: &["INT-14", "INT-16"],
        setup: PAIR,
        play: |s| s.suffer(BOB, write("b"), Fate::Refused, Scope::Next),
    },
    Case {
        id: "client-commit-always-refused",
        requirements: &["INT-11", "INT-14"],
        setup: PAIR,
        play: |s| s.suffer(BOB, write("b"), Fate::Refused, Scope::All),
    },
    Case {
        id: "client-message-always-refused",
        requirements: &["INT-11", "INT-14", "INT-16"],
        setup: PAIR,
        play: |s| s.suffer(BOB, send("m"), Fate::Refused, Scope::All),
    },
    Case {
        // The design `forget-on-send-error`.
        id: "client-lost-ack-of-a-commit",
        requirements: &["INT-5", "INT-11"],
        setup: PAIR,
        play: |s| s.suffer(BOB, write("b"), Fate::ReplyLost, Scope::NextAttempt),
    },
    Case {
        id: "client-message-replies-lost",
        requirements: &["INT-10", "INT-11"],
        setup: PAIR,
        play: |s| s.suffer(BOB, send("m"), Fate::ReplyLost, Scope::NextAttempt),
    },
    Case {
        id: "client-outage-resends-the-same-bytes",
        requirements: &["INT-21"],
        setup: PAIR,
        play: |s| {
            let before = s.gate(BOB).state().sent.len();
            s.suffer(BOB, send("m"), Fate::RequestLost, Scope::NextAttempt)?;
            s.gate(BOB).state().plan.sends = None;
            s.sync(BOB)?;
            let mut attempts = s.gate(BOB).state().sent[before..].to_vec();
            attempts.dedup();
            expect("INT-21", "the number of bob's attempts", 1, attempts.len())
        },
    },
    Case {
        // The design `resend-readable-message`.
        id: "client-readable-message-is-not-failed",
        requirements: &["INT-9", "INT-11"],
        setup: PAIR,
        play: |s| {
            let bob = s.hold(BOB, send("late"))?;
            advance(s, ALICE, WINDOW)?;
            refuse_further_attempts(s, BOB, bob)
        },
    },
    Case {
        id: "client-echo-cannot-be-fetched",
        requirements: &["INT-6", "INT-11", "INT-12"],
        setup: PAIR,
        play: |s| {
            let bob = s.hold(BOB, write("b"))?;
            s.step("bob's next two queries fail");
            s.gate(BOB).state().plan.failing_queries = 2;
            s.release(bob)?;
            s.sync(BOB)?;
            provoked(s.gate(BOB).state().faults > 0, "a query that fails")
        },
    },
    Case {
        id: "client-welcome-is-sent-again",
        requirements: &["INT-15", "MEM-6"],
        setup: PAIR,
        play: |s| {
            s.open(CAROL, None)?;
            s.doom_welcomes(ALICE, WelcomeFate::RequestLost, 1);
            s.run(ALICE, Action::Add { inboxes: s.inboxes(&[CAROL]) })?;
            s.sync(ALICE)?;
            provoked(s.gate(ALICE).state().faults > 0, "a welcome that fails")?;
            s.join_once_welcomed(CAROL, &[ALICE], "INT-15")
        },
    },
    Case {
        id: "client-crash-after-queueing",
        requirements: &["INT-2", "INT-16"],
        setup: Setup { uses: &["reopen", "queue"], ..PAIR },
        play: |s| {
            s.run(BOB, Action::queue("m"))?;
            s.crash()
        },
    },
    Case {
        id: "client-crash-before-the-reply",
        requirements: &["INT-4", "INT-5"],
        setup: REOPENS,
        play: |s| {
            let mut bob = s.hold(BOB, write("b"))?;
            s.store(&mut bob)?;
            s.crash()
        },
    },
    Case {
        // The design `no-resend-after-crash`.
        id: "client-crash-before-the-request-arrives",
        requirements: &["INT-2", "INT-16"],
        setup: REOPENS,
        play: |s| {
            let _never_stored = s.hold(BOB, send("m"))?;
            s.crash()
        },
    },
];
