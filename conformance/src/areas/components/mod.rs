//! The kinds of case for spec/components.md. Each is one question: `start` carries the case's input,
//! and the adapter answers in the shape of its `expect`.

#[cfg(feature = "models")]
mod bridge;
mod bytes;
mod commits;
mod entries;
pub(crate) mod format;
mod names;
mod outcome;
mod proposals;
mod random;
#[cfg(test)]
mod tests;
#[cfg(feature = "models")]
mod twin;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::harness::{Family, Judged, Level, Stop, Subject, Suite, same};
pub(crate) use bytes::{Decode, Delta, MlsEncode};
pub(crate) use commits::{ADDS_AND_REMOVES, Batch, Commit, Select};
pub(crate) use entries::{EntryEncode, EntryValidate};
use format::NoOp;
pub(crate) use proposals::{Policy, Proposal};

/// A kind of case with one input and, unless the specification leaves it open, one right answer.
pub(crate) trait Question: Sized + 'static {
    const NAME: &'static str;
    type Input: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static;
    type Answer: Clone + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync;

    /// Its random questions.
    const FAMILIES: &'static [Family<Self::Input>];

    /// What the reference implementation says.
    fn answer(input: &Self::Input) -> Self::Answer;

    /// Gives one form to all the ways to write an answer.
    fn normalize(input: &Self::Input, answer: &mut Self::Answer);

    /// Refuses an input that is no question.
    fn validate(_: &Self::Input) -> Result<(), String> {
        Ok(())
    }

    /// Why no rule says what the answer is, if none does. Such a case is skipped.
    fn left_open(_: &Self::Input) -> Option<&'static str> {
        None
    }

    /// What an adapter must support, besides this kind.
    fn needs(_: &Self::Input) -> Vec<&'static str> {
        Vec::new()
    }

    /// The same question without its `hardened_floor`, if it has one.
    fn without_gate(_: &Self::Input) -> Option<Self::Input> {
        None
    }

    /// Compares two normalized answers.
    fn judge(_: &Self::Input, _: Level, expected: &Self::Answer, actual: &Self::Answer) -> Judged {
        same("the answer", expected, actual)
    }

    /// The core requirement that a wrong answer breaks, if the question has no `hardened_floor`.
    fn core_rule(_expected: &Self::Answer, _actual: &Self::Answer) -> Option<&'static str> {
        None
    }
}

impl<Q: Question> Suite for Q {
    const NAME: &'static str = Q::NAME;
    type Input = Q::Input;
    type Expect = Q::Answer;
    type Setup = Q::Input;
    type Op = NoOp;
    type Answer = Q::Answer;
    type Reference = Reference;

    const FAMILIES: &'static [Family<Q::Input>] = Q::FAMILIES;
    const MAPS_WITH_NULLS: &'static [&'static str] = &["ok"];

    fn expect(input: &Q::Input) -> Q::Answer {
        Q::answer(input)
    }

    fn validate(input: &Q::Input, _: &Q::Answer) -> Result<(), String> {
        Q::validate(input)
    }

    fn needs(input: &Q::Input) -> Vec<&'static str> {
        Q::needs(input)
    }

    /// An answer does not show which rule made it wrong. So the core rules are tested by the same
    /// question with the hardened ones off.
    fn play(
        input: &Q::Input,
        expect: &Q::Answer,
        level: Level,
        mut subject: impl Subject<Q>,
    ) -> Judged {
        if let Some(reason) = Q::left_open(input) {
            return Err(Stop::skipped(reason));
        }
        let ungated = if level == Level::Core { Q::without_gate(input) } else { None };
        let (input, mut expected) = match &ungated {
            Some(ungated) => (ungated, Q::answer(ungated)),
            None => (input, expect.clone()),
        };
        let mut actual = subject.start(input)?;
        Q::normalize(input, &mut expected);
        Q::normalize(input, &mut actual);
        let Err(stop) = Q::judge(input, level, &expected, &actual) else { return Ok(()) };
        if ungated.is_none() {
            return Err(stop);
        }
        let stop = match Q::core_rule(&expected, &actual) {
            Some(rule) => Stop::breach(rule, &stop.failure.message).showing(&expected, &actual),
            None => stop,
        };
        Err(stop.during("the same question without `hardened_floor`"))
    }
}

#[derive(Default)]
pub(crate) struct Reference;

impl<Q: Question> Subject<Q> for Reference {
    fn start(&mut self, input: &Q::Input) -> Judged<Q::Answer> {
        Ok(Q::answer(input))
    }

    fn apply(&mut self, op: &NoOp) -> Judged<Q::Answer> {
        match *op {}
    }
}
