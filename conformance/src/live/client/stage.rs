//! What a case can do: make members act, and decide what the network does with their requests.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, Instant};
use std::{fs, thread};

use bytes::Bytes;
use lockstep_reference::wire::{self, ContentType};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::history::{Call, Entry, Epoch, Who};
use super::network::{self, Fate, Gate, Network, Parked, Scope};
use crate::areas::client_protocol::CallResult;
use crate::areas::client_protocol::{Action, Created, Done, Host, KIND, Op, Opened, Outcome, View};
use crate::harness::{Judged, Link, Status, Stop, ask, json};

/// A client that resends for as long as its caller waits is left to it after so many failures.
const ENDURANCE: usize = 24;

pub(super) struct Stage<'a> {
    link: &'a mut dyn Link,
    /// How long anything may take that the specification says must happen.
    pub(super) patience: Duration,
    pub(super) keepalive: Duration,
    pub(super) members: BTreeMap<Who, Member>,
    pub(super) group: Bytes,
    pub(super) steps: Vec<String>,
    pub(super) calls: Vec<Call>,
    /// The calls before this one were made by a process that has crashed.
    pub(super) first_live_call: usize,
    /// The calls before this one were the setup's.
    pub(super) first_judged_call: usize,
    pub(super) epochs: Vec<Epoch>,
    /// Set by a case that leaves the group unusable on purpose, so that it cannot come to rest.
    pub(super) has_stopped: bool,
    network: Network,
    directory: TempDir,
}

pub(super) struct Member {
    pub(super) gate: Gate,
    pub(super) inbox: String,
    pub(super) host: Option<Host>,
    /// The step at which it joined, if it is in the group.
    pub(super) joined: Option<usize>,
    pub(super) was_removed: bool,
}

/// A call whose request waits at its member's gate.
pub(super) struct Held {
    call: usize,
    request: Parked,
}

/// Trouble of the runner's own, which says nothing about the client.
pub(super) fn broken(error: impl Display) -> Stop {
    Stop::inconclusive(format!("the runner's node or files failed: {error}"))
}

/// A race that did not happen proves nothing.
pub(super) fn provoked(happened: bool, what: &str) -> Judged {
    if !happened {
        return Err(Stop::inconclusive(format!("the case needs {what}")));
    }
    Ok(())
}

impl<'a> Stage<'a> {
    pub(super) fn new(
        link: &'a mut dyn Link,
        keepalive: Duration,
        patience: Duration,
    ) -> Judged<Self> {
        let mut stage = Self {
            link,
            patience,
            keepalive,
            members: BTreeMap::new(),
            group: Bytes::new(),
            steps: Vec::new(),
            calls: Vec::new(),
            first_live_call: 0,
            first_judged_call: 0,
            epochs: Vec::new(),
            has_stopped: false,
            network: Network::start(keepalive).map_err(broken)?,
            directory: TempDir::with_prefix("lockstep-client-").map_err(broken)?,
        };
        stage.ask::<Done>(Op::Start { kind: KIND.into() })?;
        Ok(stage)
    }

    pub(super) fn ask<A: DeserializeOwned>(&mut self, op: Op) -> Judged<A> {
        ask(self.link, json::to_value(&op), &[])
    }

    pub(super) fn step(&mut self, what: impl Into<String>) -> usize {
        self.steps.push(what.into());
        self.steps.len() - 1
    }

    pub(super) fn gate(&self, who: Who) -> &Gate {
        &self.members[who].gate
    }

    /// Opens a new member, which is not in the group yet.
    pub(super) fn open(&mut self, who: Who, host: Option<Host>) -> Judged {
        self.step(format!("{who} opens"));
        let gate = self.network.gate().map_err(broken)?;
        self.members.insert(
            who,
            Member { gate, inbox: String::new(), host, joined: None, was_removed: false },
        );
        self.reopen(who)
    }

