//! The rules of spec/membership.md, on changed histories and on adapters that lie.

use std::collections::HashMap;

use lockstep_reference::wire::v3::mls_api_client::MlsApiClient;
use lockstep_reference::wire::v3::{self, welcome_message_input};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::histories::{alice, bob, check, first_call};
use super::liars::{breaks, telling};
use super::{Lie, PATIENCE, answering, liar, trial};
use crate::areas::client_protocol::{Action, Outcome, Standing};
use crate::harness::{Link, Status};
use crate::live::client::history::{Call, Entry, History, Message, Welcome};

fn forget(history: &mut History, text: &str) {
    bob(history).messages.retain(|shown| shown != text);
}

/// Bob's, in the order in which they were sent. The first is of the setup.
fn bobs_welcomes(history: &mut History) -> Vec<&mut Welcome> {
    history.welcomes.iter_mut().filter(|welcome| welcome.to == "bob").collect()
}

fn bobs_last_word(history: &mut History) -> &mut Call {
    let last_word = Action::send("last word of bob");
    history.calls.iter_mut().find(|call| call.action == last_word).unwrap()
}

#[test]
fn a_member_is_held_to_its_stays() {
    check(
        "rejoin-twice-offline",
        &[
            ("MEM-1", "is not active", |h| bob(h).standing = Some(Standing::Removed)),
            ("MEM-1", "is not active", |h| bob(h).epoch -= 1),
            ("MEM-4", "bob has forked", |h| bob(h).authenticator = Some("00".into())),
            ("MEM-23", "has lost no commit", |h| bob(h).standing = Some(Standing::Forked)),
            ("MEM-3", "does not show \"first\"", |h| forget(h, "first")),
            ("MEM-3", "does not show \"second\"", |h| forget(h, "second")),
            ("MEM-3", "none of its stays", |h| bob(h).messages.push("after the first stay".into())),
            ("", "a stay whose welcome was overtaken may be missed", |h| {
                forget(h, "second");
                bobs_welcomes(h)[1].stored_at = Some(h.rested_at);
            }),
            ("MEM-2", "has no welcome", |h| bobs_welcomes(h)[2].asked_at -= 1),
            ("MEM-8", "has no welcome", |h| bobs_welcomes(h)[1].stored_at = None),
            ("MEM-7", "a welcome for bob is owed", |h| {
                // The second Add has only the ok of the first.
                h.calls.iter_mut().rfind(|call| !call.welcomed.is_empty()).unwrap().welcomed.pop();
            }),
            ("MEM-2", "no such Add", |h| bobs_welcomes(h)[2].sender = "witness"),
        ],
    );
}

#[test]
fn a_welcome_before_its_add_is_found() {
    check(
        "two-add-the-same-member",
        &[("MEM-5", "before the Add", |h| {
            let welcome = h.welcomes.iter_mut().find(|welcome| welcome.to == "carol").unwrap();
            welcome.asked_at -= 1;
        })],
    );
}

#[test]
fn a_removed_member_is_held_to_its_removal() {
    fn show_late(history: &mut History) {
        let built_in = history.epochs[0].view.epoch;
        history.messages.push(Message { text: "late".into(), built_in, stored_in: built_in + 1 });
        history.witness.view.messages.push("late".into());
    }
    check(
        "late-message-of-a-removed-member",
        &[
            ("MEM-1", "has no leaf", |h| bob(h).standing = Some(Standing::Active)),
            ("MEM-18", "is applied", |h| bobs_last_word(h).result = Outcome::Applied.into()),
            ("MEM-18", "still publishes", |h| {
                let last = h.log[h.log.len() - 1].clone();
                h.log.push(Entry { sender: Some("bob"), ..last });
            }),
            ("MEM-19", "was removed", |h| first_call(h).result = Outcome::Unknown.into()),
            ("MEM-19", "do not finish", |h| bob(h).pending = 1),
            ("MEM-20", "never took effect", |h| first_call(h).result = Outcome::Applied.into()),
            ("MEM-20", "after bob's removal", |h| {
                show_late(h);
                first_call(h).result = Outcome::Applied.into();
            }),
            ("INT-11", "took effect", |h| alice(h).messages.push("late".into())),
        ],
    );
}

#[test]
fn a_forked_member_is_held_to_its_fork() {
    check(
        "forked-member-says-so",
        &[("MEM-24", "does not say so", |h| bob(h).standing = Some(Standing::Active))],
    );
    check(
        "forked-member-comes-back",
        &[("MEM-25", "still says", |h| bob(h).standing = Some(Standing::Forked))],
    );
}

