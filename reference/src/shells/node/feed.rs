//! Takes the store's feed to the routers, and says whether the node is healthy.
//!
//! Without the feed, a stream would look healthy and miss envelopes. So whatever interrupts the
//! feed ends the streams (SUB-39).

use std::sync::Arc;

use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::budget::{WAIT, cost};
use super::hub::Hub;
use super::server::SERVICES;
use super::store::{BACKEND_SEQUENCE, Feed, FeedHealth};
use crate::cores::subscribe::{Binding, Envelope};

/// Runs until the feed ends or the node closes.
pub(super) async fn follow(
    hub: Arc<Hub>,
    feed: Feed,
    feed_health: FeedHealth,
    reporter: HealthReporter,
) {
    hub.closing.run_until_cancelled(run(&hub, feed, feed_health, &reporter)).await;
    report(&reporter, ServingStatus::NotServing).await;
    hub.closing.cancel();
}

pub(super) async fn report(reporter: &HealthReporter, status: ServingStatus) {
    for service in SERVICES {
        reporter.set_service_status(service, status).await;
    }
}

async fn run(hub: &Hub, mut feed: Feed, mut health: FeedHealth, reporter: &HealthReporter) {
    loop {
        tokio::select! {
            // The streams must end before anything that follows an interruption reaches them.
            biased;
            Ok(()) = health.changed() => {
                // Health is the first to say that streams are refused, and the last to say that
                // they are served.
                if health.borrow_and_update().is_ok() {
                    hub.end_streams();
                    hub.admit_streams();
                    report(reporter, ServingStatus::Serving).await;
                } else {
                    report(reporter, ServingStatus::NotServing).await;
                    hub.end_streams();
                }
            }
            page = feed.recv() => match page {
                Some((binding, envelopes)) => route(hub, binding, envelopes).await,
                None => return tracing::error!("the store's feed ended"),
            },
        }
    }
}

/// What is stored cannot be refused. If no room is made for it, the streams that lag overflow.
async fn route(hub: &Hub, binding: Binding, mut envelopes: Vec<Envelope>) {
    let bytes = envelopes.iter().map(cost).sum();
    let claimed = hub.budget.claim(bytes, WAIT).await;
    let mut lease = claimed.unwrap_or_else(|_| hub.budget.charge(bytes));
    for envelope in &mut envelopes {
        lease.cover(envelope, 1);
    }
    // A page of the feed is of one sequence.
    if binding == Binding::V3
        && envelopes.first().is_some_and(|it| it.position.sequence == BACKEND_SEQUENCE)
    {
        return hub.backend_router.route(&envelopes);
    }
    hub.recorder.stored(binding, &envelopes);
    hub.side(binding).router.route(&envelopes);
}
