//! A subscription, owned by one task that dials as often as it must.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, OptionFuture};
use tokio::sync::{mpsc, oneshot};
use tonic::transport::{Channel, Endpoint};

use super::call::{Call, Inbound, Interest};
use super::io::{Event, Io};
use super::{query, queue};
use crate::cores::connection::{
    Answer, CheckedInput, CheckedOutput, CheckedSubscription, Closed, Landmark, LogCheck, Notice,
    SubscriptionInput as Input, SubscriptionOutput as Output, size,
};
use crate::cores::subscribe::{Add, Binding, Topic};

/// A connect that hangs outlives the call that the watchdog ends, so it needs an end of its own.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Follows topics across calls, without gap or repeat. Dropping it ends its task and its call.
#[derive(Debug)]
pub struct Subscriber {
    commands: mpsc::UnboundedSender<Command>,
    notices: queue::Receiver<Notice>,
    /// Resolves once the task has dropped the notices that the changes so far outdate.
    last_change: Option<oneshot::Receiver<()>>,
    closed: bool,
}

#[derive(Debug)]
enum Command {
    /// The task drops the sender when it has applied the change.
    Change(Change, oneshot::Sender<()>),
    Wake,
    Close,
}

#[derive(Debug)]
enum Change {
    Add(Vec<Add>),
    Remove(Vec<Topic>),
}

impl Subscriber {
    /// Follows each topic from its cursor. It must be called inside a tokio runtime.
    pub fn start(node: Endpoint, binding: Binding, topics: Vec<Add>) -> Self {
        Self::spawn(dialer(node), binding, topics, LogCheck::On)
    }

    /// Like [`start`](Self::start), with a channel from `dialer` for each call. Make a new one each
    /// time: a channel does not notice that its link has gone silent.
    pub fn with_dialer(
        dialer: impl FnMut() -> Channel + Send + 'static,
        binding: Binding,
        topics: Vec<Add>,
    ) -> Self {
        Self::spawn(dialer, binding, topics, LogCheck::On)
    }

    /// Like [`start`](Self::start), for a caller that checks the node's log by itself.
    #[cfg(feature = "mls")]
    pub(crate) fn start_unchecked(node: Endpoint, binding: Binding, topics: Vec<Add>) -> Self {
        Self::spawn(dialer(node), binding, topics, LogCheck::Off)
    }

    /// The next notice, or `None` after [`Notice::Ended`]. It is cancel safe.
    pub async fn next(&mut self) -> Option<Notice> {
        if let Some(applied) = &mut self.last_change {
            applied.await.ok();
            self.last_change = None;
        }
        self.notices.next().await
    }

    /// Follows each topic from its cursor. One that is followed already starts over from there.
    pub fn add(&mut self, adds: Vec<Add>) -> Result<(), Closed> {
        self.change(Change::Add(adds))
    }

    /// Stops following `topics`. No later notice is for one of them.
    pub fn remove(&mut self, topics: Vec<Topic>) -> Result<(), Closed> {
        self.change(Change::Remove(topics))
    }

    /// Reports a return from suspension, so that a dead call is replaced within seconds.
    pub fn wake(&self) {
        self.commands.send(Command::Wake).ok();
    }

    /// Half-closes. The notices go on until the node has finished its waves, or the link is found
    /// to be dead.
    pub fn close(&mut self) {
        self.closed = true;
        self.commands.send(Command::Close).ok();
    }

    fn spawn(
        dialer: impl FnMut() -> Channel + Send + 'static,
        binding: Binding,
        topics: Vec<Add>,
        check: LogCheck,
    ) -> Self {
        let (mut io, commands, notices) = Io::new();
        let seed = fastrand::u64(..);
        let now = io.clock.now();
        let (core, outputs) =
            CheckedSubscription::open(topics, binding, check, query::digest, seed, now);
        let dialer = Box::new(dialer);
        let task =
            Task { io, core, dialer, binding, answers: None, woken: false, has_ended: false };
        tokio::spawn(task.run(now, outputs));
        Self { commands, notices, last_change: None, closed: false }
    }

    fn change(&mut self, change: Change) -> Result<(), Closed> {
        if self.closed {
            return Err(Closed);
        }
        let (applied, is_applied) = oneshot::channel();
        self.commands.send(Command::Change(change, applied)).map_err(|_| Closed)?;
        self.last_change = Some(is_applied);
        Ok(())
    }
}

fn dialer(mut node: Endpoint) -> impl FnMut() -> Channel {
    if node.get_connect_timeout().is_none() {
        node = node.connect_timeout(CONNECT_TIMEOUT);
    }
    move || node.connect_lazy()
}

