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

#[test]
fn a_renewal_keeps_its_bytes_and_its_refusals_end_the_intent_that_waits() {
    let (mut queue, mut group) = queue_of(&["a"]);
    let mut requests = Vec::new();
    for _ in 0..3 {
        queue.renew("renewal".into());
        requests.push(queue.publish(&mut group).unwrap());
        queue.reply(Reply::Refused("no".into()));
    }
    assert_eq!(requests, [[(0, 1)]; 3]);
    assert_eq!(
        outcomes(queue.intents()),
        [Outcome::Unknown, Outcome::Failed(Failure::Refused("no".into()))]
    );
}

#[test]
fn no_key_is_spent_beyond_a_readers_reach() {
    let mut keys = SpentKeys::default();
    let mut renewal_from = None;
    let mut spent = 0;
    while keys.spend(Kind::Message) {
        spent += 1;
        renewal_from = renewal_from.or(keys.needs_renewal().then_some(spent));
    }
    assert_eq!((renewal_from, spent), (Some(500), 1000));
    keys.message_was_read();
    assert!(!keys.needs_renewal());
    assert!(!SpentKeys { application: 0, handshake: 1000 }.needs_renewal());
    assert!(!SpentKeys { application: 0, handshake: 1000 }.spend(Kind::Proposal));
}

#[test]
fn leaving_ends_all_but_what_has_taken_effect() {
    let (mut queue, mut group) = queue_of(&["a"]);
    let request = queue.publish(&mut group).unwrap();
    queue.reply(Reply::Ok);
    queue.receive(&mut group, 1, &request[0]).unwrap();
    for change in ["published", "waiting"] {
        queue.call(&group, change.into(), None).unwrap();
    }
    queue.publish(&mut group).unwrap();
    queue.leave();
    let removed = Outcome::Failed(Failure::Removed);
    assert_eq!(outcomes(queue.intents()), [Outcome::Applied, removed.clone(), removed]);
}

#[test]
fn a_landmark_is_confirmed_by_its_own_envelope_alone() {
    let landmark = Landmark::of(7, 100, b"envelope");
    assert!(landmark.is_confirmed_by(Some(&landmark)));
    assert!(!landmark.is_confirmed_by(None));
    for other in [
        Landmark::of(8, 100, b"envelope"),
        Landmark::of(7, 101, b"envelope"),
        Landmark::of(7, 100, b"other"),
    ] {
        assert!(!landmark.is_confirmed_by(Some(&other)));
        assert_eq!(Landmark::at(7).is_confirmed_by(Some(&other)), other.position() == 7);
    }
    assert!(Landmark::START.is_confirmed_by(None));
}
