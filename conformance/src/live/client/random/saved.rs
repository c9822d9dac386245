//! Schedules in vector files, as `--save` writes them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde_json::{Value, json};

use super::Schedule;
use crate::areas::client_protocol::KIND;
use crate::harness::lines::Lines;
use crate::harness::{Error, Line};
use crate::vectors::{files, parse_line};

/// What a saved schedule expects: nothing but that the monitor accepts its run.
pub(in crate::live::client) fn expect() -> Value {
    json!({})
}

/// The schedules of a file, or of every `.jsonl` file under a directory. Cases of other kinds are
/// for other subjects, and are passed over.
pub(in crate::live::client) fn read(path: &Path) -> Result<Vec<(Line, Schedule)>, Error> {
    let mut cases = Vec::new();
    let mut ids = BTreeSet::new();
    for file in files(path)? {
        let text = BufReader::new(File::open(&file).map_err(Error::io(&file))?);
        for (line, value) in Lines::new(text).json() {
            let value = value.map_err(|error| error.at(&file, line))?;
            match parse(value, &mut ids) {
                Ok(case) => cases.extend(case),
                Err(problem) => return Err(Error::Line { path: file, line, problem }),
            }
        }
    }
    if cases.is_empty() {
        return Err(Error::NoneOfKind(KIND.into()));
    }
    Ok(cases)
}

fn parse(value: Value, ids: &mut BTreeSet<String>) -> Result<Option<(Line, Schedule)>, String> {
    let line = parse_line(value)?;
    if line.kind != KIND {
        crate::areas::kind_named(&line.kind)?;
        return Ok(None);
    }
    if !ids.insert(line.id.clone()) {
        return Err(format!("the id `{}` is used twice", line.id));
    }
    if !line.expect.is_null() && line.expect != expect() {
        return Err("expect: the monitor alone judges a client, so this must be {}".into());
    }
    let schedule = Schedule::parse(&line.input)?;
    Ok(Some((line, schedule)))
}
