//! A member's requests to publish: how each is caught, stored and answered.

use std::time::Instant;

use bytes::Bytes;
use lockstep_model::models::intents::{IntentId, Position};
use lockstep_reference::wire::{self, ContentType};

use super::{Player, cannot, have_returned};
use crate::areas::client_protocol::Action;
use crate::harness::{Judged, Stop};
use crate::live::client::history::Who;
use crate::live::client::monitor::ATTEMPTS;
use crate::live::client::network::{Gate, Parked};
use crate::live::client::replay::script::{Attempt, Part, Reply};
use crate::live::client::stage::broken;

/// A client that tries for as long as its caller waits is left to it after so many failures.
const ENDURANCE: usize = 24;

#[derive(Default)]
pub(super) struct Requests {
    /// The one that stands for the trace's.
    open: Option<Request>,
    /// Those that have been answered. One that the node has said ok to gets an ok whenever it comes again.
    answered: Vec<(Vec<Bytes>, Reply)>,
}

pub(super) struct Request {
    parked: Parked,
    /// All its envelopes, stored or not.
    bytes: Vec<Bytes>,
}

pub(super) struct DueReply {
    pub(super) step: usize,
    pub(super) reply: Reply,
    pub(super) last_of: Option<IntentId>,
}

impl Requests {
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    fn has_had(&self, bytes: &[Bytes]) -> bool {
        self.answered.iter().any(|(answered, _)| answered == bytes)
    }
}

impl Request {
    /// Takes the request that waits at `gate`, if its envelopes are `wanted`.
    fn take(gate: &Gate, wanted: impl Fn(&[Bytes]) -> bool) -> Option<Self> {
        let mut state = gate.state();
        let bytes = state.sent.last().filter(|bytes| wanted(bytes))?.clone();
        Some(Self { parked: state.parked.take()?, bytes })
    }

    fn answer(self, reply: Reply) {
        // The client may have stopped waiting. A reply that is dropped is a transport error.
        match reply {
            Reply::Ok => drop(self.parked.reply.send(Ok(()))),
            Reply::Refused => drop(self.parked.reply.send(Err(Parked::refusal()))),
            Reply::Lost => {}
        }
    }

    /// The kind and the epoch of its last envelope.
    fn header(&self) -> Judged<(ContentType, u64)> {
        let header = self.bytes.last().and_then(|last| wire::mls_header(last).ok());
        let header = header.ok_or_else(|| Stop::failed("a request holds no MLS message"))?;
        Ok((header.content_type, header.epoch))
    }

    fn describe(&self) -> Judged<String> {
        Ok(match self.header()? {
            (ContentType::Application, epoch) => format!("a message in epoch {epoch}"),
            (ContentType::Proposal, epoch) => format!("a proposal in epoch {epoch}"),
            (_, epoch) if self.bytes.len() > 1 => {
                format!("a proposal and a commit for epoch {epoch}")
            }
            (_, epoch) => format!("a commit for epoch {epoch}"),
        })
    }
}

impl Player<'_, '_> {
    /// Whether a request waits at the member's gate, and stands for none of the trace's yet.
    pub(super) fn has_request(&self, who: Who) -> bool {
        self.stage.gate(who).state().parked.is_some()
    }

    pub(super) fn take_request(&self, who: Who) -> Option<Request> {
        Request::take(self.stage.gate(who), |_| true)
    }

    /// Lets the member work until its calls have returned, or it waits for a reply.
    pub(super) fn run(&mut self, who: Who) -> Judged {
        self.run_failing(who, None).map(drop)
    }

    /// Like [`run`](Self::run), and gives the same answer to each further try of a `failed` request,
    /// because one error of the model stands for all of a call's tries. Says how many there were.
    fn run_failing(&mut self, who: Who, failed: Option<(&[Bytes], Reply)>) -> Judged<usize> {
        let gate = self.stage.gate(who).clone();
        let requests = &self.actors.entry(who).or_default().requests;
        let earlier_faults = gate.state().faults;
        let long_enough = Instant::now() + self.stage.limits.patience / 2;
        let mut tries = 0;
        self.stage.eventually("INT-16", &format!("a request or a result of {who}"), |stage| {
            let enough = if Instant::now() < long_enough { ENDURANCE } else { 1 };
            let outlasts = gate.state().faults >= earlier_faults + enough;
            if let Some((bytes, reply)) = failed.filter(|_| !outlasts)
                && let Some(request) = Request::take(&gate, |sent| sent == bytes)
            {
                tries += 1;
                request.answer(reply);
                return Ok(false);
            }
            let acknowledged = Request::take(&gate, |sent| {
                requests.answered.iter().any(|(bytes, reply)| bytes == sent && *reply == Reply::Ok)
            });
            if let Some(request) = acknowledged {
                request.answer(Reply::Ok);
                return Ok(false);
            }
            // A request that has come since those looks may be one to answer.
            let waiting = {
                let state = gate.state();
                state.parked.as_ref().and(state.sent.last().cloned())
            };
            let Some(sent) = waiting else {
                return Ok(have_returned(stage, who)? || requests.is_open() || outlasts);
            };
            let is_retry = !outlasts && failed.is_some_and(|(bytes, _)| bytes == sent);
            Ok(!is_retry && !requests.answered.contains(&(sent, Reply::Ok)))
        })?;
        Ok(tries)
    }

