//! The node tester fails nodes that have one fault, and passes nodes that have one legal quirk.

mod deviations;
mod proxy;

use std::time::Duration;

use deviations::Deviation::{self, *};
use futures_util::future::join_all;
use lockstep_conformance::{Level, NodeTester, Report, Requirement, Status};
use lockstep_reference::subscribe::Binding::{self, D14n, V3};
use tonic::transport::{Identity, ServerTlsConfig};

async fn tester(binding: Binding, deviation: Deviation) -> NodeTester {
    let port = proxy::start(binding, deviation, None).await;
    let mut tester = NodeTester::new(format!("http://127.0.0.1:{port}"), binding);
    tester.schedules = 3;
    tester.timeout = Duration::from_secs(30);
    tester
}

async fn one_case(binding: Binding, deviation: Deviation, case: &str) -> Report {
    let mut tester = tester(binding, deviation).await;
    tester.only = Some(format!("node-{case}"));
    tester.timeout = Duration::from_secs(3);
    tester.run(|_| {}).await.unwrap()
}

fn with_status(report: &Report, status: Status) -> Vec<&str> {
    report.cases.iter().filter(|case| case.status == status).map(|case| &*case.id).collect()
}

/// Each fault, a case that it must fail, and the requirement that the failure must name.
const FAULTS: &[(Deviation, &str, &str)] = &[
    (NoStarted, "started-first", "SUB-1"),
    (IgnoresUnknownVersion, "unknown-version", "SUB-2"),
    (RefusesUnknownRequest, "unknown-request", "SUB-26"),
    (IgnoresRemoves, "remove-topic", "SUB-4"),
    (AcksTwice, "acknowledgements", "SUB-5"),
    (NeverAcksEmpty, "acknowledgements", "SUB-5"),
    (AcceptsAnyId, "id-zero", "SUB-6"),
    (WrongStatus, "id-zero", "SUB-6"),
    (LastDuplicateWins, "duplicate-adds", "SUB-9"),
    (IgnoresCursors, "cursors", "SUB-10"),
    (IgnoresCursors, "future-cursor", "SUB-10"),
    (IgnoresBadTopics, "bad-topics", "SUB-25"),
    (MistakesKinds, "topic-kinds", "SUB-25 SUB-26"),
    (HistoryStaysLive, "history-only", "SUB-4"),
    (HistoryStaysLive, "history-of-live-topic", "SUB-20"),
    (LosesReplayed, "history-then-live", "SUB-9"),
    (LosesLastReplayed, "id-reuse", "SUB-9"),
    (LosesLive, "live-order", "SUB-9"),
    (LosesAtSeam, "seam", "SUB-9"),
    (Repeats, "random-1", "SUB-10"),
    (AltersBody, "history-then-live", "SUB-10"),
    (AltersHmac, "history-then-live", "SUB-10"),
    (ReversesLive, "live-order", "SUB-11"),
    (UntaggedReplay, "overlapping-waves", "SUB-15"),
    (TaggedLive, "add-mid-stream", "SUB-14"),
    (EmptyFrames, "reset", "SUB-14"),
    (NoTopicsLive, "history-then-live", "SUB-16"),
    (EarlyTopicsLive, "reset", "SUB-16"),
    (OneFramePerWave, "frame-size", "SUB-30"),
    (NoPings, "idle-ping", "SUB-22"),
    (EagerPings, "traffic-postpones-ping", "SUB-22"),
    (NeverReaps, "silent-client", "SUB-22 SUB-23"),
    (AnyPongCounts, "wrong-pong", "SUB-22 SUB-23"),
    (NoPongs, "client-ping", "SUB-24"),
    (HalfCloseCutsWaves, "bounded-catch-up", "SUB-21"),
    (IgnoresHalfClose, "half-close", "SUB-21"),
];

