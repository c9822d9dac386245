//! Whole cases, played to a reference whose ops or answers are altered.

use serde_json::{Value, from_value, json};

use super::super::format::{Answer, Event, Expect, Input, Op, Output, Setup};
use super::super::random::FAMILIES;
use super::super::{Connection, Reference};
use super::{PASSES, Verdicts, core, hardened, verdicts};
use crate::areas::subscribe::format::{Frame, Request};
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Subject, Suite, random};

/// Answers an op in place of the reference.
type Alter = fn(&mut Variant, &Op) -> Vec<Output>;

struct Variant {
    reference: Reference,
    alter: Alter,
    dials_at_start: bool,
    /// Outputs that it keeps for later, such as the answer to `start`.
    held: Vec<Output>,
    is_between_calls: bool,
}

impl Variant {
    fn ask(&mut self, op: &Op) -> Vec<Output> {
        self.reference.apply(op).unwrap().outputs
    }
}

impl Subject<Connection> for Variant {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let answer = self.reference.start(setup)?;
        if self.dials_at_start {
            return Ok(answer);
        }
        self.held = answer.outputs;
        Ok(Answer::default())
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        self.is_between_calls |= matches!(op.event, Event::Ended { .. });
        let outputs = (self.alter)(self, op);
        self.is_between_calls &= !outputs.contains(&Output::Dial);
        Ok(Answer { outputs })
    }
}

fn input(topics: Value, steps: Value) -> Input {
    let setup = json!({ "binding": "v3", "topics": topics });
    from_value(json!({ "setup": setup, "keepalive_ms": 1_000, "steps": steps })).unwrap()
}

/// One topic has an envelope before `fault`, and another after it.
fn around(fault: Value) -> Input {
    let steps = json!([store("00aa", 1), { "do": "sync" }, fault, store("00aa", 2)]);
    input(json!([{ "topic": "00aa" }]), steps)
}

fn store(topic: &str, id: u64) -> Value {
    json!({ "do": "store", "envelope": { "topic": topic, "sequence": 0, "id": id } })
}

fn failure() -> Input {
    around(json!({ "do": "end", "status": "UNAVAILABLE" }))
}

fn judge(input: &Input, dials_at_start: bool, alter: Alter) -> Verdicts {
    verdicts(|level| {
        let reference = Reference::default();
        let held = Vec::new();
        let variant = Variant { reference, alter, dials_at_start, held, is_between_calls: false };
        Connection::play(input, &Expect::default(), level, variant)
    })
}

#[test]
fn the_reference_passes_the_small_random_families() {
    for family in FAMILIES.iter().filter(|family| family.schedules >= 10) {
        for number in 1..=20 {
            let id = random::id(Connection::NAME, family.name, 83, number);
            let input = (family.draw)(&mut random::rng_for(&id));
            let expect = Expect::default();
            assert_eq!(Connection::validate(&input, &expect), Ok(()), "{id}");
            let judged = Connection::play(&input, &expect, Level::Hardened, Reference::default());
            assert_eq!(judged, Ok(()), "{id}");
        }
    }
}

#[test]
fn the_first_dial_may_wait_for_a_tick() {
    let verdicts = judge(&failure(), false, |variant, op| {
        [std::mem::take(&mut variant.held), variant.ask(op)].concat()
    });
    assert_eq!(verdicts, PASSES);
}

#[test]
fn a_subscription_without_topics_needs_no_call() {
    let add = json!({ "do": "caller", "command": { "add": [{ "topic": "00aa" }] } });
    let steps = json!([{ "do": "settle" }, store("00aa", 1), add]);
    let verdicts = judge(&input(json!([]), steps), false, |variant, op| match op.event {
        Event::Caller { .. } => [std::mem::take(&mut variant.held), variant.ask(op)].concat(),
        _ => variant.ask(op),
    });
    assert_eq!(verdicts, PASSES);
}

#[test]
fn the_transport_ends_a_dead_call_that_has_no_watchdog() {
    let input = around(json!({ "do": "link", "condition": "silent" }));
    let verdicts = judge(&input, true, |variant, op| match op.event {
        Event::Tick if !variant.is_between_calls => Vec::new(),
        _ => variant.ask(op),
    });
    assert_eq!(verdicts, hardened("CON-8"));
}

