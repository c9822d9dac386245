//! The protocol designer's commands, and the arguments that they share.

pub(crate) mod check;
pub(crate) mod compare;
pub(crate) mod explore;
pub(crate) mod list;
pub(crate) mod replay;
pub(crate) mod report;
pub(crate) mod watch;

use std::io::{self, Write};
use std::path::PathBuf;

use lockstep_model::{Format, MemberDesign, Model, Query, Report, UsageError, Verdict, Violation};

use crate::Exit;
use crate::output::{self, Stdout};

/// A model, and what to change in it.
#[derive(clap::Args)]
#[group(skip)]
struct Subject {
    /// The model; `lockstep list` shows them
    model: String,
    /// The design, of every member that --member does not name
    #[arg(long, default_value = "reference", value_name = "NAME")]
    design: String,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    focus: Focus,
}

#[derive(clap::Args)]
#[group(skip)]
struct Settings {
    /// Change a bound or a switch, or pick a scenario with scenario=NAME
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    set: Vec<(String, String)>,
    /// Have one member, such as alice, run this design, whose switches --set leaves alone; repeatable
    #[arg(long, value_name = "NAME=DESIGN", value_parser = member_design)]
    member: Vec<(String, String)>,
}

#[derive(clap::Args)]
#[group(skip)]
struct Focus {
    /// Count only the violations that concern this member
    #[arg(long, value_name = "NAME")]
    concerning: Option<String>,
}

#[derive(clap::Args)]
#[group(skip)]
struct Output {
    /// Write the counterexample to a .svg, .mmd, .html or .itf.json file; repeatable
    #[arg(long, value_name = "FILE", value_parser = trace_file)]
    trace_out: Vec<(PathBuf, Format)>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

fn member_design(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, design)) if !name.is_empty() && !design.is_empty() => {
            Ok((name.into(), design.into()))
        }
        _ => Err("write it as NAME=DESIGN, such as alice=shipped"),
    }
}

fn trace_file(text: &str) -> Result<(PathBuf, Format), UsageError> {
    Ok((text.into(), Format::of(text.as_ref())?))
}

impl Subject {
    fn resolve(&self) -> Result<(Model, Query), UsageError> {
        let query = self.settings.apply(Query::new(&self.design));
        Ok((Model::named(&self.model)?, self.focus.apply(query)))
    }
}

impl Settings {
    fn apply(&self, mut query: Query) -> Query {
        for (key, value) in &self.set {
            query = query.set(key, value);
        }
        for (name, design) in &self.member {
            query = query.member(name, design);
        }
        query
    }
}

impl Focus {
    fn apply(&self, query: Query) -> Query {
        match &self.concerning {
            Some(member) => query.concerning(member),
            None => query,
        }
    }
}

/// Says which design ran, or for a mixed group who ran which.
fn print_heading(
    model: &str,
    design: &str,
    members: &[MemberDesign],
    out: &mut Stdout,
) -> io::Result<()> {
    if members.is_empty() {
        return writeln!(out, "Model {model}, design {design}");
    }
    writeln!(out, "Model {model}, mixed group")?;
    for member in members {
        out.paragraph(&format!("{member}."))?;
    }
    Ok(())
}

fn print_focus(report: &Report, out: &mut Stdout) -> io::Result<()> {
    match report.concerning {
        Some(member) => writeln!(out, "Only the violations that concern {member} count."),
        None => Ok(()),
    }
}

impl Output {
    fn save(&self, violation: Option<&Violation>) -> io::Result<()> {
        for (path, format) in &self.trace_out {
            let said = match violation {
                Some(violation) => {
                    output::save(path, &violation.render(*format))?;
                    format!("{} shows {}.", path.display(), violation.property)
                }
                None => {
                    format!("There is no counterexample, so {} was not written.", path.display())
                }
            };
            writeln!(io::stderr(), "{said}").ok();
        }
        Ok(())
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Holds => Self::Success,
            Verdict::Violated => Self::Failure,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}
