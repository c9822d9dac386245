//! From the log to results.

use serde::{Deserialize, Serialize};

use super::{Failure, Group, Header, IntentId, Kind, Queue, Stage, Staged, State};

/// The reason for which a commit is rejected if it references a proposal that is not held (REG-20).
pub(crate) const MISSING_PROPOSAL: &str = "MissingProposal";

/// A proposal of the current epoch, which a commit may reference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Held<P> {
    pub(super) proposal: P,
    /// The intent that it is an attempt of, if it is this member's.
    own: Option<IntentId>,
}

/// Whether an envelope that a stream has brought wakes a sync. It never does more.
///
/// It may be ahead of its turn, and only its place in the log tells whether a commit wins its epoch
/// (INT-13) or a message is too old to show (INT-28).
pub(crate) fn stream_wakes_sync(cursor: u64, position: u64) -> bool {
    position > cursor
}

impl<C, E: Clone + PartialEq, P> Queue<C, E, P> {
    /// The cursor moves last, so after a passing failure the envelope is tried again (INT-12).
    /// A message is shown only if it passes `takes_effect`.
    pub(crate) fn receive_if<G: Group<Change = C, Envelope = E, Proposal = P>>(
        &mut self,
        group: &mut G,
        position: u64,
        envelope: &E,
        takes_effect: impl Fn(&G, &G::Message) -> bool,
    ) -> Result<(), G::Error> {
        if position <= self.cursor {
            return Ok(());
        }
        if let Some(Header { kind, epoch }) = group.header(envelope) {
            let echo = self.intents.iter().find(|intent| intent.attempt().contains(envelope));
            let own = echo.map(|intent| intent.id);
            let age = group.epoch().checked_sub(epoch);
            let is_current = age == Some(0);
            // Peers read a message that is exactly `window` epochs old, so its sender must count it
            // as read too (INT-9, INT-27).
            let is_readable = age.is_some_and(|age| age <= self.config.window);
            match kind {
                Kind::Message if is_readable => {
                    show_once(group, envelope, echo.map(|intent| &intent.change), takes_effect)?;
                    self.resolve(own, Stage::Committed);
                }
                // An own proposal is held like a peer's, because a peer may sweep it (INT-24).
                Kind::Proposal if is_current => {
                    if let Some(proposal) = group.open_proposal(position, envelope, own)? {
                        self.held.push(Held { proposal, own });
                    }
                }
                Kind::Commit if is_current => self.commit(group, position, envelope, own)?,
                // Nobody could use it, so it is built again, at no cost (INT-7, INT-9).
                Kind::Message | Kind::Commit => self.resolve(own, Stage::ToPublish),
                // The commit of its attempt follows, and decides the intent.
                Kind::Proposal => {}
            }
        }
        self.cursor = position;
        Ok(())
    }

    /// Applies a commit of the current epoch, if it is valid and references only proposals that are
    /// held (INT-8). Every member judges alike, so an own commit that fails has failed (INT-19).
    fn commit<G: Group<Change = C, Envelope = E, Proposal = P>>(
        &mut self,
        group: &mut G,
        position: u64,
        envelope: &E,
        own: Option<IntentId>,
    ) -> Result<(), G::Error> {
        let (commit, references) = match group.open_commit(envelope, own, self.proposals())? {
            Staged::Valid { commit, references } => (commit, references),
            Staged::Invalid(reason) => {
                self.resolve(own, Stage::Error(Failure::Invalid(reason)));
                return Ok(());
            }
        };
        let mut proposals = Vec::new();
        let mut swept = Vec::new();
        for reference in &references {
            let mut held = self.held.iter();
            let Some(held) = held.find(|held| G::reference(&held.proposal) == reference) else {
                self.resolve(own, Stage::Error(Failure::Invalid(MISSING_PROPOSAL.into())));
                return Ok(());
            };
            proposals.push(&held.proposal);
            swept.push(held.own);
        }

        group.apply(position, commit, &proposals)?;
        // A proposal is valid only in the epoch that has just ended.
        self.held.clear();
        // An own commit takes effect here, at its echo, and no sooner (INT-6).
        self.resolve(own, Stage::Committed);
        // A swept write has taken effect although its own commit will lose (INT-25).
        for own in swept {
            self.resolve(own, Stage::Committed);
        }
        Ok(())
    }

    /// Ends the attempt of the intent that an envelope belongs to, if it is one of this member's
    /// and is still Published.
    pub(super) fn resolve(&mut self, own: Option<IntentId>, stage: Stage<E>) {
        if let Some(id) = own
            && let Some(intent) = self.find(id)
            && intent.state() == State::Published
        {
            intent.stage = stage;
        }
    }
}

/// Several attempts of one message may be readable, and only the first is shown (INT-10).
fn show_once<G: Group>(
    group: &mut G,
    envelope: &G::Envelope,
    own: Option<&G::Change>,
    takes_effect: impl Fn(&G, &G::Message) -> bool,
) -> Result<(), G::Error> {
    if let Some(message) = group.open_message(envelope, own)?
        && takes_effect(group, &message)
        && !group.has_shown(&message)?
    {
        group.show(message)?;
    }
    Ok(())
}
