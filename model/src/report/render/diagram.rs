//! What a sequence diagram shows, whatever it is drawn with.

use super::{Format, mermaid, page, svg};
use crate::define::Place;
use crate::report::Trace;

/// A sequence diagram, of a model's schedule or of a run of real software.
#[derive(Clone, Debug, Default)]
pub struct Diagram {
    /// What a browser calls it.
    pub title: String,
    /// The lines above it. The first is bold.
    pub caption: Vec<String>,
    /// Its steps in words, for a reader who cannot see it.
    pub description: String,
    /// The lanes in order.
    pub parties: Vec<String>,
    /// What each step draws on the lanes.
    pub steps: Vec<Vec<(Place, String)>>,
    /// The index of the step from which the schedule repeats for ever.
    pub repeats_from: Option<usize>,
    /// The index of a step to mark as the one that went wrong.
    pub marked: Option<usize>,
    /// A bold line below it.
    pub ending: Option<String>,
    /// The lines below that.
    pub outcome: Vec<String>,
    /// The last lines, which are faint.
    pub footer: Vec<String>,
}

impl Diagram {
    pub(super) fn of(trace: &Trace) -> Self {
        Self {
            title: trace.origin(),
            caption: Vec::new(),
            description: trace.steps.join(" "),
            parties: trace.detail.parties.clone(),
            steps: trace.detail.strokes.clone(),
            repeats_from: trace.repeats_from,
            marked: None,
            ending: trace.ending(),
            outcome: trace.outcome.clone(),
            footer: Vec::new(),
        }
    }

    /// The contents of a file that shows it. An ITF file holds states, which a diagram lacks.
    pub fn render(&self, format: Format) -> Option<String> {
        match format {
            Format::Svg => Some(svg::draw(self, "").into_string() + "\n"),
            Format::Mermaid => Some(mermaid::draw(self)),
            Format::Html => {
                Some(page(&self.title, maud::html! { figure { (svg::draw(self, "")) } }))
            }
            Format::Itf => None,
        }
    }
}
