//! What `compare` prints.

use std::fmt::{self, Display, Formatter};

use super::{bounds_text, count, list_bounds, table};
use crate::check::compare::{Repair, SwitchValues};
use crate::report::{Comparison, Difference, Report};

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.reports[0].write_focus(f)?;
        self.write_members(f)?;
        self.write_tables(f)?;
        self.write_difference(f)?;
        for repairs in self.repairs.chunk_by(|a, b| a.side == b.side) {
            self.write_repairs(f, repairs)?;
        }
        match self.cut_off {
            Some(reason) => writeln!(f, "\nincomplete: {reason}"),
            None => Ok(()),
        }
    }
}

impl Comparison {
    fn name(&self, side: usize) -> &str {
        &self.reports[side].design_label
    }

    /// Names the members that keep their designs while those of the others are compared.
    fn write_members(&self, f: &mut Formatter) -> fmt::Result {
        let members = &self.reports[0].members;
        for member in members.iter().filter(|member| member.is_named) {
            writeln!(f, "On both sides, {member}.")?;
        }
        if !members.is_empty() {
            writeln!(f, "The designs below are those of the other members.\n")?;
        }
        Ok(())
    }

    fn write_tables(&self, f: &mut Formatter) -> fmt::Result {
        if self.switches.is_empty() {
            writeln!(f, "The two designs have the same switches.")?;
        } else {
            let mut rows = vec![["Switch", self.name(0), self.name(1), ""].map(String::from)];
            for SwitchValues { key, about, values: [a, b], .. } in &self.switches {
                rows.push([*key, a, b, about].map(String::from));
            }
            f.write_str(&table("", &rows))?;
        }

        let [first, second] = &self.reports;
        let mut rows = vec![["Property", self.name(0), self.name(1)].map(String::from)];
        for (a, b) in first.properties.iter().zip(&second.properties) {
            rows.push([a.property.into(), a.verdict.to_string(), b.verdict.to_string()]);
        }
        rows.push(["States".into(), count(first.states), count(second.states)]);
        write!(f, "\n{}", table("", &rows))
    }

    fn write_difference(&self, f: &mut Formatter) -> fmt::Result {
        match (self.violated_in.zip(self.violation.as_ref()), &self.difference) {
            (Some((side, violation)), _) => {
                let name = self.name(side);
                writeln!(f, "\nThe shortest schedule that breaks a property in {name} alone.")?;
                violation.fmt(f)?;
            }
            (None, Some(Difference { shared, .. })) => {
                write!(f, "\nNo property is known to tell them apart. ")?;
                write!(f, "This is the shortest way to where they differ.\n{shared}")?;
            }
            _ if self.cut_off.is_none() => {
                writeln!(f, "\nNo schedule within these bounds tells them apart.")?;
            }
            _ => {}
        }
        let Some(Difference { shared, then, .. }) = &self.difference else { return Ok(()) };
        writeln!(f, "\nThey first differ at step {}:", shared.steps.len() + 1)?;
        let rows = [0, 1].map(|side| {
            let step = then[side].as_deref().unwrap_or("It cannot take that step.");
            [self.name(side).into(), step.into()]
        });
        f.write_str(&table("  ", &rows))
    }

    /// `repairs` are all those of one design.
    fn write_repairs(&self, f: &mut Formatter, repairs: &[Repair]) -> fmt::Result {
        let side = repairs[0].side;
        let taker = self.name(side);
        writeln!(f, "\nThe fewest switches that {taker} must take from {}:", self.name(1 - side))?;
        let mut rows = Vec::new();
        for repair in repairs {
            let what = if let [one] = repair.properties[..] { one } else { "every property" };
            let doubt = match &repair.undecided[..] {
                _ if repair.smallest => String::new(),
                [set] => format!(" (the search of {} alone was cut off)", set.join(", ")),
                _ => " (fewer may do)".into(),
            };
            rows.push([what.into(), format!("{}{doubt}", repair.switches.join(", "))]);
        }
        f.write_str(&table("  ", &rows))?;
        write_grounds(f, &self.reports[side], &repairs[0])
    }
}

/// Says what the repairs of one design rest on, which is the same for all of them.
fn write_grounds(f: &mut Formatter, report: &Report, repair: &Repair) -> fmt::Result {
    writeln!(f, "\nEach repair holds in a full search of:")?;
    list_bounds(f, &report.bounds)?;
    if repair.walks == 0 {
        return writeln!(f, "It was not tried within wider bounds.");
    }
    writeln!(
        f,
        "It also survived {} random walks in those, in these, and in {} mixtures of their bounds:",
        count(repair.walks),
        repair.mixtures
    )?;
    for bounds in repair.wider_bounds.iter().filter(|wider| !report.bounds.contains(wider)) {
        writeln!(f, "  {}", bounds_text(bounds))?;
    }
    Ok(())
}
