//! One member, with all its groups.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex as AsyncMutex, watch};
use tonic::transport::Endpoint;

use super::api::Api;
use super::dispatch::Waiters;
use super::engine::Engine;
use super::{Error, Group, GroupId, Messages, Outcome, Ticket};
use crate::callbacks::{Callbacks, Change};
use crate::components::{InboxId, Rules};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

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
    /// The callbacks.
    pub callbacks: Callbacks<Handler>,
    /// For tests and demonstrations: is given the number of envelopes in each request, and may say
    /// that only so many reach the node and the reply is lost.
    #[doc(hidden)]
    pub lose: Option<Arc<dyn Fn(usize) -> Option<usize> + Send + Sync>>,
}

/// One member. It is cheap to clone, and lets go of its database with its last clone and [`Group`].
///
/// Its methods may be cancelled at any point. They write to SQLite on the calling thread.
#[derive(Clone)]
pub struct Client(pub(super) Arc<Shared>);

pub(super) struct Shared {
    engine: Mutex<Engine>,
    pub(super) node: Endpoint,
    pub(super) api: Api,
    pub(super) options: Options,
    /// The mutex that a round holds, for each group.
    rounds: Mutex<HashMap<GroupId, Arc<AsyncMutex<()>>>>,
    pub(super) waiters: Mutex<Waiters>,
    /// Changes whenever a group is created or joined.
    pub(super) entered: watch::Sender<()>,
}

/// A panic elsewhere leaves no half-made change behind a lock, as each step is a transaction.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Client {
    /// Opens the member that the database holds, or makes one. It needs no network, but must be
    /// called inside a tokio runtime.
    pub fn open(node: Endpoint, options: Options) -> Result<Self, Error> {
        let Callbacks { app_data, app_data_timeout } = &options.callbacks;
        let callbacks = Callbacks {
            app_data: app_data.as_ref().map(drop),
            app_data_timeout: *app_data_timeout,
        };
        Ok(Self(Arc::new(Shared {
            engine: Mutex::new(Engine::open(options.database.as_deref(), callbacks)?),
            api: Api::new(node.clone()),
            node,
            options,
            rounds: Mutex::default(),
            waiters: Mutex::default(),
            entered: watch::Sender::default(),
        })))
    }

    /// The name by which others add this member.
    pub fn inbox(&self) -> InboxId {
        self.engine().inbox()
    }

    /// Gives the node a fresh key package, which others need to add this member.
    pub async fn register(&self) -> Result<(), Error> {
        let package = self.engine().key_package()?;
        self.0.api.upload_key_package(package).await
    }

    /// A new group under the hardened rules, with this member as its super admin.
    pub fn create_group(&self) -> Result<Group, Error> {
        self.create_group_with(Rules::Hardened)
    }

    /// A new group. [`Rules::Core`] leaves its floor below the hardened rules.
    pub fn create_group_with(&self, rules: Rules) -> Result<Group, Error> {
        let id = self.engine().create_group(rules == Rules::Hardened)?;
        self.0.entered.send_replace(());
        Ok(Group::new(self, id))
    }

    /// Every group that this member has been in.
    pub fn groups(&self) -> Vec<Group> {
        self.engine().groups().into_iter().map(|id| Group::new(self, id)).collect()
    }

    /// The group with this id.
    pub fn group(&self, id: GroupId) -> Result<Group, Error> {
        self.engine().cursor(id).map(|_| Group::new(self, id))
    }

    /// Joins the groups that have welcomed this member, and syncs every group that is neither paused
    /// nor left.
    pub async fn sync(&self) -> Result<(), Error> {
        // The stored cursor is `held` before a welcome that waits for a paused group. Later welcomes
        // are joined all the same, and reading one again does nothing.
        let (mut read, mut held) = (0, None);
        loop {
            // A removal is in the log before the welcome that follows it, so this order sees it first.
            read = self.engine().welcome_cursor()?.max(read);
            let welcomes = self.0.api.welcomes(self.inbox(), read).await?;
            for group in self.groups() {
                group.sync_if_usable().await?;
            }
            if welcomes.is_empty() {
                return Ok(());
            }
            for (position, welcome) in welcomes {
                let joined = {
                    let mut engine = self.engine();
                    if engine.welcome_cursor()? >= position {
                        // Another sync took it. That group must be read before the next welcome.
                        break;
                    }
                    engine.join(held.unwrap_or(position), &welcome)
                };
                match joined {
                    Ok(Some(id)) => {
                        self.0.entered.send_replace(());
                        Group::new(self, id).sync_if_usable().await?;
                    }
                    Ok(None) => {}
                    Err(Error::Paused) => held = held.or(Some(read)),
                    Err(other) => return Err(other),
                }
                read = position;
            }
        }
    }

    /// What is known of a request now.
    pub fn outcome(&self, ticket: Ticket) -> Result<Outcome, Error> {
        self.engine().outcome(ticket)
    }

    /// Syncs through any outage, until the outcome is known and any welcomes have been sent.
    pub async fn wait(&self, ticket: Ticket) -> Result<Outcome, Error> {
        let (group, mut pause) = (self.group(ticket.group)?, FIRST_RETRY);
        loop {
            let outcome = group.pursue(ticket).await?;
            if !group.unfinished()?.contains(&ticket) {
                return Ok(outcome);
            }
            tokio::time::sleep(pause.mul_f64(1.0 + fastrand::f64())).await;
            pause = LONGEST_RETRY.min(2 * pause);
        }
    }

    /// Follows every group, and those joined later, over XIP-83's Subscribe.
    pub fn stream(&self) -> Result<Messages, Error> {
        Messages::start(self.clone())
    }

    pub(super) fn engine(&self) -> MutexGuard<'_, Engine> {
        lock(&self.0.engine)
    }

    pub(super) fn round_mutex(&self, id: GroupId) -> Arc<AsyncMutex<()>> {
        lock(&self.0.rounds).entry(id).or_default().clone()
    }
}
