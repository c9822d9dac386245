//! The reference's pure cores behind the adapter interface. Every decision is theirs: this is a
//! shell without cryptography, sockets or files.

mod group;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use lockstep_reference::intents::{self, Failure, IntentId, Landmark};
use lockstep_reference::membership::{self as core, Admission, GRACE, Held, Input, Output};
use lockstep_reference::membership::{Mailbox, MailboxInput, MailboxOutput, Reading};
use serde::{Deserialize, Serialize};

use super::Membership;
use super::node::GROUP;
use super::protocol::{Action, Answer, Entry, FIRST_PACKAGE, Op, Outcome, Reply, Setup};
use super::protocol::{Standing, Welcome};
use crate::harness::{Judged, Stop, Subject, json};
use group::{Invitation, PlainGroup, Request};

#[derive(Clone, Default)]
pub(crate) struct Reference {
    /// Shared, because the walk copies them all at every step and changes one.
    members: BTreeMap<String, Rc<Member>>,
    grace: u32,
}

#[derive(Clone)]
struct Member {
    file: File,
    backup: Option<Rc<File>>,
    version: u32,
    request: Option<InFlight>,
    /// When it last read its welcome log to the end, and where that was.
    read_to_end: Option<(Duration, Landmark)>,
}

/// What a member has saved.
#[derive(Clone, Serialize, Deserialize)]
struct File {
    /// Its lineage is empty until the member holds the group.
    group: PlainGroup,
    queue: core::Queue<PlainGroup>,
    membership: core::Membership<String, Invitation>,
    joined: u64,
    mailbox: Mailbox<u64>,
    /// By position, each with the time at which it was read.
    kept: BTreeMap<u64, (Welcome, Duration)>,
    keys: BTreeSet<u64>,
}

#[derive(Clone)]
enum InFlight {
    Envelopes,
    Welcomes(Vec<(IntentId, String)>),
    Upload(u64),
}

impl Subject<Membership> for Reference {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        self.grace = setup.grace.max(1);
        self.members.clear();
        for name in &setup.members {
            let file = File::new(name, setup);
            let member =
                Member { file, backup: None, version: 0, request: None, read_to_end: None };
            self.members.insert(name.clone(), Rc::new(member));
        }
        Ok(Answer::default())
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let member = self.members.get_mut(&op.member);
        let member = Rc::make_mut(member.ok_or_else(|| Stop::failed("unknown member"))?);
        let mut answer = member.apply(&op.action, scaled(op.now, self.grace))?;
        member.file.describe(&mut answer);
        Ok(answer)
    }
}

/// The core's `grace` is fixed, so its clock runs at the pace which makes that the case's `grace`.
fn scaled(now: u64, grace: u32) -> Duration {
    let whole = u32::try_from(now / u64::from(grace)).unwrap_or(u32::MAX);
    let rest = (now % u64::from(grace)) as u32;
    GRACE * whole + GRACE * rest / grace
}

impl Member {
    fn apply(&mut self, action: &Action, now: Duration) -> Judged<Answer> {
        let mut answer = Answer::default();
        let File { group, queue, membership, mailbox, .. } = &mut self.file;
        match action {
            Action::Call { intent, change } => {
                let change = Request { intent: intent.clone(), change: change.clone() };
                let Ok(output) = membership.step(queue, Input::Call { group, change, guard: None });
                answer.refused = !matches!(output, Some(Output::Queued(_)));
            }
            Action::Publish { nonce, packages } => {
                group.nonce = *nonce;
                group.packages = packages.clone();
                if let Ok(Some(Output::Send(request))) =
                    membership.step(queue, Input::Publish { group })
                {
                    answer.send = request;
                    self.request = Some(InFlight::Envelopes);
                }
            }
            Action::SendWelcomes => answer.welcomes = self.send_welcomes(),
            Action::Upload { fresh } => answer.upload = self.upload(now, *fresh),
            Action::Reply { replies } => self.end_request(now, replies),
            Action::Receive { position, envelope } => {
                let has_own_mark =
                    envelope.sender == group.name && envelope.lineage == group.lineage;
                let input = Input::Receive { group, position: *position, envelope, has_own_mark };
                if let Ok(Some(Output::Stopped(core::Standing::Forked) | Output::MessageLost)) =
                    membership.step(queue, input)
                {
                    mailbox.step(now, MailboxInput::StateLost);
                }
            }
            Action::ReadWelcomes { entries, end } => self.read_welcomes(now, entries, *end),
            Action::Join { anchors } => self.file.join(now, anchors),
            Action::NewPackage { package } => self.file.make_package(now, *package),
            Action::EraseKeys => self.erase_keys(),
            Action::Crash => self.restart(now)?,
            Action::Upgrade => {
                self.version = 1;
                self.restart(now)?;
            }
            Action::Backup => self.backup = Some(Rc::new(self.file.clone())),
            Action::Restore => {
                let backup = self.backup.as_ref().ok_or_else(|| Stop::failed("no backup"))?;
                self.file = File::clone(backup);
                self.restart(now)?;
            }
        }
        Ok(answer)
    }

