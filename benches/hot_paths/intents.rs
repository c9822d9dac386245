//! The guard, the intent queue and the reporter, without cryptography.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use lockstep_reference::callbacks::{self, Callbacks, Mark, Reporter};
use lockstep_reference::intents::{self, *};

use crate::sizes;

type Queue = intents::Queue<Vec<u8>, (u64, Vec<u8>), ()>;
type Input<'a> = intents::Input<'a, Field>;

pub(crate) fn all(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("intents");
    for bytes in sizes([16, 1_024, MAX_WRITE_BYTES]) {
        let value = vec![7; bytes];
        let guard = Guard::Equals(value.clone());
        group.throughput(Throughput::Bytes(bytes as u64));
        group.bench_function(BenchmarkId::new("guard", bytes), |bencher| {
            bencher.iter(|| black_box(&guard).matches(Some(black_box(&value))));
        });

        group.throughput(Throughput::Elements(1));
        let mut queue = Queue::new(Config::default(), 0);
        let mut field = Field { epoch: 0, value: value.clone(), staged: Vec::new() };
        group.bench_function(BenchmarkId::new("round trip", bytes), |bencher| {
            bencher.iter(|| round_trip(&mut queue, &mut field, value.clone(), guard.clone()));
        });

        for (name, callback) in [("callback", Some(())), ("no callback", None)] {
            let mut callbacks = Callbacks::default();
            callbacks.app_data = callback;
            let mut reporter = Reporter::new(&callbacks, Mark::Seen(None));
            let mut value = value.clone();
            group.bench_function(BenchmarkId::new(name, bytes), |bencher| {
                bencher.iter(|| report_a_change(&mut reporter, black_box(&mut value)));
            });
        }
    }
}

fn round_trip(queue: &mut Queue, group: &mut Field, change: Vec<u8>, guard: Guard) {
    let Ok(Some(Output::Queued(id))) =
        queue.step(Input::Call { group, change, guard: Some(guard) })
    else {
        panic!("the guard has failed");
    };
    let Ok(Some(Output::Send(request))) = queue.step(Input::Publish { group }) else {
        panic!("nothing was built");
    };
    let Ok(_) = queue.step(Input::Reply(Reply::Ok));
    let position = queue.cursor() + 1;
    let Ok(_) = queue.step(Input::Receive { group, position, envelope: &request[0] });
    let Ok(_) = queue.step(Input::FollowedUp(id));
    let Ok(taken) = queue.step(Input::TakeFinal);
    assert!(matches!(taken, Some(Output::Taken(intents)) if intents.len() == 1));
}

fn report_a_change(reporter: &mut Reporter, value: &mut [u8]) {
    let now = Duration::ZERO;
    reporter.step(now, callbacks::Input::BeforeMessage(&|| Ok(Some(value.to_vec()))));
    value[0] ^= 1;
    let read = &|| Ok(Some(value.to_vec()));
    reporter.step(now, callbacks::Input::AfterMessage(read));
    reporter.step(now, callbacks::Input::Committed);
    for output in reporter.step(now, callbacks::Input::EndRound { round: 1, read }) {
        if let callbacks::Output::Call(call, _) = output {
            reporter.step(now, callbacks::Input::Returned(call));
        }
    }
}

/// A group of one field, whose envelopes are commits: an epoch and a value.
struct Field {
    epoch: u64,
    value: Vec<u8>,
    /// The value of the commit that was opened last.
    staged: Vec<u8>,
}

impl Group for Field {
    type Change = Vec<u8>;
    type Envelope = (u64, Vec<u8>);
    type Message = Infallible;
    type Proposal = ();
    type Reference = ();
    type Commit = ();
    type Error = Infallible;

    fn epoch(&self) -> u64 {
        self.epoch
    }

    fn shape(&self, change: &Vec<u8>) -> Shape {
        Shape::Write { bytes: change.len() }
    }

    fn read(&self, _: &Vec<u8>) -> Result<Option<Vec<u8>>, Unreadable> {
        Ok(Some(self.value.clone()))
    }

    fn build(
        &mut self,
        _: IntentId,
        change: &Vec<u8>,
        _: Form,
        _: &[&()],
    ) -> Built<Self::Envelope> {
        Built::Envelopes(vec![(self.epoch, change.clone())])
    }

    fn header(&self, &(epoch, _): &Self::Envelope) -> Option<Header> {
        Some(Header { kind: Kind::Commit, epoch })
    }

    fn open_message(
        &mut self,
        _: &Self::Envelope,
        _: Option<&Self::Change>,
    ) -> Result<Option<Infallible>, Infallible> {
        unreachable!("every envelope is a commit")
    }

    fn has_shown(&self, message: &Infallible) -> Result<bool, Infallible> {
        match *message {}
    }

    fn show(&mut self, message: Infallible) -> Result<(), Infallible> {
        match message {}
    }

    fn open_proposal(
        &mut self,
        _: u64,
        _: &Self::Envelope,
        _: Option<IntentId>,
    ) -> Result<Option<()>, Infallible> {
        unreachable!("every envelope is a commit")
    }

    fn reference(proposal: &()) -> &() {
        proposal
    }

    fn open_commit<'a>(
        &mut self,
        (_, value): &Self::Envelope,
        _: Option<IntentId>,
        _: impl Iterator<Item = &'a ()>,
    ) -> Result<Staged<(), ()>, Infallible> {
        self.staged.clone_from(value);
        Ok(Staged::Valid { commit: (), references: Vec::new() })
    }

    fn apply(&mut self, _: u64, (): (), _: &[&()]) -> Result<(), Infallible> {
        self.epoch += 1;
        std::mem::swap(&mut self.value, &mut self.staged);
        Ok(())
    }
}
