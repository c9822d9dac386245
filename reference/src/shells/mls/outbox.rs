//! Sends the welcomes that a group's Adds owe (MEM-6, MEM-8).
//!
//! No lock is held, so a welcome may go out twice. The node drops the second, and so would its reader.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::engine::{MemberKey, OwedWelcome};
use super::{Error, Group};
use crate::cores::intents::IntentId;

/// How long a call waits for a welcome that its own result does not depend on.
const IN_PASSING: Duration = Duration::from_secs(1);

impl Group {
    /// Tries every owed welcome, side by side, so that one which fails keeps no other newcomer out.
    /// A call for `only` one intent gives the others' welcomes a moment, and ignores their errors.
    pub(super) async fn send_welcomes(&self, only: Option<IntentId>) -> Result<(), Error> {
        let id = self.id;
        let outbox = self.client.0.engine.run(move |engine| engine.outbox(id)).await?;
        let sends = outbox.iter().map(|owed| async move {
            if only.is_none_or(|intent| intent == owed.intent) {
                return self.send_welcome(owed).await;
            }
            timeout(IN_PASSING, self.send_welcome(owed)).await.ok();
            Ok(())
        });
        join_all(sends).await.into_iter().collect()
    }

    /// Now and then repeats the welcomes that were sent after the log's last envelope (MEM-8).
    pub(super) async fn repeat_welcomes(&self) -> Result<(), Error> {
        let id = self.id;
        let repeats = self.client.0.engine.run(move |engine| engine.welcomes_to_repeat(id)).await?;
        let sends = repeats.iter().map(|sent| self.send_to_each(sent, &sent.sent_to));
        timeout(IN_PASSING, join_all(sends)).await.ok();
        Ok(())
    }

    async fn send_welcome(&self, owed: &OwedWelcome) -> Result<(), Error> {
        let mut result = Ok(());
        let mut sent = Vec::new();
        for (&to, reply) in owed.to.iter().zip(self.send_to_each(owed, &owed.to).await) {
            match reply {
                Ok(()) => sent.push(to),
                Err(error) => result = Err(error),
            }
        }
        if !sent.is_empty() {
            let id = self.id;
            let intent = owed.intent;
            self.client.0.engine.run(move |engine| engine.welcomed(id, intent, &sent)).await?;
        }
        result
    }

    async fn send_to_each(
        &self,
        owed: &OwedWelcome,
        newcomers: &[MemberKey],
    ) -> Vec<Result<(), Error>> {
        let api = &self.client.0.api;
        let sends = newcomers.iter().map(|to| api.welcome(self.id, to, owed.welcome.outgoing(to)));
        join_all(sends).await
    }
}
