//! Why the suite could not run. What an implementation does wrong is a `Failure` instead.

use std::io;
use std::path::{Path, PathBuf};

/// Bad input or bad usage.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// A line of a file is not what the format allows.
    #[error("{}:{line}: {}", path.display(), super::json::printable(problem))]
    Line {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A schedule that was given as text is not one.
    #[error("the schedule is malformed: {}", super::json::printable(.0))]
    BadSchedule(String),
    /// A file or directory holds no case.
    #[error("{} holds no vector", .0.display())]
    NoVectors(PathBuf),
    /// A selection matches no case.
    #[error("no case matches `{0}`; give part of an id, a pattern with *, or a requirement id")]
    NoMatch(String),
    /// A selection names a kind of case that does not exist.
    #[error("{0}")]
    UnknownKind(String),
    /// A selection names kinds of which the vectors have no case.
    #[error("there is no case of the kind {0}")]
    NoneOfKind(String),
    /// The adapter's command does not exist or cannot be run.
    #[error("cannot run the adapter `{command}`: {cause}")]
    BadCommand {
        /// The command line.
        command: String,
        /// What the system said.
        cause: String,
    },
    /// A trace holds nothing to judge.
    #[error("{} is empty", .0.display())]
    EmptyTrace(PathBuf),
    /// A node cannot be reached, or does not offer what the tests need.
    #[error("cannot test {url}: {problem}")]
    Node {
        /// The address, as it was given.
        url: String,
        /// What went wrong.
        problem: String,
    },
    /// The models and the specification do not yield a sound set of vectors.
    #[error("cannot generate the vectors: {0}")]
    Generate(String),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |source| Self::Io { path, source }
    }
}
