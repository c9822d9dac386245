//! What every case begins and ends with: a group is set up, and at last everything comes to rest.

use std::time::Duration;

use lockstep_reference::wire::ContentType;

use super::history::{Account, Epoch, History, Who};
use super::monitor::left_out;
use super::stage::Stage;
use super::witness::WITNESS;
use crate::areas::client_protocol::{Action, Host, KIND, Outcome, View};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Stop};

pub(super) const ALICE: Who = "alice";
pub(super) const BOB: Who = "bob";
pub(super) const CAROL: Who = "carol";
pub(super) const DAVE: Who = "dave";

/// How the message begins that each member sends at the end.
pub(super) const LAST_WORD: &str = "last word of";

/// The rounds of syncs that a group has to come to rest, and one more for each call that is open.
const ROUNDS: usize = 12;

/// The group that a case starts from. Alice has created it, and each member has sent a message.
#[derive(Clone, Copy)]
pub(super) struct Setup {
    /// Besides Alice and the witness.
    pub(super) others: &'static [Who],
    pub(super) value: Option<&'static str>,
    pub(super) migrated: bool,
    /// Bob's callback.
    pub(super) host: Option<fn() -> Host>,
    pub(super) keepalive: Duration,
    /// What the adapter must support for the case's own steps.
    pub(super) uses: &'static [&'static str],
}

/// Alice and Bob, with the app data "s".
pub(super) const PAIR: Setup = Setup {
    others: &[BOB],
    value: Some("s"),
    migrated: false,
    host: None,
    keepalive: Duration::from_secs(30),
    uses: &[],
};

pub(super) const TRIO: Setup = Setup { others: &[BOB, CAROL], ..PAIR };

impl Setup {
    pub(super) fn needs(&self) -> impl Iterator<Item = &'static str> {
        let implied = [self.migrated.then_some("migrated"), self.host.map(|_| "change-callbacks")];
        [KIND].into_iter().chain(implied.into_iter().flatten()).chain(self.uses.iter().copied())
    }
}

