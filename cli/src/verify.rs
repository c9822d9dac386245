//! `lockstep verify`.

use std::io::{self, Write};
use std::time::Instant;

use lockstep_conformance::{Adapter, Level, Vectors, Walk};
use lockstep_model::{DesignInfo, Model, Query, Report, UsageError, Verdict};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use crate::output::{Stdout, count, setting};
use crate::workbench::check;
use crate::workbench::watch::{Limits, Watch};
use crate::{Error, Exit, conform};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// In place of the usual work, check the sound designs' invariants within larger bounds
    #[arg(long)]
    deep: bool,
    /// Do every Nth part of the work, starting with the Ith; 0/N is the same as N/N
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),
    #[command(flatten)]
    limits: Limits,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
    numbers.filter(|&(i, n)| n > 0 && i <= n).ok_or("write it as I/N, with I from 1 to N")
}

/// One model's share of the work.
struct Part {
    model: Model,
    searches: Vec<(DesignInfo, Query)>,
    walks: bool,
}

#[derive(Serialize)]
struct Verified {
    model: &'static str,
    designs: Vec<Checked>,
    walk: Option<Walk>,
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

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let (started, (index, shards), mut numbers) = (Instant::now(), args.shard, 1..);
    let mut is_ours = || numbers.next().is_some_and(|number| number % shards == index % shards);
    let part = |model| Part::new(model, args.deep, &mut is_ours);
    let parts: Vec<_> = lockstep_model::models().into_iter().map(part).collect();
    let runs_vectors = !args.deep && is_ours();

    let watch = args.limits.watch();
    // A deep search uses every core and much memory, so those take turns.
    let chunk = if args.deep { usize::MAX / 2 } else { 1 };
    let verify = |part: &Part| part.verify(&watch, chunk, args.deep);
    let play =
        || lockstep_conformance::run(&Vectors::built_in(), &mut Adapter::reference(), |_| {});
    let (models, vectors) = rayon::join(
        || parts.par_iter().with_min_len(chunk).map(verify).collect::<Result<Vec<_>, _>>(),
        || runs_vectors.then(play).transpose(),
    );
    let (models, vectors, stopped) = (models?, vectors?, watch.has_stopped());
    drop(watch);

    let designs = || models.iter().flat_map(|model| &model.designs);
    let is_open = |design: &Checked| design.report.verdict == Verdict::Incomplete;
    let failed = designs().any(|design| !design.as_expected && !is_open(design))
        || models.iter().flat_map(|model| &model.walk).any(|walk| walk.divergence.is_some())
        || vectors.iter().any(|report| report.counts.passed != report.cases.len());
    let (exit, verdict) = match failed {
        true => (Exit::Failure, "NOT VERIFIED"),
        false if stopped || designs().any(is_open) => (Exit::Incomplete, "Incomplete"),
        false => (Exit::Success, "Verified"),
    };
    let seconds = started.elapsed().as_secs_f64();
    if args.json {
        let (verified, vectors) = (exit == Exit::Success, vectors.map(|report| report.counts));
        out.json(&json!({ "verified": verified, "safety_only": args.deep, "seconds": seconds, "models": models, "vectors": vectors }))?;
        return Ok(exit);
    }

    models.iter().try_for_each(|model| surprises(model, out))?;
    vectors.iter().try_for_each(|report| conform::failures(report, out))?;
    if args.deep {
        let header =
            ["Model", "Design", "Invariants", "States", "Seconds", "Bounds"].map(String::from);
        out.table("", &[header].into_iter().chain(designs().map(deep_row)).collect::<Vec<_>>())?;
        writeln!(
            out,
            "\nSafety only: liveness is checked within the default bounds, by `verify`."
        )?;
    } else {
        let header =
            ["Model", "Reference", "Properties", "States", "Faulty designs", "Lockstep walk"];
        let rows = [header.map(String::from)].into_iter().chain(models.iter().map(row));
        out.table("", &rows.collect::<Vec<_>>())?;
        writeln!(out)?;
    }
    if let Some(vectors) = vectors {
        let at = |level| count(vectors.cases.iter().filter(|case| case.level == level).count());
        let (passed, all) = (count(vectors.counts.passed), count(vectors.cases.len()));
        let (core, hardened) = (at(Level::Core), at(Level::Hardened));
        writeln!(out, "Vectors: {passed} of {all} pass ({core} core, {hardened} hardened)")?;
    }
    let shard = if shards > 1 { format!(" (shard {index}/{shards})") } else { String::new() };
    writeln!(out, "{verdict}{shard} in {seconds:.1} s")?;
    Ok(exit)
}