    fn reopen(&mut self, who: Who) -> Judged {
        let directory = self.directory.path().join(who);
        fs::create_dir_all(&directory).map_err(broken)?;
        let node = self.gate(who).url.clone();
        let host = self.members[who].host.clone();
        let Opened { inbox } = self.ask(Op::Open { member: who.into(), node, directory, host })?;
        self.members.entry(who).and_modify(|member| member.inbox = inbox);
        Ok(())
    }

    pub(super) fn inboxes(&self, members: &[Who]) -> Vec<String> {
        members.iter().map(|who| self.members[who].inbox.clone()).collect()
    }

    /// Has `who` process its welcome, and expects it in the group from now on.
    pub(super) fn join(&mut self, who: Who) -> Judged {
        self.run(who, Action::Join)?;
        self.expect_in_group(who, true);
        Ok(())
    }

    pub(super) fn expect_in_group(&mut self, who: Who, is_in: bool) {
        let step = self.steps.len() - 1;
        if let Some(member) = self.members.get_mut(who) {
            member.joined = is_in.then_some(step);
            member.was_removed |= !is_in;
        }
    }

    /// Has `who` create a group of one, and gives its id.
    pub(super) fn create_group(&mut self, who: Who) -> Judged<Bytes> {
        self.step(format!("{who} creates a group"));
        let Created { group } = self.ask(Op::Create { member: who.into() })?;
        match hex::decode(&group) {
            Ok(id) => Ok(id.into()),
            Err(_) => {
                Err(Stop::failed(format!("the group id is not hex: {}", json::excerpt(&group))))
            }
        }
    }

    /// Takes `steps` in another group than the case's own. The monitor does not judge their calls.
    pub(super) fn in_group<T>(
        &mut self,
        group: &Bytes,
        steps: impl FnOnce(&mut Self) -> Judged<T>,
    ) -> Judged<T> {
        let own = std::mem::replace(&mut self.group, group.clone());
        let result = steps(self);
        self.group = own;
        result
    }

    /// Kills the adapter with all its members, and opens them again from their directories.
    pub(super) fn crash(&mut self) -> Judged {
        self.step("every member crashes, and opens again");
        self.link.reset();
        self.ask::<Done>(Op::Start { kind: KIND.into() })?;
        for call in &mut self.calls {
            if call.result.outcome == Outcome::Running {
                call.result = Outcome::Unknown.into();
            }
        }
        self.first_live_call = self.calls.len();
        for who in self.members.keys().copied().collect::<Vec<_>>() {
            self.gate(who).state().faults += 1;
            self.reopen(who)?;
        }
        Ok(())
    }

    pub(super) fn read(&mut self, who: Who) -> Judged<View> {
        let mut view: View =
            self.ask(Op::Read { member: who.into(), group: hex::encode(&self.group) })?;
        view.members.sort();
        Ok(view)
    }

    /// Whether `who` holds the group. An adapter fails a `read` of one that its member lacks.
    pub(super) fn is_in_group(&mut self, who: Who) -> Judged<bool> {
        match self.read(who) {
            Ok(_) => Ok(true),
            Err(stop) if stop.status == Status::Failed => Ok(false),
            Err(stop) => Err(stop),
        }
    }

    /// Asks until `holds` does, and says whether that was within `limit`.
    pub(super) fn within(
        &mut self,
        limit: Duration,
        mut holds: impl FnMut(&mut Self) -> Judged<bool>,
    ) -> Judged<bool> {
        let start = Instant::now();
        loop {
            let waited = start.elapsed();
            if holds(self)? {
                return Ok(true);
            }
            if waited > limit {
                return Ok(false);
            }
            thread::sleep((waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(50)));
        }
    }

    /// Waits for something that `requirement` promises.
    pub(super) fn eventually(
        &mut self,
        requirement: &'static str,
        what: &str,
        holds: impl FnMut(&mut Self) -> Judged<bool>,
    ) -> Judged {
        let patience = self.patience;
        if !self.within(patience, holds)? {
            return Err(Stop::breach(requirement, format!("waited {patience:?} for {what}")));
        }
        Ok(())
    }
}

