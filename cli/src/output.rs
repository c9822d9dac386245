//! Printing that the commands share.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use lockstep_model::internals::setting_text;
use serde::Serialize;
use serde_json::{Map, Value};

/// Standard output. A reader that leaves early, like `head`, changes no exit code.
#[derive(Default)]
pub(crate) struct Stdout {
    closed: bool,
}

impl Stdout {
    fn unless_closed(&mut self, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let result = if self.closed { Ok(()) } else { write() };
        self.closed |=
            result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if self.closed { Ok(()) } else { result }
    }

    pub(crate) fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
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
    pub(crate) fn paragraph(&mut self, text: &str) -> io::Result<()> {
        writeln!(
            self,
            "{}",
            textwrap::fill(text, textwrap::Options::new(100).subsequent_indent("  "))
        )
    }

    /// Prints rows in columns. A column of numbers is aligned to the right.
    pub(crate) fn table<const N: usize>(
        &mut self,
        indent: &str,
        rows: &[[String; N]],
    ) -> io::Result<()> {
        let mut widths = [0; N];
        let mut numeric = [rows.len() > 1; N];
        for (number, row) in rows.iter().enumerate() {
            for (column, cell) in row.iter().enumerate() {
                widths[column] = widths[column].max(cell.chars().count());
                numeric[column] &=
                    number == 0 || cell.chars().all(|c| c.is_ascii_digit() || c == ',');
            }
        }
        for row in rows {
            let mut cells = Vec::new();
            for ((cell, width), is_numeric) in row.iter().zip(widths).zip(numeric) {
                cells.push(if is_numeric {
                    format!("{cell:>width$}")
                } else {
                    format!("{cell:<width$}")
                });
            }
            writeln!(self, "{indent}{}", cells.join("  ").trim_end())?;
        }
        Ok(())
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
pub(crate) fn save(path: &Path, text: &str) -> io::Result<()> {
    let directories = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    directories.and_then(|()| std::fs::write(path, text)).map_err(naming(path))
}

/// Adds the file's name to an error.
pub(crate) fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Progress on standard error, drawn only on a terminal. 0 steps means that their number is unknown.
pub(crate) fn progress(what: &'static str, steps: usize) -> ProgressBar {
    let of = if steps == 0 { "" } else { "/{len}" };
    let style =
        ProgressStyle::with_template(&format!("{{spinner}} {{msg}} {{pos}}{of} ({{elapsed}})"));
    let bar = ProgressBar::new(steps as u64).with_message(what);
    bar.set_style(style.expect("the template is well formed"));
    bar.enable_steady_tick(Duration::from_millis(120));
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}

pub(crate) fn count(number: usize) -> String {
    HumanCount(number as u64).to_string()
}

/// A bound or a switch as `--set` takes it.
pub(crate) fn setting(key: &str, value: &Value) -> String {
    format!("{key}={}", setting_text(value))
}

/// One scenario's bounds, as `--set` takes them.
pub(crate) fn bounds_text(bounds: &Map<String, Value>) -> String {
    bounds.iter().map(|(key, value)| setting(key, value)).collect::<Vec<_>>().join(" ")
}
