//! Alice follows her messages over Subscribe (spec/connection.md).

use std::time::Duration;

use lockstep_reference::subscribe::{Binding, Frame, Request};
use lockstep_reference::wire::encode_frame;

use super::liveness::{answers_a_ping, inject, reconnects};
use super::{
    Case, PAIR, STREAMING, Setup, TRIO, WINDOW, advance, expect, refuse_further_attempts, send,
    write,
};
use crate::harness::{Judged, require};
use crate::live::client::group::{ALICE, BOB, CAROL};
use crate::live::client::network::{Fate, Order, Scope};
use crate::live::client::requests::Held;
use crate::live::client::stage::{Stage, provoked};

/// More messages than a page of a query holds.
const BACKLOG: usize = 110;

/// How long a case waits for a query that a client need not make.
const MOMENT: Duration = Duration::from_secs(1);

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-stream-keeps-the-order",
        requirements: &["CON-1", "CON-3", "CON-12", "CON-29"],
        setup: STREAMING,
        play: |s| {
            s.stream(ALICE)?;
            for action in [send("one"), write("b"), send("two"), send("three")] {
                s.apply(BOB, action)?;
            }
            s.hears(ALICE, &["one", "two", "three"])
        },
    },
    Case {
        id: "client-stream-during-a-race",
        requirements: &["INT-5", "INT-7", "INT-13"],
        setup: STREAMING,
        play: |s| {
            s.stream(ALICE)?;
            let alice = s.hold(ALICE, write("a"))?;
            s.apply(BOB, write("b"))?;
            s.release(alice)?;
            s.lost_races(ALICE, 1)
        },
    },
    Case {
        id: "client-stream-takes-up-a-new-group",
        requirements: &["CON-12"],
        setup: STREAMING,
        play: |s| {
            s.open(CAROL, None)?;
            s.stream(CAROL)?;
            welcome_carol(s)
        },
    },
    Case {
        id: "client-stream-adds-a-group-in-place",
        requirements: &["CON-6"],
        setup: STREAMING,
        play: |s| {
            s.open(CAROL, None)?;
            s.stream(CAROL)?;
            let before = s.streams(CAROL).len();
            welcome_carol(s)?;
            let opened = s.streams(CAROL).len() - before;
            expect("CON-6", "the number of carol's further calls", 0, opened)
        },
    },
    Case {
        id: "client-stream-drops-a-repeat",
        requirements: &["CON-13"],
        setup: STREAMING,
        play: |s| {
            s.stream(ALICE)?;
            s.apply(BOB, send("one"))?;
            s.hears(ALICE, &["one"])?;
            s.step("alice gets her last envelope again");
            let frames = s.streams(ALICE).into_iter().flat_map(|call| call.frames);
            let last = frames.rev().find(|frame| matches!(frame, Frame::Envelopes { .. }));
            provoked(last.is_some(), "a message that came over the stream")?;
            if let Some(frame) = &last {
                inject(s, encode_frame(Binding::V3, frame));
            }
            s.apply(BOB, send("two"))?;
            s.hears(ALICE, &["two"])
        },
    },
    Case {
        // The design `stream-repeats-message`.
        id: "client-stream-yields-two-attempts-once",
        requirements: &["INT-10"],
        setup: STREAMING,
        play: |s| {
            s.stream(ALICE)?;
            s.suffer(BOB, send("one"), Fate::ReplyLost, Scope::NextAttempt)?;
            s.apply(BOB, send("two"))?;
            s.hears(ALICE, &["one", "two"])
        },
    },
    Case {
        id: "client-stream-resumes-after-a-break",
        requirements: &["CON-12", "CON-13", "CON-14"],
        setup: STREAMING,
        play: |s| {
            s.stream(ALICE)?;
            s.apply(BOB, send("before"))?;
            s.hears(ALICE, &["before"])?;
            outage(s, &["during"])?;
            reconnects(s)?;
            s.hears(ALICE, &["during"])?;
            s.apply(BOB, send("after"))?;
            s.hears(ALICE, &["after"])
        },
    },
    Case {
        id: "client-stream-yields-a-long-backlog",
        requirements: &["CON-12", "CON-14"],
        setup: STREAMING,
        play: |s| {
            let texts: Vec<_> = (1..=BACKLOG).map(|number| number.to_string()).collect();
            s.stream(ALICE)?;
            // Dials that failed for as long as these sends take could make a client give up.
            s.step("alice's call goes silent");
            s.gate(ALICE).state().streams.order(&Order::Silence);
            for text in &texts {
                s.apply(BOB, send(text))?;
            }
            outage(s, &[])?;
            reconnects(s)?;
            s.hears(ALICE, &texts)
        },
    },
    Case {
        // Whatever query a streamed envelope sets off, its answer may be older than the next envelope.
        id: "client-stream-overtakes-a-query",
        requirements: &["CON-12"],
        setup: STREAMING,
        play: |s| {
            s.stream(ALICE)?;
            for passing in 0..3 {
                s.step(format!("the reply to alice's query is held, after {passing} others"));
                let gate = s.gate(ALICE).clone();
                gate.state().plan.holds_query_reply_after = Some(passing);
                let texts = ["first", "second"].map(|text| format!("{text} of round {passing}"));
                s.apply(BOB, send(&texts[0]))?;
                s.eventually("CON-12", "alice to query or to yield the message", |s| {
                    let is_held = gate.state().held_query_reply.is_some();
                    Ok(is_held || s.read(ALICE)?.streamed.contains(&texts[0]))
                })?;
                s.within(MOMENT, |_| Ok(gate.state().held_query_reply.is_some()))?;
                gate.state().plan.holds_query_reply_after = None;
                let before = streamed_frames(s);
                s.apply(BOB, send(&texts[1]))?;
                s.within(MOMENT * 5, |s| Ok(streamed_frames(s) > before))?;
                // She need not be able to yield it yet, but has had the time to hear of it.
                s.within(MOMENT / 4, |s| Ok(s.read(ALICE)?.streamed.contains(&texts[1])))?;
                s.step("the node replies to alice's query");
                gate.state().held_query_reply = None;
                s.hears(ALICE, &texts)?;
            }
            Ok(())
        },
    },
    Case {
        id: "client-stream-breaks-during-a-replay",
        requirements: &["CON-12", "CON-13", "CON-14"],
        setup: STREAMING,
        play: |s| {
            let texts = ["one", "two", "three"];
            s.stream(ALICE)?;
            outage(s, &texts)?;
            s.step("alice's next call breaks after one envelope");
            s.gate(ALICE).state().streams.break_after = Some(1);
            reconnects(s)?;
            s.hears(ALICE, &texts)?;
            provoked(s.gate(ALICE).state().streams.break_after.is_none(), "a replay to break")
        },
    },
    Case {
        id: "client-stream-resumes-after-a-crash",
        requirements: &["CON-12", "CON-26"],
        setup: Setup { uses: &["stream", "reopen"], ..PAIR },
        play: |s| {
            s.stream(ALICE)?;
            s.apply(BOB, send("before"))?;
            s.hears(ALICE, &["before"])?;
            s.step("alice's call goes silent");
            s.gate(ALICE).state().streams.order(&Order::Silence);
            s.apply(BOB, send("meanwhile"))?;
            let position = s.end_of_log()?;
            s.crash()?;
            let had_synced = s.read(ALICE)?.messages.contains(&"meanwhile".into());
            s.stream(ALICE)?;
            let may_have_synced = had_synced || resumes_at_or_above(s, position);
            s.apply(BOB, send("after"))?;
            s.hears(ALICE, &["after"])?;

            let view = s.read(ALICE)?;
            // A client that syncs when it opens has had the message before its stream began.
            let shown = if may_have_synced {
                [view.streamed, view.messages].concat()
            } else {
                view.streamed
            };
            let has_it = shown.iter().any(|text| text == "meanwhile");
            require!(has_it, "CON-26", "alice has not got what was sent while she was down");
            Ok(())
        },
    },
    Case {
        // The design `stream-advances-cursor`.
        id: "client-stream-message-ahead-of-a-commit",
        requirements: &["INT-5", "INT-13"],
        setup: Setup { uses: &["stream"], ..TRIO },
        play: |s| {
            let bob = message_behind_hidden_commits(s, 1)?;
            s.release(bob)?;
            s.hears(ALICE, &["late"])
        },
    },
    Case {
        // The design `show-streamed-message`.
        id: "client-stream-shows-no-failed-message",
        requirements: &["INT-11", "INT-13"],
        setup: Setup { uses: &["stream"], ..TRIO },
        play: |s| {
            let bob = message_behind_hidden_commits(s, WINDOW + 1)?;
            refuse_further_attempts(s, BOB, bob)?;
            // Alice has had the envelope before this Ping.
            answers_a_ping(s)
        },
    },
];

