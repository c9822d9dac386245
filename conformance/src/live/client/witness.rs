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
    ///
    /// The present group must be the judged one at `index`.
    pub(super) fn walk_the_witness(
        &mut self,
        index: usize,
        step: usize,
    ) -> Judged<(Vec<Epoch>, Vec<Message>)> {
        let end_of_setup = self.groups[index].end_of_setup;
        let view = self.groups[index].first_view.clone();
        let mut epoch = view.epoch;
        let mut messages = Vec::new();
        note_new(&mut messages, &view, epoch, epoch);
        let mut epochs = vec![Epoch { commit: None, view }];
        for entry in self.log()? {
            if entry.position <= end_of_setup {
                continue;
            }
            if entry.kind == ContentType::Commit && entry.epoch == epoch {
                let view = self.show_witness(step, Some(entry.position))?;
                note_new(&mut messages, &view, epoch, epoch);
                if view.epoch > epoch {
                    epoch = view.epoch;
                    epochs.push(Epoch { commit: Some(entry), view });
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
        Ok((epochs, messages))
    }

    fn show_witness(&mut self, step: usize, horizon: Option<u64>) -> Judged<View> {
        let horizon = horizon.unwrap_or(u64::MAX);
        self.gate(WITNESS).state().horizons.insert(self.group.clone(), horizon);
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
