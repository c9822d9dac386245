//! Plays a schedule on a stage. A step that does not apply, or that the adapter cannot take, does
//! nothing.
//!
//! Every fault is one that the core rules must survive, and it ends with the schedule at the latest.

mod calls;
mod faults;
mod members;
mod streams;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use lockstep_reference::wire::{ContentType, v3};

use super::steps::{Act, Schedule, Step};
use crate::areas::client_protocol::{Action, Host};
use crate::harness::{Judged, Level};
use crate::live::client::group::{Setup, TRIO};
use crate::live::client::history::Who;
use crate::live::client::requests::Held;
use crate::live::client::stage::Stage;

/// What a schedule uses if the adapter supports it.
pub(in crate::live::client) const FEATURES: [&str; 7] =
    ["change-callbacks", "guard", "idempotency-key", "migrated", "queue", "reopen", "stream"];

pub(in crate::live::client) fn setup(schedule: &Schedule, features: &[&str]) -> Setup {
    let mut setup = Setup { migrated: schedule.migrated && features.contains(&"migrated"), ..TRIO };
    if schedule.callback && features.contains(&"change-callbacks") {
        setup.host = Some(Host::default);
    }
    setup
}

/// Takes the steps of `schedule`, with those of the [`FEATURES`] that are in `features`.
pub(in crate::live::client) fn play(
    stage: &mut Stage,
    schedule: &Schedule,
    features: &[&str],
    level: Level,
) -> Judged {
    Player::new(stage, features, level).play(schedule)
}

struct Player<'a, 'b> {
    stage: &'a mut Stage<'b>,
    features: &'a [&'a str],
    level: Level,
    /// The groups that have been set up, by their numbers in the schedule.
    groups: BTreeMap<u8, Bytes>,
    /// Newcomers that are known to hold a group, even if they have been removed from it.
    joined: BTreeSet<(Who, Bytes)>,
    /// Those whose next call is to be held.
    to_hold: BTreeSet<Who>,
    /// Those whose next call is not to be waited for.
    to_overlap: BTreeSet<Who>,
    /// Each with its group.
    held: BTreeMap<Who, (Held, Bytes)>,
    /// What the node has not stored of each member's last held request that ended without a reply.
    under_way: BTreeMap<Who, Vec<v3::GroupMessageInput>>,
    /// For each member that streams, the calls whose messages it must yield if they are applied.
    due: BTreeMap<Who, Vec<usize>>,
}

