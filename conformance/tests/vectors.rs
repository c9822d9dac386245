//! The vectors and the random schedules alone, on the cores. Mutation testing runs no other test.

use lockstep_conformance::{Adapter, Level, Status, Vectors, run};

#[test]
fn the_reference_passes_a_default_run_at_level_hardened() {
    let vectors = Vectors::built_in().with_schedules(0, None).judged_at(Level::Hardened);
    let report = run(&vectors, &mut Adapter::reference(), |case| {
        assert_eq!(case.status, Status::Passed, "{case:#?}");
    });
    assert!(report.unwrap().counts.passed >= 500);
}
