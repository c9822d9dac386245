//! Has the monitors judge a journal.

use std::collections::{BTreeMap, VecDeque};

use tonic::{Code, Status};

use super::journal::{Entry, Event, Journal};
use super::target::describe;
use crate::areas::subscribe::format::{Frame, Request};
use crate::areas::subscribe::{Observer, Store, Timing, wire};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, require};

/// An error that the monitors find no cause for, and that a busy machine or a limit may have caused.
pub(super) struct Doubt {
    /// What to report if the case ends like this every time.
    pub(super) stop: Stop,
    /// How long the stream had lasted.
    pub(super) age_ms: u64,
    /// The silence before the stream's last Ping, if it had one that followed another frame.
    pub(super) silence_before_ping_ms: Option<u64>,
}

/// What the node has stored at some point of the journal lies between these two.
#[derive(Default)]
struct Known {
    /// It has been acknowledged or delivered.
    certain: Store,
    /// Its publish has begun.
    possible: Store,
}

struct StreamJudge {
    observer: Observer,
    opened_ms: u64,
    frames: usize,
    last_frame_ms: Option<u64>,
    silence_before_ping_ms: Option<u64>,
    expects_limit: bool,
    /// The open `history_only` waves, each with the entry of its first envelopes.
    replays: BTreeMap<Id, Option<usize>>,
    /// What the unacknowledged Mutates of each id remove, oldest first.
    removes: BTreeMap<Id, VecDeque<Vec<Hex>>>,
}

/// Gives the first breach at `level`, or else the first doubt. A hardened breach yields to a core one.
pub(super) fn judge(journal: &Journal, level: Level, timing: Timing) -> Judged<Option<Doubt>> {
    let judged = judge_up_to_first_breach(journal, level, timing);
    if judged.as_ref().is_err_and(|stop| stop.level() == Some(Level::Hardened))
        && let Some(doubt) = judge_up_to_first_breach(journal, Level::Core, timing)?
    {
        return Ok(Some(doubt));
    }
    judged
}

fn judge_up_to_first_breach(
    journal: &Journal,
    level: Level,
    timing: Timing,
) -> Judged<Option<Doubt>> {
    let mut streams = BTreeMap::new();
    let mut known = Known::default();
    let mut unbegun = journal.messages().map(|(_, message)| message).peekable();
    let mut doubt = None;
    for (index, entry) in journal.entries.iter().enumerate() {
        while let Some(message) = unbegun.next_if(|message| message.began <= index) {
            if let Some(envelope) = &message.stored {
                known.possible.insert(envelope.clone());
            }
        }
        let (number, now, event) = match entry {
            Entry::Stream { stream, at_ms, event } => (stream + 1, *at_ms, event),
            Entry::Stored(message_id) => {
                if let Some(envelope) = &journal.message(*message_id).stored {
                    known.certain.insert(envelope.clone());
                }
                continue;
            }
        };
        let stream = streams.entry(number).or_insert_with(|| StreamJudge {
            observer: Observer::new(journal.binding.into(), level, timing),
            opened_ms: now,
            frames: 0,
            last_frame_ms: None,
            silence_before_ping_ms: None,
            expects_limit: false,
            replays: BTreeMap::new(),
            removes: BTreeMap::new(),
        });
        let judged = stream.observe(journal, index, event, now, &known);
        let judged = judged.map_err(|stop| stop.during(stream.place(number, now, event)));
        let Event::Ended(status) = event else {
            judged?;
            continue;
        };
        if let Some(stop) = stream.doubt(status, judged)? {
            doubt.get_or_insert(Doubt {
                stop,
                age_ms: now - stream.opened_ms,
                silence_before_ping_ms: stream.silence_before_ping_ms,
            });
        }
    }
    check_publish_order(journal)?;
    Ok(doubt)
}

