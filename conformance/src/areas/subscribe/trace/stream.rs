//! One stream of a trace, from its first line to its ending.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use bytes::Bytes;
use lockstep_reference::subscribe as core;

use super::super::format::{Binding, Ending, Envelope, Frame, Request, Sequence};
use super::super::seen::SeenEnvelopes;
use super::super::wire::{self, Received};
use super::super::{Observer, Timing};
use super::format::Event;
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Stop};

/// The statuses that the specification gives to causes which a trace does not show: a failed read, a
/// full queue, a limit, a client that stops reading, and a policy.
const UNSEEN_CAUSES: [Ending; 6] = [
    Ending::Unavailable,
    Ending::Aborted,
    Ending::ResourceExhausted,
    Ending::DeadlineExceeded,
    Ending::PermissionDenied,
    Ending::Unauthenticated,
];

pub(super) struct Stream {
    binding: Binding,
    level: Level,
    pub(super) observer: Observer,
}

/// What any stream of a trace has shown, which decides whether the trace tests anything.
#[derive(Default)]
pub(super) struct Evidence {
    started: bool,
    /// A request called for an answer.
    asked: bool,
    answered: bool,
    /// A stream ended with an error whose cause cannot be seen.
    gave_up: bool,
}

impl Evidence {
    pub(super) fn check(&self) -> Judged {
        let reason = match self {
            Self { started: false, .. } => "the node says nothing in this trace",
            Self { answered: false, asked: true, .. } => {
                "the node answers no request in this trace"
            }
            Self { answered: false, gave_up: true, .. } => {
                "the node only ends streams in this trace"
            }
            _ => return Ok(()),
        };
        Err(Stop::inconclusive(format!("{reason}, so nothing was tested")))
    }
}

impl Stream {
    pub(super) fn new(binding: Binding, level: Level) -> Self {
        Self { binding, level, observer: Observer::new(binding, level, Timing::TimersAndAnswers) }
    }

    /// Judges what the line with this number shows at the time `now`.
    pub(super) fn observe(
        &mut self,
        event: &Event,
        line: usize,
        now: u64,
        seen: &mut SeenEnvelopes,
        evidence: &mut Evidence,
    ) -> Judged {
        match event {
            Event::Open => {}
            Event::Request(bytes) => {
                let request = wire::request(self.binding, bytes.clone());
                evidence.asked |= !matches!(request, Some(Request::Pong(_) | Request::Unknown));
                self.observer.request(request, now, &seen.store);
            }
            Event::HalfClose => self.observer.half_close(now),
            Event::Frame(bytes) => self.frame(bytes.clone(), line, now, seen, evidence)?,
            // A client that leaves says nothing of the node.
            Event::End(Ending::Cancelled) => {}
            Event::End(ending) => match self.observer.end(*ending, now) {
                Ok(()) if self.is_answer(*ending) => evidence.answered = true,
                Ok(()) => evidence.gave_up = true,
                Err(stop) => {
                    self.excuse(*ending, stop)?;
                    evidence.gave_up = true;
                }
            },
        }
        Ok(())
    }

    /// Whether an ending that has a cause was called for, and not merely allowed.
    fn is_answer(&self, ending: Ending) -> bool {
        ending == Ending::Ok || self.observer.must_refuse() || self.observer.was_pinged()
    }

    /// Accepts an ending that has no cause in the trace, if it may have one elsewhere.
    fn excuse(&self, ending: Ending, stop: Stop) -> Judged {
        if UNSEEN_CAUSES.contains(&ending) {
            return Ok(());
        }
        let may_have_a_cause = match ending {
            _ if self.observer.must_refuse() => false,
            Ending::Ok | Ending::InvalidArgument => self.observer.has_late_pong(),
            _ => self.observer.has_late_pong() || self.observer.has_topics(),
        };
        match (may_have_a_cause, self.level) {
            (false, _) => Err(stop),
            (true, Level::Core) => Ok(()),
            (true, Level::Hardened) => {
                let message = format!("the stream ends with {ending}, which is no cause's status");
                Err(Stop::breach("SUB-41", message))
            }
        }
    }

    fn frame(
        &mut self,
        bytes: Bytes,
        line: usize,
        now: u64,
        seen: &mut SeenEnvelopes,
        evidence: &mut Evidence,
    ) -> Judged {
        if bytes.is_empty() {
            return Err(Stop::inconclusive(
                "a frame's `hex` is empty, so the rest of its stream cannot be judged; does the \
                 recorder leave the messages out?",
            ));
        }
        let frame = match wire::frame(self.binding, bytes)? {
            Received::Frame(frame) => frame,
            Received::Unknown(unknown) => return self.observer.unknown_frame(unknown, now),
        };
        seen.forget_oldest();
        match &frame {
            core::Frame::Started { .. } => evidence.started = true,
            core::Frame::Ping(_) => {}
            core::Frame::Envelopes { envelopes, .. } => {
                for envelope in envelopes {
                    seen.learn(Envelope::from(envelope), digest(self.binding, envelope))?;
                    evidence.answered = true;
                }
            }
            _ => evidence.answered = true,
        }
        let frame = Frame::try_from(frame)?;
        if let Frame::Envelopes { tag, envelopes } = &frame {
            self.note_steps(*tag, envelopes, line, seen);
        }
        self.observer.frame(&frame, now, &seen.store)
    }

    /// Notes from where the stream went to each envelope, in case one between them turns up later.
    fn note_steps(&self, tag: Id, envelopes: &[Envelope], line: usize, seen: &mut SeenEnvelopes) {
        let mut last = BTreeMap::new();
        for envelope @ Envelope { topic, sequence, id, .. } in envelopes {
            let from = last.insert((topic, sequence), *id);
            if let Some(from) =
                from.or_else(|| self.observer.floor(topic, tag, Sequence(*sequence)))
            {
                seen.note_step(from, envelope.position(), line);
            }
        }
    }
}

fn digest(binding: Binding, envelope: &core::Envelope) -> Option<u64> {
    let mut bytes = Vec::new();
    lockstep_reference::wire::published(binding.into(), envelope)?.encode(&mut bytes);
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    Some(hasher.finish())
}
