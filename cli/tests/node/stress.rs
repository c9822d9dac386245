//! Overload and failing storage. Nothing that was acknowledged is lost, and healthy clients go on.

use std::time::Duration;

use super::*;

/// Turns a hang into a failure.
pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(240), work).await.expect("the test hangs")
}

pub(crate) fn numbered(number: usize) -> Topic {
    Topic::new([&[0], &number.to_be_bytes()[..]].concat())
}

pub(crate) fn follow(channel: &Channel, topic: Topic) -> Subscriber {
    let (channel, adds) = (channel.clone(), vec![Add { topic, cursor: Cursor::default() }]);
    Subscriber::with_dialer(move || channel.clone(), Binding::V3, adds)
}

async fn next_body(subscriber: &mut Subscriber) -> Bytes {
    loop {
        if let Notice::Envelope(envelope) = subscriber.next().await.unwrap() {
            return wire::body(Binding::V3, &envelope).unwrap();
        }
    }
}

/// Sends these on a connection of its own, and reads nothing.
async fn call(node: &Process, requests: Vec<Bytes>) -> Result<Streaming<Bytes>, tonic::Status> {
    let requests = tokio_stream::iter(requests).chain(tokio_stream::pending());
    let mut grpc = tonic::client::Grpc::new(node.connect().await);
    grpc.ready().await.unwrap();
    let path = wire::subscribe_path(Binding::V3);
    Ok(grpc.streaming(tonic::Request::new(requests), path, RawCodec).await?.into_inner())
}

fn mutate(mutate_id: u64, topics: impl Iterator<Item = Topic> + Clone) -> Bytes {
    let adds = topics.clone().map(|topic| Add { topic, cursor: Cursor::default() }).collect();
    let mutate =
        Mutate { adds, removes: topics.take(100).collect(), mutate_id, history_only: false };
    wire::encode_request(Binding::V3, &Request::Mutate(mutate))
}

/// Reads until the CatchupComplete of `id`, or else gives the status.
async fn outcome(node: &Process, requests: Vec<Bytes>, id: u64) -> Code {
    let read = async {
        let mut frames = call(node, requests).await?;
        while let Some(bytes) = frames.message().await? {
            if wire::decode_frame(Binding::V3, bytes) == Ok(Some(Frame::CatchupComplete(id))) {
                break;
            }
        }
        Ok::<_, tonic::Status>(())
    };
    read.await.map_or_else(|status| status.code(), |()| Code::Ok)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "is slow"]
