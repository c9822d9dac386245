//! What reaches the members from elsewhere: the moves of the peer, and the envelopes of a stream.

use lockstep_model::models::intents::Position;
use lockstep_reference::subscribe::{Binding, Frame};
use lockstep_reference::wire::{ContentType, encode_frame};

use super::{MOMENT, Player, cannot};
use crate::areas::client_protocol::Action;
use crate::harness::{Judged, Stop};
use crate::live::client::history::Who;
use crate::live::client::monitor::WINDOW;
use crate::live::client::network::{Fate, Order, Scope};
use crate::live::client::replay::script::{PEER, PeerMove};

/// The message by which the stay that begins at `anchor` can be told.
pub(in crate::live::client::replay) fn marker(anchor: Position) -> String {
    format!("in the stay of {anchor}")
}

impl Player<'_, '_> {
    pub(super) fn move_peer(
        &mut self,
        step: usize,
        who: Who,
        moves: &PeerMove,
        end: Position,
    ) -> Judged {
        let earlier_end = self.stage.end_of_log()?;
        let expected = match moves {
            PeerMove::Commit { sweeps } => {
                self.commit(step, *sweeps)?;
                ContentType::Commit
            }
            PeerMove::Propose(write) => {
                self.begin_held(who, write.clone())?;
                self.store_held(who, 1)?;
                self.note(step, format!("{who} {write}, and its commit is held"));
                ContentType::Proposal
            }
            PeerMove::Message { text, is_repeated: true } => {
                self.begin_held(who, Action::send(text))?;
                self.store_held(who, 0)?;
                self.note(step, format!("{who} sends {text:?}, and gets no reply yet"));
                ContentType::Application
            }
            PeerMove::Message { text, is_repeated: false } => {
                self.stage.sync(who)?;
                self.stage.apply(who, Action::send(text))?;
                self.note(step, format!("{who} sends {text:?}"));
                ContentType::Application
            }
            // Even a client that resends after a lost reply builds again after a refusal.
            PeerMove::Repeat => {
                self.refuse_held(who)?;
                self.catch_request(who)?;
                self.store_held(who, 0)?;
                self.note(step, format!("{who} is told of a refusal, and sends a second attempt"));
                ContentType::Application
            }
            PeerMove::Garbage => {
                self.stage.store_garbage(ContentType::Application, self.epoch()?, 1)?;
                self.note(step, "the node is given bytes that nobody can open");
                ContentType::Application
            }
        };

        // A commit may come with a proposal of its own.
        let mut stored = self.stage.log()?;
        stored.retain(|entry| {
            entry.position > earlier_end
                && (entry.kind != ContentType::Proposal || expected != ContentType::Commit)
        });
        match &stored[..] {
            [entry] if entry.kind == expected => {
                let place = self.place(entry.position)?;
                self.note(step, format!("the node stores it as {place}"));
            }
            // INT-20 leaves that to the client.
            [] if expected == ContentType::Proposal => {
                return Err(cannot("the client does not send a write as a proposal and a commit"));
            }
            _ => {
                let count = stored.len();
                return Err(cannot(format!(
                    "{who} has published {count} envelopes in place of one"
                )));
            }
        }
        if expected == ContentType::Commit {
            self.stretch_epoch(step)?;
        }
        self.align(end)
    }

    fn commit(&mut self, step: usize, sweeps: bool) -> Judged {
        self.stage.sync(PEER)?;
        let value = self.stage.read(PEER)?.value;
        self.stage.apply(PEER, Action::Rename { name: format!("name of step {}", step + 1) })?;
        self.note(step, format!("{PEER} reads the log, and renames the group"));
        if !sweeps {
            return Ok(());
        }
        if self.stage.read(PEER)?.value != value {
            self.note(step, "its commit takes a pending write along");
            return Ok(());
        }
        self.has_declined = true;
        self.note(step, "unlike the model's peer, it leaves the pending proposals alone");
        self.record.caveats.push(format!(
            "The peer's client swept no proposal in step {}, where the model's peer does. So this says \
             nothing of a group with a client that sweeps.",
            step + 1
        ));
        Ok(())
    }

