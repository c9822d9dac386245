//! The reads of one stream's waves.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Arc;

use futures_util::future::select_all;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::cores::subscribe::{Binding, Input, ReadId, Scan};
use crate::shells::node::hub::Hub;
use crate::shells::node::refusal::Refusal;

/// A stream has at most this many pages being read or not yet sent, however many waves it has.
const CONCURRENT: usize = 4;

/// Waves take turns, since each one's next read joins the back of the queue. Reads run as tasks, so
/// that a stalled stream never holds on to a database connection.
pub(super) struct Reads {
    hub: Arc<Hub>,
    binding: Binding,
    /// A read without a scan is of the ceiling.
    waiting: VecDeque<(ReadId, Option<Scan>)>,
    running: Vec<(ReadId, AbortOnDropHandle<Result<Input, Refusal>>)>,
}

impl Reads {
    pub(super) fn new(hub: Arc<Hub>, binding: Binding) -> Self {
        Self { hub, binding, waiting: VecDeque::new(), running: Vec::new() }
    }

    pub(super) fn push(&mut self, read: ReadId, scan: Option<Scan>) {
        self.waiting.push_back((read, scan));
    }

    pub(super) fn cancel(&mut self, read: ReadId) {
        self.waiting.retain(|(other, _)| *other != read);
        self.running.retain(|(other, _)| *other != read);
    }

    /// Starts the reads that there is room for, and waits for an answer. It is safe to cancel.
    pub(super) async fn next(&mut self) -> Result<Input, Refusal> {
        while self.running.len() < CONCURRENT
            && let Some((read, scan)) = self.waiting.pop_front()
        {
            let answer = answer(Arc::clone(&self.hub), self.binding, read, scan);
            let task = tokio::spawn(answer.in_current_span());
            self.running.push((read, AbortOnDropHandle::new(task)));
        }
        if self.running.is_empty() {
            return pending().await;
        }
        let (answer, index, _) = select_all(self.running.iter_mut().map(|(_, task)| task)).await;
        let (read, _) = self.running.remove(index);
        match answer {
            Ok(Ok(input)) => Ok(input),
            Ok(Err(Refusal::OutOfMemory)) => Err(Refusal::OutOfMemory),
            Ok(Err(_)) | Err(_) => Ok(Input::ReadFailed { read }),
        }
    }
}

async fn answer(
    hub: Arc<Hub>,
    binding: Binding,
    read: ReadId,
    scan: Option<Scan>,
) -> Result<Input, Refusal> {
    let Some(scan) = scan else {
        return Ok(Input::Ceiling { read, ceiling: hub.ceiling(binding).await? });
    };
    let (rows, more) = hub.scan(binding, &scan).await?;
    Ok(Input::Page { read, rows, more })
}
