//! Runs the callbacks that a group's [`Reporter`](crate::callbacks::Reporter) asks for.

use tokio::sync::OwnedMutexGuard;

use super::{Error, Group, Handler};

impl Group {
    /// Ends a round, whose `lock` the reporter frees. It returns when the reports that it has started
    /// are done, and at once if another round is reporting (CBK-7).
    pub(super) async fn end_round(
        &self,
        lock: OwnedMutexGuard<()>,
        has_failed: bool,
    ) -> Result<(), Error> {
        let Some(handler) = self.client.0.options.callbacks.app_data.clone() else { return Ok(()) };
        // The task outlives a caller that is cancelled, so a report that has begun is seen through.
        // It ends early only with its runtime.
        tokio::spawn(self.clone().run_reports(handler, lock, has_failed)).await.unwrap_or(Ok(()))
    }

    async fn run_reports(
        self,
        handler: Handler,
        lock: OwnedMutexGuard<()>,
        has_failed: bool,
    ) -> Result<(), Error> {
        let engine = &self.client.0.engine;
        let timeout = self.client.0.options.callbacks.app_data_timeout;
        let id = self.id;
        let mut next = engine.run(move |engine| engine.end_round(id, lock, has_failed)).await?;
        while let Some((call, change)) = next {
            // The callback has a task of its own, so it runs on after it is abandoned, and may panic.
            let handler = handler.clone();
            let group = self.clone();
            let callback = tokio::spawn(async move { (handler.0)(group, change).await });
            let returned = matches!(tokio::time::timeout(timeout, callback).await, Ok(Ok(())));
            next = engine.run(move |engine| engine.end_report(id, call, returned)).await?;
        }
        Ok(())
    }
}
