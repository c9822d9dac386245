//! Each rule of the monitor and the clock is seen to fail.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::format::{Answer, Ending, Event, Expect, Frame, Op, Output, Request, Setup};
use super::{Backend, Reference, random};
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Subject, Suite};

/// The reference, with one change to what it is told or to what it does.
struct Tampered {
    reference: Reference,
    fault: Fault,
}

#[derive(Clone, Copy)]
enum Fault {
    Setup(fn(&mut Setup)),
    Event(fn(&mut Event)),
    Outputs(fn(&mut Vec<Output>)),
    Frame(fn(&mut Frame)),
}

impl Tampered {
    fn tamper(&self, mut answer: Answer) -> Answer {
        match self.fault {
            Fault::Outputs(change) => change(&mut answer.outputs),
            Fault::Frame(change) => {
                for output in &mut answer.outputs {
                    if let Output::Send(frame) = output {
                        change(frame);
                    }
                }
            }
            Fault::Setup(_) | Fault::Event(_) => {}
        }
        answer
    }
}

impl Subject<Backend> for Tampered {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let mut setup = setup.clone();
        if let Fault::Setup(change) = self.fault {
            change(&mut setup);
        }
        let answer = self.reference.start(&setup)?;
        Ok(self.tamper(answer))
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let mut op = op.clone();
        if let Fault::Event(change) = self.fault {
            change(&mut op.event);
        }
        let answer = self.reference.apply(&op)?;
        Ok(self.tamper(answer))
    }
}

macro_rules! on {
    ($kind:ident, $pattern:pat => $change:expr) => {
        Fault::$kind(|subject| {
            if let $pattern = subject {
                $change;
            }
        })
    };
}

const FAULTS: &[(&str, Fault)] = &[
    ("BKD-13", Fault::Setup(|setup| setup.limits.max_update_adds += 1)),
    ("BKD-13", Fault::Setup(|setup| setup.limits.max_stream_topics -= 1)),
    ("BKD-13", Fault::Setup(|setup| setup.limits.max_static_topics += 1)),
    (
        "BKD-19",
        on!(Event, Event::Request { request: Request::Update(update) } => update.removes.retain(|it| it.len() == 33)),
    ),
    (
        "BKD-20",
        Fault::Outputs(|outputs| {
            outputs.retain(|it| !matches!(it, Output::Send(Frame::Started { .. })))
        }),
    ),
    ("BKD-20", Fault::Setup(|setup| setup.keepalive_ms += 1)),
    (
        "BKD-21",
        on!(Event, Event::Request { request: request @ Request::Unset } => *request = Request::Pong(Id(0))),
    ),
    ("BKD-22", on!(Frame, Frame::Applied { targets, .. } => targets.reverse())),
    ("BKD-22", on!(Frame, Frame::Applied { id, .. } => id.0 ^= 1)),
    (
        "BKD-22",
        on!(Event, Event::Heads { heads, .. } => for head in heads { head.stored = head.dispatched }),
    ),
    (
        "BKD-23",
        on!(Event, Event::Request { request: Request::Update(update) } => update.removes.clear()),
    ),
    ("BKD-24", on!(Frame, Frame::Messages(envelopes) => envelopes.truncate(1))),
    ("BKD-24", on!(Frame, Frame::Messages(envelopes) => envelopes.push(envelopes[0].clone()))),
    ("BKD-24", Fault::Outputs(|outputs| outputs.retain(|it| !matches!(it, Output::Watch(_))))),
    (
        "BKD-25",
        Fault::Outputs(|outputs| {
            outputs.retain(|it| !matches!(it, Output::Send(Frame::Keepalive)))
        }),
    ),
    ("BKD-26", on!(Frame, Frame::Pong(nonce) => nonce.0 &= 0xffff_ffff)),
    ("BKD-27", Fault::Setup(|setup| setup.pong_wait_ms += 1)),
    ("BKD-27", Fault::Setup(|setup| setup.pong_wait_ms -= 1)),
    ("BKD-28", Fault::Setup(|setup| setup.limits.max_ping_burst += 1)),
    ("BKD-28", Fault::Setup(|setup| setup.limits.max_update_frames_per_second -= 1)),
    (
        "BKD-29",
        Fault::Outputs(|outputs| outputs.retain(|it| !matches!(it, Output::End(Ending::Ok)))),
    ),
    ("BKD-30", on!(Frame, Frame::Started { targets, .. } => targets.retain(|it| it.id > Id(0)))),
    ("BKD-31", Fault::Outputs(one_frame_for_each_envelope)),
    ("BKD-32", on!(Event, event @ Event::Overflow => *event = Event::Interrupted)),
    (
        "BKD-40",
        on!(Event, Event::Heads { heads, .. } => for head in heads { head.dispatched = Id(0) }),
    ),
];

fn one_frame_for_each_envelope(outputs: &mut Vec<Output>) {
    for output in std::mem::take(outputs) {
        match output {
            Output::Send(Frame::Messages(envelopes)) => {
                outputs.extend(
                    envelopes.into_iter().map(|it| Output::Send(Frame::Messages(vec![it]))),
                );
            }
            other => outputs.push(other),
        }
    }
}

#[test]
fn the_random_schedules_catch_each_fault_by_its_rule() {
    let mut inputs = Vec::new();
    for family in random::FAMILIES {
        inputs.extend(
            (0..family.schedules).map(|seed| (family.draw)(&mut Rng::with_seed(seed.into()))),
        );
    }
    for (number, &(rule, fault)) in FAULTS.iter().enumerate() {
        let level = Level::of(&[rule]);
        let mut broken = BTreeSet::new();
        let is_caught = inputs.iter().any(|input| {
            let subject = Tampered { reference: Reference::default(), fault };
            let stop = Backend::play(input, &Expect::default(), level, subject).err();
            broken.extend(stop.and_then(|stop| stop.failure.broken));
            broken.contains(rule)
        });
        assert!(is_caught, "fault {number} breaks {broken:?}, and not {rule}");
    }
}
