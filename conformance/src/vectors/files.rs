//! Vectors, and the files that hold them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::Value;
use wildmatch::WildMatch;

use crate::areas;
use crate::harness::lines::Lines;
use crate::harness::{Case, Error, Level, Line, Requirement, VectorFile, json};

/// The newest version of the vector format. A case without `version` has version 1.
pub(super) const VERSION: u64 = 1;

/// Each file's name and text.
const SCHEMAS: [(&str, &str); 4] = [
    ("vector.schema.json", include_str!("../../schema/vector.schema.json")),
    ("adapter.schema.json", include_str!("../../schema/adapter.schema.json")),
    ("client.schema.json", include_str!("../../schema/client.schema.json")),
    ("requirements.json", include_str!("../../schema/requirements.json")),
];

/// One case.
pub struct Vector {
    pub(crate) line: Line,
    pub(crate) case: Box<dyn Case>,
    level: Level,
}

impl Vector {
    /// Its id, which is unique in its set.
    pub fn id(&self) -> &str {
        &self.line.id
    }

    /// The requirements that it exercises.
    pub fn requirements(&self) -> &[String] {
        &self.line.requirements
    }

    /// The highest level among its requirements, and core if it names none.
    pub fn level(&self) -> Level {
        self.level
    }

    fn parse(value: &Value) -> Result<Self, String> {
        json::check_line(value, "case", VERSION)?;
        let mut value = value.clone();
        // A null field counts as left out, except for `expect`.
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|key, field| !field.is_null() || key == "expect");
        }
        let line: Line = json::parse("case", &value)?;
        if line.id.is_empty() || line.id.chars().any(char::is_control) {
            return Err("an id must not be empty or hold control characters".into());
        }
        if let Some(id) = line.requirements.iter().find(|id| Requirement::named(id).is_none()) {
            return Err(format!("unknown requirement `{}`", json::excerpt(id)));
        }
        let level = Level::of(&line.requirements);
        let case = (areas::kind_named(&line.kind)?.parse)(&line.input, &line.expect)?;
        Ok(Self { line, case, level })
    }
}

/// Cases with distinct ids.
pub struct Vectors {
    cases: Vec<Vector>,
    /// The ids of the cases that `only` dropped.
    pub(crate) left_out: Vec<String>,
}

impl Vectors {
    /// The cases that ship with this crate.
    pub fn built_in() -> Self {
        let mut reader = Reader::default();
        for VectorFile { name, text, .. } in areas::vector_files() {
            reader.read(name.as_ref(), text.as_bytes()).expect("tests read the built-in vectors");
        }
        Self { cases: reader.cases, left_out: Vec::new() }
    }

    /// The cases of a file, or of every `.jsonl` file under a directory.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut reader = Reader::default();
        for file in files(path)? {
            reader.read(&file, BufReader::new(File::open(&file).map_err(Error::io(&file))?))?;
        }
        if reader.cases.is_empty() {
            return Err(Error::NoVectors(path.into()));
        }
        Ok(Self { cases: reader.cases, left_out: Vec::new() })
    }

    /// Keeps the case with the id `pattern`. If there is none, keeps those that `pattern` matches:
    /// as a requirement id, as an id with the wildcards `*` and `?`, or as part of an id.
    pub fn only(self, pattern: &str) -> Result<Self, Error> {
        let (cases, left_out) =
            choose(Some(pattern), self.cases, |case| (&case.line.id, case.requirements()))?;
        Ok(Self { cases, left_out: [self.left_out, left_out].concat() })
    }

    /// The cases, in the order of their files.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Vector> {
        self.cases.iter()
    }
}

/// The cases that `pattern` selects, and the ids of the others. `label` gives a case's id and
/// requirements.
pub(crate) fn choose<C, R: AsRef<str>>(
    pattern: Option<&str>,
    cases: Vec<C>,
    label: impl Fn(&C) -> (&str, &[R]),
) -> Result<(Vec<C>, Vec<String>), Error> {
    let Some(pattern) = pattern else { return Ok((cases, Vec::new())) };
    let exact = cases.iter().any(|case| label(case).0 == pattern);
    let wildcards = WildMatch::new(pattern);
    let (chosen, others): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| {
        let (id, requirements) = label(case);
        let loosely = id.contains(pattern)
            || wildcards.matches(id)
            || requirements.iter().any(|r| r.as_ref() == pattern);
        if exact { id == pattern } else { loosely }
    });
    if chosen.is_empty() {
        return Err(Error::NoMatch(pattern.into()));
    }
    Ok((chosen, others.iter().map(|case| label(case).0.into()).collect()))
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
            let vector = Vector::parse(&value).map_err(at)?;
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
fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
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