    /// Ends a request, and lets the member go on. Says how often it has tried in all.
    fn answer(&mut self, who: Who, request: Request, reply: Reply) -> Judged<usize> {
        let bytes = request.bytes.clone();
        // Only this refusal proves that nothing is stored, and so allows a new build (INT-22).
        if reply == Reply::Refused && bytes.len() == 1 && !self.actor(who).requests.has_had(&bytes)
        {
            *self.record.spare_builds.entry(who).or_default() += 1;
        }
        self.actor(who).requests.answered.push((bytes.clone(), reply));
        request.answer(reply);
        let failed = if reply == Reply::Ok { None } else { Some((&bytes[..], reply)) };
        Ok(1 + self.run_failing(who, failed)?)
    }

    /// Gives the member the chance to publish, and takes its request if it makes one.
    fn await_request(&mut self, who: Who) -> Judged<Option<Request>> {
        // One sync may only return an intent to its queue.
        for _ in 0..2 {
            if self.has_request(who) || !self.has_open_calls(who)? {
                break;
            }
            self.sync(who)?;
        }
        Ok(self.take_request(who))
    }

    /// Whether the member may have something to publish. Nobody can ask about a call from before a crash.
    fn has_open_calls(&mut self, who: Who) -> Judged<bool> {
        let mut has_open_calls = self.stage.members[who].restore.is_some();
        for (number, _) in self.calls.values() {
            if self.stage.calls[*number].call.who == who {
                self.stage.poll(*number)?;
                has_open_calls |= !self.stage.calls[*number].outcome().is_final();
            }
        }
        Ok(has_open_calls)
    }

    pub(super) fn publish(&mut self, step: usize, who: Who, sends: Option<Attempt>) -> Judged {
        self.catch_up(who)?;
        let Some(attempt) = sends else {
            if !self.has_request(who) && self.has_open_calls(who)? {
                self.sync(who)?;
            }
            let what = if self.has_request(who) {
                "has a request, which is held"
            } else {
                "sends nothing"
            };
            self.note(step, format!("{who} {what}"));
            return self.note_results(step, who);
        };

        let mut request = self.await_request(who)?;
        if let Some(first) = request.take_if(|request| self.is_unasked(who, request, attempt)) {
            self.let_unasked_commit_through(step, who, first)?;
            request = self.await_request(who)?;
        }
        let Some(request) = request else {
            self.has_declined = true;
            let why = match self.calls.get(&attempt.intent) {
                Some(&(number, _)) => match self.stage.calls[number].outcome() {
                    outcome if outcome.is_final() => {
                        format!(": {} has ended as {outcome}", attempt.intent)
                    }
                    _ => format!(", and {} stays open", attempt.intent),
                },
                None => String::new(),
            };
            self.note(step, format!("unlike the design, {who} sends nothing{why}"));
            return self.note_results(step, who);
        };

        let is_resend = self.actor(who).requests.has_had(&request.bytes);
        let what = match (is_resend, attempt.is_resend) {
            (true, true) => format!("{who} sends the same bytes again"),
            (true, false) => format!("unlike the design, {who} sends the same bytes again"),
            (false, _) => format!("{who} sends {}", request.describe()?),
        };
        self.has_declined |= is_resend != attempt.is_resend;
        self.note(step, format!("{what}, and the request is held"));
        self.sent.push(attempt.intent);
        self.credit(who, attempt.intent, &request);
        self.actor(who).requests.open = Some(request);
        Ok(())
    }

