//! Where a case takes place: its members, their node, and the adapter that runs them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::calls::Tracked;
use super::group::Group;
use super::history::{Restore, Who, in_group};
use super::network::{Gate, Network};
use super::timeline::{Timeline, lane_of};
use crate::areas::client_protocol::{Action, Created, Done, Host, KIND, Op, Opened, Outcome, View};
use crate::harness::{Interrupt, Judged, Link, Status, Stop, ask, json};

/// The longest wait for anything that must happen.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// How long a killed adapter's own children may go on writing to their directory.
const LAST_WRITES: Duration = Duration::from_millis(200);

/// How long a case waits.
#[derive(Clone)]
pub(super) struct Limits {
    /// For anything that the specification says must happen.
    pub(super) patience: Duration,
    pub(super) interrupt: Interrupt,
}

impl Limits {
    pub(super) fn until(interrupt: Interrupt) -> Self {
        Self { patience: PATIENCE, interrupt }
    }
}

pub(super) struct Stage<'a> {
    link: &'a mut dyn Link,
    pub(super) limits: Limits,
    pub(super) keepalive: Duration,
    pub(super) members: BTreeMap<Who, Member>,
    /// The group that calls and reads are for. See [`in_group`](Self::in_group).
    pub(super) group: Bytes,
    /// Those that the monitor judges, in the order in which they were set up.
    pub(super) groups: Vec<Group>,
    pub(super) steps: Vec<String>,
    pub(super) timeline: Timeline,
    pub(super) calls: Vec<Tracked>,
    /// The calls before this one were made in a process that has been killed.
    pub(super) first_call_of_process: usize,
    /// The last position that the setup of the first group has put in the log.
    pub(super) end_of_setup: u64,
    /// The time of the last crash.
    pub(super) crashed_at: Option<u64>,
    /// Set by a script that knows nothing of causes. If one of its own checks fails, the monitor
    /// still looks for what lies behind that, such as a fork.
    pub(super) seeks_causes: bool,
    /// Set by a case that leaves the group unusable on purpose, so that it cannot come to rest.
    pub(super) has_stopped: bool,
    /// Set by a case that takes away what the core rules assume, to the hardened rule that says how to
    /// cope. Whatever goes wrong from then on breaks that rule.
    pub(super) beyond_core: Option<&'static str>,
    /// Those who make each call in a new process. See [`restart_between_calls`](Self::restart_between_calls).
    pub(super) restarting: &'static [Who],
    /// Whether the case has failed on a measure of time.
    has_failed_by_the_clock: bool,
    pub(super) network: Network,
    directory: TempDir,
}

pub(super) struct Member {
    pub(super) gate: Gate,
    pub(super) inbox: String,
    pub(super) host: Option<Host>,
    /// What it showed before each crash, if the script has asked.
    pub(super) before_crashes: Vec<View>,
    pub(super) restore: Option<Restore>,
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
    pub(super) fn new(link: &'a mut dyn Link, keepalive: Duration, limits: Limits) -> Judged<Self> {
        let mut stage = Self {
            link,
            limits,
            keepalive,
            members: BTreeMap::new(),
            group: Bytes::new(),
            groups: Vec::new(),
            steps: Vec::new(),
            timeline: Timeline::default(),
            calls: Vec::new(),
            first_call_of_process: 0,
            end_of_setup: 0,
            crashed_at: None,
            seeks_causes: false,
            has_stopped: false,
            beyond_core: None,
            restarting: &[],
            has_failed_by_the_clock: false,
            network: Network::start(keepalive).map_err(broken)?,
            directory: TempDir::with_prefix("lockstep-client-").map_err(broken)?,
        };
        stage.ask::<Done>(Op::Start { kind: KIND.into() })?;
        Ok(stage)
    }

    /// Closes the members before their node and their files go. An adapter that `has_broken`, or
    /// that cannot be asked to, is killed.
    pub(super) fn close(mut self, has_broken: bool) {
        if has_broken || self.ask::<Done>(Op::End).is_err() {
            self.link.reset();
        }
        let path = self.directory.path().to_owned();
        if self.directory.close().is_err() {
            thread::sleep(LAST_WRITES);
            fs::remove_dir_all(path).ok();
        }
    }

    pub(super) fn ask<A: DeserializeOwned>(&mut self, op: Op) -> Judged<A> {
        self.heed_interrupt()?;
        ask(self.link, json::to_value(&op), &[])
    }

    fn heed_interrupt(&self) -> Judged {
        if self.limits.interrupt.is_requested() {
            return Err(Stop::inconclusive("the run was stopped"));
        }
        Ok(())
    }

    /// Passes on a verdict that a stalled machine could have brought about.
    pub(super) fn by_the_clock(&mut self, judged: Judged) -> Judged {
        self.has_failed_by_the_clock |= judged.is_err();
        judged
    }

    /// Whether the machine's speed may have decided how the case went.
    pub(super) fn may_have_stalled(&self) -> bool {
        self.has_failed_by_the_clock
            || self.members.values().any(|member| member.gate.state().timeouts > 0)
    }

