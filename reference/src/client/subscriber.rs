//! A subscription, owned by one task that dials as often as it must.

use std::collections::HashMap;

use tokio::sync::mpsc;
use tonic::transport::{Channel, Endpoint};

use super::call::{Call, Heard};
use super::io::{Happening, Io};
use crate::connection::{Closed, Notice, Order, Subscription};
use crate::subscribe::{Add, Binding, Topic};

/// Follows topics across calls, without gap or repeat. Dropping it ends its task and its call.
#[derive(Debug)]
pub struct Subscriber {
    commands: mpsc::UnboundedSender<Command>,
    /// Each notice comes with the number of changes of topics that the task had seen by then.
    notices: mpsc::Receiver<(u64, Notice)>,
    changes: u64,
    /// The last change that named each topic, and the last add. Older notices are out of date.
    named_by: HashMap<Topic, u64>,
    last_add: u64,
    closed: bool,
}

#[derive(Debug)]
enum Command {
    Add(Vec<Add>),
    Remove(Vec<Topic>),
    Wake,
    Close,
}

impl Subscriber {
    /// Follows each topic from its cursor. It must be called inside a tokio runtime.
    pub fn start(node: Endpoint, binding: Binding, topics: Vec<Add>) -> Self {
        Self::with_dialer(move || node.connect_lazy(), binding, topics)
    }

    /// Like [`start`](Self::start), with a channel from `dialer` for each call. Make a new one each
    /// time: a channel does not notice that its link has gone silent.
    pub fn with_dialer(
        dialer: impl FnMut() -> Channel + Send + 'static,
        binding: Binding,
        topics: Vec<Add>,
    ) -> Self {
        let (mut io, commands, notices) = Io::new();
        let subscription = Subscription::new(topics, fastrand::u64(..), io.clock.now());
        tokio::spawn(run(io, subscription, dialer, binding));
        Self { commands, notices, changes: 0, named_by: HashMap::new(), last_add: 0, closed: false }
    }

    /// The next notice, or `None` after [`Notice::Ended`]. It is cancel safe.
    pub async fn next(&mut self) -> Option<Notice> {
        loop {
            let (seen, notice) = self.notices.recv().await?;
            if seen == self.changes && !self.named_by.is_empty() {
                self.named_by = HashMap::new();
            }
            match &notice {
                Notice::Envelope(envelope) if self.named_by.get(&envelope.topic) > Some(&seen) => {}
                Notice::CaughtUp if self.last_add > seen => {}
                _ => return Some(notice),
            }
        }
    }

    /// Follows each topic from its cursor. One that is followed already starts over from there.
    pub fn add(&mut self, adds: Vec<Add>) -> Result<(), Closed> {
        let named = adds.iter().map(|add| add.topic.clone()).collect();
        let any = !adds.is_empty();
        self.change(named, Command::Add(adds))?;
        if any {
            self.last_add = self.changes;
        }
        Ok(())
    }

    /// Stops following `topics`. No later notice is for one of them.
    pub fn remove(&mut self, topics: Vec<Topic>) -> Result<(), Closed> {
        self.change(topics.clone(), Command::Remove(topics))
    }

    /// Reports a return from suspension, so that a dead call is replaced within seconds.
    pub fn wake(&self) {
        self.commands.send(Command::Wake).ok();
    }

    /// Half-closes. The notices go on until the node has finished its waves.
    pub fn close(&mut self) {
        self.closed = true;
        self.commands.send(Command::Close).ok();
    }

    fn change(&mut self, named: Vec<Topic>, command: Command) -> Result<(), Closed> {
        if self.closed || self.commands.send(command).is_err() {
            return Err(Closed);
        }
        self.changes += 1;
        self.named_by.extend(named.into_iter().map(|topic| (topic, self.changes)));
        Ok(())
    }
}

async fn run(
    mut io: Io<Command, (u64, Notice)>,
    mut subscription: Subscription,
    mut dialer: impl FnMut() -> Channel,
    binding: Binding,
) {
    let mut changes = 0;
    loop {
        while let Some(order) = subscription.next_order() {
            io.call = (order == Order::Dial).then(|| Call::dial(dialer(), binding));
        }
        while let Some(notice) = subscription.next_notice() {
            if let Notice::Disconnected(ending) = &notice {
                tracing::info!(%ending, "reconnecting");
            }
            let last = matches!(notice, Notice::Ended(_));
            io.emit((changes, notice));
            if last {
                return io.finish().await;
            }
        }
        subscription.set_blocked(io.clock.now(), io.is_blocked());

        let Some(happening) = io.next(subscription.deadline(), subscription.has_request()).await
        else {
            return;
        };
        let now = io.clock.now();
        match happening {
            // The handle sends no change after `Close`, so none is refused.
            Happening::Command(Command::Add(adds)) => {
                changes += u64::from(subscription.add(adds).is_ok())
            }
            Happening::Command(Command::Remove(topics)) => {
                changes += u64::from(subscription.remove(topics).is_ok())
            }
            Happening::Command(Command::Wake) => subscription.wake(now),
            Happening::Command(Command::Close) => subscription.close(),
            Happening::Room => {
                if let Some((call, outgoing)) = io.call.as_mut().zip(subscription.next_request(now))
                {
                    call.up.give(&outgoing);
                }
            }
            Happening::Heard(Heard::Accepted) => {}
            Happening::Heard(Heard::Frame(frame)) => subscription.receive(now, frame),
            Happening::Heard(Heard::Ended(ending)) => subscription.call_ended(now, ending),
            Happening::Tick => subscription.tick(now),
        }
    }
}
