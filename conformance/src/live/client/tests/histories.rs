//! The monitor, on real runs of the reference with one thing changed.

use std::time::Duration;

use lockstep_reference::subscribe::Request;
use lockstep_reference::wire::ContentType;

use super::case;
use crate::areas::client_protocol::{Action, Guard, Outcome, View};
use crate::harness::{Adapter, Interrupt, Judged, Level, Status};
use crate::live::client::group::Setup;
use crate::live::client::history::{Call, End, Ending, History, Stream};
use crate::live::client::monitor;
use crate::live::client::stage::{Limits, Stage};

/// What the monitor must then say, as a requirement and part of its message. Nothing, if empty, and
/// `inconclusive` if it cannot decide.
pub(super) type Change = (&'static str, &'static str, fn(&mut History));

pub(super) fn check(id: &str, changes: &[Change]) {
    let case = case(id);
    check_last_group(&histories_of(&case.setup, case.play), changes);
}

pub(super) fn histories_of(setup: &Setup, script: impl Fn(&mut Stage) -> Judged) -> Vec<History> {
    let mut adapter = Adapter::reference();
    let limits = Limits::until(Interrupt::default());
    let mut stage = Stage::new(adapter.link(), setup.keepalive, limits).unwrap();
    stage.set_up(setup, 1).unwrap();
    script(&mut stage).unwrap();
    let histories = stage.settle().unwrap();
    stage.close(false);
    histories
}

pub(super) fn check_last_group(histories: &[History], changes: &[Change]) {
    assert_eq!(monitor::judge(histories, Level::Hardened), Ok(()));
    for &(requirement, words, change) in changes {
        let mut changed = histories.to_vec();
        change(changed.last_mut().unwrap());
        if let Err(stop) = monitor::judge(&changed, Level::Core) {
            assert_ne!(stop.level(), Some(Level::Hardened), "{stop:?}");
        }
        match monitor::judge(&changed, Level::Hardened) {
            Ok(()) => assert_eq!(requirement, "", "{words}"),
            Err(stop) => {
                let is_doubt = stop.status == Status::Inconclusive;
                let verdict = if is_doubt { Some("inconclusive") } else { stop.failure.broken };
                assert_eq!(verdict, Some(requirement), "{stop:?}");
                assert!(stop.failure.message.contains(words), "{stop:?}");
                assert!(stop.failure.step.is_some());
            }
        }
    }
}

pub(super) fn alice(history: &mut History) -> &mut View {
    &mut history.members[0].view
}

pub(super) fn bob(history: &mut History) -> &mut View {
    &mut history.members[1].view
}

/// Bob's, in the races below.
pub(super) fn first_call(history: &mut History) -> &mut Call {
    &mut history.calls[0]
}

/// Makes it a write that the group never held, with this outcome.
fn lose(history: &mut History, outcome: Outcome, guard: Option<&str>) {
    let guard = guard.map(|expected| Guard::Equals(expected.into()));
    let real = first_call(history).clone();
    history.calls.push(real);
    first_call(history).action = Action::Write { value: "lost".into(), guard };
    first_call(history).result = outcome.into();
    first_call(history).end = None;
    // Its proposal could have been swept.
    history.log.retain(|entry| entry.kind != ContentType::Proposal);
}

