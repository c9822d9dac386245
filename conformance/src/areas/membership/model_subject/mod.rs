//! The members of the `membership` model behind the adapter interface.

mod knowledge;

use std::collections::BTreeSet;

use lockstep_model::define::{Protocol, Story};
use lockstep_model::models::membership::{self as model, Bounds, Call, Delivery, Event, IntentId};
use lockstep_model::models::membership::{MemberId, Membership, Node, Origin, Package, Position};
use lockstep_model::models::membership::{Replica, Request, Switches, WelcomeId};

use super::bridge::{GRACE, NAMES, intent_name, name, number, view};
use super::protocol::{Action, Answer, Change, Envelope, FIRST_PACKAGE, Op, Outcome, Reply, Setup};
use crate::harness::bridge::beyond;
use crate::harness::{Judged, Subject};
use knowledge::Knowledge;

pub(super) struct ModelSubject {
    model: Membership,
    switches: Switches,
    members: Vec<Member>,
    knowledge: Knowledge,
}

#[derive(Default)]
struct Member {
    file: File,
    backup: Option<File>,
    request: Option<InFlight>,
}

/// A member of the model, and what an answer shows that the model does not record.
#[derive(Clone, Default)]
struct File {
    member: model::Member,
    /// The time of its last op. So `grace` passes again for an old copy.
    now: u64,
    joined: WelcomeId,
    /// The intents that had not failed before its last removal, and have since.
    ended_by_removal: BTreeSet<String>,
    /// The last envelope that it sent. No other can lack an ok.
    last_sent: Option<Envelope>,
}

/// In the model, a request and its reply are one step.
enum InFlight {
    /// The member as an ok leaves it. Until then it is as any other reply leaves it.
    Envelope(Box<model::Member>),
    Welcomes(Vec<Position>),
    Upload,
}

impl Subject<super::Membership> for ModelSubject {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        self.try_start(setup).ok_or_else(beyond)
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        self.try_apply(op).ok_or_else(beyond)
    }
}

impl ModelSubject {
    pub(super) fn new(switches: Switches) -> Self {
        let bounds = model::membership().scenarios.swap_remove(0).bounds;
        let model = Membership::new(bounds, switches.clone());
        Self { model, switches, members: Vec::new(), knowledge: Knowledge::default() }
    }

    /// Only a case that comes from the model has its `grace`, and lets that pass all at once.
    fn try_start(&mut self, setup: &Setup) -> Option<Answer> {
        let has_its_names = setup.members.len() < NAMES.len()
            && setup.members.iter().eq(&NAMES[..setup.members.len()])
            && setup.founders.iter().eq(setup.members.get(..setup.founders.len())?);
        if !has_its_names || setup.grace != GRACE || setup.epoch != 0 {
            return None;
        }
        let bounds = Bounds {
            founders: setup.founders.len() as u8,
            window: setup.window.try_into().ok()?,
            calls: Vec::new(),
            ..self.model.bounds.clone()
        };
        self.model = Membership::new(bounds, self.switches.clone());
        self.knowledge = Knowledge::default();
        self.members.clear();
        for (id, name) in (0..).map(MemberId).zip(&setup.members) {
            let member = model::Member::new(id, setup.founders.contains(name));
            let file = File { member, ..File::default() };
            self.members.push(Member { file, ..Member::default() });
        }
        Some(Answer::default())
    }

