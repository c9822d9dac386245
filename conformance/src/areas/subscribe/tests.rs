//! Legal nodes that are unlike the reference, and faults that only a slow world shows.

use serde_json::{Value, json};

use super::format::Setup;
use super::format::{Answer, Binding, Ending, Event, Expect, Frame, Input, Op, Output, Request};
use super::monitor::Monitor;
use super::{Reference, Store, Subscribe};
use crate::harness::json::{self, Id};
use crate::harness::{Judged, Level, Subject, Suite};

const K: u64 = 30_000;

/// The requirement that is seen broken at `core`, and at `hardened`.
type Breaches = [Option<&'static str>; 2];

/// The reference, with each answer changed.
struct Altered<F>(Reference, F);

impl<F: FnMut(&Event, &mut Vec<Output>)> Subject<Subscribe> for Altered<F> {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        self.0.start(setup)
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let mut answer = self.0.apply(op)?;
        (self.1)(&op.event, &mut answer.outputs);
        Ok(answer)
    }
}

fn input(steps: &[Value]) -> Input {
    let input = json!({ "setup": { "binding": "v3", "keepalive_ms": K }, "steps": steps });
    json::parse("input", &input).unwrap()
}

fn at_both_levels(judge: impl Fn(Level) -> Judged) -> Breaches {
    [Level::Core, Level::Hardened].map(|level| Some(judge(level).err()?.failure.broken.unwrap()))
}

fn play(steps: &[Value], alter: impl FnMut(&Event, &mut Vec<Output>) + Clone) -> Breaches {
    at_both_levels(|level| {
        let subject = Altered(Reference::default(), alter.clone());
        Subscribe::play(&input(steps), &Expect::default(), level, subject)
    })
}

fn mutate(mutate: Value) -> Value {
    json!({ "do": "request", "request": { "mutate": mutate } })
}

fn add(id: u64) -> Value {
    mutate(json!({ "mutate_id": id, "adds": [{ "topic": "00aa" }] }))
}

fn remove() -> Value {
    mutate(json!({ "removes": ["00aa"] }))
}

fn envelope(id: u64) -> Value {
    json!({ "topic": "00aa", "id": id })
}

fn store(id: u64) -> Value {
    json!({ "do": "store", "envelope": envelope(id) })
}

fn on_wave(step: &str) -> Value {
    json!({ "do": step, "wave": 1 })
}

/// A stream on which the node sends these Pings, gets no Pong, and ends at `end`.
fn reaping(pings: &[(u64, u64)], end: u64, ending: Ending) -> Breaches {
    at_both_levels(|level| {
        let mut monitor = Monitor::new(Binding::V3, K as u32, level);
        monitor.frame(&Frame::Started { keepalive_ms: K as u32 }, 0, &Store::default())?;
        for now in (0..end).step_by(K as usize / 20) {
            for &(_, nonce) in pings.iter().filter(|(sent, _)| *sent == now) {
                monitor.frame(&Frame::Ping(Id(nonce)), now, &Store::default())?;
            }
            monitor.check(now)?;
        }
        monitor.end(ending, end)
    })
}

#[test]
fn a_pong_deadline_may_have_any_bounded_length_and_any_status() {
    let expired = Ending::DeadlineExceeded;
    assert_eq!(reaping(&[(K, 1)], 2 * K, expired), [None, None]);
    assert_eq!(reaping(&[(K, 1)], 2 * K, Ending::Cancelled), [None, Some("SUB-41")]);
    assert_eq!(reaping(&[(K, 1)], K + K / 4, expired), [None, Some("SUB-46")]);
    assert_eq!(reaping(&[(K, 1)], 4 * K, expired), [None, Some("SUB-46")]);
    assert_eq!(reaping(&[(K, 1)], K + K / 20, expired), [Some("SUB-26"); 2]);
    assert_eq!(reaping(&[(K, 1)], 12 * K, expired), [Some("SUB-23"), Some("SUB-46")]);
}

#[test]
fn a_node_may_ping_again_while_it_waits_but_not_with_the_same_nonce() {
    let expired = Ending::DeadlineExceeded;
    assert_eq!(reaping(&[(K, 1), (2 * K, 2)], 3 * K, expired), [None, Some("SUB-46")]);
    assert_eq!(reaping(&[(K, 1), (2 * K, 1)], 3 * K, expired), [Some("SUB-45"); 2]);
}

#[test]
fn empty_frames_and_a_repeated_marker_are_only_needless() {
    let empty = play(&[add(1)], |_, outputs| {
        outputs.push(Output::Send(Frame::Envelopes { tag: Id(0), envelopes: Vec::new() }));
    });
    assert_eq!(empty, [None, Some("SUB-44")]);

    let repeated = play(&[add(1)], |_, outputs| {
        if let Some(marker @ Output::Send(Frame::TopicsLive(_))) = outputs.first() {
            outputs.insert(0, marker.clone());
        }
    });
    assert_eq!(repeated, [None, Some("SUB-44")]);
}

/// Keeps watching removed topics, and sends whatever the feed gives.
fn pass_everything_on(event: &Event, outputs: &mut Vec<Output>) {
    outputs.retain(|output| !matches!(output, Output::Unwatch(_)));
    if let Event::Live { envelopes } = event {
        *outputs =
            vec![Output::Send(Frame::Envelopes { tag: Id(0), envelopes: envelopes.clone() })];
    }
}