    /// Tells the monitor that the member has accepted the call, if the request can be of no other.
    fn credit(&mut self, who: Who, intent: IntentId, request: &Request) {
        let Some(&(number, _)) = self.calls.get(&intent) else { return };
        let mut others = self.calls.values().filter(|&&(other, _)| other != number);
        let is_only_cause = others.all(|&(other, _)| {
            let tracked = &self.stage.calls[other];
            tracked.call.who != who || tracked.outcome().is_final()
        });
        let tracked = &mut self.stage.calls[number];
        tracked.has_published |= is_only_cause;
        let is_guarded = matches!(tracked.call.action, Action::Write { guard: Some(_), .. });
        if is_only_cause && is_guarded && request.bytes.len() > 1 {
            let message = format!("{who} sends a guarded write with a proposal");
            self.record.breaches.push(Stop::breach("GRD-14", message));
        }
    }

    /// Whether it is a commit that the member puts before a message, although no caller waits for one.
    fn is_unasked(&self, who: Who, request: &Request, attempt: Attempt) -> bool {
        let mut calls = self.calls.values().map(|&(number, _)| &self.stage.calls[number]);
        attempt.is_message
            && request.header().is_ok_and(|(kind, _)| kind == ContentType::Commit)
            && !calls.any(|tracked| {
                tracked.call.who == who
                    && tracked.call.action.message().is_none()
                    && !tracked.outcome().is_final()
            })
    }

    /// It takes no place in the model's log, so the member must have read all of that.
    fn let_unasked_commit_through(
        &mut self,
        step: usize,
        who: Who,
        mut request: Request,
    ) -> Judged {
        let end = self.end_of_model_log();
        if self.horizon(who) != self.positions[end.index()] {
            return Err(cannot(format!(
                "{who} first sends a commit of its own accord, whose echo lies beyond what it may read"
            )));
        }
        self.has_declined = true;
        *self.record.spare_builds.entry(who).or_default() += 1;
        self.store_envelopes(&mut request, 0)?;
        self.align(end)?;
        self.actor(who).cursor = end;
        self.show_log(who);
        self.note(step, format!("{who} first sends a commit of its own accord, which is stored"));
        self.answer(who, request, Reply::Ok).map(drop)
    }

    /// Stores all of the request but its last `kept` envelopes.
    fn store_envelopes(&mut self, request: &mut Request, kept: usize) -> Judged {
        let count = request.parked.envelopes.len().saturating_sub(kept);
        if count == 0 {
            return Ok(());
        }
        let envelopes = request.parked.envelopes.drain(..count).collect();
        self.stage.network.store(envelopes).map_err(broken)
    }

    pub(super) fn store(&mut self, step: usize, who: Who, part: Part, end: Position) -> Judged {
        let Some(mut request) = self.actor(who).requests.open.take() else {
            self.note(step, format!("{who} has sent nothing to store"));
            return self.align(end);
        };
        let earlier_end = self.stage.end_of_log()?;
        let earlier_epoch = self.epoch()?;
        let is_single = request.bytes.len() == 1;
        self.store_envelopes(&mut request, usize::from(part == Part::Proposal))?;
        self.actor(who).requests.open = Some(request);

        let position = self.stage.end_of_log()?;
        let has_won = self.epoch()? > earlier_epoch;
        if part == Part::Proposal && is_single {
            self.has_declined = true;
            self.note(step, format!("unlike the design, {who} has sent no proposal"));
        } else if position == earlier_end {
            self.note(step, "the node has these bytes already");
        } else {
            let what = if part == Part::Proposal { "the proposal alone" } else { "it" };
            let effect = if has_won { ", where it wins its epoch" } else { "" };
            let place = self.place(position)?;
            self.note(step, format!("the node stores {what} as {place}{effect}"));
        }
        if matches!(part, Part::Commit { wins } if wins != has_won) && !self.has_declined {
            let how = if has_won { "wins" } else { "does not win" };
            return Err(cannot(format!("unlike the trace's, {who}'s commit {how} its epoch")));
        }
        if has_won {
            self.stretch_epoch(step)?;
        }
        self.align(end)
    }

    pub(super) fn reply(&mut self, who: Who, due: DueReply) -> Judged {
        let DueReply { step, reply, last_of } = due;
        let Some(request) = self.actor(who).requests.open.take() else {
            self.note(step, format!("{who} has no request to answer"));
            return Ok(());
        };
        let tries = self.answer(who, request, reply)?;
        let which = if tries == 1 { "the request".into() } else { format!("all {tries} tries") };
        match reply {
            Reply::Ok => self.note(step, "the node says ok"),
            Reply::Refused => self.note(step, format!("the node refuses {which}")),
            Reply::Lost => self.note(step, format!("a transport error ends {which}")),
        }
        match last_of {
            Some(intent) => self.use_up_attempts(step, who, intent, reply),
            None => Ok(()),
        }
    }

