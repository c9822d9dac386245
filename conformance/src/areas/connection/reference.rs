//! The reference subscription behind the adapter interface.

use std::time::Duration;

use lockstep_reference::connection::{
    self as core, Notice, Outgoing, Subscription, SubscriptionInput as Input, SubscriptionOutput,
};

use super::Connection;
use super::format::{Answer, Command, Event, Op, Output, Setup};
use crate::areas::subscribe::format::Ending;
use crate::harness::{Judged, Stop, Subject};

#[derive(Clone, Default)]
pub(crate) struct Reference(Option<Subscription>);

impl Subject<Connection> for Reference {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let topics = setup.topics.iter().map(Into::into).collect();
        let (subscription, outputs) = Subscription::open(topics, 0, Duration::ZERO);
        self.0 = Some(subscription);
        answer(outputs)
    }

    fn apply(&mut self, Op { event, now_ms }: &Op) -> Judged<Answer> {
        let subscription = self.0.as_mut().ok_or_else(|| Stop::failed("no case has started"))?;
        let now = Duration::from_millis(*now_ms);
        let input = match event {
            Event::Caller { command } => match command {
                Command::Add(adds) => Input::Add(adds.iter().map(Into::into).collect()),
                Command::Remove(topics) => Input::Remove(topics.iter().map(Into::into).collect()),
                Command::Wake => Input::Wake,
                Command::Close => Input::Close,
                Command::Blocked(blocked) => Input::Blocked(*blocked),
            },
            // A shell asks only when there is a request, and ticks only at the deadline.
            Event::Pull if !subscription.has_request() => return answer(Vec::new()),
            Event::Pull => Input::Room,
            Event::Tick if subscription.deadline().is_none_or(|at| at > now) => {
                return answer(Vec::new());
            }
            Event::Tick => Input::Tick,
            Event::Frame { frame } => Input::Frame(frame.as_ref().map(Into::into)),
            Event::Ended { status: Ending::Ok } => Input::Ended(core::Ending::Finished),
            Event::Ended { status } => Input::Ended(core::Ending::Status {
                code: *status as i32,
                message: status.to_string(),
            }),
        };
        answer(subscription.step(now, input))
    }
}

fn answer(decided: Vec<SubscriptionOutput>) -> Judged<Answer> {
    let mut outputs = Vec::new();
    for output in decided {
        outputs.push(match output {
            SubscriptionOutput::Dial => Output::Dial,
            SubscriptionOutput::Send(Outgoing::Request(request)) => {
                Output::Send(request.try_into()?)
            }
            SubscriptionOutput::Send(Outgoing::HalfClose) => Output::HalfClose,
            // The runner hangs up when it is told that the call has ended.
            SubscriptionOutput::HangUp => continue,
            SubscriptionOutput::Notice(Notice::Connected) => Output::Connected,
            SubscriptionOutput::Notice(Notice::Envelope(envelope)) => {
                Output::Envelope((&envelope).into())
            }
            SubscriptionOutput::Notice(Notice::CaughtUp) => Output::CaughtUp,
            SubscriptionOutput::Notice(Notice::Disconnected(ending)) => {
                Output::Disconnected(reason(ending))
            }
            SubscriptionOutput::Notice(Notice::Ended(ending)) => Output::Ended(reason(ending)),
            SubscriptionOutput::Refused(closed) => return Err(Stop::failed(closed.to_string())),
            other => return Err(Stop::failed(format!("the protocol has no word for {other:?}"))),
        });
    }
    Ok(Answer { outputs })
}

fn reason(ending: core::Ending) -> String {
    match ending {
        core::Ending::Finished => Ending::Ok.to_string(),
        core::Ending::Status { message, .. } => message,
        other => other.code().into(),
    }
}