#[test]
fn only_an_envelope_that_was_stored_before_a_remove_may_follow_it() {
    let before = [add(1), on_wave("finish"), store(1), remove()];
    assert_eq!(play(&before, pass_everything_on), [None, Some("SUB-43")]);
    let after = [add(1), on_wave("finish"), remove(), store(1)];
    assert_eq!(play(&after, pass_everything_on), [Some("SUB-4"); 2]);
}

#[test]
fn only_a_fast_stream_may_end_without_a_cause() {
    for (pings, breaches) in [(10, [Some("SUB-26"); 2]), (11, [None, Some("SUB-29")])] {
        let steps: Vec<_> =
            (1..=pings).map(|n| json!({ "do": "request", "request": { "ping": n } })).collect();
        let verdict = play(&steps, |event, outputs| {
            if matches!(event, Event::Request { request: Request::Ping(Id(n)) } if *n == pings) {
                *outputs = vec![Output::End(Ending::ResourceExhausted)];
            }
        });
        assert_eq!(verdict, breaches);
    }
}

#[test]
fn a_node_may_deny_a_new_topic_but_not_one_that_it_serves() {
    for (denied, breaches) in [(1, [None; 2]), (2, [Some("SUB-48"); 2])] {
        let verdict = play(&[add(1), add(2)], |event, outputs| {
            if let Event::Request { request: Request::Mutate(mutate) } = event
                && mutate.mutate_id == Id(denied)
            {
                *outputs = vec![Output::End(Ending::PermissionDenied)];
            }
        });
        assert_eq!(verdict, breaches);
    }
}

#[test]
fn reading_before_watching_loses_an_envelope() {
    let steps = [json!({ "do": "meanwhile", "envelopes": [envelope(1)] }), add(1)];
    assert_eq!(play(&steps, |_, _| {}), [None; 2]);
    let reversed = play(&steps, |event, outputs| {
        if matches!(event, Event::Request { .. }) {
            outputs.reverse();
        }
    });
    assert_eq!(reversed, [Some("SUB-9"); 2]);
}

#[test]
fn a_history_only_wave_ends_where_it_started() {
    let history =
        mutate(json!({ "mutate_id": 1, "adds": [{ "topic": "00aa" }], "history_only": true }));
    let verdict = play(&[history, on_wave("answer"), store(1)], |event, outputs| {
        if matches!(event, Event::Page { .. }) {
            let envelopes = vec![json::parse("envelope", &envelope(1)).unwrap()];
            outputs.insert(0, Output::Send(Frame::Envelopes { tag: Id(1), envelopes }));
        }
    });
    assert_eq!(verdict, [Some("SUB-19"); 2]);
}

#[test]
fn a_cancelled_read_that_fails_is_no_cause_to_end() {
    let steps = [add(1), remove(), json!({ "do": "reply", "cancelled": true, "fails": true })];
    let verdict = play(&steps, |event, outputs| {
        if matches!(event, Event::ReadFailed { .. }) {
            outputs.push(Output::End(Ending::Unavailable));
        }
    });
    assert_eq!(verdict, [Some("SUB-26"); 2]);
}

#[test]
fn a_cancelled_read_is_not_answered_once_its_number_is_used_again() {
    let steps = [add(1), remove(), add(2), json!({ "do": "reply", "cancelled": true })];
    let mut answers = 0;
    let subject = Altered(Reference::default(), |event: &Event, outputs: &mut Vec<Output>| {
        answers += usize::from(matches!(event, Event::Ceiling { .. }));
        if let Some(Output::Read(read)) = outputs.last_mut() {
            read.read = Id(0);
        }
    });
    let input = input(&steps);
    let mut driver = super::Driver::start(&input, Level::Core, subject).unwrap();
    for step in &input.steps {
        driver.take(step).unwrap();
    }
    assert_eq!(answers, 0);
}

#[test]
fn outputs_that_go_has_emptied_say_nothing() {
    let answer = json!({ "outputs": [{}, { "send": {} }, { "send": { "envelopes": {} } }] });
    let Answer { outputs } = json::parse("answer", &answer).unwrap();
    let empty = json!([{ "send": { "envelopes": { "tag": "0", "envelopes": [] } } }]);
    assert_eq!(json::to_value(&outputs), empty);
}

#[test]
fn a_case_cannot_store_without_bound() {
    let many =
        json!({ "do": "store_many", "topics": [], "sequence": 0, "after": 0, "count": u32::MAX });
    let input = input(&[many]);
    let problem = "input.steps[0]: `store_many` stores more than 200,000 envelopes in all";
    assert_eq!(Subscribe::validate(&input, &Expect::default()), Err(problem.into()));
}

#[test]
fn a_batch_of_live_envelopes_may_go_out_just_before_a_mutate_is_handled() {
    let reset =
        mutate(json!({ "mutate_id": 2, "removes": ["00aa"], "adds": [{ "topic": "00aa" }] }));
    let steps = [add(1), on_wave("finish"), store(1), json!({ "do": "batch", "count": 1 }), reset];
    for (goes_first, breach) in [(true, None), (false, Some("SUB-15"))] {
        let mut batch = Vec::new();
        let breaches = play(&steps, move |event, outputs| match event {
            Event::Live { .. } => batch.append(outputs),
            _ if goes_first => *outputs = [std::mem::take(&mut batch), outputs.clone()].concat(),
            _ => outputs.append(&mut batch),
        });
        assert_eq!(breaches, [breach; 2]);
    }
}
