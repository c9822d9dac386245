//! Collects the outputs of one step, and splits what would not fit in a frame (SUB-30).

use std::mem;

use super::{Envelope, Frame, Output, Topic};

pub(super) struct Outbox {
    frame_bytes: usize,
    outputs: Vec<Output>,
}

impl Outbox {
    pub(super) fn new(frame_bytes: usize) -> Self {
        Self { frame_bytes, outputs: Vec::new() }
    }

    pub(super) fn push(&mut self, output: Output) {
        self.outputs.push(output);
    }

    pub(super) fn send(&mut self, frame: Frame) {
        self.push(Output::Send(frame));
    }

    pub(super) fn send_envelopes(&mut self, tag: u64, envelopes: Vec<Envelope>) {
        self.send_split(
            envelopes,
            |envelope| envelope.payload.len(),
            |envelopes| Frame::Envelopes { tag, envelopes },
        );
    }

    pub(super) fn send_topics_live(&mut self, topics: Vec<Topic>) {
        self.send_split(topics, |topic| topic.as_bytes().len(), Frame::TopicsLive);
    }

    pub(super) fn has_frames(&self) -> bool {
        self.outputs.iter().any(|output| matches!(output, Output::Send(_)))
    }

    pub(super) fn into_outputs(self) -> Vec<Output> {
        self.outputs
    }

    /// No frame is empty (SUB-14), and an item that is larger than a frame travels alone.
    fn send_split<T>(
        &mut self,
        items: Vec<T>,
        size: impl Fn(&T) -> usize,
        frame: impl Fn(Vec<T>) -> Frame,
    ) {
        let mut batch = Vec::new();
        let mut bytes = 0_usize;
        for item in items {
            bytes = bytes.saturating_add(size(&item));
            if bytes > self.frame_bytes && !batch.is_empty() {
                self.send(frame(mem::take(&mut batch)));
                bytes = size(&item);
            }
            batch.push(item);
        }
        if !batch.is_empty() {
            self.send(frame(batch));
        }
    }
}