/// Calls.
impl Stage<'_> {
    pub(super) fn begin(&mut self, who: Who, action: Action) -> Judged<usize> {
        let step = self.step(format!("{who} {action}"));
        self.begin_during(step, who, action)
    }

    pub(super) fn begin_during(&mut self, step: usize, who: Who, action: Action) -> Judged<usize> {
        let call = self.calls.len();
        let group = hex::encode(&self.group);
        let result = Outcome::Running.into();
        self.calls.push(Call {
            who,
            group: self.group.clone(),
            action: action.clone(),
            result,
            step,
        });
        self.ask::<Done>(Op::Call { call, member: who.into(), group, action })?;
        Ok(call)
    }

    /// Says whether the call has returned.
    pub(super) fn poll(&mut self, call: usize) -> Judged<bool> {
        self.calls[call].result = self.ask(Op::Poll { call })?;
        Ok(self.calls[call].result.outcome != Outcome::Running)
    }

    /// Waits until the call returns, unless it outlasts the faults that keep it from doing so.
    pub(super) fn finish(&mut self, call: usize) -> Judged<CallResult> {
        let Call { who, action, .. } = self.calls[call].clone();
        let gate = self.gate(who).clone();
        let what = format!("a result when {who} {action}");
        let enough = gate.state().faults + ENDURANCE;
        self.eventually("INT-16", &what, |stage| {
            let outlasts = {
                let state = gate.state();
                state.plan.sends.is_some() && state.faults >= enough
            };
            Ok(stage.poll(call)? || outlasts)
        })?;
        Ok(self.calls[call].result.clone())
    }

    pub(super) fn run(&mut self, who: Who, action: Action) -> Judged<CallResult> {
        let call = self.begin(who, action)?;
        self.finish(call)
    }

    /// Runs an action that nothing stands in the way of, so that it is in the log afterwards.
    pub(super) fn apply(&mut self, who: Who, action: Action) -> Judged {
        if self.run(who, action)?.outcome == Outcome::Unknown {
            self.sync(who)?;
        }
        Ok(())
    }

    pub(super) fn sync(&mut self, who: Who) -> Judged {
        self.run(who, Action::Sync).map(drop)
    }
}