/// Has `who` sync in place of each `join` after the first so many.
fn deaf_to_welcomes(who: &'static str, mut joins: usize) -> impl Lie {
    move |mut line: Value, link: &mut dyn Link| {
        if line["member"] == who && line["action"]["do"] == "join" {
            match joins.checked_sub(1) {
                Some(left) => joins = left,
                None => line["action"] = json!({ "do": "sync" }),
            }
        }
        link.exchange(line)
    }
}

#[test]
fn a_client_that_never_acts_on_a_second_welcome_fails() {
    breaks("rejoin-online", "MEM-14", deaf_to_welcomes("bob", 1));
    breaks("rejoin-twice-offline", "MEM-1", deaf_to_welcomes("bob", 1));
    breaks("forked-member-comes-back", "MEM-25", deaf_to_welcomes("bob", 1));
}

#[test]
fn a_newcomer_that_does_not_join_fails() {
    breaks("garbage-welcome-is-passed", "MEM-11", deaf_to_welcomes("carol", 0));
    breaks("key-package-serves-many-adders", "MEM-21", deaf_to_welcomes("carol", 1));
}

/// The first member that adds after the setup sends the newcomer something at each `poll` from then on.
fn welcoming_early() -> impl Lie {
    let runtime = Runtime::new().unwrap();
    let mut nodes = HashMap::new();
    let mut adds = Vec::new();
    let mut polls = 0;
    move |line: Value, link: &mut dyn Link| {
        if let Some(node) = line["node"].as_str() {
            nodes.insert(line["member"].clone(), node.to_owned());
        }
        if line["action"]["do"] == "add" {
            adds.push(line.clone());
        }
        if let Some(add) = adds.get(1).filter(|_| line["op"] == "poll") {
            polls += 1;
            let inbox = add["action"]["inboxes"][0].as_str().unwrap();
            runtime.block_on(send_welcome(nodes[&add["member"]].clone(), inbox, polls));
        }
        link.exchange(line)
    }
}

/// The reference's installation key is its inbox.
async fn send_welcome(node: String, inbox: &str, number: usize) {
    let v1 = welcome_message_input::V1 {
        installation_key: hex::decode(inbox).unwrap().into(),
        data: number.to_string().into(),
        hpke_public_key: vec![0].into(),
        ..Default::default()
    };
    let version = Some(welcome_message_input::Version::V1(v1));
    let request =
        v3::SendWelcomeMessagesRequest { messages: vec![v3::WelcomeMessageInput { version }] };
    MlsApiClient::connect(node).await.unwrap().send_welcome_messages(request).await.unwrap();
}

#[test]
fn a_client_that_sends_a_welcome_before_its_echo_fails() {
    breaks("welcome-waits-for-the-echo", "MEM-5", welcoming_early());
    breaks("add-that-loses-sends-no-welcome", "MEM-5", welcoming_early());
    breaks("two-add-the-same-member", "MEM-9", welcoming_early());
}

/// After a restart, every call of Alice's that would send her welcome does nothing.
fn dropping_owed_welcomes() -> impl Lie {
    let mut starts = 0;
    move |mut line: Value, link: &mut dyn Link| {
        starts += usize::from(line["op"] == "start");
        if starts > 1 && line["op"] == "call" && line["member"] == "alice" {
            line["member"] = "bob".into();
        }
        link.exchange(line)
    }
}

#[test]
fn a_client_that_drops_its_owed_welcomes_at_a_restart_fails() {
    for fate in ["owed", "lost", "refused"] {
        breaks(&format!("{fate}-welcome-outlasts-a-crash"), "MEM-6", dropping_owed_welcomes());
    }
}

#[test]
fn a_wrong_result_of_a_change_fails() {
    let applied = json!({ "outcome": "applied" });
    let is_add = |action: &Value| action["do"] == "add";
    breaks("add-is-unknown-while-its-welcome-is-owed", "MEM-7", telling(is_add, applied.clone()));
    let failed = json!({ "outcome": "failed" });
    let is_remove = |action: &Value| action["do"] == "remove";
    breaks("two-remove-the-same-member", "MEM-9", telling(is_remove, failed.clone()));
    let is_keyed = |action: &Value| action["key"] == "k";
    let id = "forked-member-abandons-a-queued-message";
    breaks(id, "MEM-24", telling(is_keyed, failed));
    breaks("removed-member-stops", "MEM-18", telling(|action| action["text"] == "m", applied));
}

#[test]
fn an_adapter_without_a_standing_is_judged_by_what_its_members_do() {
    for (id, status) in [("rejoin-online", None), ("forked-member-says-so", Some(Status::Skipped))]
    {
        let mut silent = liar(answering("read", |view| view["standing"] = Value::Null));
        let judged = trial(id, PATIENCE).judge(&mut silent);
        assert_eq!(judged.err().map(|stop| stop.status), status, "{id}");
    }
}