impl<'a, 'b> Player<'a, 'b> {
    fn new(stage: &'a mut Stage<'b>, features: &'a [&'a str], level: Level) -> Self {
        stage.seeks_causes = true;
        Self {
            groups: BTreeMap::from([(1, stage.group.clone())]),
            stage,
            features,
            level,
            joined: BTreeSet::new(),
            to_hold: BTreeSet::new(),
            to_overlap: BTreeSet::new(),
            held: BTreeMap::new(),
            under_way: BTreeMap::new(),
            due: BTreeMap::new(),
        }
    }

    fn play(mut self, schedule: &Schedule) -> Judged {
        for step in &schedule.steps {
            match (self.groups.get(&step.group()), &step.act) {
                (Some(id), _) => {
                    self.stage.group = id.clone();
                    self.take(step.clone())?;
                }
                (None, Act::Create { who, with, migrated }) => {
                    self.create(step.group(), who.name(), with, *migrated)?;
                }
                (None, _) => {}
            }
        }
        for who in self.stage.actors() {
            self.end_outages(who);
            self.release(who)?;
        }
        for who in self.stage.actors() {
            self.listen(who)?;
        }
        Ok(())
    }

    fn take(&mut self, Step { act, group }: Step) -> Judged {
        match act {
            Act::Send { who, text, key } => {
                self.say(who.name(), Action::Send { text, key: self.usable(key) })
            }
            Act::Queue { who, text, key } if self.supports("queue") => {
                self.say(who.name(), Action::Queue { text, key: self.usable(key) })
            }
            Act::Again { who } => self.again(who.name()),
            Act::Burst { who, count } => self.burst(who.name(), count),
            Act::Write { who, value } => self.say(who.name(), Action::Write { value, guard: None }),
            Act::Swap { who, value, expected } if self.supports("guard") => {
                self.swap(who.name(), value, expected)
            }
            Act::Rename { who, name } => self.say(who.name(), Action::Rename { name }),
            Act::Sync { who } => self.call(who.name(), Action::Sync),
            Act::Add { who, whom, also } => self.add(who.name(), &[&[whom], &also[..]].concat()),
            Act::Join { who } => self.join(who.name()),
            Act::Remove { whom } => self.remove(whom.name()),

            Act::Hold { who } => {
                self.to_hold.insert(who.name());
                Ok(())
            }
            Act::Overlap { who } => {
                self.to_overlap.insert(who.name());
                Ok(())
            }
            Act::Split { who } => match self.held.get_mut(who.name()) {
                Some((held, _)) if held.is_batch() => self.stage.store_proposal(held),
                _ => Ok(()),
            },
            Act::Store { who } => match self.held.get_mut(who.name()) {
                Some((held, _)) => self.stage.store(held),
                None => Ok(()),
            },
            Act::Release { who } => self.release(who.name()),
            Act::Drop { who } => self.drop_request(who.name()),
            Act::Arrive { who } => self.arrive(who.name()),
            Act::Fault { who, fault, times } => self.plan(who.name(), fault, times.into()),
            Act::Outage { who, fault } => self.begin_outage(who.name(), fault, group.is_some()),
            Act::Recover { who } => self.recover(who.name()),
            Act::Garbage { count } if count > 0 => {
                self.stage.store_garbage(ContentType::Application, 0, count.into())
            }
            Act::GarbageWelcomes { who, count } if self.is_open(who.name()) => {
                self.stage.store_garbage_welcomes(who.name(), count.into())
            }
            Act::Deliver { who } => self.deliver(who.name()),
            Act::Kill {} if self.supports("reopen") => self.kill(),

            Act::Stream { who } if self.supports("stream") => self.stream(who.name()),
            Act::Break { who } => {
                self.break_call(who.name());
                Ok(())
            }
            Act::Listen { who } => self.listen(who.name()),
            Act::Queue { .. }
            | Act::Swap { .. }
            | Act::Create { .. }
            | Act::Garbage { .. }
            | Act::GarbageWelcomes { .. }
            | Act::Kill {}
            | Act::Stream { .. } => Ok(()),
        }
    }

    fn supports(&self, feature: &str) -> bool {
        self.features.contains(&feature)
    }

    fn usable(&self, key: Option<String>) -> Option<String> {
        key.filter(|_| self.supports("idempotency-key"))
    }

    fn is_open(&self, who: Who) -> bool {
        self.stage.members.contains_key(who)
    }

    /// Whether no call of `who` is running, which might keep it from answering a `read`.
    fn is_idle(&self, who: Who) -> bool {
        self.is_open(who)
            && !self.held.contains_key(who)
            && self.stage.running_calls(who).is_empty()
    }

    /// Waits for the calls of `who` that can end, and says whether it is idle then.
    fn becomes_idle(&mut self, who: Who) -> Judged<bool> {
        if !self.held.contains_key(who) {
            for call in self.stage.running_calls(who) {
                self.stage.finish(call)?;
            }
        }
        Ok(self.is_idle(who))
    }

    /// Whether `who` is known to hold the present group.
    fn holds(&mut self, who: Who) -> Judged<bool> {
        let entry = (who, self.stage.group.clone());
        if self.stage.is_founder(who) || self.joined.contains(&entry) {
            return Ok(true);
        }
        let has_joined = self.is_idle(who) && self.stage.is_in_group(who)?;
        if has_joined {
            self.joined.insert(entry);
        }
        Ok(has_joined)
    }

    /// Whether `who` holds the present group, and can be asked about it.
    fn is_free(&mut self, who: Who) -> Judged<bool> {
        Ok(self.becomes_idle(who)? && self.holds(who)?)
    }
}