    /// Has a peer read the log, and then make a request that is held. It reads no further.
    fn begin_held(&mut self, who: Who, action: Action) -> Judged {
        self.stage.sync(who)?;
        let horizon = self.stage.end_of_log()?;
        {
            let plan = &mut self.stage.gate(who).state().plan;
            plan.sends = Some((Fate::Held, Scope::All));
            plan.horizon = Some(horizon);
        }
        self.stage.begin(who, action)?;
        self.run(who)?;
        self.catch_request(who)
    }

    fn catch_request(&mut self, who: Who) -> Judged {
        if !self.has_request(who) {
            self.sync(who)?;
        }
        if self.hold_request(who) { Ok(()) } else { Err(cannot(format!("{who} sends nothing"))) }
    }

    /// Adds commits to one that has just won, so that as many of the trace's commits as its window
    /// make as many real ones as the real window. A message is then too old exactly if the trace's is.
    pub(super) fn stretch_epoch(&mut self, step: usize) -> Judged {
        self.wins += 1;
        let Some(window) = self.script.window else { return Ok(()) };
        let further = WINDOW * self.wins / window - WINDOW * (self.wins - 1) / window - 1;
        if further == 0 {
            return Ok(());
        }
        let expected = self.epoch()? + further as u64;
        self.stage.sync(PEER)?;
        for number in 1..=further {
            let name = format!("name {number} after step {}", step + 1);
            self.stage.apply(PEER, Action::Rename { name })?;
        }
        if self.epoch()? != expected {
            return Err(cannot(format!("{PEER} does not bring the group to epoch {expected}")));
        }
        self.note(
            step,
            format!("{PEER} goes on to epoch {expected}, as the real window is {WINDOW} and not {window}"),
        );
        Ok(())
    }

    pub(super) fn mark_stay(&mut self, step: usize, anchor: Position) -> Judged {
        self.stage.sync(PEER)?;
        self.stage.apply(PEER, Action::send(marker(anchor)))?;
        self.note(step, format!("{PEER} sends a message, which shows whether this stay is begun"));
        self.align(anchor)
    }

    /// These streams carry no envelope but those that a cue gives them.
    pub(super) fn open_streams(&mut self) -> Judged {
        for who in self.script.listeners() {
            self.stage.stream(who)?;
            self.stage.gate(who).state().streams.withheld = Some(Vec::new());
        }
        Ok(())
    }

    pub(super) fn stream(&mut self, step: usize, who: Who, at: Position) -> Judged {
        self.catch_up(who)?;
        let position = self.positions[at.index()];
        if position == self.positions[at.index() - 1] {
            self.note(step, "the real log has no such envelope");
            return Ok(());
        }
        let gate = self.stage.gate(who).clone();
        let mut frame = None;
        self.stage.within(self.stage.limits.patience, |_| {
            let state = gate.state();
            let mut withheld = state.streams.withheld.iter().flatten();
            frame = withheld.find(|frame| carries(frame, position)).cloned();
            Ok(frame.is_some())
        })?;
        let Some(frame) = frame.filter(|_| self.stage.following(who).is_some()) else {
            return Err(cannot(format!("{who} has no open stream")));
        };

        let before = self.view(who)?;
        gate.state().streams.order(&Order::Inject(encode_frame(Binding::V3, &frame)));
        let place = self.place(position)?;
        self.note(step, format!("{who}'s stream carries {place} alone"));
        // Nothing says when a client has done with a frame that it rightly ignores.
        let is_readable = before.is_some();
        let before = before.unwrap_or_default();
        let has_shown = self.stage.within(MOMENT, |stage| {
            if !is_readable {
                return Ok(false);
            }
            let view = stage.read(who)?;
            Ok(view.streamed != before.streamed || view.messages != before.messages)
        })?;
        if has_shown {
            self.view(who)?;
            self.note(step, format!("{who} shows a message at once"));
            let message = format!("{who} shows a message that has come ahead of its turn");
            self.record.breaches.push(Stop::breach("INT-28", message));
        }
        Ok(())
    }
}

fn carries(frame: &Frame, position: u64) -> bool {
    matches!(frame, Frame::Envelopes { envelopes, .. }
    if envelopes.iter().any(|envelope| {
        envelope.position.id == position && envelope.topic.as_bytes().starts_with(&[0])
    }))
}
