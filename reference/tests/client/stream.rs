//! One call.

use std::time::Duration;

use lockstep_reference::client::{ProbeError, Stream};
use lockstep_reference::connection::{Closed, Ending};
use lockstep_reference::subscribe::{Binding, Frame, Mutate, Request, Topic};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use tonic::transport::Endpoint;
use tonic::{Code, Status};

use crate::mock::{Call, Mock};
use crate::{BINDINGS, K, removal};

/// A stream that has had its first Mutate read, and its Started.
async fn open(binding: Binding) -> (Stream, Call) {
    let mut mock = Mock::start(binding);
    let mut stream = Stream::open(mock.dialer()(), binding, removal(1)).await.unwrap();
    let mut call = mock.accept().await;
    assert_eq!(call.request().await, Some(Request::Mutate(removal(1))));
    call.send(Frame::Started { keepalive: K });
    assert_eq!(stream.next().await, Ok(Frame::Started { keepalive: K }));
    (stream, call)
}

fn code(ending: &Ending) -> Option<Code> {
    if let Ending::Status { code, .. } = ending { Some((*code).into()) } else { None }
}

#[tokio::test]
async fn opening_fails_if_nothing_takes_the_first_mutate() {
    // A port that is bound and not listening refuses connections, and no other test can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let nobody = Endpoint::try_from(format!("http://{}", socket.local_addr().unwrap())).unwrap();
    let ending = Stream::open(nobody.connect_lazy(), Binding::V3, removal(1)).await.unwrap_err();
    assert_eq!(code(&ending), Some(Code::Unavailable));

    let other = Mock::start(Binding::D14n);
    let ending = Stream::open(other.dialer()(), Binding::V3, removal(1)).await.unwrap_err();
    assert_eq!(code(&ending), Some(Code::Unimplemented));
}

#[tokio::test(start_paused = true)]
async fn frames_keep_their_order_and_pings_and_unknown_frames_stay_inside() {
    for binding in BINDINGS {
        let (mut stream, mut call) = open(binding).await;
        call.send(Frame::CatchupComplete(1));
        call.send(Frame::Ping(7));
        call.send_raw(Ok(vec![0x12, 0x00].into()));
        call.send_raw(Ok(vec![0x0a, 0x02, 0x7a, 0x00].into()));
        call.send(Frame::Pong(99));
        call.send(Frame::CatchupComplete(2));
        assert_eq!(call.request().await, Some(Request::Pong(7)));
        call.send_raw(Err(Status::aborted("too slow")));

        assert_eq!(stream.next().await, Ok(Frame::CatchupComplete(1)));
        assert_eq!(stream.next().await, Ok(Frame::CatchupComplete(2)));
        let aborted =
            Err(Ending::Status { code: Code::Aborted.into(), message: "too slow".into() });
        assert_eq!([stream.next().await, stream.next().await], [aborted.clone(), aborted]);
        assert_eq!(stream.handle().mutate(removal(2)).await, Err(Closed));
    }
}

#[tokio::test(start_paused = true)]
async fn a_frame_that_does_not_decode_ends_the_call() {
    let (mut stream, call) = open(Binding::V3).await;
    call.send_raw(Ok(vec![0x0a, 0x7f].into()));
    assert_eq!(code(&stream.next().await.unwrap_err()), Some(Code::Internal));
}

#[tokio::test(start_paused = true)]
async fn a_full_request_stream_stops_neither_reading_nor_the_pong() {
    const MUTATES: u64 = 40;
    let (mut stream, mut call) = open(Binding::V3).await;
    let mut tasks = JoinSet::new();
    for mutate_id in 0..MUTATES {
        let handle = stream.handle();
        let removes = vec![Topic::new(vec![0; 1 << 20])];
        tasks.spawn(async move {
            handle.mutate(Mutate { mutate_id, removes, ..Mutate::default() }).await
        });
    }
    // The paused clock moves only once nothing else can, which is when the link is full.
    assert!(timeout(K, stream.next()).await.is_err());

    call.send(Frame::Ping(7));
    call.send(Frame::CatchupComplete(1));
    assert_eq!(stream.next().await, Ok(Frame::CatchupComplete(1)));
    let mut requests = Vec::new();
    for _ in 0..=MUTATES {
        requests.push(call.request().await.unwrap());
    }
    assert!(requests[..10].contains(&Request::Pong(7)));
    assert_eq!(tasks.join_all().await, [Ok(()); MUTATES as usize]);
}

#[tokio::test(start_paused = true)]
async fn a_probe_is_answered_only_by_its_own_pong() {
    let (stream, mut call) = open(Binding::D14n).await;
    let handle = stream.handle();
    for (offset, result, takes) in [(1, Err(ProbeError::TimedOut), K), (0, Ok(()), Duration::ZERO)]
    {
        let started = Instant::now();
        let node = async {
            let Some(Request::Ping(nonce)) = call.request().await else { panic!() };
            call.send(Frame::Pong(nonce + offset));
        };
        assert_eq!((tokio::join!(handle.probe(K), node).0, started.elapsed()), (result, takes));
    }
}

#[tokio::test(start_paused = true)]
async fn xip_case_08_the_watchdog_ends_a_black_holed_call() {
    for binding in BINDINGS {
        let (mut stream, mut call) = open(binding).await;
        let started = Instant::now();
        assert_eq!(
            (call.request().await, started.elapsed()),
            (Some(Request::Ping(u64::MAX)), 2 * K)
        );
        assert_eq!((stream.next().await, started.elapsed()), (Err(Ending::Silent), 3 * K));
        call.cancelled().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_does_not_read_is_not_silence() {
    let (mut stream, call) = open(Binding::V3).await;
    for id in 0..3_000 {
        call.send(Frame::CatchupComplete(id));
    }
    assert!(timeout(10 * K, call.cancelled()).await.is_err());
    for id in 0..3_000 {
        assert_eq!(stream.next().await, Ok(Frame::CatchupComplete(id)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_half_close_drains_without_a_watchdog() {
    let (mut stream, mut call) = open(Binding::V3).await;
    let handle = stream.handle();
    handle.half_close();
    assert_eq!(handle.mutate(removal(2)).await, Err(Closed));
    assert_eq!(handle.probe(K).await, Err(ProbeError::Closed(Closed)));
    assert_eq!(call.request().await, None);
    assert!(timeout(10 * K, stream.next()).await.is_err());

    call.send(Frame::CatchupComplete(1));
    drop(call);
    assert_eq!(stream.next().await, Ok(Frame::CatchupComplete(1)));
    assert_eq!(stream.next().await, Err(Ending::Finished));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_stream_ends_its_task_and_its_call() {
    let (stream, call) = open(Binding::V3).await;
    let handle = stream.handle();
    let started = Instant::now();
    drop(stream);
    call.cancelled().await;
    assert_eq!((handle.mutate(removal(2)).await, started.elapsed()), (Err(Closed), Duration::ZERO));
}
