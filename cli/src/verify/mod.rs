//! `lockstep verify`.

mod branches;
mod print;

use std::io::Write;
use std::time::Instant;

use lockstep_conformance::{Adapter, Level, Vectors, Walk};
use lockstep_model::cli::{Checked, Limits, Watch};
use lockstep_model::{DesignInfo, Model, Query, UsageError};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use crate::output::Stdout;
use crate::{Error, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// In place of the usual work, search the sound designs within larger bounds
    #[arg(long)]
    deep: bool,
    /// Do every Nth part of the work, starting with the Ith; 0/N is the same as N/N
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: Shard,
    #[command(flatten)]
    limits: Limits,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Every `of`th part of the work, starting with part number `index`.
#[derive(Clone, Copy)]
struct Shard {
    index: usize,
    of: usize,
    /// The parts that have been dealt so far.
    dealt: usize,
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    match text.split_once('/').map(|(index, of)| (index.parse(), of.parse())) {
        Some((Ok(index), Ok(of))) if of > 0 && index <= of => Ok(Shard { index, of, dealt: 0 }),
        _ => Err("write it as I/N, with I from 1 to N"),
    }
}

impl Shard {
    /// Deals the next part, and says whether it is this shard's.
    fn claims_next(&mut self) -> bool {
        self.dealt += 1;
        self.dealt % self.of == self.index % self.of
    }
}

/// One model's share of the work.
struct Part {
    model: Model,
    searches: Vec<(DesignInfo, Query)>,
    /// Whether those are the searches of all its designs, within the default bounds.
    is_whole: bool,
    walks: bool,
}

#[derive(Serialize)]
struct Verified {
    model: &'static str,
    designs: Vec<Checked>,
    /// The branches that no design takes in any scenario. It is `None` unless all were searched.
    never_taken: Option<Vec<&'static str>>,
    walk: Option<Walk>,
    #[serde(skip)]
    branches: &'static [&'static str],
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let started = Instant::now();
    let mut shard = args.shard;
    let mut parts = Vec::new();
    for model in lockstep_model::models() {
        parts.push(Part::new(model, args.deep, &mut shard));
    }
    let runs_vectors = !args.deep && shard.claims_next();

    let watch = args.limits.watch();
    let (models, vectors) = rayon::join(
        || {
            let parts = parts.par_iter().with_min_len(in_turn(args.deep));
            parts.map(|part| part.verify(&watch, args.deep)).collect::<Result<Vec<_>, _>>()
        },
        || runs_vectors.then(run_vectors).transpose(),
    );
    let mut models = models?;
    branches::pool(&mut models);
    let vectors = vectors?;
    let has_stopped = watch.has_stopped();
    drop(watch);

    let vectors_fail =
        vectors.as_ref().is_some_and(|report| report.counts.passed != report.cases.len());
    let (exit, verdict) = if vectors_fail || models.iter().any(Verified::has_failed) {
        (Exit::Failure, "NOT VERIFIED")
    } else if has_stopped || models.iter().flat_map(|model| &model.designs).any(Checked::is_cut_off)
    {
        (Exit::Incomplete, "Incomplete")
    } else {
        (Exit::Success, "Verified")
    };
    let seconds = started.elapsed().as_secs_f64();
    if args.json {
        out.json(&json!({
            "verified": exit == Exit::Success,
            "safety_only": false,
            "seconds": seconds,
            "models": models,
            "vectors": vectors.map(|report| report.counts),
        }))?;
        return Ok(exit);
    }

    print::results(&models, vectors.as_ref(), args.deep, out)?;
    let Shard { index, of, .. } = shard;
    let shard = if of > 1 { format!(" (shard {index}/{of})") } else { String::new() };
    writeln!(out, "{verdict}{shard} in {seconds:.1} s")?;
    Ok(exit)
}

/// How many searches one thread takes in turn. A deep one uses every core and much memory, so no
/// two of those run at once.
fn in_turn(deep: bool) -> usize {
    if deep { usize::MAX / 2 } else { 1 }
}

fn run_vectors() -> Result<lockstep_conformance::Report, lockstep_conformance::Error> {
    let vectors = Vectors::built_in().judged_at(Level::Hardened);
    lockstep_conformance::run(&vectors, &mut Adapter::reference(), |_| {})
}

impl Part {
    fn new(model: Model, deep: bool, shard: &mut Shard) -> Self {
        let info = model.info();
        let mut searches = Vec::new();
        for design in info.designs.iter().cloned() {
            let query = Query::new(design.name);
            if !deep {
                searches.push((design, query.first_violation()));
            } else if design.breaks.is_none() {
                for scenario in &info.deep {
                    searches.push((design.clone(), query.clone().set("scenario", scenario.name)));
                }
            }
        }
        if !deep && !info.also_holds_with.is_empty() {
            let reference = &info.designs[0];
            let mut query = Query::new(reference.name);
            for (key, value) in info.also_holds_with {
                query = query.set(key, value);
            }
            searches.push((reference.clone(), query));
        }
        let all = searches.len();
        searches.retain(|_| shard.claims_next());
        let is_whole = !deep && searches.len() == all;
        Self { model, searches, is_whole, walks: !deep && shard.claims_next() }
    }

    fn verify(&self, watch: &Watch, deep: bool) -> Result<Verified, UsageError> {
        let (designs, walk) = rayon::join(
            || {
                let searches = self.searches.par_iter().with_min_len(in_turn(deep));
                let checks = searches.map(|(design, query)| {
                    Checked::new(&self.model, design, &watch.limit(query.clone()))
                });
                checks.collect::<Result<Vec<_>, _>>()
            },
            || {
                (self.walks && !watch.has_stopped())
                    .then(|| lockstep_conformance::walk(&self.model))
            },
        );
        let designs = designs?;
        let is_finished = self.is_whole && !designs.iter().any(Checked::is_cut_off);
        let never_taken = is_finished.then(|| branches::taken_by_none(&designs));
        Ok(Verified {
            model: self.model.name(),
            designs,
            never_taken,
            walk,
            branches: self.model.info().branches,
        })
    }
}

impl Verified {
    fn has_failed(&self) -> bool {
        let diverges = self.walk.as_ref().is_some_and(|walk| walk.divergence.is_some());
        let has_dead_branch = self.never_taken.as_ref().is_some_and(|dead| !dead.is_empty());
        diverges || has_dead_branch || self.designs.iter().any(Checked::has_failed)
    }
}
