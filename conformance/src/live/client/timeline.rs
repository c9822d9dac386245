//! What the stage and the gates see happen, in order, for the diagram of a failure.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::history::Who;
use crate::harness::{Diagram, Failure, Stroke};

/// The name of the node's lane.
pub(super) const NODE: &str = "node";

/// It records nothing until it is resumed, so a setup is not drawn.
#[derive(Clone, Default)]
pub(super) struct Timeline(Arc<Mutex<Recording>>);

#[derive(Default)]
struct Recording {
    is_on: bool,
    /// The strokes of each step, and how often each came in a row.
    steps: Vec<Vec<(Stroke, usize)>>,
}

impl Timeline {
    pub(super) fn pause(&self) {
        self.recording().is_on = false;
    }

    pub(super) fn resume(&self) {
        self.recording().is_on = true;
    }

    pub(super) fn begin_step(&self, lane: Who, text: String) {
        let mut recording = self.recording();
        if recording.is_on {
            recording.steps.push(vec![(Stroke { from: lane, to: lane, is_lost: false, text }, 1)]);
        }
    }

    pub(super) fn note(&self, lane: Who, text: String) {
        self.arrow(lane, lane, text);
    }

    pub(super) fn arrow(&self, from: Who, to: Who, text: String) {
        self.draw(Stroke { from, to, is_lost: false, text });
    }

    pub(super) fn lost_arrow(&self, from: Who, to: Who, text: String) {
        self.draw(Stroke { from, to, is_lost: true, text });
    }

    /// The run so far, with `failure` at the step that it names.
    pub(super) fn diagram(&self, members: &[Who], failure: &Failure) -> Option<Diagram> {
        let mut steps: Vec<Vec<_>> = Vec::new();
        for strokes in &self.recording().steps {
            steps.push(strokes.iter().map(counted).collect());
        }
        let last = steps.len().checked_sub(1)?;
        let number = failure.step.as_ref().and_then(|step| step.split(':').next()?.parse().ok());
        // The steps of a later group's setup are drawn as one, which is then the last.
        let marked =
            number.and_then(|number: usize| number.checked_sub(1)).unwrap_or(last).min(last);
        let lane = lane_of(&failure.message, members.iter().copied());
        let text = match failure.broken {
            Some(id) => format!("BREAKS {id}: {}", failure.message),
            None => format!("FAILS: {}", failure.message),
        };
        steps[marked].push(Stroke { from: lane, to: lane, is_lost: false, text });
        Some(Diagram { lanes: [members, &[NODE]].concat(), steps, marked: Some(marked) })
    }

    fn draw(&self, stroke: Stroke) {
        let mut recording = self.recording();
        let Recording { is_on: true, steps } = &mut *recording else { return };
        let Some(strokes) = steps.last_mut() else { return };
        match strokes.last_mut() {
            Some((last, times)) if *last == stroke => *times += 1,
            _ => strokes.push((stroke, 1)),
        }
    }

    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The member that a sentence begins with, or else the node.
pub(super) fn lane_of(sentence: &str, mut members: impl Iterator<Item = Who>) -> Who {
    members.find(|who| sentence.starts_with(who)).unwrap_or(NODE)
}

fn counted((stroke, times): &(Stroke, usize)) -> Stroke {
    let mut stroke = stroke.clone();
    if *times > 1 {
        stroke.text += &format!(" ({times} times)");
    }
    stroke
}