impl StreamJudge {
    fn observe(
        &mut self,
        journal: &Journal,
        index: usize,
        event: &Event,
        now: u64,
        known: &Known,
    ) -> Judged {
        match event {
            Event::Request(request) => {
                if let Some(Request::Mutate(mutate)) = request {
                    self.removes
                        .entry(mutate.mutate_id)
                        .or_default()
                        .push_back(mutate.removes.clone());
                    if mutate.history_only {
                        self.replays.entry(mutate.mutate_id).or_default();
                    }
                }
                self.observer.request(request.clone(), now, &known.certain);
            }
            Event::HalfClose => self.observer.half_close(now),
            Event::Frame(frame) => {
                self.frames += 1;
                let previous_ms = self.last_frame_ms.replace(now);
                if let Frame::Ping(_) = frame {
                    self.silence_before_ping_ms = previous_ms.map(|previous| now - previous);
                }
                self.observer.frame(frame, now, &journal.store)?;
                self.check_replay(journal, index, frame)?;
                if let Frame::CatchupComplete(id) = frame
                    && let Some(removes) = self.removes.get_mut(id).and_then(VecDeque::pop_front)
                {
                    self.observer.removed(&removes, &known.possible);
                }
            }
            Event::UnknownFrame(unknown) => {
                self.frames += 1;
                self.observer.unknown_frame(*unknown, now)?;
            }
            Event::CaughtUp => self.observer.check_delivered(&known.certain)?,
            Event::Broken(stop) => return Err(stop.clone()),
            Event::LimitExpected => self.expects_limit = true,
            Event::Ended(status) if self.expects_limit && status.code() != Code::Ok => {}
            Event::Ended(status) => {
                self.observer.check_timers(now)?;
                self.observer.end(wire::ending(status.code()), now)?;
            }
        }
        Ok(())
    }

    /// A wave that has sent an envelope has read the store, so its start lies behind it.
    fn check_replay(&mut self, journal: &Journal, index: usize, frame: &Frame) -> Judged {
        match frame {
            Frame::Envelopes { tag, envelopes } if !envelopes.is_empty() => {
                let Some(first) = self.replays.get_mut(tag) else { return Ok(()) };
                let first = *first.get_or_insert(index);
                for envelope in envelopes {
                    require!(
                        journal.message_at(envelope.position()).began <= first,
                        "SUB-19",
                        "{envelope} was published after its history_only wave had begun to replay"
                    );
                }
            }
            Frame::CatchupComplete(id) => _ = self.replays.remove(id),
            _ => {}
        }
        Ok(())
    }

    /// `judged` is what the monitors say of the ending. It stands if nothing else can be to blame.
    /// Otherwise this gives what to report if the stream ends like this every time.
    fn doubt(&self, status: &Status, judged: Judged) -> Judged<Option<Stop>> {
        let described = describe(status);
        let is_asked_for = self.observer.must_refuse() || self.expects_limit;
        let Err(stop) = judged else {
            // XIP-83 fixes no limits, and no status for them. These two are a crash's, though.
            let is_limit = self.observer.may_meet_a_limit()
                && !is_asked_for
                && !matches!(status.code(), Code::Ok | Code::Internal | Code::Unknown);
            let message = format!("it needs more than the node's limits allow: {described}");
            return Ok(is_limit.then(|| Stop::skipped(message)));
        };
        let is_unexplained = !is_asked_for && stop.level() == Some(Level::Core);
        Ok(Some(match status.code() {
            Code::ResourceExhausted | Code::Aborted if is_unexplained => {
                Stop::inconclusive(format!("the node gives up a small stream: {described}"))
            }
            Code::PermissionDenied | Code::Unauthenticated if !self.observer.has_topics() => {
                Stop::inconclusive(format!("the node does not admit the tester: {described}"))
            }
            Code::ResourceExhausted
            | Code::Aborted
            | Code::Unavailable
            | Code::DeadlineExceeded => stop,
            // A late Pong, or a connection that breaks, can end a stream with any status.
            _ if self.observer.was_pinged() || std::error::Error::source(status).is_some() => stop,
            _ => return Err(stop),
        }))
    }

    fn place(&self, number: usize, now: u64, event: &Event) -> String {
        let what = match event {
            Event::Frame(frame) => format!("frame {}: {}", self.frames, wire::summary(frame)),
            Event::Ended(status) => format!("the status {}", describe(status)),
            _ => format!("after frame {}", self.frames),
        };
        format!("stream {number}, at {now} ms, {what}")
    }
}

/// A message that was acknowledged before another was published has the lower id.
fn check_publish_order(journal: &Journal) -> Judged {
    let mut stored: Vec<_> =
        journal.messages().filter_map(|(_, m)| Some((m.stored.as_ref()?, m))).collect();
    stored.sort_by_key(|(envelope, _)| envelope.position());
    for same in stored.chunk_by(|(a, _), (b, _)| a.sequence == b.sequence) {
        let mut latest = (0, Id(0));
        for (envelope, message) in same {
            let in_order = message.acknowledged.is_none_or(|at| at >= latest.0);
            let id = latest.1;
            require!(in_order, "SUB-11", "{envelope} was stored before id {id} was published");
            latest = latest.max((message.began, envelope.id));
        }
    }
    Ok(())
}
