//! Alice follows her messages over Subscribe (spec/connection.md).

use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::subscribe::{Binding, Frame, Request, Topic};
use lockstep_reference::wire::encode_frame;

use super::{
    Case, PAIR, Setup, TRIO, WINDOW, advance, expect, refuse_further_attempts, send, write,
};
use crate::areas::client_protocol::{Action, Done, Op};
use crate::harness::Judged;
use crate::live::client::group::{ALICE, BOB, CAROL};
use crate::live::client::history::{Ending, Stream, Who};
use crate::live::client::monitor::{WATCHDOG_SLACK, watchdog};
use crate::live::client::network::{Fate, Order, Scope};
use crate::live::client::stage::{Held, Stage, provoked};

const STREAMING: Setup = Setup { uses: &["stream"], ..PAIR };
const IMPATIENT: Setup = Setup { keepalive: Duration::from_secs(1), ..STREAMING };

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-stream-keeps-the-order",
        requirements: &["CON-1", "CON-3", "CON-12"],
        setup: STREAMING,
        play: |s| {
            stream(s, ALICE)?;
            for action in [send("one"), write("b"), send("two"), send("three")] {
                s.apply(BOB, action)?;
            }
            hears(s, ALICE, "CON-12", &["one", "two", "three"])
        },
    },
    Case {
        id: "client-stream-during-a-race",
        requirements: &["INT-5", "INT-7", "INT-13"],
        setup: STREAMING,
        play: |s| {
            stream(s, ALICE)?;
            let alice = s.hold(ALICE, write("a"))?;
            s.apply(BOB, write("b"))?;
            s.release(alice)?;
            s.lost_races(ALICE, 1)
        },
    },
    Case {
        id: "client-stream-answers-a-ping",
        requirements: &["CON-4"],
        setup: STREAMING,
        play: |s| stream(s, ALICE).and_then(|()| ping(s, "CON-4")),
    },
    Case {
        id: "client-stream-skips-unknown-frames",
        requirements: &["CON-7"],
        setup: STREAMING,
        play: |s| {
            stream(s, ALICE)?;
            s.step("alice gets a frame of version 2, one of an unknown kind, and a stray Pong");
            let version = &[0x12, 0x00];
            let kind = &[0x0a, 0x02, 0x7a, 0x00];
            inject(s, Bytes::from_static(version));
            inject(s, Bytes::from_static(kind));
            inject(s, encode_frame(Binding::V3, &Frame::Pong(77)));
            ping(s, "CON-7")
        },
    },
    Case {
        id: "client-stream-takes-up-a-new-group",
        requirements: &["CON-6", "CON-12"],
        setup: STREAMING,
        play: |s| {
            s.open(CAROL, None)?;
            stream(s, CAROL)?;
            let before = calls(s, CAROL).len();
            s.apply(ALICE, Action::Add { inboxes: s.inboxes(&[CAROL]) })?;
            s.expect_in_group(CAROL, true);
            s.apply(ALICE, send("welcome"))?;
            s.eventually("CON-6", "a Mutate that adds the group", |s| Ok(follows(s, CAROL, true)))?;
            expect("CON-6", "the number of carol's calls", before, calls(s, CAROL).len())?;
            hears(s, CAROL, "CON-12", &["welcome"])
        },
    },
    Case {
        id: "client-stream-drops-a-repeat",
        requirements: &["CON-13"],
        setup: STREAMING,
        play: |s| {
            stream(s, ALICE)?;
            s.apply(BOB, send("one"))?;
            hears(s, ALICE, "CON-12", &["one"])?;
            s.step("alice gets her last envelope again");
            let frames = calls(s, ALICE).into_iter().flat_map(|call| call.frames);
            let last = frames.rev().find(|frame| matches!(frame, Frame::Envelopes { .. }));
            provoked(last.is_some(), "a message that came over the stream")?;
            if let Some(frame) = &last {
                inject(s, encode_frame(Binding::V3, frame));
            }
            s.apply(BOB, send("two"))?;
            hears(s, ALICE, "CON-12", &["two"])
        },
    },
    Case {
        // The design `stream-repeats-message`.
        id: "client-stream-yields-two-attempts-once",
        requirements: &["INT-10"],
        setup: STREAMING,
        play: |s| {
            stream(s, ALICE)?;
            s.suffer(BOB, send("one"), Fate::ReplyLost, Scope::NextAttempt)?;
            s.apply(BOB, send("two"))?;
            hears(s, ALICE, "CON-12", &["one", "two"])
        },
    },
    Case {
        id: "client-stream-resumes-after-a-break",
        requirements: &["CON-12", "CON-13", "CON-14"],
        setup: STREAMING,
        play: |s| {
            stream(s, ALICE)?;
            s.apply(BOB, send("before"))?;
            hears(s, ALICE, "CON-12", &["before"])?;
            outage(s, &["during"])?;
            reconnects(s)?;
            hears(s, ALICE, "CON-12", &["during"])?;
            s.apply(BOB, send("after"))?;
            hears(s, ALICE, "CON-12", &["after"])
        },
    },
    Case {
        id: "client-stream-breaks-during-a-replay",
        requirements: &["CON-12", "CON-13", "CON-14"],
        setup: STREAMING,
        play: |s| {
            let texts = ["one", "two", "three"];
            stream(s, ALICE)?;
            outage(s, &texts)?;
            s.step("alice's next call breaks after one envelope");
            s.gate(ALICE).state().streams.break_after = Some(1);
            reconnects(s)?;
            hears(s, ALICE, "CON-12", &texts)?;
            provoked(s.gate(ALICE).state().streams.break_after.is_none(), "a replay to break")
        },
    },
    Case {
        id: "client-stream-leaves-a-silent-call",
        requirements: &["CON-8", "CON-12", "CON-14"],
        setup: IMPATIENT,
        play: |s| {
            stream(s, ALICE)?;
            s.step("alice's call goes silent");
            s.gate(ALICE).state().streams.order(&Order::Silence);
            s.apply(BOB, send("into the silence"))?;
            let over = |call: &Stream| call.silenced && call.ending.is_some();
            let limit = 3 * s.keepalive + WATCHDOG_SLACK;
            s.within(limit, |s| Ok(calls(s, ALICE).iter().any(over)))?;
            provoked(calls(s, ALICE).iter().any(|call| call.silenced), "an open call to silence")?;
            for call in calls(s, ALICE) {
                watchdog(&call, s.keepalive)?;
            }
            reconnects(s)?;
            hears(s, ALICE, "CON-12", &["into the silence"])
        },
    },
    Case {
        id: "client-stream-keeps-an-idle-call",
        requirements: &["CON-4", "CON-8"],
        setup: IMPATIENT,
        play: |s| {
            stream(s, ALICE)?;
            s.step("nothing but Pings is sent, for longer than a watchdog allows silence");
            let mut call = Stream::default();
            let index = calls(s, ALICE).len() - 1;
            s.eventually("CON-4", "four Pongs", |s| {
                call = calls(s, ALICE).swap_remove(index);
                let pongs = call.requests.iter().filter(|it| matches!(it, Request::Pong(_)));
                Ok(pongs.count() >= 4 || call.ending.is_some())
            })?;
            // On a busy machine the node may reap a client that is only slow.
            provoked(call.ending != Some(Ending::ByNode), "Pongs that arrive in time")?;
            expect("CON-8", "whether alice ended a healthy call", false, call.ending.is_some())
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
            hears(s, ALICE, "CON-12", &["late"])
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
            ping(s, "CON-4")
        },
    },
];

