//! Long outages, lost logs, bad groups and callers that retry (spec/intents.md, "A whole client").

use bytes::Bytes;
use lockstep_reference::wire::ContentType;

use super::streams::{hears, stream};
use super::{Case, PAIR, Setup, WINDOW, advance, expect, send, swap, write};
use crate::client::group::{ALICE, BOB};
use crate::client::history::Who;
use crate::client::network::{Fate, Loss, Scope};
use crate::client::protocol::{Action, Outcome};
use crate::client::stage::{Stage, provoked};
use crate::report::{Judged, Stop, require};

/// The keys that a reader skips, at most, to reach an envelope.
const FORWARD_DISTANCE: usize = 1000;

const KEYED: Setup = Setup { uses: &["idempotency-key", "reopen"], ..PAIR };

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-refused-messages-spend-keys",
        requirements: &["INT-30"],
        setup: PAIR,
        play: |s| {
            spend_keys(s, |number| send(&format!("refused {number}")))?;
            s.apply(BOB, send("at last"))?;
            s.sync(ALICE)?;
            let is_read = s.read(ALICE)?.messages.contains(&"at last".into());
            expect("INT-30", "whether alice reads bob's message", true, is_read)
        },
    },
    Case {
        id: "client-refused-writes-spend-keys",
        requirements: &["INT-30"],
        setup: Setup { uses: &["guard"], ..PAIR },
        play: |s| {
            spend_keys(s, |number| swap("s", &format!("refused {number}")))?;
            s.apply(BOB, swap("s", "at last"))?;
            s.sync(ALICE)?;
            expect("INT-30", "alice's value", "at last", s.read(ALICE)?.value)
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
            let backup = end_of_log(s)?;
            lose_the_log_after(s, backup, true)?;
            nobody_goes_on(s)
        },
    },
    Case {
        id: "client-log-is-restored-and-grows",
        requirements: &["INT-31"],
        setup: PAIR,
        play: |s| {
            let backup = end_of_log(s)?;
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
            s.in_group(&bad, |s| s.sync(BOB))?;
            s.apply(ALICE, send("m"))?;
            let new = invite_bob(s)?;
            s.run(BOB, Action::Join)?;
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
            stream(s, BOB)?;
            s.in_group(&bad, |s| s.apply(ALICE, write("unread")))?;
            invite_bob(s)?;
            s.apply(ALICE, send("m"))?;
            hears(s, BOB, "INT-32", &["m"])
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
            for who in [BOB, BOB, ALICE] {
                s.sync(who)?;
            }
            let mut shown = s.read(ALICE)?.messages;
            shown.retain(|text| text == "one" || text == "two");
            // A client may have given the first up, and said so.
            if shown.len() < 2 {
                return Ok(());
            }
            expect("INT-33", "the order of bob's messages", ["one", "two"], shown)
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

/// Has the node refuse Bob's calls until he has sent it more requests than a reader skips keys, or has
/// made enough calls for that. Then the refusals stop.
fn spend_keys(s: &mut Stage, action: fn(usize) -> Action) -> Judged {
    s.doom(BOB, Fate::Refused, Scope::All);
    let step = s.step("bob calls until the node has refused over 1,000 requests");
    let before = s.gate(BOB).state().sent.len();
    for number in 0..FORWARD_DISTANCE + 10 {
        let call = s.begin_during(step, BOB, action(number))?;
        s.finish(call)?;
        if s.gate(BOB).state().sent.len() - before > FORWARD_DISTANCE + 10 {
            break;
        }
    }
    provoked(s.gate(BOB).state().sent.len() > before, "a request to refuse")?;
    s.step("the refusals stop");
    s.gate(BOB).state().plan.sends = None;
    Ok(())
}

fn end_of_log(s: &Stage) -> Judged<u64> {
    Ok(s.log()?.last().map_or(0, |entry| entry.position))
}

/// Moves the members to different cursors, and then has the node lose what follows `kept`.
fn lose_the_log_after(s: &mut Stage, kept: u64, reuses_positions: bool) -> Judged {
    s.apply(ALICE, write("a1"))?;
    s.sync(BOB)?;
    s.apply(ALICE, send("m"))?;
    s.apply(ALICE, write("a2"))?;
    let loss = Loss { kept, had: end_of_log(s)?, reuses_positions };
    s.step(match kept {
        0 => "the node loses its log",
        _ => "the node is restored from a backup that has none of that",
    });
    for who in [ALICE, BOB] {
        s.gate(who).state().plan.loss = Some(loss);
    }
    s.has_stopped = true;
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

/// Alice makes another group and adds Bob, who has not joined it yet.
fn invite_bob(s: &mut Stage) -> Judged<Bytes> {
    let group = s.create_group(ALICE)?;
    s.in_group(&group, |s| s.apply(ALICE, Action::Add { inboxes: s.inboxes(&[BOB]) }))?;
    Ok(group)
}

/// Bob joins another group, whose queries then fail.
fn break_a_group(s: &mut Stage) -> Judged<Bytes> {
    let bad = invite_bob(s)?;
    s.run(BOB, Action::Join)?;
    s.step("every query of bob's for that group fails");
    s.gate(BOB).state().plan.broken_group = Some(bad.clone());
    Ok(bad)
}

fn keyed(text: &str) -> Action {
    Action::Send { text: text.into(), key: Some("k".into()) }
}

/// Bob sends his message again, under its key.
fn repeat(s: &mut Stage, first: Outcome, copies: usize) -> Judged {
    let call = s.begin(BOB, keyed("m"))?;
    s.finish(call)?;
    s.sync(BOB)?;
    s.poll(call)?;
    expect("INT-34", "the outcome of the repeat", first, s.calls[call].told.outcome)?;
    s.sync(ALICE)?;
    let shown = s.read(ALICE)?.messages.iter().filter(|text| *text == "m").count();
    expect("INT-34", "the number of copies that alice shows", copies, shown)
}