    fn try_apply(&mut self, op: &Op) -> Option<Answer> {
        let id = member_named(&op.member).filter(|id| id.index() < self.members.len())?;
        self.learn(id, &op.action)?;
        let mut node = self.knowledge.node(id)?;
        let model = &self.model;
        let member = &mut self.members[id.index()];
        if std::mem::replace(&mut member.file.now, op.now) < op.now {
            member.file.member.grace_passes(model, &mut Story::muted());
        }
        let before = view(model, &node, &member.file.member);
        let outputs = member.act(model, &mut node, &mut self.knowledge, &op.action)?;

        let File { member, joined, ended_by_removal, .. } = &mut member.file;
        let welcome = node.welcomes().find(|(id, _)| id == joined).map(|(_, welcome)| *welcome);
        let mut shown = *member;
        if welcome.is_some_and(|welcome| welcome.origin == Origin::Forged) {
            // The commits of a forged state are in no log.
            shown.queue.applied = Default::default();
        }
        let Answer { refused, send, welcomes, upload, .. } = outputs;
        let mut answer = Answer { refused, send, welcomes, upload, ..view(model, &node, &shown) };
        answer.joined = joined.0.into();
        answer.added_by = welcome.map_or(String::new(), |welcome| name(welcome.author));
        for (intent, outcome) in answer.intents.iter_mut().filter(|(_, it)| it.is_error()) {
            let was_open = before.intents.get(intent) == Some(&Outcome::Unknown);
            if was_open && member.standing == model::Standing::Removed {
                ended_by_removal.insert(intent.clone());
            }
            if ended_by_removal.contains(intent) {
                *outcome = Outcome::Removed;
            }
        }
        Some(answer)
    }

    /// Takes from an op what the model finds in its bounds or its node.
    fn learn(&mut self, id: MemberId, action: &Action) -> Option<()> {
        match action {
            Action::Call { intent, change } => {
                let request = match change {
                    Change::Message => Request::Message,
                    Change::Rotate => Request::Rotate,
                    Change::Add(names) => Request::Add(only_member(names)?),
                    Change::Remove(names) => Request::Remove(only_member(names)?),
                };
                let index = intent_named(intent)?.index();
                let call = Call { caller: id, request };
                let calls = &mut self.model.bounds.calls;
                calls.resize(calls.len().max(index + 1), call);
                calls[index] = call;
            }
            Action::Receive { position, envelope } => {
                self.knowledge.learn_envelope(*position, envelope)?;
            }
            Action::ReadWelcomes { entries, .. } => {
                for entry in entries {
                    self.knowledge.learn_entry(id, entry)?;
                }
            }
            _ => {}
        }
        Some(())
    }
}

impl Member {
    /// Gives the outputs of `action`, or `None` if the model has no such step.
    fn act(
        &mut self,
        model: &Membership,
        node: &mut Node,
        knowledge: &mut Knowledge,
        action: &Action,
    ) -> Option<Answer> {
        let mut answer = Answer::default();
        let mut story = Story::recorded();
        let member = &mut self.file.member;
        let is_active = member.standing == model::Standing::Active;
        match action {
            Action::Call { .. } if member.queue.intents.is_full() => return None,
            Action::Call { intent, .. } => {
                answer.refused = !is_active;
                member.call(model, node, intent_named(intent)?, &mut story);
            }
            Action::Publish { .. } | Action::Receive { .. } if !is_active => {}
            Action::Publish { nonce, packages } => {
                for (name, &number) in packages {
                    *node.packages.get_mut(member_named(name)?.index())? = package(number)?;
                }
                answer.send.extend(self.publish(model, node, knowledge, *nonce));
            }
            Action::SendWelcomes => {
                let mut anchors = Vec::new();
                for owed in member.owed {
                    let mut trial = *member;
                    let mut story = Story::recorded();
                    trial.send_welcome(model, node, owed.anchor, Delivery::RequestLost, &mut story);
                    if matches!(story.into_events()[..], [Event::SendsWelcome { .. }, ..]) {
                        answer.welcomes.push(knowledge.send_welcome(model, node, owed));
                        anchors.push(owed.anchor);
                    }
                }
                self.request = Some(InFlight::Welcomes(anchors));
            }
            Action::Upload { .. } if member.keys.is_uploaded => {}
            Action::Upload { .. } => {
                answer.upload = number(member.keys.newest);
                self.request = Some(InFlight::Upload);
            }
            Action::Reply { replies } => self.end_request(model, node, replies)?,
            Action::Receive { position, .. }
                if *position != u64::from(member.queue.cursor.next().0) =>
            {
                return None;
            }
            Action::Receive { .. } if member.owed.is_full() => return None,
            Action::Receive { .. } => member.receive(model, node, &mut story),
            Action::ReadWelcomes { end: false, .. } | Action::Upgrade => return None,
            Action::ReadWelcomes { entries, .. } => {
                let failing = entries.iter().find(|entry| entry.busy);
                let failing = failing.map(|entry| WelcomeId(entry.position as u8));
                member.read_welcomes(model, node, failing, &mut story);
            }
            Action::Join { anchors } => {
                let replica = if anchors.is_empty() { Replica::Lagging } else { Replica::Current };
                member.decide(model, node, replica, &mut story);
            }
            Action::NewPackage { package: new } => member.new_package(package(*new)?, &mut story),
            // The model erases keys when it reads its welcomes.
            Action::EraseKeys => {}
            Action::Crash => member.crash(model, node, &mut story),
            Action::Backup => self.backup = Some(self.file.clone()),
            Action::Restore => {
                self.file = self.backup.clone()?;
                self.file.member.start();
            }
        }
        for event in story.into_events() {
            if let Event::Joins { welcome, .. } | Event::Rejoins { welcome, .. } = event {
                self.file.joined = welcome;
            }
        }
        Some(answer)
    }

