//! A run of a live client, as a sequence diagram.

use std::fmt;

use serde::Serialize;

/// The columns from one lane to the next, in the text form.
const LANE: usize = 6;

/// What happened in a case that failed. It displays as lanes of text.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagram {
    /// The members, and then the node.
    pub lanes: Vec<&'static str>,
    /// What happened during each step, from step 1 on. A step's first stroke names it.
    pub steps: Vec<Vec<Stroke>>,
    /// The index of the step that the failure names.
    pub marked: Option<usize>,
}

/// An arrow, or a note on one lane if it ends where it begins.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stroke {
    /// The lane where it begins.
    pub from: &'static str,
    /// The lane where it ends.
    pub to: &'static str,
    /// Whether it does not arrive.
    pub is_lost: bool,
    /// Its label.
    pub text: String,
}

impl Diagram {
    fn column(&self, lane: &str) -> usize {
        LANE * self.lanes.iter().position(|&other| other == lane).unwrap_or(0) + 2
    }

    fn picture(&self, stroke: &Stroke) -> String {
        let mut row = vec![' '; LANE * self.lanes.len()];
        for lane in &self.lanes {
            row[self.column(lane)] = '|';
        }
        let from = self.column(stroke.from);
        let to = self.column(stroke.to);
        row[from.min(to)..from.max(to)].fill('-');
        row[to] = match (stroke.is_lost, to > from) {
            (true, _) => 'x',
            (false, true) => '>',
            (false, false) => '<',
        };
        row[from] = 'o';
        row.into_iter().collect()
    }
}

impl fmt::Display for Diagram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.lanes.iter().map(|lane| format!("{lane:^5}")).collect();
        writeln!(f, "{}", names.join(" ").trim_end())?;
        for (index, strokes) in self.steps.iter().enumerate() {
            for (nth, stroke) in strokes.iter().enumerate() {
                let mark = if self.marked == Some(index) { "!" } else { " " };
                let number = if nth == 0 { format!("{}.", index + 1) } else { String::new() };
                writeln!(f, "{}{mark}{number:>4} {}", self.picture(stroke), stroke.text)?;
            }
        }
        Ok(())
    }
}
