//! Long outages, lost logs, bad groups and callers that retry (spec/intents.md, "A whole client").

use bytes::Bytes;
use lockstep_reference::wire::ContentType;

use super::{Case, PAIR, Setup, WINDOW, advance, expect, invite, send, swap, write};
use crate::areas::client_protocol::{Action, Outcome};
use crate::harness::{Judged, Stop, require};
use crate::live::client::group::{ALICE, BOB};
use crate::live::client::history::Who;
use crate::live::client::network::{Fate, Loss, Scope};
use crate::live::client::stage::{Stage, provoked};
use crate::live::client::trial::charge_to;

/// The keys that a reader skips, at most, to reach an envelope.
const FORWARD_DISTANCE: usize = 1000;

const KEYED: Setup = Setup { uses: &["idempotency-key", "reopen"], ..PAIR };

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-refused-messages-spend-keys",
        requirements: &["INT-30"],
        setup: Setup { uses: &["long-refusals"], ..PAIR },
        play: |s| {
            spend_keys(s, FORWARD_DISTANCE + 10, send)?;
            s.apply(BOB, send("at last"))?;
            s.sync(ALICE)?;
            let is_read = s.read(ALICE)?.messages.contains(&"at last".into());
            expect("INT-30", "whether alice reads bob's message after the refusals", true, is_read)
        },
    },
    Case {
        id: "client-refused-writes-spend-keys",
        requirements: &["INT-30"],
        setup: Setup { uses: &["guard", "reopen"], ..PAIR },
        play: |s| {
            // No process sees as many as half of the keys go.
            for _ in 0..3 {
                spend_keys(s, FORWARD_DISTANCE / 3 + 10, |value| swap("s", value))?;
                s.crash()?;
            }
            s.apply(BOB, swap("s", "at last"))?;
            s.sync(ALICE)?;
            expect(
                "INT-30",
                "alice's value after bob's first write that was let through",
                "at last",
                s.read(ALICE)?.value,
            )
        },
    },
    Case {
        id: "client-acknowledged-message-is-lost",
        requirements: &["INT-31"],
        setup: PAIR,
        play: |s| {
            forget(s, send("m"))?;
            let is_read = s.read(ALICE)?.messages.contains(&"m".into());
            expect(
                "INT-31",
                "whether alice reads the message that bob had to resend",
                true,
                is_read,
            )
        },
    },
    Case {
        id: "client-acknowledged-commit-is-lost",
        requirements: &["INT-31"],
        setup: PAIR,
        play: |s| {
            forget(s, write("b"))?;
            expect("INT-31", "alice's value, which bob had to resend", "b", s.read(ALICE)?.value)
        },
    },
    Case {
        id: "client-log-is-lost",
        requirements: &["INT-31"],
        setup: PAIR,
        play: |s| {
            lose_the_log_after(s, 0, false)?;
            nobody_goes_on(s)
        },
    },
    Case {
        id: "client-log-is-restored",
        requirements: &["INT-31"],
        setup: PAIR,
        play: |s| {
            let backup = s.end_of_log()?;
            lose_the_log_after(s, backup, true)?;
            nobody_goes_on(s)
        },
    },
    Case {
        id: "client-log-is-restored-and-grows",
        requirements: &["INT-31"],
        setup: PAIR,
        play: |s| {
            let backup = s.end_of_log()?;
            lose_the_log_after(s, backup, true)?;
            s.store_garbage(ContentType::Application, 0, 10)?;
            nobody_goes_on(s)
        },
    },
    Case {
        id: "client-bad-group-stops-no-other",
        requirements: &["INT-32"],
        setup: PAIR,
        play: |s| {
            let bad = break_a_group(s)?;
            s.in_group(&bad, |s| s.sync(BOB)).map_err(|stop| charge_to("INT-32", stop))?;
            s.apply(ALICE, send("m"))?;
            let new = invite(s, ALICE, BOB)?;
            s.run(BOB, Action::Join).map_err(|stop| charge_to("INT-32", stop))?;
            let has_joined = s.in_group(&new, |s| s.is_in_group(BOB))?;
            require!(
                has_joined,
                "INT-32",
                "bob has not joined a new group, because another is bad"
            );
            s.sync(BOB)?;
            provoked(s.gate(BOB).state().faults > 0, "a query for the bad group")
        },
    },
    Case {
        id: "client-bad-group-stops-no-stream",
        requirements: &["INT-32"],
        setup: Setup { uses: &["stream"], ..PAIR },
        play: |s| {
            let bad = break_a_group(s)?;
            s.stream(BOB).map_err(|stop| charge_to("INT-32", stop))?;
            s.in_group(&bad, |s| s.apply(ALICE, write("unread")))?;
            invite(s, ALICE, BOB)?;
            s.apply(ALICE, send("m"))?;
            s.hears(BOB, &["m"]).map_err(|stop| charge_to("INT-32", stop))
        },
    },
    Case {
        id: "client-messages-keep-their-order",
        requirements: &["INT-33"],
        setup: PAIR,
        play: |s| {
            s.suffer(BOB, send("one"), Fate::RequestLost, Scope::NextAttempt)?;
            advance(s, ALICE, WINDOW + 1)?;
            s.step("the outage ends");
            s.gate(BOB).state().plan.sends = None;
            s.apply(BOB, send("two"))?;
            are_in_order(s, &["one", "two"])
        },
    },
    Case {
        id: "client-queue-keeps-its-order-through-faults",
        requirements: &["INT-33"],
        setup: Setup { uses: &["queue"], ..PAIR },
        play: |s| {
            for fate in [Fate::Refused, Fate::RequestLost, Fate::ReplyLost, Fate::Forgotten] {
                let texts = [1, 2, 3].map(|number| format!("{fate:?} {number}"));
                for text in &texts {
                    s.run(BOB, Action::queue(text))?;
                }
                s.suffer(BOB, Action::Sync, fate, Scope::Next)?;
                are_in_order(s, &texts.each_ref().map(String::as_str))?;
            }
            Ok(())
        },
    },
    Case {
        id: "client-key-hides-no-other-message",
        requirements: &["INT-34"],
        setup: KEYED,
        play: |s| {
            let other = invite(s, ALICE, BOB)?;
            s.run(BOB, Action::Join)?;
            s.in_group(&other, |s| s.apply(BOB, keyed("m")))?;
            // Another member's key is its own too. The monitor judges what the two are told.
            s.apply(ALICE, keyed("alice's"))?;
            repeat(s, Outcome::Applied, 1)?;
            let is_applied =
                s.in_group(&other, |s| s.run(BOB, keyed("other")))?.outcome == Outcome::Applied;
            s.in_group(&other, |s| {
                s.run(BOB, Action::Send { text: "m".into(), key: Some("k2".into()) })?;
                s.run(ALICE, Action::Sync)?;
                let expected = if is_applied { &["m", "other", "m"][..] } else { &["m", "m"] };
                expect(
                    "INT-34",
                    "what alice shows of the other group",
                    expected,
                    s.read(ALICE)?.messages,
                )
            })
        },
    },
    Case {
        id: "client-key-repeats-after-a-crash",
        requirements: &["INT-34"],
        setup: KEYED,
        play: |s| {
            s.apply(BOB, keyed("m"))?;
            s.crash()?;
            repeat(s, Outcome::Applied, 1)
        },
    },
    Case {
        id: "client-key-repeats-an-unsent-message",
        requirements: &["INT-34"],
        setup: KEYED,
        play: |s| {
            let _never_stored = s.hold(BOB, keyed("m"))?;
            s.crash()?;
            repeat(s, Outcome::Applied, 1)
        },
    },
    Case {
        id: "client-key-repeats-a-failure",
        requirements: &["INT-34"],
        setup: KEYED,
        play: |s| {
            s.doom(BOB, Fate::Refused, Scope::All);
            let first = s.run(BOB, keyed("m"))?;
            provoked(first.outcome == Outcome::Failed, "a message that fails")?;
            s.gate(BOB).state().plan.sends = None;
            s.crash()?;
            repeat(s, Outcome::Failed, 0)
        },
    },
];

