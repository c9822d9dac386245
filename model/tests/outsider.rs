//! The built-in models, compiled as if another crate had written them. This fails to build if one of
//! them uses anything that `define` does not offer to everyone.

// The models' public items are for the conformance crate, which this copy does not serve.
#![allow(dead_code, unreachable_pub, unused_imports)]

#[path = "../src/models/mod.rs"]
mod models;

use lockstep_model::{
    Model, Query, Verdict, choices, define, events, settings, small_id, switches,
};

#[test]
fn a_copy_of_a_built_in_model_gives_the_same_verdict() {
    let query = Query::new("reference");
    let copy = Model::new(models::components::registry()).check(&query).unwrap();
    let built_in = Model::named("registry").unwrap().check(&query).unwrap();
    assert_eq!((copy.verdict, copy.states), (Verdict::Holds, built_in.states));
}
