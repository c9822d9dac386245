//! The thread that owns a client's engine, so that SQLite and cryptography stall no async runtime.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;

use super::Error;
use super::engine::Engine;

type Job = Box<dyn FnOnce(&mut Engine) + Send>;

/// Runs jobs one at a time, in the order in which they were given. No job waits for the network.
pub(super) struct Worker {
    jobs: mpsc::Sender<Job>,
    /// Declared after `jobs`, whose drop ends the thread.
    _thread: Joined,
}

/// Waits for the thread when it is dropped, so that the file is free for the next client.
struct Joined(Option<JoinHandle<()>>);

impl Worker {
    pub(super) fn start(mut engine: Engine) -> Result<Self, Error> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let thread = thread::Builder::new().name("lockstep-engine".into()).spawn(move || {
            for job in queue {
                job(&mut engine);
            }
        });
        Ok(Self { jobs, _thread: Joined(Some(thread.map_err(Error::storage)?)) })
    }

    /// Runs `job` to its end, even if this future is dropped.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = oneshot::channel();
        self.submit(job, move |result| drop(answer.send(result)));
        answered.await.map_err(Error::storage)?.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Like [`run`](Self::run), for a caller that is not async.
    pub(super) fn run_blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = mpsc::channel();
        self.submit(job, move |result| drop(answer.send(result)));
        answered.recv().map_err(Error::storage)?.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// A panic belongs to the job's caller. Its transaction has rolled back, so the engine goes on.
    fn submit<T>(
        &self,
        job: impl FnOnce(&mut Engine) -> T + Send + 'static,
        answer: impl FnOnce(thread::Result<T>) + Send + 'static,
    ) {
        let job = move |engine: &mut Engine| answer(catch_unwind(AssertUnwindSafe(|| job(engine))));
        // If the thread has gone, dropping `answer` tells the caller so.
        self.jobs.send(Box::new(job)).ok();
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            thread.join().ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::shells::mls::{Client, Options, Request};

    #[tokio::test]
    async fn a_busy_database_stalls_no_task() {
        let node = tonic::transport::Endpoint::from_static("http://127.0.0.1:1");
        let group = Client::open(node, Options::default()).unwrap().create_group().unwrap();
        let (release, released) = mpsc::channel::<()>();
        group.client.0.engine.submit(move |_| released.recv(), drop);

        // On this runtime's only thread, a call that waited for the engine would never return.
        let mut queued = Box::pin(group.queue(Request::RotateKeys));
        assert!((&mut queued).now_or_never().is_none());
        assert!(group.sync().now_or_never().is_none());
        assert!(group.messages_async().now_or_never().is_none());
        assert_eq!(group.state().unwrap().epoch, 0);
        assert_eq!(group.unfinished().unwrap(), []);

        drop(release);
        queued.await.unwrap();
        assert_eq!(group.unfinished().unwrap().len(), 1);
    }
}
