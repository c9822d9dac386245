//! The tester of `xmtp.backend.v1` passes the reference node, and each of its cases fails a node with one fault.

mod faults;
mod proxy;

use std::time::Duration;

use futures_util::{StreamExt, stream};
use lockstep_conformance::{BackendLoad, BackendTester, Error, Report, Status};
use lockstep_reference::node::{Config, Node};
use tonic::transport::Endpoint;

use self::faults::FAULTS;
use self::proxy::Fault;

const TOPICS: usize = 20;

/// Its limits are small and all differ, so a tester that assumed XMTP's defaults would fail it.
async fn node() -> Node {
    let mut config = Config::default();
    config.listen.set_port(0);
    config.keepalive = Duration::from_millis(300);
    let limits = &mut config.backend_limits;
    limits.query_topics = TOPICS;
    limits.publish_topics = TOPICS + 1;
    limits.query_limit = TOPICS + 2;
    limits.default_query_limit = TOPICS - 7;
    limits.newest_metadata_topics = TOPICS + 4;
    limits.newest_full_topics = TOPICS + 5;
    limits.update_adds = TOPICS + 6;
    limits.update_removes = TOPICS + 7;
    limits.stream_topics = 3 * TOPICS;
    limits.static_topics = TOPICS + 8;
    limits.update_burst = 30;
    limits.ping_burst = 40;
    Node::start(config).await.unwrap()
}

fn url(node: &Node) -> String {
    format!("http://{}", node.address())
}

async fn behind(node: &Node, fault: Fault) -> BackendTester {
    let channel = Endpoint::from_shared(url(node)).unwrap().connect_lazy();
    BackendTester::new(proxy::start(channel, fault).await)
}

async fn assert_passes(mut tester: BackendTester) -> Report {
    tester.timeout = Duration::from_secs(120);
    let report = tester.run(|_| {}).await.unwrap();
    let others: Vec<_> = report.cases.iter().filter(|case| case.status != Status::Passed).collect();
    assert!(others.is_empty(), "{others:#?}");
    report
}

#[tokio::test(flavor = "multi_thread")]
async fn the_reference_passes_every_case_and_each_has_a_fault() {
    let node = node().await;
    let report = assert_passes(BackendTester::new(url(&node))).await;
    let written = report.cases.iter().map(|case| &case.id).filter(|id| !id.contains("random"));
    let with_a_fault = FAULTS
        .iter()
        .map(|(case, ..)| format!("node-backend-{case}"))
        .filter(|id| !id.contains("random"));
    assert_eq!(Vec::from_iter(written.cloned()), Vec::from_iter(with_a_fault));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_only_slows_the_tester_down() {
    let node = node().await;
    let mut tester = behind(&node, Fault::RateLimit).await;
    for rule in ["BKD-9", "BKD-18", "BKD-30", "BKD-21"] {
        tester.only = Some(rule.into());
        assert_passes(tester.clone()).await;
    }
}

/// A fault that only shows as silence is found when the timeout ends. A machine that stalls can end that early for
/// another reason, so a case that names another rule is played again with more time.
#[tokio::test(flavor = "multi_thread")]
async fn each_fault_fails_its_case() {
    let node = node().await;
    let trials = stream::iter(FAULTS).map(async |&(case, rule, fault)| {
        let mut tester = behind(&node, fault).await;
        tester.only = Some(format!("node-backend-{case}"));
        tester.pong_wait = Some(Duration::from_secs(5));
        let mut failure = None;
        for seconds in [2, 20] {
            tester.timeout = Duration::from_secs(seconds);
            failure =
                tester.run(|_| {}).await.ok().and_then(|mut report| report.cases.remove(0).failure);
            if failure.as_ref().is_some_and(|failure| failure.broken == Some(rule)) {
                return None;
            }
        }
        Some(format!("{case} should break {rule}: {failure:?}"))
    });
    let misses: Vec<_> = trials.buffer_unordered(8).collect().await;
    assert_eq!(Vec::from_iter(misses.into_iter().flatten()), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backend_that_asks_for_a_credential_is_not_failed() {
    let node = node().await;
    let tester = behind(&node, Fault::AsksForCredential).await;
    let Err(Error::Node { problem, .. }) = tester.run(|_| {}).await else { panic!("it ran") };
    assert!(problem.contains("does not admit the tester"), "{problem}");
}

#[tokio::test(flavor = "multi_thread")]
async fn both_workloads_run_within_the_limits() {
    let node = node().await;
    let load = BackendLoad::connect(&behind(&node, Fault::RateLimit).await).await.unwrap();
    let replays = load.catch_up(60, 100, TOPICS + 6).await.unwrap();
    assert!(
        replays.iter().any(|figure| figure.name == "envelopes_per_second" && figure.value > 0.0)
    );
    assert!(load.catch_up(60, 100, TOPICS + 7).await.is_err());
    let publishes = load.live(3, 100, Duration::ZERO).await.unwrap();
    assert_eq!((publishes[0].name, publishes[0].value), ("publishes", 1.0));
}
