//! Printing that the commands share.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use crate::report::text;

/// Standard output. A reader that leaves early, like `head`, changes no exit code.
#[derive(Default)]
pub struct Stdout {
    closed: bool,
}

impl Stdout {
    fn unless_closed(&mut self, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let result = if self.closed { Ok(()) } else { write() };
        self.closed |=
            result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if self.closed { Ok(()) } else { result }
    }

    /// Prints one JSON value.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut text = serde_json::to_string_pretty(value)?;
        // JSON allows these control characters unescaped, and a terminal would obey them.
        for control in '\u{7f}'..='\u{9f}' {
            if text.contains(control) {
                text = text.replace(control, &format!("\\u{:04x}", u32::from(control)));
            }
        }
        writeln!(self, "{text}")
    }

    /// Prints a long sentence on as many lines as it takes.
    pub fn paragraph(&mut self, sentence: &str) -> io::Result<()> {
        self.write_all(text::paragraph(sentence).as_bytes())
    }

    /// Prints rows in columns.
    pub fn table<const N: usize>(&mut self, indent: &str, rows: &[[String; N]]) -> io::Result<()> {
        self.write_all(text::table(indent, rows).as_bytes())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(|| io::stdout().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(|| io::stdout().flush())
    }
}

/// Writes a file, and any directories that it needs. An error names it.
pub fn save(path: &Path, text: &str) -> io::Result<()> {
    let directories = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    directories.and_then(|()| std::fs::write(path, text)).map_err(naming(path))
}

/// Adds the file's name to an error.
pub fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
