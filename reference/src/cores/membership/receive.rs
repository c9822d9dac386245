//! What an envelope of the group's log means for a membership.

use super::{Group, Membership, Output, Owed, Queue, Roster, Standing, Stay, Stepped};
use crate::cores::intents::{self, Header, IntentId, Kind};

/// Whose an envelope is, as far as a member can tell without opening it.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// It is another member's, or nobody's.
    Other,
    /// It is the attempt of this intent.
    Echo(IntentId),
    /// It is the member's own, and tells it nothing new: the log has shown these bytes before, or
    /// they are from an earlier stay. Anyone can publish a copy of an envelope with its mark.
    Known,
    /// It is the member's own, and the member has no record of building it.
    Lost,
}

impl<M: Clone + Ord, W> Membership<M, W> {
    pub(super) fn receive<G: Group<Member = M, Welcome = W>>(
        &mut self,
        queue: &mut Queue<G>,
        group: &mut G,
        position: u64,
        envelope: &G::Envelope,
        has_own_mark: bool,
    ) -> Stepped<G> {
        if position <= queue.cursor() {
            return Ok(None);
        }
        let skip = intents::Input::Skip { position };
        let Some(header) = group.header(envelope) else {
            queue.step::<G>(skip)?;
            self.forget_sent_welcomes();
            return Ok(None);
        };
        let origin = match queue.attempt_with(envelope) {
            Some(intent) => Origin::Echo(intent),
            None if !has_own_mark => Origin::Other,
            None if header.epoch < self.stay.first_epoch => Origin::Known,
            None if group.has_echoed(envelope)? => Origin::Known,
            None => Origin::Lost,
        };
        if let Origin::Echo(_) = origin {
            group.note_echo(envelope)?;
        }

        let mut output = None;
        match origin {
            Origin::Known => {
                queue.step::<G>(skip)?;
            }
            Origin::Lost => {
                queue.step::<G>(skip)?;
                output = self.note_loss(header, group.epoch());
            }
            Origin::Echo(intent) if self.stay.may_have_used_a_lost_key(header) => {
                queue.step::<G>(skip)?;
                self.send_again::<G>(queue, intent)?;
            }
            Origin::Echo(_) | Origin::Other => {
                let epoch = group.epoch();
                let may_apply = header.kind == Kind::Commit && header.epoch == epoch;
                let before = may_apply.then(|| group.roster());
                queue.receive_if(group, position, envelope, |group, message| {
                    self.stay.lets_take_effect(&group.sender(message), header.epoch)
                })?;
                if let Some(before) = before
                    && group.epoch() > epoch
                {
                    output = self.note_commit(group, origin, &before, queue.config().window);
                }
            }
        }
        self.forget_sent_welcomes();
        Ok(output)
    }

    /// Acts on a commit that has just been applied to a group of the members in `before`.
    fn note_commit<G: Group<Member = M, Welcome = W>>(
        &mut self,
        group: &mut G,
        origin: Origin,
        before: &Roster<M>,
        window: u64,
    ) -> Option<Output<G::Envelope>> {
        // Only the echo shows that an Add has won its epoch, so its welcome is owed from here and no
        // sooner (MEM-5).
        if let Origin::Echo(intent) = origin
            && let Some((to, welcome)) = group.take_welcome()
        {
            self.outbox.push(Owed { intent, welcome, to, sent_to: Vec::new() });
        }

        let epoch = group.epoch();
        let after = group.roster();
        let departures = &mut self.stay.departures;
        for gone in before.iter().filter(|member| !after.contains(member)) {
            departures.push((gone.clone(), epoch));
        }
        // Nobody can read a message from before the window, so older departures decide nothing.
        departures.retain(|&(_, first_without)| first_without > epoch.saturating_sub(window));

        if after.contains(&group.own_member()) {
            return None;
        }
        self.stay.standing = Standing::Removed;
        Some(Output::Stopped(Standing::Removed))
    }

    /// Acts on an own envelope that the member has no record of, which it reads in `epoch`.
    fn note_loss<E>(&mut self, lost: Header, epoch: u64) -> Option<Output<E>> {
        match lost.kind {
            // The member can still read the log, since a message changes no shared state (MEM-26).
            Kind::Message => {
                self.stay.lost_epochs.insert(lost.epoch);
                Some(Output::MessageLost)
            }
            // The others act on it, and its author can neither decrypt nor rebuild it (MEM-23).
            Kind::Proposal | Kind::Commit if lost.epoch == epoch => {
                self.stay.standing = Standing::Forked;
                Some(Output::Stopped(Standing::Forked))
            }
            // Every member skips it.
            Kind::Proposal | Kind::Commit => None,
        }
    }

    /// Has a message built again whose echo does not prove that anyone could read it. If they could,
    /// they still show it once (INT-10), but the member can no longer say that it has failed.
    fn send_again<G: Group>(&mut self, queue: &mut Queue<G>, id: IntentId) -> Result<(), G::Error> {
        queue.step::<G>(intents::Input::Rebuild(id))?;
        if let Some(first) = &mut self.first_accounted_for {
            *first = IntentId(id.0 + 1).max(*first);
        }
        Ok(())
    }
}

impl<M: PartialEq> Stay<M> {
    /// Whether a message that `sender` built in `epoch` takes effect here.
    fn lets_take_effect(&self, sender: &M, epoch: u64) -> bool {
        // A sender that was removed first has been told that the message failed (MEM-20).
        let mut departures = self.departures.iter();
        let has_gone =
            departures.any(|(gone, first_without)| gone == sender && epoch < *first_without);
        // A member shows only the messages of its stays (MEM-3).
        epoch >= self.first_epoch && !has_gone
    }

    /// Whether an own envelope is a message that follows a lost one of its epoch. The member built it
    /// before it knew of the loss, perhaps with the key that readers have spent on the lost one (MEM-27).
    fn may_have_used_a_lost_key(&self, own: Header) -> bool {
        own.kind == Kind::Message && self.lost_epochs.contains(&own.epoch)
    }
}