#[tokio::test(flavor = "multi_thread")]
async fn each_fault_fails_its_case_and_names_its_requirement() {
    let try_fault =
        async |binding, (deviation, case, rules): (Deviation, &'static str, &'static str)| {
            let mut report = one_case(binding, deviation, case).await;
            // A machine that stalls cannot judge timers, and says so.
            for _ in 0..3 {
                if report.counts.inconclusive > 0 {
                    report = one_case(binding, deviation, case).await;
                }
            }
            let broken = report.cases[0].failure.as_ref().and_then(|failure| failure.broken);
            let named = broken.is_some_and(|broken| rules.split(' ').any(|rule| rule == broken));
            (!named).then(|| format!("{binding} {deviation:?}: {:?}", report.cases[0]))
        };
    let mut missed = Vec::new();
    for (binding, order) in [(V3, "SUB-13"), (D14n, "SUB-12")] {
        let faults = FAULTS.iter().copied().chain([(TopicByTopic, "wave-order", order)]);
        missed.extend(
            join_all(faults.map(|fault| try_fault(binding, fault))).await.into_iter().flatten(),
        );
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_legal_quirk_passes() {
    let try_quirk = async |(binding, deviation)| {
        let report = tester(binding, deviation).await.run(|_| {}).await.unwrap();
        let failed =
            report.cases.iter().filter(|c| c.status == Status::Failed && c.level == Level::Core);
        assert_eq!(
            failed.map(|case| format!("{case:?}")).collect::<Vec<_>>(),
            [""; 0],
            "{deviation:?}"
        );
        assert!(report.core.passed >= 35, "{deviation:?}: {:?}", report.core);
    };
    let quirks = [TopicByTopic, TinyFrames, UnknownFrames, OddNonces, LeftoversAfterRemove];
    join_all(quirks.map(|deviation| (V3, deviation)).map(try_quirk)).await;
    try_quirk((D14n, OneMutateAtATime)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_race_that_cannot_be_provoked_is_inconclusive() {
    for (deviation, case) in [
        (OneMutateAtATime, "id-collision"),
        (OneMutateAtATime, "add-during-history"),
        (OneMutateAtATime, "remove-mid-wave"),
        (LowLimit, "many-topics"),
        (HoldsLiveDuringWaves, "other-topics-flow"),
    ] {
        let report = one_case(V3, deviation, case).await;
        assert_eq!(
            with_status(&report, Status::Inconclusive),
            [format!("node-{case}")],
            "{report:?}"
        );
        assert!(report.conforms(Level::Hardened));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_keepalive_skips_only_the_timed_cases() {
    assert_eq!(one_case(V3, LongKeepalive, "stays-open").await.counts.skipped, 1);
    assert_eq!(one_case(V3, LongKeepalive, "client-ping").await.counts.passed, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_requirement_that_shows_from_outside_has_a_case() {
    let mut covered = Vec::new();
    for binding in [V3, D14n] {
        let mut tester = NodeTester::new("ftp://", binding);
        for requirement in Requirement::all().iter().filter(|r| r.id.starts_with("SUB-")) {
            // The selection is checked before the address.
            tester.only = Some(requirement.id.clone());
            let error = tester.run(|_| {}).await.unwrap_err().to_string();
            covered.extend(error.starts_with("cannot test").then_some(&*requirement.id));
        }
    }
    let ids = Requirement::all().iter().map(|r| &*r.id).filter(|id| id.starts_with("SUB-"));
    let mut hidden: Vec<_> = ids.filter(|id| !covered.contains(id)).collect();
    hidden.sort_unstable();
    // These need a fault inside the node, or its overload.
    let inside = ["SUB-27", "SUB-28", "SUB-31", "SUB-32", "SUB-33", "SUB-34"];
    // These need its restart, its overload or its files.
    let around = ["SUB-35", "SUB-36", "SUB-37", "SUB-38", "SUB-39", "SUB-40"];
    assert_eq!(hidden, [inside, around].concat());
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_needs_a_trusted_certificate() {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let identity = Identity::from_pem(issued.cert.pem(), issued.signing_key.serialize_pem());
    let port = proxy::start(V3, Plain, Some(ServerTlsConfig::new().identity(identity))).await;
    let mut tester = NodeTester::new(format!("https://127.0.0.1:{port}"), V3);
    tester.only = Some("node-history-then-live".into());
    let refused = tester.run(|_| {}).await.unwrap_err().to_string();
    assert!(refused.contains("cert"), "{refused}");

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, issued.cert.pem()).unwrap();
    tester.ca_cert = Some(file.path().into());
    assert_eq!(tester.run(|_| {}).await.unwrap().counts.passed, 1);
}
