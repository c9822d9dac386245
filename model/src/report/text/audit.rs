//! What `audit` prints.

use std::fmt::{self, Display, Formatter};

use super::{heading, list_bounds, paragraph, table};
use crate::check::audit::Worth;
use crate::report::{Audit, AuditedSwitch, Violation};

impl Display for Audit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        heading(f, self.model, &self.design_label, &self.members)?;
        list_bounds(f, &self.bounds)?;
        for note in &self.notes {
            writeln!(f, "{note}")?;
        }
        if !self.already_broken.is_empty() {
            let names = self.already_broken.join(", ");
            f.write_str(&paragraph(&format!("As it is, the design breaks {names}.")))?;
        }
        for switch in &self.switches {
            if let Some(violation) = &switch.violation {
                write_run(f, switch.name, violation)?;
            }
        }

        let rows: Vec<_> = self.switches.iter().map(row).collect();
        writeln!(f, "\n{}", table("  ", &rows))?;
        let mut tallies = Vec::new();
        for worth in [Worth::Needed, Worth::Needless, Worth::Unexercised, Worth::Undecided] {
            let count = self.switches.iter().filter(|switch| switch.verdict == worth).count();
            if count > 0 {
                tallies.push(format!("{count} {worth}"));
            }
        }
        let all = self.switches.len();
        writeln!(f, "{all} switches: {}, in {:.1} s", tallies.join(", "), self.seconds)
    }
}

fn write_run(f: &mut Formatter, switch: &str, violation: &Violation) -> fmt::Result {
    let Violation { property, about, trace, .. } = violation;
    writeln!(f)?;
    f.write_str(&paragraph(&format!("Without {switch}, {property} is violated: {about}.")))?;
    for (number, step) in (1..).zip(&trace.steps) {
        writeln!(f, "{number:>4}. {step}")?;
    }
    for line in trace.ending().iter().chain(&trace.command) {
        writeln!(f, "      {line}")?;
    }
    Ok(())
}

fn row(switch: &AuditedSwitch) -> [String; 3] {
    let reason = match (&switch.violation, switch.cut_off, switch.verdict) {
        (Some(Violation { property, trace, .. }), ..) => {
            format!("without it, {property} is violated in {} steps", trace.steps.len())
        }
        (_, Some(cut_off), _) => cut_off.into(),
        (.., Worth::Unexercised) => "it never acts within these bounds".into(),
        _ => "it acts, and every property holds without it".into(),
    };
    let off = if switch.on { "" } else { " (off)" };
    [format!("{}{off}", switch.name), switch.verdict.to_string(), reason]
}
