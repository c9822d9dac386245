//! The runner's part in a `membership` case: the node, and the order in which things happen.

mod others;
mod settle;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Membership;
use super::format::{Addressee, Delivery, Numbering, Step};
use super::monitor::Monitor;
use super::node::Node;
use super::protocol::{Action, Answer, Entry, Envelope, FIRST_PACKAGE, Op, Reply, Setup, Welcome};
use crate::harness::{Judged, Level, Subject};
use others::PeerWelcome;

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    node: Node,
    monitor: Monitor,
    /// The adapter's members.
    members: Vec<String>,
    now: u64,
    /// The last nonce given out.
    nonce: u64,
    /// The last package number given to each member. A restore does not take it back.
    packages: BTreeMap<String, u64>,
    /// The envelopes of `delayed` requests, oldest first.
    delayed: VecDeque<Envelope>,
    /// The welcomes of the runner's own Adds, oldest first.
    peer_welcomes: Vec<PeerWelcome>,
}

impl<S: Subject<Membership>> Driver<S> {
    pub(super) fn start(
        setup: &Setup,
        numbering: Numbering,
        level: Level,
        mut subject: S,
    ) -> Judged<Self> {
        subject.start(setup).map_err(|stop| stop.during("start"))?;
        Ok(Self {
            subject,
            node: Node::new(setup, numbering),
            monitor: Monitor::new(setup, level),
            members: setup.members.clone(),
            now: 0,
            nonce: 0,
            packages: BTreeMap::new(),
            delayed: VecDeque::new(),
            peer_welcomes: Vec::new(),
        })
    }

    /// The last answer of one of the adapter's members.
    pub(super) fn view(&self, member: &str) -> &Answer {
        self.monitor.view(member)
    }

    #[cfg(feature = "models")]
    pub(super) fn node(&self) -> &Node {
        &self.node
    }

    /// Whether `member` would upload a key package, if it were asked now.
    #[cfg(feature = "models")]
    pub(super) fn would_upload(&self, member: &str) -> Judged<bool>
    where
        S: Clone,
    {
        let mut copy = self.clone();
        copy.ask(member, Action::Upload { fresh: self.next_package(member) })?;
        Ok(copy.view(member).upload != 0)
    }

    /// Whether the case has gone where the rules of its level say nothing.
    pub(super) fn is_over(&self) -> bool {
        self.monitor.is_over()
    }

    /// Takes one step of a valid case.
    pub(super) fn take(&mut self, step: &Step) -> Judged {
        if self.is_over() {
            return Ok(());
        }
        match step {
            Step::Call { member, intent, change } => {
                if self.view(member).standing.is_some() {
                    let call = Action::Call { intent: intent.clone(), change: change.clone() };
                    self.ask(member, call)?;
                }
            }
            Step::Publish { member, delivery } => self.publish(member, *delivery)?,
            Step::Receive { member, back } => self.receive(member, *back)?,
            Step::CatchUp { member } => self.catch_up(member)?,
            Step::SendWelcomes { member, delivery, except } => {
                self.send_welcomes(member, *delivery, except)?;
            }
            Step::ReadWelcomes { member, most, busy, again } => {
                self.read_welcomes(member, *most, *busy, *again)?;
            }
            Step::Join { member, lag } => self.join(member, *lag)?,
            Step::NewPackage { member } => {
                let package = self.next_package(member);
                self.packages.insert(member.clone(), package);
                self.ask(member, Action::NewPackage { package })?;
            }
            Step::Upload { member, delivery } => self.upload(member, *delivery)?,
            Step::EraseKeys { member } => self.ask(member, Action::EraseKeys)?,
            Step::Sync { member } => self.sync(member)?,
            Step::Crash { member } => self.ask(member, Action::Crash)?,
            Step::Upgrade { member } => self.ask(member, Action::Upgrade)?,
            Step::Backup { member } => self.ask(member, Action::Backup)?,
            Step::Restore { member } => {
                if self.monitor.has_backup(member) {
                    self.ask(member, Action::Restore)?;
                }
            }
            Step::Wait { seconds } => self.now += u64::from(*seconds),
            Step::StoreDelayed {} => {
                if let Some(envelope) = self.delayed.pop_front() {
                    self.store(envelope)?;
                }
            }
            Step::Peer { sender, intent, kind, add, remove, age } => {
                if let Some(envelope) = self.build(sender, intent, *kind, *age) {
                    self.publish_as_peer(envelope, add, remove)?;
                }
            }
            Step::Rebuild { intent } => self.rebuild_as_peer(intent)?,
            Step::Copy { intent } => self.node.copy(intent),
            Step::Welcome { intent, to, flaw } => self.welcome_as_peer(intent, to, *flaw),
            Step::Junk { sender, kind, lead } => self.store_junk(sender, *kind, *lead),
            Step::Garbage { to } => self.node.append(to, None),
            Step::Misaddress { to, package, next_version } => {
                self.misaddress(to, *package, *next_version);
            }
            Step::Forge(forgery) => self.forge(forgery),
        }
        Ok(())
    }

