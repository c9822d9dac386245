//! Seeded schedules that race publishes against overlapping waves. The seed fixes what is sent.
//! How it interleaves is up to the node.

use std::collections::BTreeSet;

use fastrand::Rng;
use lockstep_reference::subscribe::{Mutate, Topic};

use super::Fixture;
use super::races::provoked;
use crate::harness::Judged;
use crate::live::node::journal::MessageId;

const ROUNDS: u64 = 6;

/// A schedule that has seen no race goes on, up to this many rounds.
const MAX_ROUNDS: u64 = 40;

pub(super) async fn random(fixture: Fixture) -> Judged {
    let mut rng = fixture.rng();
    let topic = |index| if index == 3 { fixture.welcome_topic() } else { fixture.topic() };
    let topics: Vec<_> = (0..rng.usize(2..=5)).map(topic).collect();
    let history = fixture.publish_round(&topics, rng.usize(1..6)).await?;
    fixture.locate().await?;
    fixture.publish_alone().await;

    let stream = fixture.stream();
    let mut client = Client { fixture: &fixture, history, live: BTreeSet::new(), last_id: 0 };
    for round in 0..MAX_ROUNDS {
        if round >= ROUNDS && fixture.journal().has_race() {
            break;
        }
        let mut publishes = Vec::new();
        for _ in 0..rng.usize(2..5) {
            let batch = (0..rng.usize(1..4)).map(|_| topics[rng.usize(..topics.len())].clone());
            let batch: Vec<_> = batch.collect();
            publishes.push((rng.usize(..fixture.originators()), batch));
        }
        // A burst of Mutates goes out just before each publish, and none is awaited.
        let mut busy = BTreeSet::new();
        for (originator, batch) in publishes {
            let burst = (0..rng.usize(..3)).map(|_| client.mutate(&mut rng, &topics, &mut busy));
            stream.start(burst.collect::<Vec<_>>());
            fixture.publish_via(originator, &batch, 0).await?;
        }
        stream.settle().await?;
    }

    let live: Vec<_> = client.live.into_iter().collect();
    for originator in 0..fixture.originators() {
        stream.gets(&fixture.publish_via(originator, &live, 0).await?).await?;
    }
    provoked(fixture.journal().has_race(), "no publish fell inside a wave")
}

/// Makes Mutates that no node may refuse.
struct Client<'a> {
    fixture: &'a Fixture,
    /// The messages that cursors are taken from.
    history: Vec<MessageId>,
    live: BTreeSet<Topic>,
    last_id: u64,
}

impl Client<'_> {
    /// `busy` holds the topics whose `history_only` wave may not have ended (SUB-20).
    fn mutate(&mut self, rng: &mut Rng, topics: &[Topic], busy: &mut BTreeSet<Topic>) -> Mutate {
        self.last_id += 1;
        let history_only = rng.u8(..6) == 0;
        let mut mutate = Mutate { mutate_id: self.last_id, history_only, ..Mutate::default() };
        for topic in topics {
            let adds = rng.bool();
            let removes = rng.u8(..3) == 0;
            let from = rng.choice(&self.history).filter(|_| rng.bool()).copied();
            if busy.contains(topic) {
                continue;
            }
            if removes || (adds && history_only) {
                mutate.removes.push(topic.clone());
                self.live.remove(topic);
            }
            if adds {
                mutate.adds.push(self.fixture.after(topic, from.as_slice()));
                if history_only { &mut *busy } else { &mut self.live }.insert(topic.clone());
            }
        }
        mutate
    }
}
