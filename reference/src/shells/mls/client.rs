//! One member, with all its groups.

use std::collections::{BTreeMap, HashMap};
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, watch};
use tonic::transport::Endpoint;

use super::api::Api;
use super::backoff::Backoff;
use super::engine::Engine;
use super::snapshot::Snapshot;
use super::worker::Worker;
use super::{Error, Group, GroupId, InstallationId, Messages, Outcome, Owner, Ticket};
use crate::cores::callbacks::{Callbacks, Change};
use crate::cores::components::{InboxId, Rules};

/// The groups that one sync, or one stream, reads at a time.
pub(super) const CONCURRENT_GROUPS: usize = 64;

/// A change callback. It may write to any group of its client.
#[derive(Clone)]
pub struct Handler(pub(super) Arc<dyn Fn(Group, Change) -> BoxFuture<'static, ()> + Send + Sync>);

impl Handler {
    /// Runs `callback` in a task of its own for each report.
    pub fn new<F>(callback: impl Fn(Group, Change) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self(Arc::new(move |group, change| callback(group, change).boxed()))
    }
}

/// How to open a [`Client`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The SQLite file, which is created if it is missing. Without one, nothing outlives the client.
    pub database: Option<PathBuf>,
    /// Makes a new member an installation of this key's XMTP inbox. Once the member has registered, its
    /// file opens without it. A file of another inbox gives [`Error::OtherInbox`].
    pub owner: Option<Owner>,
    /// The callbacks.
    pub callbacks: Callbacks<Handler>,
    /// For tests and demonstrations: is given the number of envelopes in each request, and may say
    /// that only so many reach the node and the reply is lost.
    #[doc(hidden)]
    pub lose: Option<Arc<dyn Fn(usize) -> Option<usize> + Send + Sync>>,
}

/// One member. It is cheap to clone, and lets go of its database with its last clone and [`Group`].
///
/// Its async methods may be cancelled at any point, and leave SQLite to a thread of the client's
/// own. The few plain methods that wait for the database each have a twin that ends in `_async`.
#[derive(Clone)]
pub struct Client(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) engine: Worker,
    pub(super) snapshot: watch::Receiver<Snapshot>,
    pub(super) node: Endpoint,
    pub(super) api: Api,
    pub(super) options: Options,
    /// The mutex that a round holds, for each group.
    rounds: Mutex<HashMap<GroupId, Arc<AsyncMutex<()>>>>,
}

