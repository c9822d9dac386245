//! A shell round one session, with a store, a live feed and a clock that the test drives.
//!
//! Scenarios write a topic as a letter: lower case for kind 0, upper case for kind 1. `a3` is the
//! envelope of topic `a` with id 3 in the sequence of its kind, and `a3@200` is of sequence 200.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use lockstep_reference::subscribe::*;

pub(crate) const BINDINGS: [Binding; 2] = [Binding::V3, Binding::D14n];
pub(crate) const K: Duration = Duration::from_secs(30);
pub(crate) const INSTANT: Duration = Duration::from_nanos(1);

pub(crate) struct Stream {
    pub(crate) session: Session,
    pub(crate) now: Duration,
    pub(crate) stored: BTreeMap<Position, (Topic, Row)>,
    /// The outstanding reads: a scan, or none for a ceiling.
    pub(crate) reads: BTreeMap<ReadId, Option<Scan>>,
    pub(crate) cancelled: Vec<(ReadId, Option<Scan>)>,
    pub(crate) watched: BTreeSet<Topic>,
    /// Stored, but not yet seen by the feed.
    unpolled: VecDeque<Envelope>,
    /// Watched when the feed saw them, but not yet given to the session.
    queued: VecDeque<Envelope>,
    stalled: bool,
    ended: bool,
    outputs: Vec<Output>,
}

/// Runs a scenario on each binding.
pub(crate) fn on_both(scenario: impl Fn(&mut Stream)) {
    on_both_with(|_| {}, scenario);
}

pub(crate) fn on_both_with(configure: impl Fn(&mut Config), scenario: impl Fn(&mut Stream)) {
    for binding in BINDINGS {
        println!("on {binding:?}");
        scenario(&mut Stream::with(binding, &configure));
    }
}

impl Stream {
    pub(crate) fn new(binding: Binding) -> Self {
        Self::with(binding, |_| {})
    }

    pub(crate) fn with(binding: Binding, configure: impl Fn(&mut Config)) -> Self {
        let mut config = Config::new(binding);
        configure(&mut config);
        let keepalive = config.keepalive;
        let (session, outputs) = Session::open(config, Duration::ZERO);
        assert_eq!(outputs, [Output::Send(Frame::Started { keepalive })], "SUB-1");
        Self {
            session,
            now: Duration::ZERO,
            stored: BTreeMap::new(),
            reads: BTreeMap::new(),
            cancelled: Vec::new(),
            watched: BTreeSet::new(),
            unpolled: VecDeque::new(),
            queued: VecDeque::new(),
            stalled: false,
            ended: false,
            outputs: Vec::new(),
        }
    }

    /// Steps the session, and checks the promises that it makes to every shell.
    pub(crate) fn step(&mut self, input: Input) {
        match &input {
            Input::Stalled => self.stalled = true,
            Input::Drained => self.stalled = false,
            Input::Ceiling { read, .. } if matches!(self.reads.get(read), Some(None)) => {
                self.reads.remove(read);
            }
            Input::Page { read, .. } if matches!(self.reads.get(read), Some(Some(_))) => {
                self.reads.remove(read);
            }
            _ => {}
        }
        for output in self.session.step(self.now, input) {
            assert!(!self.ended, "{output:?} follows End");
            match &output {
                Output::Watch(topics) => {
                    assert!(topics.iter().all(|t| self.watched.insert(t.clone())))
                }
                Output::Unwatch(topics) => assert!(topics.iter().all(|t| self.watched.remove(t))),
                Output::ReadCeiling(read) => self.start_read(*read, None),
                Output::Scan { read, scan } => self.start_read(*read, Some(scan.clone())),
                Output::Cancel(read) => {
                    self.cancelled
                        .push(self.reads.remove_entry(read).expect("an outstanding read"));
                }
                Output::End(_) => self.ended = true,
                _ => {}
            }
            self.outputs.push(output);
        }
    }