/// Requests to publish.
impl Stage<'_> {
    pub(super) fn doom(&mut self, who: Who, fate: Fate, scope: Scope) {
        let which = match scope {
            Scope::Next => "next request",
            Scope::All => "requests from now on",
            _ => "next request and its resends",
        };
        let what = match fate {
            Fate::Held => "holds",
            Fate::RequestLost => "loses",
            Fate::ReplyLost => "loses its reply to",
            Fate::Refused => "refuses",
            Fate::Forgotten => "acknowledges and loses",
        };
        self.step(format!("the node {what} {who}'s {which}"));
        self.gate(who).state().plan.sends = Some((fate, scope));
    }

    /// Runs an action whose requests meet `fate`.
    pub(super) fn suffer(&mut self, who: Who, action: Action, fate: Fate, scope: Scope) -> Judged {
        let before = self.gate(who).state().faults;
        self.doom(who, fate, scope);
        self.run(who, action)?;
        provoked(self.gate(who).state().faults > before, "a request that fails")
    }

    /// Begins an action, and keeps its request from the node.
    pub(super) fn hold(&mut self, who: Who, action: Action) -> Judged<Held> {
        self.gate(who).state().plan.sends = Some((Fate::Held, Scope::Next));
        let step = self.step(format!("{who} {action}, and the request is held"));
        let call = self.begin_during(step, who, action)?;
        self.catch(call)
    }

    fn catch(&mut self, call: usize) -> Judged<Held> {
        let gate = self.gate(self.calls[call].who).clone();
        self.eventually("INT-16", "a request or a result", |stage| {
            Ok(stage.poll(call)? || gate.state().parked.is_some())
        })?;
        let request = gate.state().parked.take();
        let none = || Stop::inconclusive("the call returned without a request to hold");
        Ok(Held { call, request: request.ok_or_else(none)? })
    }

    /// Splits a batch: stores its proposal, and keeps its commit back.
    pub(super) fn store_proposal(&mut self, held: &mut Held) -> Judged {
        provoked(held.request.envelopes.len() == 2, "a write that travels as two envelopes")?;
        self.step(format!("the node stores {}'s proposal alone", self.calls[held.call].who));
        self.network.store(vec![held.request.envelopes.remove(0)]).map_err(broken)
    }

    /// Stores what is left of the request, without a reply.
    pub(super) fn store(&mut self, held: &mut Held) -> Judged {
        self.step(format!("the node stores {}'s held request", self.calls[held.call].who));
        let refused = |status| Stop::failed(format!("the node cannot store the request: {status}"));
        self.network.store(std::mem::take(&mut held.request.envelopes)).map_err(refused)
    }

    /// Stores the request and says so. The call goes on.
    pub(super) fn acknowledge(&mut self, mut held: Held) -> Judged<usize> {
        if !held.request.envelopes.is_empty() {
            self.store(&mut held)?;
        }
        let replied = held.request.reply.send(Ok(()));
        provoked(replied.is_ok(), "a client that waits for its reply")?;
        Ok(held.call)
    }

    pub(super) fn release(&mut self, held: Held) -> Judged<CallResult> {
        let call = self.acknowledge(held)?;
        self.finish(call)
    }

    /// Releases a request, and holds the one that the same call makes next.
    pub(super) fn hold_next(&mut self, held: Held) -> Judged<Held> {
        self.gate(self.calls[held.call].who).state().plan.sends = Some((Fate::Held, Scope::Next));
        let call = self.acknowledge(held)?;
        self.catch(call)
    }

    /// Refuses what is left of the request, and every later one of that member.
    pub(super) fn refuse(&mut self, held: Held) -> Judged<CallResult> {
        let who = self.calls[held.call].who;
        self.doom(who, Fate::Refused, Scope::All);
        self.gate(who).state().faults += 1;
        held.request.reply.send(Err(Parked::refusal())).ok();
        self.finish(held.call)
    }
}

/// The log.
impl Stage<'_> {
    pub(super) fn log(&self) -> Judged<Vec<Entry>> {
        let mut entries = Vec::new();
        for (position, data) in self.network.log(&self.group).map_err(broken)? {
            let header = wire::mls_header(&data).map_err(broken)?;
            entries.push(Entry {
                position,
                sender: self.sender_of(&data),
                kind: header.content_type,
                epoch: header.epoch,
            });
        }
        Ok(entries)
    }

    /// An envelope does not name its sender in the clear, so this asks whose gate it passed.
    fn sender_of(&self, data: &Bytes) -> Option<Who> {
        for (&who, member) in &self.members {
            if member.gate.state().sent.iter().any(|request| request.contains(data)) {
                return Some(who);
            }
        }
        None
    }

    /// Makes sure that so many of `who`'s commits came after another's for the same epoch.
    pub(super) fn lost_races(&self, who: Who, times: usize) -> Judged {
        let mut commits = self.log()?;
        commits.retain(|entry| entry.kind == ContentType::Commit);
        let lost = commits.iter().filter(|own| {
            let won = |other: &Entry| other.epoch == own.epoch && other.position < own.position;
            own.sender == Some(who) && commits.iter().any(won)
        });
        provoked(lost.count() >= times, "a commit that loses its epoch")
    }

    /// Stores envelopes that look like `kind` for `epoch`, and that nobody can open.
    pub(super) fn store_garbage(&mut self, kind: ContentType, epoch: u64, count: usize) -> Judged {
        let step = self.step(format!("the node stores {count} of garbage as {kind:?}"));
        let garbage = |number| {
            let body = format!("garbage number {number} of step {step}, which has no key");
            network::input(wire::private_message(&self.group, epoch, kind, body.as_bytes()))
        };
        self.network.store((0..count).map(garbage).collect()).map_err(broken)
    }
}
