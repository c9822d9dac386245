//! What a run says of each requirement.

use std::collections::HashMap;

use serde::Serialize;

use crate::harness::{Level, Report, Requirement, Status};

/// What became of one requirement in a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The requirement's id.
    pub id: &'static str,
    /// Its level.
    pub level: Level,
    /// XMTP's own ids for it, as in [`Requirement::upstream`].
    pub upstream: &'static [String],
    /// What the counts below amount to.
    pub status: Fate,
    /// The cases that exercise it, and passed.
    pub passed: usize,
    /// The cases that broke it. A failure that names no requirement counts for all that its case
    /// exercises at the level of that failure.
    pub failed: usize,
    /// The cases that exercise it, and were skipped, inconclusive or ended by another failure.
    pub undecided: usize,
}

/// The gravest thing that happened to a requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    /// A case broke it.
    Failed,
    /// A case that exercises it passed.
    Exercised,
    /// Cases exercise it, but none of them decided it.
    Skipped,
    /// No case of this run exercises it.
    #[strum(to_string = "never tested")]
    NeverTested,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    passed: usize,
    failed: usize,
    undecided: usize,
}

impl Report {
    /// Every requirement, page by page.
    pub fn coverage(&self) -> Vec<Coverage> {
        let mut tallies: HashMap<&str, Tally> = HashMap::new();
        for case in &self.cases {
            let broken = case.failure.as_ref().and_then(|failure| failure.broken);
            let broken = broken.filter(|_| case.status == Status::Failed);
            if let Some(id) = broken {
                tallies.entry(id).or_default().failed += 1;
            }
            for id in case.requirements.iter().filter(|id| Some(id.as_str()) != broken) {
                let tally = tallies.entry(id).or_default();
                match case.status {
                    Status::Passed => tally.passed += 1,
                    Status::Failed if broken.is_none() && Level::of(&[id]) == case.level => {
                        tally.failed += 1;
                    }
                    _ => tally.undecided += 1,
                }
            }
        }

        let mut coverage = Vec::new();
        for Requirement { id, level, upstream, .. } in Requirement::all() {
            let tally = tallies.get(id.as_str()).copied().unwrap_or_default();
            let status = match tally {
                Tally { failed: 1.., .. } => Fate::Failed,
                Tally { passed: 1.., .. } => Fate::Exercised,
                Tally { undecided: 1.., .. } => Fate::Skipped,
                _ => Fate::NeverTested,
            };
            let Tally { passed, failed, undecided } = tally;
            coverage.push(Coverage {
                id,
                level: *level,
                upstream,
                status,
                passed,
                failed,
                undecided,
            });
        }
        coverage
    }
}
