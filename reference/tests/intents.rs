//! What the vectors cannot reach of the intent queue: its stored form, and its housekeeping.

use std::convert::Infallible;

use lockstep_reference::intents::*;
use serde_json::json;

/// A group in which a change is its own shape, and an envelope is a commit's epoch and serial.
#[derive(Default)]
struct Counter {
    epoch: u64,
    builds: u64,
}

type Envelope = (u64, u64);

impl Group for Counter {
    type Change = String;
    type Envelope = Envelope;
    type Error = Infallible;

    fn epoch(&self) -> u64 {
        self.epoch
    }

    fn shape(&self, change: &String) -> Shape {
        if change == "from the future" { Shape::Unknown } else { Shape::Commit }
    }

    fn read(&self, _: &String) -> Result<Option<Vec<u8>>, Unreadable> {
        Ok(Some(vec![self.epoch as u8]))
    }

    fn build(&mut self, _: IntentId, _: &String, _: Form) -> Built<Envelope> {
        self.builds += 1;
        Built::Envelopes(vec![(self.epoch, self.builds)])
    }

    fn header(&self, &(epoch, _): &Envelope) -> Option<Header> {
        Some(Header { kind: Kind::Commit, epoch })
    }

    fn show(&mut self, _: u64, _: &Envelope) -> Result<(), Infallible> {
        unreachable!("every envelope is a commit")
    }

    fn hold(&mut self, _: u64, _: &Envelope, _: Option<IntentId>) -> Result<(), Infallible> {
        unreachable!("every envelope is a commit")
    }

    fn apply(&mut self, _: u64, _: &Envelope, _: Option<IntentId>) -> Result<Verdict, Infallible> {
        self.epoch += 1;
        Ok(Verdict::Applied { swept: Vec::new() })
    }
}

fn queue_of(changes: &[&str]) -> (Queue<String, Envelope>, Counter) {
    let (mut queue, group) = (Queue::new(Config::default(), 0), Counter::default());
    for &change in changes {
        queue.call(&group, change.into(), Some(Guard::Equals(vec![0]))).unwrap();
    }
    (queue, group)
}

fn outcomes(intents: &[Intent<String, Envelope>]) -> Vec<Outcome> {
    intents.iter().map(Intent::outcome).collect()
}

#[test]
fn a_stored_queue_keeps_its_form_and_resends() {
    let stored = json!({
        "config": { "attempts": 3, "window": 3, "migrated": false },
        "cursor": 0,
        "last_id": 1,
        "intents": [{
            "id": 1,
            "change": "a",
            "guard": { "equals": "00" },
            "failures": 0,
            "stage": { "published": { "attempt": [[0, 1]], "acknowledged": false } },
        }],
    });
    let (mut queue, mut group) = queue_of(&["a"]);
    let request = queue.publish(&mut group);
    assert_eq!(queue.publish(&mut group), None);
    assert_eq!(json!(queue), stored);
    let mut reopened: Queue<String, Envelope> = serde_json::from_value(stored).unwrap();
    assert_eq!(reopened.publish(&mut group), request);
}

#[test]
fn a_refusal_that_follows_the_echo_changes_nothing() {
    let (mut queue, mut group) = queue_of(&["a"]);
    let request = queue.publish(&mut group).unwrap();
    queue.receive(&mut group, 40, &request[0]).unwrap();
    queue.reply(Reply::Refused("late".into()));
    assert_eq!((queue.cursor(), outcomes(queue.intents())), (40, vec![Outcome::Applied]));
}

#[test]
fn an_unknown_change_is_kept_and_final_intents_can_be_taken() {
    let (mut queue, mut group) = queue_of(&["from the future", "a", "b"]);
    let request = queue.publish(&mut group).unwrap();
    queue.reply(Reply::Ok);
    queue.receive(&mut group, 1, &request[0]).unwrap();
    queue.finish(IntentId(1));
    queue.finish(IntentId(2));
    assert_eq!(queue.publish(&mut group), None);

    let superseded = Outcome::Superseded { found: Some(vec![1]) };
    assert_eq!(outcomes(&queue.take_final()), [Outcome::Applied, superseded]);
    assert_eq!(outcomes(queue.intents()), [Outcome::Unknown]);
    assert_eq!(queue.call(&group, "c".into(), None), Ok(IntentId(4)));
}

#[test]
fn the_last_refusal_names_its_cause() {
    let (mut queue, mut group) = queue_of(&["a"]);
    for reason in ["first", "second", "third"] {
        queue.publish(&mut group).unwrap();
        queue.reply(Reply::Refused(reason.into()));
    }
    let failure = Failure::Refused("third".into());
    assert_eq!(failure.code(), "refused");
    assert_eq!(outcomes(queue.intents()), [Outcome::Failed(failure)]);
}
