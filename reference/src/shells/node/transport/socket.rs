//! Connections that the node can cut. tonic would wait for ever for a client that does not read.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Sleep, sleep};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tonic::transport::server::{Connected, TcpIncoming};

use super::Connection;
use crate::shells::node::budget::Share;
use crate::shells::node::hub::Hub;

/// After this much silence, TCP starts to ask whether the peer is still there.
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);
/// Accepting fails at once for as long as file descriptors are short.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// What a connection takes beside its calls, mostly in HTTP/2's buffers.
const CONNECTION_BYTES: usize = 32 << 10;
/// HTTP/2's own keepalive begins only once the client has sent its preface.
const PREFACE_BYTES: usize = 24;

/// The listener's connections, all of which fail once `cut` is cancelled.
pub(in crate::shells::node) fn accept(
    listener: TcpListener,
    hub: Arc<Hub>,
    cut: CancellationToken,
) -> impl Stream<Item = Result<Socket, Infallible>> {
    let incoming =
        TcpIncoming::from(listener).with_nodelay(Some(true)).with_keepalive(Some(TCP_KEEPALIVE));
    incoming.filter_map(move |accepted| {
        let socket = accepted.map(|tcp| Socket::admit(tcp, &hub, cut.child_token()));
        async move {
            match socket {
                Ok(socket) => socket.map(Ok),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                    None
                }
            }
        }
    })
}

pub(in crate::shells::node) struct Socket {
    tcp: TcpStream,
    cut: Pin<Box<WaitForCancellationFutureOwned>>,
    connection: Arc<Connection>,
    preface_left: usize,
    preface_deadline: Pin<Box<Sleep>>,
}

impl Socket {
    /// Closes a connection for which the budget has no room.
    fn admit(tcp: TcpStream, hub: &Hub, cut: CancellationToken) -> Option<Self> {
        let Ok(lease) = hub.budget.take(Share::Connections, CONNECTION_BYTES) else {
            tracing::debug!("there is no memory for another connection");
            return None;
        };
        Some(Self {
            connection: Arc::new(Connection::new(tcp.peer_addr().ok(), cut.clone(), lease)),
            tcp,
            cut: Box::pin(cut.cancelled_owned()),
            preface_left: PREFACE_BYTES,
            preface_deadline: Box::pin(sleep(hub.config.patience())),
        })
    }

    fn unless_cut(&mut self, cx: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        match self.cut.as_mut().poll(cx) {
            Poll::Ready(()) => Err(io::ErrorKind::ConnectionAborted.into()),
            Poll::Pending => Ok(Pin::new(&mut self.tcp)),
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // An orderly close would leave the kernel holding all that the client has not read.
        if self.connection.was_closed_unread() {
            self.tcp.set_zero_linger().ok();
        }
    }
}

impl Connected for Socket {
    type ConnectInfo = Arc<Connection>;

    fn connect_info(&self) -> Arc<Connection> {
        Arc::clone(&self.connection)
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = self.unless_cut(cx)?.poll_read(cx, buffer);
        self.preface_left = self.preface_left.saturating_sub(buffer.filled().len() - before);
        if read.is_pending()
            && self.preface_left > 0
            && self.preface_deadline.as_mut().poll(cx).is_ready()
        {
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.unless_cut(cx)?.poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.unless_cut(cx)?.poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.tcp.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.unless_cut(cx)?.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}
