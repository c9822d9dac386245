//! Traces of Subscribe streams, in the format of docs/traces.md.

use std::fmt::Arguments;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tonic::{Code, Status};

use super::{NodeError, lock, private};
use crate::cores::subscribe::{Binding, Envelope, Frame, Position};
use crate::shells::wire;

/// The line with which each run of a node begins.
const START: &str = "{\"version\":1,\"event\":\"start\"}\n";

/// A node's hold on its trace. Dropping it ends the trace, and frees the file for another node.
#[derive(Debug)]
pub(super) struct Recording(Option<Arc<Trace>>);

/// Does nothing, at no cost, unless it was given a file.
#[derive(Clone)]
pub(super) struct Recorder(Option<Arc<Trace>>);

#[derive(Debug)]
struct Trace {
    path: PathBuf,
    output: Mutex<Output>,
    began: Instant,
    streams: AtomicU64,
}

#[derive(Debug)]
struct Output {
    /// `None` once the recording is closed.
    file: Option<File>,
    /// Nothing is written after a failure: a trace with a hole would show faults that never were.
    failure: Option<io::Error>,
}

/// One stream's part of the trace.
pub(super) struct Tape {
    recorder: Recorder,
    binding: Binding,
    stream: u64,
}

impl Recording {
    pub(super) fn open(path: Option<&Path>) -> Result<Self, NodeError> {
        let Some(path) = path else { return Ok(Self(None)) };
        let file = begin(path).map_err(|source| NodeError::Record { path: path.into(), source })?;
        Ok(Self(Some(Arc::new(Trace {
            path: path.into(),
            output: Mutex::new(Output { file: Some(file), failure: None }),
            began: Instant::now(),
            streams: AtomicU64::new(1),
        }))))
    }

    pub(super) fn recorder(&self) -> Recorder {
        Recorder(self.0.clone())
    }

    /// Fails if any line was not written.
    pub(super) fn close(&self) -> Result<(), NodeError> {
        let Some(trace) = &self.0 else { return Ok(()) };
        let mut output = lock(&trace.output);
        if let Some(file) = output.file.take() {
            // A child process may hold a copy of the descriptor, which would keep the lock.
            file.unlock().ok();
        }
        match output.failure.take() {
            Some(source) => Err(NodeError::Record { path: trace.path.clone(), source }),
            None => Ok(()),
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.close().ok();
    }
}

impl Recorder {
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
        let stream = match &self.0 {
            Some(trace) => trace.streams.fetch_add(1, Ordering::Relaxed),
            None => 0,
        };
        self.line(format_args!(r#""stream":{stream},"event":"open","binding":"{binding}""#));
        Tape { recorder: self.clone(), binding, stream }
    }

    /// One unbuffered write a line, so that the trace is of use after a kill.
    fn line(&self, fields: Arguments) {
        let Some(trace) = &self.0 else { return };
        let mut output = lock(&trace.output);
        let Output { file: Some(file), failure: None } = &mut *output else { return };
        let line = format!("{{\"t_ms\":{},{fields}}}\n", trace.began.elapsed().as_millis());
        if let Err(error) = file.write_all(line.as_bytes()) {
            tracing::error!(%error, "the trace cannot be written, and ends here");
            output.failure = Some(error);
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
            let stream = self.stream;
            let hex = hex();
            self.recorder
                .line(format_args!(r#""stream":{stream},"direction":"{direction}","hex":"{hex}""#));
        }
    }
}

/// Appends to an earlier trace, and leaves any other file alone.
fn begin(path: &Path) -> io::Result<File> {
    let mut file = private::open(path)?;
    // A device such as /dev/null belongs to everyone.
    if file.metadata()?.is_file() {
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another node is recording to it"),
            TryLockError::Error(error) => error,
        })?;
    }
    if file.metadata()?.len() > 0 {
        let mut first = Vec::new();
        let mut last = [0];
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
    private::restrict(path)?;
    file.write_all(START.as_bytes())?;
    Ok(file)
}
