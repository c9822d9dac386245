//! `report`.

use std::io::Write;
use std::path::PathBuf;

use itertools::Itertools;

use super::arguments::{Printing, Settings};
use super::{Error, Exit, Limits, Stdout, Workbench, save};
use crate::{Assessment, Model, Query, UsageError, Verdict, dossier};

/// Without `--design`, a model is reported on in the first of these that it has.
const DESIGNS: [&str; 3] = ["shipped", "current", "reference"];

#[derive(clap::Args)]
pub struct Args {
    /// The models to cover [default: all that have the design]
    models: Vec<String>,
    /// The design to report on [default: the first of shipped, current and reference that a model has]
    #[arg(long, value_name = "NAME")]
    design: Option<String>,
    #[command(flatten)]
    settings: Settings,
    /// The HTML file to write
    #[arg(long, value_name = "FILE", default_value = "lockstep-report.html")]
    out: PathBuf,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    printing: Printing,
}

pub(super) fn run(args: &Args, workbench: &Workbench, out: &mut Stdout) -> Result<Exit, Error> {
    let mut queries = Vec::new();
    for model in args.models(workbench)? {
        let query = args.settings.apply(Query::new(args.design_of(model)), workbench);
        // A slip about the last model should not wait for the searches of the others.
        model.check(&query.clone().max_states(0))?;
        queries.push((model, query));
    }

    let watch = args.limits.watch();
    let mut assessments = Vec::new();
    for (model, query) in queries {
        assessments.push(model.assess(&watch.limit(query))?);
    }
    // A design that is violated can have further properties undecided.
    let mut verdicts = assessments.iter().flat_map(|Assessment { report, .. }| {
        report.properties.iter().map(|result| result.verdict).chain([report.verdict])
    });
    let is_cut_off = watch.has_stopped() || verdicts.any(|verdict| verdict == Verdict::Incomplete);
    drop(watch);

    let findings = assessments.iter_mut().flat_map(|assessment| &mut assessment.findings);
    for violation in findings.flat_map(|finding| &mut finding.violations) {
        (workbench.explain)(violation);
    }
    save(&args.out, &dossier(&assessments))?;
    if args.printing.json {
        out.json(&serde_json::json!({ "models": assessments }))?;
    } else {
        let doubt = if is_cut_off { ", but its searches were cut off" } else { "" };
        writeln!(out, "Wrote {}{doubt}", args.out.display())?;
    }
    Ok(if is_cut_off { Exit::Incomplete } else { Exit::Success })
}

impl Args {
    fn models<'a>(&self, workbench: &'a Workbench) -> Result<Vec<&'a Model>, UsageError> {
        if !self.models.is_empty() {
            return self.models.iter().unique().map(|name| workbench.model(name)).collect();
        }
        let all = workbench.models.iter();
        let having: Vec<_> = all.clone().filter(|it| has(it, self.design_of(it))).collect();
        if having.is_empty() {
            let designs = all.flat_map(|model| model.info().designs);
            return Err(UsageError::Unknown {
                what: "design",
                name: self.design.as_deref().unwrap_or_default().escape_debug().collect(),
                valid: designs.map(|design| design.name).unique().collect(),
            });
        }
        Ok(having)
    }

    fn design_of(&self, model: &Model) -> &str {
        let default = DESIGNS.into_iter().find(|design| has(model, design));
        self.design.as_deref().or(default).unwrap_or_default()
    }
}

fn has(model: &Model, design: &str) -> bool {
    model.info().designs.iter().any(|own| own.name == design)
}
