//! The arguments that several commands share.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::{Stdout, Workbench, output};
use crate::{Format, Model, Query, UsageError, Violation, Witness};

/// A model, and what to change in it.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Subject {
    /// The model; `list` shows them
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
pub(super) struct Settings {
    /// Change a bound or a switch, or pick a scenario with scenario=NAME
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    set: Vec<(String, String)>,
    /// Have one member, such as alice, run this design, whose switches --set leaves alone; repeatable
    #[arg(long, value_name = "NAME=DESIGN", value_parser = member_design)]
    member: Vec<(String, String)>,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Focus {
    /// Count only the violations that concern this member
    #[arg(long, value_name = "NAME")]
    concerning: Option<String>,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Output {
    /// Write the gravest counterexample, or else the witness, to a .svg, .mmd, .html or .itf.json file;
    /// repeatable
    #[arg(long, value_name = "FILE", value_parser = trace_file)]
    trace_out: Vec<(PathBuf, Format)>,
    #[command(flatten)]
    pub(super) printing: Printing,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Printing {
    /// Print one JSON object
    #[arg(long)]
    pub(super) json: bool,
}

pub(super) fn key_value(text: &str) -> Result<(String, String), &'static str> {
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

/// Any longer one could overflow a clock that it is added to.
pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if duration.as_secs() > 366 * 24 * 60 * 60 {
        return Err("it must be at most a year".into());
    }
    Ok(duration)
}

impl Subject {
    pub(super) fn resolve<'a>(
        &self,
        workbench: &'a Workbench,
    ) -> Result<(&'a Model, Query), UsageError> {
        let query = self.settings.apply(Query::new(&self.design), workbench);
        Ok((workbench.model(&self.model)?, self.focus.apply(query)))
    }
}

impl Settings {
    pub(super) fn apply(&self, mut query: Query, workbench: &Workbench) -> Query {
        for (key, value) in &self.set {
            query = query.set(key, value);
        }
        for (name, design) in &self.member {
            query = query.member(name, design);
        }
        query.program(&workbench.program)
    }
}

impl Focus {
    pub(super) fn apply(&self, query: Query) -> Query {
        match &self.concerning {
            Some(member) => query.concerning(member),
            None => query,
        }
    }
}

impl Printing {
    pub(super) fn print(
        &self,
        result: &(impl Display + Serialize),
        out: &mut Stdout,
    ) -> io::Result<()> {
        if self.json { out.json(result) } else { write!(out, "{result}") }
    }
}

impl Output {
    /// Writes the violation, or the witness if there is none.
    pub(super) fn save(
        &self,
        violation: Option<&Violation>,
        witness: Option<&Witness>,
    ) -> io::Result<()> {
        for (path, format) in &self.trace_out {
            let (shown, text) = match (violation, witness) {
                (Some(violation), _) => (violation.property, violation.render(*format)),
                (None, Some(witness)) => (witness.name, witness.render(*format)),
                (None, None) => {
                    let path = path.display();
                    writeln!(io::stderr(), "There is no run to show, so {path} was not written.")
                        .ok();
                    continue;
                }
            };
            output::save(path, &text)?;
            writeln!(io::stderr(), "{} shows the run for `{shown}`.", path.display()).ok();
        }
        Ok(())
    }
}
