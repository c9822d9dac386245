//! From the log to results.

use super::{Failure, Group, Header, IntentId, Kind, Queue, Stage, State, Verdict};

impl<C, E: Clone + PartialEq> Queue<C, E> {
    /// Processes the next envelope of the log. Positions ascend, and may have holes.
    ///
    /// Never pass an envelope that a stream brought ahead of its turn: take it as the cue to fetch
    /// the log from the cursor (INT-13, INT-28). After an error nothing has changed, and the same
    /// envelope must be tried again (INT-12).
    pub fn receive<G: Group<Change = C, Envelope = E>>(
        &mut self,
        group: &mut G,
        position: u64,
        envelope: &E,
    ) -> Result<(), G::Error> {
        if position <= self.cursor {
            return Ok(());
        }
        if let Some(Header { kind, epoch }) = group.header(envelope) {
            let echo = self.intents.iter().find(|intent| intent.attempt().contains(envelope));
            let own = echo.map(|intent| intent.id);
            let age = group.epoch().checked_sub(epoch);
            let current = age == Some(0);
            let readable = age.is_some_and(|age| age <= self.config.window);
            match (kind, own) {
                // INT-9 and INT-27.
                (Kind::Message, Some(id)) if readable => self.resolve(id, Stage::Committed),
                (Kind::Message, None) if readable => group.show(position, envelope)?,
                // INT-8 and INT-24.
                (Kind::Proposal, _) if current => group.hold(position, envelope, own)?,
                (Kind::Commit, _) if current => {
                    self.commit(group.apply(position, envelope, own)?, own)
                }
                // INT-7 and INT-9: nobody could use it, so it is built again, at no cost.
                (Kind::Commit | Kind::Message, Some(id)) => self.resolve(id, Stage::ToPublish),
                (Kind::Proposal, _) | (_, None) => {}
            }
        }
        self.cursor = position;
        Ok(())
    }

    fn commit(&mut self, verdict: Verdict, own: Option<IntentId>) {
        match (verdict, own) {
            // INT-6 and INT-25.
            (Verdict::Applied { swept }, _) => {
                swept.into_iter().chain(own).for_each(|id| self.resolve(id, Stage::Committed));
            }
            // INT-19.
            (Verdict::Rejected(reason), Some(id)) => {
                self.resolve(id, Stage::Error(Failure::Invalid(reason)));
            }
            (Verdict::Rejected(_), None) => {}
        }
    }

    /// Ends the attempt of a Published intent.
    fn resolve(&mut self, id: IntentId, stage: Stage<E>) {
        if let Some(intent) = self.find(id).filter(|intent| intent.state() == State::Published) {
            intent.stage = stage;
        }
    }
}
