//! Judges one stream by what its client sends and gets. It serves for adapters and for live backends.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Log;
use super::format::{Ending, Frame, Limits, Mark, Request};
use super::requests::{Cause, Change, Requests};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Stop, require};

#[derive(Clone, Default)]
pub(crate) struct Monitor {
    limits: Limits,
    is_static: bool,
    has_started: bool,
    requests: Requests,
    /// The Updates that have had no Applied, oldest first.
    unapplied: VecDeque<Change>,
    registrations: BTreeMap<Hex, Registration>,
    /// The registrations that lack history, each under the frame since which it has waited.
    waiting: BTreeSet<(u64, Hex)>,
    /// How many frames have come.
    frames: u64,
    /// The client's Pings that have had no Pong.
    pongs_owed: Vec<Id>,
    /// The backend's Ping that has had none.
    open_ping: Option<Id>,
    /// Each of these must end the stream, and any may give the status.
    causes: Vec<Cause>,
    /// Further statuses that it may end with.
    excuses: Vec<Ending>,
    /// Whether a read has lacked history, so that a registration cannot have its turn.
    lacks_history: bool,
    ending: Option<Ending>,
}

#[derive(Clone)]
struct Registration {
    /// Its cursor, or the last id that it has had.
    floor: Id,
    target: Id,
    /// The frame that gave it its target, or its last envelope.
    served_at: u64,
    /// The last frame that had some of its history.
    last_turn: Option<u64>,
}

impl Monitor {
    /// `static_topics` is the request of a static stream.
    pub(crate) fn new(limits: Limits, static_topics: Option<&[Mark]>) -> Self {
        let mut monitor = Self { limits, is_static: static_topics.is_some(), ..Self::default() };
        if let Some(topics) = static_topics {
            let change = monitor.requests.of_static(topics, &limits);
            monitor.expect(change);
        }
        monitor
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.ending
    }

    pub(crate) fn open_ping(&self) -> Option<Id> {
        self.open_ping
    }

    /// Whether something has happened that must end the stream.
    pub(crate) fn is_doomed(&self) -> bool {
        !self.causes.is_empty()
    }

    pub(crate) fn must_end(
        &mut self,
        status: Ending,
        requirement: &'static str,
        what: &'static str,
    ) {
        self.causes.push(Cause { status, requirement, what });
    }

    pub(crate) fn may_end(&mut self, status: Ending) {
        self.excuses.push(status);
    }

    /// A backend that cannot read what it knows to be there may give up, or serve the others first.
    pub(super) fn note_lag(&mut self) {
        self.lacks_history = true;
        self.may_end(Ending::Unavailable);
    }

    pub(crate) fn request(&mut self, request: &Request) {
        match request {
            Request::Update(update) => {
                let change = self.requests.update(update, &self.limits);
                self.expect(change);
            }
            Request::Ping(nonce) => self.pongs_owed.push(*nonce),
            Request::Pong(nonce) => _ = self.open_ping.take_if(|open| open == nonce),
            Request::Unset => {
                self.must_end(Ending::InvalidArgument, "BKD-21", "a request with nothing set")
            }
        }
    }

    pub(crate) fn half_close(&mut self) {
        self.must_end(Ending::Ok, "BKD-29", "a half-close");
    }

    fn expect(&mut self, change: Result<Change, Cause>) {
        match change {
            Ok(change) => {
                // The backend may stop serving a topic as soon as it hears of its removal.
                for topic in &change.removed {
                    self.stop_waiting(topic);
                }
                self.unapplied.push_back(change);
            }
            Err(cause) => self.causes.push(cause),
        }
    }

    pub(crate) fn frame(&mut self, frame: &Frame, log: &Log) -> Judged {
        require!(self.ending.is_none(), "BKD-29", "a frame comes after the stream has ended");
        self.frames += 1;
        let first = if self.is_static { "BKD-30" } else { "BKD-20" };
        let is_started = matches!(frame, Frame::Started { .. });
        require!(is_started || self.has_started, first, "the first frame is not Started");
        require!(!is_started || !self.has_started, first, "Started comes again");
        self.has_started = true;

        match frame {
            Frame::Started { targets, .. } if self.is_static => {
                self.applied(Id(0), targets, log)?
            }
            Frame::Started { .. } => {}
            Frame::Applied { .. } | Frame::Ping(_) | Frame::Pong(_) if self.is_static => {
                return Err(Stop::breach("BKD-30", "a static stream has no such frame"));
            }
            Frame::Applied { id, targets } => self.applied(*id, targets, log)?,
            Frame::Messages(envelopes) => self.messages(envelopes, log)?,
            Frame::Ping(nonce) => {
                let open = self.open_ping.replace(*nonce);
                require!(open.is_none(), "BKD-25", "a Ping comes while one is unanswered");
            }
            Frame::Pong(nonce) => self.pong(*nonce)?,
            Frame::Keepalive => {
                require!(self.is_static, "BKD-25", "only a static stream has Keepalive frames");
            }
        }
        Ok(())
    }

    fn pong(&mut self, nonce: Id) -> Judged {
        if let Some(place) = self.pongs_owed.iter().position(|&owed| owed == nonce) {
            self.pongs_owed.remove(place);
            return Ok(());
        }
        Err(match self.causes.first() {
            Some(cause) if self.pongs_owed.is_empty() => {
                Stop::breach(cause.requirement, format!("a Pong comes after {}", cause.what))
            }
            _ => Stop::breach("BKD-26", format!("the Pong {nonce} answers no Ping")),
        })
    }

