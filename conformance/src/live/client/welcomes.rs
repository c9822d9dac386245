//! What the network does with welcomes: it holds, loses, delays and repeats them.

use bytes::Bytes;
use lockstep_reference::wire::{self, v3};

use super::history::{Welcome, Who};
use super::network::{Lag, WelcomeFate, WelcomeFault};
use super::stage::{Stage, broken, provoked};
use crate::areas::client_protocol::Action;
use crate::harness::{Judged, Stop};

/// As the number of a fault's requests: all of them, until the case or its faults end.
pub(super) const ALWAYS: usize = usize::MAX;

/// The welcome of one Add, by its place among those that its sender has sent.
#[derive(Clone, Copy)]
pub(super) struct WelcomeId {
    sender: Who,
    index: usize,
}

impl Stage<'_> {
    /// Every welcome that one member has asked the node to store for another.
    pub(super) fn welcomes(&self) -> Vec<Welcome> {
        let keys: Vec<_> = self.members.keys().map(|&who| (who, self.key_of(who).ok())).collect();
        let mut welcomes = Vec::new();
        for (&sender, member) in &self.members {
            for sent in &member.gate.state().welcomes {
                // XMTP files the welcome that a pointer leads to under a key that is nobody's.
                let recipient = keys.iter().find(|(_, key)| key.as_ref() == sent.recipient());
                let Some(&(to, _)) = recipient else { continue };
                welcomes.push(Welcome {
                    sender,
                    to,
                    asked_at: sent.asked_at,
                    stored_at: sent.stored_at,
                    is_acknowledged: sent.is_acknowledged,
                });
            }
        }
        welcomes
    }

    /// Whether anyone has tried to send `who` a welcome since the setup.
    pub(super) fn is_welcomed(&self, who: Who) -> bool {
        let mut welcomes = self.welcomes().into_iter();
        welcomes.any(|welcome| welcome.to == who && welcome.asked_at > self.end_of_setup)
    }

    /// The recipient of each welcome since the setup for which the node has told `sender` ok.
    pub(super) fn welcomed_by(&self, sender: Who) -> Vec<Who> {
        let mut welcomes = self.welcomes();
        welcomes.retain(|welcome| {
            welcome.sender == sender
                && welcome.is_acknowledged
                && welcome.asked_at > self.end_of_setup
        });
        welcomes.iter().map(|welcome| welcome.to).collect()
    }

    /// The key under which the node files `who`'s welcomes.
    pub(super) fn key_of(&self, who: Who) -> Judged<Bytes> {
        let state = self.gate(who).state();
        let upload = state.uploads.first().and_then(|upload| upload.key_package.as_ref());
        let package = upload.map(|upload| &upload.key_package_tls_serialized);
        let key = package.and_then(|package| wire::installation_key(package).ok());
        key.map(Bytes::copy_from_slice)
            .ok_or_else(|| Stop::failed(format!("{who} has uploaded no key package")))
    }

    /// The next so many of `who`'s requests to send welcomes meet `fate`.
    pub(super) fn doom_welcomes(&mut self, who: Who, fate: WelcomeFate, times: usize) {
        let which = match times {
            1 => "next request".into(),
            ALWAYS => "requests".into(),
            times => format!("next {times} requests"),
        };
        let what = match fate {
            WelcomeFate::Held => "holds",
            WelcomeFate::RequestLost => "loses",
            WelcomeFate::ReplyLost => "loses its reply to",
            WelcomeFate::Refused => "refuses",
            WelcomeFate::Delayed => "delays",
        };
        self.step(format!("the node {what} {who}'s {which} to send welcomes"));
        self.gate(who).state().plan.welcomes =
            Some(WelcomeFault { fate, times, to: None, among: None });
    }

    /// The node refuses each of `who`'s requests that has a welcome for `newcomer`.
    pub(super) fn refuse_welcomes_for(&mut self, who: Who, newcomer: Who) -> Judged {
        self.step(format!("the node refuses {who}'s welcomes for {newcomer}"));
        let to = Some(self.key_of(newcomer)?);
        let fault = WelcomeFault { fate: WelcomeFate::Refused, times: ALWAYS, to, among: None };
        self.gate(who).state().plan.welcomes = Some(fault);
        Ok(())
    }

    /// Narrows `who`'s fault to the welcomes that it has tried to send so far.
    pub(super) fn spare_later_welcomes(&mut self, who: Who) {
        self.step(format!("{who}'s new welcomes go through, and the earlier ones still fail"));
        let mut state = self.gate(who).state();
        let sent = state.welcomes.len();
        if let Some(fault) = &mut state.plan.welcomes {
            fault.among = Some(sent);
        }
    }

    /// Ends that fault, and lets the held requests to send or read welcomes go on.
    pub(super) fn release_welcomes(&mut self, who: Who) {
        self.step(format!("{who}'s welcomes go through"));
        let mut state = self.gate(who).state();
        state.plan.welcomes = None;
        for release in state.parked_welcome_requests.drain(..) {
            // Its client may have stopped waiting.
            release.send(()).ok();
        }
    }

    /// Has `adder` add `who`, and send the welcome.
    pub(super) fn add(&mut self, adder: Who, who: Who) -> Judged<WelcomeId> {
        let key = self.key_of(who)?;
        let gate = self.gate(adder).clone();
        let earlier = gate.state().welcomes.len();
        self.apply(adder, Action::Add { inboxes: self.inboxes(&[who]) })?;
        let step = self.steps.len() - 1;
        let mut index = None;
        // A client may report the Add at its echo, and leave the welcome to a sync.
        self.eventually("MEM-2", &format!("a welcome for {who}"), |stage| {
            index = gate.state().welcomes[earlier..]
                .iter()
                .position(|sent| sent.is_acknowledged && sent.recipient() == Some(&key));
            if index.is_none() {
                stage.run_during(step, adder, Action::Sync)?;
            }
            Ok(index.is_some())
        })?;
        Ok(WelcomeId { sender: adder, index: earlier + index.unwrap_or_default() })
    }

    /// Like [`add`](Self::add), but the welcome is not in its log until it is delivered. To the
    /// newcomer, that is an adder who is slow to send it.
    pub(super) fn add_with_delay(&mut self, adder: Who, who: Who) -> Judged<WelcomeId> {
        self.doom_welcomes(adder, WelcomeFate::Delayed, 1);
        let id = self.add(adder, who)?;
        provoked(self.gate(adder).state().welcomes[id.index].is_delayed(), "a welcome to delay")?;
        Ok(id)
    }

    pub(super) fn deliver(&mut self, id: WelcomeId) -> Judged {
        let asked_at = self.gate(id.sender).state().welcomes[id.index].asked_at;
        self.step(format!("the node stores the delayed welcome of the Add at {asked_at}"));
        self.network.store_sent_welcome(self.gate(id.sender), id.index).map_err(broken)
    }

    /// The welcomes of `sender` that are still to be delivered, oldest first.
    pub(super) fn delayed_welcomes(&self, sender: Who) -> Vec<WelcomeId> {
        let state = self.gate(sender).state();
        let delayed = state.welcomes.iter().enumerate().filter(|(_, sent)| sent.is_delayed());
        delayed.map(|(index, _)| WelcomeId { sender, index }).collect()
    }

    /// Stores a welcome a second time, as a node does that keeps every resend.
    pub(super) fn repeat_welcome(&mut self, id: WelcomeId) -> Judged {
        self.step(format!("the node stores {}'s welcome again", id.sender));
        let repeat = self.gate(id.sender).state().welcomes[id.index].repeat();
        let repeat = repeat.ok_or_else(|| Stop::skipped("the client's welcome is a pointer"))?;
        self.network.store_welcome(repeat).map_err(broken)
    }

    /// Stores bytes that are no welcome in `who`'s welcome log.
    pub(super) fn store_garbage_welcome(&mut self, who: Who) -> Judged {
        self.store_garbage_welcomes(who, 1)
    }

    pub(super) fn store_garbage_welcomes(&mut self, who: Who, count: usize) -> Judged {
        let step = self.step(format!("the node stores {count} of garbage as welcomes for {who}"));
        for number in 0..count {
            let v1 = v3::welcome_message_input::V1 {
                installation_key: self.key_of(who)?,
                data: format!("garbage number {number} of step {step}, which has no key").into(),
                hpke_public_key: vec![0; 32].into(),
                ..Default::default()
            };
            let version = Some(v3::welcome_message_input::Version::V1(v1));
            self.network.store_welcome(v3::WelcomeMessageInput { version }).map_err(broken)?;
        }
        Ok(())
    }

    /// The next so many of `who`'s queries see its welcome log as it is now.
    pub(super) fn lag_welcomes(&mut self, who: Who, queries: usize) -> Judged {
        self.step(format!("{who}'s next {queries} queries for welcomes lag"));
        let horizon = self.network.end_of_welcomes(self.key_of(who)?).map_err(broken)?;
        self.gate(who).state().plan.welcome_lag = Some(Lag { horizon, queries });
        Ok(())
    }
}
