//! What `verify` has found, for people to read.

use std::io::{self, Write};

use lockstep_conformance::{Level, Walk};

use super::{Checked, Verified};
use crate::conform;
use crate::output::{Stdout, bounds_text, count};

pub(super) fn results(
    models: &[Verified],
    vectors: Option<&lockstep_conformance::Report>,
    deep: bool,
    out: &mut Stdout,
) -> io::Result<()> {
    for model in models {
        surprises(model, out)?;
    }
    if let Some(vectors) = vectors {
        conform::failures(vectors, out)?;
    }
    if deep {
        let mut rows =
            vec![["Model", "Design", "Verdict", "States", "Seconds", "Bounds"].map(String::from)];
        rows.extend(models.iter().flat_map(|model| &model.designs).map(deep_row));
        out.table("", &rows)?;
    } else {
        let header =
            ["Model", "Reference", "Properties", "States", "Faulty designs", "Lockstep walk"];
        let mut rows = vec![header.map(String::from)];
        rows.extend(models.iter().map(row));
        out.table("", &rows)?;
    }
    writeln!(out)?;
    if let Some(vectors) = vectors {
        let passed = count(vectors.counts.passed);
        let all = count(vectors.cases.len());
        let [core, hardened] = [Level::Core, Level::Hardened]
            .map(|level| count(vectors.cases.iter().filter(|case| case.level == level).count()));
        writeln!(out, "Vectors: {passed} of {all} pass ({core} core, {hardened} hardened)")?;
    }
    Ok(())
}

/// A dash stands for what another shard does.
fn row(Verified { model, designs, walk, .. }: &Verified) -> [String; 6] {
    let reference = designs.iter().map(|design| &design.report).find(|r| r.design == "reference");
    let [verdict, properties, states] = match reference {
        Some(report) => {
            [report.verdict.to_string(), count(report.properties.len()), count(report.states)]
        }
        None => ["-"; 3].map(String::from),
    };
    let faulty: Vec<_> = designs.iter().filter(|design| design.breaks.is_some()).collect();
    let found = faulty.iter().filter(|design| design.as_expected).count();
    [
        model.to_string(),
        verdict,
        properties,
        states,
        format!("{found} of {} found", faulty.len()),
        match walk {
            None => "-".into(),
            Some(Walk { divergence: Some(_), .. }) => "DIVERGES".into(),
            Some(walk) => {
                let [all, long] = [walk.transitions, walk.long_walk_steps].map(count);
                format!("{all} transitions and {long} random steps agree")
            }
        },
    ]
}

fn deep_row(Checked { report, .. }: &Checked) -> [String; 6] {
    [
        report.model.into(),
        report.design.into(),
        report.verdict.to_string(),
        count(report.states),
        count(report.seconds.round() as usize),
        report.bounds.iter().map(bounds_text).collect(),
    ]
}

fn surprises(verified: &Verified, out: &mut Stdout) -> io::Result<()> {
    let Verified { model, designs, never_taken, walk, .. } = verified;
    for surprise in designs.iter().filter_map(Checked::surprise) {
        writeln!(out, "{surprise}")?;
    }
    for branch in never_taken.iter().flatten() {
        writeln!(
            out,
            "NEVER TAKEN: no design of {model} takes the branch {branch} in any scenario."
        )?;
    }
    if let Some(divergence) = walk.as_ref().and_then(|walk| walk.divergence.as_ref()) {
        let scenario = divergence.scenario;
        writeln!(out, "DIVERGES: the reference leaves the model {model}, in {scenario}.")?;
        for step in &divergence.trace {
            writeln!(out, "  {step}")?;
        }
        out.json(&divergence.failure)?;
    }
    Ok(())
}
