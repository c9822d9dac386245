//! What a whole run found, and whether that is a pass.

use std::collections::BTreeSet;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{CaseResult, Level, Status};

/// The result of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What the implementation calls itself.
    pub implementation: String,
    /// The cases that the selection was made from.
    pub suite: SuiteId,
    /// Over all cases.
    #[serde(flatten)]
    pub counts: Counts,
    /// Over the core cases.
    pub core: Counts,
    /// Over the hardened cases.
    pub hardened: Counts,
    /// Each case that was run, in the order given.
    pub cases: Vec<CaseResult>,
    /// Why the run ended before its last case, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<String>,
    /// Where the list of known failures is out of date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub surprises: Vec<String>,
    /// What is probably a mistake in the adapter's greeting.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The ids of the suite's cases that were not selected, or not run.
    #[serde(skip)]
    pub(crate) left_out: Vec<String>,
    /// The kinds that the adapter claims or that the user asked for.
    #[serde(skip)]
    pub(crate) kinds_to_decide: Vec<String>,
}

/// What a run amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Something was tested, and all of that was right.
    Passed,
    /// A case failed, or the list of known failures is out of date.
    Failed,
    /// Nothing failed, but something was [not decided](Report::undecided).
    Incomplete,
}

impl Report {
    pub(crate) fn new(implementation: String, suite: SuiteId, cases: Vec<CaseResult>) -> Self {
        Self {
            implementation,
            suite,
            counts: Counts::of(cases.iter()),
            core: Counts::of(cases.iter().filter(|case| case.level == Level::Core)),
            hardened: Counts::of(cases.iter().filter(|case| case.level == Level::Hardened)),
            cases,
            cut_off: None,
            surprises: Vec::new(),
            warnings: Vec::new(),
            left_out: Vec::new(),
            kinds_to_decide: Vec::new(),
        }
    }

    /// Notes that the cases with these ids were not run, if there are any.
    pub(crate) fn cut_off_before(&mut self, not_run: Vec<String>, reason: String) {
        if !not_run.is_empty() {
            let selected = self.cases.len() + not_run.len();
            self.cut_off =
                Some(format!("{reason}, after {} of {selected} cases", self.cases.len()));
            self.left_out.extend(not_run);
        }
    }

    /// Whether the [verdict](Self::verdict) at `level` is a pass.
    pub fn conforms(&self, level: Level) -> bool {
        self.verdict(level) == Verdict::Passed
    }

    /// The verdict on the requirements at or below `level`.
    pub fn verdict(&self, level: Level) -> Verdict {
        if !self.surprises.is_empty() || self.cases.iter().any(|case| case.fails_at(level)) {
            Verdict::Failed
        } else if self.undecided(level).is_empty() {
            Verdict::Passed
        } else {
            Verdict::Incomplete
        }
    }

    /// What the run leaves open at or below `level`, in words.
    pub fn undecided(&self, level: Level) -> Vec<String> {
        if let Some(reason) = &self.cut_off {
            return vec![reason.clone()];
        }
        let mut decided = BTreeSet::new();
        let mut due = BTreeSet::new();
        let mut inconclusive = 0;
        for case in &self.cases {
            if case.is_decided() || case.fails_at(level) {
                decided.insert(case.kind);
            }
            if self.kinds_to_decide.iter().any(|kind| kind == case.kind) {
                due.insert(case.kind);
            }
            if case.status == Status::Inconclusive && case.level <= level && !case.is_listed {
                inconclusive += 1;
            }
        }

        let mut reasons = Vec::new();
        if decided.is_empty() {
            reasons.push("no case was decided, so nothing was tested".into());
        } else {
            let untested = due.difference(&decided);
            reasons
                .extend(untested.map(|kind| format!("no case of the kind `{kind}` was decided")));
        }
        match inconclusive {
            0 => {}
            1 => reasons.push("1 case was inconclusive".into()),
            _ => reasons.push(format!("{inconclusive} cases were inconclusive")),
        }
        reasons
    }
}

/// Tells one set of cases from another, so that two reports can be compared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SuiteId {
    /// The version of Lockstep.
    pub version: &'static str,
    /// A SHA-256 digest of the cases, in hex. Their order makes no difference.
    pub digest: String,
}

impl SuiteId {
    /// Takes a text for each case, which changes when the case does.
    pub(crate) fn of(cases: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let digests: BTreeSet<_> = cases.into_iter().map(Sha256::digest).collect();
        let mut all = Sha256::new();
        for digest in digests {
            all.update(digest);
        }
        Self { version: env!("CARGO_PKG_VERSION"), digest: hex::encode(all.finalize()) }
    }
}

/// How many cases ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// See [`Status::Passed`].
    pub passed: usize,
    /// See [`Status::Failed`].
    pub failed: usize,
    /// See [`Status::Skipped`].
    pub skipped: usize,
    /// See [`Status::Inconclusive`].
    pub inconclusive: usize,
}

impl Counts {
    fn of<'a>(cases: impl Iterator<Item = &'a CaseResult>) -> Self {
        let mut counts = Self::default();
        for case in cases {
            match case.status {
                Status::Passed => counts.passed += 1,
                Status::Failed => counts.failed += 1,
                Status::Skipped => counts.skipped += 1,
                Status::Inconclusive => counts.inconclusive += 1,
            }
        }
        counts
    }
}
