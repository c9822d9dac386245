//! Connections to PostgreSQL, and which of their failures pass.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool, PoolError, Runtime};
use tokio_postgres::config::SslMode;
use tokio_postgres::{Config, NoTls};

use crate::shells::node::store::StoreError;

/// How long a server may be silent before its connection counts as broken.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

const POOL_SIZE: usize = 8;

/// What the store relies on, whatever the server's defaults are.
const SETTINGS: [&str; 6] = [
    // An acknowledged append is on the disk.
    "synchronous_commit=on",
    // An append that has waited for a lock sees what the holder committed.
    r"default_transaction_isolation=read\ committed",
    // A node that vanishes in an append does not keep its sequence locked.
    "idle_in_transaction_session_timeout=30s",
    // Every read is a short, ordered index scan, also if it was planned when the table was empty.
    "enable_seqscan=off",
    "enable_bitmapscan=off",
    "jit=off",
];

pub(super) fn configure(url: &str) -> Result<Config, StoreError> {
    // The parser's message may quote a part of the URL.
    let mut config: Config = url.parse().map_err(|_| StoreError::BadUrl)?;
    if config.get_ssl_mode() == SslMode::Require {
        return Err(StoreError::TlsRequired);
    }
    if config.get_password().is_none_or(<[u8]>::is_empty)
        && let Some(password) = std::env::var_os("PGPASSWORD")
    {
        config.password(password.as_encoded_bytes());
    }
    let theirs = config.get_options().unwrap_or_default();
    config.options(format!("{theirs} -c {}", SETTINGS.join(" -c ")));
    if config.get_application_name().is_none() {
        config.application_name("lockstep");
    }
    // The listener never writes, so only keepalives can tell it that its server is gone.
    config.keepalives_idle(PATIENCE / 2).keepalives_interval(PATIENCE / 10).keepalives_retries(5);
    config.tcp_user_timeout(PATIENCE);
    Ok(config)
}

pub(super) fn pool(config: &Config) -> Result<Pool, StoreError> {
    Pool::builder(Manager::new(config.clone(), NoTls))
        .max_size(POOL_SIZE)
        .runtime(Runtime::Tokio1)
        .create_timeout(Some(PATIENCE))
        .build()
        .map_err(|error| StoreError::Failed(error.to_string()))
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // Connection exception, transaction rollback, insufficient resources, object in use or
        // locked, operator intervention, system error, and the timeout of an idle transaction.
        const PASSING: [&str; 7] = ["08", "40", "53", "55", "57", "58", "25P03"];

        let (passing, message) = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => {
                let code = refusal.code().code();
                (PASSING.iter().any(|class| code.starts_with(class)), refusal.message().to_owned())
            }
            (None, Some(cause)) => (cause.is::<io::Error>(), format!("{error}: {cause}")),
            (None, None) => (error.is_closed(), error.to_string()),
        };
        if passing { Self::Unavailable(message) } else { Self::Failed(message) }
    }
}

impl From<PoolError> for StoreError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            other => Self::Unavailable(other.to_string()),
        }
    }
}
