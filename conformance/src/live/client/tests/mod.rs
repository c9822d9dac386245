//! Every check can fail. The reference passes every case in the command's tests.

mod histories;
mod liars;
mod naive_stream;

use std::collections::BTreeSet;

use super::cases::{self, Case};
use crate::harness::Requirement;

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
