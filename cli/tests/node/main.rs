//! `lockstep node` as a process.
#![cfg(unix)]

mod feed;
mod files;
#[cfg(target_os = "linux")]
mod memory;
mod stress;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::Notice;
use lockstep_reference::subscribe::{Add, Binding, Cursor, Frame, Mutate, Request, Topic};
use lockstep_reference::wire::{self, Publisher, RawCodec};
use tonic::codegen::Bytes;
use tonic::codegen::tokio_stream::{self, StreamExt};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Streaming};

const BINDINGS: [Binding; 2] = [Binding::V3, Binding::D14n];

#[tokio::test]
async fn a_signal_ends_streams_with_unavailable_and_exits_0() {
    for (signal, binding) in [("-TERM", Binding::V3), ("-INT", Binding::D14n)] {
        let mut node = Process::start(&[]);
        let (_stalled, _) = node.subscribe(binding).await;
        for byte in 0..8 {
            node.publish(binding, &vec![byte; 1 << 20]).await;
        }
        let (mut stream, _) = node.subscribe(binding).await;

        let kill = format!("kill {signal} {}", node.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(stream.message().await.unwrap_err().code(), Code::Unavailable);
        assert_eq!(node.child.wait().unwrap().code(), Some(0));
    }
}

#[tokio::test]
async fn an_acknowledged_publish_survives_sigkill() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("node.db");
    let arguments = ["--db", file.to_str().unwrap()];

    let node = Process::start(&arguments);
    for binding in BINDINGS {
        node.publish(binding, b"kept").await;
    }
    drop(node);

    let node = Process::start(&arguments);
    for binding in BINDINGS {
        assert_eq!(node.subscribe(binding).await.1, ["kept"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscriber_loses_and_repeats_nothing_while_the_node_is_killed() {
    const EACH: usize = 100;
    for binding in BINDINGS {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("node.db");
        let arguments = ["--db", file.to_str().unwrap()];
        let mut node = Process::start(&arguments);
        // Each start takes a new port, which the subscriber and the publishers then look up.
        let (announce, url) = tokio::sync::watch::channel(node.url.clone());
        let dial = move || Endpoint::from_shared(url.borrow().clone()).unwrap().connect_lazy();
        let adds = vec![Add { topic: topic(), cursor: Cursor::default() }];
        let mut subscriber = Subscriber::with_dialer(dial.clone(), binding, adds);

        let bodies = |publisher| (0..EACH).map(move |number| format!("{publisher}-{number}"));
        for publisher in 0..3 {
            let (dial, mut restarts) = (dial.clone(), announce.subscribe());
            tokio::spawn(async move {
                for body in bodies(publisher) {
                    while Publisher::new(dial(), binding, 100)
                        .publish(&topic(), body.as_bytes())
                        .await
                        .is_err()
                    {
                        restarts.changed().await.unwrap();
                    }
                }
            });
        }

        let mut missing: BTreeSet<Bytes> = (0..3).flat_map(bodies).map(Bytes::from).collect();
        let (mut received, mut outages) = (Vec::new(), 0);
        while !missing.is_empty() {
            match subscriber.next().await.unwrap() {
                Notice::Envelope(envelope) => {
                    let body = wire::body(binding, &envelope).unwrap();
                    missing.remove(&body);
                    received.push(body);
                    if [20, 90, 160].contains(&received.len()) {
                        drop(node);
                        node = Process::start(&arguments);
                        announce.send_replace(node.url.clone());
                    }
                }
                Notice::Disconnected(_) => outages += 1,
                _ => {}
            }
        }
        // On d14n, a publish that was stored and not acknowledged is stored twice.
        assert!(node.subscribe(binding).await.1.starts_with(&received));
        assert!(outages > 0);
    }
}

#[test]
fn a_node_that_cannot_start_says_why_and_exits_2() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let foreign = tempfile::NamedTempFile::new().unwrap();
    fs::write(&foreign, "not a database").unwrap();
    let foreign = foreign.path().to_str().unwrap();

    for (arguments, cause) in [
        (&["--listen", &address][..], "cannot listen on"),
        (&["--listen", "127.0.0.1:0", "--keepalive", "0s"], "keepalive interval"),
        (&["--listen", "127.0.0.1:0", "--db", foreign], "not a Lockstep store"),
    ] {
        let output = lockstep_node().args(arguments).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(error.contains(cause), "{error}");
        assert_eq!((output.status.code(), output.stdout), (Some(2), vec![]));
    }
}

fn lockstep_node() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstep"));
    command.arg("node");
    command
}

fn topic() -> Topic {
    Topic::new(vec![0, 1])
}

/// A node that gets SIGKILL when it is dropped.
struct Process {
    child: Child,
    /// With logging off, only a panic writes here.
    errors: tempfile::NamedTempFile,
    url: String,
}

impl Process {
    fn start(arguments: &[&str]) -> Self {
        Self::under(":", arguments)
    }

    /// Starts it from a shell that has run `limits`.
    fn under(limits: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new("sh");
        let script = format!("{limits}; exec \"$0\" node \"$@\"");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_lockstep")]);
        command.args(["--listen", "127.0.0.1:0"]).args(arguments).env("RUST_LOG", "off");
        let errors = tempfile::NamedTempFile::new().unwrap();
        command.stderr(errors.reopen().unwrap());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, errors, url: line.strip_prefix("listening on ").unwrap().to_owned() }
    }

    /// Fails if it has died or panicked.
    fn stop_cleanly(&mut self) {
        assert_eq!(self.stop(), (Some(0), String::new()));
    }

    /// Sends SIGTERM, and returns the exit code and standard error.
    fn stop(&mut self) -> (Option<i32>, String) {
        let kill = format!("kill {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let code = self.child.wait().unwrap().code();
        (code, fs::read_to_string(&self.errors).unwrap())
    }

    async fn connect(&self) -> Channel {
        Endpoint::from_shared(self.url.clone()).unwrap().connect().await.unwrap()
    }

    async fn publish(&self, binding: Binding, body: &[u8]) {
        Publisher::new(self.connect().await, binding, 100).publish(&topic(), body).await.unwrap();
    }

    /// A stream that has caught up, and the bodies that it replayed.
    async fn subscribe(&self, binding: Binding) -> (Streaming<Bytes>, Vec<Bytes>) {
        let adds = vec![Add { topic: topic(), cursor: Cursor::default() }];
        let mutate = Request::Mutate(Mutate { adds, mutate_id: 1, ..Mutate::default() });
        let requests = tokio_stream::once(wire::encode_request(binding, &mutate));
        let requests = tonic::Request::new(requests.chain(tokio_stream::pending()));
        let mut grpc = tonic::client::Grpc::new(self.connect().await);
        grpc.ready().await.unwrap();
        let call = grpc.streaming(requests, wire::subscribe_path(binding), RawCodec).await;

        let (mut stream, mut bodies) = (call.unwrap().into_inner(), Vec::new());
        loop {
            match wire::decode_frame(binding, stream.message().await.unwrap().unwrap()).unwrap() {
                Some(Frame::Envelopes { envelopes, .. }) => {
                    bodies.extend(envelopes.iter().filter_map(|e| wire::body(binding, e)));
                }
                Some(Frame::CatchupComplete(_)) => return (stream, bodies),
                _ => {}
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn the_node_passes_the_tester_and_its_recording_passes_the_monitors() {
    let directory = tempfile::tempdir().unwrap();
    let trace = directory.path().join("trace.jsonl");
    let trace = trace.to_str().unwrap();
    let lockstep = |args: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_lockstep")).args(args).output().unwrap();
        let text = [output.stdout, output.stderr].concat();
        (output.status.code().unwrap(), String::from_utf8(text).unwrap())
    };
    // The second run appends, and its ids and streams start over.
    for binding in ["v3", "d14n"] {
        let node = Process::start(&["--keepalive", "1s", "--record", trace]);
        let target = ["conform", "--node", &node.url, "--binding", binding, "--schedules", "3"];
        let (code, said) =
            lockstep(&[&target[..], &["--level=hardened", "--timeout=30s"]].concat());
        assert_eq!(code, 0, "{said}");
        for (workload, count, figure) in [
            ("catch-up", "replays", "envelopes_per_second"),
            ("live", "publishes", "delivery_p99_ms"),
        ] {
            let small = ["--envelopes=60", "--topics=7", "--streams=5", "--time=50ms", "--json"];
            let (code, said) = lockstep(&[&["load", workload], &target[1..5], &small].concat());
            let figures: serde_json::Value = serde_json::from_str(&said).expect(&said);
            assert_eq!((code, figures[figure].as_f64() > Some(0.0)), (0, true), "{said}");
            assert!(figures[count].as_u64() > Some(0), "{said}");
        }
        let (code, said) = lockstep(&[&target[..], &["--node-id=7", "--only=id-zero"]].concat());
        assert_eq!(
            (code, said.contains("node id 7")),
            if binding == "v3" { (0, false) } else { (2, true) }
        );
    }
    let (code, said) = lockstep(&["validate", "--level=hardened", trace]);
    assert_eq!(code, 0, "{said}");

    let text = fs::read_to_string(trace).unwrap();
    let mut lines: Vec<_> = text.lines().collect();
    let acknowledgement = lines.iter().position(|line| line.contains("\"0a0432020801\"")).unwrap();
    lines.insert(acknowledgement, lines[acknowledgement]);
    fs::write(trace, lines.join("\n")).unwrap();
    let (code, said) = lockstep(&["validate", trace]);
    assert_eq!(
        (code, said.starts_with(&format!("{trace}:{}: SUB-5", acknowledgement + 2))),
        (1, true),
        "{said}"
    );

    fs::write(trace, "my notes").unwrap();
    let (code, said) = lockstep(&["node", "--listen", "127.0.0.1:0", "--record", trace]);
    assert_eq!((code, said.contains("not a trace")), (2, true));
    assert_eq!(fs::read_to_string(trace).unwrap(), "my notes");
}
