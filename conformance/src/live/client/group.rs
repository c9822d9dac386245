//! What every case begins and ends with: a group is set up, and at last everything comes to rest.

use std::time::Duration;

use lockstep_reference::wire::ContentType;

use super::history::{Account, Epoch, History, Who};
use super::monitor::left_out;
use super::stage::Stage;
use crate::areas::client_protocol::{Action, Host, KIND, Outcome, View};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Stop};

pub(super) const ALICE: Who = "alice";
pub(super) const BOB: Who = "bob";
pub(super) const CAROL: Who = "carol";
pub(super) const DAVE: Who = "dave";
/// Sends nothing, and reads the log only after the case.
const WITNESS: Who = "witness";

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
        self.expect_in_group(ALICE, true);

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
        // The case's own steps count from 1.
        self.steps = vec!["the setup".into()];
        for member in self.members.values_mut() {
            member.joined = Some(0);
        }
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
    pub(super) fn heal(&mut self) -> Judged<usize> {
        let step = self.step("the faults stop, and every member syncs");
        for member in self.members.values() {
            let mut state = member.gate.state();
            state.plan = Default::default();
            state.parked = None;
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
        let present = self.members.iter().filter(|(_, member)| member.joined.is_some());
        let active: Vec<_> = present.map(|(&who, _)| who).filter(|&who| who != WITNESS).collect();
        self.come_to_rest(step, &active)?;

        let probed = self.step("every member sends a last message, and syncs");
        for who in &active {
            self.run_during(probed, who, Action::send(format!("{LAST_WORD} {who}")))?;
        }
        self.come_to_rest(probed, &active)?;
        self.walk_the_witness(probed)?;

        self.finish_open_calls()?;
        let judged = &self.calls[self.first_judged_call..];
        let mut calls: Vec<_> = judged.iter().map(|tracked| tracked.call.clone()).collect();
        calls.retain(|call| call.group == self.group);
        let removed = self.members.iter().filter(|(_, member)| member.was_removed);
        Ok(History {
            removed: removed.map(|(&who, _)| who).collect(),
            witness: self.account(WITNESS)?,
            members: active.iter().map(|who| self.account(who)).collect::<Judged<_>>()?,
            steps: self.steps.clone(),
            calls,
            log: self.log()?,
            epochs: self.epochs.clone(),
            probed,
        })
    }

    /// A sync may only requeue an intent, so rest takes two rounds in which nothing is published.
    pub(super) fn come_to_rest(&mut self, step: usize, members: &[Who]) -> Judged {
        let mut lengths = vec![self.log()?.len()];
        let rounds = ROUNDS + self.open_calls().len();
        for _ in 0..rounds {
            for who in members {
                self.run_during(step, who, Action::Sync)?;
            }
            lengths.push(self.log()?.len());
            if matches!(lengths[..], [.., before, _, after] if before == after) {
                return Ok(());
            }
        }
        Err(Stop::breach("INT-16", format!("members still publish after {rounds} rounds of syncs")))
    }

    /// Shows the witness one commit at a time, so that every value that the group held is seen.
    fn walk_the_witness(&mut self, step: usize) -> Judged {
        let mut epoch = self.epochs[0].view.epoch;
        for entry in self.log()? {
            if entry.kind == ContentType::Commit && entry.epoch == epoch {
                self.gate(WITNESS).state().plan.horizon = Some(entry.position);
                self.run_during(step, WITNESS, Action::Sync)?;
                let view = self.read(WITNESS)?;
                if view.epoch > epoch {
                    epoch = view.epoch;
                    self.epochs.push(Epoch { commit: Some(entry), view });
                }
            }
        }
        self.gate(WITNESS).state().plan.horizon = None;
        self.run_during(step, WITNESS, Action::Sync)
    }

    fn account(&mut self, who: Who) -> Judged<Account> {
        let view = self.read(who)?;
        let member = &self.members[who];
        let state = member.gate.state();
        Ok(Account {
            who,
            view,
            joined: member.joined.unwrap_or_default(),
            host: member.host.clone(),
            faults: state.faults,
            streams: state.streams.calls.clone(),
        })
    }
}