fn calls(s: &Stage, who: Who) -> Vec<Stream> {
    s.gate(who).state().streams.calls.clone()
}

/// Whether an open call has been told that it follows the group's topic, or else any topic.
fn follows(s: &Stage, who: Who, the_group: bool) -> bool {
    let group = Topic::new([&[0], &s.group[..]].concat());
    let is_live = |frame: &Frame| matches!(frame, Frame::TopicsLive(topics) if !the_group || topics.contains(&group));
    calls(s, who).iter().any(|call| call.ending.is_none() && call.frames.iter().any(is_live))
}

pub(super) fn stream(s: &mut Stage, who: Who) -> Judged {
    s.step(format!("{who} opens a stream"));
    s.ask::<Done>(Op::Stream { member: who.into() })?;
    let is_in = s.members[who].joined.is_some();
    s.eventually("CON-1", "a call with a Mutate", |s| Ok(follows(s, who, is_in)))
}

/// Waits until the stream has yielded all of `texts`. The monitor judges order and repeats.
pub(super) fn hears(s: &mut Stage, who: Who, requirement: &'static str, texts: &[&str]) -> Judged {
    s.eventually(requirement, &format!("{who}'s stream to yield {texts:?}"), |s| {
        let streamed = s.read(who)?.streamed;
        Ok(texts.iter().all(|text| streamed.iter().any(|it| it == text)))
    })
}

fn inject(s: &Stage, frame: Bytes) {
    s.gate(ALICE).state().streams.order(&Order::Inject(frame));
}

/// Shows that Alice's newest call is alive, and that she has read all of it.
fn ping(s: &mut Stage, requirement: &'static str) -> Judged {
    // Neither a counter nor a double would come up with it.
    const NONCE: u64 = (1 << 63) + 1;
    s.step(format!("alice gets Ping {NONCE}"));
    let newest = calls(s, ALICE).len() - 1;
    inject(s, encode_frame(Binding::V3, &Frame::Ping(NONCE)));
    let mut pong = None;
    s.eventually(requirement, "a Pong", |s| {
        let call = calls(s, ALICE).swap_remove(newest);
        let nonce =
            |request: &Request| if let Request::Pong(it) = request { Some(*it) } else { None };
        pong = call.requests.iter().find_map(nonce);
        Ok(pong.is_some() || call.ending.is_some())
    })?;
    expect(requirement, "the Pong on that call", NONCE.to_string(), pong.map(|it| it.to_string()))
}

/// Alice's call breaks, and she cannot open another while Bob sends `texts`.
fn outage(s: &mut Stage, texts: &[&str]) -> Judged {
    s.step("alice's call breaks, and her next ones fail");
    let gate = s.gate(ALICE).clone();
    gate.state().streams.failing_dials = usize::MAX;
    gate.state().streams.order(&Order::Break);
    s.eventually(
        "CON-14",
        "another dial",
        |_| Ok(gate.state().streams.failing_dials < usize::MAX),
    )?;
    for text in texts {
        s.apply(BOB, send(text))?;
    }
    Ok(())
}

fn reconnects(s: &mut Stage) -> Judged {
    s.step("alice's calls get through");
    s.gate(ALICE).state().streams.failing_dials = 0;
    s.eventually("CON-14", "a new call that follows the group", |s| Ok(follows(s, ALICE, true)))
}

/// Bob's message is held while Carol makes commits that Alice's stream does not carry.
fn message_behind_hidden_commits(s: &mut Stage, epochs: usize) -> Judged<Held> {
    stream(s, ALICE)?;
    s.step("alice's stream carries no commits");
    s.gate(ALICE).state().streams.hide_commits = true;
    let bob = s.hold(BOB, send("late"))?;
    advance(s, CAROL, epochs)?;
    Ok(bob)
}