    fn start_read(&mut self, read: ReadId, scan: Option<Scan>) {
        assert!(!self.stalled, "SUB-33: a read starts while frames are blocked");
        assert!(self.reads.insert(read, scan).is_none(), "a wave has two reads outstanding");
    }

    pub(crate) fn request(&mut self, request: Request) {
        self.step(Input::Request(request));
    }

    pub(crate) fn mutate(&mut self, mutate: Mutate) {
        self.request(Request::Mutate(mutate));
    }

    pub(crate) fn wait(&mut self, time: Duration) {
        self.now += time;
        self.step(Input::Tick);
    }

    /// Stores one envelope per letter, in the sequence of its topic's kind.
    pub(crate) fn store(&mut self, letters: &str) {
        for topic in topics(letters) {
            self.store_in(kind(&topic), topic, Some(1));
        }
    }

    /// Stores an envelope of `size` bytes under the next id, or an unusable row if there is none.
    pub(crate) fn store_in(&mut self, sequence: u32, topic: Topic, size: Option<usize>) -> Row {
        let position = Position { sequence, id: self.ceiling().id(sequence) + 1 };
        let row = size.map_or(Row::Unusable(position), |size| {
            let envelope =
                Envelope { topic: topic.clone(), position, payload: vec![0; size].into() };
            self.unpolled.push_back(envelope.clone());
            Row::Envelope(envelope)
        });
        self.stored.insert(position, (topic, row.clone()));
        row
    }

    fn ceiling(&self) -> Cursor {
        self.stored.keys().copied().collect()
    }

    /// The feed looks at up to `count` new envelopes, and queues those that are watched.
    pub(crate) fn poll(&mut self, count: usize) {
        let polled = self.unpolled.drain(..count.min(self.unpolled.len()));
        self.queued.extend(polled.filter(|envelope| self.watched.contains(&envelope.topic)));
    }

    /// The session takes up to `count` queued envelopes.
    pub(crate) fn dequeue(&mut self, count: usize) {
        let envelopes = self.queued.drain(..count.min(self.queued.len())).collect();
        self.step(Input::Live(envelopes));
    }

    /// Stores, and lets the feed catch up.
    pub(crate) fn publish(&mut self, letters: &str) {
        self.store(letters);
        self.poll(usize::MAX);
        self.dequeue(usize::MAX);
    }

    /// The outstanding read of the wave with this id.
    pub(crate) fn read(&self, mutate_id: u64) -> ReadId {
        *self.reads.keys().find(|read| read.mutate_id() == mutate_id).expect("an outstanding read")
    }

    /// The store's answer to a read, cut short after `most` rows.
    pub(crate) fn reply(&self, read: ReadId, scan: Option<&Scan>, most: usize) -> Input {
        let Some(scan) = scan else { return Input::Ceiling { read, ceiling: self.ceiling() } };
        let mut rest = self.stored.iter().filter(|(at, (topic, _))| scan.selects(topic, **at));
        let page = rest.by_ref().take(scan.limit().min(most));
        let rows = page.map(|(_, (_, row))| row.clone()).collect();
        Input::Page { read, rows, more: rest.next().is_some() }
    }

    /// Answers one read of a wave.
    pub(crate) fn answer(&mut self, mutate_id: u64) {
        let read = self.read(mutate_id);
        self.step(self.reply(read, self.reads[&read].as_ref(), usize::MAX));
    }

    /// Answers a wave's reads until it asks for no more.
    pub(crate) fn finish(&mut self, mutate_id: u64) {
        let read = self.read(mutate_id);
        for _ in 0..self.stored.len() + 2 {
            self.answer(mutate_id);
            if !self.reads.contains_key(&read) {
                return;
            }
        }
        panic!("SUB-18: wave {mutate_id} does not end");
    }

    /// Makes topics live from the start of their history, and forgets the outputs so far.
    pub(crate) fn follow(&mut self, letters: &str) {
        self.mutate(add(99, letters));
        self.finish(99);
        self.take();
    }

