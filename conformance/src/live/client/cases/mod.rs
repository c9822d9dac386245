//! The schedules. The monitor judges every run, so a case itself checks only what is particular to
//! it, and that its race took place.

mod callbacks;
mod faults;
mod guard;
mod intents;
mod liveness;
mod losses;
mod migrated;
mod removal;
mod streams;

use serde::Serialize;

use super::group::{PAIR, Setup, TRIO};
use super::history::Who;
use super::monitor::{WINDOW, differs};
use super::network::{Fate, Scope};
use super::requests::Held;
use super::stage::Stage;
use crate::areas::client_protocol::{Action, Guard};
use crate::harness::Judged;
use crate::harness::json::to_value;

pub(super) struct Case {
    pub(super) id: &'static str,
    pub(super) requirements: &'static [&'static str],
    pub(super) setup: Setup,
    pub(super) play: fn(&mut Stage) -> Judged,
}

const STREAMING: Setup = Setup { uses: &["stream"], ..PAIR };

/// The cases of each file, and its text.
const FILES: &[(&[Case], &str)] = &[
    (intents::CASES, include_str!("intents.rs")),
    (faults::CASES, include_str!("faults.rs")),
    (losses::CASES, include_str!("losses.rs")),
    (removal::CASES, include_str!("removal.rs")),
    (migrated::CASES, include_str!("migrated.rs")),
    (guard::CASES, include_str!("guard.rs")),
    (callbacks::CASES, include_str!("callbacks.rs")),
    (streams::CASES, include_str!("streams.rs")),
    (liveness::CASES, include_str!("liveness.rs")),
];

pub(super) fn all() -> impl Iterator<Item = &'static Case> {
    FILES.iter().flat_map(|&(cases, _)| cases)
}

/// Texts that change when a case does. A case is code, so they are its source, less the layout.
pub(super) fn fingerprints() -> impl Iterator<Item = String> {
    let sources = FILES.iter().map(|&(_, source)| source).chain([include_str!("mod.rs")]);
    sources.map(|source| source.split_whitespace().collect())
}

fn send(text: &str) -> Action {
    Action::send(text)
}

fn write(value: &str) -> Action {
    Action::Write { value: value.into(), guard: None }
}

/// A write that expects to replace `expected`.
fn swap(expected: &str, value: &str) -> Action {
    Action::Write { value: value.into(), guard: Some(Guard::Equals(expected.into())) }
}

fn rename(name: &str) -> Action {
    Action::Rename { name: name.into() }
}

/// Has `who` begin so many epochs.
fn advance(s: &mut Stage, who: Who, epochs: usize) -> Judged {
    for number in 1..=epochs {
        s.apply(who, rename(&format!("name {number}")))?;
    }
    Ok(())
}

/// Lets a held request through, and refuses every later one until its sender may have given up.
fn refuse_further_attempts(s: &mut Stage, who: Who, held: Held) -> Judged {
    s.doom(who, Fate::Refused, Scope::All);
    let call = s.acknowledge(held)?;
    s.pursue(call).map(drop)
}

/// For what `requirement` leaves no choice about.
fn expect(
    requirement: &'static str,
    what: &str,
    expected: impl Serialize,
    actual: impl Serialize,
) -> Judged {
    let expected = to_value(&expected);
    let actual = to_value(&actual);
    if expected == actual {
        return Ok(());
    }
    Err(differs(requirement, format!("{what} is not as required"), expected, actual))
}
