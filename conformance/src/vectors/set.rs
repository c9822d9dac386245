//! A set of cases, and how a run selects from it.

use std::path::Path;
use std::sync::OnceLock;

use wildmatch::WildMatch;

use super::{Vector, files};
use crate::areas;
use crate::harness::{Error, Level, SuiteId, random};

/// Cases with distinct ids.
pub struct Vectors {
    /// Those that are not selected stay, because they belong to the suite.
    cases: Vec<Vector>,
    selected: Vec<usize>,
    /// The kinds that the user has asked for.
    pub(super) kinds: Vec<String>,
    /// The least level at which a case is judged.
    pub(super) level: Level,
    /// The digest of all the cases. It can take longer than a run of a few, so the runs share it.
    suite: OnceLock<SuiteId>,
}

impl Vectors {
    /// The written and generated cases that ship with this crate. A default run of the command adds
    /// [random schedules](Self::with_schedules).
    pub fn built_in() -> Self {
        Self::of(files::built_in())
    }

    /// The cases of a file, or of every `.jsonl` file under a directory.
    pub fn read(path: &Path) -> Result<Self, Error> {
        files::read(path).map(Self::of)
    }

    fn of(cases: Vec<Vector>) -> Self {
        let selected = (0..cases.len()).collect();
        Self { cases, selected, kinds: Vec::new(), level: Level::Core, suite: OnceLock::new() }
    }

    /// Adds the random schedules of this `seed`: `count` for each kind, or each kind's usual number.
    /// Call it before you select.
    pub fn with_schedules(mut self, seed: u64, count: Option<u32>) -> Self {
        self.suite = OnceLock::new();
        for kind in areas::kinds() {
            let families = (kind.families)();
            let usual: Vec<_> = families.iter().map(|family| family.schedules()).collect();
            let counts = count.map_or(usual.clone(), |count| random::deal(count, &usual));
            for (family, count) in families.into_iter().zip(counts) {
                for number in 1..=count {
                    self.selected.push(self.cases.len());
                    self.cases.push(Vector::random(kind, family, seed, number));
                }
            }
        }
        self
    }

    /// With [`Level::Hardened`], the monitors hold every case to the hardened requirements, and not
    /// only the cases that name one.
    pub fn judged_at(mut self, level: Level) -> Self {
        self.level = level;
        self
    }

    /// Keeps the cases of these kinds.
    pub fn of_kinds(mut self, kinds: &[impl AsRef<str>]) -> Result<Self, Error> {
        self.kinds = kinds.iter().map(|kind| kind.as_ref().into()).collect();
        for kind in &self.kinds {
            areas::kind_named(kind).map_err(Error::UnknownKind)?;
            if !self.iter().any(|case| case.kind() == kind) {
                return Err(Error::NoneOfKind(kind.clone()));
            }
        }
        self.selected
            .retain(|&index| self.kinds.iter().any(|kind| kind == self.cases[index].kind()));
        Ok(self)
    }

    /// Keeps the case with the id `pattern`. If there is none, keeps those that `pattern` matches:
    /// as a requirement id, as an id with the wildcards `*` and `?`, or as part of an id.
    pub fn only(mut self, pattern: &str) -> Result<Self, Error> {
        let cases = self.selected.iter().map(|&index| (index, &self.cases[index])).collect();
        let (chosen, _) =
            choose(Some(pattern), cases, |(_, case)| (case.id(), case.requirements()))?;
        self.selected = chosen.into_iter().map(|(index, _)| index).collect();
        Ok(self)
    }

    /// The selected cases: those of the files in their order, and then the random ones.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Vector> {
        self.selected.iter().map(|&index| &self.cases[index])
    }

    /// The ids of the cases that are not selected.
    pub(super) fn left_out(&self) -> Vec<String> {
        let cases = self.cases.iter().enumerate();
        let others = cases.filter(|(index, _)| self.selected.binary_search(index).is_err());
        others.map(|(_, case)| case.id().into()).collect()
    }

    pub(super) fn suite(&self) -> SuiteId {
        self.suite.get_or_init(|| SuiteId::of(self.cases.iter().map(Vector::fingerprint))).clone()
    }
}

/// The cases that `pattern` selects, and the ids of the others. `label` gives a case's id and
/// requirements.
pub(crate) fn choose<C, R: AsRef<str>>(
    pattern: Option<&str>,
    cases: Vec<C>,
    label: impl Fn(&C) -> (&str, &[R]),
) -> Result<(Vec<C>, Vec<String>), Error> {
    let Some(pattern) = pattern else { return Ok((cases, Vec::new())) };
    let exact = cases.iter().any(|case| label(case).0 == pattern);
    let wildcards = WildMatch::new(pattern);
    let (chosen, others): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| {
        let (id, requirements) = label(case);
        let loosely = id.contains(pattern)
            || wildcards.matches(id)
            || requirements.iter().any(|r| wildcards.matches(r.as_ref()));
        if exact { id == pattern } else { loosely }
    });
    if chosen.is_empty() {
        return Err(Error::NoMatch(pattern.into()));
    }
    Ok((chosen, others.iter().map(|case| label(case).0.into()).collect()))
}
