//! Lines as people save them: with a byte-order mark, CRLF, blank lines or no last newline.

use std::io::{self, BufRead, Read};
use std::path::Path;

use serde_json::Value;

use crate::harness::Error;
use crate::harness::json::excerpt;

/// The longest line that is read, unless a format says otherwise.
const MAX_LINE_MIB: u64 = 16;

/// Why a line gave no value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LineError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the line is longer than {0} MiB")]
    TooLong(u64),
    #[error("the text is UTF-16; save it as UTF-8")]
    Utf16,
    #[error("the line is not UTF-8")]
    NotUtf8,
    #[error(
        "not JSON (the line ends in the middle of a value; JSON Lines has each record on one \
         line, so it cannot be pretty-printed, and `jq -c .` makes it so): {0}"
    )]
    Unfinished(String),
    #[error("not JSON ({cause}): {start}")]
    NotJson { cause: String, start: String },
}

impl LineError {
    pub(crate) fn at(self, path: &Path, line: usize) -> Error {
        match self {
            Self::Io(error) => Error::io(path)(error),
            other => Error::Line { path: path.into(), line, problem: other.to_string() },
        }
    }
}

/// Yields the number and trimmed text of each line that is not blank, holding one at a time.
pub(crate) struct Lines<R> {
    reader: R,
    number: usize,
    max_mib: u64,
    /// The last line was too long. It may never end, so its rest is skipped only on the next read.
    mid_line: bool,
}

impl<R: BufRead> Lines<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self::up_to(MAX_LINE_MIB, reader)
    }

    pub(crate) fn up_to(max_mib: u64, reader: R) -> Self {
        Self { reader, number: 0, max_mib, mid_line: false }
    }

    /// Reads each line as JSON. serde_json refuses nesting beyond 128 levels.
    pub(crate) fn json(self) -> impl Iterator<Item = (usize, Result<Value, LineError>)> {
        self.map(|(number, text)| (number, text.and_then(|text| parse(&text))))
    }

    fn read(&mut self) -> Result<Option<String>, LineError> {
        if std::mem::take(&mut self.mid_line) {
            self.reader.skip_until(b'\n')?;
        }
        let most = self.max_mib << 20;
        loop {
            self.number += 1;
            let mut line = Vec::new();
            if self.reader.by_ref().take(most + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            if line.len() as u64 > most && !line.ends_with(b"\n") {
                self.mid_line = true;
                return Err(LineError::TooLong(self.max_mib));
            }
            if line.starts_with(&[0xff, 0xfe]) || line.starts_with(&[0xfe, 0xff]) {
                return Err(LineError::Utf16);
            }
            let text = std::str::from_utf8(&line).map_err(|_| LineError::NotUtf8)?;
            // Files that were joined end to end have a mark at the start of each part.
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                return Ok(Some(text.into()));
            }
        }
    }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = (usize, Result<String, LineError>);

    fn next(&mut self) -> Option<Self::Item> {
        let text = self.read().transpose()?;
        Some((self.number, text))
    }
}

fn parse(text: &str) -> Result<Value, LineError> {
    serde_json::from_str(text).map_err(|error| {
        if error.is_eof() {
            return LineError::Unfinished(excerpt(text));
        }
        let cause = error.to_string().replace(" at line 1 ", " at ");
        LineError::NotJson { cause, start: excerpt(text) }
    })
}
