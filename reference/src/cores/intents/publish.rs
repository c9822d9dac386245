//! From intents to requests, and what a reply proves.

use super::{Built, Config, Failure, Form, Group, Intent, IntentId, Queue, Shape, Stage, State};

/// How a request ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The node stored every envelope.
    Ok,
    /// The node declined an envelope, for this reason.
    Refused(String),
    /// A transport error: the node may have stored none, some or all.
    Unknown,
}

/// The request in flight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sending {
    id: IntentId,
    /// Whether a refusal would prove that nothing of the attempt is stored (INT-22).
    refusal_is_conclusive: bool,
}

impl<C, E: Clone + PartialEq> Queue<C, E> {
    /// Takes one publishing step, and returns the envelopes of the request that it starts, if any.
    /// Until [`reply`](Self::reply) ends that request, further steps do nothing.
    pub fn publish(&mut self, group: &mut impl Group<Change = C, Envelope = E>) -> Option<Vec<E>> {
        if self.sending.is_some() {
            return None;
        }

        // INT-21.
        let owed = |intent: &&Intent<C, E>| {
            matches!(intent.stage, Stage::Published { acknowledged: false, .. })
        };
        if let Some(intent) = self.intents.iter().find(owed) {
            self.sending = Some(Sending { id: intent.id, refusal_is_conclusive: false });
            return Some(intent.attempt().to_vec());
        }

        // INT-23.
        let mut published = self.intents.iter().filter(|intent| intent.state() == State::Published);
        if published.any(|intent| group.shape(&intent.change) != Shape::Message) {
            return None;
        }

        // INT-3.
        for intent in &mut self.intents {
            if intent.state() != State::ToPublish || group.shape(&intent.change) == Shape::Unknown {
                continue;
            }
            match intent.build(group, self.config) {
                Ok(stage) => intent.stage = stage,
                Err(failure) => {
                    intent.fail(failure, self.config.attempts);
                    return None;
                }
            }
            // Superseded and Processed hold nothing up (GRD-7, INT-17).
            if let Stage::Published { attempt, .. } = &intent.stage {
                let refusal_is_conclusive = attempt.len() == 1;
                self.sending = Some(Sending { id: intent.id, refusal_is_conclusive });
                return Some(attempt.clone());
            }
        }
        None
    }

    /// Ends the request in flight. Not even `Ok` makes an intent Committed: only its echo does.
    pub fn reply(&mut self, reply: Reply) {
        let attempts = self.config.attempts;
        let Some(Sending { id, refusal_is_conclusive }) = self.sending.take() else { return };
        if let (IntentId::RENEWAL, Reply::Refused(reason)) = (id, &reply) {
            // A second build would spend another key, so the renewal keeps its bytes. The refusal
            // counts against the intent that waits for it, whose caller is owed an answer.
            let waiting = self.intents.iter_mut().find(|intent| intent.state() == State::ToPublish);
            if let Some(intent) = waiting {
                intent.fail(Failure::Refused(reason.clone()), attempts);
            }
            return;
        }
        let Some(intent) = self.find(id) else { return };
        // The echo may have overtaken the reply.
        let Stage::Published { acknowledged, .. } = &mut intent.stage else { return };
        match reply {
            Reply::Ok => *acknowledged = true,
            Reply::Refused(reason) if refusal_is_conclusive => {
                intent.fail(Failure::Refused(reason), attempts);
            }
            Reply::Refused(_) | Reply::Unknown => {}
        }
    }

    /// Puts `commit`, which must do nothing but begin an epoch, ahead of every intent (INT-30). Call
    /// it when [`SpentKeys::needs_renewal`](super::SpentKeys::needs_renewal) says so. If a renewal
    /// is queued already, this does nothing.
    pub fn renew(&mut self, commit: C) {
        let id = IntentId::RENEWAL;
        if self.find(id).is_none() {
            let stage = Stage::ToPublish;
            self.put_back(Intent { id, change: commit, guard: None, failures: 0, stage });
        }
    }

    /// Forgets every ok reply whose echo has not come, so that its attempt is sent again. Call it
    /// after reading the log to its end: the node may have lost what it acknowledged (INT-31).
    pub fn doubt_replies(&mut self) {
        for intent in &mut self.intents {
            if let Stage::Published { acknowledged, .. } = &mut intent.stage {
                *acknowledged = false;
            }
        }
    }
}

impl<C, E> Intent<C, E> {
    /// The stage that follows ToPublish.
    fn build(
        &self,
        group: &mut impl Group<Change = C, Envelope = E>,
        config: Config,
    ) -> Result<Stage<E>, Failure> {
        // GRD-3. The commit applies only in the epoch of this reading, which makes the pair atomic.
        if let Some(guard) = &self.guard {
            let found = group.read(&self.change).map_err(|_| Failure::Unreadable)?;
            if !guard.matches(found.as_deref()) {
                return Ok(Stage::Superseded(found));
            }
        }
        // GRD-14. A peer could sweep a proposal past its guard.
        let form = match group.shape(&self.change) {
            Shape::Write { .. } if config.migrated && self.guard.is_none() => {
                Form::ProposalAndCommit
            }
            _ => Form::Single,
        };
        match group.build(self.id, &self.change, form) {
            Built::Envelopes(attempt) => Ok(Stage::Published { attempt, acknowledged: false }),
            Built::Nothing => Ok(Stage::Processed),
            Built::Failed(reason) => Err(Failure::BuildFailed(reason)),
        }
    }
}
