//! What every case begins with: a group is set up. A schedule may set up more.

use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::wire::ContentType;

use super::history::{Look, Who, in_group};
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

/// How often a member processes its welcomes before it must hold a group that is being set up.
const JOINS: usize = 3;

/// A group that the monitor judges.
pub(super) struct Group {
    pub(super) id: Bytes,
    pub(super) creator: Who,
    /// Those whom its setup has put in it, the creator and the witness too.
    pub(super) founders: Vec<Who>,
    /// The calls before this one were not the script's.
    pub(super) first_judged_call: usize,
    /// The last position that its setup has put in the log.
    pub(super) end_of_setup: u64,
    /// What the witness showed then.
    pub(super) first_view: View,
    pub(super) looks: Vec<Look>,
}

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
        self.found(ALICE, setup.others, setup.value.map(String::from), setup.migrated)?;
        let view = self.read(WITNESS)?;
        self.check_that_reads_tell(setup, &view)?;
        self.end_setup(view)?;
        self.end_of_setup = self.end_of_log()?;
        // The case's own steps count from 1.
        self.steps = vec!["the setup".into()];
        self.timeline.resume();
        Ok(())
    }

    /// Sets up another group for the monitor to judge, in one step, and gives its id. No call of these
    /// members may be running. Their faults pause meanwhile.
    pub(super) fn set_up_another(
        &mut self,
        creator: Who,
        others: &[Who],
        migrated: bool,
    ) -> Judged<Bytes> {
        let index = self.groups.len();
        let kind = if migrated { ", migrated," } else { "" };
        let with = if others.is_empty() { "nobody".into() } else { others.join(" and ") };
        let step = self.step(format!("{creator} sets up group {}{kind} with {with}", index + 1));
        self.timeline.pause();
        let mut plans = Vec::new();
        for &who in [creator].iter().chain(others) {
            plans.push((who, std::mem::take(&mut self.gate(who).state().plan)));
        }
        // A client may read all its groups when it joins one, and the witness must not read ahead.
        for group in &self.groups {
            self.gate(WITNESS).state().horizons.insert(group.id.clone(), group.end_of_setup);
        }

        let id = self.create_group(creator)?;
        let founded = self.in_group(&id, |stage| {
            stage.found(creator, others, Some(format!("s{}", in_group(index))), migrated)?;
            let view = stage.read(WITNESS)?;
            stage.end_setup(view)
        });
        if founded.is_err() {
            self.groups.truncate(index);
        }
        self.steps.truncate(step + 1);
        self.timeline.resume();
        for (who, plan) in plans {
            self.gate(who).state().plan = plan;
        }
        founded.map(|()| id)
    }

    /// Whether its setup has put `who` in the present group, or in the first if that is not judged.
    pub(super) fn is_founder(&self, who: Who) -> bool {
        let group = self.groups.iter().find(|group| group.id == self.group);
        group.or(self.groups.first()).is_some_and(|group| group.founders.contains(&who))
    }

    /// The group whose setup has made that call, if any has.
    pub(super) fn setup_of(&self, call: usize) -> Option<&Group> {
        let id = &self.calls[call].call.group;
        self.groups.iter().find(|group| group.id == id && call < group.first_judged_call)
    }

    /// Fills the present group, which `creator` has just made.
    fn found(
        &mut self,
        creator: Who,
        others: &[Who],
        value: Option<String>,
        migrated: bool,
    ) -> Judged {
        let invited = [others, &[WITNESS]].concat();
        self.groups.push(Group {
            id: self.group.clone(),
            creator,
            founders: [&[creator], &invited[..]].concat(),
            first_judged_call: 0,
            end_of_setup: 0,
            first_view: View::default(),
            looks: Vec::new(),
        });
        for member in self.members.values() {
            member.gate.state().groups.push(self.group.clone());
        }

        if let Some(value) = value {
            self.prepare(creator, Action::Write { value, guard: None })?;
        }
        self.prepare(creator, Action::Add { inboxes: self.inboxes(&invited) })?;
        for who in &invited {
            if self.groups.len() == 1 { self.join(who)? } else { self.join_another(who)? }
        }
        if migrated {
            self.prepare(creator, Action::Migrate)?;
        }
        // libxmtp rotates a joiner's keys before its first message, which would upset a schedule.
        for who in others {
            self.prepare(who, Action::Sync)?;
            self.prepare(who, Action::send(format!("{who} is here{}", self.place())))?;
        }
        for who in [creator].iter().chain(&invited) {
            self.prepare(who, Action::Sync)?;
        }
        Ok(())
    }

    /// A member that streams has to join without a call.
    fn join_another(&mut self, who: Who) -> Judged {
        if self.has_live_call(who) {
            let what = format!("{who}'s stream to join a new group");
            return self.eventually("CON-12", &what, |stage| stage.is_in_group(who));
        }
        for _ in 0..JOINS {
            self.join(who)?;
            if self.is_in_group(who)? {
                return Ok(());
            }
        }
        Err(Stop::breach("MEM-1", format!("{who} has a welcome to a new group, and does not join")))
    }

    fn end_setup(&mut self, witness: View) -> Judged {
        let end_of_setup = self.end_of_log()?;
        if let Some(group) = self.groups.last_mut() {
            group.first_judged_call = self.calls.len();
            group.end_of_setup = end_of_setup;
            group.first_view = witness;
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
}