/// A panic elsewhere leaves no half-made change behind these locks.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Client {
    /// Opens the member that the database holds, or makes one. It needs no network, but must be
    /// called inside a tokio runtime.
    pub fn open(node: Endpoint, options: Options) -> Result<Self, Error> {
        let mut callbacks = Callbacks::default();
        callbacks.app_data = options.callbacks.app_data.as_ref().map(drop);
        callbacks.app_data_timeout = options.callbacks.app_data_timeout;
        let xmtp_inbox = options.owner.as_ref().map(Owner::inbox);
        let engine = Engine::open(options.database.as_deref(), xmtp_inbox, callbacks)?;
        Ok(Self(Arc::new(Shared {
            snapshot: engine.watch(),
            engine: Worker::start(engine)?,
            api: Api::new(node.clone()),
            node,
            options,
            rounds: Mutex::default(),
        })))
    }

    /// Like [`open`](Self::open), without blocking the thread.
    pub async fn open_async(node: Endpoint, options: Options) -> Result<Self, Error> {
        match tokio::task::spawn_blocking(|| Self::open(node, options)).await {
            Ok(opened) => opened,
            Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
            Err(cancelled) => Err(Error::storage(cancelled)),
        }
    }

    /// The name by which others add this member.
    pub fn inbox(&self) -> InboxId {
        self.snapshot().inbox
    }

    /// This member's leaf. With a plain identity it has the same bytes as its inbox.
    pub fn installation(&self) -> InstallationId {
        self.snapshot().installation
    }

    /// A new group with this member as its super admin. It is under the hardened rules, unless the member
    /// has an XMTP identity, for which it must have registered.
    pub fn create_group(&self) -> Result<Group, Error> {
        self.create_group_with(if self.is_xmtp() { Rules::Core } else { Rules::Hardened })
    }

    /// A new group. [`Rules::Core`] leaves its floor below the hardened rules.
    pub fn create_group_with(&self, rules: Rules) -> Result<Group, Error> {
        let id = self.0.engine.run_blocking(move |engine| engine.create_group(rules))?;
        Ok(Group::new(self, id))
    }

    /// Like [`create_group_with`](Self::create_group_with), without blocking the thread.
    pub async fn create_group_async(&self, rules: Rules) -> Result<Group, Error> {
        let id = self.0.engine.run(move |engine| engine.create_group(rules)).await?;
        Ok(Group::new(self, id))
    }

    /// A new XMTP group that is not migrated, as XMTP's SDKs make them.
    pub async fn create_legacy_group(&self) -> Result<Group, Error> {
        let id = self.0.engine.run(Engine::create_legacy_group).await?;
        Ok(Group::new(self, id))
    }

    /// Every group that this member has been in.
    pub fn groups(&self) -> Vec<Group> {
        self.snapshot().groups.keys().map(|&id| Group::new(self, id)).collect()
    }

    /// The group with this id.
    pub fn group(&self, id: GroupId) -> Result<Group, Error> {
        self.snapshot().group(id)?;
        Ok(Group::new(self, id))
    }

    /// Joins the groups that have welcomed this member, and syncs every group that is neither paused
    /// nor left.
    ///
    /// # Errors
    ///
    /// A group that fails stops no other (INT-32), and [`Error::Groups`] names each that did. It
    /// names a forked group at every sync, until the member has been added again. If the welcomes
    /// could not be read, that error is given instead.
    pub async fn sync(&self) -> Result<(), Error> {
        let joins = self.snapshot().joins;
        let held = self.snapshot().groups.keys().copied().collect();
        let welcomed = async {
            let read = self.read_welcomes().await;
            // A removal is in the log before the welcome that follows it. So a group is read again
            // after its welcome has arrived, although it is being read already. So is one that another
            // sync, or a stream, has joined meanwhile, and may not have read yet.
            let groups = self.snapshot().welcomed_since(joins);
            (read, self.sync_groups(groups).await)
        };
        let ((read, mut errors), more_errors) = tokio::join!(welcomed, self.sync_groups(held));
        read?;
        errors.extend(more_errors);
        // One half of this sync may have healed the fork that the other has met.
        errors.retain(|id, error| {
            !matches!(error, Error::Forked(_)) || self.snapshot().forked.contains(id)
        });
        if errors.is_empty() { Ok(()) } else { Err(Error::Groups(errors)) }
    }

    /// What is known of a request now.
    pub fn outcome(&self, ticket: Ticket) -> Result<Outcome, Error> {
        self.0.engine.run_blocking(move |engine| engine.outcome(ticket))
    }

    /// Like [`outcome`](Self::outcome), without blocking the thread.
    pub async fn outcome_async(&self, ticket: Ticket) -> Result<Outcome, Error> {
        self.0.engine.run(move |engine| engine.outcome(ticket)).await
    }

    /// Syncs through any outage, until the outcome is known.
    ///
    /// # Errors
    ///
    /// Whatever else keeps the request from finishing, once it has lasted. The request stays queued.
    pub async fn wait(&self, ticket: Ticket) -> Result<Outcome, Error> {
        let group = self.group(ticket.group)?;
        let mut backoff = Backoff::default();
        while group.is_unfinished(ticket.intent) {
            let synced = group.sync_for(ticket.intent).await;
            if !group.is_unfinished(ticket.intent) {
                break;
            }
            match synced {
                Ok(()) => backoff.unfinished(),
                Err(error) => {
                    if backoff.failed(&error) {
                        return Err(error);
                    }
                }
            }
            tokio::time::sleep(backoff.pause()).await;
        }
        self.outcome_async(ticket).await
    }

    /// Follows every group, and those joined later, over XIP-83's Subscribe.
    pub fn stream(&self) -> Result<Messages, Error> {
        Ok(Messages::start(self.clone()))
    }

    /// The engine waits while this is held, so never hold it across an `await` or a job.
    pub(super) fn snapshot(&self) -> watch::Ref<'_, Snapshot> {
        self.0.snapshot.borrow()
    }

    /// Waits until no other round of the group is running.
    pub(super) async fn lock_group(&self, id: GroupId) -> OwnedMutexGuard<()> {
        let mutex = lock(&self.0.rounds).entry(id).or_default().clone();
        mutex.lock_owned().await
    }

    async fn sync_groups(&self, groups: Vec<GroupId>) -> BTreeMap<GroupId, Error> {
        let syncs =
            stream::iter(groups).map(|id| async move { (id, self.sync_and_join(id).await) });
        let mut results = syncs.buffer_unordered(CONCURRENT_GROUPS);
        let mut errors = BTreeMap::new();
        while let Some((id, result)) = results.next().await {
            match result {
                Ok(()) | Err(Error::Paused | Error::Removed) => {}
                Err(error) => {
                    errors.insert(id, error);
                }
            }
        }
        errors
    }
}
