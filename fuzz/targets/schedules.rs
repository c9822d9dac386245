//! The reader of saved counterexamples, and their replay.

#![no_main]

use lockstep_model::{Model, SavedTrace};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(saved) = SavedTrace::parse(text) else { return };
    let Ok(model) = Model::named(saved.model()) else { return };
    _ = model.replay(&saved, &saved.query());
});
