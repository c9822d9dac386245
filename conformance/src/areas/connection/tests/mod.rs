//! Each reading of the protocol that the runner accepts, and mistakes that lie close to them.

mod transcripts;
mod variants;

use crate::harness::{Judged, Level, Status};

/// The requirement that is broken at `core`, and at `hardened`.
type Verdicts = [Option<&'static str>; 2];

const PASSES: Verdicts = [None, None];

fn hardened(id: &'static str) -> Verdicts {
    [None, Some(id)]
}

fn core(id: &'static str) -> Verdicts {
    [Some(id), Some(id)]
}

fn verdicts(judge: impl Fn(Level) -> Judged) -> Verdicts {
    [Level::Core, Level::Hardened].map(|level| {
        let stop = judge(level).err()?;
        Some(stop.failure.broken.unwrap_or_else(|| {
            assert_eq!(stop.status, Status::Skipped, "{stop:?}");
            "skipped"
        }))
    })
}
