//! The files of this crate that are derived from the specification, the models and the formats.

use std::fs;
use std::path::{Path, PathBuf};

use lockstep_model::{Query, SavedTrace};

use super::schema;
use crate::areas;
use crate::harness::bridge::Generated;
use crate::harness::json::to_value;
use crate::harness::{Error, Line, Requirement};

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
    for (model, generated) in vectors().map_err(Error::Generate)? {
        files.push(file(format!("vectors/generated/{model}.jsonl"), Line::join(&generated.lines)));
    }
    Ok(files)
}

/// A saved schedule of a built-in model as the text of a vector file. Its cases expect what the
/// specification requires, so an implementation that shares the design's mistake fails them.
pub fn vectors_of_trace(saved: &SavedTrace, query: &Query) -> Result<String, Error> {
    let model =
        areas::model_named(saved.model()).map_err(|error| Error::Generate(error.to_string()))?;
    Ok(Line::join(&model.cases(saved, query)?))
}

/// Each model's name and vectors. Fails if they leave a branch of a model untaken.
fn vectors() -> Result<Vec<(&'static str, Generated)>, String> {
    let mut all = Vec::new();
    for model in areas::bridged_models() {
        all.push((model.name(), model.vectors()?));
    }
    for (name, model) in &all {
        // Models that share a transition system share its branches.
        let siblings = all.iter().filter(|(_, other)| other.branches == model.branches);
        let taken: Vec<_> = siblings.flat_map(|(_, other)| &other.taken).collect();
        if let Some(branch) = model.branches.iter().find(|branch| !taken.contains(branch)) {
            return Err(format!("no vector takes the branch {branch} of the model {name}"));
        }
    }
    Ok(all)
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

/// Reads the items of the form `- **ID Title** (level; source). Text` from a page. XMTP's own ids may
/// follow the source, as `; now API-250, API-251`.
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
    let (source, upstream) = source.split_once("; now ").unwrap_or((source, ""));
    Some(Requirement {
        id: id.into(),
        title: title.into(),
        level: level.parse().ok()?,
        source: source.into(),
        upstream: upstream.split_terminator(", ").map(Into::into).collect(),
        text: text.into(),
    })
}