    fn send_welcomes(&mut self) -> Vec<Welcome> {
        let File { queue, membership, .. } = &mut self.file;
        let Ok(output) = membership.step(queue, Input::<PlainGroup>::Synced);
        let mut welcomes = Vec::new();
        let mut addressees = Vec::new();
        for owed in membership.outbox() {
            let repeated =
                if output == Some(Output::RepeatWelcomes) { &*owed.sent_to } else { &[] };
            for to in owed.to.iter().chain(repeated) {
                welcomes.push(owed.welcome.welcome_for(to));
                addressees.push((owed.intent, to.clone()));
            }
        }
        self.request = Some(InFlight::Welcomes(addressees));
        welcomes
    }

    fn upload(&mut self, now: Duration, fresh: u64) -> u64 {
        // The runner says when a package is replaced, so here none has grown old.
        let package = match self.file.mailbox.step(Duration::ZERO, MailboxInput::Synced) {
            Some(MailboxOutput::Upload(package)) => package,
            Some(MailboxOutput::MakeKeyPackage) => {
                self.file.make_package(now, fresh);
                fresh
            }
            _ => return 0,
        };
        self.request = Some(InFlight::Upload(package));
        package
    }

    fn end_request(&mut self, now: Duration, replies: &[Reply]) {
        let File { queue, membership, mailbox, .. } = &mut self.file;
        let is_ok = replies == [Reply::Ok];
        match self.request.take() {
            Some(InFlight::Envelopes) => {
                let reply = if is_ok { intents::Reply::Ok } else { intents::Reply::Unknown };
                let Ok(_) = membership.step(queue, Input::<PlainGroup>::Reply(reply));
            }
            Some(InFlight::Welcomes(addressees)) => {
                for ((intent, to), reply) in addressees.into_iter().zip(replies) {
                    if *reply == Reply::Ok {
                        let input: Input<PlainGroup> = Input::Welcomed { intent, newcomers: &[to] };
                        let Ok(_) = membership.step(queue, input);
                    }
                }
            }
            Some(InFlight::Upload(package)) if is_ok => {
                mailbox.step(now, MailboxInput::Uploaded(package));
            }
            Some(InFlight::Upload(_)) | None => {}
        }
    }

    fn read_welcomes(&mut self, now: Duration, entries: &[Entry], end: bool) {
        let File { mailbox, kept, keys, .. } = &mut self.file;
        let from = mailbox.cursor();
        let mut previous = from;
        for entry in entries.iter().filter(|entry| entry.position > from.position()) {
            let reading = match &entry.welcome {
                _ if entry.busy => Reading::Failed,
                None => Reading::Dropped,
                Some(welcome) if welcome.version > self.version => Reading::Unknown,
                Some(welcome) if !keys.contains(&welcome.package) => Reading::KeysMissing,
                Some(welcome) => {
                    kept.entry(entry.position).or_insert_with(|| (welcome.clone(), now));
                    Reading::Kept(welcome.package)
                }
            };
            let landmark = Landmark::at(entry.position);
            mailbox.step(now, MailboxInput::Read { previous: Some(previous), landmark, reading });
            previous = landmark;
            // Storage that is busy for one welcome would be for the next.
            if entry.busy {
                break;
            }
        }
        if end {
            self.read_to_end = Some((now, previous));
        }
    }

    fn erase_keys(&mut self) {
        let Some((read_at, last)) = self.read_to_end.take() else { return };
        let File { mailbox, kept, keys, .. } = &mut self.file;
        let needed = kept.values().map(|(welcome, _)| welcome.package).collect();
        if let Some(MailboxOutput::Erase(spent)) =
            mailbox.step(read_at, MailboxInput::EndOfLog { last, needed })
        {
            keys.retain(|package| !spent.contains(package));
        }
    }