struct Task {
    io: Io<Command, Notice>,
    core: CheckedSubscription,
    dialer: Box<dyn FnMut() -> Channel + Send>,
    binding: Binding,
    /// The open queries of this call.
    answers: Option<BoxFuture<'static, Vec<(Landmark, Answer)>>>,
    /// A wake waits until the task reads, since its probe could only fail before.
    woken: bool,
    has_ended: bool,
}

impl Task {
    async fn run(mut self, opened: Duration, outputs: Vec<CheckedOutput>) {
        self.carry_out(opened, outputs);
        while !self.has_ended {
            let read = !self.io.events.is_full() && !self.core.is_holding();
            self.step(Input::Blocked(!read));
            if self.woken && read {
                self.woken = false;
                self.step(Input::Wake);
            }

            let interest = Interest { send: self.core.has_request(), read };
            tokio::select! {
                event = self.io.next(self.core.deadline(), interest) => match event {
                    Some(event) => self.handle(event),
                    None => return,
                },
                Some(answers) = OptionFuture::from(self.answers.as_mut()) => {
                    self.answers = None;
                    self.step_core(CheckedInput::Answered(answers));
                }
            }
        }
        self.finish().await;
    }

    fn handle(&mut self, event: Event<Command>) {
        match event {
            Event::Command(Command::Change(change, _applied)) => self.apply(change),
            Event::Command(Command::Wake) => self.woken = true,
            Event::Command(Command::Close) => self.step(Input::Close),
            Event::Inbound(Inbound::Room) => self.step(Input::Room),
            Event::Inbound(Inbound::Accepted) => {}
            Event::Inbound(Inbound::Frame { frame, unreadable }) => {
                if unreadable > 0 {
                    self.io.events.push(Notice::Unreadable { envelopes: unreadable }, 0);
                }
                self.step(Input::Frame(frame));
            }
            Event::Inbound(Inbound::Ended(ending)) => self.step(Input::Ended(ending)),
            Event::Tick => self.step(Input::Tick),
        }
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Add(adds) if adds.is_empty() => {}
            Change::Add(adds) => {
                let topics: BTreeSet<_> = adds.iter().map(|add| add.topic.clone()).collect();
                let events = &self.io.events;
                events.retain(|notice| !notice.is_about(&topics) && *notice != Notice::CaughtUp);
                self.step(Input::Add(adds));
            }
            Change::Remove(removes) => {
                let topics: BTreeSet<_> = removes.iter().cloned().collect();
                self.io.events.retain(|notice| !notice.is_about(&topics));
                self.step(Input::Remove(removes));
            }
        }
    }

    fn step(&mut self, input: Input) {
        self.step_core(CheckedInput::Subscription(input));
    }

    fn step_core(&mut self, input: CheckedInput) {
        let now = self.io.clock.now();
        let outputs = self.core.step(now, input);
        self.carry_out(now, outputs);
    }

    fn carry_out(&mut self, now: Duration, outputs: Vec<CheckedOutput>) {
        for output in outputs {
            match output {
                CheckedOutput::Subscription(Output::Dial) => {
                    self.io.call = Some(Call::dial((self.dialer)(), self.binding));
                }
                CheckedOutput::Subscription(Output::Send(outgoing)) => {
                    if let Some(call) = &mut self.io.call {
                        call.give(now, &outgoing);
                    }
                }
                CheckedOutput::Subscription(Output::HangUp) => {
                    self.io.call = None;
                    self.answers = None;
                }
                CheckedOutput::Subscription(Output::Notice(notice)) => self.pass_on(notice),
                // The `Subscriber` has refused every change that came after its close.
                CheckedOutput::Subscription(Output::Refused(_)) => {}
                CheckedOutput::Query(landmarks) => {
                    if let Some(call) = &self.io.call {
                        let answers = query::look_up(call.channel.clone(), self.binding, landmarks);
                        self.answers = Some(answers.boxed());
                    }
                }
            }
        }
    }

    fn pass_on(&mut self, notice: Notice) {
        match &notice {
            Notice::Disconnected(ending) => tracing::info!(%ending, "reconnecting"),
            Notice::Ended(_) => self.has_ended = true,
            _ => {}
        }
        let bytes = size::of_notice(&notice);
        self.io.events.push(notice, bytes);
    }

    /// A change that the caller was allowed to make still outdates the notices that wait.
    async fn finish(mut self) {
        self.io.call = None;
        self.io.commands.close();
        while let Some(command) = self.io.commands.recv().await {
            if let Command::Change(change, _applied) = command {
                self.apply(change);
            }
        }
    }
}
