//! Real MLS members round one log, step by step. Every member is on a file, so it can crash.

mod forks;
mod hostile;
mod rejoin;
mod replay;
mod secrets;
mod stored;
mod welcomes;
#[cfg(feature = "node")]
mod xmtp;

use std::collections::BTreeMap;
use std::time::SystemTime;

use tempfile::TempDir;

use super::build::Draft;
use super::judge::OpenedCommit;
use super::transaction::QueueInput;
use super::*;
use crate::cores::components::{ComponentId, Rules};
use crate::cores::intents::{Group, Guard, IntentId, Landmark, Reply};
use crate::cores::membership::{GRACE, Standing};
use crate::shells::mls::api::Entry as LogEntry;
use crate::shells::mls::request::{Blob, Change};
use crate::shells::mls::{GroupState, Outcome, Ticket, Update};

/// A member that sweeps pending proposals, as libxmtp does. It reads the whole log before it acts.
const PEER: &str = "peer";

struct Table {
    directory: TempDir,
    group: GroupId,
    members: BTreeMap<String, Engine>,
    log: Vec<Blob>,
    /// The marks that the envelopes came with.
    marks: BTreeMap<Vec<u8>, Blob>,
    /// The app data in each epoch that the peer has been in.
    values: Vec<Option<String>>,
}

fn write(value: &str) -> Update {
    Update::set(ComponentId::APP_DATA, value)
}

/// What the client's rounds do with an engine, without a node.
impl Engine {
    fn state(&self, id: GroupId) -> Result<GroupState, Error> {
        self.snapshot.borrow().group(id)?.state.clone()
    }

    fn cursor(&self, id: GroupId) -> u64 {
        self.snapshot.borrow().groups[&id].cursor
    }

    fn welcome_landmark(&self) -> Landmark {
        self.snapshot.borrow().welcome_cursor
    }

    fn unfinished(&self, group: GroupId) -> Vec<Ticket> {
        let snapshot = self.snapshot.borrow();
        snapshot.groups[&group].unfinished.keys().map(|&intent| Ticket { group, intent }).collect()
    }

    fn head(&self, id: GroupId) -> Option<IntentId> {
        self.snapshot.borrow().groups[&id].head(IntentId(u64::MAX)).map(|(head, _)| head)
    }

    /// The next request, past any intents that end without one.
    fn next_request(&mut self, id: GroupId) -> Result<Option<Vec<Blob>>, Error> {
        while let Some(head) = self.head(id) {
            let request = self.publish(id, head, &Lookup::default())?;
            if request.is_some() || self.head(id) == Some(head) {
                return Ok(request);
            }
        }
        Ok(None)
    }

    fn answer(&mut self, id: GroupId, reply: Reply) {
        self.reply(id, self.head(id).unwrap_or(IntentId::RENEWAL), reply).unwrap();
    }

    fn follow_up(&mut self, id: GroupId) {
        for owed in self.outbox(id).unwrap() {
            self.welcomed(id, owed.intent, &owed.to).unwrap();
        }
    }

    /// Gives it a welcome as the next of its log.
    fn deliver(&mut self, owed: &OwedWelcome) {
        let previous = self.welcome_landmark();
        let entry = LogEntry {
            landmark: Landmark::at(previous.position() + 1),
            data: owed.welcome.data.0.clone().into(),
            metadata: owed.welcome.metadata.0.clone().into(),
            init_key: None,
        };
        self.store_welcomes(Some(previous), vec![Some(entry)], SystemTime::now()).unwrap();
    }

