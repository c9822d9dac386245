//! Every check can fail. The reference passes every case in the command's tests.

mod groups;
mod histories;
mod liars;
mod lines;
mod membership;
mod naive_stream;
#[cfg(feature = "models")]
mod replays;
mod schedules;
mod shrinking;
mod verdicts;

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::cases::{self, Case};
use super::stage::Limits;
use super::trial::Trial;
use crate::harness::{Adapter, Error, Greeting, Interrupt, Judged, Level, Link, Requirement};

const PATIENCE: Duration = Duration::from_secs(60);

/// Is given each line, and the reference to pass it to.
trait Lie: FnMut(Value, &mut dyn Link) -> Judged<Value> {}

impl<F: FnMut(Value, &mut dyn Link) -> Judged<Value>> Lie for F {}

struct Liar<F>(Adapter, F);

impl<F: Lie> Link for Liar<F> {
    fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        self.0.greet()
    }

    fn exchange(&mut self, line: Value) -> Judged<Value> {
        self.1(line, self.0.link())
    }
}

fn liar(lie: impl FnMut(Value, &mut dyn Link) -> Judged<Value>) -> Liar<impl Lie> {
    Liar(Adapter::reference(), lie)
}

/// Changes each line on its way to the reference.
fn asking(change: fn(&mut Value)) -> impl Lie {
    move |mut line, link: &mut dyn Link| {
        change(&mut line);
        link.exchange(line)
    }
}

/// Changes each answer to `op`.
fn answering(op: &'static str, change: fn(&mut Value)) -> impl Lie {
    move |line: Value, link: &mut dyn Link| {
        let is_meant = line["op"] == op;
        let mut answer = link.exchange(line)?;
        if is_meant {
            change(&mut answer);
        }
        Ok(answer)
    }
}

fn trial(id: &str, patience: Duration) -> Trial<'static> {
    let case = case(id);
    let limits = Limits { patience, interrupt: Interrupt::default() };
    Trial { setup: case.setup, script: &case.play, level: Level::Hardened, limits }
}

fn case(id: &str) -> &'static Case {
    cases::all().find(|case| case.id.strip_prefix("client-") == Some(id)).expect(id)
}

#[test]
fn ids_are_unique_and_requirements_exist() {
    let ids: BTreeSet<_> = cases::all().map(|case| case.id).collect();
    assert_eq!(ids.len(), cases::all().count());
    for case in cases::all() {
        assert!(!case.requirements.is_empty(), "{}", case.id);
        assert!(case.requirements.iter().all(|id| Requirement::named(id).is_some()), "{}", case.id);
    }
}
