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

/// A message in the clear. Its sender and its key tell it from every other message of its group.
pub(super) struct OpenedMessage {
    pub(super) sender: InboxId,
    /// The key, and then the body.
    content: Vec<u8>,
}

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

impl OpenedMessage {
    /// `None` if `content` is too short to have a key.
    pub(super) fn new(sender: InboxId, content: Vec<u8>) -> Option<Self> {
        if content.len() < KEY_BYTES {
            return None;
        }
        Some(Self { sender, content })
    }

    pub(super) fn is_stored(&self, db: &Connection, group: GroupId) -> rusqlite::Result<bool> {
        db.prepare_cached("SELECT 1 FROM messages WHERE group_id = ? AND sender = ? AND key = ?")?
            .exists(params![group.0, self.sender.0, &self.content[..KEY_BYTES]])
    }

    pub(super) fn store(&self, db: &Connection, group: GroupId) -> rusqlite::Result<()> {
        let (key, body) = self.content.split_at(KEY_BYTES);
        db.prepare_cached(
            "INSERT INTO messages (group_id, sender, key, body) VALUES (?, ?, ?, ?)",
        )?
        .execute(params![group.0, self.sender.0, key, body])?;
        Ok(())
    }
}

pub(super) fn last_serial(db: &Connection) -> rusqlite::Result<i64> {
    db.prepare_cached("SELECT coalesce(max(serial), 0) FROM messages")?
        .query_row([], |row| row.get(0))
}

fn message_of(row: &Row) -> rusqlite::Result<Message> {
    Ok(Message { group: GroupId(row.get(0)?), sender: InboxId(row.get(1)?), body: row.get(2)? })
}
