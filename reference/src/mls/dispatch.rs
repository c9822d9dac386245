//! Carries out what a group's [`Reporter`] decides.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::oneshot;

use super::client::lock;
use super::engine::Engine;
use super::{Error, Group};
use crate::callbacks::{CallId, Change, Output, Reporter};
use crate::components::ComponentId;
use crate::intents::Unreadable;

/// Each report is timed by its own timer, so the reporter is told that all of them start at zero.
const START: Duration = Duration::ZERO;

/// The rounds that wait for their reports.
#[derive(Default)]
pub(super) struct Waiters {
    last_round: u64,
    rounds: HashMap<u64, oneshot::Sender<()>>,
}

impl Group {
    /// Ends a round whose locks are free, and waits if the reporter says so (CBK-7).
    pub(super) async fn report(&self) {
        if self.client.0.options.callbacks.app_data.is_none() {
            return;
        }
        let (done, is_done) = oneshot::channel();
        {
            let mut waiters = lock(&self.client.0.waiters);
            waiters.last_round += 1;
            let round = waiters.last_round;
            waiters.rounds.insert(round, done);
            drop(waiters);

            let mut engine = self.client.engine();
            let state = engine.state(self.id).map_err(|_| Unreadable);
            let read = || Ok(state?.dictionary.get(ComponentId::APP_DATA).map(Vec::from));
            self.decide(&mut engine, |reporter| reporter.end_round(START, round, read));
        }
        is_done.await.ok();
    }

    fn decide(&self, engine: &mut Engine, decide: impl FnOnce(&mut Reporter) -> Vec<Output>) {
        for output in engine.reporter(self.id).map(decide).unwrap_or_default() {
            match output {
                Output::Save(mark) => {
                    engine.save_mark(self.id, &mark).unwrap_or_else(|error: Error| {
                        tracing::warn!(%error, "what the callback has seen could not be saved");
                    })
                }
                Output::Call(call, change) => {
                    drop(tokio::spawn(self.clone().supervise(call, change)))
                }
                Output::Expired { dropped, .. } => {
                    tracing::warn!(group = ?self.id, dropped, "the app data callback has timed out");
                }
                Output::Done(round) => drop(lock(&self.client.0.waiters).rounds.remove(&round)),
            }
        }
    }

    /// The callback has a task of its own, so it runs on after it is abandoned, and may panic.
    async fn supervise(self, call: CallId, change: Change) {
        let callbacks = &self.client.0.options.callbacks;
        let Some(handler) = callbacks.app_data.clone() else { return };
        let (group, timeout) = (self.clone(), callbacks.app_data_timeout);
        let callback = tokio::spawn(async move { (handler.0)(group, change).await });
        let returned = matches!(tokio::time::timeout(timeout, callback).await, Ok(Ok(())));
        self.decide(&mut self.client.engine(), |reporter| match returned {
            true => reporter.returned(START, call),
            false => reporter.tick(timeout),
        });
    }
}
