//! `lockstep verify`.

use std::io::{self, Write};
use std::time::Instant;

use lockstep_conformance::{Adapter, Level, Vectors, Walk};
use lockstep_model::{DesignInfo, Model, Query, Report, UsageError, Verdict};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use crate::output::{Stdout, count, progress};
use crate::{Error, Exit, check, conform};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Verified {
    model: &'static str,
    designs: Vec<Checked>,
    walk: Walk,
}

/// One design's search.
#[derive(Serialize)]
struct Checked {
    /// The property that it is known to break.
    breaks: Option<&'static str>,
    as_expected: bool,
    #[serde(flatten)]
    report: Report,
}

impl Checked {
    fn new(model: &Model, design: &DesignInfo) -> Result<Self, UsageError> {
        let report = model.check(&Query::new(design.name).first_violation())?;
        let as_expected = match design.breaks {
            Some(_) => report.verdict == Verdict::Violated,
            // A property whose witness is out of reach may hold only because nothing happens.
            None => {
                report.verdict == Verdict::Holds && report.properties.iter().all(|p| p.witnessed)
            }
        };
        Ok(Self { breaks: design.breaks, as_expected, report })
    }
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let started = Instant::now();
    let models = lockstep_model::models();
    let bar =
        progress("verifying", models.iter().map(|model| model.info().designs.len() + 1).sum());
    let verify = |model: &Model| {
        let designs = model.info().designs;
        let designs =
            designs.par_iter().map(|design| Checked::new(model, design)).inspect(|_| bar.inc(1));
        let (designs, walk) =
            rayon::join(|| designs.collect::<Result<_, _>>(), || lockstep_conformance::walk(model));
        bar.inc(1);
        Ok(Verified { model: model.name(), designs: designs?, walk })
    };
    let (models, vectors) = rayon::join(
        || models.par_iter().map(verify).collect::<Result<Vec<_>, UsageError>>(),
        || lockstep_conformance::run(&Vectors::built_in(), &mut Adapter::reference(), |_| {}),
    );
    let (models, vectors) = (models?, vectors?);
    drop(bar);

    let sound = |model: &Verified| {
        model.walk.divergence.is_none() && model.designs.iter().all(|design| design.as_expected)
    };
    let verified = models.iter().all(sound) && vectors.counts.passed == vectors.cases.len();
    let seconds = started.elapsed().as_secs_f64();
    if args.json {
        let vectors = vectors.counts;
        out.json(&json!({ "verified": verified, "seconds": seconds, "models": models, "vectors": vectors }))?;
        return Ok(verified.into());
    }

    models.iter().try_for_each(|model| surprises(model, out))?;
    conform::failures(&vectors, out)?;
    let header = ["Model", "Reference", "Properties", "States", "Faulty designs", "Lockstep walk"];
    let rows = [header.map(String::from)].into_iter().chain(models.iter().map(row));
    out.table("", &rows.collect::<Vec<_>>())?;

    let at = |level| count(vectors.cases.iter().filter(|case| case.level == level).count());
    let (passed, all) = (count(vectors.counts.passed), count(vectors.cases.len()));
    writeln!(
        out,
        "\nVectors: {passed} of {all} pass ({} core, {} hardened)",
        at(Level::Core),
        at(Level::Hardened)
    )?;
    writeln!(out, "{} in {seconds:.1} s", if verified { "Verified" } else { "NOT VERIFIED" })?;
    Ok(verified.into())
}

fn row(Verified { model, designs, walk }: &Verified) -> [String; 6] {
    let reference = &designs[0].report;
    let faulty = || designs.iter().filter(|design| design.breaks.is_some());
    let found = faulty().filter(|design| design.as_expected).count();
    [
        model.to_string(),
        reference.verdict.to_string(),
        count(reference.properties.len()),
        count(reference.states),
        format!("{found} of {} found", faulty().count()),
        match walk.divergence {
            None => format!("{} transitions agree", count(walk.transitions)),
            Some(_) => "DIVERGES".into(),
        },
    ]
}

fn surprises(Verified { model, designs, walk }: &Verified, out: &mut Stdout) -> io::Result<()> {
    for design in designs.iter().filter(|design| !design.as_expected) {
        let expected = design.breaks.map_or("hold".into(), |property| format!("break {property}"));
        writeln!(out, "UNEXPECTED: this design should {expected}.")?;
        check::print(&design.report, out)?;
        writeln!(out)?;
    }
    if let Some(divergence) = &walk.divergence {
        writeln!(
            out,
            "DIVERGES: the reference leaves the model {model}, in {}.",
            divergence.scenario
        )?;
        divergence.trace.iter().try_for_each(|step| writeln!(out, "  {step}"))?;
        out.json(&divergence.failure)?;
    }
    Ok(())
}