/// Has the node refuse so many of Bob's requests. Each of his calls has a text of its own.
fn spend_keys(s: &mut Stage, requests: usize, action: fn(&str) -> Action) -> Judged {
    s.beyond_core = Some("INT-30");
    s.doom(BOB, Fate::Refused, Scope::All);
    let step = s.step(format!("bob calls until the node has refused {requests} requests"));
    let before = s.gate(BOB).state().sent.len();
    for _ in 0..requests {
        let call = s.begin_during(step, BOB, action(&format!("refused {}", s.calls.len())))?;
        s.finish(call)?;
        if s.gate(BOB).state().sent.len() - before >= requests {
            break;
        }
    }
    provoked(s.gate(BOB).state().sent.len() > before, "a request to refuse")?;
    s.step("the refusals stop");
    s.gate(BOB).state().plan.sends = None;
    Ok(())
}

/// The node acknowledges Bob's request and loses it, but nothing that anyone has read.
fn forget(s: &mut Stage, action: Action) -> Judged {
    s.suffer(BOB, action, Fate::Forgotten, Scope::Next)?;
    come_through(s)
}

/// One sync may only find that an attempt has to be made again.
fn come_through(s: &mut Stage) -> Judged {
    for who in [BOB, BOB, ALICE] {
        s.sync(who)?;
    }
    Ok(())
}

