//! The `membership` model in the words of `membership` cases.

use std::collections::BTreeSet;

use lockstep_model::define::{Protocol, Set};
use lockstep_model::models::intents;
use lockstep_model::models::membership::{self as model, Action, CAROL, Ending, IntentId, Member};
use lockstep_model::models::membership::{MemberId, Membership, Origin, Package, Request, State};

use super::format::{Addressee, Anchor, Delivery, Expect, Forgery, Input, Numbering, Step};
use super::model_subject::ModelSubject;
use super::node::{GROUP, Node};
use super::protocol::{Answer, Change, FIRST_PACKAGE, Kind, Outcome, Setup, Standing};
use super::{Driver, Reference};
use crate::harness::bridge::{Bridge, Draft, Followed, events};
use crate::harness::json::to_value;
use crate::harness::{Handlers, Judged, Level, same};

/// By `MemberId`. The last is the outsider.
pub(super) const NAMES: [&str; 5] = ["alice", "bob", "carol", "dave", "mallory"];

/// The model has no clock: its `grace` passes all at once.
pub(super) const GRACE: u32 = 1000;

impl Bridge for Membership {
    type Twin = Driver<Reference>;

    fn shrink(bounds: &mut model::Bounds) {
        let is_plain = !bounds.restore && bounds.packages == 0 && bounds.intruder.is_empty();
        let has_first_join = bounds.founders < 3;
        let is_short = bounds.calls.len() <= 3;
        bounds.overlap = bounds.overlap.min(if is_plain && is_short { 2 } else { 1 });
        bounds.faults = bounds.faults.min(if is_plain && has_first_join { 1 } else { 0 });
        // A copy can be made and put back at any two moments, which squares the schedules.
        if bounds.restore {
            bounds.calls.dedup();
            bounds.calls.truncate(if bounds.intruder.is_empty() { 3 } else { 2 });
        }
    }

    fn are_related(&self, first: Action, second: Action) -> bool {
        actor(self, first).is_some() && actor(self, first) == actor(self, second)
    }

    fn twin(&self) -> Judged<Self::Twin> {
        Driver::start(&setup(self), Numbering::default(), Level::Hardened, Reference::default())
    }

    fn follow(&self, state: &mut State, twin: &mut Self::Twin, action: Action) -> Judged<Followed> {
        for step in take(self, state, action) {
            twin.take(&step)?;
        }
        compare_nodes(self, &state.node, twin.node(), action)?;
        // The runner plays the intruder.
        let Some(id) = actor(self, action) else { return Ok(Followed::Alone) };
        let member = &state.members[id.index()];
        // No answer shows that an upload is due, and a model that has none due takes no such step.
        if member.standing == model::Standing::Forked && matches!(action, Action::Receive(_)) {
            let would_upload = twin.would_upload(NAMES[id.index()])?;
            same("whether an upload is due", &!member.keys.is_uploaded, &would_upload)?;
        }
        let expected = view(self, &state.node, member);
        let actual = twin.view(NAMES[id.index()]).clone();
        same(
            "the member",
            &comparable(self, twin.node(), id, expected),
            &comparable(self, twin.node(), id, actual),
        )?;
        Ok(Followed::Compared)
    }

