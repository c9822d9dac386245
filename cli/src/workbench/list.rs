//! `lockstep list`.

use std::io::Write;

use lockstep_model::{Model, ModelInfo};
use serde_json::json;

use crate::output::{Stdout, setting};
use crate::{Error, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The model to describe; without it, every model with its designs
    model: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let models: Vec<_> = match &args.model {
        Some(name) => vec![Model::named(name)?.info()],
        None => lockstep_model::models().iter().map(Model::info).collect(),
    };
    if args.json {
        out.json(&json!({ "models": models }))?;
        return Ok(Exit::Success);
    }
    for model in &models {
        writeln!(out, "{}: {}\n\nDesigns (--design NAME)", model.name, model.about)?;
        let designs = model.designs.iter().map(|design| {
            let breaks = design.breaks.map_or("holds".into(), |name| format!("breaks {name}"));
            [design.name.into(), breaks, design.about.into()]
        });
        out.table("  ", &designs.collect::<Vec<_>>())?;
        writeln!(out)?;
        if args.model.is_some() {
            details(model, out)?;
        }
    }
    if args.model.is_none() {
        writeln!(
            out,
            "`lockstep list MODEL` adds its members, properties, switches, bounds and scenarios."
        )?;
    }
    Ok(Exit::Success)
}

fn details(model: &ModelInfo, out: &mut Stdout) -> Result<(), Error> {
    if !model.members.is_empty() {
        writeln!(out, "Members (--member NAME=DESIGN)\n  {}\n", model.members.join(", "))?;
    }
    writeln!(out, "Properties")?;
    let properties = model.properties.iter().flat_map(|property| {
        let about = format!("{} ({})", property.about, property.requirements.join(", "));
        let assumes =
            |fairness| [String::new(), String::new(), format!("assuming that {fairness}")];
        [[property.name.into(), property.kind.into(), about]]
            .into_iter()
            .chain(property.fairness.map(assumes))
    });
    out.table("  ", &properties.collect::<Vec<_>>())?;

    writeln!(out, "\nSwitches (--set KEY=off)")?;
    let switches = model.switches.iter().map(|switch| [switch.key.into(), switch.about.into()]);
    out.table("  ", &switches.collect::<Vec<_>>())?;

    writeln!(out, "\nBounds (--set KEY=VALUE)")?;
    let bounds = model.scenarios.iter().take(1).flat_map(|scenario| &scenario.bounds);
    let bounds =
        bounds.map(|bound| [bound.key.into(), format!("{} ({})", bound.about, bound.accepts)]);
    out.table("  ", &bounds.collect::<Vec<_>>())?;

    for (heading, scenarios) in [
        ("Scenarios (--set scenario=NAME)", &model.scenarios),
        ("Deep scenarios, for `verify --deep` and --safety-only", &model.deep),
        ("Wide scenarios, for `simulate`", &model.wide),
    ] {
        let rows = scenarios.iter().flat_map(|scenario| {
            let bounds: Vec<_> = scenario.bounds.iter().map(|b| setting(b.key, &b.value)).collect();
            [[scenario.name.into(), scenario.about.into()], [String::new(), bounds.join(" ")]]
        });
        if !scenarios.is_empty() {
            writeln!(out, "\n{heading}")?;
            out.table("  ", &rows.collect::<Vec<_>>())?;
        }
    }
    Ok(())
}
