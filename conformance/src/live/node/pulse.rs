//! Tells a busy machine from a node that owes a frame.
//!
//! All through a run, one stream sends the node Ping after Ping. Whatever holds up the tester, the
//! node or the link between them holds up these too, and that time is not counted against the node.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use lockstep_reference::subscribe::Request;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::fixture::Fixture;

/// The pause between a Pong and the next Ping.
const PAUSE: Duration = Duration::from_millis(200);

/// A node that is silent for this many times the length of a wait has hung.
pub(super) const MOST_STRETCH: u32 = 4;

#[derive(Clone, Default)]
pub(super) struct Pulse(Arc<watch::Sender<Beats>>);

#[derive(Default)]
struct Beats {
    /// When each beat ended, and how long it took beyond its pause.
    delays: Vec<(Instant, Duration)>,
    /// Their sum.
    lost: Duration,
}

impl Pulse {
    pub(super) async fn beat(&self, fixture: Fixture) -> Infallible {
        let mut stream = fixture.stream();
        let mut began = Instant::now();
        let mut nonce = 0;
        loop {
            sleep(PAUSE).await;
            nonce += 1;
            let pongs = stream.seen(|seen| seen.pongs.len());
            stream.send([Request::Ping(nonce)]);
            let pong = stream.wait(|seen| seen.pongs.len() > pongs);
            // An ending is a sign of life too. Silence is not, so the beat goes on.
            match timeout(fixture.patience(), pong).await {
                Ok(true) => {}
                Ok(false) => stream = fixture.stream(),
                Err(_) => continue,
            }
            let delay = began.elapsed().saturating_sub(PAUSE);
            began = Instant::now();
            self.0.send_modify(|beats| {
                beats.delays.push((began, delay));
                beats.lost += delay;
            });
        }
    }

    /// Sleeps for `duration`, and for as much longer as the round trips take meanwhile.
    pub(super) async fn outwait(&self, duration: Duration) {
        let began = Instant::now();
        let lost_before = self.0.borrow().lost;
        let mut left = duration;
        while !left.is_zero() {
            sleep(left).await;
            let longest = duration.saturating_mul(MOST_STRETCH - 1).saturating_add(PAUSE);
            if timeout(longest, self.next_beat()).await.is_err() {
                return;
            }
            let lost = self.0.borrow().lost - lost_before;
            left = duration.saturating_add(lost).saturating_sub(began.elapsed());
        }
    }

    /// The longest stall since `began`. One that is still going on is given `patience` to end.
    pub(super) async fn longest_stall(&self, began: Instant, patience: Duration) -> Duration {
        if timeout(patience, self.next_beat()).await.is_err() {
            return patience;
        }
        let beats = self.0.borrow();
        let since = beats.delays.iter().rev().take_while(|(ended, _)| *ended > began);
        since.map(|&(_, delay)| delay).max().unwrap_or_default()
    }

    /// A stall is counted only once it is over.
    async fn next_beat(&self) {
        self.0.subscribe().changed().await.expect("`self` holds the sender");
    }
}
