//! Bounds that depend on each other.

/// One scenario's bounds, after a query has set some of them.
///
/// A bound can be out of reach without another: three attempts are never used up by two faults.
/// The function given to [`Definition::dependent_bounds`](super::Definition::dependent_bounds) moves
/// those that the query left alone, and says so where it cannot.
#[non_exhaustive]
pub struct Fitting<B> {
    /// The bounds that will be searched. Change only those that were not [given](Self::is_given).
    pub bounds: B,
    /// What the scenario itself has.
    pub scenario: B,
    pub(crate) given: Vec<&'static str>,
    pub(crate) warnings: Vec<String>,
    pub(crate) conflict: Option<String>,
}

impl<B> Fitting<B> {
    /// Whether the query set this bound.
    pub fn is_given(&self, key: &str) -> bool {
        self.given.contains(&key)
    }

    /// Has the verdict say what these bounds leave out of reach.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Refuses the query, because the bounds that it gives contradict each other.
    pub fn refuse(&mut self, conflict: impl Into<String>) {
        self.conflict = Some(conflict.into());
    }
}