    fn restart(&mut self, now: Duration) -> Judged {
        self.file = json::parse("file", &json::to_value(&self.file)).map_err(Stop::failed)?;
        self.request = None;
        self.read_to_end = None;
        self.file.mailbox.step(now, MailboxInput::Started);
        Ok(())
    }
}

impl File {
    fn new(name: &str, setup: &Setup) -> Self {
        let mut config = intents::Config::default();
        config.window = setup.window.into();
        let mut file = Self {
            group: PlainGroup::outside(name),
            queue: intents::Queue::new(config, 0),
            membership: core::Membership::new(),
            joined: 0,
            mailbox: Mailbox::new(),
            kept: BTreeMap::new(),
            keys: BTreeSet::new(),
        };
        if setup.founders.contains(name) {
            file.group.lineage = GROUP.into();
            file.group.epoch = setup.epoch;
            file.group.members = setup.founders.clone();
        }
        file.make_package(Duration::ZERO, FIRST_PACKAGE);
        file.mailbox.step(Duration::ZERO, MailboxInput::Uploaded(FIRST_PACKAGE));
        file
    }

    fn make_package(&mut self, now: Duration, package: u64) {
        self.keys.insert(package);
        self.mailbox.step(now, MailboxInput::Made(package));
    }

    fn held(&self) -> Option<Held<String>> {
        if self.group.lineage.is_empty() {
            return None;
        }
        Some(Held {
            standing: self.membership.standing(),
            epoch: self.group.epoch,
            roster: self.group.members.iter().cloned().collect(),
            cursor: self.queue.cursor(),
            admission: self.group.admission.clone(),
        })
    }

    fn join(&mut self, now: Duration, anchors: &BTreeSet<u64>) {
        let held = self.held();
        let mut positions = Vec::new();
        let mut welcomes = Vec::new();
        self.kept.retain(|&position, (welcome, read_at)| {
            let welcome = core::Welcome::from(&*welcome);
            if welcome.verdict(held.as_ref()).drops_after(now.saturating_sub(*read_at)) {
                return false;
            }
            positions.push(position);
            welcomes.push(welcome);
            true
        });
        let chosen =
            core::choose(held.as_ref(), &welcomes, |anchor| anchors.contains(&anchor.position()));
        let Some(index) = chosen else { return };
        let Some((welcome, _)) = self.kept.remove(&positions[index]) else { return };

        self.joined = positions[index];
        self.group.admission = Admission::new(&welcomes[index], held.as_ref());
        self.group.lineage = welcome.lineage;
        self.group.epoch = welcome.epoch;
        self.group.members = welcome.members;
        let anchor = welcomes[index].anchor.map(|anchor| anchor.position());
        let input: Input<PlainGroup> = Input::Joined { epoch: welcome.epoch, anchor };
        let Ok(_) = self.membership.step(&mut self.queue, input);
    }

    fn describe(&self, answer: &mut Answer) {
        answer.standing = match self.membership.standing() {
            _ if self.group.lineage.is_empty() => None,
            core::Standing::Active => Some(Standing::Active),
            core::Standing::Removed => Some(Standing::Removed),
            core::Standing::Forked => Some(Standing::Forked),
        };
        answer.lineage = self.group.lineage.clone();
        answer.epoch = self.group.epoch;
        answer.members = self.group.members.clone();
        answer.cursor = self.queue.cursor();
        answer.joined = self.joined;
        answer.added_by = self.group.admission.invited_by().cloned().unwrap_or_default();
        answer.welcome_cursor = self.mailbox.cursor().position();
        answer.kept = self.kept.keys().copied().collect();
        answer.keys = self.keys.clone();
        answer.shown = self.group.shown.clone();
        // No caller has asked for a renewal.
        for intent in self.queue.intents().iter().filter(|it| !it.change().intent.is_empty()) {
            let outcome = match self.membership.outcome(intent) {
                intents::Outcome::Unknown => Outcome::Unknown,
                intents::Outcome::Applied => Outcome::Applied,
                intents::Outcome::Abandoned => Outcome::Abandoned,
                intents::Outcome::Failed(Failure::Removed) => Outcome::Removed,
                _ => Outcome::Failed,
            };
            answer.intents.insert(intent.change().intent.clone(), outcome);
        }
    }
}
