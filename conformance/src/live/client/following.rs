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
        let is_in = self.members[who].is_founder || self.is_welcomed(who);
        self.gate(who).state().streams.calls.iter().rposition(|call| {
            let mut frames = call.frames.iter();
            call.ending.is_none()
                && frames.any(|frame| {
                    matches!(frame, Frame::TopicsLive(topics) if !is_in || topics.contains(&group))
                })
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

    /// Waits until the stream has yielded all of `texts`. The monitor judges order and repeats.
    pub(super) fn hears(&mut self, who: Who, texts: &[impl AsRef<str>]) -> Judged {
        let shown: Vec<_> = texts.iter().map(|text| excerpt(text.as_ref())).collect();
        let heard =
            self.eventually("CON-12", &format!("{who}'s stream to yield {shown:?}"), |stage| {
                let streamed = stage.read(who)?.streamed;
                Ok(texts.iter().all(|text| streamed.iter().any(|it| it == text.as_ref())))
            });
        // A client that has given up may have told its caller so, which the adapter cannot pass on.
        heard.map_err(
            |stop| if self.following(who).is_none() { charge_to("CON-14", stop) } else { stop },
        )
    }
}
