//! A failure of a live client, drawn as the models' counterexamples are.

use lockstep_model::Format;
use lockstep_model::define::Place;
use lockstep_model::internals::Diagram;

use crate::harness::{CaseResult, Requirement, Stroke};

impl CaseResult {
    /// The contents of a file that shows its diagram. There is none if it has no diagram, or for
    /// [`Format::Itf`], which holds the states of a model.
    pub fn render(&self, format: Format) -> Option<String> {
        let failure = self.failure.as_ref()?;
        let run = failure.diagram.as_ref()?;
        let title = match failure.broken {
            Some(id) => format!("Violated: {id}, in {}", self.id),
            None => format!("Failed: {}", self.id),
        };
        let mut caption = vec![title.clone()];
        caption.extend(failure.broken.and_then(Requirement::named).map(ToString::to_string));
        let mut outcome = Vec::new();
        for (label, text) in failure.details() {
            if matches!(label, "Expected" | "Actual") {
                outcome.push(format!("{label}: {}", crate::harness::json::excerpt(&text)));
            }
        }
        let names = run.steps.iter().filter_map(|strokes| Some(strokes.first()?.text.as_str()));
        let diagram = Diagram {
            title,
            caption,
            description: names.collect::<Vec<_>>().join("; "),
            parties: run.lanes.iter().map(ToString::to_string).collect(),
            steps: run.steps.iter().map(|strokes| strokes.iter().map(place).collect()).collect(),
            repeats_from: None,
            marked: run.marked,
            ending: Some(failure.message.clone()),
            outcome,
            footer: Vec::new(),
        };
        diagram.render(format)
    }
}

fn place(Stroke { from, to, is_lost, text }: &Stroke) -> (Place, String) {
    let place = if *is_lost { Place::lost(from, to) } else { Place::between(from, to) };
    (place, text.clone())
}