    pub(super) fn step(&mut self, what: impl Into<String>) -> usize {
        let what = what.into();
        self.timeline.begin_step(lane_of(&what, self.members.keys().copied()), what.clone());
        self.steps.push(what);
        self.steps.len() - 1
    }

    /// Words to follow a step that is taken in the present group.
    pub(super) fn place(&self) -> String {
        match self.groups.iter().position(|group| group.id == self.group) {
            Some(index) => in_group(index),
            None => " in another group".into(),
        }
    }

    /// The present group's place among the judged ones, from 1.
    pub(super) fn group_number(&self) -> usize {
        self.groups.iter().take_while(|group| group.id != self.group).count() + 1
    }

    pub(super) fn at_last_step(&self, stop: Stop) -> Stop {
        match self.steps.iter().enumerate().next_back() {
            Some((number, step)) => stop.during(format!("{number}: {step}")),
            None => stop,
        }
    }

    pub(super) fn gate(&self, who: Who) -> &Gate {
        &self.members[who].gate
    }

    /// Opens a new member, which is not in the group yet.
    pub(super) fn open(&mut self, who: Who, host: Option<Host>) -> Judged {
        self.step(format!("{who} opens"));
        let gate = self.network.gate().map_err(broken)?;
        {
            let mut state = gate.state();
            state.who = who;
            state.timeline = self.timeline.clone();
            state.groups = self.group_ids();
        }
        let member =
            Member { gate, inbox: String::new(), host, before_crashes: Vec::new(), restore: None };
        self.members.insert(who, member);
        self.reopen(who)
    }

    pub(super) fn directory_of(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn reopen(&mut self, who: Who) -> Judged {
        let directory = self.directory_of(who);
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

    /// Has `who` process its welcomes.
    pub(super) fn join(&mut self, who: Who) -> Judged {
        self.run(who, Action::Join).map(drop)
    }

    /// Like [`join`](Self::join), for a welcome that `adders` may still have to send.
    pub(super) fn join_once_welcomed(
        &mut self,
        who: Who,
        adders: &[Who],
        requirement: &'static str,
    ) -> Judged {
        let step = self.step(format!("{who} joins"));
        self.eventually(requirement, &format!("{who}'s welcome"), |stage| {
            stage.run_during(step, who, Action::Join)?;
            if stage.is_in_group(who)? {
                return Ok(true);
            }
            for adder in adders {
                stage.run_during(step, adder, Action::Sync)?;
            }
            Ok(false)
        })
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

    /// Takes `steps` in that group. The monitor judges their calls if the group has been
    /// [set up](Self::set_up_another).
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
        self.kill()?;
        self.reopen_all()
    }

    /// From now on a crash precedes each call of these members, unless a call is running, and one
    /// more ends the case's own steps. So they know only what they have saved.
    pub(super) fn restart_between_calls(&mut self, members: &'static [Who]) {
        self.step(format!("every member crashes before each call of {}", members.join(" or ")));
        self.restarting = members;
    }

    /// A crash that interrupts nothing, and so changes nothing that a case can expect.
    pub(super) fn restart_if_idle(&mut self) -> Judged {
        if self.calls.iter().any(|tracked| tracked.outcome() == Outcome::Running) {
            return Ok(());
        }
        self.kill()?;
        self.reopen_all()
    }

    /// Leaves no member running, and the adapter ready to open them.
    pub(super) fn kill(&mut self) -> Judged {
        self.orphan_calls()?;
        for member in self.members.values() {
            let mut state = member.gate.state();
            state.faults += 1;
            state.crashes += 1;
        }
        self.link.reset();
        self.ask::<Done>(Op::Start { kind: KIND.into() })?;
        self.crashed_at = Some(self.now()?);
        Ok(())
    }

    pub(super) fn reopen_all(&mut self) -> Judged {
        for who in self.members.keys().copied().collect::<Vec<_>>() {
            self.gate(who).state().streams.break_all();
            self.reopen(who)?;
        }
        Ok(())
    }

    pub(super) fn read(&mut self, who: Who) -> Judged<View> {
        let mut view: View =
            self.ask(Op::Read { member: who.into(), group: hex::encode(&self.group) })?;
        view.normalize();
        // Go leaves an empty text out, and nothing that a case does makes the field absent again.
        if self.calls.iter().any(Tracked::writes_an_empty_value) {
            view.value.get_or_insert_default();
        }
        Ok(view)
    }

    /// Whether `who` holds the group. An adapter fails a `read` of one that its member lacks.
    pub(super) fn is_in_group(&mut self, who: Who) -> Judged<bool> {
        match self.read(who) {
            Ok(view) => Ok(!view.members.is_empty()),
            Err(stop) if stop.status == Status::Failed && stop.failure.mishap.is_none() => {
                Ok(false)
            }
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
            self.heed_interrupt()?;
            // Taken first, so that the last look is after the limit however long this thread stalls.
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
        let patience = self.limits.patience;
        if !self.within(patience, holds)? {
            let mut stop = Stop::breach(requirement, format!("waited {patience:?} for {what}"));
            stop.failure.is_timeout = true;
            return Err(stop);
        }
        Ok(())
    }
}
