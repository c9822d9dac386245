//! Real MLS members round one log, step by step. Every member is on a file, so it can crash.

mod hostile;
mod replay;
mod stored;

use std::collections::BTreeMap;

use tempfile::TempDir;

use super::build::Draft;
use super::*;
use crate::intents::{Group, Guard, IntentId, Reply};
use crate::mls::Update;

/// A member that sweeps pending proposals, as libxmtp does. It reads the whole log before it acts.
const PEER: &str = "peer";

struct Table {
    directory: TempDir,
    group: GroupId,
    members: BTreeMap<String, Engine>,
    log: Vec<Hex>,
    /// The app data in each epoch that the peer has been in.
    values: Vec<Option<String>>,
}

fn write(value: &str) -> Update {
    Update::set(ComponentId::APP_DATA, value)
}

impl Table {
    /// A group of `names` and the peer. The first is its super admin.
    fn new(names: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut table = Self {
            directory,
            group: GroupId([0; 16]),
            members: BTreeMap::new(),
            log: Vec::new(),
            values: vec![None],
        };
        let (creator, others) = (names[0], [&names[1..], &[PEER]].concat());
        table.restart(creator);
        table.group = table.member(creator).create_group(true).unwrap();

        others.iter().for_each(|name| table.restart(name));
        let packages =
            others.iter().map(|name| Hex(table.member(name).key_package().unwrap())).collect();
        table.call(creator, Change::Add(packages), None);
        table.publish(creator);
        table.catch_up(creator);
        let welcome = table.members[creator].outbox(table.group).unwrap().remove(0).welcome;
        for name in others {
            assert_eq!(table.member(name).join(1, &welcome.0).unwrap(), Some(table.group));
        }
        table.settle();
        table
    }

    fn member(&mut self, name: &str) -> &mut Engine {
        self.members.get_mut(name).unwrap()
    }

    fn restart(&mut self, name: &str) {
        self.members.remove(name);
        let engine =
            Engine::open(Some(&self.directory.path().join(name)), Callbacks::default()).unwrap();
        self.members.insert(name.into(), engine);
    }

    fn call(&mut self, name: &str, change: Change, guard: Option<Guard>) -> Outcome {
        let group = self.group;
        self.member(name).call(group, change, guard).unwrap()
    }

    fn store(&mut self, envelope: Hex) {
        if !self.log.contains(&envelope) {
            self.log.push(envelope);
        }
    }

    fn publish(&mut self, name: &str) {
        let group = self.group;
        while let Some(request) = self.member(name).publish(group).unwrap() {
            request.into_iter().for_each(|envelope| self.store(envelope));
            self.member(name).reply(group, Reply::Ok).unwrap();
        }
    }

    /// Gives the member the envelope after its cursor, and says whether there was one.
    fn receive(&mut self, name: &str) -> Result<bool, Error> {
        let (group, member) = (self.group, self.members.get_mut(name).unwrap());
        let cursor = member.cursor(group)?;
        let Some(envelope) = self.log.get(cursor as usize) else { return Ok(false) };
        member.receive(group, cursor + 1, envelope)?;
        if name == PEER {
            self.note_value();
        }
        Ok(true)
    }

    fn catch_up(&mut self, name: &str) {
        while self.receive(name).unwrap() {}
    }

    /// The peer joins in epoch 1.
    fn note_value(&mut self) {
        let state = self.members[PEER].state(self.group).unwrap();
        self.values.resize(state.epoch as usize, state.app_data().map(String::from));
    }

    /// Lets the peer use its MLS group directly, past every check of a sender.
    fn as_peer(&mut self, act: impl FnOnce(&mut Epoch) -> Hex) {
        self.catch_up(PEER);
        let group = self.group;
        let envelope = self.member(PEER).transact(group, |_, epoch, _| Ok(act(epoch))).unwrap();
        self.store(envelope);
        self.note_value();
    }

    /// The peer commits every proposal that it holds, and `updates`.
    fn sweep(&mut self, updates: Vec<Update>) {
        self.as_peer(|epoch| {
            let held: Vec<_> = epoch.extras.held.iter().map(|(queued, _)| queued.clone()).collect();
            let mut proposals = Vec::new();
            for queued in &held {
                epoch.mls.store_pending_proposal(epoch.provider.storage(), queued.clone()).unwrap();
                let openmls::prelude::Proposal::AppDataUpdate(update) = queued.proposal() else {
                    panic!()
                };
                proposals.push(judge::to_core(update));
            }
            proposals.extend(updates.iter().map(Update::proposal));
            let changes = components::Group::open(&epoch.dictionary(), epoch.client)
                .unwrap()
                .apply(proposals)
                .unwrap();
            let draft = Draft { updates, rotates: true, ..Draft::default() };
            let commit = epoch.commit(draft, &changes, true).ok().unwrap();
            epoch.apply(0, &commit, Some(IntentId(0))).unwrap();
            commit
        });
    }

    /// Syncs until every intent is final, and checks that nobody has forked.
    fn settle(&mut self) {
        let (group, names): (_, Vec<_>) = (self.group, self.members.keys().cloned().collect());
        let busy = |table: &Self| {
            table.members.values().any(|member| !member.unfinished(group).unwrap().is_empty())
        };
        for name in names.iter().cycle().take(20 * names.len()) {
            if busy(self) {
                self.publish(name);
                self.catch_up(name);
                self.member(name).follow_up(group).unwrap();
            }
        }
        assert!(!busy(self), "an intent never resolves");
        names.iter().for_each(|name| self.catch_up(name));
        for member in self.members.values() {
            assert_eq!(
                member.state(group).unwrap(),
                self.members[PEER].state(group).unwrap(),
                "a fork"
            );
        }
    }

    fn outcome(&self, name: &str, queued: &Outcome) -> Outcome {
        match queued {
            Outcome::Unknown(ticket) => self.members[name].outcome(*ticket).unwrap(),
            known => known.clone(),
        }
    }
}