    fn applied(&mut self, id: Id, targets: &[Mark], log: &Log) -> Judged {
        let rule = if self.is_static { "BKD-30" } else { "BKD-22" };
        let Some(change) = self.unapplied.pop_front() else {
            return Err(match self.causes.first() {
                Some(cause) => {
                    Stop::breach(cause.requirement, format!("the backend accepts {}", cause.what))
                }
                None => Stop::breach(rule, format!("Applied {id} answers no Update")),
            });
        };
        require!(id == change.id, rule, [change.id, id], "an Applied has the wrong id");
        let added: Vec<_> = change.added.iter().map(|add| &add.topic).collect();
        let listed: Vec<_> = targets.iter().map(|target| &target.topic).collect();
        require!(
            added == listed,
            rule,
            [added, listed],
            "the targets are not for the new topics, in order"
        );

        for topic in &change.removed {
            self.registrations.remove(topic);
        }
        let leaving: BTreeSet<_> = self.unapplied.iter().flat_map(|later| &later.removed).collect();
        for (Mark { topic, id: floor }, target) in change.added.into_iter().zip(targets) {
            let is_stored = target.id == Id(0) || log.topic_of(target.id) == Some(&topic);
            require!(is_stored, rule, "the target is {target}, which has no such envelope");
            if floor < target.id && !leaving.contains(&topic) {
                self.waiting.insert((self.frames, topic.clone()));
            }
            let registration =
                Registration { floor, target: target.id, served_at: self.frames, last_turn: None };
            self.registrations.insert(topic, registration);
        }
        Ok(())
    }

    fn messages(&mut self, envelopes: &[Mark], log: &Log) -> Judged {
        // The latest frame in which a topic that has its turn now had the one before.
        let mut previous_turn = None;
        for envelope @ Mark { topic, id } in envelopes {
            let was_waiting = self.stop_waiting(topic);
            let Some(registration) = self.registrations.get_mut(topic) else {
                return Err(self.stray(envelope));
            };
            let floor = registration.floor;
            require!(*id > floor, "BKD-24", "{envelope} comes although the stream is at {floor}");
            require!(log.topic_of(*id) == Some(topic), "BKD-24", "{envelope} is not stored");
            let next = log.above(topic, floor)[0];
            require!(*id == next, "BKD-24", "{envelope} comes, and id {next} was skipped");

            registration.floor = *id;
            registration.served_at = self.frames;
            if *id <= registration.target && registration.last_turn != Some(self.frames) {
                previous_turn = previous_turn.max(registration.last_turn.replace(self.frames));
            }
            if was_waiting && *id < registration.target {
                self.waiting.insert((self.frames, topic.clone()));
            }
        }
        if let Some((since, topic)) = self.waiting.first()
            && !self.lacks_history
        {
            let is_fair = previous_turn.is_none_or(|turn| turn <= *since);
            require!(
                is_fair,
                "BKD-31",
                "a topic gets a second frame of history, and {topic} has had none since"
            );
        }
        Ok(())
    }

    /// Says whether the topic was waiting.
    fn stop_waiting(&mut self, topic: &Hex) -> bool {
        let Some(registration) = self.registrations.get(topic) else { return false };
        self.waiting.remove(&(registration.served_at, topic.clone()))
    }

    fn stray(&self, envelope: &Mark) -> Stop {
        let mut adds = self.unapplied.iter().flat_map(|change| &change.added);
        if adds.any(|add| add.topic == envelope.topic) {
            return Stop::breach("BKD-22", format!("{envelope} comes before its Applied"));
        }
        Stop::breach("BKD-23", format!("{envelope} comes, and that topic is not registered"))
    }

    pub(crate) fn end(&mut self, status: Ending) -> Judged {
        require!(self.ending.replace(status).is_none(), "BKD-29", "the stream ends twice");
        if self.causes.iter().any(|cause| cause.status == status) || self.excuses.contains(&status)
        {
            return Ok(());
        }
        if let Some(cause) = self.causes.first() {
            let stop = Stop::breach(
                cause.requirement,
                format!("the status after {} is wrong", cause.what),
            );
            return Err(stop.showing(&cause.status, &status));
        }
        let rule = match status {
            Ending::InvalidArgument if self.requests.has_met_limit => "BKD-13",
            Ending::DeadlineExceeded => "BKD-27",
            Ending::ResourceExhausted => "BKD-28",
            _ => "BKD-29",
        };
        Err(Stop::breach(
            rule,
            format!("the stream ends with {status}, and nothing has caused that"),
        ))
    }

    /// Fails if anything is still owed: an ending, an answer, or an envelope of `log`.
    pub(crate) fn check_settled(&self, log: &Log) -> Judged {
        if self.ending.is_some() {
            return Ok(());
        }
        if let Some(Cause { status, requirement, what }) = self.causes.first() {
            return Err(Stop::breach(
                requirement,
                format!("the stream does not end with {status} after {what}"),
            ));
        }
        require!(
            self.has_started,
            if self.is_static { "BKD-30" } else { "BKD-20" },
            "Started never comes"
        );
        if let Some(change) = self.unapplied.front() {
            return Err(Stop::breach(
                "BKD-22",
                format!("the Update {} gets no Applied", change.id),
            ));
        }
        if let Some(nonce) = self.pongs_owed.first() {
            return Err(Stop::breach("BKD-26", format!("the Ping {nonce} gets no Pong")));
        }
        for (topic, registration) in &self.registrations {
            if let Some(id) = log.above(topic, registration.floor).first() {
                return Err(Stop::breach(
                    "BKD-24",
                    format!("id {id} on the topic {topic} never comes"),
                ));
            }
        }
        Ok(())
    }
}
