//! Judges the node's side of a Subscribe trace.

mod format;
mod recorder;
mod stream;

use std::collections::HashMap;

use serde_json::Value;

use self::format::{Event, Line, StreamLine};
use self::recorder::Clock;
use self::stream::{Evidence, Stream};
use super::format::Binding;
use super::seen::{self, SeenEnvelopes};
use crate::harness::json::excerpt;
use crate::harness::{BadLine, Judge, Judged, Level, Status, Stop, TraceFormat};

pub(crate) const TRACE_FORMAT: TraceFormat = TraceFormat {
    kind: "subscribe",
    marked_by: &[],
    judge: |binding, level| Box::new(SubscribeTrace::new(binding.into(), level, seen::CAPACITY)),
};

/// The lines after a breach that are searched for a sign that the recording is at fault.
const LOOK_AHEAD: usize = 1_000;

struct SubscribeTrace {
    /// Of the streams that name none.
    binding: Binding,
    level: Level,
    streams: HashMap<String, Slot>,
    /// By binding.
    stores: [SeenEnvelopes; 2],
    evidence: Evidence,
    /// The first reason why a part of the trace was not judged.
    undecided: Option<Stop>,
    /// The stream that has broken a requirement.
    failed: Option<String>,
}

struct Slot {
    binding: Binding,
    clock: Clock,
    /// The first message that looks like a recorder's mistake. A client may really have sent it, so
    /// it counts only if the stream then makes no sense.
    suspect: Option<BadLine>,
    state: State,
}

enum State {
    Open(Box<Stream>),
    /// It cannot be followed any further.
    Lost,
    Ended,
}

impl Judge for SubscribeTrace {
    fn line(&mut self, number: usize, line: &Value) -> Result<Judged, String> {
        let judged = match Line::parse(line)? {
            Line::Start => {
                self.streams.clear();
                for seen in &mut self.stores {
                    seen.start_over();
                }
                Ok(())
            }
            Line::Stored(binding, envelope) => {
                let seen = &mut self.stores[binding.unwrap_or(self.binding) as usize];
                seen.forget_oldest();
                seen.learn(envelope, None)
            }
            Line::Stream(line) => self.stream_line(number, line)?,
        };
        Ok(judged)
    }

    fn finish(&mut self) -> Judged {
        if let Some(stop) = self.undecided.take() {
            return Err(stop);
        }
        for seen in &self.stores {
            seen.check_complete()?;
        }
        self.evidence.check()
    }

    fn vet(&mut self, rest: &mut dyn Iterator<Item = (usize, Value)>) -> Result<(), BadLine> {
        let Some(name) = &self.failed else {
            let suspects = self.streams.values_mut().filter_map(|slot| slot.suspect.take());
            return suspects.min_by_key(|suspect| suspect.line).map_or(Ok(()), Err);
        };
        let slot = self.streams.get_mut(name).expect("a stream fails on a line of its own");
        let mut rest = rest.take(LOOK_AHEAD);
        while slot.suspect.is_none()
            && let Some((number, line)) = rest.next()
        {
            match Line::parse(&line) {
                Ok(Line::Stream(line)) if line.name != *name => {}
                Ok(Line::Stream(line)) if line.event != Event::Open => {
                    slot.clock
                        .advance(&line)
                        .map_err(|problem| BadLine { line: number, problem })?;
                    slot.examine(number, &line.event);
                }
                Ok(Line::Stored(..)) => {}
                _ => break,
            }
        }
        slot.suspect.take().map_or(Ok(()), Err)
    }
}

impl SubscribeTrace {
    fn new(binding: Binding, level: Level, capacity: usize) -> Self {
        Self {
            binding,
            level,
            streams: HashMap::new(),
            stores: [SeenEnvelopes::new(capacity), SeenEnvelopes::new(capacity)],
            evidence: Evidence::default(),
            undecided: None,
            failed: None,
        }
    }

    fn stream_line(&mut self, number: usize, line: StreamLine) -> Result<Judged, String> {
        if line.event == Event::Open {
            self.streams.remove(&line.name);
        }
        let binding = line.binding.unwrap_or(self.binding);
        let slot =
            self.streams.entry(line.name.clone()).or_insert_with(|| Slot::new(binding, self.level));
        slot.clock.advance(&line)?;

        let judged = match (&mut slot.state, &line.event) {
            (State::Open(stream), event) => {
                if line.t_ms.is_none() && *event != Event::Open {
                    stream.observer.stop_timing();
                }
                let seen = &mut self.stores[slot.binding as usize];
                stream.observe(event, number, slot.clock.now(), seen, &mut self.evidence)
            }
            (State::Ended, Event::Frame(_)) => {
                Err(Stop::breach("SUB-26", "a frame follows the end of the stream"))
            }
            _ => return Ok(Ok(())),
        };
        if judged.is_err() || matches!(line.event, Event::Request(_)) {
            slot.examine(number, &line.event);
        }

        let Err(stop) = judged else {
            if let Event::End(_) = line.event {
                slot.state = State::Ended;
                slot.suspect = None;
            }
            return Ok(Ok(()));
        };
        let place = format!("stream {}", excerpt(&line.name));
        // Another stream may still show a breach.
        if stop.status == Status::Inconclusive {
            slot.state = State::Lost;
            self.undecided.get_or_insert(stop.during(format!("{place}, on line {number}")));
            return Ok(Ok(()));
        }
        self.failed = Some(line.name);
        Ok(Err(stop.during(place)))
    }
}

impl Slot {
    fn new(binding: Binding, level: Level) -> Self {
        let state = State::Open(Box::new(Stream::new(binding, level)));
        Self { binding, clock: Clock::default(), suspect: None, state }
    }

    fn examine(&mut self, line: usize, event: &Event) {
        if self.suspect.is_none()
            && let Some(problem) = recorder::mistake(self.binding, event)
        {
            self.suspect = Some(BadLine { line, problem });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_trace_that_outgrows_the_memory_is_not_decided() {
        let finish = |envelopes: u64| {
            let mut trace = SubscribeTrace::new(Binding::V3, Level::Core, 3);
            let stored = (1..=envelopes)
                .map(|id| json!({ "event": "stored", "topic": "00aa", "sequence": 0, "id": id }));
            let started =
                json!({ "stream": 1, "direction": "node_to_client", "hex": "0a05120308b817" });
            for line in stored.chain([started, json!({ "event": "start" })]) {
                assert_eq!(trace.line(1, &line), Ok(Ok(())));
            }
            trace.finish().map_err(|stop| stop.status)
        };
        assert_eq!(finish(3), Ok(()));
        assert_eq!(finish(4), Err(Status::Inconclusive));
    }
}
