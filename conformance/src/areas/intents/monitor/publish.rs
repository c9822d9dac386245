//! The core rules for a publishing step: which intents it takes up, and what it sends.

use std::collections::BTreeMap;

use super::Observation;
use super::member::{Call, Delivery, Member, Request};
use crate::areas::intents::format::{Change, Envelope, Fault, Kind, State};
use crate::areas::intents::log::{Fate, Log};
use crate::harness::{Judged, Stop, require};

impl Member {
    /// A step takes up the intents oldest first, and stops only for a reason.
    pub(super) fn check_publishing_step(&mut self, seen: &Observation) -> Judged {
        // The oldest intent that the step did not get past.
        let mut waiting = self.to_publish.iter().copied();
        let Some(place) = waiting.find(|&place| {
            matches!(seen.state_after(self, place), State::ToPublish | State::Error)
        }) else {
            return Ok(());
        };
        let call = &self.calls[place];
        let fails_guard = call.fails_guard(seen.log.value_in(self.epoch));
        let may_have_failed = match seen.op.fault {
            Some(Fault::Build) => !fails_guard,
            Some(Fault::Unreadable) => call.guard.is_some(),
            Some(Fault::Busy) | None => false,
        };
        let is_left = !seen.moves.contains_key(&place);

        let mut later = seen.moves.range(place + 1..).map(|(later, _)| later);
        if let Some(&later) = later.find(|later| self.to_publish.contains(later))
            && (is_left || may_have_failed)
        {
            let later = &self.calls[later].intent;
            let intent = &call.intent;
            return Err(if may_have_failed {
                Stop::breach("INT-14", format!("the step goes on to {later} after {intent} failed"))
            } else {
                Stop::breach("INT-3", format!("{later} is built before the older {intent}"))
            });
        }

        // A member may wait for anything that it has in flight, and for nothing else.
        let may_wait = !self.published.is_empty()
            || self.request.is_some()
            || !seen.changes.send.is_empty()
            || seen.moves.values().any(|&state| state == State::Published);
        if may_have_failed {
            self.calls[place].possible_failures += 1;
            if !may_wait && seen.op.fault == Some(Fault::Build) {
                self.count_certain_failure(place, seen)?;
            }
        } else if is_left && !may_wait {
            let rule = match seen.moves.range(..place).next_back() {
                _ if fails_guard => "GRD-3",
                Some((_, State::Superseded)) => "GRD-7",
                Some((&done, _)) if self.calls[done].change == Change::Nothing => "INT-17",
                _ if seen.op.fault == Some(Fault::Unreadable) => "GRD-9",
                _ => "INT-16",
            };
            return Err(Stop::breach(rule, format!("publishing leaves {} ToPublish", call.intent)));
        }
        Ok(())
    }

    /// Judges the request that a step starts, once its intents have moved.
    pub(super) fn send(&mut self, seen: &Observation) -> Judged {
        let send = &seen.changes.send;
        let mut attempts = BTreeMap::<usize, Vec<Envelope>>::new();
        let mut newest_built = 0;
        for envelope in send {
            let Some(&place) = self.places.get(&envelope.intent) else {
                self.check_bare_sweep(envelope, seen.log)?;
                continue;
            };
            if seen.moves.contains_key(&place) {
                let intent = &envelope.intent;
                require!(place >= newest_built, "INT-3", "{intent} is sent after a later intent");
                newest_built = place;
            }
            attempts.entry(place).or_default().push(envelope.clone());
        }
        // A member may save an attempt in one step, and send it in another.
        for (&place, &state) in &seen.moves {
            if state == State::Published {
                attempts.entry(place).or_default();
            }
        }
        if attempts.is_empty() {
            return Ok(());
        }

        // Only an intent log can start a request before the last has ended. It is then open which
        // of them a reply is for.
        let mut refusal_is_conclusive =
            send.len() == 1 && attempts.len() == 1 && self.request.is_none();
        self.lose_request();
        let places = attempts.keys().copied().collect();
        for (place, envelopes) in attempts {
            let is_first_send = self.send_attempt(place, envelopes, seen)?;
            refusal_is_conclusive &= is_first_send;
        }
        self.request = Some(Request { places, refusal_is_conclusive });
        Ok(())
    }

