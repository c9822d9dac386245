//! Counterexamples and witnesses as text, diagrams and files.

mod diagram;
mod dossier;
mod html;
mod mermaid;
mod svg;

use std::fmt;
use std::path::Path;

use itertools::Itertools;

pub use self::diagram::Diagram;
pub use self::dossier::dossier;
use self::html::{page, section};
use super::{Trace, Violation, Witness, itf};
use crate::check::UsageError;
use crate::define::in_words;

/// A kind of file that a counterexample or a witness can be written as.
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

/// A schedule with what it shows.
pub(super) struct Exhibit<'a> {
    pub(super) title: String,
    pub(super) claim: String,
    pub(super) property: &'static str,
    pub(super) expression: Option<&'a str>,
    pub(super) trace: &'a Trace,
    rules: &'a [String],
    is_violation: bool,
}

impl Violation {
    /// The contents of a file that shows it.
    pub fn render(&self, format: Format) -> String {
        self.exhibit().render(format)
    }

    fn exhibit(&self) -> Exhibit<'_> {
        let title = match self.requirements {
            [] => format!("Violated: {}", self.property),
            ids => format!("Violated: {} ({})", self.property, ids.join(", ")),
        };
        let mut claim = self.expression.clone().unwrap_or_else(|| format!("{}.", self.about));
        if !self.concerns.is_empty() {
            claim += &format!(" This violation concerns {}.", in_words(&self.concerns));
        }
        Exhibit {
            title,
            claim,
            property: self.property,
            expression: self.expression.as_deref(),
            trace: &self.trace,
            rules: &self.rules,
            is_violation: true,
        }
    }
}

impl Witness {
    /// The contents of a file that shows it.
    pub fn render(&self, format: Format) -> String {
        self.exhibit().render(format)
    }

    fn exhibit(&self) -> Exhibit<'_> {
        let (title, claim) = match &self.expression {
            Some(expression) => ("Found: a run to this state".into(), expression.clone()),
            None => (format!("Allowed: {}", self.name), format!("{}.", self.about)),
        };
        Exhibit {
            title,
            claim,
            property: self.name,
            expression: self.expression.as_deref(),
            trace: &self.trace,
            rules: &[],
            is_violation: false,
        }
    }
}

impl Exhibit<'_> {
    fn render(&self, format: Format) -> String {
        let mut diagram = self.diagram();
        diagram.caption = vec![self.title.clone(), self.claim.clone(), self.trace.origin()];
        diagram.footer = self.trace.footer();
        match format {
            Format::Svg => svg::draw(&diagram, "").into_string() + "\n",
            Format::Mermaid => mermaid::draw(&diagram),
            Format::Html => page(&self.title, section(self)),
            Format::Itf => itf::write(self),
        }
    }

    /// The steps and how they end, with nothing above or below that.
    fn diagram(&self) -> Diagram {
        let trace = self.trace;
        let mut diagram = Diagram { title: self.title.clone(), ..Diagram::of(trace) };
        // A schedule that never comes to its goal has no one step to blame.
        if trace.repeats_from.is_none() {
            diagram.marked = trace.steps.len().checked_sub(1);
        }
        diagram.ending = Some(self.ending());
        if !trace.compared.is_empty() {
            diagram.outcome = trace.compared.clone();
        }
        diagram
    }

    /// The sentence that stands between the steps and the values.
    fn ending(&self) -> String {
        let ending = match (self.trace.ending(), self.trace.steps.len(), self.is_violation) {
            (Some(for_ever), ..) => for_ever,
            (None, 0, true) => "The first state breaks it.".into(),
            (None, 0, false) => "The first state is one.".into(),
            (None, last, true) => format!("Step {last} breaks it."),
            (None, last, false) => format!("Step {last} reaches it."),
        };
        if self.trace.compared.is_empty() { ending } else { ending + " These values show it:" }
    }
}

impl Trace {
    pub(super) fn origin(&self) -> String {
        let model = self.detail.model;
        if !self.detail.members.is_empty() {
            let members = self.detail.members.iter().join("; ");
            return format!("Model {model}, mixed group; {members}");
        }
        let off = self.detail.switches.iter().filter(|switch| switch.value == false);
        let off: Vec<_> = off.map(|switch| switch.key).collect();
        let label = &self.detail.label;
        if off.iter().all(|key| label.contains(key)) {
            return format!("Model {model}, design {label}");
        }
        format!("Model {model}, design {label}; off: {}", off.join(", "))
    }

    /// What it takes to get this schedule again.
    fn footer(&self) -> Vec<String> {
        let mut lines = vec![format!("Bounds: {}", self.bounds())];
        lines.extend(self.command.iter().map(|command| format!("Command: {command}")));
        lines
    }
}

/// A schedule that need not break anything, as SVG.
pub(crate) fn diagram(trace: &Trace) -> String {
    let caption = vec![trace.origin(), format!("Bounds: {}", trace.bounds())];
    svg::draw(&Diagram { caption, ..Diagram::of(trace) }, "").into_string()
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.exhibit().fmt(f)
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.exhibit().fmt(f)
    }
}

impl fmt::Display for Exhibit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.title, self.claim)?;
        let options = textwrap::Options::new(100).initial_indent("  ").subsequent_indent("    ");
        for rule in self.rules {
            writeln!(f, "{}", textwrap::fill(rule, &options))?;
        }
        self.trace.fmt(f)?;
        if !self.trace.compared.is_empty() {
            writeln!(f, "These values show it:")?;
        }
        for line in &self.trace.compared {
            writeln!(f, "        {line}")?;
        }
        match &self.trace.command {
            Some(command) => writeln!(f, "To see it alone: {command}"),
            None => Ok(()),
        }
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
