//! Judges a subscription against spec/connection.md, and accepts every choice that it leaves open.

use std::collections::{BTreeMap, VecDeque};

use super::format::{Command, Event, Op, Output, Setup};
use super::timing::Timing;
use crate::areas::subscribe::Store;
use crate::areas::subscribe::format::{Add, Cursor, Ending, Envelope, Frame, Request, Sequence};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, require};

#[derive(Clone)]
pub(super) struct Monitor {
    level: Level,
    pub(super) timing: Timing,
    /// The followed topics, with what the caller has had of each.
    pub(super) cursors: BTreeMap<Hex, Cursor>,
    /// The topics that the caller has named more than once on this call. Old frames and old Mutates
    /// for them may still be under way.
    renamed: Vec<Hex>,
    call: Option<Call>,
    blocked: bool,
    pub(super) closing: bool,
}

#[derive(Clone, Default)]
struct Call {
    opened: bool,
    half_closed: bool,
    /// The nonces of the Pings that await their Pong.
    owed: VecDeque<Id>,
}

impl Monitor {
    pub(super) fn new(setup: &Setup, keepalive_ms: u32, level: Level) -> Self {
        Self {
            level,
            timing: Timing::new(keepalive_ms, level),
            cursors: setup
                .topics
                .iter()
                .map(|add| (add.topic.clone(), add.cursor.clone()))
                .collect(),
            renamed: Vec::new(),
            call: None,
            blocked: false,
            closing: false,
        }
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.blocked
    }

    /// Judges the answer to one op. The answer to `start` counts as that to a tick.
    pub(super) fn observe(&mut self, op: &Op, outputs: &[Output], store: &Store) -> Judged {
        let now = op.now_ms;
        let offered = self.note(op);
        let mut rest = offered.iter();
        for output in outputs {
            match output {
                Output::Dial => {
                    require!(!self.closing, "CON-9", "it dials after its half-close");
                    require!(self.call.is_none(), "CON-6", "it dials while it has a call");
                    self.timing.dial(now)?;
                    self.call = Some(Call::default());
                    self.renamed.clear();
                }
                Output::Send(_) | Output::HalfClose if !matches!(op.event, Event::Pull) => {
                    return Err(Stop::failed("only `pull` may take a request"));
                }
                Output::Send(request) => self.request(request, store)?,
                Output::HalfClose => {
                    require!(self.closing, "CON-9", "it half-closes, unasked");
                    if let Some(call) = &mut self.call {
                        call.half_closed = true;
                    }
                }
                Output::Connected => {
                    let opened = self.call.as_ref().is_some_and(|call| call.opened);
                    require!(opened, "CON-2", "it reports a call as open that has taken no Mutate");
                }
                Output::Envelope(envelope) => {
                    self.envelope(envelope, store)?;
                    // It may drop repeats, so the search passes over what it left out.
                    let in_order = rest.any(|next| next == envelope);
                    require!(in_order, "CON-3", "{envelope} is out of wire order");
                }
                // No requirement says when it is due.
                Output::CaughtUp => {}
                Output::Disconnected(reason) => self.call_ended(op, reason)?,
                Output::Ended(reason) => {
                    let permanent =
                        matches!(op.event, Event::Ended { status: Ending::InvalidArgument });
                    require!(
                        self.closing || permanent,
                        "CON-14",
                        "it gives up, and says `{reason}`"
                    );
                    self.call_ended(op, reason)?;
                    self.closing = true;
                }
            }
        }
        let half_closed = self.call.as_ref().is_some_and(|call| call.half_closed);
        // Silence proves nothing while the caller does not read, or after a half-close.
        self.timing.watch(now, !self.blocked && !half_closed);
        if matches!(op.event, Event::Pull) && outputs.is_empty() {
            self.timing.has_nothing_to_send();
        }
        self.check(op, outputs, &offered)
    }

    /// Takes in the op itself, and returns the envelopes that it offers the client.
    fn note(&mut self, op: &Op) -> Vec<Envelope> {
        let frame = match &op.event {
            Event::Frame { frame } => frame,
            Event::Caller { command } => {
                self.command(command, op.now_ms);
                return Vec::new();
            }
            _ => return Vec::new(),
        };
        let pong = if let Some(Frame::Pong(nonce)) = frame { Some(*nonce) } else { None };
        self.timing.frame(op.now_ms, pong);
        match (frame, &mut self.call) {
            (Some(Frame::Envelopes { envelopes, .. }), _) => return envelopes.clone(),
            (Some(Frame::Ping(nonce)), Some(call)) if !call.half_closed => {
                call.owed.push_back(*nonce)
            }
            _ => {}
        }
        Vec::new()
    }

    fn command(&mut self, command: &Command, now: u64) {
        match command {
            Command::Add(adds) => {
                for Add { topic, cursor } in adds {
                    let earlier = self.cursors.insert(topic.clone(), cursor.clone());
                    if earlier.is_some() {
                        self.renamed.push(topic.clone());
                    }
                }
            }
            Command::Remove(topics) => {
                self.cursors.retain(|topic, _| !topics.contains(topic));
                self.renamed.extend(topics.iter().cloned());
            }
            Command::Wake => self.timing.wake(now),
            Command::Close => self.closing = true,
            Command::Blocked(blocked) => self.blocked = *blocked,
        }
    }

