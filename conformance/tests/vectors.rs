//! The vectors alone, on the cores. Mutation testing runs no other test.

use lockstep_conformance::{Adapter, Status, Vectors, run};

#[test]
fn the_reference_passes_every_vector() {
    let report = run(&Vectors::built_in(), &mut Adapter::reference(), |case| {
        assert_eq!(case.status, Status::Passed, "{case:#?}");
    });
    assert!(report.unwrap().counts.passed >= 500);
}
