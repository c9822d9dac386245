//! The node tester fails nodes that have one fault, and passes nodes that have one legal quirk.

mod backend;
mod deviations;
mod proxy;

use std::time::Duration;

use deviations::Deviation::{self, *};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use lockstep_conformance::{Level, NodeTester, Report, Requirement, Status, Verdict};
use lockstep_reference::subscribe::Binding::{self, D14n, V3};
use tonic::transport::{Identity, ServerTlsConfig};

async fn tester(binding: Binding, deviation: Deviation) -> NodeTester {
    let port = proxy::start(binding, deviation, None).await;
    let mut tester = NodeTester::new(format!("http://127.0.0.1:{port}"), binding);
    tester.timeout = Duration::from_secs(30);
    tester
}

async fn one_case(binding: Binding, deviation: Deviation, case: &str) -> Report {
    let mut tester = tester(binding, deviation).await;
    tester.only = Some(format!("node-{case}"));
    tester.timeout = Duration::from_secs(2);
    tester.run(|_| {}).await.unwrap()
}

fn broken(report: &Report) -> Option<&'static str> {
    report.cases[0].failure.as_ref()?.broken
}

/// What keeps a run from passing at core. A machine that stalls cannot judge timers, and says so.
fn complaints(report: &Report) -> Vec<String> {
    let mut complaints = Vec::new();
    for case in report.cases.iter().filter(|case| case.level == Level::Core) {
        let text = format!("{case:?}");
        if matches!(case.status, Status::Failed | Status::Inconclusive) && !text.contains("stalled")
        {
            complaints.push(text);
        }
    }
    complaints
}

/// Each fault, a case that it must fail, and the requirement that the failure must name.
const FAULTS: &[(Deviation, &str, &str)] = &[
    (NoStarted, "started-first", "SUB-1"),
    (NoInterval, "stays-open", "SUB-1"),
    (VersionTwoFrames, "any-request-first", "SUB-42"),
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
    (HistoryStaysLive, "history-only", "SUB-4"),
    (HistoryStaysLive, "history-of-live-topic", "SUB-20"),
    (HistoryChasesNews, "history-ends-at-its-start", "SUB-19"),
    (OneIdentity, "several-identities", "SUB-48"),
    (LosesReplayed, "history-then-live", "SUB-9"),
    (LosesLastReplayed, "id-reuse", "SUB-9"),
    (LosesLive, "live-order", "SUB-9"),
    (LosesAtSeam, "seam", "SUB-9"),
    (AltersBody, "history-then-live", "SUB-10"),
    (AltersHmac, "history-then-live", "SUB-10"),
    (ReversesLive, "live-order", "SUB-11"),
    (UntaggedReplay, "overlapping-waves", "SUB-15"),
    (TaggedLive, "add-mid-stream", "SUB-14"),
    (HoldsLiveDuringWaves, "other-topics-flow", "SUB-17"),
    (NoTopicsLive, "history-then-live", "SUB-16"),
    (EarlyTopicsLive, "reset", "SUB-16"),
    (NoPings, "idle-ping", "SUB-22"),
    (EagerPings, "traffic-postpones-ping", "SUB-22"),
    (OneNonce, "idle-ping", "SUB-45"),
    (NeverReaps, "silent-client", "SUB-23"),
    (AnyPongCounts, "wrong-pong", "SUB-23"),
    (AnyPongCounts, "stale-pong", "SUB-23"),
    (NoPongs, "client-ping", "SUB-24"),
    (HalfCloseCutsWaves, "bounded-catch-up", "SUB-21"),
    (IgnoresHalfClose, "half-close", "SUB-21"),
    (EmptyFrames, "no-needless-frames", "SUB-44"),
    (RepeatsTopicsLive, "no-needless-frames", "SUB-44"),
    (OneFramePerWave, "frame-size", "SUB-30"),
    (LeftoversAfterRemove, "nothing-after-remove", "SUB-43"),
    (InternalForUndecodable, "undecodable-request-status", "SUB-41"),
    (QuickDeadline, "pong-deadline", "SUB-46"),
    (SlowDeadline, "pong-deadline", "SUB-46"),
    // A hardened breach comes first, and must not hide the core one.
    (EmptyFramesAndRepeatsLive, "no-needless-frames", "SUB-10"),
];

