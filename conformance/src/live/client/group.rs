//! What every case begins and ends with: a group is set up, and at last everything comes to rest.

use std::time::Duration;

use lockstep_reference::wire::ContentType;

use super::history::{Account, Epoch, History, Who};
use super::stage::Stage;
use crate::areas::client_protocol::{Action, Host, KIND, Outcome};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Stop};

pub(super) const ALICE: Who = "alice";
pub(super) const BOB: Who = "bob";
pub(super) const CAROL: Who = "carol";
pub(super) const DAVE: Who = "dave";
/// Sends nothing, and reads the log only after the case.
const WITNESS: Who = "witness";

/// Each round of syncs finishes an attempt of every intent, and no case needs half as many.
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

impl Setup {
    pub(super) fn needs(&self) -> impl Iterator<Item = &'static str> {
        let implied = [self.migrated.then_some("migrated"), self.host.map(|_| "change-callbacks")];
        [KIND].into_iter().chain(implied.into_iter().flatten()).chain(self.uses.iter().copied())
    }
}

impl Stage<'_> {
    pub(super) fn set_up(&mut self, setup: &Setup) -> Judged {
        let invited = [setup.others, &[WITNESS]].concat();
        for &who in [ALICE].iter().chain(&invited) {
            self.open(who, setup.host.filter(|_| who == BOB).map(|host| host()))?;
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
        self.epochs.push(Epoch { commit: None, view });
        self.first_judged_call = self.calls.len();
        // The case's own steps count from 1.
        self.steps = vec!["the setup".into()];
        for member in self.members.values_mut() {
            member.joined = Some(0);
        }
        Ok(())
    }

    fn prepare(&mut self, who: Who, action: Action) -> Judged {
        let result = self.run(who, action)?;
        match result.outcome {
            Outcome::Applied => Ok(()),
            Outcome::Unknown => self.sync(who),
            other => {
                Err(Stop::failed(format!("told {other} in the setup: {}", excerpt(&result.detail))))
            }
        }
    }

    /// Stops the faults, lets the group come to rest, and gathers what each member shows.
    pub(super) fn settle(&mut self) -> Judged<History> {
        let step = self.step("the faults stop, and every member syncs");
        for member in self.members.values() {
            let mut state = member.gate.state();
            state.plan = Default::default();
            state.parked = None;
            state.streams.hide_commits = false;
        }
        for call in self.first_live_call..self.calls.len() {
            if self.calls[call].result.outcome == Outcome::Running {
                self.finish(call)?;
            }
        }
        let present = self.members.iter().filter(|(_, member)| member.joined.is_some());
        let active: Vec<_> = present.map(|(&who, _)| who).filter(|&who| who != WITNESS).collect();
        self.come_to_rest(step, &active)?;

        let probed = self.step("every member sends a last message, and syncs");
        for who in &active {
            self.run_during(probed, who, Action::send(format!("last word of {who}")))?;
        }
        self.come_to_rest(probed, &active)?;
        self.walk_the_witness(probed)?;

        for call in self.first_live_call..self.calls.len() {
            if self.calls[call].result.outcome == Outcome::Unknown {
                self.poll(call)?;
            }
        }
        let mut calls = self.calls[self.first_judged_call..].to_vec();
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
            keepalive: self.keepalive,
        })
    }

    fn run_during(&mut self, step: usize, who: Who, action: Action) -> Judged {
        let call = self.begin_during(step, who, action)?;
        self.finish(call).map(drop)
    }

    /// A sync may only requeue an intent, so rest takes two rounds in which nothing is published.
    fn come_to_rest(&mut self, step: usize, members: &[Who]) -> Judged {
        let mut lengths = vec![self.log()?.len()];
        for _ in 0..ROUNDS {
            for who in members {
                self.run_during(step, who, Action::Sync)?;
            }
            lengths.push(self.log()?.len());
            if matches!(lengths[..], [.., before, _, after] if before == after) {
                return Ok(());
            }
        }
        Err(Stop::breach("INT-16", format!("members still publish after {ROUNDS} rounds of syncs")))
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
