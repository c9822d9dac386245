//! What a member must remember, with a crash between learning it and needing it.

use super::adding::outlasts_a_rejoin;
use super::forks::lose_steps;
use super::rejoining::{add_bob_back, end_stay, hide_what_follows};
use super::welcomes::comes_again_after_the_removal;
use super::{REOPENS, catches_up, evict, shows};
use crate::areas::client_protocol::{Action, Outcome};
use crate::live::client::cases::{Case, PAIR, Setup, TRIO, expect, send, write};
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE};

pub(in crate::live::client) const CASES: &[Case] = &[
    Case {
        id: "client-restarts-keep-a-departure",
        requirements: &["MEM-20"],
        setup: Setup { uses: &["reopen"], ..TRIO },
        play: |s| {
            let mut late = s.hold(BOB, send("late"))?;
            evict(s, BOB)?;
            s.add(ALICE, BOB)?;
            s.sync(CAROL)?;
            s.crash()?;
            s.store(&mut late)
        },
    },
    Case {
        id: "client-restarts-keep-the-lost-epochs",
        requirements: &["MEM-26", "MEM-27"],
        setup: REOPENS,
        play: |s| {
            lose_steps(s, "MEM-26", |s| {
                s.apply(BOB, send("lost"))?;
                s.apply(ALICE, write("a"))?;
                s.sync(BOB)?;
                s.apply(BOB, send("lost later"))
            })?;
            s.sync(BOB)?;
            s.restart_between_calls(&[BOB]);
            s.apply(BOB, send("after"))?;
            s.sync(ALICE)?;
            shows(s, ALICE, &["lost", "lost later", "after"], "MEM-27")
        },
    },
    Case {
        id: "client-restarts-keep-two-early-welcomes",
        requirements: &["MEM-15", "MEM-16"],
        setup: REOPENS,
        play: |s| {
            hide_what_follows(s)?;
            for text in ["first", "second"] {
                end_stay(s, BOB, text)?;
                s.add(ALICE, BOB)?;
            }
            s.join(BOB)?;
            s.step("bob's queries show the whole log");
            s.gate(BOB).state().plan.horizon = None;
            s.restart_between_calls(&[BOB]);
            catches_up(s, BOB, ALICE, "MEM-15")?;
            shows(s, BOB, &["first", "second"], "MEM-15")
        },
    },
    Case {
        id: "client-restarts-keep-an-owed-welcome",
        requirements: &["MEM-6", "MEM-8"],
        setup: REOPENS,
        play: |s| {
            s.restart_between_calls(&[BOB]);
            outlasts_a_rejoin(s)
        },
    },
    Case {
        id: "client-restarts-keep-a-removal",
        requirements: &["MEM-1", "MEM-11", "MEM-13"],
        setup: REOPENS,
        play: |s| {
            s.restart_between_calls(&[CAROL]);
            comes_again_after_the_removal(s)
        },
    },
    Case {
        id: "client-restarts-keep-the-introductions",
        requirements: &["MEM-14", "MEM-17"],
        setup: REOPENS,
        play: |s| {
            s.restart_between_calls(&[BOB, CAROL, DAVE]);
            add_bob_back(s, &[CAROL, DAVE])
        },
    },
    Case {
        id: "client-restarts-keep-the-outcomes",
        requirements: &["MEM-14", "MEM-19"],
        setup: Setup { uses: &["reopen", "queue", "idempotency-key"], ..PAIR },
        play: |s| {
            let message = Action::Queue { text: "m".into(), key: Some("k".into()) };
            s.run(BOB, message.clone())?;
            evict(s, BOB)?;
            s.restart_between_calls(&[BOB]);
            s.sync(BOB)?;
            s.add(ALICE, BOB)?;
            catches_up(s, BOB, ALICE, "MEM-14")?;
            // Only the repeat of a key tells how a call from before a crash has ended.
            expect("MEM-19", "what bob is told", Outcome::Failed, s.run(BOB, message)?.outcome)
        },
    },
];