    /// The outputs since the last look at them.
    pub(crate) fn take(&mut self) -> Vec<Output> {
        mem::take(&mut self.outputs)
    }

    #[track_caller]
    pub(crate) fn expect(&mut self, outputs: &[&str]) {
        assert_eq!(self.take().iter().map(show).collect::<Vec<_>>(), outputs);
    }

    /// Looks only at what the client sees.
    #[track_caller]
    pub(crate) fn expect_frames(&mut self, frames: &[&str]) {
        self.outputs.retain(|output| matches!(output, Output::Send(_) | Output::End(_)));
        self.expect(frames);
    }

    /// The stream failed in exactly this way, and did nothing else.
    #[track_caller]
    pub(crate) fn expect_error(&mut self, error: SubscribeError) {
        assert_eq!(self.take(), [Output::End(Err(error))]);
    }
}

pub(crate) fn topic(letter: char) -> Topic {
    Topic::new(vec![letter.is_ascii_uppercase().into(), letter as u8])
}

pub(crate) fn topics(letters: &str) -> Vec<Topic> {
    letters.chars().map(topic).collect()
}

pub(crate) fn kind(topic: &Topic) -> u32 {
    topic.as_bytes()[0].into()
}

pub(crate) fn cursor(entries: &[(u32, u64)]) -> Cursor {
    entries.iter().map(|&(sequence, id)| Position { sequence, id }).collect()
}

/// Adds topics from the start of their history.
pub(crate) fn add(mutate_id: u64, letters: &str) -> Mutate {
    let adds = topics(letters).into_iter().map(|topic| Add { topic, cursor: Cursor::default() });
    Mutate { adds: adds.collect(), mutate_id, ..Mutate::default() }
}

/// Adds topics, each from an id in the sequence of its kind.
pub(crate) fn add_from(mutate_id: u64, adds: &[(char, u64)]) -> Mutate {
    let adds = adds.iter().map(|&(letter, id)| {
        let topic = topic(letter);
        Add { cursor: cursor(&[(kind(&topic), id)]), topic }
    });
    Mutate { adds: adds.collect(), mutate_id, ..Mutate::default() }
}

pub(crate) fn history(mutate_id: u64, letters: &str) -> Mutate {
    Mutate { history_only: true, ..add(mutate_id, letters) }
}

pub(crate) fn remove(mutate_id: u64, letters: &str) -> Mutate {
    Mutate { removes: topics(letters), mutate_id, ..Mutate::default() }
}

pub(crate) fn reset(mutate_id: u64, letters: &str) -> Mutate {
    Mutate { removes: topics(letters), ..add(mutate_id, letters) }
}

fn show(output: &Output) -> String {
    let letter = |topic: &Topic| char::from(topic.as_bytes()[1]);
    let letters = |topics: &[Topic]| topics.iter().map(letter).collect::<String>();
    let name = |Envelope { topic, position: Position { sequence, id }, .. }: &Envelope| {
        let place = if *sequence == kind(topic) { String::new() } else { format!("@{sequence}") };
        format!(" {}{id}{place}", letter(topic))
    };
    match output {
        Output::Send(Frame::Envelopes { tag, envelopes }) => {
            format!("{tag}:{}", envelopes.iter().map(name).collect::<String>())
        }
        Output::Send(Frame::TopicsLive(topics)) => format!("TopicsLive({})", letters(topics)),
        Output::Send(frame) => format!("{frame:?}"),
        Output::Watch(topics) => format!("Watch({})", letters(topics)),
        Output::Unwatch(topics) => format!("Unwatch({})", letters(topics)),
        Output::ReadCeiling(read) => format!("ReadCeiling({})", read.mutate_id()),
        Output::Scan { read, .. } => format!("Scan({})", read.mutate_id()),
        Output::Cancel(read) => format!("Cancel({})", read.mutate_id()),
        Output::End(Ok(())) => "OK".to_owned(),
        other => format!("{other:?}"),
    }
}
