//! The members that follow their groups over Subscribe.

use lockstep_reference::subscribe::{Frame, Topic};

use super::history::{Stream, Who};
use super::monitor::check_requests;
use super::stage::Stage;
use super::trial::charge_to;
use crate::areas::client_protocol::{Done, Op};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Stop};

impl Stage<'_> {
    /// All of `who`'s Subscribe calls so far.
    pub(super) fn streams(&self, who: Who) -> Vec<Stream> {
        self.gate(who).state().streams.calls.clone()
    }

    /// The newest open call that has been told that it follows the group. Until `who` is
    /// welcomed, any topic will do.
    pub(super) fn following(&self, who: Who) -> Option<usize> {
        let group = Topic::new([&[0], &self.group[..]].concat());
        let is_in = self.is_founder(who) || self.is_welcomed(who);
        self.gate(who).state().streams.calls.iter().rposition(|call| {
            let mut frames = call.frames.iter();
            call.ending.is_none()
                && frames.any(|frame| {
                    matches!(frame, Frame::TopicsLive(topics) if !is_in || topics.contains(&group))
                })
        })
    }

    /// Whether `who` has an open call that follows any topic.
    pub(super) fn has_live_call(&self, who: Who) -> bool {
        self.gate(who).state().streams.calls.iter().any(|call| {
            call.ending.is_none() && call.frames.iter().any(|it| matches!(it, Frame::TopicsLive(_)))
        })
    }

    pub(super) fn stream(&mut self, who: Who) -> Judged {
        self.step(format!("{who} opens a stream"));
        self.ask::<Done>(Op::Stream { member: who.into() })?;
        self.eventually("CON-1", "a call with a Mutate", |stage| {
            for call in stage.streams(who) {
                check_requests(&call)?;
            }
            Ok(stage.following(who).is_some())
        })
    }

    /// Waits for what a client does once its call has failed. CON-14 gives it all of the usual
    /// patience to dial, so the new call needs some more.
    pub(super) fn after_a_failed_call(
        &mut self,
        what: &str,
        holds: impl FnMut(&mut Self) -> Judged<bool>,
    ) -> Judged {
        let limit = self.limits.patience * 3 / 2;
        if !self.within(limit, holds)? {
            return Err(Stop::breach("CON-14", format!("waited {limit:?} for {what}")));
        }
        Ok(())
    }

    /// Waits until the stream has yielded each of `texts`, as often as it is listed. The monitor judges
    /// order and repeats. No rule says how fast a backlog must come, so each text starts the wait anew.
    pub(super) fn hears(&mut self, who: Who, texts: &[impl AsRef<str>]) -> Judged {
        let mut missing: Vec<_> = texts.iter().map(AsRef::as_ref).collect();
        let mut heard = Ok(());
        while heard.is_ok() && !missing.is_empty() {
            let missed_before = missing.len();
            heard = self.eventually("CON-12", &format!("{who}'s stream"), |stage| {
                missing = texts.iter().map(AsRef::as_ref).collect();
                for text in stage.read(who)?.streamed {
                    if let Some(index) = missing.iter().position(|&due| due == text) {
                        missing.remove(index);
                    }
                }
                Ok(missing.len() < missed_before)
            });
        }
        let Err(mut stop) = heard else { return Ok(()) };
        if stop.failure.is_timeout {
            let missing: Vec<_> = missing.into_iter().map(excerpt).collect();
            stop.failure.message += &format!(" to yield {missing:?}");
        }
        // A client that has given up may have told its caller so, which the adapter cannot pass on.
        Err(if self.has_live_call(who) { stop } else { charge_to("CON-14", stop) })
    }
}