    fn publish(
        &mut self,
        model: &Membership,
        node: &mut Node,
        knowledge: &mut Knowledge,
        nonce: u64,
    ) -> Option<Envelope> {
        let mut after_ok = self.file.member;
        let mut copy = *node;
        after_ok.publish(model, &mut copy, Delivery::Ok, &mut Story::muted());
        self.request = Some(InFlight::Envelope(Box::new(after_ok)));

        let end = node.log.end();
        let mut story = Story::recorded();
        self.file.member.publish(model, node, Delivery::ReplyLost, &mut story);
        if !story.into_events().iter().any(|event| matches!(event, Event::ReplyLost { .. })) {
            return None;
        }
        if node.log.end() > end {
            self.file.last_sent = Some(knowledge.send(model, node, nonce));
        }
        self.file.last_sent.clone()
    }

    fn end_request(&mut self, model: &Membership, node: &Node, replies: &[Reply]) -> Option<()> {
        let member = &mut self.file.member;
        let story = &mut Story::muted();
        // What the node stores shows in later ops.
        let mut copy = *node;
        let mut fates = replies.iter().map(|reply| match reply {
            Reply::Ok => Delivery::Ok,
            Reply::Refused | Reply::Unknown => Delivery::RequestLost,
        });
        match self.request.take()? {
            InFlight::Envelope(after_ok) if replies == [Reply::Ok] => *member = *after_ok,
            InFlight::Envelope(_) => {}
            InFlight::Welcomes(anchors) => {
                for (anchor, fate) in anchors.into_iter().zip(fates) {
                    copy = *node;
                    member.send_welcome(model, &mut copy, anchor, fate, story);
                }
            }
            InFlight::Upload => member.upload(&mut copy, fates.next()?, story),
        }
        Some(())
    }
}

fn member_named(name: &str) -> Option<MemberId> {
    NAMES.iter().position(|&known| known == name).map(|index| MemberId(index as u8))
}

fn only_member(names: &BTreeSet<String>) -> Option<MemberId> {
    let member = member_named(names.first()?)?;
    if names.len() == 1 && member != model::OUTSIDER { Some(member) } else { None }
}

fn intent_named(name: &str) -> Option<IntentId> {
    (0..model::RENEWAL.0).map(IntentId).find(|&intent| intent_name(intent) == name)
}

fn package(number: u64) -> Option<Package> {
    let index = number.checked_sub(FIRST_PACKAGE).filter(|&index| index < 8)?;
    Some(Package(index as u8))
}
