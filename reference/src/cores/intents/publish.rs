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

impl<C, E: Clone + PartialEq, P> Queue<C, E, P> {
    /// Takes one publishing step, and returns the envelopes of the request that it starts, if any.
    pub(super) fn publish(
        &mut self,
        group: &mut impl Group<Change = C, Envelope = E>,
    ) -> Option<Vec<E>> {
        if self.sending.is_some() {
            return None;
        }

        // An attempt without an ok reply may be in the log all the same. A new build could then take
        // effect twice, so the same bytes go out again (INT-21).
        if let Some(intent) = self.intents.iter().find(|intent| intent.is_unacknowledged()) {
            self.sending = Some(Sending { id: intent.id, refusal_is_conclusive: false });
            return Some(intent.attempt().to_vec());
        }

        // An MLS library holds one pending commit, and a build would replace it (INT-23).
        let mut published = self.intents.iter().filter(|intent| intent.state() == State::Published);
        if published.any(|intent| group.shape(&intent.change) != Shape::Message) {
            return None;
        }

        // Whatever is Published now is a message.
        let has_aged_message = self.intents.iter().flat_map(Intent::attempt).any(|envelope| {
            group.header(envelope).is_some_and(|header| header.epoch < group.epoch())
        });

        // Oldest first, so that changes are built in the order of their calls (INT-3).
        for intent in &mut self.intents {
            if intent.state() != State::ToPublish || group.shape(&intent.change) == Shape::Unknown {
                continue;
            }
            // A message of an earlier epoch may turn out too old where this one is not, and its
            // second build would then come last (INT-33).
            if has_aged_message && group.shape(&intent.change) == Shape::Message {
                return None;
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

    pub(super) fn reply(&mut self, reply: Reply) {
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

    pub(super) fn renew(&mut self, commit: C) {
        let id = IntentId::RENEWAL;
        // The number is free again once the last renewal has ended.
        self.intents.retain(|intent| intent.id != id || !intent.state().is_final());
        if self.find(id).is_none() {
            let stage = Stage::ToPublish;
            self.put_back(Intent { id, change: commit, guard: None, failures: 0, stage });
        }
    }

    /// Forgets every ok reply whose echo has not come, so that its attempt is sent again.
    pub(super) fn doubt_replies(&mut self) {
        for intent in &mut self.intents {
            if let Stage::Published { acknowledged, .. } = &mut intent.stage {
                *acknowledged = false;
            }
        }
    }
}

impl<C, E> Intent<C, E> {
    fn is_unacknowledged(&self) -> bool {
        matches!(self.stage, Stage::Published { acknowledged: false, .. })
    }

    /// The stage that follows ToPublish.
    fn build(
        &self,
        group: &mut impl Group<Change = C, Envelope = E>,
        config: Config,
    ) -> Result<Stage<E>, Failure> {
        // The commit applies only in the epoch of this reading, which makes the pair atomic (GRD-3).
        if let Some(guard) = &self.guard {
            let found = group.read(&self.change).map_err(|_| Failure::Unreadable)?;
            if !guard.matches(found.as_deref()) {
                return Ok(Stage::Superseded(found));
            }
        }
        // A guarded write is never a proposal, which a peer could sweep past its guard (GRD-14).
        let form = match group.shape(&self.change) {
            Shape::Write { .. } if config.migrated && self.guard.is_none() => {
                Form::ProposalAndCommit
            }
            _ => Form::Single,
        };
        // An author that runs libxmtp cannot resolve a reference to its own proposal, and forks. So
        // a commit references none (INT-26).
        let sweep = [];
        match group.build(self.id, &self.change, form, &sweep) {
            Built::Envelopes(attempt) => Ok(Stage::Published { attempt, acknowledged: false }),
            Built::Nothing => Ok(Stage::Processed),
            Built::Failed(reason) => Err(Failure::BuildFailed(reason)),
        }
    }
}
