//! Counterexamples as text, diagrams and files.

mod diagram;
mod html;
mod mermaid;
mod svg;

use std::fmt;
use std::path::Path;

use itertools::Itertools;

pub use self::diagram::Diagram;
pub use self::html::{page, section};
use super::{Trace, Violation, itf};
use crate::check::UsageError;
use crate::define::in_words;

/// A kind of file that a counterexample can be written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A sequence diagram.
    Svg,
    /// The same in Mermaid, which GitHub draws.
    Mermaid,
    /// A self-contained page that goes step by step.
    Html,
    /// What Quint's and Apalache's tools read, and [`SavedTrace`](crate::SavedTrace) too.
    Itf,
}

const EXTENSIONS: [(&str, Format); 4] = [
    (".svg", Format::Svg),
    (".mmd", Format::Mermaid),
    (".html", Format::Html),
    (".itf.json", Format::Itf),
];

impl Format {
    /// The format that a file's name asks for.
    pub fn of(path: &Path) -> Result<Self, UsageError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        for (extension, format) in EXTENSIONS {
            if name.to_lowercase().ends_with(extension) {
                return Ok(format);
            }
        }
        let valid = EXTENSIONS.map(|(extension, _)| extension).into();
        Err(UsageError::Unknown { what: "extension in", name: name.into(), valid })
    }
}

impl Violation {
    /// The contents of a file that shows it.
    pub fn render(&self, format: Format) -> String {
        let diagram = Diagram::of(&self.trace, &self.caption());
        match format {
            Format::Svg => svg::draw(&diagram, "").into_string() + "\n",
            Format::Mermaid => mermaid::draw(&diagram),
            Format::Html => page(&self.title(), section(self, "trace", true)),
            Format::Itf => itf::write(self),
        }
    }

    fn title(&self) -> String {
        match self.requirements {
            [] => format!("Violated: {}", self.property),
            ids => format!("Violated: {} ({})", self.property, ids.join(", ")),
        }
    }

    /// What the property claims, and for whom that fails if the query names members.
    fn claim(&self) -> String {
        if self.concerns.is_empty() {
            return format!("{}.", self.about);
        }
        format!("{}. This violation concerns {}.", self.about, in_words(&self.concerns))
    }

    /// The lines above a diagram.
    fn caption(&self) -> [String; 3] {
        [self.title(), self.claim(), self.trace.origin()]
    }
}

impl Trace {
    fn origin(&self) -> String {
        let model = self.detail.model;
        let scenario = self.scenario;
        if !self.detail.members.is_empty() {
            let members = self.detail.members.iter().join("; ");
            return format!("Model {model}, mixed group, scenario {scenario}; {members}");
        }
        let off = self.detail.switches.iter().filter(|switch| switch.value == false);
        let off: Vec<_> = off.map(|switch| switch.key).collect();
        let off = if off.is_empty() { String::new() } else { format!("; off: {}", off.join(", ")) };
        let design = self.detail.design;
        format!("Model {model}, design {design}, scenario {scenario}{off}")
    }
}

/// A schedule that need not break anything, as SVG.
pub(crate) fn diagram(trace: &Trace) -> String {
    svg::draw(&Diagram::of(trace, &[trace.origin()]), "").into_string()
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.title(), self.claim())?;
        let options = textwrap::Options::new(100).initial_indent("  ").subsequent_indent("    ");
        for rule in &self.rules {
            writeln!(f, "{}", textwrap::fill(rule, &options))?;
        }
        self.trace.fmt(f)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "In the scenario {}:", self.scenario)?;
        if self.steps.is_empty() {
            writeln!(f, "      There is no step to show: this is the initial state.")?;
        }
        for (index, (step, changes)) in self.steps.iter().zip(&self.changes).enumerate() {
            writeln!(f, "{:>4}. {step}", index + 1)?;
            for line in changes {
                writeln!(f, "        {line}")?;
            }
        }
        if let Some(ending) = self.ending() {
            writeln!(f, "      {ending}")?;
        }
        writeln!(f, "Then:")?;
        for line in &self.outcome {
            writeln!(f, "        {line}")?;
        }
        Ok(())
    }
}