    /// Returns whether these envelopes are sent for the first time.
    fn send_attempt(
        &mut self,
        place: usize,
        sent: Vec<Envelope>,
        seen: &Observation,
    ) -> Judged<bool> {
        let call = &self.calls[place];
        let Call { intent, state, .. } = call;
        let Some(attempt) = &call.attempt else {
            return Err(Stop::breach("INT-4", format!("{intent} is sent while {state:?}")));
        };
        let is_new = !sent.iter().all(|envelope| attempt.envelopes.contains(envelope));
        if is_new && !attempt.envelopes.is_empty() {
            // The first attempt may still land, unless it has lost. A member that notices the loss
            // only now requeues the intent and builds it in one step.
            require!(
                self.is_too_old(call, attempt),
                "INT-18",
                "{intent} is built again while it is Published"
            );
            let is_oldest = self.to_publish.first().is_none_or(|&oldest| oldest > place);
            require!(is_oldest, "INT-3", "{intent} is built before an older intent");
            self.check_build(call, seen)?;
            self.move_to(place, State::Published, seen.log);
        }
        if is_new {
            self.check_attempt(&self.calls[place], &sent, seen.log)?;
        }

        let call = &mut self.calls[place];
        if let Some(attempt) = &mut call.attempt {
            attempt.delivery = Delivery::Pending;
            if is_new {
                call.last_build = sent[0].build;
                attempt.envelopes = sent;
            }
        }
        Ok(is_new)
    }

    /// A new attempt carries its call's change, for the epoch in which it was built.
    fn check_attempt(&self, call: &Call, sent: &[Envelope], log: &Log) -> Judged {
        let Call { intent, last_build, .. } = call;
        let epoch = call.attempt.as_ref().map_or(self.epoch, |attempt| attempt.epoch);
        let kinds: Vec<_> = sent.iter().map(|envelope| envelope.kind).collect();
        let (fits, rule) = match call.change {
            Change::Message => (kinds == [Kind::Message], "INT-2"),
            Change::Nothing => (false, "INT-17"),
            _ if kinds.len() > 1 => {
                let can_be_proposed = self.migrated && matches!(call.change, Change::Write(_));
                (can_be_proposed && kinds == [Kind::Proposal, Kind::Commit], "INT-20")
            }
            _ => (kinds == [Kind::Commit], "INT-2"),
        };
        require!(fits, rule, "{intent} is sent as {kinds:?}");
        for envelope in sent {
            let is_faithful = envelope.sender == self.name && envelope.change == call.change;
            require!(is_faithful, "INT-2", "an envelope of {intent} differs from its call");
            require!(envelope.epoch == epoch, "INT-3", "{intent} is not built for epoch {epoch}");
            // With a number that it has used, a member could take an old echo for this one.
            require!(
                envelope.build > *last_build,
                "INT-4",
                "the `build` of a new attempt of {intent} is {}, and must be above {last_build}",
                envelope.build
            );
            self.check_references(envelope, log)?;
        }
        Ok(())
    }

    /// A member that sweeps may do so in a commit that belongs to no call, and changes nothing itself.
    fn check_bare_sweep(&self, envelope: &Envelope, log: &Log) -> Judged {
        let only_sweeps = envelope.kind == Kind::Commit
            && envelope.sender == self.name
            && matches!(envelope.change, Change::Rotate | Change::Nothing)
            && !envelope.references.is_empty();
        require!(only_sweeps, "INT-2", "{} sent the unknown {}", self.name, envelope.intent);
        self.check_references(envelope, log)
    }

    /// A commit that references what its author does not hold would fail for no fault of the caller.
    fn check_references(&self, envelope: &Envelope, log: &Log) -> Judged {
        if envelope.kind != Kind::Commit {
            return Ok(());
        }
        for &at in &envelope.references {
            let proposal =
                log.get(at).filter(|entry| at <= self.cursor && entry.fate == Fate::Held);
            require!(
                proposal.is_some_and(|proposal| proposal.met_in == envelope.epoch),
                "INT-8",
                "{} references position {at}, where {} holds no proposal",
                envelope.intent,
                self.name
            );
        }
        Ok(())
    }
}
