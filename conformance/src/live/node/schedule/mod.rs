//! Schedules of publishes and requests, as data. A schedule fixes what is sent, and the node decides
//! how that interleaves. docs/live-nodes.md explains each field.

mod draw;
mod play;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use self::draw::{Drawn, random};
pub(super) use self::play::play;
use crate::harness::json::{self, Id, is_default};

/// The kind of every case that tests a node.
pub(super) const KIND: &str = "node";

/// What one schedule may ask for, in all of its steps together.
const MOST_TOPICS_NAMED: u64 = 200_000;
const MOST_MESSAGES: u64 = 20_000;
const MOST_BYTES: u64 = 100 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Schedule {
    #[serde(default)]
    differ: Differ,
    steps: Vec<Step>,
}

/// Where the identifiers of a schedule's topics differ. The rest of them is the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Differ {
    First,
    Middle,
    #[default]
    Last,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
enum Step {
    /// Publishes to each topic in turn, and waits until that is acknowledged.
    Publish {
        to: Vec<Topics>,
        #[serde(default = "one", skip_serializing_if = "is_one")]
        rounds: u16,
        /// The least length of each message.
        #[serde(default, skip_serializing_if = "is_default")]
        size: u32,
        /// Counts through the originators that the tester has, from the node itself.
        #[serde(default, skip_serializing_if = "is_default")]
        via: u8,
    },
    Mutate(Mutate),
    Ping {
        nonce: Id,
    },
    /// Waits until every Mutate is acknowledged.
    Settle {},
    /// Also waits until the stream has all that was published.
    CatchUp {},
    /// Waits for the ending. The next request opens another stream.
    HalfClose {},
    /// Leaves the stream as it is. The next request opens another.
    Cancel {},
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mutate {
    mutate_id: Id,
    #[serde(skip_serializing_if = "is_default")]
    removes: Vec<Topics>,
    #[serde(skip_serializing_if = "is_default")]
    adds: Vec<Add>,
    #[serde(skip_serializing_if = "is_default")]
    history_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Add {
    topics: Topics,
    /// The cursor covers this many of each topic's messages, or all if it has fewer.
    #[serde(default, skip_serializing_if = "is_default")]
    after: u16,
    /// And lies this much higher still.
    #[serde(default, skip_serializing_if = "is_default")]
    plus: Id,
}

/// Topics with consecutive numbers. A group topic and a welcome topic of one number have one
/// identifier.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Topics {
    first: u16,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    count: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    welcome: bool,
}

impl Schedule {
    /// Reads the `input` of a case.
    pub(super) fn parse(input: &Value) -> Result<Self, String> {
        let schedule: Self = json::parse_strictly("input", input)?;
        let mut named = 0;
        let mut messages = 0;
        let mut bytes = 0;
        for (index, step) in schedule.steps.iter().enumerate() {
            match step {
                Step::Publish { to, rounds, size, .. } => {
                    let published = count(to) * u64::from(*rounds);
                    named += count(to);
                    messages += published;
                    bytes += published.saturating_mul((*size).into()).min(MOST_BYTES + 1);
                }
                Step::Mutate(Mutate { mutate_id, removes, adds, .. }) => {
                    if *mutate_id == Id(0) && !adds.is_empty() {
                        return Err(format!("input.steps[{index}]: adds need a `mutate_id`"));
                    }
                    named += count(removes) + count(adds.iter().map(|add| &add.topics));
                }
                _ => {}
            }
            if named > MOST_TOPICS_NAMED || messages > MOST_MESSAGES || bytes > MOST_BYTES {
                return Err(format!(
                    "input.steps[{index}]: a schedule may name topics {MOST_TOPICS_NAMED} times, \
                     and publish {MOST_MESSAGES} messages of {} MiB in all",
                    MOST_BYTES >> 20
                ));
            }
        }
        Ok(schedule)
    }
}

impl Topics {
    fn numbers(self) -> Range<u32> {
        self.first.into()..u32::from(self.first) + u32::from(self.count)
    }
}

fn count<'a>(topics: impl IntoIterator<Item = &'a Topics>) -> u64 {
    topics.into_iter().map(|topics| u64::from(topics.count)).sum()
}

fn one() -> u16 {
    1
}

fn is_one(number: &u16) -> bool {
    *number == 1
}
