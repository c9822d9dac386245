//! Lists of the cases that an implementation is known to fail.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use crate::harness::json::excerpt;
use crate::harness::lines::Lines;
use crate::harness::{Error, Report, Status};

/// A file with one id, or pattern with `*` and `?`, on each line. `#` starts a comment.
#[derive(Clone, Debug)]
pub struct KnownFailures {
    path: PathBuf,
    /// Each with its line.
    patterns: Vec<(usize, String)>,
}

impl KnownFailures {
    /// Reads the file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut patterns = Vec::new();
        for (line, text) in Lines::new(BufReader::new(File::open(path).map_err(Error::io(path))?)) {
            let text = text.map_err(|error| error.at(path, line))?;
            if text.contains('\r') {
                let problem = "lines must end with LF or CRLF".into();
                return Err(Error::Line { path: path.into(), line, problem });
            }
            let end = comment_start(&text).unwrap_or(text.len());
            if end > 0 {
                patterns.push((line, text[..end].trim_end().into()));
            }
        }
        Ok(Self { path: path.into(), patterns })
    }

    /// Whether it names the case with this id.
    pub fn lists(&self, id: &str) -> bool {
        self.patterns.iter().any(|(_, text)| WildMatch::new(text).matches(id))
    }
}

/// An id may itself hold a `#`, so a comment starts its line or follows white space.
fn comment_start(line: &str) -> Option<usize> {
    let mut marks = line.match_indices('#').map(|(at, _)| at);
    marks.find(|&at| line[..at].chars().next_back().is_none_or(char::is_whitespace))
}

impl Report {
    /// Excuses the listed failures. A listed case that passed, and a line that names no case, are
    /// added to [`surprises`](Self::surprises), so that the list cannot go stale.
    pub fn excuse(&mut self, known: &KnownFailures) {
        for (line, text) in &known.patterns {
            let place = format!("{}:{line}", known.path.display());
            let pattern = WildMatch::new(text);
            let mut names_a_case = self.left_out.iter().any(|id| pattern.matches(id));
            for case in self.cases.iter_mut().filter(|case| pattern.matches(&case.id)) {
                names_a_case = true;
                case.is_listed = true;
                case.known_failure = case.status == Status::Failed;
                if case.status == Status::Passed {
                    self.surprises.push(format!("{place}: {} is listed, but passed", case.id));
                }
            }
            if !names_a_case {
                self.surprises.push(format!("{place}: `{}` matches no case", excerpt(text)));
            }
        }
    }
}
