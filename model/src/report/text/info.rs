//! What `list` prints.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::{paragraph, table};
use crate::report::{ModelInfo, ScenarioInfo};

impl ModelInfo {
    /// What the model covers, and its designs. It displays as this and all its other parts.
    pub fn summary(&self) -> String {
        let mut rows = Vec::new();
        for design in &self.designs {
            let breaks = design.breaks.map_or("holds".into(), |name| format!("breaks {name}"));
            let kind = if design.alternative { "Alternative: " } else { "" };
            rows.push([design.name.into(), breaks, format!("{kind}{}", design.about)]);
        }
        format!("{}: {}\n\nDesigns (--design NAME)\n{}", self.name, self.about, table("  ", &rows))
    }

    fn write_properties(&self, f: &mut Formatter) -> fmt::Result {
        let mut rows = Vec::new();
        for property in &self.properties {
            let mut about = property.about.to_owned();
            if !property.requirements.is_empty() {
                about += &format!(" ({})", property.requirements.join(", "));
            }
            rows.push([property.name.into(), property.kind.into(), about]);
            if let Some(fairness) = property.fairness {
                rows.push([String::new(), String::new(), format!("assuming that {fairness}")]);
            }
        }
        write!(f, "\nProperties\n{}", table("  ", &rows))
    }

    fn write_settings(&self, f: &mut Formatter) -> fmt::Result {
        let rows = self.switches.iter().map(|switch| [switch.key.into(), switch.about.into()]);
        write!(f, "\nSwitches (--set KEY=off)\n{}", table("  ", &rows.collect::<Vec<_>>()))?;

        let mut rows = Vec::new();
        for bound in self.scenarios.iter().take(1).flat_map(|scenario| &scenario.bounds) {
            rows.push([bound.key.into(), format!("{} ({})", bound.about, bound.accepts)]);
            let values = bound.values.iter().map(|it| [it.name.clone(), it.about.into()]);
            for line in table("  ", &values.collect::<Vec<_>>()).lines() {
                rows.push([String::new(), line.into()]);
            }
        }
        write!(f, "\nBounds (--set KEY=VALUE)\n{}", table("  ", &rows))
    }

    fn write_state(&self, f: &mut Formatter) -> fmt::Result {
        let mut rows = vec![["Name", "Type", "Example"].map(String::from)];
        for variable in &self.state {
            let example = variable.example.to_string();
            rows.push([variable.name.clone(), variable.kind.into(), example]);
            if !variable.fields.is_empty() {
                let fields = format!("each has {}", variable.fields.join(", "));
                rows.push([String::new(), String::new(), fields]);
            }
        }
        write!(f, "\nState (--always EXPR or --find EXPR, in CEL)\n{}", table("  ", &rows))?;
        let is_listed = self.members.iter().any(|member| {
            self.state.iter().any(|it| it.name.starts_with(&format!("{}.", member.to_lowercase())))
        });
        if is_listed {
            f.write_str(&paragraph(
                "  `members` is the list of the members, and each has its `name` too.",
            ))?;
        }
        match &self.example {
            Some(example) => writeln!(f, "  For example: check {} --find '{example}'", self.name),
            None => Ok(()),
        }
    }
}

impl Display for ModelInfo {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.summary())?;
        if !self.members.is_empty() {
            writeln!(f, "\nMembers (--member NAME=DESIGN)\n  {}", self.members.join(", "))?;
        }
        self.write_properties(f)?;
        self.write_settings(f)?;
        write_scenarios(f, "Scenarios (--set scenario=NAME)", &self.scenarios)?;
        write_scenarios(f, "Deep scenarios, for `verify --deep`", &self.deep)?;
        write_scenarios(f, "Wide scenarios, for `simulate`", &self.wide)?;
        self.write_state(f)
    }
}

fn write_scenarios(f: &mut Formatter, heading: &str, scenarios: &[ScenarioInfo]) -> fmt::Result {
    if scenarios.is_empty() {
        return Ok(());
    }
    let mut rows = Vec::new();
    for scenario in scenarios {
        let mut bounds =
            scenario.bounds.iter().map(|bound| format!("{}={}", bound.key, bound.text()));
        rows.push([scenario.name.into(), scenario.about.into()]);
        rows.push([String::new(), bounds.join(" ")]);
    }
    write!(f, "\n{heading}\n{}", table("  ", &rows))
}
