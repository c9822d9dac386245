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

use lockstep_model::{Format, Model, Query, UsageError, Verdict, Violation};

use crate::{Exit, output};

/// A model, and what to change in it.
#[derive(clap::Args)]
#[group(skip)]
struct Subject {
    /// The model; `lockstep list` shows them
    model: String,
    /// The design
    #[arg(long, default_value = "reference", value_name = "NAME")]
    design: String,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
#[group(skip)]
struct Settings {
    /// Change a bound or a switch, or pick a scenario with scenario=NAME
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    set: Vec<(String, String)>,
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

fn trace_file(text: &str) -> Result<(PathBuf, Format), UsageError> {
    Ok((text.into(), Format::of(text.as_ref())?))
}

impl Subject {
    fn resolve(&self) -> Result<(Model, Query), UsageError> {
        Ok((Model::named(&self.model)?, self.settings.apply(Query::new(&self.design))))
    }
}

impl Settings {
    fn apply(&self, mut query: Query) -> Query {
        for (key, value) in &self.set {
            query = query.set(key, value);
        }
        query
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
