//! The files of this crate that are derived from the specification, the models and the formats.

use std::fs;
use std::path::{Path, PathBuf};

use super::schema;
use crate::harness::json::to_value;
use crate::harness::{Error, Requirement, bridge};
use crate::vectors::Line;

/// A file as it should be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GeneratedFile {
    /// Where it belongs.
    pub path: PathBuf,
    /// What it should hold.
    pub text: String,
}

impl GeneratedFile {
    /// Whether the file on disk is missing or differs.
    pub fn is_stale(&self) -> bool {
        !fs::read_to_string(&self.path).is_ok_and(|text| text.replace("\r\n", "\n") == self.text)
    }

    /// Brings the file on disk up to date.
    pub fn write(&self) -> Result<(), Error> {
        fs::write(&self.path, &self.text).map_err(Error::io(&self.path))
    }
}

/// Derives the requirement index, the schemas and the generated vectors for the checkout at `root`.
///
/// Vectors take their levels from the index that is built in. If that is out of date, only the
/// index is returned: write it, build again, and generate again.
pub fn generate(root: &Path) -> Result<Vec<GeneratedFile>, Error> {
    let file =
        |path: String, text| GeneratedFile { path: root.join("conformance").join(path), text };
    let requirements = requirements(&root.join("spec"))?;
    let index = format!("{:#}\n", to_value(&requirements));
    let mut files = vec![file("schema/requirements.json".into(), index)];
    if requirements != Requirement::all() {
        return Ok(files);
    }
    files.extend(schema::files().map(|(name, text)| file(format!("schema/{name}"), text)));
    for (model, lines) in bridge::vectors().map_err(Error::Generate)? {
        files.push(file(format!("vectors/generated/{model}.jsonl"), Line::join(&lines)));
    }
    Ok(files)
}

/// By prefix, then number.
fn requirements(spec: &Path) -> Result<Vec<Requirement>, Error> {
    let mut requirements = Vec::new();
    for entry in fs::read_dir(spec).map_err(Error::io(spec))? {
        let page = entry.map_err(Error::io(spec))?.path();
        if page.extension().is_some_and(|extension| extension == "md") {
            let markdown = fs::read_to_string(&page).map_err(Error::io(&page))?;
            requirements.extend(of_page(&markdown).map_err(Error::Generate)?);
        }
    }
    requirements.sort_by_key(|Requirement { id, .. }| {
        id.split_once('-').map(|(prefix, number)| (prefix.to_owned(), number.parse::<u32>().ok()))
    });
    match requirements.windows(2).find(|pair| pair[0].id == pair[1].id) {
        Some(pair) => Err(Error::Generate(format!("{} is defined twice", pair[0].id))),
        None => Ok(requirements),
    }
}

/// Reads the items of the form `- **ID Title** (level; source). Text` from a page.
fn of_page(markdown: &str) -> Result<Vec<Requirement>, String> {
    let unwrapped = markdown.replace("\r\n", "\n").replace("\n  ", " ");
    let items = unwrapped.lines().filter_map(|line| line.strip_prefix("- **"));
    let parse = |item: &str| of_item(item).ok_or(format!("malformed requirement: {item}"));
    items.map(parse).collect()
}

fn of_item(item: &str) -> Option<Requirement> {
    let (id, rest) = item.split_once(' ')?;
    let (title, rest) = rest.split_once("** (")?;
    let (level, rest) = rest.split_once("; ")?;
    let (source, text) = rest.split_once("). ")?;
    let (id, title, source, text) = (id.into(), title.into(), source.into(), text.into());
    Some(Requirement { id, title, level: level.parse().ok()?, source, text })
}
