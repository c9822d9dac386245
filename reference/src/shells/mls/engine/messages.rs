//! The table of messages.

use rusqlite::{Connection, Row, params};

use super::Engine;
use super::identity::Scheme;
use crate::cores::components::InboxId;
use crate::shells::mls::xmtp::{Leaf, content};
use crate::shells::mls::{Error, GroupId, Message};

/// The length of the random key that all attempts of a message share.
pub(super) const KEY_BYTES: usize = 16;

/// A stream takes messages from the table until it has so many bytes, or so many rows.
const PAGE_BYTES: usize = 4 << 20;
const PAGE_ROWS: usize = 1000;

/// A message in the clear. Its sender and its key tell it from every other message of its group.
pub(super) struct OpenedMessage {
    pub(super) sender: Leaf,
    key: Vec<u8>,
    body: Vec<u8>,
    is_encoded: bool,
}

impl Engine {
    /// A group's messages, in the order stored.
    pub(in crate::shells::mls) fn messages(&self, group: GroupId) -> Result<Vec<Message>, Error> {
        let mut query = self.db.prepare_cached(
            "SELECT group_id, sender, body, is_encoded FROM messages WHERE group_id = ? ORDER BY serial",
        )?;
        Ok(query.query_map([group.0], message_of)?.collect::<Result<_, _>>()?)
    }

    /// The next messages of all groups after the one with `serial`, each with its own serial.
    pub(in crate::shells::mls) fn messages_after(
        &self,
        serial: i64,
    ) -> Result<Vec<(i64, Message)>, Error> {
        let mut query = self.db.prepare_cached(
            "SELECT group_id, sender, body, is_encoded, serial FROM messages
             WHERE serial > ? ORDER BY serial",
        )?;
        let mut rows = query.query([serial])?;
        let mut page = Vec::new();
        let mut bytes = 0;
        while bytes < PAGE_BYTES && page.len() < PAGE_ROWS {
            let Some(row) = rows.next()? else { break };
            let message = message_of(row)?;
            bytes += message.body.len();
            page.push((row.get(4)?, message));
        }
        Ok(page)
    }
}

/// What MLS encrypts. For a plain group it is the key, and then the body.
pub(super) fn plaintext(scheme: Scheme, key: [u8; KEY_BYTES], body: &[u8]) -> Vec<u8> {
    match scheme {
        Scheme::Plain => [&key, body].concat(),
        Scheme::Xmtp => content::encode(body.into(), &key),
    }
}

impl OpenedMessage {
    /// `None` if `plaintext` is not that of a message.
    pub(super) fn new(
        scheme: Scheme,
        group: GroupId,
        sender: Leaf,
        plaintext: &[u8],
    ) -> Option<Self> {
        match scheme {
            Scheme::Plain => {
                let (key, body) = plaintext.split_at_checked(KEY_BYTES)?;
                Some(Self { sender, key: key.into(), body: body.into(), is_encoded: false })
            }
            Scheme::Xmtp => {
                let content::Content { id, body, is_encoded } =
                    content::decode(&group.0, plaintext)?;
                Some(Self { sender, key: id.into(), body, is_encoded })
            }
        }
    }

    pub(super) fn is_stored(&self, db: &Connection, group: GroupId) -> rusqlite::Result<bool> {
        db.prepare_cached("SELECT 1 FROM messages WHERE group_id = ? AND sender = ? AND key = ?")?
            .exists(params![group.0, self.sender.inbox.0, self.key])
    }

    pub(super) fn store(&self, db: &Connection, group: GroupId) -> rusqlite::Result<()> {
        db.prepare_cached(
            "INSERT INTO messages (group_id, sender, key, body, is_encoded) VALUES (?, ?, ?, ?, ?)",
        )?
        .execute(params![
            group.0,
            self.sender.inbox.0,
            self.key,
            self.body,
            self.is_encoded
        ])?;
        Ok(())
    }
}

pub(super) fn last_serial(db: &Connection) -> rusqlite::Result<i64> {
    db.prepare_cached("SELECT coalesce(max(serial), 0) FROM messages")?
        .query_row([], |row| row.get(0))
}

fn message_of(row: &Row) -> rusqlite::Result<Message> {
    Ok(Message {
        group: GroupId(row.get(0)?),
        sender: InboxId(row.get(1)?),
        body: row.get(2)?,
        is_encoded: row.get(3)?,
    })
}
