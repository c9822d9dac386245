//! JSON Lines as people save them: with a byte-order mark, CRLF, blank lines or no last newline.

use std::io::{self, BufRead, Read};

use serde_json::Value;

use crate::json::excerpt;

/// The longest line that is read. serde_json refuses nesting beyond 128 levels.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// Why a line gave no value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LineError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the line is longer than 16 MiB")]
    TooLong,
    #[error("the text is UTF-16; save it as UTF-8")]
    Utf16,
    #[error("the line is not UTF-8")]
    NotUtf8,
    #[error("not JSON ({cause}): {start}")]
    NotJson { cause: String, start: String },
}

/// Yields each line's number and value, holding one line in memory at a time.
pub(crate) struct JsonLines<R> {
    reader: R,
    number: usize,
}

impl<R: BufRead> JsonLines<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self { reader, number: 0 }
    }

    fn read(&mut self) -> Result<Option<Value>, LineError> {
        loop {
            self.number += 1;
            let mut line = Vec::new();
            if self.reader.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            if line.len() as u64 > MAX_LINE_BYTES && !line.ends_with(b"\n") {
                return Err(LineError::TooLong);
            }
            if line.starts_with(&[0xff, 0xfe]) || line.starts_with(&[0xfe, 0xff]) {
                return Err(LineError::Utf16);
            }
            let text = std::str::from_utf8(&line).map_err(|_| LineError::NotUtf8)?;
            // Files that were joined end to end have a mark at the start of each part.
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                return serde_json::from_str(text).map(Some).map_err(|error| LineError::NotJson {
                    cause: error.to_string().replace(" at line 1 ", " at "),
                    start: excerpt(text),
                });
            }
        }
    }
}

impl<R: BufRead> Iterator for JsonLines<R> {
    type Item = (usize, Result<Value, LineError>);

    fn next(&mut self) -> Option<Self::Item> {
        let value = self.read().transpose()?;
        Some((self.number, value))
    }
}
