//! Runs the callbacks that a group's [`Reporter`](crate::callbacks::Reporter) asks for.

use super::{Error, Group, Handler};

impl Group {
    /// Ends a round whose locks are free. It returns when the reports that it has started are done,
    /// and at once if another round is reporting (CBK-7).
    pub(super) async fn report(&self) -> Result<(), Error> {
        let Some(handler) = self.client.0.options.callbacks.app_data.clone() else { return Ok(()) };
        // The task outlives a caller that is cancelled, so a report that has begun is seen through.
        // It ends early only with its runtime.
        tokio::spawn(self.clone().run_reports(handler)).await.unwrap_or(Ok(()))
    }

    async fn run_reports(self, handler: Handler) -> Result<(), Error> {
        let engine = &self.client.0.engine;
        let timeout = self.client.0.options.callbacks.app_data_timeout;
        let id = self.id;
        let mut next = engine.run(move |engine| engine.end_round(id)).await?;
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
