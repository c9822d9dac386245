//! `verify`, as far as it needs only a model: each design does what it is said to do.

use std::io::Write;

use serde::Serialize;
use serde_json::json;

use super::arguments::Printing;
use super::{Error, Exit, Limits, Stdout, Workbench};
use crate::{DesignInfo, Model, Query, Report, UsageError, Verdict};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    printing: Printing,
}

/// One design's search.
#[derive(Serialize)]
pub struct Checked {
    /// The property that it is known to break.
    pub breaks: Option<&'static str>,
    /// Whether it broke that, or else held.
    pub as_expected: bool,
    /// What the search found.
    #[serde(flatten)]
    pub report: Report,
}

impl Checked {
    /// Searches `design`, which `query` names.
    pub fn new(model: &Model, design: &DesignInfo, query: &Query) -> Result<Self, UsageError> {
        let report = model.check(query)?;
        let expected = if design.breaks.is_some() { Verdict::Violated } else { Verdict::Holds };
        Ok(Self { breaks: design.breaks, as_expected: report.verdict == expected, report })
    }

    /// A search that ends without a witness is incomplete too, but that is a fault of the model.
    pub fn is_cut_off(&self) -> bool {
        self.report.verdict == Verdict::Incomplete && !self.report.exhaustive
    }

    /// Whether the design is known not to do what it is said to.
    pub fn has_failed(&self) -> bool {
        !self.as_expected && !self.is_cut_off()
    }

    /// What to say of it, unless it is as expected.
    pub fn surprise(&self) -> Option<String> {
        let Report { model, design, cut_off, .. } = self.report;
        if self.as_expected {
            return None;
        }
        if let Some(reason) = cut_off.filter(|_| self.is_cut_off()) {
            return Some(format!(
                "The search of {model}, design {design}, is incomplete: {reason}."
            ));
        }
        let expected = self.breaks.map_or("hold".into(), |property| format!("break {property}"));
        Some(format!("UNEXPECTED: this design should {expected}.\n{}", self.report))
    }
}

pub(super) fn run(args: &Args, workbench: &Workbench, out: &mut Stdout) -> Result<Exit, Error> {
    let watch = args.limits.watch();
    let mut all = Vec::new();
    for model in &workbench.models {
        for design in model.info().designs {
            let query = Query::new(design.name).first_violation().program(&workbench.program);
            all.push(Checked::new(model, &design, &watch.limit(query))?);
        }
    }
    drop(watch);
    let (exit, verdict) = if all.iter().any(Checked::has_failed) {
        (Exit::Failure, "NOT VERIFIED")
    } else if all.iter().any(Checked::is_cut_off) {
        (Exit::Incomplete, "Incomplete")
    } else {
        (Exit::Success, "Verified")
    };

    if args.printing.json {
        let models = all.chunk_by(|one, next| one.report.model == next.report.model);
        let models: Vec<_> =
            models.map(|it| json!({ "model": it[0].report.model, "designs": it })).collect();
        out.json(&json!({ "verified": exit == Exit::Success, "models": models }))?;
        return Ok(exit);
    }
    let mut rows = vec![["Model", "Design", "Should", "Verdict"].map(String::from)];
    for checked @ Checked { breaks, report, .. } in &all {
        if let Some(surprise) = checked.surprise() {
            writeln!(out, "{surprise}")?;
        }
        let should = breaks.map_or("hold".into(), |property| format!("break {property}"));
        rows.push([report.model.into(), report.design.into(), should, report.verdict.to_string()]);
    }
    out.table("", &rows)?;
    writeln!(out, "\n{verdict}")?;
    Ok(exit)
}
