//! One group, as its member uses it.

use std::collections::BTreeSet;

use super::engine::Engine;
use super::request::{Blob, Change, IdempotencyKey};
use super::xmtp::content;
use super::{
    Client, Error, GroupId, GroupState, Message, Outcome, Request, Stall, Standing, Ticket, Update,
    refusal,
};
use crate::cores::components::InboxId;
use crate::cores::intents::IntentId;

const MAX_MESSAGE_BYTES: usize = 1 << 20;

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
        self.client.snapshot().group(self.id)?.state.clone()
    }

    /// Whether this member is active, removed or forked, as far as it has synced the group.
    pub fn standing(&self) -> Standing {
        // A client never forgets a group, so a handle's group is always there.
        self.client.snapshot().group(self.id).map_or(Standing::Removed, |group| group.standing)
    }

    /// Who last added this member, as MLS authenticated it. It is `None` for the group's creator,
    /// and for a member that joined with a database of version 1.
    pub fn invited_by(&self) -> Option<InboxId> {
        self.client.snapshot().group(self.id).ok()?.invited_by
    }

    /// Its messages so far, this member's included, in the order of the log.
    pub fn messages(&self) -> Result<Vec<Message>, Error> {
        let id = self.id;
        self.client.0.engine.run_blocking(move |engine| engine.messages(id))
    }

    /// Like [`messages`](Self::messages), without blocking the thread.
    pub async fn messages_async(&self) -> Result<Vec<Message>, Error> {
        let id = self.id;
        self.client.0.engine.run(move |engine| engine.messages(id)).await
    }

    /// The requests that have not finished, such as those from before a restart.
    pub fn unfinished(&self) -> Result<Vec<Ticket>, Error> {
        let snapshot = self.client.snapshot();
        let intents = snapshot.group(self.id)?.unfinished.keys();
        Ok(intents.map(|&intent| Ticket { group: self.id, intent }).collect())
    }

    /// Queues `request` and syncs until its outcome is known, or something gets in the way. An error
    /// means that nothing was queued.
    pub async fn run(&self, request: Request) -> Result<Outcome, Error> {
        let queued = self.queue(request).await?;
        Ok(self.pursue(queued).await)
    }

    /// Like [`run`](Self::run), and safe to repeat, even after a crash. A later call with the same
    /// `key` queues nothing, and gives the outcome of the first (INT-34).
    ///
    /// # Errors
    ///
    /// [`Error::KeyReused`] if this group has had the key with another request.
    pub async fn run_once(
        &self,
        key: impl AsRef<[u8]>,
        request: Request,
    ) -> Result<Outcome, Error> {
        let queued = self.queue_once(key, request).await?;
        Ok(self.pursue(queued).await)
    }

    /// Queues `request` for the next sync. Only adding members needs the network for this.
    pub async fn queue(&self, request: Request) -> Result<Outcome, Error> {
        self.call(request, None).await
    }

    /// Like [`queue`](Self::queue), with a key as for [`run_once`](Self::run_once).
    pub async fn queue_once(
        &self,
        key: impl AsRef<[u8]>,
        request: Request,
    ) -> Result<Outcome, Error> {
        let id = self.id;
        let key = IdempotencyKey::new(key.as_ref(), &request);
        // A repeat is answered without the network, even if it is an Add.
        match self.client.0.engine.run(move |engine| engine.first_outcome(id, &key)).await? {
            Some(first) => Ok(first),
            None => self.call(request, Some(key)).await,
        }
    }

    pub(super) fn is_unfinished(&self, intent: IntentId) -> bool {
        let snapshot = self.client.snapshot();
        snapshot.group(self.id).is_ok_and(|group| group.unfinished.contains_key(&intent))
    }

    async fn call(&self, request: Request, key: Option<IdempotencyKey>) -> Result<Outcome, Error> {
        let engine = &self.client.0.engine;
        let id = self.id;
        let is_xmtp = self.client.is_xmtp();
        let mut guard = None;
        let change = match request {
            Request::Send(body) | Request::SendEncoded(body) if body.len() > MAX_MESSAGE_BYTES => {
                return Ok(Outcome::Refused { code: refusal::TOO_LONG.into() });
            }
            Request::Send(body) if is_xmtp => {
                let Ok(text) = String::from_utf8(body) else {
                    return Ok(Outcome::Refused { code: refusal::NOT_TEXT.into() });
                };
                engine.run(move |engine| engine.message(&content::text(&text))).await?
            }
            Request::SendEncoded(_) if !is_xmtp => return Err(Error::NeedsXmtpIdentity),
            Request::Send(body) | Request::SendEncoded(body) => {
                engine.run(move |engine| engine.message(&body)).await?
            }
            Request::Write(component, value, expected) => {
                guard = expected;
                Change::Write(Update::set(component, value))
            }
            Request::Update(updates) => Change::Update(updates),
            Request::Add(inboxes) if is_xmtp => {
                let members = self.state()?.members;
                let mut newcomers = inboxes.clone();
                newcomers.retain(|inbox| members.binary_search(inbox).is_err());
                self.client.check_can_be_added(newcomers).await?;
                Change::Members { add: distinct(inboxes), remove: Vec::new() }
            }
            Request::Add(inboxes) => Change::Add(self.key_packages(inboxes).await?),
            Request::Remove(inboxes) if is_xmtp => {
                Change::Members { add: Vec::new(), remove: distinct(inboxes) }
            }
            Request::Remove(inboxes) => Change::Remove(distinct(inboxes)),
            Request::RotateKeys => Change::RotateKeys,
            Request::UpdateInstallations => Change::UPDATE_INSTALLATIONS,
            Request::Migrate => {
                engine.run(move |engine| engine.call(id, Change::RaiseFloor, None, None)).await?;
                Change::Migrate
            }
        };
        engine.run(move |engine| engine.call(id, change, guard, key)).await
    }

    /// For an Add of members with plain identities.
    async fn key_packages(&self, inboxes: Vec<InboxId>) -> Result<Vec<Blob>, Error> {
        let shared = &self.client.0;
        let mut packages = Vec::new();
        for (key, package) in shared.api.key_packages(distinct(inboxes)).await? {
            let inbox = InboxId(key);
            let bytes = package.to_vec();
            let check =
                move |engine: &mut Engine| Ok(engine.is_key_package_of(inbox, key, &package));
            if shared.engine.run(check).await? {
                packages.push(Blob(bytes));
            } else if self.state()?.members.contains(&inbox) {
                // A group's creator need never have registered, and adding it is no mistake (MEM-9).
                packages.push(Blob(key.into()));
            } else {
                return Err(Error::NoKeyPackage(inbox));
            }
        }
        Ok(packages)
    }

    /// Syncs for a request that is queued, so no failure here may look as if it were not.
    async fn pursue(&self, queued: Outcome) -> Outcome {
        let Outcome::Unknown(ticket) = queued else { return queued };
        let synced = self.sync_for(ticket.intent).await;
        let obstacle = match (self.client.outcome_async(ticket).await, synced) {
            (Ok(Outcome::Unknown(_)), Err(error)) | (Err(error), _) => error,
            (Ok(outcome), _) => return outcome,
        };
        let cause = match obstacle {
            Error::Node(_) | Error::Blocked { .. } | Error::IdentityLogsLag(_) => {
                return Outcome::Unknown(ticket);
            }
            // Only an Add outlasts its stay, while it owes a welcome (MEM-8).
            Error::Removed | Error::Forked(_) => return Outcome::Unknown(ticket),
            Error::Paused => Stall::Paused,
            Error::CannotFollow(obstacle) => Stall::CannotFollow(obstacle),
            Error::LogLost(group) => Stall::LogLost(group),
            Error::Storage(cause) => Stall::Storage(cause),
            other => Stall::Storage(other.to_string()),
        };
        Outcome::Stalled { ticket, cause }
    }
}

fn distinct(inboxes: Vec<InboxId>) -> Vec<[u8; 32]> {
    BTreeSet::from_iter(inboxes).into_iter().map(|inbox| inbox.0).collect()
}
