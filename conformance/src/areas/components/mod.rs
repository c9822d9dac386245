//! The kinds of case for spec/components.md. Each is one question: `start` carries the case's input,
//! and the adapter answers in the shape of its `expect`.

#[cfg(feature = "models")]
mod bridge;
mod bytes;
mod commits;
pub(crate) mod format;
mod names;
mod proposals;
#[cfg(feature = "models")]
mod twin;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::harness::{Family, Judged, Level, Subject, Suite, same};
pub(crate) use bytes::{Decode, Delta, EntryEncode, EntryValidate, MlsEncode};
pub(crate) use commits::{Batch, Commit, Select};
use format::NoOp;
pub(crate) use proposals::{Policy, Proposal};

/// A kind of case with one input and one right answer.
pub(crate) trait Question: 'static {
    const NAME: &'static str;
    type Input: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static;
    type Answer: Clone + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync;

    /// Its random questions.
    const FAMILIES: &'static [Family<Self::Input>] = &[];

    /// What the reference implementation says.
    fn answer(input: &Self::Input) -> Self::Answer;

    /// Takes out of an answer what may be given or left out.
    fn normalize(_: &Self::Input, _: &mut Self::Answer) {}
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

    fn validate(_: &Q::Input, _: &Q::Answer) -> Result<(), String> {
        Ok(())
    }

    fn needs(_: &Q::Input) -> Vec<&'static str> {
        Vec::new()
    }

    fn play(
        input: &Q::Input,
        expect: &Q::Answer,
        _: Level,
        mut subject: impl Subject<Q>,
    ) -> Judged {
        let mut expected = expect.clone();
        let mut actual = subject.start(input)?;
        Q::normalize(input, &mut expected);
        Q::normalize(input, &mut actual);
        same("the answer", &expected, &actual)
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
