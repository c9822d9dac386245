//! Wakes the feed when any node commits.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_postgres::{Config, NoTls};

use super::connect::PATIENCE;
use crate::shells::node::store::StoreError;

const RECONNECT_AFTER: Duration = Duration::from_millis(250);

/// Never returns.
pub(super) async fn listen(config: Config, grown: Arc<Notify>) {
    loop {
        if let Err(error) = listen_once(&config, &grown).await {
            tracing::warn!(%error, "the live feed has no connection, and will try again");
        }
        sleep(RECONNECT_AFTER).await;
    }
}

/// Returns when the connection ends.
async fn listen_once(config: &Config, grown: &Notify) -> Result<(), StoreError> {
    let (client, mut connection) = timeout(PATIENCE, config.connect(NoTls))
        .await
        .map_err(|elapsed| StoreError::Unavailable(elapsed.to_string()))??;
    let subscribe = async {
        client.batch_execute("LISTEN lockstep").await?;
        // For whatever was committed while nobody listened.
        grown.notify_one();
        Ok(())
    };
    let relay = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            message?;
            grown.notify_one();
        }
        // Fails `subscribe`, if that still waits.
        drop(connection);
        Ok(())
    };
    tokio::try_join!(subscribe, relay).map(|_| ())
}
