//! A sync, as a series of rounds: publish, receive, and then report. Welcomes follow the last.
//!
//! A round sends one attempt at most, and the next intent is not built before that attempt's echo.
//! So a message that has to be built again is overtaken by no later one (INT-33).

use tonic::Status;

use super::api::{Entry, Log, Outgoing, Page};
use super::engine::{Engine, Lookup};
use super::{Error, Group, GroupId, Obstacle};
use crate::cores::intents::{IntentId, Reply, State};

/// The rounds that one call spends on an intent before it leaves the outcome unknown.
const ROUNDS: usize = 16;

/// The refusals of an attempt that one call takes before it says that the group is blocked.
const REFUSALS: usize = 3;

/// The tries of one call to bring a group's installations up to date ahead of its own requests. If
/// each is beaten or cannot be built, the requests go ahead.
const LOOKUPS: usize = 4;

/// One call's rounds.
struct Rounds<'a> {
    group: &'a Group,
    /// The newest intent that the call works for.
    last: Option<IntentId>,
    has_read: bool,
    lookups_left: usize,
}

impl Group {
    /// Publishes what is queued, reads the log to its end, and runs the callbacks.
    ///
    /// # Errors
    ///
    /// Whatever kept it from that, such as [`Error::Node`], [`Error::Blocked`] or [`Error::LogLost`].
    /// The requests stay queued. [`Error::Removed`] and [`Error::Forked`] are given until the member
    /// has joined again, for which [`Client::sync`](super::Client::sync) reads the welcomes.
    pub async fn sync(&self) -> Result<(), Error> {
        let newest = self.client.snapshot().group(self.id)?.unfinished.keys().next_back().copied();
        let decided = Rounds::new(self, newest).run().await;
        // A member that has stopped reads no later envelope, so only its repeats can mend a lost welcome.
        if matches!(decided, Ok(()) | Err(Error::Removed | Error::Forked(_))) {
            self.repeat_welcomes().await?;
        }
        self.follow_up(decided, None).await
    }

    /// Syncs as far as one intent needs.
    pub(super) async fn sync_for(&self, intent: IntentId) -> Result<(), Error> {
        let decided = Rounds::new(self, Some(intent)).run().await;
        self.follow_up(decided, Some(intent)).await
    }

    /// Ends a call whose rounds have given `decided`.
    async fn follow_up(
        &self,
        decided: Result<(), Error>,
        only: Option<IntentId>,
    ) -> Result<(), Error> {
        let welcomed = match decided {
            // A welcome would lead its newcomer into the log that was lost.
            Err(Error::LogLost(_)) => Ok(()),
            _ => self.send_welcomes(only).await,
        };
        let uploaded = match decided {
            // Whoever heals the fork must be given a key package whose keys this file has (MEM-25).
            Err(Error::Forked(_)) => self.client.upload_if_due().await,
            _ => Ok(()),
        };
        let scrubbed = self.client.0.engine.run(Engine::scrub).await;
        match decided {
            // A member that has stopped still has these duties (MEM-8). Their errors come first,
            // because they tell the caller that another try is worth while.
            Err(Error::Removed | Error::Forked(_) | Error::Paused) => {
                welcomed.and(uploaded).and(decided)
            }
            _ => decided.and(welcomed).and(scrubbed),
        }
    }

    /// Reads the log to its end.
    async fn receive(&self) -> Result<(), Error> {
        let shared = &self.client.0;
        let id = self.id;
        loop {
            let landmark = shared.engine.run(move |engine| engine.landmark(id)).await?;
            let page = shared.api.read_from(Log::Group(id), landmark).await?;
            let Page { start, entries, .. } = page.ok_or(Error::LogLost(id))?;
            if start != landmark {
                shared.engine.run(move |engine| engine.learn_landmark(id, start)).await?;
            }
            if entries.is_empty() {
                return Ok(());
            }
            self.receive_page(entries).await?;
        }
    }

    /// A commit of an XMTP group is judged by identity logs, which are read when one needs them. Until
    /// that has worked, the cursor stays before the commit (INT-12).
    async fn receive_page(&self, entries: Vec<Option<Entry>>) -> Result<(), Error> {
        let engine = &self.client.0.engine;
        let id = self.id;
        // The cursor at which the logs were last read, and whose they were.
        let mut last_try = None;
        loop {
            let page = entries.clone();
            let received = engine.run(move |engine| engine.receive_page(id, page)).await;
            let inboxes = match &received {
                Err(Error::IdentityLogsLag(inboxes)) => inboxes.clone(),
                // It may have been an earlier version that could not verify this log.
                Err(Error::CannotFollow(
                    Obstacle::SignatureScheme(inbox) | Obstacle::IdentityLog(inbox),
                )) => vec![*inbox],
                _ => return received,
            };
            let this_try = Some((self.client.snapshot().group(id)?.cursor, inboxes.clone()));
            if this_try == last_try {
                return received;
            }
            last_try = this_try;
            self.client.read_identity_logs(inboxes).await?;
        }
    }