async fn a_thousand_streams_flow_beside_stalled_churning_and_excessive_ones() {
    const HOT: usize = 1_000;
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("node.db");
    let mut node = Process::under("ulimit -d 1048576", &["--db", file.to_str().unwrap()]);
    in_time(async {
        let (mut healthy, mut stalled) = (Vec::new(), Vec::new());
        for hundred in 0..10 {
            let channel = node.connect().await;
            healthy.extend((0..100).map(|n| follow(&channel, numbered(100 * hundred + n))));
            stalled.push(call(&node, vec![mutate(1, [numbered(HOT)].into_iter())]).await.unwrap());
        }
        let publisher = Publisher::new(node.connect().await, Binding::V3, 100);
        let flood = async {
            for byte in 0..100 {
                publisher.publish(&numbered(HOT), &vec![byte; 1 << 20]).await.unwrap();
            }
        };
        let abuse = async {
            let churn = |count| (1..=count).map(|id| mutate(id, (0..20).map(numbered))).collect();
            let adds = |count: usize| vec![mutate(1, (2_000..2_000 + count).map(numbered))];
            assert_eq!(outcome(&node, churn(1_000), 1_000).await, Code::Ok);
            assert_eq!(outcome(&node, adds(100_000), 1).await, Code::Ok);
            let too_large = vec![vec![0; wire::MAX_MESSAGE_BYTES + 1].into()];
            for requests in [adds(100_001), too_large] {
                assert_eq!(outcome(&node, requests, 1).await, Code::ResourceExhausted);
            }
        };
        let traffic = async {
            for round in 0..5 {
                let body = Bytes::from(format!("round {round}"));
                let messages: Vec<_> = (0..HOT).map(|n| (numbered(n), body.clone())).collect();
                publisher.publish_all(&messages).await.unwrap();
                for subscriber in &mut healthy {
                    assert_eq!(next_body(subscriber).await, body);
                }
            }
        };
        tokio::join!(flood, abuse, traffic);

        // Each stalled stream was ended with a status that lets it resume.
        for mut frames in stalled {
            let status = loop {
                match frames.message().await {
                    Ok(frame) => assert!(frame.is_some()),
                    Err(status) => break status.code(),
                }
            };
            assert!([Code::Aborted, Code::Unavailable].contains(&status), "{status}");
        }
    })
    .await;
    node.stop_cleanly();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgresql_may_crash_under_load() {
    let variable = |name| std::env::var(name).expect("run this under .ci/with-postgres");
    let mut node = Process::start(&["--db", &variable("LOCKSTEP_TEST_POSTGRES")]);
    let (channel, topic) = (node.connect().await, numbered(std::process::id() as usize));
    let mut subscriber = follow(&channel, topic.clone());
    let publisher = Publisher::new(channel, Binding::V3, 100);

    let crash = async || {
        let mut restart = Command::new("bash");
        restart.args(["-c", &variable("LOCKSTEP_TEST_POSTGRES_RESTART")]).stdout(Stdio::null());
        assert!(
            tokio::task::spawn_blocking(move || restart.status()).await.unwrap().unwrap().success()
        );
    };
    let (count, mut failures) = (std::sync::atomic::AtomicUsize::new(usize::MAX), 0);
    let (progress, mut watcher) = tokio::sync::watch::channel(0);
    let publish = async {
        // A publish that fails may have been stored, and v3 drops the repeat.
        for number in (0..).take_while(|&n| n < count.load(std::sync::atomic::Ordering::Relaxed)) {
            while publisher.publish(&topic, number.to_string().as_bytes()).await.is_err() {
                failures += 1;
            }
            progress.send_replace(number + 1);
        }
    };
    let crash_twice = async {
        for _ in 0..2 {
            let goal = *watcher.borrow() + 50;
            watcher.wait_for(|&published| published >= goal).await.unwrap();
            crash().await;
        }
        count.store(*watcher.borrow() + 50, std::sync::atomic::Ordering::Relaxed);
    };
    in_time(async { tokio::join!(publish, crash_twice) }).await;
    assert!(failures > 0);
    for number in 0..count.into_inner() {
        assert_eq!(in_time(next_body(&mut subscriber)).await, number.to_string());
    }
    node.stop_cleanly();
}

/// A limit on the size of files stands in for the disk, since mounting a small one takes root.
#[tokio::test]
async fn a_full_disk_refuses_publishes_and_loses_none() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("node.db");
    let arguments = ["--db", file.to_str().unwrap()];
    let mut node = Process::under("trap '' XFSZ; ulimit -f 2048", &arguments);

    let publisher = Publisher::new(node.connect().await, Binding::V3, 100);
    let mut acknowledged = Vec::new();
    for body in (0..=u8::MAX).map(|byte| Bytes::from(vec![byte; 50_000])) {
        match publisher.publish(&topic(), &body).await {
            Ok(()) => acknowledged.push(body),
            Err(status) => assert_eq!(status.code(), Code::Unavailable, "{status}"),
        }
    }
    assert!((1..100).contains(&acknowledged.len()));
    assert_eq!(node.subscribe(Binding::V3).await.1, acknowledged);
    node.stop_cleanly();

    let node = Process::start(&arguments);
    node.publish(Binding::V3, b"room again").await;
    acknowledged.push("room again".into());
    assert_eq!(node.subscribe(Binding::V3).await.1, acknowledged);
}
