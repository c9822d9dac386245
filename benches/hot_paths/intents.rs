//! The guard, the intent queue and the reporter, without cryptography.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use lockstep_reference::callbacks::{Callbacks, Mark, Output, Reporter};
use lockstep_reference::intents::*;

use crate::sizes;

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
        let (mut queue, mut field) =
            (Queue::new(Config::default(), 0), Field { epoch: 0, value: value.clone() });
        group.bench_function(BenchmarkId::new("round trip", bytes), |bencher| {
            bencher.iter(|| {
                let id = queue.call(&field, value.clone(), Some(guard.clone())).expect("it passes");
                let request = queue.publish(&mut field).expect("it is built");
                queue.reply(Reply::Ok);
                let Ok(()) = queue.receive(&mut field, queue.cursor() + 1, &request[0]);
                queue.finish(id);
                assert_eq!(queue.take_final().len(), 1);
            });
        });

        for (name, callback) in [("callback", Some(())), ("no callback", None)] {
            let mut callbacks = Callbacks::default();
            callbacks.app_data = callback;
            let (mut reporter, mut value) =
                (Reporter::new(&callbacks, Mark::Seen(None)), value.clone());
            group.bench_function(BenchmarkId::new(name, bytes), |bencher| {
                bencher.iter(|| report_a_change(&mut reporter, black_box(&mut value)));
            });
        }
    }
}

fn report_a_change(reporter: &mut Reporter, value: &mut Vec<u8>) {
    let write = |value: &mut Vec<u8>| {
        value[0] ^= 1;
        Ok::<_, Infallible>(())
    };
    let Ok(((), change)) = reporter.watch(value, |value| Ok(Some(value.clone())), write);
    reporter.record(change);
    for output in reporter.end_round(Duration::ZERO, 1, || Ok(Some(value.clone()))) {
        if let Output::Call(call, _) = output {
            reporter.returned(Duration::ZERO, call);
        }
    }
}

/// A group of one field, whose envelopes are commits: an epoch and a value.
struct Field {
    epoch: u64,
    value: Vec<u8>,
}

impl Group for Field {
    type Change = Vec<u8>;
    type Envelope = (u64, Vec<u8>);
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

    fn build(&mut self, _: IntentId, change: &Vec<u8>, _: Form) -> Built<Self::Envelope> {
        Built::Envelopes(vec![(self.epoch, change.clone())])
    }

    fn header(&self, &(epoch, _): &Self::Envelope) -> Option<Header> {
        Some(Header { kind: Kind::Commit, epoch })
    }

    fn show(&mut self, _: u64, _: &Self::Envelope) -> Result<(), Infallible> {
        unreachable!("it has no messages")
    }

    fn hold(&mut self, _: u64, _: &Self::Envelope, _: Option<IntentId>) -> Result<(), Infallible> {
        unreachable!("it has no proposals")
    }

    fn apply(
        &mut self,
        _: u64,
        (_, value): &Self::Envelope,
        _: Option<IntentId>,
    ) -> Result<Verdict, Infallible> {
        self.epoch += 1;
        self.value.clone_from(value);
        Ok(Verdict::Applied { swept: Vec::new() })
    }
}
