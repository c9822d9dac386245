//! The witness reads the log a little at a time, which reveals what its envelopes held.

use lockstep_reference::wire::ContentType;

use super::history::{Epoch, Message, Who};
use super::stage::Stage;
use crate::areas::client_protocol::{Action, View};
use crate::harness::Judged;

/// Sends nothing, and reads the log only after the case.
pub(super) const WITNESS: Who = "witness";

impl Stage<'_> {
    /// Stops the witness at each commit, so that every value that the group held is seen, and around
    /// each message of an earlier epoch. So every text that it shows has one epoch that it can be of.
    pub(super) fn walk_the_witness(&mut self, step: usize) -> Judged<Vec<Message>> {
        let mut epoch = self.epochs[0].view.epoch;
        let mut messages = Vec::new();
        note_new(&mut messages, &self.epochs[0].view, epoch, epoch);
        for entry in self.log()? {
            if entry.position <= self.end_of_setup {
                continue;
            }
            if entry.kind == ContentType::Commit && entry.epoch == epoch {
                let view = self.show_witness(step, Some(entry.position))?;
                note_new(&mut messages, &view, epoch, epoch);
                if view.epoch > epoch {
                    epoch = view.epoch;
                    self.epochs.push(Epoch { commit: Some(entry), view });
                }
            } else if entry.kind == ContentType::Application
                && entry.sender.is_some()
                && entry.epoch < epoch
            {
                let before = self.show_witness(step, Some(entry.position - 1))?;
                note_new(&mut messages, &before, epoch, epoch);
                let after = self.show_witness(step, Some(entry.position))?;
                note_new(&mut messages, &after, entry.epoch, epoch);
            }
        }
        let last = self.show_witness(step, None)?;
        note_new(&mut messages, &last, epoch, epoch);
        Ok(messages)
    }

    fn show_witness(&mut self, step: usize, horizon: Option<u64>) -> Judged<View> {
        self.gate(WITNESS).state().plan.horizon = horizon;
        self.run_during(step, WITNESS, Action::Sync)?;
        self.read(WITNESS)
    }
}

fn note_new(messages: &mut Vec<Message>, view: &View, built_in: u64, stored_in: u64) {
    for text in &view.messages {
        if messages.iter().all(|message| message.text != *text) {
            messages.push(Message { text: text.clone(), built_in, stored_in });
        }
    }
}
