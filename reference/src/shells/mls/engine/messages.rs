//! The table of messages.

use rusqlite::{Connection, Row, params};

use super::Engine;
use crate::cores::components::InboxId;
use crate::shells::mls::{Error, GroupId, Message};

/// A message's content starts with a key of this length, which all its attempts share.
pub(super) const KEY_BYTES: usize = 16;

/// A stream takes messages from the table until it has so many bytes, or so many rows.
const PAGE_BYTES: usize = 4 << 20;
const PAGE_ROWS: usize = 1000;

impl Engine {
    /// A group's messages, in the order stored.
    pub(in crate::shells::mls) fn messages(&self, group: GroupId) -> Result<Vec<Message>, Error> {
        let mut query = self.db.prepare_cached(
            "SELECT group_id, sender, body FROM messages WHERE group_id = ? ORDER BY serial",
        )?;
        Ok(query.query_map([group.0], message_of)?.collect::<Result<_, _>>()?)
    }

    /// The next messages of all groups after the one with `serial`, each with its own serial.
    pub(in crate::shells::mls) fn messages_after(
        &self,
        serial: i64,
    ) -> Result<Vec<(i64, Message)>, Error> {
        let mut query = self.db.prepare_cached(
            "SELECT group_id, sender, body, serial FROM messages WHERE serial > ? ORDER BY serial",
        )?;
        let mut rows = query.query([serial])?;
        let mut page = Vec::new();
        let mut bytes = 0;
        while bytes < PAGE_BYTES && page.len() < PAGE_ROWS {
            let Some(row) = rows.next()? else { break };
            let message = message_of(row)?;
            bytes += message.body.len();
            page.push((row.get(3)?, message));
        }
        Ok(page)
    }
}

/// Stores a message, unless it has no key or is there already (INT-10).
pub(super) fn insert(
    db: &Connection,
    group: GroupId,
    sender: InboxId,
    content: &[u8],
) -> rusqlite::Result<()> {
    let Some((key, body)) = content.split_at_checked(KEY_BYTES) else { return Ok(()) };
    let mut insert = db.prepare_cached(
        "INSERT INTO messages (group_id, sender, key, body) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
    )?;
    insert.execute(params![group.0, sender.0, key, body])?;
    Ok(())
}

pub(super) fn last_serial(db: &Connection) -> rusqlite::Result<i64> {
    db.prepare_cached("SELECT coalesce(max(serial), 0) FROM messages")?
        .query_row([], |row| row.get(0))
}

fn message_of(row: &Row) -> rusqlite::Result<Message> {
    Ok(Message { group: GroupId(row.get(0)?), sender: InboxId(row.get(1)?), body: row.get(2)? })
}