    fn publish(&mut self, member: &str, delivery: Delivery) -> Judged {
        if self.view(member).standing.is_none() {
            return Ok(());
        }
        let publish =
            Action::Publish { nonce: self.next_nonce(), packages: self.node.packages.clone() };
        self.ask(member, publish)?;
        let request = self.view(member).send.clone();
        if request.is_empty() {
            return Ok(());
        }
        for envelope in request {
            if delivery.is_stored() {
                self.store(envelope)?;
            } else if delivery == Delivery::Delayed {
                self.delayed.push_back(envelope);
            }
        }
        self.end_request(member, delivery, vec![delivery.reply()])
    }

    fn send_welcomes(&mut self, member: &str, delivery: Delivery, except: &[Addressee]) -> Judged {
        self.ask(member, Action::SendWelcomes)?;
        let mut replies = Vec::new();
        for welcome in self.view(member).welcomes.clone() {
            let is_lost = except.iter().any(|addressee| addressee.picks(&welcome));
            let delivery = if is_lost { Delivery::RequestLost } else { delivery };
            if delivery.is_stored() {
                self.node.store_welcome(welcome);
            }
            replies.push(delivery.reply());
        }
        if replies.is_empty() {
            return Ok(());
        }
        self.end_request(member, delivery, replies)
    }

    fn upload(&mut self, member: &str, delivery: Delivery) -> Judged {
        let fresh = self.next_package(member);
        self.ask(member, Action::Upload { fresh })?;
        if self.view(member).keys.contains(&fresh) {
            self.packages.insert(member.into(), fresh);
        }
        let package = self.view(member).upload;
        if package == 0 {
            return Ok(());
        }
        if delivery.is_stored() {
            self.node.packages.insert(member.into(), package);
        }
        self.end_request(member, delivery, vec![delivery.reply()])
    }

    fn end_request(&mut self, member: &str, delivery: Delivery, replies: Vec<Reply>) -> Judged {
        match delivery {
            Delivery::Crash => self.ask(member, Action::Crash),
            _ => self.ask(member, Action::Reply { replies }),
        }
    }

    fn receive(&mut self, member: &str, back: u32) -> Judged {
        let view = self.view(member);
        let position = match back.checked_sub(1) {
            _ if view.standing.is_none() => None,
            None => self.node.after(view.cursor).next().map(|(position, _)| position),
            Some(skipped) => {
                let mut read = self.node.log().range(..=view.cursor).map(|(&position, _)| position);
                read.nth_back(skipped as usize)
            }
        };
        let Some(position) = position else { return Ok(()) };
        let envelope = Envelope::clone(&self.node.log()[&position].envelope);
        self.ask(member, Action::Receive { position, envelope })
    }

    fn catch_up(&mut self, member: &str) -> Judged {
        loop {
            let cursor = self.view(member).cursor;
            self.receive(member, 0)?;
            if self.view(member).cursor == cursor {
                return Ok(());
            }
        }
    }

    fn read_welcomes(
        &mut self,
        member: &str,
        most: Option<u32>,
        busy: Option<u32>,
        again: bool,
    ) -> Judged {
        let cursor = if again { 0 } else { self.view(member).welcome_cursor };
        let mut entries = Vec::new();
        let mut end = true;
        for (position, welcome) in self.node.welcomes(member).filter(|&(at, _)| at > cursor) {
            let index = Some(entries.len() as u32);
            if index == most {
                end = false;
                break;
            }
            // What the member has dealt with needs no storage, and so cannot fail.
            let busy = index == busy && position > self.view(member).welcome_cursor;
            entries.push(Entry { position, welcome: welcome.cloned(), busy });
        }
        self.ask(member, Action::ReadWelcomes { entries, end })
    }

    fn join(&mut self, member: &str, lag: u32) -> Judged {
        let last_shown = self.node.log().keys().nth_back(lag as usize).copied().unwrap_or(0);
        let mut anchors = BTreeSet::new();
        for &position in &self.view(member).kept {
            if let Some(Welcome { anchor, .. }) = self.node.welcome(member, position)
                && *anchor <= last_shown
                && self.node.log().contains_key(anchor)
            {
                anchors.insert(*anchor);
            }
        }
        self.ask(member, Action::Join { anchors })
    }

    fn store(&mut self, envelope: Envelope) -> Judged<Option<u64>> {
        let position = self.node.store(envelope);
        if let Some(position) = position {
            self.monitor.observe_stored(&self.node.log()[&position])?;
        }
        Ok(position)
    }

    fn ask(&mut self, member: &str, action: Action) -> Judged {
        if self.is_over() {
            return Ok(());
        }
        let op = Op { action, member: member.into(), now: self.now };
        let answer = self.subject.apply(&op)?;
        self.monitor.observe(&op, answer, &self.node)
    }

    fn next_nonce(&mut self) -> u64 {
        self.nonce += 1;
        self.nonce
    }

    fn next_package(&self, member: &str) -> u64 {
        self.packages.get(member).unwrap_or(&FIRST_PACKAGE) + 1
    }
}

impl Delivery {
    fn is_stored(self) -> bool {
        matches!(self, Self::Ok | Self::ReplyLost)
    }

    fn reply(self) -> Reply {
        match self {
            Self::Ok => Reply::Ok,
            Self::Refused => Reply::Refused,
            Self::RequestLost | Self::ReplyLost | Self::Crash | Self::Delayed => Reply::Unknown,
        }
    }
}

impl Addressee {
    fn picks(&self, welcome: &Welcome) -> bool {
        self.to == welcome.to && self.epoch.is_none_or(|epoch| epoch == welcome.epoch)
    }
}
