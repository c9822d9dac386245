//! How an area judges recordings.

use lockstep_reference::subscribe::Binding;
use serde_json::Value;

use super::{Judged, Level};

/// One format of recording.
pub(crate) struct TraceFormat {
    pub(crate) kind: &'static str,
    /// A recording has this format if its first line has one of these fields. The one format that
    /// lists none takes the recordings that no other claims.
    pub(crate) marked_by: &'static [&'static str],
    /// Makes a judge, given the binding of the streams that name none, and the level to judge by.
    pub(crate) judge: fn(Binding, Level) -> Box<dyn Judge>,
}

/// The judge of one recording.
pub(crate) trait Judge {
    /// The outer error is a line that the format does not allow.
    fn line(&mut self, number: usize, line: &Value) -> Result<Judged, String>;

    /// Judges what only the end of the recording shows, such as that it held nothing to judge.
    fn finish(&mut self) -> Judged {
        Ok(())
    }

    /// Called when the recording has not passed, to find whether the recorder is to blame for that.
    /// `rest` has the lines that have not been judged, with their numbers.
    fn vet(&mut self, _rest: &mut dyn Iterator<Item = (usize, Value)>) -> Result<(), BadLine> {
        Ok(())
    }
}

/// A line that shows a recording to be unfit for judging.
pub(crate) struct BadLine {
    pub(crate) line: usize,
    pub(crate) problem: String,
}
