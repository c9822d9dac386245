//! One case, from a file or from a seed.

use std::sync::Arc;

use serde_json::Value;

use crate::areas;
use crate::harness::{Case, Draw, Judged, Kind, Level, Line, Stop, random};

/// One case.
pub struct Vector {
    id: String,
    pub(super) kind: &'static Kind,
    requirements: Vec<String>,
    source: Source,
}

enum Source {
    Written {
        input: Value,
        expect: Value,
        case: Arc<dyn Case>,
    },
    /// It is drawn when it is played, so that a long run holds one schedule at a time.
    Random {
        family: &'static dyn Draw,
        number: u32,
    },
}

impl Vector {
    pub(super) fn written(line: Line) -> Result<Self, String> {
        let Line { id, kind, requirements, mut input, mut expect, .. } = line;
        let kind = areas::kind_named(&kind)?;
        let case = (kind.parse)(&input, &expect)?.into();
        // The order of a line's fields must not change the suite's digest.
        input.sort_all_objects();
        expect.sort_all_objects();
        Ok(Self { id, kind, requirements, source: Source::Written { input, expect, case } })
    }

    pub(super) fn random(
        kind: &'static Kind,
        family: &'static dyn Draw,
        seed: u64,
        number: u32,
    ) -> Self {
        Self {
            id: random::id(kind.name, family.name(), seed, number),
            kind,
            requirements: family.requirements().iter().map(|&id| id.into()).collect(),
            source: Source::Random { family, number },
        }
    }

    /// Its id, which is unique in its set.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its kind, such as `intents`.
    pub fn kind(&self) -> &'static str {
        self.kind.name
    }

    /// The requirements that it exercises.
    pub fn requirements(&self) -> &[String] {
        &self.requirements
    }

    /// The highest level among its requirements, and core if it names none.
    pub fn level(&self) -> Level {
        Level::of(&self.requirements)
    }

    /// Its `input`, if it is a random schedule.
    pub(super) fn draw(&self) -> Option<Value> {
        let Source::Random { family, .. } = self.source else { return None };
        Some(family.draw(&mut random::rng_for(&self.id)))
    }

    pub(crate) fn case(&self) -> Judged<Arc<dyn Case>> {
        if let Source::Written { case, .. } = &self.source {
            return Ok(Arc::clone(case));
        }
        let input = self.draw().expect("a case that is not written is random");
        match (self.kind.unwritten)(&input) {
            Ok(case) => Ok(case.into()),
            Err(problem) => Err(Stop::inconclusive(format!("Lockstep drew a bad case: {problem}"))),
        }
    }

    /// It as a line of a file, if it is written.
    #[cfg(test)]
    pub(crate) fn line(&self) -> Option<Value> {
        let Source::Written { input, expect, .. } = &self.source else { return None };
        Some(
            serde_json::json!({ "id": self.id, "kind": self.kind.name, "input": input, "expect": expect }),
        )
    }

    /// A text that changes when the case does.
    pub(super) fn fingerprint(&self) -> String {
        let content = match &self.source {
            Source::Written { input, expect, .. } => format!("{input} {expect}"),
            // The first schedule of a family stands for the way in which all of them are drawn.
            Source::Random { number: 1, .. } => self.draw().unwrap_or_default().to_string(),
            Source::Random { .. } => String::new(),
        };
        format!("{} {} {:?} {content}", self.id, self.kind.name, self.requirements)
    }
}
