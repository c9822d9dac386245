//! Plays a schedule as a client that no node may refuse, whichever of its steps are left out.

use std::collections::{BTreeMap, BTreeSet};

use lockstep_reference::subscribe::{self as core, Position, Request, Topic};

use super::super::fixture::Fixture;
use super::super::journal::MessageId;
use super::super::stream::Stream;
use super::{Add, Differ, Mutate, Schedule, Step, Topics};
use crate::harness::Judged;

/// With more, a node's limit on waves may be met, and its frames can be read in too many ways.
const MOST_UNACKNOWLEDGED: usize = 12;

/// A node may refuse a higher cursor.
const HIGHEST_CURSOR: u64 = i64::MAX as u64;

struct Player<'a> {
    fixture: &'a Fixture,
    differ: Differ,
    /// What the identifiers have in common. It is fresh in every run.
    stem: [u8; 32],
    published: BTreeMap<Topic, Vec<MessageId>>,
    call: Option<Call>,
}

/// A stream, and what the client knows of it.
struct Call {
    stream: Stream,
    /// One topic in each sequence, which stays live.
    sentinels: [Topic; 2],
    live: BTreeSet<Topic>,
    /// The Mutates since the stream last settled, and the topics of the `history_only` ones.
    open_ids: Vec<u64>,
    replaying: BTreeSet<Topic>,
}

pub(in crate::live::node) async fn play(fixture: &Fixture, schedule: &Schedule) -> Judged {
    let mut player = Player {
        fixture,
        differ: schedule.differ,
        stem: std::array::from_fn(|_| fastrand::u8(..)),
        published: BTreeMap::new(),
        call: None,
    };
    for step in &schedule.steps {
        player.take(step).await?;
    }
    player.catch_up().await
}

impl Player<'_> {
    async fn take(&mut self, step: &Step) -> Judged {
        match step {
            Step::Publish { to, rounds, size, via } => {
                let round = self.topics(to);
                let topics = vec![&round[..]; (*rounds).into()].concat();
                let originator = usize::from(*via) % self.fixture.originators();
                let message_ids =
                    self.fixture.publish_via(originator, &topics, *size as usize).await?;
                for (topic, message_id) in topics.into_iter().zip(message_ids) {
                    self.published.entry(topic).or_default().push(message_id);
                }
            }
            Step::Mutate(mutate) => {
                let mutate = self.on_the_wire(mutate).await?;
                self.call().await?.send(mutate).await?;
            }
            Step::Ping { nonce } => self.call().await?.stream.send([Request::Ping(nonce.0)]),
            Step::Settle {} => self.call().await?.settle().await?,
            Step::CatchUp {} => self.catch_up().await?,
            Step::HalfClose {} => {
                if let Some(Call { stream, .. }) = self.call.take() {
                    stream.half_close();
                    stream.ends("SUB-21").await?;
                }
            }
            Step::Cancel {} => self.call = None,
        }
        Ok(())
    }

    async fn call(&mut self) -> Judged<&mut Call> {
        let call = match self.call.take() {
            Some(call) => call,
            None => Call::open(self.fixture).await?,
        };
        Ok(self.call.insert(call))
    }

    /// The live lane is in order, so what has not come before the sentinels' messages never will.
    async fn catch_up(&mut self) -> Judged {
        let Some(call) = &mut self.call else { return Ok(()) };
        call.settle().await?;
        call.stream.ping(1).await?;
        for originator in 0..self.fixture.originators() {
            let last = self.fixture.publish_via(originator, &call.sentinels, 0).await?;
            call.stream.gets(&last).await?;
        }
        call.stream.note_caught_up();
        Ok(())
    }

    async fn on_the_wire(&self, mutate: &Mutate) -> Judged<core::Mutate> {
        let mut adds = Vec::new();
        for add in &mutate.adds {
            for topic in self.topics(&[add.topics]) {
                adds.push(self.add(topic, add).await?);
            }
        }
        Ok(core::Mutate {
            mutate_id: mutate.mutate_id.0,
            removes: self.topics(&mutate.removes),
            adds,
            history_only: mutate.history_only,
        })
    }

    async fn add(&self, topic: Topic, &Add { after, plus, .. }: &Add) -> Judged<core::Add> {
        let published = self.published.get(&topic).map_or(&[][..], Vec::as_slice);
        let covered = &published[..published.len().min(after.into())];
        if covered.iter().any(|&message_id| self.fixture.journal().position(message_id).is_none()) {
            self.fixture.locate().await?;
        }
        let cursor = self.fixture.after(&topic, covered).cursor;
        let sequence = self.fixture.own_sequence(&topic);
        let id = cursor.id(sequence).saturating_add(plus.0).min(HIGHEST_CURSOR);
        let others = cursor.iter().filter(|position| position.sequence != sequence);
        Ok(core::Add { topic, cursor: others.chain([Position { sequence, id }]).collect() })
    }

    fn topics(&self, runs: &[Topics]) -> Vec<Topic> {
        let start = match self.differ {
            Differ::First => 0,
            Differ::Middle => 14,
            Differ::Last => 29,
        };
        let mut topics = Vec::new();
        for run in runs {
            for number in run.numbers() {
                let mut identifier = self.stem;
                identifier[start..start + 3].copy_from_slice(&number.to_be_bytes()[1..]);
                topics.push(Topic::new([&[run.welcome.into()], &identifier[..]].concat()));
            }
        }
        topics
    }
}

impl Call {
    async fn open(fixture: &Fixture) -> Judged<Self> {
        fixture.publish_alone().await;
        let sentinels = [fixture.topic(), fixture.welcome_topic()];
        let stream = fixture.stream();
        stream.run(fixture.add(1, &sentinels)).await?;
        Ok(Self {
            stream,
            sentinels,
            live: BTreeSet::new(),
            open_ids: Vec::new(),
            replaying: BTreeSet::new(),
        })
    }

    /// Waits first if the Mutate would meet an open wave of its id (SUB-6) or a replay of its topics,
    /// and removes the live topics that it asks the history of (SUB-20).
    async fn send(&mut self, mut mutate: core::Mutate) -> Judged {
        if self.open_ids.len() == MOST_UNACKNOWLEDGED
            || (mutate.mutate_id != 0 && self.open_ids.contains(&mutate.mutate_id))
            || mutate.adds.iter().any(|add| self.replaying.contains(&add.topic))
        {
            self.settle().await?;
        }
        for topic in &mutate.removes {
            self.live.remove(topic);
        }
        for core::Add { topic, .. } in &mutate.adds {
            if !mutate.history_only {
                self.live.insert(topic.clone());
                continue;
            }
            if self.live.remove(topic) {
                mutate.removes.push(topic.clone());
            }
            self.replaying.insert(topic.clone());
        }
        self.open_ids.push(mutate.mutate_id);
        self.stream.start([mutate]);
        Ok(())
    }

    async fn settle(&mut self) -> Judged {
        self.open_ids.clear();
        self.replaying.clear();
        self.stream.settle().await
    }
}
