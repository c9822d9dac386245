//! Alice keeps her Subscribe call alive, and notices when it is dead (spec/connection.md).

use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::subscribe::{Binding, Frame, Request};
use lockstep_reference::wire::encode_frame;

use super::{Case, STREAMING, Setup, expect, send};
use crate::harness::{Judged, Level, Stop};
use crate::live::client::group::{ALICE, BOB};
use crate::live::client::history::{Ending, Stream};
use crate::live::client::monitor::{watchdog, watchdog_limit};
use crate::live::client::network::Order;
use crate::live::client::stage::{Stage, provoked};

const IMPATIENT: Setup = Setup { keepalive: Duration::from_secs(1), ..STREAMING };

/// Neither a counter nor a double would come up with it.
const NONCE: u64 = (1 << 63) + 1;

/// A gate sends two Pings in each keepalive, so these take longer than any watchdog waits.
const IDLE_PINGS: usize = 8;

pub(super) const CASES: &[Case] = &[
    Case {
        id: "client-stream-answers-a-ping",
        requirements: &["CON-4"],
        setup: STREAMING,
        play: |s| {
            s.stream(ALICE)?;
            answers_a_ping(s)
        },
    },
    Case {
        id: "client-stream-skips-unknown-frames",
        requirements: &["CON-7"],
        setup: STREAMING,
        play: |s| {
            s.stream(ALICE)?;
            let call = open_call(s)?;
            s.step("alice gets a frame of version 2, one of an unknown kind, and a stray Pong");
            let version = &[0x12, 0x00];
            let kind = &[0x0a, 0x02, 0x7a, 0x00];
            inject(s, Bytes::from_static(version));
            inject(s, Bytes::from_static(kind));
            inject(s, encode_frame(Binding::V3, &Frame::Pong(77)));
            let pong = ping(s, call, "CON-7")?;
            expect("CON-7", "whether alice has kept her call", true, pong.is_some())
        },
    },
    Case {
        id: "client-stream-leaves-a-silent-call",
        requirements: &["CON-8", "CON-12", "CON-14", "CON-24"],
        setup: IMPATIENT,
        play: |s| {
            s.stream(ALICE)?;
            let index = open_call(s)?;
            s.step("alice's call goes silent");
            s.gate(ALICE).state().streams.order(&Order::Silence);
            s.apply(BOB, send("into the silence"))?;
            s.within(watchdog_limit(s.keepalive), |s| {
                Ok(s.streams(ALICE)[index].ending.is_some())
            })?;
            let call = s.streams(ALICE).swap_remove(index);
            provoked(call.silenced, "an open call to silence")?;
            let timing = s.by_the_clock(watchdog(&call, s.keepalive));
            let timing = timing.map_err(|stop| s.at_last_step(stop));
            let is_core_breach =
                timing.as_ref().is_err_and(|stop| stop.level() == Some(Level::Core));
            // A client that has left at the wrong time must still leave no gap.
            if call.ending.is_some() && !is_core_breach {
                reconnects(s)?;
                s.hears(ALICE, &["into the silence"])?;
            }
            timing
        },
    },
    Case {
        id: "client-stream-keeps-an-idle-call",
        requirements: &["CON-4", "CON-24"],
        setup: IMPATIENT,
        play: |s| {
            s.stream(ALICE)?;
            let index = open_call(s)?;
            s.step("nothing but Pings is sent, for longer than a watchdog allows silence");
            let mut call = Stream::default();
            s.eventually("CON-4", &format!("{IDLE_PINGS} Pongs"), |s| {
                call = s.streams(ALICE).swap_remove(index);
                Ok(pongs(&call).count() >= IDLE_PINGS || call.ending.is_some())
            })?;
            let Some(ending) = call.ending else { return Ok(()) };
            let was_pinged = call.frames.iter().any(|frame| matches!(frame, Frame::Ping(_)));
            let left_early = matches!(ending, Ending::ByClient(silence) if silence < s.keepalive);
            provoked(was_pinged && left_early, "Pings that leave in time")?;
            s.by_the_clock(watchdog(&call, s.keepalive))
        },
    },
];

pub(super) fn inject(s: &Stage, frame: Bytes) {
    s.gate(ALICE).state().streams.order(&Order::Inject(frame));
}

pub(super) fn reconnects(s: &mut Stage) -> Judged {
    s.step("alice's calls get through");
    s.gate(ALICE).state().streams.failing_dials = 0;
    s.after_a_failed_call("a new call that follows the group", |s| Ok(s.following(ALICE).is_some()))
}

/// Shows that Alice's call is alive, and that she has read all of it.
pub(super) fn answers_a_ping(s: &mut Stage) -> Judged {
    let call = open_call(s)?;
    let pong = ping(s, call, "CON-4")?.map(|nonce| nonce.to_string());
    let has_left = pong.is_none();
    let judged = expect("CON-4", "the Pong on that call", NONCE.to_string(), pong);
    // She may have been about to replace the call anyway.
    if has_left { s.by_the_clock(judged) } else { judged }
}

fn open_call(s: &Stage) -> Judged<usize> {
    s.following(ALICE).ok_or_else(|| Stop::inconclusive("the case needs a call that stays open"))
}

/// Sends a Ping, and gives the nonce of its answer, unless the call ends first.
fn ping(s: &mut Stage, index: usize, requirement: &'static str) -> Judged<Option<u64>> {
    s.step(format!("alice gets Ping {NONCE}"));
    inject(s, encode_frame(Binding::V3, &Frame::Ping(NONCE)));
    let mut pong = None;
    s.eventually(requirement, "a Pong", |s| {
        let call = s.streams(ALICE).swap_remove(index);
        // The gate's own Pings have Pongs too.
        pong = pongs(&call).find(|&it| it == NONCE || !call.frames.contains(&Frame::Ping(it)));
        Ok(pong.is_some() || call.ending.is_some())
    })?;
    Ok(pong)
}

fn pongs(call: &Stream) -> impl Iterator<Item = u64> {
    call.requests.iter().filter_map(|request| match request {
        Request::Pong(nonce) => Some(*nonce),
        _ => None,
    })
}
