//! What the network does with a member's requests to publish: it holds, splits and loses them.

use lockstep_reference::wire::v3;

use super::history::{Call, Who};
use super::monitor::ATTEMPTS;
use super::network::{Fate, Parked, Scope};
use super::stage::{Stage, broken, provoked};
use crate::areas::client_protocol::{Action, CallResult, Outcome};
use crate::harness::{Judged, Stop};

/// A call whose request waits at its member's gate. Dropping it loses the reply.
pub(super) struct Held {
    call: usize,
    request: Parked,
}

impl Held {
    /// Whether a proposal and a commit are still to be stored.
    pub(super) fn is_batch(&self) -> bool {
        self.request.envelopes.len() == 2
    }

    /// Whether the client has stopped waiting for the reply.
    pub(super) fn is_abandoned(&self) -> bool {
        self.request.reply.is_closed()
    }

    /// Loses the reply, and gives the envelopes that have not been stored.
    pub(super) fn into_rest(self) -> Vec<v3::GroupMessageInput> {
        self.request.envelopes
    }
}

impl Stage<'_> {
    pub(super) fn doom(&mut self, who: Who, fate: Fate, scope: Scope) {
        let which = match scope {
            Scope::Next | Scope::NextIn(_) | Scope::Times(1) => "next request".into(),
            Scope::Times(times) => format!("next {times} requests"),
            Scope::All => "requests from now on".into(),
            Scope::AllIn(_) => format!("requests for group {} from now on", self.group_number()),
            Scope::NextAttempt | Scope::Attempt(_) => "next request and its resends".into(),
        };
        let what = match fate {
            Fate::Held => "holds",
            Fate::RequestLost => "loses",
            Fate::ReplyLost => "loses its reply to",
            Fate::Refused => "refuses",
            Fate::Forgotten => "acknowledges and loses",
        };
        if fate == Fate::Forgotten {
            self.beyond_core = Some("INT-31");
        }
        self.step(format!("the node {what} {who}'s {which}"));
        self.gate(who).state().plan.sends = Some((fate, scope));
    }

    /// Runs an action whose requests meet `fate`.
    pub(super) fn suffer(&mut self, who: Who, action: Action, fate: Fate, scope: Scope) -> Judged {
        let before = self.gate(who).state().faults;
        self.doom(who, fate, scope);
        let outcome = self.run(who, action)?.outcome;
        // A call may leave the publishing to a sync.
        if outcome == Outcome::Unknown && self.gate(who).state().faults == before {
            self.sync(who)?;
        }
        provoked(self.gate(who).state().faults > before, "a request that fails")
    }

    /// Begins an action, and keeps its request from the node.
    pub(super) fn hold(&mut self, who: Who, action: Action) -> Judged<Held> {
        self.try_to_hold(who, action)?.ok_or_else(nothing_to_hold)
    }

    /// Like [`hold`](Self::hold), for an action that may need no request.
    pub(super) fn try_to_hold(&mut self, who: Who, action: Action) -> Judged<Option<Held>> {
        // A newcomer may first send a commit of its own accord, and an earlier call may still publish.
        let is_only_cause = self.is_founder(who)
            && self.removals_of(who).next().is_none()
            && self.calls.iter().all(|other| {
                other.call.who != who
                    || other.call.group != self.group
                    || other.outcome().is_final()
            });
        self.gate(who).state().plan.sends = Some((Fate::Held, Scope::NextIn(self.group.clone())));
        let step = self.step(format!("{}, and the request is held", self.in_words(who, &action)));
        let call = self.begin_during(step, who, action)?;
        let held = self.catch(call)?;
        if held.is_some() && is_only_cause {
            self.calls[call].has_published = true;
        }
        Ok(held)
    }

    /// The calls that were made to remove `who` from the present group.
    pub(super) fn removals_of(&self, who: Who) -> impl Iterator<Item = &Call> {
        let inbox = &self.members[who].inbox;
        self.calls.iter().map(|tracked| &tracked.call).filter(move |call| {
            call.group == self.group
                && matches!(&call.action, Action::Remove { inboxes } if inboxes.contains(inbox))
        })
    }

    fn catch(&mut self, call: usize) -> Judged<Option<Held>> {
        let who = self.calls[call].call.who;
        let gate = self.gate(who).clone();
        for syncs in 0..=ATTEMPTS {
            let running = self.calls[call].carrier.unwrap_or(call);
            self.eventually("INT-16", "a request or a result", |stage| {
                Ok(stage.poll(running)? || gate.state().parked.is_some())
            })?;
            self.poll(call)?;
            if gate.state().parked.is_some()
                || self.calls[call].outcome().is_final()
                || syncs == ATTEMPTS
            {
                break;
            }
            // A call may leave the publishing, or a second attempt, to a sync.
            let sync = self.begin_during(self.calls[call].call.step, who, Action::Sync)?;
            self.calls[call].carrier = Some(sync);
        }
        let mut state = gate.state();
        state.plan.sends = None;
        Ok(state.parked.take().map(|request| Held { call, request }))
    }

    /// Splits a batch: stores its proposal, and keeps its commit back.
    pub(super) fn store_proposal(&mut self, held: &mut Held) -> Judged {
        if !held.is_batch() {
            // INT-20 leaves that to the client.
            return Err(Stop::skipped("the client does not send a write as two envelopes"));
        }
        self.step(format!("the node stores {}'s proposal alone", self.sender(held)));
        self.network.store(vec![held.request.envelopes.remove(0)]).map_err(broken)
    }

    /// Stores what is left of the request, without a reply.
    pub(super) fn store(&mut self, held: &mut Held) -> Judged {
        if held.request.envelopes.is_empty() {
            return Ok(());
        }
        self.step(format!("the node stores {}'s held request", self.sender(held)));
        self.network
            .store(std::mem::take(&mut held.request.envelopes))
            .map_err(|status| Stop::failed(format!("the node cannot store the request: {status}")))
    }

    /// Stores the request and says so. The call goes on.
    pub(super) fn acknowledge(&mut self, mut held: Held) -> Judged<usize> {
        self.store(&mut held)?;
        // To a client that has stopped waiting, this is a request that arrived late.
        held.request.reply.send(Ok(())).ok();
        Ok(held.call)
    }

    pub(super) fn release(&mut self, held: Held) -> Judged<CallResult> {
        let call = self.acknowledge(held)?;
        self.finish(call)
    }

    /// Releases a request, and holds the one that the same call makes next.
    pub(super) fn hold_next(&mut self, held: Held) -> Judged<Held> {
        self.gate(self.sender(&held)).state().plan.sends = Some((Fate::Held, Scope::Next));
        let call = self.acknowledge(held)?;
        self.catch(call)?.ok_or_else(nothing_to_hold)
    }

    /// Refuses what is left of the request, and every later one of that member.
    pub(super) fn refuse(&mut self, held: Held) -> Judged<CallResult> {
        self.doom(self.sender(&held), Fate::Refused, Scope::All);
        held.request.reply.send(Err(Parked::refusal())).ok();
        self.finish(held.call)
    }

    fn sender(&self, held: &Held) -> Who {
        self.calls[held.call].call.who
    }
}

fn nothing_to_hold() -> Stop {
    Stop::inconclusive("the call returned without a request to hold")
}
