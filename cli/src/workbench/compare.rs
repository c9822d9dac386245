//! `lockstep compare`.

use std::io::{self, Write};

use lockstep_conformance::Requirement;
use lockstep_model::{
    Comparison, Difference, Model, Query, Repair, Report, SwitchValues, UsageError,
};

use super::watch::Limits;
use super::{Focus, Output, Settings, key_value, print_focus};
use crate::output::{Stdout, bounds_text, count};
use crate::{Error, Exit};

#[derive(clap::Args)]
#[command(after_help = "It exits with 0 whatever the verdicts, or with 3 if it was cut off.")]
pub(crate) struct Args {
    /// The model; `lockstep list` shows them
    model: String,
    /// A design, perhaps with switches of its own: shipped, or reference,sorted_fold=off
    #[arg(value_name = "A", value_parser = design)]
    first: Design,
    /// The design to compare it with
    #[arg(value_name = "B", value_parser = design)]
    second: Design,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    focus: Focus,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    output: Output,
}

/// A design as it was typed, and the switches that follow its name.
#[derive(Clone)]
struct Design {
    text: String,
    set: Vec<(String, String)>,
}

fn design(text: &str) -> Result<Design, &'static str> {
    let set = text.split(',').skip(1).map(key_value).collect::<Result<_, _>>()?;
    Ok(Design { text: text.into(), set })
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let model = Model::named(&args.model)?;
    // Bounds are common to both, so a design may bring only switches.
    let valid: Vec<_> = model.info().switches.iter().map(|switch| switch.key).collect();
    let mut keys =
        args.first.set.iter().chain(&args.second.set).map(|(key, _)| key.replace('-', "_"));
    if let Some(name) = keys.find(|key| !valid.contains(&key.as_str())) {
        let name = name.escape_debug().collect();
        return Err(UsageError::Unknown { what: "switch", name, valid }.into());
    }
    let [first, second] = [&args.first, &args.second].map(|Design { text, set }| {
        let query = Query::new(text.split(',').next().unwrap_or_default());
        let query = args.focus.apply(args.settings.apply(query));
        Settings { set: set.clone(), member: Vec::new() }.apply(query)
    });
    let watch = args.limits.watch();
    let mut comparison = model.compare(&watch.limit(first), &second)?;
    drop(watch);
    if let Some(violation) = &mut comparison.violation {
        Requirement::explain(violation);
    }
    if args.output.json {
        out.json(&comparison)?;
    } else {
        print_focus(&comparison.reports[0], out)?;
        if !args.settings.member.is_empty() {
            print_members(&args.settings.member, &comparison.reports[0], out)?;
        }
        print(&model, &comparison, [&args.first.text, &args.second.text], out)?;
    }
    args.output.save(comparison.violation.as_ref())?;
    Ok(if comparison.cut_off.is_some() { Exit::Incomplete } else { Exit::Success })
}

/// Names the members that keep their designs while those of the others are compared.
fn print_members(named: &[(String, String)], report: &Report, out: &mut Stdout) -> io::Result<()> {
    for member in &report.members {
        if named.iter().any(|(name, _)| name.eq_ignore_ascii_case(member.member)) {
            writeln!(out, "On both sides, {member}.")?;
        }
    }
    writeln!(out, "The designs below are those of the other members.\n")
}

fn print(
    model: &Model,
    comparison: &Comparison,
    names: [&str; 2],
    out: &mut Stdout,
) -> io::Result<()> {
    let Comparison { switches, reports: [first, second], violation, difference, repairs, .. } =
        comparison;
    if switches.is_empty() {
        writeln!(out, "The two designs have the same switches.")?;
    } else {
        let all = model.info().switches;
        let mut rows = vec![["Switch", names[0], names[1], ""].map(String::from)];
        for SwitchValues { key, values: [a, b], .. } in switches {
            let about =
                all.iter().find(|switch| switch.key == *key).map_or("", |switch| switch.about);
            rows.push([*key, a, b, about].map(String::from));
        }
        out.table("", &rows)?;
    }

    let mut rows = vec![["Property", names[0], names[1]].map(String::from)];
    for (a, b) in first.properties.iter().zip(&second.properties) {
        rows.push([a.property.into(), a.verdict.to_string(), b.verdict.to_string()]);
    }
    rows.push(["States".into(), count(first.states), count(second.states)]);
    writeln!(out)?;
    out.table("", &rows)?;

    match (comparison.violated_in.zip(violation.as_ref()), difference) {
        (Some((side, violation)), _) => {
            write!(
                out,
                "\nThe shortest schedule that breaks a property in {} alone.\n{violation}",
                names[side]
            )?;
        }
        (None, Some(Difference { shared, .. })) => {
            write!(
                out,
                "\nNo property is known to tell them apart. This is the shortest way to where they differ.\n{shared}"
            )?;
        }
        _ if comparison.cut_off.is_none() => {
            writeln!(out, "\nNo schedule within these bounds tells them apart.")?
        }
        _ => {}
    }
    if let Some(Difference { shared, then, .. }) = difference {
        writeln!(out, "\nThey first differ at step {}:", shared.steps.len() + 1)?;
        let steps =
            then.each_ref().map(|step| step.as_deref().unwrap_or("It cannot take that step."));
        out.table("  ", &[0, 1].map(|side| [names[side].into(), steps[side].into()]))?;
    }

    for repairs in repairs.chunk_by(|a, b| a.side == b.side) {
        let side = repairs[0].side;
        writeln!(
            out,
            "\nThe fewest switches that {} must take from {}:",
            names[side],
            names[1 - side]
        )?;
        let rows = repairs.iter().map(|repair| {
            let what = if let [one] = repair.properties[..] { one } else { "every property" };
            let doubt = match &repair.undecided[..] {
                _ if repair.smallest => String::new(),
                [set] => format!(" (the search of {} alone was cut off)", set.join(", ")),
                _ => " (fewer may do)".into(),
            };
            [what.into(), format!("{}{doubt}", repair.switches.join(", "))]
        });
        out.table("  ", &rows.collect::<Vec<_>>())?;
        print_bounds(&comparison.reports[side], &repairs[0], out)?;
    }
    if let Some(reason) = comparison.cut_off {
        writeln!(out, "\nincomplete: {reason}")?;
    }
    Ok(())
}

/// Says what the repairs of one design rest on, which is the same for all of them.
fn print_bounds(report: &Report, repair: &Repair, out: &mut Stdout) -> io::Result<()> {
    writeln!(out, "\nEach repair holds in a full search of:")?;
    for bounds in &report.bounds {
        writeln!(out, "  {}", bounds_text(bounds))?;
    }
    if repair.walks == 0 {
        return writeln!(out, "It was not tried within wider bounds.");
    }
    let walks = count(repair.walks);
    writeln!(
        out,
        "It also survived {walks} random walks in those, in these, and in {} mixtures of their bounds:",
        repair.mixtures
    )?;
    for bounds in repair.wider_bounds.iter().filter(|wider| !report.bounds.contains(wider)) {
        writeln!(out, "  {}", bounds_text(bounds))?;
    }
    Ok(())
}
