//! What `check` and `simulate` print.

use std::fmt::{self, Display, Formatter};

use super::{count, heading, list_bounds, paragraph, table};
use crate::check::{Need, Verdict};
use crate::report::{PropertyResult, Report, Violation};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.write_opening(f)?;
        self.write_findings(f, &[])
    }
}

/// A report as text in two parts, of which the first comes while the search goes on.
#[cfg(feature = "cli")]
pub(crate) enum Part<'a> {
    /// The bounds, and the one violation of an early report.
    First(&'a Report),
    /// What the whole report has besides that violation.
    Rest { whole: &'a Report, first: &'a Report },
}

#[cfg(feature = "cli")]
impl Display for Part<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::First(first) => {
                first.write_opening(f)?;
                for violation in &first.violations {
                    write!(f, "\n{violation}")?;
                }
                writeln!(f, "\nThe search goes on for the other properties.")
            }
            Self::Rest { whole, first } => whole.write_findings(f, &first.violations),
        }
    }
}

impl Report {
    fn write_opening(&self, f: &mut Formatter) -> fmt::Result {
        heading(f, self.model, &self.design_label, &self.members)?;
        if self.members.is_empty() && !self.switches_off.is_empty() {
            writeln!(f, "Off: {}", self.switches_off.join(", "))?;
        }
        self.write_focus(f)?;
        list_bounds(f, &self.bounds)?;
        for note in &self.notes {
            writeln!(f, "{note}")?;
        }
        Ok(())
    }

    /// A property of which a counterexample was `shown` gets another only if that is shorter.
    fn write_findings(&self, f: &mut Formatter, shown: &[Violation]) -> fmt::Result {
        for witness in &self.witnesses {
            write!(f, "\n{witness}")?;
        }
        for violation in &self.violations {
            let is_shown = shown.iter().any(|it| {
                it.property == violation.property
                    && it.trace.steps.len() <= violation.trace.steps.len()
            });
            if !is_shown {
                write!(f, "\n{violation}")?;
            }
        }
        if self.expression.is_none() {
            self.write_properties(f)?;
        }
        // A run that answers the question leaves nothing to doubt.
        if self.expression.is_none() || (self.violations.is_empty() && self.witnesses.is_empty()) {
            self.write_unreached(f)?;
        }
        self.write_verdict(f)
    }

    pub(super) fn write_focus(&self, f: &mut Formatter) -> fmt::Result {
        match self.concerning {
            Some(member) => writeln!(f, "Only the violations that concern {member} count."),
            None => Ok(()),
        }
    }

    fn write_properties(&self, f: &mut Formatter) -> fmt::Result {
        let mut rows = Vec::new();
        for result in &self.properties {
            rows.push([result.property.into(), self.verdict_text(result)]);
        }
        for witness in &self.witnesses {
            rows.push([witness.name.into(), "is possible, as shown above".into()]);
        }
        write!(f, "\n{}", table("  ", &rows))
    }

    fn verdict_text(&self, result: &PropertyResult) -> String {
        if result.verdict != Verdict::Holds || result.witnessed {
            result.verdict.to_string()
        } else if self.properties.iter().any(|other| other.witnessed) {
            "untested: these bounds do not reach its witness".into()
        } else {
            "holds, with no witness to show that it was put to the test".into()
        }
    }

    /// Says what the verdict does not cover.
    fn write_unreached(&self, f: &mut Formatter) -> fmt::Result {
        if self.wider_walks > 0 && self.violations.is_empty() {
            let walks = count(self.wider_walks as usize);
            writeln!(f, "\nBeyond these bounds, {walks} random walks broke nothing either.")?;
        }
        if !self.never_taken.is_empty() || !self.unused_switches.is_empty() {
            writeln!(f)?;
        }
        if !self.never_taken.is_empty() {
            let names = self.never_taken.join(", ");
            f.write_str(&paragraph(&format!("Branches never taken: {names}.")))?;
        }
        if !self.unused_switches.is_empty() {
            let names = self.unused_switches.join(", ");
            let unused = format!("Unused switches, which are off and changed no step: {names}.");
            f.write_str(&paragraph(&unused))?;
        }
        for Need { switch, member, set, .. } in &self.needs {
            let switch = member.map_or(switch.to_string(), |member| format!("{member}'s {switch}"));
            if set.is_empty() {
                writeln!(f, "No scenario of this model was seen to make {switch} act.")?;
            } else {
                writeln!(f, "To put {switch} to the test, add --set {}", set.join(" --set "))?;
            }
        }
        Ok(())
    }

    fn write_verdict(&self, f: &mut Formatter) -> fmt::Result {
        match (self.found, self.verdict) {
            (Some(_), Verdict::Holds) => write!(f, "\nfound")?,
            (Some(_), Verdict::Violated) => write!(f, "\nnot found")?,
            (_, verdict) => write!(f, "\n{verdict}")?,
        }
        if let Some(member) = self.concerning {
            write!(f, " for {member}")?;
        }
        write!(f, ": {} states", count(self.states))?;
        if let Some(walks) = self.walks {
            write!(f, " on {} walks", count(walks as usize))?;
        }
        write!(f, ", to depth {}, in {:.1} s", self.depth, self.seconds)?;
        match self.cut_off {
            Some(reason) => writeln!(f, "; {reason}"),
            None => writeln!(f),
        }
    }
}
