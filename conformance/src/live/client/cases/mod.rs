//! The schedules. The monitor judges every run, so a case itself checks only what is particular to
//! it, and that its race took place.

mod callbacks;
mod faults;
mod guard;
mod intents;
mod liveness;
mod losses;
mod membership;
mod migrated;
mod streams;

use bytes::Bytes;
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
    (membership::adding::CASES, include_str!("membership/adding.rs")),
    (membership::welcomes::CASES, include_str!("membership/welcomes.rs")),
    (membership::rejoining::CASES, include_str!("membership/rejoining.rs")),
    (membership::removal::CASES, include_str!("membership/removal.rs")),
    (membership::lasting::CASES, include_str!("membership/lasting.rs")),
    (membership::forks::CASES, include_str!("membership/forks.rs")),
    (membership::restarts::CASES, include_str!("membership/restarts.rs")),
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
    let helpers = [include_str!("mod.rs"), include_str!("membership/mod.rs")];
    let sources = FILES.iter().map(|&(_, source)| source).chain(helpers);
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

/// `adder` makes another group and adds `who`, who has not joined it yet.
fn invite(s: &mut Stage, adder: Who, who: Who) -> Judged<Bytes> {
    let group = s.create_group(adder)?;
    s.in_group(&group, |s| s.add(adder, who))?;
    Ok(group)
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
