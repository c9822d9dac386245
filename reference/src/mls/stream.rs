//! Messages as they arrive.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tokio::sync::watch;

use super::{Client, Error, GroupId, Message};
use crate::client::Subscriber;
use crate::connection::Notice;
use crate::subscribe::{Add, Binding, Position};
use crate::wire::topic::{GROUP, WELCOME, topic};

const RETRY: Duration = Duration::from_secs(1);

/// The messages of all of a client's groups, from the moment that the stream started.
///
/// A streamed envelope only wakes a sync, which reads the log in order (INT-13, INT-28). So commits,
/// welcomes and callbacks are handled too, while [`next`](Self::next) is awaited.
pub struct Messages {
    client: Client,
    subscriber: Subscriber,
    entered: watch::Receiver<()>,
    followed: BTreeSet<GroupId>,
    /// The groups that need a sync. `None` stands for the welcomes.
    woken: BTreeSet<Option<GroupId>>,
    ready: VecDeque<Message>,
    serial: i64,
}

impl Messages {
    pub(super) fn start(client: Client) -> Result<Self, Error> {
        let (inbox, cursor, serial) = {
            let engine = client.engine();
            (engine.inbox(), engine.welcome_cursor()?, engine.last_message()?)
        };
        let subscriber = Subscriber::start_unchecked(
            client.0.node.clone(),
            Binding::V3,
            vec![add(WELCOME, &inbox.0, cursor)],
        );
        Ok(Self {
            entered: client.0.entered.subscribe(),
            client,
            subscriber,
            followed: BTreeSet::new(),
            woken: BTreeSet::new(),
            ready: VecDeque::new(),
            serial,
        })
    }

    /// The next message. It waits through outages, and is cancel safe.
    pub async fn next(&mut self) -> Result<Message, Error> {
        loop {
            for (serial, message) in self.client.engine().messages(None, self.serial)? {
                self.serial = serial;
                self.ready.push_back(message);
            }
            if let Some(message) = self.ready.pop_front() {
                return Ok(message);
            }
            self.follow_new_groups()?;
            match self.woken.first() {
                Some(&woken) => self.sync(woken).await?,
                None => self.listen().await?,
            }
        }
    }

    /// Adds them together, since a node limits Mutates and waves (SUB-29).
    fn follow_new_groups(&mut self) -> Result<(), Error> {
        let engine = self.client.engine();
        let new = engine.groups().into_iter().filter(|id| self.followed.insert(*id));
        let adds = new.map(|id| Ok(add(GROUP, &id.0, engine.cursor(id)?)));
        let adds = adds.collect::<Result<Vec<_>, Error>>()?;
        if !adds.is_empty() {
            // A subscription that has ended says so in its last notice.
            self.subscriber.add(adds).ok();
        }
        Ok(())
    }

    async fn sync(&mut self, woken: Option<GroupId>) -> Result<(), Error> {
        let synced = match woken {
            Some(id) => self.client.group(id)?.sync_if_usable().await,
            None => self.client.sync().await,
        };
        match synced {
            Ok(()) => _ = self.woken.remove(&woken),
            Err(Error::Node(_)) => tokio::time::sleep(RETRY).await,
            Err(other) => return Err(other),
        }
        Ok(())
    }

    async fn listen(&mut self) -> Result<(), Error> {
        let notice = tokio::select! {
            notice = self.subscriber.next() => notice,
            _ = self.entered.changed() => return Ok(()),
        };
        match notice {
            Some(Notice::Envelope(envelope)) => {
                let group = envelope
                    .topic
                    .as_bytes()
                    .strip_prefix(&[GROUP])
                    .and_then(|id| id.try_into().ok())
                    .map(GroupId);
                let engine = self.client.engine();
                let cursor =
                    group.map_or_else(|| engine.welcome_cursor(), |id| engine.cursor(id))?;
                self.woken.extend((envelope.position.id > cursor).then_some(group));
                Ok(())
            }
            Some(Notice::Ended(ending)) => {
                Err(tonic::Status::unavailable(ending.to_string()).into())
            }
            None => Err(tonic::Status::unavailable("the subscription has ended").into()),
            Some(_) => Ok(()),
        }
    }
}

fn add(kind: u8, identifier: &[u8], id: u64) -> Add {
    let topic = topic(kind, identifier);
    Add { topic, cursor: [Position { sequence: kind.into(), id }].into_iter().collect() }
}
