//! The monitor, on a real run with two groups and one thing changed in the second.

use serde_json::json;

use super::histories::{alice, bob, check_last_group, histories_of};
use crate::areas::client_protocol::{Action, Outcome, View};
use crate::harness::Level;
use crate::live::client::history::{Call, History, Look};
use crate::live::client::random::{self, FEATURES, Schedule};

fn call<'a>(history: &'a mut History, words: &str) -> &'a mut Call {
    history.calls.iter_mut().find(|call| call.action.to_string().contains(words)).unwrap()
}

fn tell_early(history: &mut History, words: &str) {
    let at = history.end_of_setup;
    call(history, words).end.as_mut().unwrap().at = at;
}

/// What Alice showed after her sync.
fn look(history: &mut History) -> &mut Look {
    history.looks.iter_mut().find(|look| look.synced_at.is_some()).unwrap()
}

fn swap(view: &mut View, one: &str, other: &str) {
    let places = [one, other].map(|text| view.messages.iter().position(|it| it == text).unwrap());
    view.messages.swap(places[0], places[1]);
}

fn drop_one(view: &mut View, text: &str) {
    let place = view.messages.iter().position(|it| it == text).unwrap();
    view.messages.remove(place);
}

#[test]
fn each_group_is_judged_and_nothing_may_cross() {
    let schedule = json!({ "callback": true, "steps": [
        { "do": "stream", "who": "bob" },
        { "do": "create", "group": 2, "who": "alice", "with": ["bob"] },
        { "do": "send", "who": "carol", "text": "first group's" },
        { "do": "write", "who": "carol", "value": "first value" },
        { "do": "send", "group": 2, "who": "alice", "text": "one", "key": "k" },
        { "do": "again", "group": 2, "who": "alice" },
        { "do": "write", "group": 2, "who": "alice", "value": "before" },
        { "do": "listen", "who": "bob" },
        { "do": "kill" },
        { "do": "send", "group": 2, "who": "bob", "text": "two" },
        { "do": "send", "group": 2, "who": "bob", "text": "three" },
        { "do": "send", "group": 2, "who": "bob", "text": "twice" },
        { "do": "again", "group": 2, "who": "bob" },
        { "do": "write", "group": 2, "who": "bob", "value": "after" },
        { "do": "rename", "group": 2, "who": "bob", "name": "n" },
        { "do": "sync", "group": 2, "who": "alice" },
        { "do": "add", "group": 2, "who": "bob", "whom": "carol" },
    ]});
    let schedule = Schedule::parse(&schedule).unwrap();
    let histories = histories_of(&random::setup(&schedule, &FEATURES), |stage| {
        random::play(stage, &schedule, &FEATURES, Level::Hardened)
    });
    assert_eq!(histories.len(), 2);
    check_last_group(
        &histories,
        &[
            ("INT-5", "(group 2)", |h| bob(h).epoch += 1),
            ("MEM-4", "carol has forked", |h| {
                // A fork is found first, although alice's turn comes before carol's.
                alice(h).messages.push("first group's".into());
                h.members[2].view.value = None;
            }),
            ("MEM-3", "nobody sent", |h| alice(h).messages.push("first group's".into())),
            ("INT-10", "more than once", |h| {
                alice(h).messages.push("bob is here in group 2".into());
            }),
            ("INT-2", "nobody wrote", |h| call(h, "before").action = Action::Sync),
            ("INT-2", "nobody named", |h| call(h, "renames").action = Action::Sync),
            ("INT-2", "carol was added more often", |h| call(h, "adds").action = Action::Sync),
            ("INT-11", "before the call took effect", |h| tell_early(h, "two")),
            ("INT-11", "before the call took effect", |h| tell_early(h, "after")),
            ("INT-11", "before the call took effect", |h| tell_early(h, "adds")),
            ("INT-11", "shows the message as delivered", |h| {
                call(h, "three").action = Action::send("unsent");
                call(h, "unsent").result = Outcome::Failed.into();
                for member in h.members.iter_mut().chain([&mut h.witness]) {
                    member.view.messages.retain(|text| text != "three");
                }
                h.messages.retain(|message| message.text != "three");
                bob(h).messages.push("unsent".into());
            }),
            ("INT-9", "bob does not show", |h| drop_one(bob(h), "two")),
            ("INT-34", "more than once", |h| bob(h).messages.push("one".into())),
            ("INT-9", "less often", |h| drop_one(alice(h), "twice")),
            ("INT-10", "more often", |h| alice(h).messages.push("twice".into())),
            ("INT-12", "another order", |h| swap(alice(h), "two", "three")),
            ("INT-33", "another order", |h| {
                swap(alice(h), "two", "three");
                swap(&mut h.witness.view, "two", "three");
            }),
            ("INT-6", "has not reached", |h| look(h).view.epoch += 1),
            ("INT-8", "has not applied every commit", |h| look(h).view.epoch -= 1),
            ("INT-8", "another state", |h| look(h).view.value = Some("first value".into())),
            ("INT-9", "does not show \"two\" yet", |h| drop_one(&mut look(h).view, "two")),
            ("INT-10", "twice", |h| {
                h.members[1].streams.clear();
                h.members[1].before_crashes[0].streamed.push("bob is here in group 2".into());
            }),
            ("CBK-1", "not told", |h| bob(h).reports.clear()),
            ("", "a crash may drop a report", |h| h.members[1].before_crashes.clear()),
            ("CBK-2", "did not happen", |h| {
                bob(h).reports.last_mut().unwrap().old = Some("first value".into());
            }),
        ],
    );
}
