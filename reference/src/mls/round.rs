//! One sync round: publish, receive, follow up, and then report.

use super::request::Hex;
use super::{Error, Group};
use crate::components::InboxId;
use crate::intents::Reply;

impl Group {
    /// Each part runs even if the one before failed: the log may hold what a lost reply did not say.
    pub(super) async fn round(&self) -> Result<(), Error> {
        let mutex = self.client.round_mutex(self.id);
        let guard = mutex.lock().await;
        let result = self.publish().await.and(self.receive().await).and(self.follow_up().await);
        // CBK-3.
        drop(guard);
        self.report().await;
        result
    }

    async fn publish(&self) -> Result<(), Error> {
        // A build that fails, or finds nothing to do, is final. So it must not rest on stale state.
        if self.client.engine().has_unbuilt(self.id)? {
            self.receive().await?;
        }
        loop {
            let Some(request) = self.client.engine().publish(self.id)? else { return Ok(()) };
            let (reply, result) = self.send(request).await;
            let stored = reply == Reply::Ok;
            self.client.engine().reply(self.id, reply)?;
            if !stored {
                return result;
            }
        }
    }

    async fn send(&self, request: Vec<Hex>) -> (Reply, Result<(), Error>) {
        let shared = &self.client.0;
        let lost_after = shared.options.lose.as_ref().and_then(|lose| lose(request.len()));
        let envelopes = request.into_iter().map(|Hex(bytes)| bytes.into());
        let Some(arriving) = lost_after else { return shared.api.send(envelopes).await };
        if arriving > 0 {
            shared.api.send(envelopes.take(arriving)).await.1.ok();
        }
        (Reply::Unknown, Err(tonic::Status::unavailable("the reply was lost on purpose").into()))
    }

    async fn receive(&self) -> Result<(), Error> {
        loop {
            let cursor = self.client.engine().cursor(self.id)?;
            let page = self.client.0.api.envelopes(&self.id.0, cursor).await?;
            if page.is_empty() {
                return Ok(());
            }
            for (position, envelope) in page {
                self.client.engine().receive(self.id, position, &Hex(envelope.into()))?;
            }
        }
    }

    /// A welcome may go out twice. The node drops the second, and so would its reader.
    async fn follow_up(&self) -> Result<(), Error> {
        let outbox = self.client.engine().outbox(self.id)?;
        for invitation in outbox {
            for inbox in invitation.to {
                self.client
                    .0
                    .api
                    .welcome(InboxId(inbox), invitation.welcome.0.clone().into())
                    .await?;
            }
        }
        self.client.engine().follow_up(self.id)
    }
}
