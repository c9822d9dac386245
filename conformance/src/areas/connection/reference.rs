//! The reference subscription behind the adapter interface.

use std::time::Duration;

use lockstep_reference::connection::{self as core, Notice, Order, Outgoing, Subscription};

use super::Connection;
use super::format::{Answer, Command, Event, Op, Output, Setup};
use crate::areas::subscribe::format::Ending;
use crate::harness::{Judged, Stop, Subject};

#[derive(Clone, Default)]
pub(crate) struct Reference(Option<Subscription>);

impl Subject<Connection> for Reference {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let topics = setup.topics.iter().map(Into::into).collect();
        answer(self.0.insert(Subscription::new(topics, 0, Duration::ZERO)), Vec::new())
    }

    fn apply(&mut self, Op { event, now_ms }: &Op) -> Judged<Answer> {
        let subscription = self.0.as_mut().ok_or_else(|| Stop::failed("no case has started"))?;
        let closed = |error: core::Closed| Stop::failed(error.to_string());
        let now = Duration::from_millis(*now_ms);
        let mut outputs = Vec::new();
        match event {
            Event::Caller { command } => match command {
                Command::Add(adds) => {
                    subscription.add(adds.iter().map(Into::into).collect()).map_err(closed)?
                }
                Command::Remove(topics) => {
                    subscription.remove(topics.iter().map(Into::into).collect()).map_err(closed)?
                }
                Command::Wake => subscription.wake(now),
                Command::Close => subscription.close(),
                Command::Blocked(blocked) => subscription.set_blocked(now, *blocked),
            },
            // A shell asks only when there is a request, and ticks only at the deadline.
            Event::Pull if !subscription.has_request() => {}
            Event::Pull => match subscription.next_request(now) {
                Some(Outgoing::Request(request)) => outputs.push(Output::Send(request.try_into()?)),
                Some(Outgoing::HalfClose) => outputs.push(Output::HalfClose),
                None => {}
            },
            Event::Tick if subscription.deadline().is_none_or(|at| at > now) => {}
            Event::Tick => subscription.tick(now),
            Event::Frame { frame } => subscription.receive(now, frame.as_ref().map(Into::into)),
            Event::Ended { status: Ending::Ok } => {
                subscription.call_ended(now, core::Ending::Finished)
            }
            Event::Ended { status } => {
                let ending =
                    core::Ending::Status { code: *status as i32, message: status.to_string() };
                subscription.call_ended(now, ending);
            }
        }
        answer(subscription, outputs)
    }
}

fn answer(subscription: &mut Subscription, mut outputs: Vec<Output>) -> Judged<Answer> {
    let reason = |ending| match ending {
        core::Ending::Finished => Ending::Ok.to_string(),
        core::Ending::Status { message, .. } => message,
        other => other.code().into(),
    };
    while let Some(notice) = subscription.next_notice() {
        outputs.push(match notice {
            Notice::Connected => Output::Connected,
            Notice::Envelope(envelope) => Output::Envelope((&envelope).into()),
            Notice::CaughtUp => Output::CaughtUp,
            Notice::Disconnected(ending) => Output::Disconnected(reason(ending)),
            Notice::Ended(ending) => Output::Ended(reason(ending)),
            other => return Err(Stop::failed(format!("the protocol has no word for {other:?}"))),
        });
    }
    let orders = std::iter::from_fn(|| subscription.next_order());
    outputs.extend(orders.filter(|order| *order == Order::Dial).map(|_| Output::Dial));
    Ok(Answer { outputs })
}
