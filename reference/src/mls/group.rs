//! One group, as its member uses it.

use super::request::{Change, Hex};
use super::{Client, Error, GroupId, GroupState, Message, Outcome, Request, Ticket, Update};

const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// The rounds that one call spends on intents before it says that the outcome is not known yet.
const ROUNDS: usize = 16;

/// A handle to one group of a [`Client`]. It is cheap to clone.
#[derive(Clone)]
pub struct Group {
    pub(super) client: Client,
    pub(super) id: GroupId,
}

impl Group {
    pub(super) fn new(client: &Client, id: GroupId) -> Self {
        Self { client: client.clone(), id }
    }

    /// Its id.
    pub fn id(&self) -> GroupId {
        self.id
    }

    /// Its client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The group as far as this member has synced it.
    pub fn state(&self) -> Result<GroupState, Error> {
        self.client.engine().state(self.id)
    }

    /// Its messages so far, this member's included, in the order of the log.
    pub fn messages(&self) -> Result<Vec<Message>, Error> {
        let messages = self.client.engine().messages(Some(self.id), 0)?;
        Ok(messages.into_iter().map(|(_, message)| message).collect())
    }

    /// The requests that have not finished, such as those from before a restart.
    pub fn unfinished(&self) -> Result<Vec<Ticket>, Error> {
        self.client.engine().unfinished(self.id)
    }

    /// Queues `request` and syncs until its outcome is known, or something gets in the way. An error
    /// means that nothing was queued.
    pub async fn run(&self, request: Request) -> Result<Outcome, Error> {
        Ok(match self.queue(request).await? {
            Outcome::Unknown(ticket) => {
                self.pursue(ticket).await.unwrap_or(Outcome::Unknown(ticket))
            }
            known => known,
        })
    }

    /// Queues `request` for the next sync. Only adding members needs the network for this.
    pub async fn queue(&self, request: Request) -> Result<Outcome, Error> {
        let distinct = |mut inboxes: Vec<_>| {
            inboxes.sort();
            inboxes.dedup();
            inboxes
        };
        let (change, guard) = match request {
            Request::Send(body) if body.len() > MAX_MESSAGE_BYTES => {
                return Ok(Outcome::Refused { code: "too_long".into() });
            }
            Request::Send(body) => (self.client.engine().message(&body)?, None),
            Request::Write(component, value, guard) => {
                (Change::Write(Update::set(component, value)), guard)
            }
            Request::Update(updates) => (Change::Update(updates), None),
            Request::Add(inboxes) => {
                let mut packages = Vec::new();
                for inbox in distinct(inboxes) {
                    let package = self.client.0.api.key_package(inbox).await?;
                    if !self.client.engine().is_key_package_of(inbox, &package) {
                        return Err(Error::NoKeyPackage(inbox));
                    }
                    packages.push(Hex(package.into()));
                }
                (Change::Add(packages), None)
            }
            Request::Remove(inboxes) => {
                (Change::Remove(distinct(inboxes).iter().map(|inbox| inbox.0).collect()), None)
            }
            Request::RotateKeys => (Change::RotateKeys, None),
        };
        self.client.engine().call(self.id, change, guard)
    }

    /// Publishes what is queued, reads the log to its end, and runs the callbacks.
    pub async fn sync(&self) -> Result<(), Error> {
        for _ in 0..ROUNDS + self.unfinished()?.len() {
            self.round().await?;
            if self.unfinished()?.is_empty() {
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn sync_if_usable(&self) -> Result<(), Error> {
        match self.sync().await {
            Err(Error::Removed) => Ok(()),
            Err(Error::Paused) => {
                self.client.engine().note_paused(self.id);
                Ok(())
            }
            other => other,
        }
    }

    /// Runs rounds for one request. An outage leaves its outcome unknown, and is no error.
    pub(super) async fn pursue(&self, ticket: Ticket) -> Result<Outcome, Error> {
        let mut trouble = None;
        for _ in 0..ROUNDS {
            if trouble.is_some() || !self.unfinished()?.contains(&ticket) {
                break;
            }
            trouble = self.round().await.err();
        }
        match (self.client.outcome(ticket)?, trouble) {
            (Outcome::Unknown(_), Some(error)) if !matches!(error, Error::Node(_)) => Err(error),
            (outcome, _) => Ok(outcome),
        }
    }
}
