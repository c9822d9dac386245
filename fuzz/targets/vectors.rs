//! The vector reader, and the runner on whatever it accepts.

#![no_main]

use lockstep_conformance::{Adapter, Vectors, run};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    if let Ok(vectors) = Vectors::read(file.path()) {
        run(&vectors, &mut Adapter::reference(), |_| {}).unwrap();
    }
});
