//! What a step really did to one replica, read from the states on either side of it.

use crate::models::callbacks::{Action, Callback, Fault, Replica, Stage, State};

/// One step, as one replica took part in it.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub(crate) before: &'a Replica,
    pub(crate) action: Action,
    pub(crate) after: &'a Replica,
}

/// The ways in which a callback may stop running.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Return,
    Timeout,
    Crash,
}

impl<'a> Step<'a> {
    /// The step of each replica, also of those that the action should leave alone.
    pub(crate) fn of_each(
        before: &'a State,
        action: Action,
        after: &'a State,
    ) -> impl Iterator<Item = Self> {
        let pairs = before.replicas.iter().zip(&after.replicas);
        pairs.map(move |(before, after)| Self { before, action, after })
    }

    pub(crate) fn joins(self) -> bool {
        self.after.joined && !self.before.joined
    }

    pub(crate) fn fails_to_read(self) -> bool {
        self.action == Action::Process(self.before.id, Some(Fault::Unreadable))
    }

    pub(crate) fn ends_round(self) -> bool {
        let id = self.before.id;
        self.action == Action::EndSync(id) || self.action == Action::EndStream(id)
    }

    /// Whether the callback moves, and is then waiting for a write.
    pub(crate) fn starts_write(self) -> bool {
        let moved = self.after.callbacks.get(self.before.callbacks.len().saturating_sub(1));
        self.action == Action::Run(self.before.id)
            && moved.is_some_and(|callback| callback.stage == Stage::Writing)
    }

    /// What ends the running callback. A crash counts even if none is running.
    pub(crate) fn ending(self) -> Option<Ending> {
        let own = self.before.id;
        match self.action {
            Action::Run(id) if id == own && !self.starts_write() => Some(Ending::Return),
            Action::Expire(id) if id == own => Some(Ending::Timeout),
            Action::Crash(member) if member == own.member => Some(Ending::Crash),
            _ => None,
        }
    }

    /// The callbacks that were running, and that nothing in this step ends.
    pub(in crate::models::callbacks) fn continued(self) -> &'a [Callback] {
        let running = &self.before.callbacks;
        match self.ending() {
            None => running,
            Some(Ending::Return | Ending::Timeout) => &running[..running.len().saturating_sub(1)],
            Some(Ending::Crash) => &[],
        }
    }

    /// The callbacks that start in this step: any that are running after it, beyond those.
    pub(in crate::models::callbacks) fn started(self) -> &'a [Callback] {
        self.after.callbacks.get(self.continued().len()..).unwrap_or_default()
    }
}
