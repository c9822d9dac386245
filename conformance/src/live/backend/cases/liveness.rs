//! Pings, keepalives, and the rates of frames.

use std::time::Duration;

use lockstep_reference::backend::Request;
use tokio::time::Instant;

use super::bounds::affordable;
use super::isolation::flush;
use crate::areas::backend::format::{Ending, Frame};
use crate::harness::{Judged, Stop, require};
use crate::live::backend::call::Call;
use crate::live::backend::envelopes::Group;
use crate::live::backend::rig::Rig;

/// The timed cases take several keepalives, and a backend may advertise one of 49 days.
const LONGEST_KEEPALIVE: Duration = Duration::from_secs(120);

/// How long a stream is idle before a flood, in which a bucket without a cap would grow past its burst.
const IDLE: Duration = Duration::from_secs(3);

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

/// XMTP's default.
const PONG_WAIT: Duration = Duration::from_secs(90);

pub(super) async fn pong(rig: &mut Rig) -> Judged {
    let mut call = rig.subscribe().await?;
    for nonce in [u64::MAX, 0, 0].into_iter().take(rig.limits.max_ping_burst as usize) {
        call.send(Request::Ping(nonce));
    }
    call.settle(rig).await
}

/// Waits on a silent stream until it has had `count` frames of a kind, each within K.
async fn await_idle_frames(
    rig: &Rig,
    call: &mut Call,
    count: usize,
    is_one: fn(&Frame) -> bool,
) -> Judged {
    call.settle(rig).await?;
    let keepalive = call.keepalive();
    if keepalive > LONGEST_KEEPALIVE {
        return Err(Stop::skipped(format!(
            "it needs a keepalive of at most {LONGEST_KEEPALIVE:?}, and the backend's is {keepalive:?}"
        )));
    }
    for wanted in 1..=count {
        let has_come =
            |call: &Call| call.frames.iter().filter(|frame| is_one(frame)).count() >= wanted;
        let is_in_time = call.within(rig, keepalive + rig.api.timeout, has_come).await?;
        require!(
            is_in_time,
            "BKD-25",
            "an idle stream gets no frame within its keepalive of {keepalive:?}"
        );
    }
    Ok(())
}

fn is_ping(frame: &Frame) -> bool {
    matches!(frame, Frame::Ping(_))
}

/// The stream answers two Pings, and then still works.
pub(super) async fn idle_ping(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let mut call = rig.subscribe().await?;
    await_idle_frames(rig, &mut call, 2, is_ping).await?;
    call.add(&[group.above(0)]);
    flush(rig, &mut call, &group).await
}

/// The client answers with the wrong nonce, and then the stream is busy in both directions until it ends.
pub(super) async fn missed_pong(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let mut call = rig.subscribe_answering(false).await?;
    call.add(&[group.above(0)]);
    await_idle_frames(rig, &mut call, 1, is_ping).await?;
    let nonce = call.monitor.open_ping().unwrap_or_default().0;
    call.monitor.must_end(Ending::DeadlineExceeded, "BKD-27", "a Ping has gone unanswered");

    let wait = rig.pong_wait.unwrap_or(PONG_WAIT.max(3 * call.keepalive()));
    let deadline = Instant::now() + wait + rig.api.timeout;
    let pause = (call.keepalive().min(wait) / 2).max(SHORTEST_PAUSE);
    while Instant::now() < deadline {
        rig.publish_one(group.message()).await?;
        call.send(Request::Pong(nonce.wrapping_add(1)));
        call.send(Request::Ping(nonce));
        call.update(&[], &[]);
        // A backend with very low rates may find these too many.
        call.monitor.may_end(Ending::ResourceExhausted);
        if call.within(rig, pause, |call| call.monitor.ending().is_some()).await? {
            return match call.monitor.ending() {
                Some(Ending::DeadlineExceeded) => Ok(()),
                _ => Err(Stop::skipped("the backend's rates of frames are too low for it")),
            };
        }
    }
    let message =
        format!("a Ping has gone unanswered for {wait:?}; give --hold if the Pong wait is longer");
    Err(Stop::breach("BKD-27", message))
}

pub(super) async fn static_keepalive(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let mut call = rig.subscribe_static(&[group.above(0)]).await?;
    await_idle_frames(rig, &mut call, 2, |frame| *frame == Frame::Keepalive).await?;
    flush(rig, &mut call, &group).await
}

/// Both buckets are emptied at once, and Pongs come beside them.
pub(super) async fn whole_burst(rig: &mut Rig) -> Judged {
    let pings = affordable(rig.limits.max_ping_burst, 10_000)?;
    let updates = affordable(rig.limits.max_update_burst, 10_000)?;
    let mut call = rig.subscribe().await?;
    for _ in 0..2 * pings.max(updates) {
        call.send(Request::Pong(u64::MAX));
    }
    for nonce in 0..pings {
        call.send(Request::Ping(nonce as u64));
    }
    for _ in 0..updates {
        call.update(&[], &[]);
    }
    call.settle(rig).await
}

/// Sends more frames than the bucket can gain tokens for within the timeout.
async fn flood(rig: &Rig, per_second: u32, burst: u32, send: fn(&mut Call)) -> Judged {
    let seconds = u32::try_from(rig.api.timeout.as_secs() + 2).unwrap_or(u32::MAX);
    let count = affordable(per_second.saturating_mul(seconds).saturating_add(burst), 100_000)?;
    let mut call = rig.subscribe().await?;
    call.settle(rig).await?;
    call.within(rig, IDLE, |_| false).await?;
    let began = Instant::now();
    for _ in 0..=count {
        send(&mut call);
    }
    call.monitor.must_end(
        Ending::ResourceExhausted,
        "BKD-28",
        "more frames than the bucket has tokens for",
    );
    call.settle(rig).await?;

    let answers = call
        .frames
        .iter()
        .filter(|frame| matches!(frame, Frame::Pong(_) | Frame::Applied { .. }))
        .count();
    let most =
        (f64::from(burst) + f64::from(per_second) * began.elapsed().as_secs_f64()).ceil() as usize;
    require!(
        answers <= most,
        "BKD-28",
        [most, answers],
        "more frames are answered than the bucket can have had tokens for"
    );
    Ok(())
}

pub(super) async fn ping_rate(rig: &mut Rig) -> Judged {
    let limits = rig.limits;
    flood(rig, limits.max_ping_frames_per_second, limits.max_ping_burst, |call| {
        call.send(Request::Ping(1))
    })
    .await
}

pub(super) async fn update_rate(rig: &mut Rig) -> Judged {
    let limits = rig.limits;
    flood(rig, limits.max_update_frames_per_second, limits.max_update_burst, |call| {
        call.update(&[], &[])
    })
    .await
}
