//! The schedules. The monitor judges every run, so a case itself checks only what is particular to
//! it, and that its race took place.

mod callbacks;
mod faults;
mod guard;
mod intents;
mod losses;
mod migrated;
mod removal;
mod streams;

use std::time::Duration;

use serde::Serialize;

use super::group::{BOB, CAROL, Setup};
use super::history::Who;
use super::monitor::{ATTEMPTS, differs};
use super::network::{Fate, Scope};
use super::stage::{Held, Stage};
use crate::areas::client_protocol::{Action, Guard, Outcome};
use crate::harness::Judged;
use crate::harness::json::to_value;

pub(super) struct Case {
    pub(super) id: &'static str,
    pub(super) requirements: &'static [&'static str],
    pub(super) setup: Setup,
    pub(super) play: fn(&mut Stage) -> Judged,
}

pub(super) fn all() -> impl Iterator<Item = &'static Case> {
    let areas = [
        intents::CASES,
        faults::CASES,
        losses::CASES,
        removal::CASES,
        migrated::CASES,
        guard::CASES,
        callbacks::CASES,
        streams::CASES,
    ];
    areas.into_iter().flatten()
}

/// Alice and Bob, with the app data "s".
const PAIR: Setup = Setup {
    others: &[BOB],
    value: Some("s"),
    migrated: false,
    host: None,
    keepalive: Duration::from_secs(30),
    uses: &[],
};

const TRIO: Setup = Setup { others: &[BOB, CAROL], ..PAIR };

/// XMTP's value of the parameter `window`.
const WINDOW: usize = 3;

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
    s.finish(call)?;
    for _ in 0..ATTEMPTS {
        if s.poll(call)? && s.calls[call].result.outcome == Outcome::Unknown {
            s.sync(who)?;
        }
    }
    Ok(())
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
