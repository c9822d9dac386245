//! `lockstep validate`.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::PathBuf;

use lockstep_conformance::{Level, Status, Validator, Violation};
use lockstep_reference::subscribe::Binding;

use crate::output::{self, Stdout, count};
use crate::{Error, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Subscribe trace or an intent log; - is standard input
    file: PathBuf,
    /// The binding of streams that name none: v3 or d14n
    #[arg(long, default_value = "v3")]
    binding: Binding,
    /// The highest level of requirement to judge by: core or hardened
    #[arg(long, default_value = "core")]
    level: Level,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args, out: &mut Stdout) -> Result<Exit, Error> {
    let mut validator = Validator::default();
    validator.binding = args.binding;
    validator.level = args.level;
    let path = &args.file;
    let validation = if path.as_os_str() == "-" {
        validator.validate(path, io::stdin().lock())?
    } else {
        let file = File::open(path).map_err(output::naming(path))?;
        validator.validate(path, BufReader::new(file))?
    };

    if args.json {
        out.json(&validation)?;
    } else if let Some(Violation { line, failure, .. }) = &validation.violation {
        let label = match (validation.status, failure.broken) {
            (Status::Inconclusive, _) => "not decided: ".into(),
            (_, Some(id)) => format!("{id}: "),
            (_, None) => String::new(),
        };
        writeln!(out, "{}:{line}: {label}{}", path.display(), failure.message)?;
        let rows = failure.details().into_iter().map(|(label, text)| [label.into(), text]);
        out.table("  ", &rows.collect::<Vec<_>>())?;
    } else {
        let lines = count(validation.lines);
        let kind = validation.kind;
        writeln!(out, "{}: {lines} lines ({kind}) break no requirement.", path.display())?;
    }
    Ok(match validation.status {
        Status::Inconclusive => Exit::Incomplete,
        status => (status == Status::Passed).into(),
    })
}
