//! A member's Subscribe calls, and what its stream yielded (spec/connection.md).

use std::collections::BTreeSet;
use std::time::Duration;

use lockstep_reference::subscribe::{Frame, Request};

use super::{differs, is_subsequence};
use crate::harness::{Judged, require};
use crate::live::client::history::{Account, Ending, History, Stream};

/// How late a watchdog may be on a busy machine.
pub(in crate::live::client) const WATCHDOG_SLACK: Duration = Duration::from_secs(2);

pub(super) fn judge(history: &History, Account { who, view, streams, .. }: &Account) -> Judged {
    for stream in streams {
        call(stream, history.keepalive)?;
    }

    let streamed = &view.streamed;
    if let Some(again) = (1..streamed.len()).find(|&at| streamed[..at].contains(&streamed[at])) {
        let message = format!("{who}'s stream yielded {:?} twice", streamed[again]);
        // Unless an envelope came again, the two are attempts of one intent.
        let requirement = if carried_a_repeat(streams) { "CON-13" } else { "INT-10" };
        return Err(differs(requirement, message, "each message once", streamed.clone()));
    }
    let log = &history.witness.view.messages;
    if !is_subsequence(streamed, log) {
        let message = format!("{who}'s stream did not follow the order of the log");
        return Err(differs("CON-3", message, log.clone(), streamed.clone()));
    }
    Ok(())
}

fn carried_a_repeat(streams: &[Stream]) -> bool {
    let mut seen = BTreeSet::new();
    streams.iter().flat_map(|stream| &stream.frames).any(|frame| {
        matches!(frame, Frame::Envelopes { envelopes, .. }
            if envelopes.iter().any(|envelope| !seen.insert(envelope.position)))
    })
}

fn call(stream: &Stream, keepalive: Duration) -> Judged {
    let first = stream.requests.first();
    let is_mutate = first.is_none_or(|request| matches!(request, Request::Mutate(_)));
    require!(is_mutate, "CON-1", "the first request of a call was {first:?}");
    watchdog(stream, keepalive)
}

/// A client ends a silent call after two to three keepalives (CON-8).
pub(in crate::live::client) fn watchdog(stream: &Stream, keepalive: Duration) -> Judged {
    let earliest = 2 * keepalive;
    let latest = 3 * keepalive;
    let actual = match stream.ending {
        _ if !stream.silenced => return Ok(()),
        Some(Ending::ByClient(silence))
            if (earliest..latest + WATCHDOG_SLACK).contains(&silence) =>
        {
            return Ok(());
        }
        Some(Ending::ByClient(silence)) => format!("after {silence:.1?}"),
        _ => "never".into(),
    };
    let message = "the client did not end a silent call at the right time".into();
    Err(differs("CON-8", message, format!("after {earliest:?} to {latest:?}"), actual))
}