/// Each quirk that XIP-83 allows, and the cases that come nearest to blaming it.
const QUIRKS: &[(Binding, Deviation, &[&str])] = &[
    (V3, EmptyFrames, &["history-then-live"]),
    (V3, RepeatsTopicsLive, &["reset-mid-wave"]),
    (V3, LeftoversAfterRemove, &["remove-topic", "replay-after-remove"]),
    (V3, InternalForUndecodable, &["undecodable-request"]),
    (D14n, TwoKinds, &["topic-kinds"]),
    (V3, QuickDeadline, &["silent-client", "stays-open"]),
    (V3, SlowDeadline, &["silent-client", "wrong-pong"]),
    (D14n, TinyFrames, &["seam", "many-topics", "random-races-0-1", "random-cursors-0-1"]),
    (V3, UnknownFrames, &["history-then-live", "idle-ping"]),
    (D14n, Capabilities, &["started-first"]),
    (V3, OddNonces, &["idle-ping", "wrong-pong"]),
    (V3, SlowAnswers, &["other-topics-flow", "idle-ping"]),
    (V3, OneMutateAtATime, &["random-races-0-2", "random-requests-0-1"]),
];

/// The fault, if the case does not name its requirement.
async fn missed(
    binding: Binding,
    (deviation, case, rule): (Deviation, &str, &str),
) -> Option<String> {
    let mut tester = tester(binding, deviation).await;
    tester.only = Some(format!("node-{case}"));
    tester.timeout = Duration::from_secs(2);
    tester.hold = Some(Duration::from_secs(2));
    let report = tester.run(|_| {}).await.unwrap();
    let result = &report.cases[0];
    let level = Requirement::named(rule).unwrap().level;
    let is_named = broken(&report) == Some(rule) && result.level == level;
    let text = format!("{binding} {deviation:?}: {result:?}");
    (!is_named && !text.contains("stalled")).then_some(text)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_fault_fails_its_case_and_names_its_requirement() {
    let mut faults = vec![
        (V3, (TopicByTopic, "wave-order", "SUB-13")),
        (D14n, (TopicByTopic, "wave-order", "SUB-12")),
        (V3, (MistakesKinds, "topic-kinds", "SUB-25")),
        (D14n, (TwoKinds, "malformed-topics", "SUB-47")),
    ];
    // The bindings differ only in their encoding here, so they take turns.
    faults.extend([V3, D14n].into_iter().cycle().zip(FAULTS.iter().copied()));
    // The cases that wait longest go first.
    faults.sort_by_key(|(_, (.., rule))| *rule != "SUB-23");
    let tries = stream::iter(faults).map(|(binding, fault)| async move {
        // A proxy that is late can fail to show its fault, as when the node ends the stream first.
        missed(binding, fault).await?;
        missed(binding, fault).await
    });
    let missed: Vec<_> = tries.buffer_unordered(12).filter_map(std::future::ready).collect().await;
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_legal_quirk_passes() {
    let mut runs = Vec::new();
    for &(binding, deviation, cases) in QUIRKS {
        for case in cases {
            let mut tester = tester(binding, deviation).await;
            tester.only = Some(format!("node-{case}"));
            runs.push(async move { (deviation, tester.run(|_| {}).await.unwrap()) });
        }
    }
    for (deviation, report) in join_all(runs).await {
        assert_eq!(complaints(&report), [""; 0], "{deviation:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it takes minutes; run it beside a build to see that a busy machine blames no one"]
async fn each_legal_quirk_passes_every_case() {
    for (seed, &(binding, deviation, _)) in (1..).zip(QUIRKS) {
        let mut tester = tester(binding, deviation).await;
        tester.seed = seed;
        tester.timeout = NodeTester::new("", binding).timeout;
        let report = tester.run(|_| {}).await.unwrap();
        println!("{binding} {deviation:?}: {:?}, {:?}", report.verdict(Level::Core), report.core);
        assert_eq!(complaints(&report), [""; 0], "{deviation:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_case_is_skipped_if_the_node_has_no_such_race_or_a_lower_limit() {
    for (deviation, case) in [(OneMutateAtATime, "id-collision"), (LowLimit, "many-topics")] {
        let report = one_case(V3, deviation, case).await;
        assert_eq!(report.cases[0].status, Status::Skipped, "{report:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_aborts_every_stream_is_not_decided() {
    let mut tester = tester(V3, Aborts).await;
    tester.only = Some("SUB-6".into());
    let report = tester.run(|_| {}).await.unwrap();
    assert_eq!((report.counts.passed, report.counts.failed), (0, 0), "{report:?}");
    assert_eq!(report.verdict(Level::Core), Verdict::Incomplete);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_hardened_level_holds_in_core_cases_too() {
    let mut tester = tester(V3, EmptyFrames).await;
    tester.only = Some("node-reset".into());
    tester.level = Level::Hardened;
    let report = tester.run(|_| {}).await.unwrap();
    assert_eq!((broken(&report), report.cases[0].level), (Some("SUB-44"), Level::Hardened));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_random_schedule_that_fails_is_shrunk_and_can_be_played_again() {
    let report = one_case(V3, Repeats, "random-cursors-0-1").await;
    assert_eq!(broken(&report), Some("SUB-10"));
    let saved = report.cases[0].vector.as_ref().unwrap();
    assert!(saved["input"]["steps"].as_array().unwrap().len() < 25, "{saved}");

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, saved.to_string()).unwrap();
    for (deviation, rule) in [(Repeats, Some("SUB-10")), (Plain, None)] {
        let mut tester = tester(V3, deviation).await;
        tester.vectors = Some(file.path().into());
        tester.schedules = 0;
        let report = tester.run(|_| {}).await.unwrap();
        assert_eq!(report.cases[0].id, "node-random-cursors-0-1-saved");
        assert_eq!((report.cases.len(), broken(&report)), (1, rule), "{report:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_holds_no_schedule_is_an_error_with_its_place() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut tester = NodeTester::new("ftp://", V3);
    tester.vectors = Some(file.path().into());
    for (kind, step, problem) in [
        ("subscribe", r#"{"do":"settle"}"#, "kind `node`, not `subscribe`"),
        ("node", r#"{"do":"settle","ms":1}"#, "unknown field `ms`"),
        ("node", r#"{"do":"mutate","adds":[{"topics":{"frist":1}}]}"#, "unknown field `frist`"),
        ("node", r#"{"do":"mutate","adds":[{"topics":{"first":1}}]}"#, "`mutate_id`"),
        ("node", r#"{"do":"publish","to":[{"first":1}],"rounds":20001}"#, "20000 messages"),
    ] {
        let line =
            format!(r#"{{"id":"a","kind":"{kind}","input":{{"steps":[{step}]}},"expect":{{}}}}"#);
        std::fs::write(&file, line).unwrap();
        let error = tester.run(|_| {}).await.unwrap_err().to_string();
        assert!(error.contains(":1: ") && error.contains(problem), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_topics_show_a_list_that_is_cut() {
    let mut tester = tester(V3, CutsAddsAtAThousand).await;
    tester.only = Some("node-many-topics".into());
    // The first topic that the wave lacks may have a message or not.
    let report = tester.run(|_| {}).await.unwrap();
    assert!(matches!(broken(&report), Some("SUB-9" | "SUB-16")), "{report:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_interrupt_ends_the_run_with_what_it_has() {
    let tester = tester(V3, Plain).await;
    let mut only_busy = tester.clone();
    only_busy.only = Some("SUB-4".into());
    let report = only_busy.run(|_| tester.interrupt.request()).await.unwrap();
    assert_eq!((report.cases.len(), report.verdict(Level::Core)), (1, Verdict::Incomplete));

    // This one takes connections, and never answers the probe.
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut probing = NodeTester::new(format!("http://{}", silent.local_addr().unwrap()), V3);
    probing.timeout = Duration::from_secs(600);
    let interrupt = async {
        let connection = silent.accept().await;
        probing.interrupt.request();
        connection
    };
    let (report, _) = tokio::join!(probing.run(|_| {}), interrupt);
    assert!(report.unwrap().cut_off.unwrap().starts_with("the run was stopped, after 0 of"));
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
