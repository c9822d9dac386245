//! What a store's location means.
//!
//! A mistaken one must not become the name of a new file: the node would seem to work, and the name
//! may hold a password.

use super::StoreError;

/// How other programs name a database that is no plain file.
const SCHEMES: [&str; 6] = [":memory:", "file:", "jdbc:", "postgres:", "postgresql:", "sqlite:"];

/// The words that begin a PostgreSQL connection string, in libpq's style or in ADO.NET's.
const KEYWORDS: [&str; 14] = [
    "application_name",
    "connect_timeout",
    "database",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "passfile",
    "password",
    "port",
    "server",
    "service",
    "sslmode",
    "user",
];

pub(super) enum Location<'a> {
    File(&'a str),
    Postgres(&'a str),
}

impl<'a> Location<'a> {
    pub(super) fn parse(location: &'a str) -> Result<Self, StoreError> {
        let text = location.trim().to_ascii_lowercase();
        match location.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(location)),
            Some(_) => Err(StoreError::BadUrl),
            None if text.starts_with(['.', '/']) => Ok(Self::File(location)),
            None if text.is_empty() || has_scheme(&text) || has_settings(&text) => {
                Err(StoreError::BadLocation)
            }
            None => Ok(Self::File(location)),
        }
    }
}

/// A URL that has lost its scheme, as in `user:password@host`, counts too.
fn has_scheme(text: &str) -> bool {
    let has_login = text
        .split_once('@')
        .is_some_and(|(login, _)| login.contains(':') && !login.contains(['/', '\\']));
    has_login || SCHEMES.iter().any(|scheme| text.starts_with(scheme))
}

fn has_settings(text: &str) -> bool {
    let Some((before_last_value, _)) = text.rsplit_once('=') else { return false };
    before_last_value.split('=').any(|part| {
        let key = part.trim_end().rsplit([' ', '\t', '\n', ';', '?', '&']).next();
        key.is_some_and(|key| KEYWORDS.contains(&key))
    })
}
