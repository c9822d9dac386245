//! The table of messages.

use rusqlite::{Connection, params};

use crate::components::InboxId;
use crate::mls::{GroupId, Message};

/// A message's content starts with a key of this length, which all its attempts share.
pub(super) const KEY_BYTES: usize = 16;

/// Stores a message, unless it has no key or is there already (INT-10).
pub(super) fn insert(
    db: &Connection,
    group: &[u8],
    sender: InboxId,
    content: &[u8],
) -> rusqlite::Result<()> {
    let Some((key, body)) = content.split_at_checked(KEY_BYTES) else { return Ok(()) };
    let insert = "INSERT INTO messages (group_id, sender, key, body) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
    db.execute(insert, params![group, sender.0, key, body]).map(drop)
}

/// The messages after the one with `serial`, in the order stored, each with its own serial.
pub(super) fn after(
    db: &Connection,
    group: Option<GroupId>,
    serial: i64,
) -> rusqlite::Result<Vec<(i64, Message)>> {
    let mut query = db.prepare_cached(
        "SELECT serial, group_id, sender, body FROM messages
         WHERE serial > ?1 AND (?2 IS NULL OR group_id = ?2) ORDER BY serial",
    )?;
    let rows = query.query_map(params![serial, group.map(|group| group.0)], |row| {
        Ok((
            row.get(0)?,
            Message {
                group: GroupId(row.get(1)?),
                sender: InboxId(row.get(2)?),
                body: row.get(3)?,
            },
        ))
    })?;
    rows.collect()
}

pub(super) fn last_serial(db: &Connection) -> rusqlite::Result<i64> {
    db.query_row("SELECT coalesce(max(serial), 0) FROM messages", [], |row| row.get(0))
}