#[test]
fn a_reconnect_may_take_an_hour_but_must_come() {
    let slow = judge(&failure(), true, |variant, op| match op.event {
        Event::Tick if op.now_ms < 3_600_000 => Vec::new(),
        _ => variant.ask(op),
    });
    assert_eq!(slow, hardened("CON-16"));
    let never = judge(&failure(), true, |variant, op| match op.event {
        Event::Tick => Vec::new(),
        _ => variant.ask(op),
    });
    assert_eq!(never, [Some("CON-12"), Some("CON-16")]);
}

#[test]
fn a_client_that_gives_up_is_skipped_and_does_not_pass() {
    let verdicts = judge(&failure(), true, |variant, op| match op.event {
        Event::Ended { status } => vec![Output::Ended(status.to_string())],
        Event::Tick => Vec::new(),
        _ => variant.ask(op),
    });
    assert_eq!(verdicts, [Some("skipped"), Some("CON-14")]);
}

#[test]
fn envelopes_may_wait_for_a_tick_but_not_for_the_request_stream() {
    let for_a_tick = judge(&failure(), true, |variant, op| {
        let outputs = variant.ask(op);
        if matches!(op.event, Event::Frame { frame: Some(Frame::Envelopes { .. }) }) {
            variant.held = outputs;
            return Vec::new();
        }
        [std::mem::take(&mut variant.held), outputs].concat()
    });
    assert_eq!(for_a_tick, PASSES);

    let for_room = judge(&around(json!({ "do": "ping" })), true, |variant, op| {
        let outputs = variant.ask(op);
        if matches!(op.event, Event::Frame { frame: Some(Frame::Envelopes { tag: Id(0), .. }) }) {
            variant.held = outputs;
            return Vec::new();
        }
        if matches!(op.event, Event::Pull) && !variant.held.is_empty() {
            return [vec![Output::Send(Request::Ping(Id(9)))], std::mem::take(&mut variant.held)]
                .concat();
        }
        outputs
    });
    assert_eq!(for_room, core("CON-5"));
}

#[test]
fn caught_up_is_due_only_when_hardened() {
    let verdicts = judge(&failure(), true, |variant, op| {
        let mut outputs = variant.ask(op);
        outputs.retain(|output| *output != Output::CaughtUp);
        outputs
    });
    assert_eq!(verdicts, hardened("CON-31"));
}

#[test]
fn a_wave_overtakes_only_in_a_hardened_case_that_asks_for_it() {
    let serve = json!({ "do": "serve", "topic": "00bb" });
    let steps = json!([store("00aa", 1), store("00bb", 2), { "do": "pull" }, serve]);
    let mut input = input(json!([{ "topic": "00aa" }, { "topic": "00bb" }]), steps);
    assert_eq!(judge(&input, true, keeps_one_mark), PASSES);
    input.by_topic = true;
    assert_eq!(judge(&input, true, keeps_one_mark), hardened("CON-32"));
}

/// Passes on only envelopes that are above all earlier ones, whatever their topic.
fn keeps_one_mark(variant: &mut Variant, op: &Op) -> Vec<Output> {
    let mut outputs = Vec::new();
    for output in variant.ask(op) {
        if let Output::Envelope(envelope) = &output {
            if matches!(variant.held.last(), Some(Output::Envelope(last)) if last.id > envelope.id)
            {
                continue;
            }
            variant.held.push(output.clone());
        }
        outputs.push(output);
    }
    outputs
}

#[test]
fn a_case_that_is_too_large_is_refused() {
    let mut flood = store("00aa", 2);
    flood["more"] = json!(100_000);
    for (input, problem) in [
        (
            around(flood),
            "input.steps[2]: the steps with `more` store at most 100,000 envelopes and 1 GiB",
        ),
        (
            around(json!({ "do": "wait", "ms": 1_001_000 })),
            "input.steps[2]: the wait is longer than 1,000 keepalives",
        ),
    ] {
        assert_eq!(Connection::validate(&input, &Expect::default()), Err(problem.into()));
    }
}
