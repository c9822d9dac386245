//! Random schedules, far past the bounds that a model checker can search. Seeds are fixed.

use std::time::Duration;

use lockstep_reference::subscribe::*;
use quickcheck::{Gen, QuickCheck, Testable};

use crate::generators::*;
use crate::harness::*;
use crate::oracle::Oracle;

#[test]
fn every_schedule_satisfies_the_oracle() {
    fn property(setup: Setup, events: Vec<Event>) {
        let mut run = Run::new(&setup, events);
        run.play(Event::Blocked(false));
        while let Some(read) = run.stream.reads.keys().next() {
            run.stream.finish(read.mutate_id());
            run.judge();
        }
        run.play(Event::CatchUp);
        assert!(run.oracle.unacknowledged.is_empty(), "SUB-18");
        run.stream.step(Input::HalfClose);
        run.stream.expect(&["OK"]);
    }
    check(300, 1_500, property as fn(_, _));
}

#[test]
fn a_refused_mutate_changes_nothing() {
    fn property(setup: Setup, events: Vec<Event>, Change(mutate): Change, flaw: u8) {
        let mut run = Run::new(&setup, events);
        // The schedules leave z and the highest ids alone.
        run.stream.mutate(history(u64::MAX, "z"));
        run.stream.take();

        let mut mutate = Mutate { mutate_id: u64::MAX - 1, ..run.make_valid(mutate) };
        let mut add = |topic: Topic| {
            mutate.adds.push(Add { topic: topic.clone(), cursor: Cursor::default() });
            topic
        };
        let error = match flaw % 4 {
            0 => SubscribeError::AddDuringHistory(add(topic('z'))),
            1 => SubscribeError::UnservedTopicKind(add(Topic::new(vec![255, 0]))),
            2 => {
                (0..=100).for_each(|n| drop(add(Topic::new(vec![0, 0, n]))));
                SubscribeError::TooManyTopics(100)
            }
            _ => {
                mutate.mutate_id = u64::MAX;
                SubscribeError::MutateIdInUse(u64::MAX)
            }
        };
        run.stream.mutate(mutate);
        run.stream.expect_error(error);
    }
    check(300, 200, property as fn(_, _, _, _));
}

/// Shell and client break every rule here. The harness still checks the session's promises.
#[test]
fn no_input_panics() {
    fn property(seed: u64) {
        let g = &mut Gen::from_size_and_seed(4, seed);
        let times = [Duration::ZERO, INSTANT, K, Duration::MAX - K, Duration::MAX];
        let mut config = Config::new(pick(g, &BINDINGS));
        config.keepalive = pick(g, &times);
        config.page_rows = pick(g, &[0, 1, usize::MAX]);
        config.frame_bytes = pick(g, &[0, 1, usize::MAX]);
        config.limits.gated_bytes = pick(g, &[0, 4, usize::MAX]);
        let mut s = Stream::with(config.binding, |c| c.clone_from(&config));
        let mut reads = Vec::new();
        for _ in 0..200 {
            if below(g, 20) == 0 {
                s.now = pick(g, &times);
            }
            s.step(any_input(g, &reads));
            let outputs = s.take();
            if let Some(Output::End(_)) = outputs.last() {
                // The read ids of the ended stream stay in play, as unknown ones.
                s = Stream::with(config.binding, |c| c.clone_from(&config));
            }
            reads.extend(s.reads.keys());
            reads.drain(..reads.len().saturating_sub(6));
        }
    }
    check(1_000, 100, property as fn(_));
}

fn check(runs: u64, size: usize, property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(size, 83)).tests(runs).quickcheck(property);
}

/// A stream under the oracle's eye.
struct Run {
    binding: Binding,
    stream: Stream,
    oracle: Oracle,
}

impl Run {
    fn new(&Setup { binding, page_rows }: &Setup, events: Vec<Event>) -> Self {
        let stream = Stream::with(binding, |config| {
            config.page_rows = page_rows;
            config.frame_bytes = 2 * MESSAGE_BYTES;
            config.message_bytes = MESSAGE_BYTES;
            config.limits.topics = 100;
        });
        let mut run = Self { binding, stream, oracle: Oracle::new(binding) };
        events.into_iter().for_each(|event| run.play(event));
        run
    }

    fn play(&mut self, event: Event) {
        let s = &mut self.stream;
        match event {
            Event::Store { topic, originator, size } => {
                let sequence = if self.binding == Binding::V3 { kind(&topic) } else { originator };
                if let Row::Envelope(envelope) = s.store_in(sequence, topic, size)
                    && envelope.payload.len() <= MESSAGE_BYTES
                {
                    self.oracle.stored(envelope);
                }
            }
            Event::Poll(count) => s.poll(count),
            Event::Dequeue(count) => s.dequeue(count),
            Event::CatchUp => {
                s.publish("");
                self.judge();
                self.oracle.check_caught_up();
            }
            Event::Answer { which, most } => {
                if let Some((read, scan)) = s.reads.iter().cycle().nth(which) {
                    s.step(s.reply(*read, scan.as_ref(), most));
                }
            }
            Event::AnswerCancelled => {
                if let Some((read, scan)) = s.cancelled.pop() {
                    s.step(s.reply(read, scan.as_ref(), usize::MAX));
                }
            }
            Event::Blocked(true) => s.step(Input::Stalled),
            Event::Blocked(false) => s.step(Input::Drained),
            Event::Mutate(Change(mutate)) => {
                let mutate = self.make_valid(mutate);
                self.oracle.mutate(&mutate);
                self.stream.mutate(mutate);
            }
        }
        self.judge();
    }

    /// Takes the lowest free id, so that ids are reused all the time, and drops forbidden adds.
    fn make_valid(&self, mutate: Mutate) -> Mutate {
        let mutate_id = (1..).find(|id| !self.oracle.unacknowledged.contains_key(id)).unwrap();
        let adds = mutate.adds.iter().filter(|add| !self.oracle.overlaps(&mutate, &add.topic));
        Mutate { adds: adds.cloned().collect(), mutate_id, ..mutate }
    }

    fn judge(&mut self) {
        for output in self.stream.take() {
            match output {
                Output::Send(frame) => self.oracle.frame(&frame),
                Output::End(result) => panic!("SUB-26: the stream ended with {result:?}"),
                _ => {}
            }
        }
        self.oracle.check_step(&self.stream.watched);
    }
}
