//! What the vectors cannot reach of the intent queue: its stored form, and its housekeeping.

use std::convert::Infallible;

use lockstep_reference::intents::{self, *};
use serde_json::json;

/// A group in which a change is its own shape, and an envelope is a commit's epoch and serial.
#[derive(Default)]
struct Counter {
    epoch: u64,
    builds: u64,
}

type Envelope = (u64, u64);
type Queue = intents::Queue<String, Envelope, ()>;
type Input<'a> = intents::Input<'a, Counter>;
type Output = intents::Output<String, Envelope>;

impl Group for Counter {
    type Change = String;
    type Envelope = Envelope;
    type Message = Infallible;
    type Proposal = ();
    type Reference = ();
    type Commit = ();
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

    fn build(&mut self, _: IntentId, _: &String, _: Form, _: &[&()]) -> Built<Envelope> {
        self.builds += 1;
        Built::Envelopes(vec![(self.epoch, self.builds)])
    }

    fn header(&self, &(epoch, _): &Envelope) -> Option<Header> {
        Some(Header { kind: Kind::Commit, epoch })
    }

    fn open_message(
        &mut self,
        _: &Envelope,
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
        _: &Envelope,
        _: Option<IntentId>,
    ) -> Result<Option<()>, Infallible> {
        unreachable!("every envelope is a commit")
    }

    fn reference(proposal: &()) -> &() {
        proposal
    }

    fn open_commit<'a>(
        &mut self,
        _: &Envelope,
        _: Option<IntentId>,
        _: impl Iterator<Item = &'a ()>,
    ) -> Result<Staged<(), ()>, Infallible> {
        Ok(Staged::Valid { commit: (), references: Vec::new() })
    }

    fn apply(&mut self, _: u64, (): (), _: &[&()]) -> Result<(), Infallible> {
        self.epoch += 1;
        Ok(())
    }
}

fn step(queue: &mut Queue, input: Input) -> Option<Output> {
    let Ok(output) = queue.step(input);
    output
}

fn call(queue: &mut Queue, group: &Counter, change: &str, guard: Option<Guard>) -> IntentId {
    match step(queue, Input::Call { group, change: change.into(), guard }) {
        Some(Output::Queued(id)) => id,
        other => panic!("the call gave {other:?}"),
    }
}

fn publish(queue: &mut Queue, group: &mut Counter) -> Option<Vec<Envelope>> {
    match step(queue, Input::Publish { group })? {
        Output::Send(request) => Some(request),
        other => panic!("publishing gave {other:?}"),
    }
}

fn queue_of(changes: &[&str]) -> (Queue, Counter) {
    let mut queue = Queue::new(Config::default(), 0);
    let group = Counter::default();
    for change in changes {
        call(&mut queue, &group, change, Some(Guard::Equals(vec![0])));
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
    let request = publish(&mut queue, &mut group);
    assert_eq!(publish(&mut queue, &mut group), None);
    assert_eq!(json!(queue), stored);
    let mut reopened: Queue = serde_json::from_value(stored).unwrap();
    assert_eq!(publish(&mut reopened, &mut group), request);
}

#[test]
fn a_refusal_that_follows_the_echo_changes_nothing() {
    let (mut queue, mut group) = queue_of(&["a"]);
    let request = publish(&mut queue, &mut group).unwrap();
    step(&mut queue, Input::Receive { group: &mut group, position: 40, envelope: &request[0] });
    step(&mut queue, Input::Reply(Reply::Refused("late".into())));
    assert_eq!((queue.cursor(), outcomes(queue.intents())), (40, vec![Outcome::Applied]));
}

#[test]
fn an_unknown_change_is_kept_and_final_intents_can_be_taken() {
    let (mut queue, mut group) = queue_of(&["from the future", "a", "b"]);
    let request = publish(&mut queue, &mut group).unwrap();
    step(&mut queue, Input::Reply(Reply::Ok));
    step(&mut queue, Input::Receive { group: &mut group, position: 1, envelope: &request[0] });
    step(&mut queue, Input::FollowedUp(IntentId(1)));
    step(&mut queue, Input::FollowedUp(IntentId(2)));
    assert_eq!(publish(&mut queue, &mut group), None);

    let superseded = Outcome::Superseded { found: Some(vec![1]) };
    let Some(Output::Taken(taken)) = step(&mut queue, Input::TakeFinal) else {
        panic!("nothing was taken")
    };
    assert_eq!(outcomes(&taken), [Outcome::Applied, superseded]);
    assert_eq!(outcomes(queue.intents()), [Outcome::Unknown]);
    assert_eq!(call(&mut queue, &group, "c", None), IntentId(4));
}

#[test]
fn a_streamed_envelope_wakes_a_sync_only_above_the_cursor() {
    let mut queue = Queue::new(Config::default(), 7);
    let before = queue.clone();
    let envelope = &(0, 1);
    assert_eq!(step(&mut queue, Input::Streamed { position: 7, envelope }), None);
    assert_eq!(step(&mut queue, Input::Streamed { position: 8, envelope }), Some(Output::Sync));
    assert_eq!(queue, before);
}

#[test]
fn the_last_refusal_names_its_cause() {
    let (mut queue, mut group) = queue_of(&["a"]);
    for reason in ["first", "second", "third"] {
        publish(&mut queue, &mut group).unwrap();
        step(&mut queue, Input::Reply(Reply::Refused(reason.into())));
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
        step(&mut queue, Input::Renew("renewal".into()));
        requests.push(publish(&mut queue, &mut group).unwrap());
        step(&mut queue, Input::Reply(Reply::Refused("no".into())));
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
        if renewal_from.is_none() && keys.needs_renewal() {
            renewal_from = Some(spent);
        }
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
    let request = publish(&mut queue, &mut group).unwrap();
    step(&mut queue, Input::Reply(Reply::Ok));
    step(&mut queue, Input::Receive { group: &mut group, position: 1, envelope: &request[0] });
    for change in ["published", "waiting"] {
        call(&mut queue, &group, change, None);
    }
    publish(&mut queue, &mut group).unwrap();
    step(&mut queue, Input::Removed);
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
