//! Messages as they arrive.

mod driver;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use super::client::lock;
use super::snapshot::Snapshot;
use super::{Client, Error, Message};
use driver::Driver;

/// The errors that wait for a caller who does not read. Any more are only logged.
const WAITING_ERRORS: usize = 1024;

/// The messages of all of a client's groups, from the moment that the stream started.
///
/// A streamed envelope only wakes a sync, which reads the log in order (INT-13, INT-28). So commits,
/// welcomes and callbacks are handled too, in the background, until this is dropped. Messages wait
/// in the database, so a caller may read as slowly as it likes.
pub struct Messages {
    client: Client,
    snapshot: watch::Receiver<Snapshot>,
    errors: mpsc::Receiver<Error>,
    ready: VecDeque<Message>,
    serial: i64,
    _driver: Background,
}

/// A task whose future is dropped together with this. An aborted task would keep its future, and so
/// the client's file, until the runtime came round to it.
struct Background {
    future: Arc<Mutex<Option<BoxFuture<'static, ()>>>>,
    task: JoinHandle<()>,
}

impl Messages {
    pub(super) fn start(client: Client) -> Self {
        let serial = client.snapshot().last_message;
        let (report, errors) = mpsc::channel(WAITING_ERRORS);
        Self {
            _driver: Background::spawn(Driver::new(client.clone(), report).run().boxed()),
            snapshot: client.0.snapshot.clone(),
            client,
            errors,
            ready: VecDeque::new(),
            serial,
        }
    }

    /// The next message. It waits through outages, and is cancel safe.
    ///
    /// # Errors
    ///
    /// A failure that has lasted, and is no outage, is given once (INT-39). [`Error::Groups`] means
    /// that only the named group has stopped. Call this again: the other groups go on, and the one
    /// that failed is still tried. A fork is given in that way, once, also if it is from before the
    /// stream. If the subscription has ended, every later call fails too.
    pub async fn next(&mut self) -> Result<Message, Error> {
        loop {
            if let Some(message) = self.ready.pop_front() {
                return Ok(message);
            }
            let serial = self.serial;
            if self.snapshot.borrow_and_update().last_message > serial {
                let page = self.client.0.engine.run(move |engine| engine.messages_after(serial));
                for (serial, message) in page.await? {
                    self.serial = serial;
                    self.ready.push_back(message);
                }
                continue;
            }
            tokio::select! {
                biased;
                Ok(()) = self.snapshot.changed() => {}
                error = self.errors.recv() => {
                    let ended = tonic::Status::failed_precondition("the subscription has ended");
                    return Err(error.unwrap_or(ended.into()));
                }
            }
        }
    }
}

impl Background {
    fn spawn(future: BoxFuture<'static, ()>) -> Self {
        let future = Arc::new(Mutex::new(Some(future)));
        let shared = Arc::clone(&future);
        let task = tokio::spawn(poll_fn(move |context| match lock(&shared).as_mut() {
            Some(future) => future.poll_unpin(context),
            None => Poll::Ready(()),
        }));
        Self { future, task }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.task.abort();
        lock(&self.future).take();
    }
}