    /// The trace may allow an intent fewer failures than a client does, so its last stands for all
    /// that are left. A client that keeps its attempt counts none.
    fn use_up_attempts(&mut self, step: usize, who: Who, intent: IntentId, reply: Reply) -> Judged {
        for _ in 1..ATTEMPTS {
            if self.has_ended(intent)? {
                break;
            }
            if !self.has_request(who) {
                self.sync(who)?;
            }
            let requests = &self.actors[who].requests;
            let rebuilt = Request::take(self.stage.gate(who), |bytes| !requests.has_had(bytes));
            let Some(request) = rebuilt else { break };
            self.note(step, format!("{who} builds it again, and that request fails too"));
            self.answer(who, request, reply)?;
        }
        Ok(())
    }

    fn has_ended(&mut self, intent: IntentId) -> Judged<bool> {
        let Some(&(number, _)) = self.calls.get(&intent) else { return Ok(true) };
        if self.is_idle(self.stage.calls[number].call.who)? {
            self.stage.poll(number)?;
        }
        Ok(self.stage.calls[number].outcome().is_final())
    }

    /// No build can be failed from outside. A refusal counts as the same failure (INT-14), so it can
    /// show the violation, but it does not show that the client copes with the step itself.
    pub(super) fn fail_build(
        &mut self,
        step: usize,
        who: Who,
        intent: IntentId,
        is_last: bool,
    ) -> Judged {
        self.catch_up(who)?;
        self.has_declined = true;
        let Some(request) = self.await_request(who)? else {
            self.note(step, format!("unlike the design, {who} has nothing to build"));
            return self.note_results(step, who);
        };
        let why = "a build that fails is a failure inside the client";
        self.record.unstaged.get_or_insert((step, why.into()));
        self.note(step, format!("in its place, the node refuses {}", request.describe()?));
        self.answer(who, request, Reply::Refused)?;
        if is_last {
            self.use_up_attempts(step, who, intent, Reply::Refused)?;
        }
        self.note_results(step, who)
    }

    /// A client may publish where the trace has it read first. Nothing of that may reach the log.
    pub(super) fn lose_early_request(&mut self, step: usize, who: Who) -> Judged {
        let Some(request) = self.take_request(who) else { return Ok(()) };
        let what = request.describe()?;
        self.note(step, format!("{who} sends {what} before the trace does, so that is lost"));
        self.answer(who, request, Reply::Lost).map(drop)
    }

    /// Holds the request that `who` has made, as if the trace had it.
    pub(super) fn hold_request(&mut self, who: Who) -> bool {
        self.actor(who).requests.open = self.take_request(who);
        self.actor(who).requests.is_open()
    }

    /// Stores the held request of `who`, but for its last `kept` envelopes.
    pub(super) fn store_held(&mut self, who: Who, kept: usize) -> Judged {
        let Some(mut request) = self.actor(who).requests.open.take() else { return Ok(()) };
        let stored = self.store_envelopes(&mut request, kept);
        self.actor(who).requests.open = Some(request);
        stored
    }

    pub(super) fn refuse_held(&mut self, who: Who) -> Judged {
        match self.actor(who).requests.open.take() {
            Some(request) => self.answer(who, request, Reply::Refused).map(drop),
            None => Ok(()),
        }
    }

    /// What a crash leaves of a request stays in the log, and the rest never arrives.
    pub(super) fn end_request(&mut self, who: Who) -> Option<Request> {
        let request = self.actor(who).requests.open.take()?;
        self.actor(who).requests.answered.push((request.bytes.clone(), Reply::Lost));
        Some(request)
    }

    /// Goes on from the end of the trace without a further fault.
    pub(super) fn let_everything_through(&mut self) -> Judged {
        let mut requests = Vec::new();
        for actor in self.actors.values_mut() {
            requests.extend(actor.requests.open.take());
        }
        // Those of the trace are stored first, and before any member can make another.
        for request in &mut requests {
            self.store_envelopes(request, 0)?;
        }
        for who in self.actors.keys().copied().collect::<Vec<_>>() {
            self.stage.gate(who).state().plan = Default::default();
            requests.extend(self.take_request(who));
        }
        for mut request in requests {
            self.store_envelopes(&mut request, 0)?;
            request.answer(Reply::Ok);
        }
        Ok(())
    }
}
