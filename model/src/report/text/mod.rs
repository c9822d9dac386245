//! Results as text for a terminal: their `Display`, and the layout that they share.

mod audit;
mod comparison;
mod info;
mod replay;
mod report;

use std::borrow::Cow;
use std::fmt::{self, Formatter};

use itertools::Itertools;
use serde_json::{Map, Value};
use textwrap::{Options, WordSplitter};

#[cfg(feature = "cli")]
pub(crate) use self::report::Part;
use super::MemberDesign;
use crate::define::setting_text;

/// A name such as `forget-on-send-error` stays whole, so that it can be copied.
fn options(width: usize) -> Options<'static> {
    Options::new(width).word_splitter(WordSplitter::NoHyphenation)
}

pub(crate) fn wrap(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    textwrap::wrap(text, options(width))
}

/// A long sentence on as many lines as it takes.
pub(crate) fn paragraph(text: &str) -> String {
    textwrap::fill(text, options(100).subsequent_indent("  ")) + "\n"
}

/// Rows in columns. A column of numbers is aligned to the right.
pub(crate) fn table<const N: usize>(indent: &str, rows: &[[String; N]]) -> String {
    let mut widths = [0; N];
    let mut numeric = [rows.len() > 1; N];
    for (number, row) in rows.iter().enumerate() {
        for (column, cell) in row.iter().enumerate() {
            widths[column] = widths[column].max(cell.chars().count());
            numeric[column] &= number == 0 || cell.chars().all(|c| c.is_ascii_digit() || c == ',');
        }
    }
    let mut text = String::new();
    for row in rows {
        let mut cells = Vec::new();
        for ((cell, width), is_numeric) in row.iter().zip(widths).zip(numeric) {
            cells.push(if is_numeric {
                format!("{cell:>width$}")
            } else {
                format!("{cell:<width$}")
            });
        }
        text += &format!("{indent}{}\n", cells.join("  ").trim_end());
    }
    text
}

/// 1234567 as 1,234,567.
pub fn count(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// One scenario's bounds, as `--set` takes them.
pub fn bounds_text(bounds: &Map<String, Value>) -> String {
    bounds.iter().map(|(key, value)| format!("{key}={}", setting_text(value))).join(" ")
}

/// Says which design ran, or for a mixed group who ran which.
fn heading(f: &mut Formatter, model: &str, label: &str, members: &[MemberDesign]) -> fmt::Result {
    if members.is_empty() {
        return writeln!(f, "Model {model}, design {label}");
    }
    writeln!(f, "Model {model}, mixed group")?;
    for member in members {
        f.write_str(&paragraph(&format!("{member}.")))?;
    }
    Ok(())
}

fn list_bounds(f: &mut Formatter, scenarios: &[Map<String, Value>]) -> fmt::Result {
    for bounds in scenarios {
        writeln!(f, "  {}", bounds_text(bounds))?;
    }
    Ok(())
}