impl Part {
    fn new(model: Model, deep: bool, is_ours: &mut impl FnMut() -> bool) -> Self {
        let (info, mut searches) = (model.info(), Vec::new());
        for design in info.designs {
            let query = Query::new(design.name);
            if !deep {
                searches.push((design, query.first_violation()));
            } else if design.breaks.is_none() {
                let within =
                    |name| (design.clone(), query.clone().set("scenario", name).safety_only());
                searches.extend(info.deep.iter().map(|scenario| within(scenario.name)));
            }
        }
        searches.retain(|_| is_ours());
        Self { model, searches, walks: !deep && is_ours() }
    }

    fn verify(&self, watch: &Watch, chunk: usize, deep: bool) -> Result<Verified, UsageError> {
        let check = |(design, query): &(DesignInfo, Query)| {
            let report = self.model.check(&watch.limit(query.clone()))?;
            // A property whose witness is out of reach may hold only because nothing happens.
            let tested = deep || report.properties.iter().all(|p| p.witnessed);
            let as_expected = match design.breaks {
                Some(_) => report.verdict == Verdict::Violated,
                None => report.verdict == Verdict::Holds && tested,
            };
            Ok(Checked { breaks: design.breaks, as_expected, report })
        };
        let (designs, walk) = rayon::join(
            || self.searches.par_iter().with_min_len(chunk).map(check).collect::<Result<_, _>>(),
            || {
                (self.walks && !watch.has_stopped())
                    .then(|| lockstep_conformance::walk(&self.model))
            },
        );
        Ok(Verified { model: self.model.name(), designs: designs?, walk })
    }
}

/// A dash stands for what another shard does.
fn row(Verified { model, designs, walk }: &Verified) -> [String; 6] {
    let reference = designs.iter().map(|design| &design.report).find(|r| r.design == "reference");
    let of_reference = |cell: fn(&Report) -> String| reference.map_or("-".into(), cell);
    let faulty = || designs.iter().filter(|design| design.breaks.is_some());
    let found = faulty().filter(|design| design.as_expected).count();
    [
        model.to_string(),
        of_reference(|report| report.verdict.to_string()),
        of_reference(|report| count(report.properties.len())),
        of_reference(|report| count(report.states)),
        format!("{found} of {} found", faulty().count()),
        match walk {
            None => "-".into(),
            Some(Walk { divergence: Some(_), .. }) => "DIVERGES".into(),
            Some(walk) => format!("{} transitions agree", count(walk.transitions)),
        },
    ]
}

fn deep_row(Checked { report, .. }: &Checked) -> [String; 6] {
    let bounds = report.bounds.iter().flatten().map(|(key, value)| setting(key, value));
    [
        report.model.into(),
        report.design.into(),
        report.verdict.to_string(),
        count(report.states),
        count(report.seconds.round() as usize),
        bounds.collect::<Vec<_>>().join(" "),
    ]
}

fn surprises(Verified { model, designs, walk }: &Verified, out: &mut Stdout) -> io::Result<()> {
    for design in designs.iter().filter(|design| !design.as_expected) {
        let Report { verdict, design: name, cut_off, .. } = design.report;
        if let (Verdict::Incomplete, Some(reason)) = (verdict, cut_off) {
            writeln!(out, "The search of {model}, design {name}, is incomplete: {reason}.")?;
            continue;
        }
        let expected = design.breaks.map_or("hold".into(), |property| format!("break {property}"));
        writeln!(out, "UNEXPECTED: this design should {expected}.")?;
        check::print(&design.report, out)?;
        writeln!(out)?;
    }
    if let Some(divergence) = walk.as_ref().and_then(|walk| walk.divergence.as_ref()) {
        let scenario = divergence.scenario;
        writeln!(out, "DIVERGES: the reference leaves the model {model}, in {scenario}.")?;
        divergence.trace.iter().try_for_each(|step| writeln!(out, "  {step}"))?;
        out.json(&divergence.failure)?;
    }
    Ok(())
}