    /// An error means that the reply is unknown.
    async fn send(&self, mut envelopes: Vec<Outgoing>) -> Result<Reply, Error> {
        let shared = &self.client.0;
        let lost_after = shared.options.lose.as_ref().and_then(|lose| lose(envelopes.len()));
        let Some(arriving) = lost_after else { return shared.api.send(self.id, envelopes).await };
        if arriving > 0 {
            envelopes.truncate(arriving);
            shared.api.send(self.id, envelopes).await.ok();
        }
        Err(Status::unavailable("the reply was lost on purpose").into())
    }
}

impl<'a> Rounds<'a> {
    fn new(group: &'a Group, last: Option<IntentId>) -> Self {
        Self { group, last, has_read: false, lookups_left: LOOKUPS }
    }

    async fn run(&mut self) -> Result<(), Error> {
        loop {
            let head = self.head().map(|(id, _)| id);
            let is_decided = self.run_for(head).await?;
            if !is_decided || self.head().is_none() {
                return Ok(());
            }
        }
    }

    /// Runs rounds until it is no longer `head`'s turn, and says whether that happened.
    async fn run_for(&mut self, head: Option<IntentId>) -> Result<bool, Error> {
        let mut refusals = 0;
        let mut cursor = 0;
        for _ in 0..ROUNDS {
            cursor = self.cursor()?;
            match self.round().await {
                Err(Error::Blocked { .. }) if refusals + 1 < REFUSALS => refusals += 1,
                other => other?,
            }
            if head.is_none() || self.head().map(|(id, _)| id) != head {
                return Ok(true);
            }
        }
        // An intent that keeps losing races is not stuck, but one whose log stands still is.
        if self.cursor()? == cursor {
            let id = self.group.id;
            let message = format!("the log of group {id:?} lacks what the node has acknowledged");
            return Err(Status::unavailable(message).into());
        }
        Ok(false)
    }

    async fn round(&mut self) -> Result<(), Error> {
        let lock = self.group.client.lock_group(self.group.id).await;
        let exchanged = self.exchange().await;
        let reported = self.group.end_round(lock, exchanged.is_err()).await;
        exchanged.and(reported)
    }

    /// Sends the attempt of the intent whose turn it is, and looks for its echo.
    async fn exchange(&mut self) -> Result<(), Error> {
        let engine = &self.group.client.0.engine;
        let id = self.group.id;
        if !self.has_read {
            // Nothing is sent to a log that has not been recognised. And a build that fails, or finds
            // nothing to do, is final, so it must not rest on state from before the call.
            self.group.receive().await?;
            engine.run(move |engine| engine.end_of_log(id)).await?;
            self.has_read = true;
        }
        let Some((head, state)) = self.head() else { return Ok(()) };
        let lookup = self.look_up(head, state).await?;
        let request = engine.run(move |engine| next_request(engine, id, head, &lookup)).await?;
        if request.is_empty() {
            return self.group.receive().await;
        }

        let sent = self.group.send(request).await;
        let reply = sent.clone().unwrap_or(Reply::Unknown);
        engine.run(move |engine| engine.reply(id, head, reply)).await?;
        // The log may hold what a lost reply did not say.
        self.group.receive().await?;
        match (sent, self.head()) {
            (Err(error), Some((still, _))) if still == head => Err(error),
            (Ok(Reply::Refused(reason)), Some((still, State::Published))) if still == head => {
                Err(Error::Blocked { group: id, reason })
            }
            _ => Ok(()),
        }
    }

    /// Nothing is built for a revoked installation to read, or that a new one would miss. So a call
    /// looks until the group is up to date, and again for each change of members.
    async fn look_up(&mut self, head: IntentId, state: State) -> Result<Lookup, Error> {
        if !self.group.client.is_xmtp() || state != State::ToPublish {
            return Ok(Lookup::default());
        }
        let entering = self.group.entering(head).await?;
        if entering.is_none() && self.lookups_left == 0 {
            return Ok(Lookup::default());
        }
        let lookup = self.group.look_up(entering.unwrap_or_default()).await?;
        self.lookups_left = if lookup.has_news { self.lookups_left.saturating_sub(1) } else { 0 };
        Ok(lookup)
    }

    fn head(&self) -> Option<(IntentId, State)> {
        self.group.client.snapshot().group(self.group.id).ok()?.head(self.last?)
    }

    fn cursor(&self) -> Result<u64, Error> {
        Ok(self.group.client.snapshot().group(self.group.id)?.cursor)
    }
}

/// The envelopes to send for `head`, if any.
fn next_request(
    engine: &mut Engine,
    id: GroupId,
    head: IntentId,
    lookup: &Lookup,
) -> Result<Vec<Outgoing>, Error> {
    let mut request = Vec::new();
    for envelope in engine.publish(id, head, lookup)?.unwrap_or_default() {
        let mark = engine.mark(id, &envelope)?;
        request.push(Outgoing { data: envelope.0.into(), mark: mark.0.into() });
    }
    Ok(request)
}
