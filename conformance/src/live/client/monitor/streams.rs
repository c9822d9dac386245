//! A member's Subscribe calls, and what its stream yielded (spec/connection.md).

use std::collections::BTreeSet;
use std::time::Duration;

use lockstep_reference::subscribe::{Frame, Request};
use lockstep_reference::wire::ContentType;

use super::{WINDOW, differs, is_subsequence};
use crate::harness::json::excerpt;
use crate::harness::{Judged, require};
use crate::live::client::history::{Account, Ending, History, Stream};

/// How late a watchdog may be, at least.
const WATCHDOG_SLACK: Duration = Duration::from_secs(2);

pub(super) fn judge(history: &History, member: &Account) -> Judged {
    for stream in &member.streams {
        check_requests(stream)?;
    }
    for streamed in streamed(member) {
        // Unless an envelope came again, a text that is yielded twice is two attempts of one intent.
        if !carried_a_repeat(&member.streams) {
            yields_each_once(member, streamed, "INT-10")?;
        }
        follows_the_log(history, member, streamed)?;
    }
    Ok(())
}

/// Even an envelope that comes again is yielded once (CON-13).
pub(super) fn repeats_nothing(_: &History, member: &Account) -> Judged {
    for streamed in streamed(member) {
        yields_each_once(member, streamed, "CON-13")?;
    }
    Ok(())
}

/// What it has yielded in each process.
fn streamed(member: &Account) -> impl Iterator<Item = &[String]> {
    member.before_crashes.iter().chain([&member.view]).map(|view| &view.streamed[..])
}

fn follows_the_log(history: &History, member: &Account, streamed: &[String]) -> Judged {
    let log = &history.witness.view.messages;
    let mut seen = BTreeSet::new();
    let mut streamed = streamed.to_vec();
    streamed.retain(|text| seen.insert(text.clone()));
    // A stream may yield an attempt that is too old at its place, and the next attempt comes later.
    let is_in_order = if has_a_message_past_the_window(history) {
        streamed.iter().all(|text| log.contains(text))
    } else {
        is_subsequence(&streamed, log)
    };
    if !is_in_order {
        let message = format!("{}'s stream did not follow the order of the log", member.who);
        return Err(differs("CON-3", message, log.clone(), streamed));
    }
    Ok(())
}

fn yields_each_once(member: &Account, streamed: &[String], requirement: &'static str) -> Judged {
    let mut seen = BTreeSet::new();
    let Some(again) = streamed.iter().find(|&text| !seen.insert(text)) else { return Ok(()) };
    let message = format!("{}'s stream yielded {:?} twice", member.who, excerpt(again));
    Err(differs(requirement, message, "each message once", streamed))
}

fn carried_a_repeat(streams: &[Stream]) -> bool {
    let mut seen = BTreeSet::new();
    streams.iter().flat_map(|stream| &stream.frames).any(|frame| {
        matches!(frame, Frame::Envelopes { envelopes, .. }
            if envelopes.iter().any(|envelope| !seen.insert(envelope.position)))
    })
}

pub(super) fn has_a_message_past_the_window(history: &History) -> bool {
    let mut messages = history.log.iter().filter(|entry| entry.kind == ContentType::Application);
    messages.any(|message| {
        let mut commits = history.epochs.iter().filter_map(|epoch| epoch.commit.as_ref());
        commits.any(|commit| {
            commit.position < message.position
                && commit.epoch.saturating_sub(message.epoch) >= WINDOW as u64
        })
    })
}

/// A call begins with a Mutate (CON-1), and carries only what a node can accept (CON-29).
pub(in crate::live::client) fn check_requests(stream: &Stream) -> Judged {
    let first = stream.requests.first();
    let is_mutate = first.is_none_or(|request| matches!(request, Request::Mutate(_)));
    require!(is_mutate, "CON-1", "the first request of a call was {first:?}");
    for request in &stream.requests {
        match request {
            Request::Mutate(mutate) => {
                let has_id = mutate.adds.is_empty() || mutate.mutate_id != 0;
                require!(has_id, "CON-29", "a Mutate with adds had the id 0");
            }
            other => {
                let is_known = matches!(other, Request::Ping(_) | Request::Pong(_));
                require!(is_known, "CON-29", "a request was no Mutate, Ping or Pong");
            }
        }
    }
    Ok(())
}

/// The silence by whose end a watchdog must have fired.
pub(in crate::live::client) fn watchdog_limit(keepalive: Duration) -> Duration {
    3 * keepalive + WATCHDOG_SLACK.max(keepalive)
}

/// Judges when a client left a call that gave it no other reason to. It must wait for one keepalive
/// (CON-24), and should leave after two to three (CON-8).
pub(in crate::live::client) fn watchdog(stream: &Stream, keepalive: Duration) -> Judged {
    let has_pinged = stream.requests.iter().any(|request| matches!(request, Request::Ping(_)));
    let due = format!("after {:?} to {:?}", 2 * keepalive, 3 * keepalive);
    let actual = match stream.ending {
        Some(Ending::ByClient(silence))
            if silence < keepalive && !(stream.silenced && has_pinged) =>
        {
            let message = "the client ended a call within a keepalive of a frame".into();
            return Err(differs("CON-24", message, due, format!("after {silence:.1?}")));
        }
        Some(Ending::ByClient(silence))
            if (2 * keepalive..watchdog_limit(keepalive)).contains(&silence) =>
        {
            return Ok(());
        }
        Some(Ending::ByClient(silence)) => format!("after {silence:.1?}"),
        _ => "never".into(),
    };
    Err(differs(
        "CON-8",
        "the client did not end a silent call at the right time".into(),
        due,
        actual,
    ))
}
