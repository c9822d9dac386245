//! Every way of connecting ends on a silent link (CON-20).

use std::io;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use lockstep_reference::client::{Stream, Subscriber};
use lockstep_reference::connection::{Ending, Notice};
use lockstep_reference::subscribe::{Binding, Frame};
use tokio::io::DuplexStream;
use tokio::time::{Instant, timeout};
use tonic::transport::{Channel, Endpoint};
use tower::service_fn;

use crate::mock::Mock;
use crate::{BINDINGS, catch_up, from_id, from_start, removal};

/// On the paused clock.
const HOUR: Duration = Duration::from_secs(3600);

fn never_connects() -> Channel {
    let connector = service_fn(|_| std::future::pending::<io::Result<TokioIo<DuplexStream>>>());
    Endpoint::from_static("http://mock").connect_with_connector_lazy(connector)
}

#[tokio::test(start_paused = true)]
async fn a_half_closed_subscriber_ends_on_a_silent_link() {
    for binding in BINDINGS {
        let mut mock = Mock::start(binding);
        let mut subscriber = Subscriber::with_dialer(mock.dialer(), binding, vec![from_start(1)]);
        let mut call = mock.accept().await;
        call.mutate().await;
        subscriber.close();
        assert_eq!(call.request().await, None);
        mock.go_silent();
        let started = Instant::now();
        let notices = timeout(HOUR, catch_up(&mut subscriber)).await.unwrap();
        assert_eq!(notices, [Notice::Ended(Ending::Silent)]);
        assert_eq!(started.elapsed().as_secs(), 35);
    }
}

#[tokio::test(start_paused = true)]
async fn a_half_closed_stream_outlasts_a_slow_node_and_not_a_silent_link() {
    let mut mock = Mock::start(Binding::V3);
    let mut stream = Stream::open(mock.dialer()(), Binding::V3, removal(1)).await.unwrap();
    let _call = mock.accept().await;
    stream.handle().half_close();
    assert!(timeout(Duration::from_secs(310), stream.next()).await.is_err());
    assert_eq!(mock.unimplemented(), 20, "one probe every 15 s");
    mock.go_silent();
    assert_eq!(timeout(HOUR, stream.next()).await, Ok(Err(Ending::Silent)));
}

#[tokio::test(start_paused = true)]
async fn after_a_half_close_a_caller_that_does_not_read_is_not_silence() {
    let mut mock = Mock::start(Binding::V3);
    let mut stream = Stream::open(mock.dialer()(), Binding::V3, removal(1)).await.unwrap();
    let call = mock.accept().await;
    stream.handle().half_close();
    for id in 0..3_000 {
        call.send(Frame::CatchupComplete(id));
    }
    assert!(timeout(HOUR, call.cancelled()).await.is_err());
    drop(call);
    for id in 0..3_000 {
        assert_eq!(stream.next().await, Ok(Frame::CatchupComplete(id)));
    }
    assert_eq!(stream.next().await, Err(Ending::Finished));
}

#[tokio::test(start_paused = true)]
async fn a_link_that_is_silent_from_the_start_ends_an_open_and_a_close() {
    let mock = Mock::start(Binding::V3);
    mock.go_silent();
    for channel in [never_connects(), mock.dialer()()] {
        let opened = timeout(HOUR, Stream::open(channel.clone(), Binding::V3, removal(1))).await;
        assert_eq!(opened.unwrap().unwrap_err(), Ending::Silent);
        for add in [from_start(1), from_id(1, 7)] {
            let channel = channel.clone();
            let mut subscriber =
                Subscriber::with_dialer(move || channel.clone(), Binding::V3, vec![add]);
            subscriber.close();
            let notices = timeout(HOUR, catch_up(&mut subscriber)).await.unwrap();
            assert_eq!(notices, [Notice::Ended(Ending::Silent)]);
        }
    }
}