#[test]
fn forks_and_untrue_results_are_found() {
    check(
        "race-two-writes",
        &[
            ("INT-5", "bob has forked", |h| bob(h).authenticator = Some("00".into())),
            ("INT-5", "bob has forked", |h| bob(h).epoch += 1),
            ("INT-5", "bob has forked", |h| bob(h).value = None),
            ("INT-5", "bob has forked", |h| bob(h).name = Some("n".into())),
            ("INT-5", "bob has forked", |h| bob(h).members[0].push('0')),
            ("INT-5", "alice has forked", |h| _ = alice(h).messages.pop()),
            ("INT-10", "twice", |h| h.epochs.extend_from_within(1..)),
            ("INT-11", "took effect", |h| first_call(h).result = Outcome::Failed.into()),
            ("INT-11", "never took effect", |h| lose(h, Outcome::Applied, None)),
            ("INT-11", "never took effect", |h| {
                first_call(h).action = Action::Add { inboxes: vec!["nobody".into()] }
            }),
            ("INT-11", "never took effect", |h| {
                first_call(h).action = Action::Remove { inboxes: bob(h).members.clone() }
            }),
            ("INT-14", "after 0 faults", |h| lose(h, Outcome::Failed, None)),
            ("INT-16", "never took effect", |h| lose(h, Outcome::Unknown, None)),
            ("INT-16", "do not finish", |h| bob(h).pending = 1),
            ("INT-16", "still publish", |h| {
                h.restless_after = Some(12);
                bob(h).epoch += 1;
            }),
            ("INT-5", "alice has forked", |h| {
                h.restless_after = Some(12);
                alice(h).messages.pop();
            }),
            ("INT-14", "after 0 faults", |h| {
                // The faults came when the call had failed already.
                lose(h, Outcome::Failed, None);
                first_call(h).end = Some(End { at: h.rested_at, faults: 0 });
                h.members[1].faults = 3;
            }),
            ("GRD-8", "only held", |h| {
                // The field changed when the call had been superseded already.
                lose(h, Outcome::Superseded, Some("s"));
                first_call(h).end = Some(End { at: h.end_of_setup, faults: 0 });
            }),
            ("GRD-15", "not a value that failed", |h| {
                lose(h, Outcome::Superseded, Some("s"));
                first_call(h).result.found = Some("s".into());
            }),
            ("", "unknown is always true", |h| first_call(h).result = Outcome::Unknown.into()),
            ("", "three faults may end in an error", |h| {
                lose(h, Outcome::Failed, None);
                h.members[1].faults = 3;
            }),
            ("inconclusive", "still told unknown after 3 faults", |h| {
                lose(h, Outcome::Unknown, None);
                h.members[1].faults = 3;
            }),
            ("INT-16", "never took effect", |h| {
                lose(h, Outcome::Unknown, None);
                h.members[1].faults = 5;
                first_call(h).earlier_faults = 3;
            }),
            ("", "nobody can be asked after a crash", |h| {
                lose(h, Outcome::Unknown, None);
                h.members[1].faults = 3;
                first_call(h).is_orphan = true;
            }),
            ("", "a failed query may have ended it at once", |h| {
                lose(h, Outcome::Failed, None);
                first_call(h).may_be_unaccepted = true;
            }),
            ("MEM-24", "has lost no state", |h| first_call(h).result = Outcome::Abandoned.into()),
            ("INT-16", "never took effect", |h| lose(h, Outcome::Abandoned, None)),
            ("inconclusive", "`name`", |h| {
                lose(h, Outcome::Applied, None);
                first_call(h).action = Action::Rename { name: "n".into() }
            }),
            ("GRD-4", "did not expect", |h| {
                let guard = Some(Guard::Equals("s".into()));
                first_call(h).action = Action::Write { value: "b".into(), guard };
            }),
            ("GRD-8", "only held", |h| {
                lose(h, Outcome::Superseded, Some("s"));
                h.epochs.truncate(1);
            }),
            ("", "the guard failed", |h| lose(h, Outcome::Superseded, Some("s"))),
            ("GRD-9", "without a guard", |h| lose(h, Outcome::Superseded, None)),
            ("GRD-11", "within the limit", |h| lose(h, Outcome::TooLong, None)),
            ("GRD-11", "not refused", |h| {
                lose(h, Outcome::Failed, None);
                first_call(h).action = Action::Write { value: "x".repeat(8193), guard: None };
            }),
        ],
    );
}

#[test]
fn wrong_reports_are_found() {
    check(
        "callback-batch-is-in-order",
        &[
            ("CBK-1", "not told", |h| _ = bob(h).reports.remove(2)),
            ("CBK-2", "twice", |h| bob(h).reports.extend_from_within(3..)),
            ("CBK-2", "did not happen", |h| bob(h).reports[2].old = Some("s".into())),
            ("CBK-4", "at once", |h| bob(h).reports[2].overlaps = true),
            ("CBK-5", "out of order", |h| bob(h).reports.swap(1, 2)),
            ("", "joining need not be reported", |h| _ = bob(h).reports.remove(0)),
        ],
    );
}

#[test]
fn wrong_messages_and_streams_are_found() {
    check(
        "stream-keeps-the-order",
        &[
            ("INT-9", "witness does not show", |h| {
                h.witness.view.messages.retain(|text| text != "one");
                h.messages.retain(|message| message.text != "one");
            }),
            ("INT-10", "more than once", |h| alice(h).messages.push("one".into())),
            ("INT-11", "took effect", |h| first_call(h).result = Outcome::Failed.into()),
            ("CON-1", "Pong", |h| h.members[0].streams[0].requests.insert(0, Request::Pong(1))),
            ("CON-3", "order", |h| alice(h).streamed.swap(0, 1)),
            ("INT-10", "twice", |h| alice(h).streamed.push("one".into())),
            ("CON-13", "twice", |h| {
                alice(h).streamed.push("one".into());
                h.members[0].streams.extend_from_within(..);
            }),
            ("CON-3", "order", |h| {
                alice(h).streamed.insert(0, "three".into());
                h.members[0].streams.extend_from_within(..);
            }),
            ("CON-29", "no Mutate", |h| h.members[0].streams[0].requests.push(Request::Unknown)),
        ],
    );
}

#[test]
fn a_watchdog_that_is_only_early_or_late_breaks_no_core_rule() {
    for (seconds, broken) in [
        (Some(29), Some("CON-24")),
        (Some(30), Some("CON-8")),
        (Some(59), Some("CON-8")),
        (Some(60), None),
        (Some(119), None),
        (Some(120), Some("CON-8")),
        (None, Some("CON-8")),
    ] {
        let ending = seconds.map(|seconds| Ending::ByClient(Duration::from_secs(seconds)));
        let call = Stream { silenced: true, ending, ..Stream::default() };
        let judged = monitor::watchdog(&call, Duration::from_secs(30));
        assert_eq!(judged.err().and_then(|stop| stop.failure.broken), broken, "{seconds:?}");
    }
}