impl Stage<'_> {
    /// The callback's timeout is multiplied by `stretch`.
    pub(super) fn set_up(&mut self, setup: &Setup, stretch: u32) -> Judged {
        let invited = [setup.others, &[WITNESS]].concat();
        for &who in [ALICE].iter().chain(&invited) {
            let mut host = setup.host.filter(|_| who == BOB).map(|host| host());
            if let Some(Host { timeout_ms: Some(timeout), .. }) = &mut host {
                *timeout *= u64::from(stretch);
            }
            self.open(who, host)?;
        }
        self.group = self.create_group(ALICE)?;
        for member in self.members.values_mut() {
            member.is_founder = true;
            member.gate.state().group = self.group.clone();
        }

        if let Some(value) = setup.value {
            self.prepare(ALICE, Action::Write { value: value.into(), guard: None })?;
        }
        self.prepare(ALICE, Action::Add { inboxes: self.inboxes(&invited) })?;
        for who in &invited {
            self.join(who)?;
        }
        if setup.migrated {
            self.prepare(ALICE, Action::Migrate)?;
        }
        // libxmtp rotates a joiner's keys before its first message, which would upset a schedule.
        for who in setup.others {
            self.prepare(who, Action::Sync)?;
            self.prepare(who, Action::send(format!("{who} is here")))?;
        }
        for who in [ALICE].iter().chain(&invited) {
            self.prepare(who, Action::Sync)?;
        }

        let view = self.read(WITNESS)?;
        self.check_that_reads_tell(setup, &view)?;
        self.epochs.push(Epoch { commit: None, view });
        self.first_judged_call = self.calls.len();
        self.end_of_setup = self.end_of_log()?;
        // The case's own steps count from 1.
        self.steps = vec!["the setup".into()];
        Ok(())
    }

    /// A field that `read` leaves out looks like an empty one, and then nothing can be judged by it.
    fn check_that_reads_tell(&mut self, setup: &Setup, witness: &View) -> Judged {
        if witness.epoch == 0 || witness.members.is_empty() {
            return Err(Stop::failed("`read` gives no `epoch` or no `members` of a joined group"));
        }
        let mut lacks_value = setup.value.is_some() && witness.value.is_none();
        let mut lacks_messages = witness.messages.is_empty();
        if !lacks_value && !lacks_messages {
            return Ok(());
        }
        // If the authors show theirs, or published nothing, the fault is the client's.
        let log = self.log()?;
        let commits = log.iter().filter(|entry| entry.kind == ContentType::Commit).count();
        lacks_value &= commits > 1 && self.read(ALICE)?.value.is_none();
        lacks_messages &= log.iter().any(|entry| entry.kind == ContentType::Application)
            && self.read(BOB)?.messages.is_empty();
        if lacks_value || lacks_messages {
            return Err(left_out(if lacks_value { "value" } else { "messages" }));
        }
        Ok(())
    }

    fn prepare(&mut self, who: Who, action: Action) -> Judged {
        let call = self.begin(who, action)?;
        match self.pursue(call)? {
            Outcome::Applied | Outcome::Unknown => Ok(()),
            other => {
                let detail = excerpt(&self.calls[call].call.result.detail);
                Err(Stop::failed(format!("told {other} in the setup: {detail}")))
            }
        }
    }

    /// Stops the faults, and waits for the calls that they have held up.
    fn heal(&mut self) -> Judged<usize> {
        if !std::mem::take(&mut self.restarting).is_empty() {
            self.restart_if_idle()?;
        }
        for sender in self.members.keys().copied().collect::<Vec<_>>() {
            for welcome in self.delayed_welcomes(sender) {
                self.deliver(welcome)?;
            }
        }
        let step = self.step("the faults stop, and every member syncs");
        for member in self.members.values() {
            let mut state = member.gate.state();
            state.plan = Default::default();
            state.parked = None;
            state.parked_welcome_requests.clear();
            state.streams.failing_dials = 0;
            state.streams.break_after = None;
            state.streams.hide_commits = false;
        }
        self.finish_open_calls()?;
        Ok(step)
    }

    fn finish_open_calls(&mut self) -> Judged {
        for call in self.open_calls() {
            self.finish(call)?;
        }
        Ok(())
    }

    /// Stops the faults, lets the group come to rest, and gathers what each member shows.
    pub(super) fn settle(&mut self) -> Judged<History> {
        let step = self.heal()?;
        let mut members: Vec<_> = self.members.keys().copied().collect();
        members.retain(|&who| who != WITNESS);
        self.come_to_rest(step, &members)?;
        let rested_at = self.end_of_log()?;

        // Those who have been removed try too, which shows whether they have stopped.
        let probed = self.step("every member sends a last message, and syncs");
        for who in &members {
            if self.holds_group(who)? {
                self.run_during(probed, who, Action::send(format!("{LAST_WORD} {who}")))?;
            }
        }
        self.come_to_rest(probed, &members)?;
        let messages = self.walk_the_witness(probed)?;

        self.finish_open_calls()?;
        let judged = &self.calls[self.first_judged_call..];
        let mut calls: Vec<_> = judged.iter().map(|tracked| tracked.call.clone()).collect();
        calls.retain(|call| call.group == self.group);
        let has_other_groups = calls.len() < judged.len();
        Ok(History {
            witness: self.account(WITNESS)?,
            members: members.iter().map(|who| self.account(who)).collect::<Judged<_>>()?,
            steps: self.steps.clone(),
            calls,
            log: self.log()?,
            epochs: self.epochs.clone(),
            messages,
            welcomes: self.welcomes(),
            has_other_groups,
            end_of_setup: self.end_of_setup,
            rested_at,
            probed,
        })
    }

    /// A sync may only requeue an intent, so rest takes two rounds in which nothing happens.
    fn come_to_rest(&mut self, step: usize, members: &[Who]) -> Judged {
        let mut states = vec![self.progress(members)?];
        let rounds = ROUNDS + self.open_calls().len();
        for _ in 0..rounds {
            for who in members {
                if self.is_welcomed(who) {
                    self.run_during(step, who, Action::Join)?;
                }
                if self.holds_group(who)? {
                    self.run_during(step, who, Action::Sync)?;
                }
            }
            states.push(self.progress(members)?);
            if matches!(&states[..], [.., before, _, after] if before == after) {
                return Ok(());
            }
        }
        Err(Stop::breach("INT-16", format!("members still publish after {rounds} rounds of syncs")))
    }

    /// What changes until the group is at rest. A member that has several stays to go through
    /// publishes nothing meanwhile, so its epoch counts too.
    fn progress(&mut self, members: &[Who]) -> Judged<Vec<u64>> {
        let mut progress = vec![self.end_of_log()?];
        for who in members {
            if self.is_welcomed(who) {
                progress.push(self.view(who)?.epoch);
            }
        }
        Ok(progress)
    }

    fn holds_group(&mut self, who: Who) -> Judged<bool> {
        Ok(self.members[who].is_founder || self.is_in_group(who)?)
    }

    fn view(&mut self, who: Who) -> Judged<View> {
        if self.holds_group(who)? { self.read(who) } else { Ok(View::default()) }
    }

    fn account(&mut self, who: Who) -> Judged<Account> {
        let view = self.view(who)?;
        let member = &self.members[who];
        let state = member.gate.state();
        Ok(Account {
            who,
            inbox: member.inbox.clone(),
            view,
            restore: member.restore,
            host: member.host.clone(),
            faults: state.faults,
            streams: state.streams.calls.clone(),
        })
    }
}