/// Alice adds Carol, who is streaming, and at once sends a message.
fn welcome_carol(s: &mut Stage) -> Judged {
    s.add(ALICE, CAROL)?;
    s.apply(ALICE, send("welcome"))?;
    s.eventually("CON-12", "a Mutate that adds the group", |s| Ok(s.following(CAROL).is_some()))?;
    // A client may ask for the topic before it has saved the join, and until then a read fails.
    s.eventually("CON-12", "carol to hold the group", |s| s.is_in_group(CAROL))?;
    s.hears(CAROL, &["welcome"])?;
    // The sync that comes with the join may have fetched that one.
    s.apply(ALICE, send("later"))?;
    s.hears(CAROL, &["later"])
}

/// How many frames with envelopes the node has sent to Alice.
fn streamed_frames(s: &Stage) -> usize {
    let frames = s.streams(ALICE).into_iter().flat_map(|call| call.frames);
    frames.filter(|frame| matches!(frame, Frame::Envelopes { .. })).count()
}

/// Whether Alice's open call has asked for the group's topic without the envelope at `position`.
fn resumes_at_or_above(s: &Stage, position: u64) -> bool {
    let Some(call) = s.following(ALICE) else { return false };
    s.streams(ALICE)[call].requests.iter().any(|request| {
        let Request::Mutate(mutate) = request else { return false };
        let mut adds = mutate.adds.iter().filter(|add| add.topic.as_bytes().ends_with(&s.group));
        adds.any(|add| add.cursor.iter().any(|had| had.id >= position))
    })
}

/// Alice's call breaks, and she cannot open another while Bob sends `texts`.
fn outage(s: &mut Stage, texts: &[&str]) -> Judged {
    s.step("alice's call breaks, and her next ones fail");
    let gate = s.gate(ALICE).clone();
    gate.state().streams.failing_dials = usize::MAX;
    gate.state().streams.break_all();
    s.after_a_failed_call("another dial", |_| Ok(gate.state().streams.failing_dials < usize::MAX))?;
    for text in texts {
        s.apply(BOB, send(text))?;
    }
    Ok(())
}

/// Bob's message is held while Carol makes commits that Alice's stream does not carry.
fn message_behind_hidden_commits(s: &mut Stage, epochs: usize) -> Judged<Held> {
    s.stream(ALICE)?;
    s.step("alice's stream carries no commits");
    s.gate(ALICE).state().streams.hide_commits = true;
    let bob = s.hold(BOB, send("late"))?;
    advance(s, CAROL, epochs)?;
    Ok(bob)
}
