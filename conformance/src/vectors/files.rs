//! The files that hold vectors.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Vector;
use crate::areas;
use crate::harness::lines::Lines;
use crate::harness::{Error, Line, Requirement, VectorFile, json};

/// The newest version of the vector format. A case without `version` has version 1.
pub(super) const VERSION: u64 = 1;

/// Each file's name and text.
const SCHEMAS: [(&str, &str); 4] = [
    ("vector.schema.json", include_str!("../../schema/vector.schema.json")),
    ("adapter.schema.json", include_str!("../../schema/adapter.schema.json")),
    ("client.schema.json", include_str!("../../schema/client.schema.json")),
    ("requirements.json", include_str!("../../schema/requirements.json")),
];

/// The cases of the files that are built in.
pub(super) fn built_in() -> Vec<Vector> {
    let mut reader = Reader::default();
    for VectorFile { name, text, .. } in areas::vector_files() {
        reader.read(name.as_ref(), text.as_bytes()).expect("tests read the built-in vectors");
    }
    reader.cases
}

/// The cases of a file, or of every `.jsonl` file under a directory.
pub(super) fn read(path: &Path) -> Result<Vec<Vector>, Error> {
    let mut reader = Reader::default();
    for file in files(path)? {
        reader.read(&file, BufReader::new(File::open(&file).map_err(Error::io(&file))?))?;
    }
    if reader.cases.is_empty() {
        return Err(Error::NoVectors(path.into()));
    }
    Ok(reader.cases)
}

/// Reads the fields that every kind of case has.
pub(crate) fn parse_line(mut value: Value) -> Result<Line, String> {
    json::check_line(&value, "case", VERSION)?;
    // A null field counts as left out, except for `expect`.
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|key, field| key == "expect" || (key != "version" && !field.is_null()));
    }
    let line: Line = json::parse("case", &value)?;
    if line.id.is_empty() || line.id.chars().any(char::is_control) {
        return Err("an id must not be empty or hold control characters".into());
    }
    if let Some(id) = line.requirements.iter().find(|id| Requirement::named(id).is_none()) {
        return Err(format!("unknown requirement `{}`", json::excerpt(id)));
    }
    Ok(line)
}

#[derive(Default)]
struct Reader {
    cases: Vec<Vector>,
    /// Where each id was first used.
    ids: HashMap<String, String>,
}

impl Reader {
    fn read(&mut self, path: &Path, text: impl BufRead) -> Result<(), Error> {
        for (line, value) in Lines::new(text).json() {
            let at = |problem| Error::Line { path: path.into(), line, problem };
            let value = value.map_err(|error| error.at(path, line))?;
            let vector = parse_line(value).and_then(Vector::written).map_err(at)?;
            let place = format!("{}:{line}", path.display());
            if let Some(first) = self.ids.insert(vector.id().into(), place) {
                return Err(at(format!("the id `{}` is also used at {first}", vector.id())));
            }
            self.cases.push(vector);
        }
        Ok(())
    }
}

/// `path` itself, or the `.jsonl` files under it by name. Hidden files and links to directories
/// are left out.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path).map_err(Error::io(path))? {
        let entry = entry.map_err(Error::io(path))?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let child = entry.path();
        if name.starts_with('.') {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(files(&child)?);
        } else if name.ends_with(".jsonl") && !child.is_dir() {
            found.push(child);
        }
    }
    found.sort();
    Ok(found)
}

/// Writes the built-in vectors, their schemas and the requirement index into `directory`, and
/// returns the files written.
pub fn export(directory: &Path) -> Result<Vec<PathBuf>, Error> {
    fs::create_dir_all(directory).map_err(Error::io(directory))?;
    let vectors = areas::vector_files().into_iter().map(|file| (file.name, file.text));
    let mut written = Vec::new();
    for (name, text) in vectors.chain(SCHEMAS) {
        let path = directory.join(name.replace('/', "-"));
        fs::write(&path, text).map_err(Error::io(&path))?;
        written.push(path);
    }
    Ok(written)
}
