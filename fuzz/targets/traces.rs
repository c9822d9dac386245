//! The readers of Subscribe traces and intent logs, and their monitors.

#![no_main]

use lockstep_conformance::{Level, Validator};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut validator = Validator::default();
    validator.level = Level::Hardened;
    _ = validator.validate("trace".as_ref(), data);
});