    fn cases(&self, schedule: &[Action], requirements: &[&'static str]) -> Judged<Vec<Draft>> {
        let mut state = self.initial();
        let mut steps = Vec::new();
        for &action in schedule {
            steps.extend(take(self, &mut state, action));
        }
        let input = Input { setup: setup(self), numbering: Numbering::default(), steps };
        Ok(vec![Draft {
            suffix: "",
            kind: "membership",
            // The monitor checks the guarantees in every case.
            requirements: [requirements, &["MEM-1", "MEM-2", "MEM-3", "MEM-4"]].concat(),
            input: to_value(&input),
            expect: to_value(&Expect::default()),
        }])
    }

    fn handlers(switches: model::Switches) -> Handlers {
        vec![("membership", crate::harness::handler(ModelSubject::new(switches)))]
    }
}

/// The member that takes part in `action`.
fn actor(model: &Membership, action: Action) -> Option<MemberId> {
    match action {
        Action::Call(intent) => Some(model.call(intent).caller),
        Action::Publish(id, _)
        | Action::Receive(id)
        | Action::SendWelcome(id, ..)
        | Action::ReadWelcomes(id, _)
        | Action::Join(id, _)
        | Action::NewPackage(id)
        | Action::Upload(id, _)
        | Action::GracePasses(id)
        | Action::Crash(id)
        | Action::Backup(id)
        | Action::Restore(id) => Some(id),
        Action::Intrude => None,
    }
}

fn setup(model: &Membership) -> Setup {
    Setup {
        members: model.everyone().map(name).collect(),
        founders: names(model.founders()),
        epoch: 0,
        window: model.bounds.window.into(),
        grace: GRACE,
    }
}

/// Takes `action` in the model, and returns the runner's steps for it.
fn take(model: &Membership, state: &mut State, action: Action) -> Vec<Step> {
    let before = *state;
    events(model, state, action);
    let Some(id) = actor(model, action) else { return intrusion(model, &before, state) };
    let old = &before.members[id.index()];
    let member = name(id);
    let step = match action {
        Action::Call(intent) => {
            let change = match model.call(intent).request {
                Request::Message => Change::Message,
                Request::Rotate => Change::Rotate,
                Request::Add(other) => Change::Add([name(other)].into()),
                Request::Remove(other) => Change::Remove([name(other)].into()),
            };
            Step::Call { member, intent: intent_name(intent), change }
        }
        Action::Publish(_, fate) => Step::Publish { member, delivery: delivery(fate) },
        Action::Receive(_) => Step::Receive { member, back: 0 },
        // The model sends one welcome at a time, so the request for any other is lost.
        Action::SendWelcome(_, anchor, fate) => {
            let others = old.owed.iter().filter(|owed| owed.anchor != anchor);
            let except = others
                .map(|owed| Addressee { to: name(owed.to), epoch: Some(owed.epoch().into()) });
            Step::SendWelcomes { member, delivery: delivery(fate), except: except.collect() }
        }
        Action::ReadWelcomes(_, failing) => {
            let unread = old.unread_welcomes(&before.node);
            let busy = unread.iter().position(|id| Some(id) == failing).map(|index| index as u32);
            let read = Step::ReadWelcomes { member: name(id), most: None, busy, again: false };
            if old.keys.spent.is_empty() {
                read
            } else {
                return vec![read, Step::EraseKeys { member }];
            }
        }
        Action::Join(_, model::Replica::Current) => Step::Join { member, lag: 0 },
        Action::Join(_, model::Replica::Lagging) => {
            Step::Join { member, lag: before.node.log.end().0.into() }
        }
        Action::NewPackage(_) => Step::NewPackage { member },
        Action::Upload(_, fate) => Step::Upload { member, delivery: delivery(fate) },
        // While an upload is due, the model's time counts for no package at all.
        Action::GracePasses(_) if state.members[id.index()].keys == old.keys => {
            Step::EraseKeys { member }
        }
        Action::GracePasses(_) => {
            return vec![Step::Wait { seconds: GRACE + 1 }, Step::EraseKeys { member }];
        }
        Action::Crash(_) => Step::Crash { member },
        Action::Backup(_) => Step::Backup { member },
        Action::Restore(_) => Step::Restore { member },
        Action::Intrude => return Vec::new(),
    };
    vec![step]
}

/// The steps by which the intruder takes the node from `before` to `after`.
fn intrusion(model: &Membership, before: &State, after: &State) -> Vec<Step> {
    if model.next_forgery(before) == Some(model::Forgery::Garbage) {
        return vec![Step::Garbage { to: name(CAROL) }];
    }
    let mut steps = vec![Step::Junk { sender: name(model::OUTSIDER), kind: Kind::Commit, lead: 1 }];
    let held = before.members[CAROL.index()].queue.epoch();
    for (_, welcome) in after.node.welcomes().skip(before.node.welcomes().count()) {
        steps.push(Step::Forge(Forgery {
            to: name(CAROL),
            author: name(welcome.author),
            lead: i32::from(welcome.epoch()) - i32::from(held),
            anchor: Anchor::Last,
            others: Vec::new(),
            introductions: Vec::new(),
        }));
    }
    steps
}

/// Compares what `action` may have sent.
fn compare_nodes(model: &Membership, ours: &model::Node, theirs: &Node, action: Action) -> Judged {
    match action {
        Action::Publish(..) => {
            let expected = ours.log.iter().last().map(|(at, envelope)| {
                (u64::from(at.0), kind(envelope), name(envelope.sender), u64::from(envelope.epoch))
            });
            let actual = theirs.log().last_key_value().map(|(&at, stored)| {
                let envelope = &stored.envelope;
                (at, envelope.kind, envelope.sender.clone(), envelope.epoch)
            });
            same("the last envelope", &expected, &actual)
        }
        Action::SendWelcome(..) | Action::Intrude => {
            for id in model.everyone() {
                let mut expected = Vec::new();
                for (_, it) in ours.welcomes().filter(|(_, welcome)| welcome.to == id) {
                    let facts = (u64::from(it.epoch()), u64::from(it.anchor.0), number(it.package));
                    expected.push(if it.origin == Origin::Garbage { None } else { Some(facts) });
                }
                let actual = theirs.welcomes(NAMES[id.index()]).map(|(_, welcome)| {
                    welcome.map(|welcome| (welcome.epoch, welcome.anchor, welcome.package))
                });
                same("the welcome log", &expected, &actual.collect())?;
            }
            Ok(())
        }
        Action::Upload(id, _) => {
            let actual = theirs.package_of(NAMES[id.index()]);
            same("the node's key package", &number(ours.packages[id.index()]), &actual)
        }
        _ => Ok(()),
    }
}

/// Leaves out of `view` what the model does not record, and what the specification leaves open.
fn comparable(model: &Membership, node: &Node, id: MemberId, mut view: Answer) -> Answer {
    // When a welcome goes that the member may not join by is open, and so are the keys that it needs.
    let is_held = view.standing.is_some();
    let epoch = view.epoch;
    view.kept.retain(|&position| {
        let welcome = node.welcome(NAMES[id.index()], position);
        welcome.is_some_and(|it| it.lineage == GROUP && (!is_held || it.epoch > epoch))
    });
    // Nor does the model's time pass for a copy.
    if !model.bounds.intruder.is_empty() || model.bounds.restore {
        view.keys = view.keys.last().copied().into_iter().collect();
    }
    for outcome in view.intents.values_mut().filter(|outcome| outcome.is_error()) {
        *outcome = Outcome::Failed;
    }
    Answer {
        refused: false,
        send: Vec::new(),
        welcomes: Vec::new(),
        upload: 0,
        joined: 0,
        added_by: String::new(),
        ..view
    }
}

/// What `member` shows, as far as the model records it.
pub(super) fn view(model: &Membership, node: &model::Node, member: &Member) -> Answer {
    let mut view = Answer {
        standing: match member.standing {
            model::Standing::Outside => None,
            model::Standing::Active => Some(Standing::Active),
            model::Standing::Removed => Some(Standing::Removed),
            model::Standing::Forked => Some(Standing::Forked),
        },
        epoch: member.queue.epoch().into(),
        cursor: member.queue.cursor.0.into(),
        keys: member.keys.held.iter().map(number).collect(),
        shown: member.queue.shown.iter().copied().map(intent_name).collect(),
        ..Answer::default()
    };
    if view.standing.is_some() {
        view.lineage = GROUP.into();
        view.members = names(member.members(model, node));
    }
    // The model numbers the welcomes of all members together.
    let own = node.welcomes().filter(|(_, welcome)| welcome.to == member.id());
    for (position, (id, _)) in (1..).zip(own) {
        if id <= member.welcome_cursor {
            view.welcome_cursor = position;
        }
        if member.kept.contains(id) {
            view.kept.insert(position);
        }
    }
    for intent in
        member.queue.intents.iter().filter(|intent| intent.operation.intent != model::RENEWAL)
    {
        view.intents.insert(intent_name(intent.operation.intent), Outcome::Unknown);
    }
    for (intent, ending) in (0..).map(IntentId).zip(member.endings) {
        let outcome = match ending {
            None | Some(Ending::Refused) => continue,
            Some(Ending::Applied) => Outcome::Applied,
            Some(Ending::Failed) => Outcome::Failed,
            Some(Ending::Abandoned) => Outcome::Abandoned,
        };
        view.intents.insert(intent_name(intent), outcome);
    }
    view
}

pub(super) fn name(member: MemberId) -> String {
    NAMES[member.index()].into()
}

pub(super) fn names(members: Set<MemberId>) -> BTreeSet<String> {
    members.iter().map(name).collect()
}

pub(super) fn intent_name(intent: IntentId) -> String {
    if intent == model::RENEWAL { String::new() } else { format!("i{}", intent.0 + 1) }
}

pub(super) fn number(package: Package) -> u64 {
    FIRST_PACKAGE + u64::from(package.0)
}

pub(super) fn kind(envelope: &intents::Envelope) -> Kind {
    if envelope.kind == intents::Kind::Message { Kind::Message } else { Kind::Commit }
}

fn delivery(fate: model::Delivery) -> Delivery {
    match fate {
        model::Delivery::Ok => Delivery::Ok,
        model::Delivery::RequestLost => Delivery::RequestLost,
        model::Delivery::ReplyLost => Delivery::ReplyLost,
    }
}
