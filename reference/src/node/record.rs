//! Traces of Subscribe streams, in the format of docs/traces.md.

use std::fmt::Arguments;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tonic::{Code, Status};

use super::NodeError;
use crate::subscribe::{Binding, Envelope, Frame, Position};
use crate::wire;

/// The line with which each run of a node begins.
const START: &str = "{\"version\":1,\"event\":\"start\"}\n";

/// Does nothing, at no cost, unless it was given a file.
#[derive(Clone)]
pub(super) struct Recorder(Option<Arc<Trace>>);

struct Trace {
    /// `None` after a failed write: a trace with a hole would show faults that never were.
    file: Mutex<Option<File>>,
    began: Instant,
    streams: AtomicU64,
}

/// One stream's part of the trace.
pub(super) struct Tape {
    recorder: Recorder,
    binding: Binding,
    stream: u64,
}

impl Recorder {
    pub(super) fn open(path: Option<&Path>) -> Result<Self, NodeError> {
        let Some(path) = path else { return Ok(Self(None)) };
        let file = begin(path).map_err(|source| NodeError::Record { path: path.into(), source })?;
        let (file, began, streams) = (Mutex::new(Some(file)), Instant::now(), AtomicU64::new(1));
        Ok(Self(Some(Arc::new(Trace { file, began, streams }))))
    }

    pub(super) fn stored(&self, binding: Binding, envelopes: &[Envelope]) {
        if self.0.is_none() {
            return;
        }
        for Envelope { topic, position: Position { sequence, id }, .. } in envelopes {
            self.line(format_args!(
                r#""event":"stored","binding":"{binding}","topic":"{topic}","sequence":{sequence},"id":"{id}""#
            ));
        }
    }

    pub(super) fn stream(&self, binding: Binding) -> Tape {
        let next = |trace: &Arc<Trace>| trace.streams.fetch_add(1, Ordering::Relaxed);
        let stream = self.0.as_ref().map_or(0, next);
        self.line(format_args!(r#""stream":{stream},"event":"open","binding":"{binding}""#));
        Tape { recorder: self.clone(), binding, stream }
    }

    /// One unbuffered write a line, so that the trace is of use after a kill.
    fn line(&self, fields: Arguments) {
        let Some(trace) = &self.0 else { return };
        let mut file = trace.file.lock().unwrap_or_else(PoisonError::into_inner);
        let line = format!("{{\"t_ms\":{},{fields}}}\n", trace.began.elapsed().as_millis());
        if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(line.as_bytes())) {
            tracing::error!(%error, "the trace cannot be written, and ends here");
            *file = None;
        }
    }
}

impl Tape {
    pub(super) fn request(&self, bytes: &[u8]) {
        self.message("client_to_node", || hex::encode(bytes));
    }

    pub(super) fn frame(&self, frame: &Frame) {
        self.message("node_to_client", || hex::encode(wire::encode_frame(self.binding, frame)));
    }

    pub(super) fn half_close(&self) {
        self.recorder.line(format_args!(r#""stream":{},"event":"half_close""#, self.stream));
    }

    pub(super) fn end(&self, result: &Result<(), Status>) {
        let status = match result.as_ref().map_err(Status::code) {
            Ok(()) => "OK",
            Err(Code::InvalidArgument) => "INVALID_ARGUMENT",
            Err(Code::DeadlineExceeded) => "DEADLINE_EXCEEDED",
            Err(Code::ResourceExhausted) => "RESOURCE_EXHAUSTED",
            Err(Code::Aborted) => "ABORTED",
            Err(Code::Unavailable) => "UNAVAILABLE",
            Err(_) => "INTERNAL",
        };
        let stream = self.stream;
        self.recorder.line(format_args!(r#""stream":{stream},"event":"end","status":"{status}""#));
    }

    fn message(&self, direction: &str, hex: impl FnOnce() -> String) {
        if self.recorder.0.is_some() {
            let (stream, hex) = (self.stream, hex());
            self.recorder
                .line(format_args!(r#""stream":{stream},"direction":"{direction}","hex":"{hex}""#));
        }
    }
}

/// Appends to an earlier trace, and leaves any other file alone.
fn begin(path: &Path) -> io::Result<File> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    if file.metadata()?.len() > 0 {
        let (mut first, mut last) = (Vec::new(), [0]);
        (&file).take(START.len() as u64).read_to_end(&mut first)?;
        if first != START.as_bytes() {
            return Err(io::Error::other("the file exists, and is not a trace of this version"));
        }
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        if last != *b"\n" {
            return Err(io::Error::other("its last line is cut short; remove that line"));
        }
    }
    file.write_all(START.as_bytes())?;
    Ok(file)
}