/// Bob may have given some of `texts` up. The monitor judges whether he has said so.
fn are_in_order(s: &mut Stage, texts: &[&str]) -> Judged {
    come_through(s)?;
    let mut shown = s.read(ALICE)?.messages;
    shown.retain(|text| texts.contains(&text.as_str()));
    let mut expected = texts.to_vec();
    expected.retain(|text| shown.iter().any(|it| it == text));
    expect("INT-33", "the order of bob's messages", expected, shown)
}

/// Moves the members to different cursors, and then has the node lose what follows `kept`.
fn lose_the_log_after(s: &mut Stage, kept: u64, reuses_positions: bool) -> Judged {
    s.apply(ALICE, write("a1"))?;
    s.sync(BOB)?;
    s.apply(ALICE, send("m"))?;
    s.apply(ALICE, write("a2"))?;
    let loss = Loss { kept, had: s.end_of_log()?, reuses_positions };
    s.step(match kept {
        0 => "the node loses its log",
        _ => "the node is restored from a backup that has none of that",
    });
    for who in [ALICE, BOB] {
        s.gate(who).state().plan.loss = Some(loss);
    }
    s.has_stopped = true;
    s.beyond_core = Some("INT-31");
    Ok(())
}

fn nobody_goes_on(s: &mut Stage) -> Judged {
    for who in [ALICE, BOB] {
        let before = s.read(who)?;
        let own = format!("{who}'s");
        for action in [write(&own), send(&own), Action::Sync] {
            stops(s, who, action)?;
        }
        let after = s.read(who)?;
        let held = (before.epoch, before.value, before.messages);
        expect(
            "INT-31",
            &format!("what {who} holds"),
            held,
            (after.epoch, after.value, after.messages),
        )?;
    }
    Ok(())
}

fn stops(s: &mut Stage, who: Who, action: Action) -> Judged {
    if s.run(who, action.clone())?.outcome == Outcome::Applied {
        let message =
            format!("{who} {action} and is told applied, in a log that is not the one read");
        return Err(Stop::breach("INT-31", message));
    }
    Ok(())
}

/// Bob joins another group, whose queries then fail.
fn break_a_group(s: &mut Stage) -> Judged<Bytes> {
    let bad = invite(s, ALICE, BOB)?;
    s.run(BOB, Action::Join)?;
    s.step("every query of bob's for that group fails");
    s.gate(BOB).state().plan.broken_group = Some(bad.clone());
    Ok(bad)
}

pub(super) fn keyed(text: &str) -> Action {
    Action::Send { text: text.into(), key: Some("k".into()) }
}

/// Bob sends his message again, under its key.
pub(super) fn repeat(s: &mut Stage, first: Outcome, copies: usize) -> Judged {
    // By the core rules alone, two calls are two messages.
    s.beyond_core = Some("INT-34");
    let call = s.begin(BOB, keyed("m"))?;
    s.finish(call)?;
    s.sync(BOB)?;
    s.poll(call)?;
    expect("INT-34", "the outcome of the repeat", first, s.calls[call].outcome())?;
    s.sync(ALICE)?;
    let shown = s.read(ALICE)?.messages.iter().filter(|text| *text == "m").count();
    expect("INT-34", "the number of copies that alice shows", copies, shown)
}
