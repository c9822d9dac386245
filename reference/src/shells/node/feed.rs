//! Takes the store's feed to the routers, and says whether the node is healthy.
//!
//! Without the feed, a stream would look healthy and miss envelopes. So whatever interrupts the
//! feed ends the streams (SUB-39).

use std::sync::Arc;

use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::backend::Backend;
use super::budget::{WAIT, cost};
use super::server::SERVICES;
use super::store::{Feed, FeedHealth};
use crate::cores::subscribe::{Binding, Envelope};

/// Runs until the feed ends or the node closes.
pub(super) async fn follow(
    backend: Arc<Backend>,
    feed: Feed,
    feed_health: FeedHealth,
    reporter: HealthReporter,
) {
    backend.closing.run_until_cancelled(run(&backend, feed, feed_health, &reporter)).await;
    report(&reporter, ServingStatus::NotServing).await;
    backend.closing.cancel();
}

pub(super) async fn report(reporter: &HealthReporter, status: ServingStatus) {
    for service in SERVICES {
        reporter.set_service_status(service, status).await;
    }
}

async fn run(backend: &Backend, mut feed: Feed, mut health: FeedHealth, reporter: &HealthReporter) {
    loop {
        tokio::select! {
            // The streams must end before anything that follows an interruption reaches them.
            biased;
            Ok(()) = health.changed() => {
                // Health is the first to say that streams are refused, and the last to say that
                // they are served.
                if health.borrow_and_update().is_ok() {
                    backend.end_streams();
                    backend.admit_streams();
                    report(reporter, ServingStatus::Serving).await;
                } else {
                    report(reporter, ServingStatus::NotServing).await;
                    backend.end_streams();
                }
            }
            page = feed.recv() => match page {
                Some((binding, envelopes)) => route(backend, binding, envelopes).await,
                None => return tracing::error!("the store's feed ended"),
            },
        }
    }
}

/// What is stored cannot be refused. If no room is made for it, the streams that lag overflow.
async fn route(backend: &Backend, binding: Binding, mut envelopes: Vec<Envelope>) {
    let bytes = envelopes.iter().map(cost).sum();
    let claimed = backend.budget.claim(bytes, WAIT).await;
    let mut lease = claimed.unwrap_or_else(|_| backend.budget.charge(bytes));
    for envelope in &mut envelopes {
        lease.cover(envelope, 1);
    }
    backend.recorder.stored(binding, &envelopes);
    backend.side(binding).router.route(&envelopes);
}
