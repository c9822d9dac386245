//! Turns what Subscribe brings into syncs. Each log has its own, so none waits for another (INT-32).

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tonic::{Code, Status};

use crate::cores::connection::{Ending, Notice};
use crate::cores::intents::stream_wakes_sync;
use crate::cores::subscribe::{Add, Binding, Position, Topic};
use crate::shells::client::Subscriber;
use crate::shells::mls::backoff::Backoff;
use crate::shells::mls::client::CONCURRENT_GROUPS;
use crate::shells::mls::snapshot::Snapshot;
use crate::shells::mls::{Client, Error, GroupId};
use crate::shells::wire::topic::{GROUP, WELCOME, topic};

/// After so many syncs that do not reach what was streamed, the log is taken to have lost it.
const LAGGING_SYNCS: u32 = 7;

pub(super) struct Driver {
    client: Client,
    subscriber: Subscriber,
    snapshot: watch::Receiver<Snapshot>,
    errors: mpsc::Sender<Error>,
    followed: BTreeSet<GroupId>,
    /// The groups whose present fork the caller has been told of.
    forked: BTreeSet<GroupId>,
    sources: HashMap<Source, Progress>,
    syncs: FuturesUnordered<BoxFuture<'static, (Source, Result<u64, Error>)>>,
    permits: Arc<Semaphore>,
    /// The Subscribe calls that have failed since one caught up.
    calls: Backoff,
}

/// A log that the stream follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Source {
    Welcomes,
    Group(GroupId),
}

#[derive(Default)]
struct Progress {
    /// The subscription brings nothing at or below this position any more.
    streamed: u64,
    /// Set while a sync runs or waits to. Notifying it cuts the wait short.
    sync: Option<Arc<Notify>>,
    /// Whether it was woken after that sync was started.
    woken_again: bool,
    backoff: Backoff,
}

impl Driver {
    pub(super) fn new(client: Client, errors: mpsc::Sender<Error>) -> Self {
        let streamed = client.snapshot().welcome_cursor.position();
        let welcomes = add(&client, Source::Welcomes, streamed);
        Self {
            subscriber: Subscriber::start_unchecked(
                client.0.node.clone(),
                Binding::V3,
                vec![welcomes],
            ),
            snapshot: client.0.snapshot.clone(),
            client,
            errors,
            followed: BTreeSet::new(),
            forked: BTreeSet::new(),
            sources: HashMap::from([(
                Source::Welcomes,
                Progress { streamed, ..Progress::default() },
            )]),
            syncs: FuturesUnordered::new(),
            permits: Arc::new(Semaphore::new(CONCURRENT_GROUPS)),
            calls: Backoff::default(),
        }
    }

    /// Runs until the subscription ends.
    pub(super) async fn run(mut self) {
        loop {
            self.follow_new_groups();
            self.report_new_forks();
            tokio::select! {
                notice = self.subscriber.next() => match notice {
                    Some(notice) => self.handle_notice(notice),
                    None => return,
                },
                Some((source, result)) = self.syncs.next() => self.handle_sync(source, result),
                Ok(()) = self.snapshot.changed() => {}
            }
        }
    }

    /// Adds them together, since a node limits Mutates and waves (SUB-29).
    fn follow_new_groups(&mut self) {
        let mut new = Vec::new();
        let snapshot = self.snapshot.borrow_and_update();
        // A client never forgets a group.
        if snapshot.groups.len() == self.followed.len() {
            return;
        }
        for (&id, group) in &snapshot.groups {
            if self.followed.insert(id) {
                new.push((Source::Group(id), group.cursor));
            }
        }
        drop(snapshot);
        self.follow(new);
    }

    /// Tells the caller of each fork once, whichever call has found it (MEM-24).
    fn report_new_forks(&mut self) {
        let forked = self.snapshot.borrow().forked.clone();
        let known = std::mem::replace(&mut self.forked, forked.clone());
        for &id in forked.difference(&known) {
            self.report(Error::Groups([(id, Error::Forked(id))].into()));
            // Its sync is retried until the node has a key package that can heal it (MEM-25).
            self.wake(Source::Group(id));
        }
    }

    fn follow(&mut self, cursors: Vec<(Source, u64)>) {
        let mut adds = Vec::new();
        for (source, cursor) in cursors {
            self.sources.entry(source).or_default().streamed = cursor;
            adds.push(add(&self.client, source, cursor));
        }
        // A subscription that has ended says so in its last notice.
        self.subscriber.add(adds).ok();
    }

    fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Envelope(envelope) => {
                let source = source_of(&envelope.topic);
                self.sources.entry(source).or_default().streamed = envelope.position.id;
                if stream_wakes_sync(self.cursor(source), envelope.position.id) {
                    self.wake(source);
                }
            }
            // The node may have lost its logs since the last call, and only a sync finds that out.
            // Nor does anything else tell which log has an envelope that cannot be read.
            Notice::Connected | Notice::CursorMissing { .. } | Notice::Unreadable { .. } => {
                for source in self.sources.keys().copied().collect::<Vec<_>>() {
                    self.wake(source);
                }
            }
            Notice::CaughtUp => self.calls = Backoff::default(),
            Notice::Disconnected(ending) => {
                let error = error_of(ending);
                if self.calls.failed(&error) {
                    self.report(error);
                }
            }
            Notice::Ended(ending) => self.report(error_of(ending)),
        }
    }

    fn wake(&mut self, source: Source) {
        let progress = self.sources.entry(source).or_default();
        match &progress.sync {
            Some(hurry) => {
                hurry.notify_one();
                progress.woken_again = true;
            }
            None => self.start_sync(source),
        }
    }

    fn start_sync(&mut self, source: Source) {
        let progress = self.sources.entry(source).or_default();
        let is_retry = progress.backoff.failures() > 0 && !progress.woken_again;
        let pause = progress.backoff.pause();
        let hurry = Arc::clone(progress.sync.insert(Arc::default()));
        progress.woken_again = false;
        let client = self.client.clone();
        let permits = Arc::clone(&self.permits);
        let task = async move {
            if is_retry {
                tokio::time::timeout(pause, hurry.notified()).await.ok();
            }
            let _permit = permits.acquire().await;
            (source, sync(&client, source).await)
        };
        self.syncs.push(task.boxed());
    }

    fn handle_sync(&mut self, source: Source, result: Result<u64, Error>) {
        let welcomed: BTreeSet<_> =
            self.client.snapshot().invitations.iter().map(|invitation| invitation.group).collect();
        let progress = self.sources.entry(source).or_default();
        progress.sync = None;
        // A welcome may wait for a commit that a lagging replica does not show yet.
        let is_invited = matches!(source, Source::Group(id) if welcomed.contains(&id));
        match result {
            Ok(reached) if reached >= progress.streamed && !is_invited => {
                progress.backoff = Backoff::default();
            }
            Ok(reached) => {
                progress.backoff.unfinished();
                if reached < progress.streamed && progress.backoff.failures() >= LAGGING_SYNCS {
                    // The log may hand out those positions again, and they must be streamed then.
                    self.follow(vec![(source, reached)]);
                }
            }
            Err(error) => {
                if progress.backoff.failed(&error) {
                    self.report(match source {
                        Source::Group(id) => Error::Groups([(id, error)].into()),
                        Source::Welcomes => error,
                    });
                }
            }
        }

        let progress = &self.sources[&source];
        if progress.woken_again || progress.backoff.failures() > 0 {
            self.start_sync(source);
        }
        if source == Source::Welcomes {
            for id in welcomed {
                self.wake(Source::Group(id));
            }
        }
    }

    fn report(&self, error: Error) {
        tracing::warn!(%error, "a stream has failed");
        self.errors.try_send(error).ok();
    }

    fn cursor(&self, source: Source) -> u64 {
        let snapshot = self.client.snapshot();
        match source {
            Source::Welcomes => snapshot.welcome_cursor.position(),
            Source::Group(id) => snapshot.group(id).map_or(0, |group| group.cursor),
        }
    }
}

/// Returns the position up to which the log needs no further sync.
async fn sync(client: &Client, source: Source) -> Result<u64, Error> {
    let Source::Group(id) = source else { return client.read_welcomes().await };
    match client.sync_and_join(id).await {
        Ok(()) => Ok(client.snapshot().group(id).map_or(0, |group| group.cursor)),
        // Neither is a failure of the stream, and a sync of the group tells of them.
        Err(Error::Removed | Error::Paused) => Ok(u64::MAX),
        // The driver reports a fork from the snapshot. A welcome wakes the group again.
        Err(Error::Forked(_)) => Ok(u64::MAX),
        Err(other) => Err(other),
    }
}

fn add(client: &Client, source: Source, id: u64) -> Add {
    let (kind, topic) = match source {
        Source::Welcomes => (WELCOME, topic(WELCOME, &client.installation().0)),
        Source::Group(group) => (GROUP, topic(GROUP, &group.0)),
    };
    Add { topic, cursor: [Position { sequence: kind.into(), id }].into_iter().collect() }
}

fn source_of(topic: &Topic) -> Source {
    match topic.as_bytes().strip_prefix(&[GROUP]).map(<[u8; 16]>::try_from) {
        Some(Ok(id)) => Source::Group(GroupId(id)),
        _ => Source::Welcomes,
    }
}

fn error_of(ending: Ending) -> Error {
    let code = match ending {
        Ending::Status { code, .. } => Code::from(code),
        _ => Code::Unavailable,
    };
    Status::new(code, ending.to_string()).into()
}