    /// Joins by an invitation that needs no asking, and says whether there was one.
    fn join_any(&mut self, id: GroupId) -> bool {
        let anchors = self.anchors_to_check(id).unwrap();
        self.join(id, &anchors).unwrap()
    }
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
            marks: BTreeMap::new(),
            values: vec![None],
        };
        let creator = names[0];
        let others = [&names[1..], &[PEER]].concat();
        table.restart(creator);
        table.group = table.member(creator).create_group(Rules::Hardened).unwrap();

        for name in &others {
            table.restart(name);
        }
        let packages = others
            .iter()
            .map(|name| Blob(table.member(name).key_package(SystemTime::now()).unwrap()))
            .collect();
        table.call(creator, Change::Add(packages), None);
        table.publish(creator);
        table.catch_up(creator);
        let welcome = table.members[creator].outbox(table.group).unwrap().remove(0);
        let group = table.group;
        for name in others {
            table.member(name).deliver(&welcome);
            assert!(table.member(name).join_any(group));
        }
        table.note_value();
        table.settle();
        table
    }

    fn member(&mut self, name: &str) -> &mut Engine {
        self.members.get_mut(name).unwrap()
    }

    fn restart(&mut self, name: &str) {
        self.members.remove(name);
        let engine =
            Engine::open(Some(&self.directory.path().join(name)), None, Callbacks::default())
                .unwrap();
        self.members.insert(name.into(), engine);
    }

    fn call(&mut self, name: &str, change: Change, guard: Option<Guard>) -> Outcome {
        let group = self.group;
        self.member(name).call(group, change, guard, None).unwrap()
    }

    fn store(&mut self, envelope: Blob) {
        if !self.log.contains(&envelope) {
            self.log.push(envelope);
        }
    }

    fn publish(&mut self, name: &str) {
        let group = self.group;
        while let Some(request) = self.member(name).next_request(group).unwrap() {
            for envelope in request {
                let mark = self.members[name].mark(group, &envelope).unwrap();
                self.marks.insert(envelope.0.clone(), mark);
                self.store(envelope);
            }
            self.member(name).answer(group, Reply::Ok);
        }
    }

    /// Gives the member the envelope after its cursor, and says whether there was one.
    fn receive(&mut self, name: &str) -> Result<bool, Error> {
        let group = self.group;
        let member = self.members.get_mut(name).unwrap();
        let cursor = member.cursor(group);
        let Some(envelope) = self.log.get(cursor as usize) else { return Ok(false) };
        let mark = self.marks.get(&envelope.0).cloned().unwrap_or_default();
        member.receive(group, Landmark::at(cursor + 1), envelope, &mark.0)?;
        if name == PEER {
            self.note_value();
        }
        Ok(true)
    }

    fn catch_up(&mut self, name: &str) {
        while self.receive(name).unwrap() {}
    }

    /// Reads as far as it can, and joins by each kept welcome that follows on from there.
    fn sync(&mut self, name: &str) {
        let group = self.group;
        loop {
            while self.members[name].landmark(group).is_ok() && self.receive(name).unwrap() {}
            if !self.member(name).join_any(group) {
                return;
            }
        }
    }

    fn queue_text(&mut self, name: &str, text: &str) -> Outcome {
        let message = self.member(name).message(text.as_bytes()).unwrap();
        self.call(name, message, None)
    }

    /// `name` reads the log, and sends a message.
    fn say(&mut self, name: &str, text: &str) {
        self.catch_up(name);
        let queued = self.queue_text(name, text);
        // A renewal may have to go first.
        for _ in 0..2 {
            self.publish(name);
            self.catch_up(name);
        }
        assert_eq!(self.outcome(name, &queued), Outcome::Applied);
    }

    fn texts(&self, name: &str) -> Vec<String> {
        let messages = self.members[name].messages(self.group).unwrap().into_iter();
        messages.map(|message| String::from_utf8(message.body).unwrap()).collect()
    }

    fn standing(&self, name: &str) -> Standing {
        self.members[name].snapshot.borrow().groups[&self.group].standing
    }

    fn inbox(&self, name: &str) -> MemberKey {
        self.members[name].identity.inbox.0
    }

    /// The peer joins in epoch 1.
    fn note_value(&mut self) {
        let state = self.members[PEER].state(self.group).unwrap();
        self.values.resize(state.epoch as usize, state.app_data().map(String::from));
    }

    /// Lets the peer use its MLS group directly, past every check of a sender.
    fn as_peer(&mut self, act: impl FnOnce(&mut GroupTransaction) -> Blob) {
        self.catch_up(PEER);
        let id = self.group;
        let acted = self.member(PEER).transact(id, Durability::Later, |_, group, _| Ok(act(group)));
        let envelope = acted.unwrap();
        self.store(envelope);
        self.note_value();
    }

    /// The peer commits every proposal that it holds, and `updates`.
    fn sweep(&mut self, updates: Vec<Update>) {
        self.catch_up(PEER);
        let id = self.group;
        // The peer merges at once and past its queue, which must begin the new epoch empty too.
        let queue = &mut self.member(PEER).held(id).unwrap().record.queue;
        let held: Vec<_> = queue.proposals().cloned().collect();
        queue.step(QueueInput::Rejoined { cursor: queue.cursor() }).unwrap();
        self.as_peer(|group| {
            let mut proposals = Vec::new();
            for queued in &held {
                let openmls::prelude::Proposal::AppDataUpdate(update) = queued.proposal() else {
                    panic!()
                };
                proposals.push(judge::to_core(update));
            }
            proposals.extend(updates.iter().map(Update::proposal));
            let changes = components::Group::open(&group.dictionary(), group.client)
                .unwrap()
                .apply(proposals)
                .unwrap();
            let draft = Draft { updates, rotates: true, ..Draft::default() };
            let commit = group.commit(draft, &changes, &Vec::from_iter(&held)).ok().unwrap();
            assert!(group.stage_own().is_ok());
            group.apply(0, OpenedCommit::Own, &[]).unwrap();
            commit
        });
    }

    /// Syncs until every intent is final, and checks that nobody has forked.
    fn settle(&mut self) {
        let (group, names): (_, Vec<_>) = (self.group, self.members.keys().cloned().collect());
        let busy = |table: &Self| {
            table.members.values().any(|member| !member.unfinished(group).is_empty())
        };
        for name in names.iter().cycle().take(20 * names.len()) {
            if busy(self) {
                self.publish(name);
                self.catch_up(name);
                self.member(name).follow_up(group);
            }
        }
        assert!(!busy(self), "an intent never resolves");
        for name in &names {
            self.catch_up(name);
        }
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