    fn request(&mut self, request: &Request, store: &Store) -> Judged {
        let Some(call) = self.call.as_mut().filter(|call| !call.half_closed) else {
            return Err(Stop::breach(
                "CON-9",
                "it sends a request after its request stream has ended",
            ));
        };
        let first = !std::mem::replace(&mut call.opened, true);
        require!(
            !first || matches!(request, Request::Mutate(_)),
            "CON-1",
            "the first request is {request:?}"
        );
        match request {
            Request::Mutate(mutate) => {
                let jumps = !first && !call.owed.is_empty() && self.level == Level::Hardened;
                require!(!jumps, "CON-10", "a Mutate goes ahead of a Pong");
                for add in &mutate.adds {
                    self.check_resumes(add, store)?;
                }
            }
            Request::Pong(nonce) => {
                let owed = call.owed.pop_front();
                require!(owed == Some(*nonce), "CON-4", "Pong {nonce} is not the one owed");
            }
            Request::Ping(nonce) => self.timing.pinged(*nonce),
            other => return Err(Stop::failed(format!("a client does not send {other:?}"))),
        }
        Ok(())
    }

    /// An add must not start above an envelope that the caller has yet to get (CON-12).
    fn check_resumes(&self, Add { topic, cursor }: &Add, store: &Store) -> Judged {
        if self.renamed.contains(topic) {
            return Ok(());
        }
        let Some(had) = self.cursors.get(topic) else { return Ok(()) };
        match store.of_topic(topic).find(|e| e.is_above(had) && !e.is_above(cursor)) {
            Some(lost) => Err(Stop::breach("CON-12", format!("the call starts above {lost}"))),
            None => Ok(()),
        }
    }

    /// The caller gets each envelope of a followed topic once, and with no gap.
    fn envelope(&mut self, envelope: &Envelope, store: &Store) -> Judged {
        let Envelope { topic, sequence, id, .. } = envelope;
        let Some(cursor) = self.cursors.get_mut(topic) else {
            return Err(Stop::breach(
                "CON-13",
                format!("the caller gets {envelope}, which it does not follow"),
            ));
        };
        let had = cursor.insert(Sequence(*sequence), *id).unwrap_or_default();
        require!(*id > had, "CON-13", "the caller gets {envelope} after id {had}");
        let next = store.next_of_topic(topic, *sequence, had);
        require!(
            next == Some(envelope),
            "CON-12",
            "the caller gets {envelope} straight after id {had}"
        );
        Ok(())
    }

    fn call_ended(&mut self, op: &Op, reason: &str) -> Judged {
        let Some(call) = self.call.take() else { return Ok(()) };
        let due = match op.event {
            Event::Ended { status } => status.to_string(),
            // With several Pongs unsent, the request stream is stuck, and any reason will do.
            _ if call.owed.len() > 1 => reason.into(),
            _ => {
                let rule = if matches!(op.event, Event::Frame { .. }) { "CON-7" } else { "CON-8" };
                require!(
                    self.timing.may_hang_up(op.now_ms),
                    rule,
                    "it ends a healthy call: {reason}"
                );
                "silent".into()
            }
        };
        self.timing.call_ended(op.now_ms);
        require!(
            reason == due || self.level == Level::Core,
            "CON-11",
            "the reason is `{reason}`, not `{due}`"
        );
        Ok(())
    }

    /// What the answer should have held.
    fn check(&self, op: &Op, outputs: &[Output], offered: &[Envelope]) -> Judged {
        let missed = offered.iter().find(|envelope| {
            !self.renamed.contains(&envelope.topic)
                && self.cursors.get(&envelope.topic).is_some_and(|had| envelope.is_above(had))
        });
        if let (Some(envelope), Some(call)) = (missed, &self.call) {
            let rule = if call.owed.is_empty() { "CON-12" } else { "CON-5" };
            return Err(Stop::breach(rule, format!("the caller does not get {envelope}")));
        }
        let gave =
            outputs.iter().any(|output| matches!(output, Output::Send(_) | Output::HalfClose));
        match (&op.event, &self.call) {
            (Event::Pull, Some(call)) if !gave && !call.half_closed => {
                require!(call.opened, "CON-1", "it has no initial Mutate to send");
                require!(call.owed.is_empty(), "CON-4", "it has no Pong to send");
                require!(!self.closing, "CON-9", "it does not end its request stream");
                Ok(())
            }
            (Event::Ended { .. }, Some(_)) if !outputs.contains(&Output::Dial) => {
                Err(Stop::breach("CON-14", "it does not notice that the call has ended"))
            }
            (Event::Tick, Some(_)) => self.timing.check_call(op.now_ms),
            (Event::Tick | Event::Caller { command: Command::Wake }, None) if !self.closing => {
                let just_ended =
                    outputs.iter().any(|output| matches!(output, Output::Disconnected(_)));
                if just_ended { Ok(()) } else { self.timing.check_waiting(op.now_ms) }
            }
            _ => Ok(()),
        }
    }

    /// An envelope that the caller has yet to get.
    pub(super) fn owed<'a>(&self, store: &'a Store) -> Option<&'a Envelope> {
        self.cursors.iter().find_map(|(topic, had)| store.of_topic(topic).find(|e| e.is_above(had)))
    }
}
