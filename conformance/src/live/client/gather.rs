//! Gathers the history of one group from a stage that has come to rest.

use std::collections::BTreeSet;

use super::history::{Account, History, OtherAdd, Who};
use super::rest::Rest;
use super::stage::Stage;
use super::witness::WITNESS;
use crate::areas::client_protocol::{Action, View};
use crate::harness::Judged;

/// The texts and the values that were called for in other groups, and not in this one.
#[derive(Default)]
struct Foreign {
    texts: BTreeSet<String>,
    values: BTreeSet<String>,
}

impl Stage<'_> {
    /// The present group must be the judged one at `index`.
    pub(super) fn history(&mut self, index: usize, rest: &Rest) -> Judged<History> {
        let (epochs, messages) = self.walk_the_witness(index, rest.probed)?;
        let foreign = self.foreign();
        let witness = self.account(WITNESS, &foreign)?;
        let mut members = Vec::new();
        for who in self.actors() {
            members.push(self.account(who, &foreign)?);
        }
        let group = &self.groups[index];
        let judged = self.calls[group.first_judged_call..].iter().map(|tracked| &tracked.call);
        Ok(History {
            creator: group.creator,
            steps: self.steps.clone(),
            calls: judged.filter(|call| call.group == group.id).cloned().collect(),
            log: self.log()?,
            epochs,
            witness,
            members,
            messages,
            welcomes: self.welcomes(),
            other_adds: self.other_adds(),
            looks: group.looks.clone(),
            restless_after: rest.restless_after,
            end_of_setup: group.end_of_setup,
            rested_at: rest.rested_at,
            probed: rest.probed,
        })
    }

    fn account(&mut self, who: Who, foreign: &Foreign) -> Judged<Account> {
        let view = foreign.leave_out(self.view(who)?);
        let member = &self.members[who];
        let state = member.gate.state();
        let before_crashes = member.before_crashes.iter().cloned();
        Ok(Account {
            who,
            inbox: member.inbox.clone(),
            view,
            before_crashes: before_crashes.map(|view| foreign.leave_out(view)).collect(),
            crashed_at: self.crashed_at,
            restore: member.restore,
            host: member.host.clone(),
            faults: state.faults_for(&self.group),
            streams: state.streams.calls.clone(),
        })
    }

    fn foreign(&self) -> Foreign {
        let mut here = Foreign::default();
        let mut elsewhere = Foreign::default();
        for call in self.calls.iter().map(|tracked| &tracked.call) {
            let side = if call.group == self.group { &mut here } else { &mut elsewhere };
            side.texts.extend(call.action.message().cloned());
            if let Action::Write { value, .. } = &call.action {
                side.values.insert(value.clone());
            }
        }
        Foreign { texts: &elsewhere.texts - &here.texts, values: &elsewhere.values - &here.values }
    }

    fn other_adds(&self) -> Vec<OtherAdd> {
        let mut adds = Vec::new();
        for (number, call) in self.calls.iter().map(|tracked| &tracked.call).enumerate() {
            let Action::Add { inboxes } = &call.action else { continue };
            if call.group == self.group {
                continue;
            }
            // A setup does not end before its newcomers have joined.
            let until = self.setup_of(number).map_or(u64::MAX, |group| group.end_of_setup);
            for (&newcomer, member) in &self.members {
                if inboxes.contains(&member.inbox) {
                    adds.push(OtherAdd {
                        adder: call.who,
                        newcomer,
                        during: call.begun_at..=until,
                    });
                }
            }
        }
        adds
    }
}

impl Foreign {
    /// A member has one stream and one callback for all its groups.
    fn leave_out(&self, mut view: View) -> View {
        view.streamed.retain(|text| !self.texts.contains(text));
        view.reports.retain(|report| {
            let mut values = report.old.iter().chain(&report.new).peekable();
            values.peek().is_none() || values.any(|value| !self.values.contains(value))
        });
        view
    }
}
